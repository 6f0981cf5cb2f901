"""The room that stored maps take, and the user's limit on it."""

import math
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.storage import data_folder, write_file, writing

DEFAULT_LIMIT_GB = 5.0
KEY_DIGITS = 24
# Matches stored maps and the scratch folders that a killed program leaves, but none of the user's own files.
_MAP_PATTERN = "*" + "[0-9a-f]" * KEY_DIGITS + ".ome.zarr"
_LIMIT_FILE = "limit-gb.txt"
_TALLY_FILE = "used-gb.txt"
"""A running total, since measuring thousands of maps after each scan would take longer than a small scan."""
_TRIMMED_TO = 0.95
"""Of the limit. The rest is room for the next scans, which then need not measure."""


@dataclass(frozen=True)
class StoredMaps:
    """How many maps are stored, where, and how much room they take."""

    folder: Path
    count: int
    size_gb: float
    limit_gb: float


def maps_folder() -> Path:
    return data_folder() / "maps"


def stored_maps() -> StoredMaps:
    """Count and measure the stored maps."""
    sizes = _sizes_by_age()
    return StoredMaps(maps_folder(), len(sizes), sum(sizes.values()), _read_gb(_LIMIT_FILE, DEFAULT_LIMIT_GB))


def clear_stored_maps() -> None:
    """Delete every stored map. Verdicts are kept elsewhere and stay."""
    for folder in maps_folder().glob(_MAP_PATTERN):
        with writing(folder), suppress(FileNotFoundError):
            shutil.rmtree(folder)
    with writing(maps_folder()):
        (maps_folder() / _TALLY_FILE).unlink(missing_ok=True)


def set_stored_maps_limit(limit_gb: float) -> None:
    """Remember a new limit, and delete maps until the rest fit it."""
    if not 0 < limit_gb < math.inf:
        raise StorageError(f"Stored maps cannot be limited to {limit_gb} GB. Give a size above 0.")
    write_file(maps_folder() / _LIMIT_FILE, f"{limit_gb}\n")
    _trim(limit_gb, ())


def make_room_for(new_folders: Collection[Path]) -> None:
    """Count maps that have just been stored. If that passes the limit, delete others."""
    limit_gb = _read_gb(_LIMIT_FILE, DEFAULT_LIMIT_GB)
    with suppress(OSError, StorageError):  # another program is at the same files, and the next scan will try again
        used_gb = _read_gb(_TALLY_FILE, math.inf) + sum(map(_size_gb, new_folders))
        write_file(maps_folder() / _TALLY_FILE, f"{used_gb if used_gb <= limit_gb else _trim(limit_gb, new_folders)}\n")


def _trim(limit_gb: float, keep: Collection[Path]) -> float:
    """If the maps pass the limit, delete those that were used longest ago. Returns the size of the rest."""
    sizes = _sizes_by_age()
    used_gb = sum(sizes.values())
    for folder, size_gb in sizes.items() if used_gb > limit_gb else ():
        if used_gb > _TRIMMED_TO * limit_gb and folder not in keep:
            shutil.rmtree(folder, ignore_errors=True)
            used_gb -= size_gb
    return used_gb


def _read_gb(name: str, default: float) -> float:
    try:
        return float((maps_folder() / name).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return default


def _sizes_by_age() -> dict[Path, float]:
    """Measure each stored map in GB, starting with the one that was used longest ago."""
    found = []
    for folder in maps_folder().glob(_MAP_PATTERN):
        with suppress(OSError):  # another program is replacing or deleting it
            found.append((folder.stat().st_mtime, folder, _size_gb(folder)))
    return {folder: size_gb for _, folder, size_gb in sorted(found)}


def _size_gb(folder: Path) -> float:
    return sum(Path(root, name).stat().st_size for root, _, names in os.walk(folder) for name in names) / 1e9
