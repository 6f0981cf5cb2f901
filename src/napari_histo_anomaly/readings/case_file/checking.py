"""Reads a `.histocase` file, and refuses one that is damaged or that no real case could have written."""

import dataclasses
import re
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from pydantic import BaseModel
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.alignment import Warp
from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.filing.store import CaseStore, keyed
from napari_histo_anomaly.case.layout import AWAITED, MAX_SLIDES
from napari_histo_anomaly.case.opinions.records import Readings
from napari_histo_anomaly.errors import DataError, HistoError
from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.readings.case_file.contents import CONTENTS, Contents, safe_name
from napari_histo_anomaly.review.store.blind_copy import BlindCopy, using_copy
from napari_histo_anomaly.review.store.entries import changing_entries
from napari_histo_anomaly.review.store.records import Settings

MAX_CONTENTS_MB = 200
MAX_FILES = 500_000
MAX_FOLDER_DEPTH = 16
MAX_CELLS_ON_SLIDE, MAX_CELLS = 200_000_000, 3_000_000_000
MAX_REACH_UM = 1_000_000
MAX_ALIGNED_POINTS = 5000
_FINGERPRINT = re.compile(f"({AWAITED})?[0-9a-f]{{32}}")


class _Refusal(Exception):
    """A file is refused. The error's text is the reason, as part of a sentence."""


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn whatever a bad file causes into one message."""
    try:
        yield
    except HistoError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        why = error if isinstance(error, _Refusal) else "it is incomplete, damaged or no case"
        raise DataError(f"{path.name} was not opened: {why}. Ask its sender for it again.") from error


def read_contents(archive: zipfile.ZipFile) -> Contents:
    """Read and check all but the slides' pixels. The case is staged once, in a store that is then deleted."""
    if archive.getinfo(CONTENTS).file_size > MAX_CONTENTS_MB << 20:
        raise _Refusal(f"its records are larger than the limit of {MAX_CONTENTS_MB} MB")
    with archive.open(CONTENTS) as file:
        contents = Contents.from_json(file.read(MAX_CONTENTS_MB << 20))
    _check_slides(contents)
    _check_members(archive, contents)
    _check_values(contents)
    _stage_on_trial(contents)
    return contents


def _check_slides(contents: Contents) -> None:
    """Refuse a case that lacks a name or slides, or whose records are those of other slides."""
    fingerprints = [each.fingerprint for each in contents.case.slides]
    if not (contents.case.accession and 0 < len(fingerprints) <= MAX_SLIDES):
        raise _Refusal(f"a case has a name, and from 1 to {MAX_SLIDES} slides")
    is_each_once = sorted(fingerprints) == sorted(contents.slides) and all(map(_FINGERPRINT.fullmatch, fingerprints))
    settings = (
        (key, each) for key, its in contents.records.items() for each in its.values() if isinstance(each, Settings)
    )
    if not is_each_once or any(each.slide.fingerprint != key for key, each in settings):
        raise _Refusal("its records are not those of its slides")


def _check_members(archive: zipfile.ZipFile, contents: Contents) -> None:
    """Refuse files that belong to no slide, or that would unpack elsewhere or to a greater size."""
    members = [each for each in archive.infolist() if each.filename != CONTENTS]
    if len(members) > MAX_FILES:
        raise _Refusal(f"it holds more than {MAX_FILES:,} files")
    for member in members:
        top, fingerprint, *parts = member.orig_filename.split("/") + [""] * ("/" not in member.orig_filename)
        is_plain = 0 < len(parts) <= MAX_FOLDER_DEPTH and all(each == safe_name(each) for each in parts)
        if not (top == "slides" and fingerprint in contents.slides and is_plain):
            raise _Refusal("it holds a file that belongs to none of its slides")
    is_stored = all(each.compress_type == zipfile.ZIP_STORED for each in members)
    if not is_stored or sum(each.file_size for each in members) > Path(archive.filename or "").stat().st_size:
        raise _Refusal("its slides would unpack to more than its own size")


def _check_values(contents: Contents) -> None:
    """Refuse maps, sizes and outlines that no real slide has."""
    cells = [
        sum(each.rows * each.cols for each in _values(records) if isinstance(each, Grid))
        for records in contents.records.values()
    ]
    if max(cells) > MAX_CELLS_ON_SLIDE or sum(cells) > MAX_CELLS:
        raise _Refusal("its maps are larger than those of any case")
    if not all(map(_is_plausible, _values((contents.records, contents.own, contents.readings)))):
        raise _Refusal("it holds a size or an outline that no slide has")


def _values(value: object) -> Iterator[object]:
    """Yield a value, and all that it holds at any depth."""
    yield value
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ():
        yield from _values(each)


def _is_plausible(value: object) -> bool:
    if isinstance(value, float):
        return bool(np.isfinite(value))
    if isinstance(value, PixelSize):
        return value.is_plausible and 0.5 <= value.x_um / value.y_um <= 2
    if isinstance(value, Grid):
        return min(value.shape) > 0 and 0.1 < value.cell_um < MAX_REACH_UM
    if isinstance(value, BaseGeometry):
        return bool((np.abs(shapely.get_coordinates(value)) < MAX_REACH_UM).all())
    if isinstance(value, Warp):
        return len(value.pairs) <= MAX_ALIGNED_POINTS
    if isinstance(value, BaseModel) and isinstance(grid := getattr(value, "grid", None), Grid):
        return all(_unpacks_within(each, 2 * grid.rows * grid.cols) for _, each in value if isinstance(each, bytes))
    return True


def _unpacks_within(packed: bytes, most_bytes: int) -> bool:
    """Whether zlib data is whole, and unpacks to no more than about so many bytes."""
    (unpacker := zlib.decompressobj()).decompress(packed, max(most_bytes, 0) + 1)
    return unpacker.eof


def _stage_on_trial(contents: Contents) -> None:
    """Stage the case in a scratch store, so that whatever would fail later fails before anything is stored."""
    trial, record = BlindCopy(f"trial-{uuid.uuid4().hex}"), keyed(contents.case.with_changes(key=""))
    try:
        with using_copy(trial):
            with changing_entries() as entries:
                for records in contents.records.values():
                    entries.append(records)
                entries.append(CaseStore(entries).changes_for({record.key: record}))
                entries.append(Readings(contents.readings, own=contents.own).as_entries(record.key))
            Case.with_key(record.key).summary(align=False)
    finally:
        trial.path.unlink(missing_ok=True)
