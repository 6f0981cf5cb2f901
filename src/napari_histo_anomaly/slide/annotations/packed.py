"""Reads an annotation file's bytes, also from the zip or gzip file in which QuPath can save GeoJSON."""

import gzip
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from napari_histo_anomaly.errors import DataError

GEOJSON_SUFFIXES = (".geojson", ".json")
PACKED_SUFFIXES = (".gz", ".zip")
MAX_FILE_MB = 100


def content_of(path: Path) -> bytes:
    """Read an annotation file's bytes, unpacked if need be. A damaged archive raises ValueError."""
    try:
        if path.suffix.lower() != ".zip":
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                return _limited(path, file)
        with zipfile.ZipFile(path) as archive:
            if len(names := _geojson_in(archive)) != 1:
                raise DataError(f"{path} holds {len(names)} GeoJSON files, and must hold one. Unpack it.")
            with archive.open(names[0]) as member:
                return _limited(path, member)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"it cannot be unpacked ({error})") from error


def is_packed_geojson(path: Path) -> bool:
    """Tell whether a file is a zip or gzip file of GeoJSON, and not some other archive such as a zipped slide."""
    if path.suffix.lower() != ".zip":
        return path.suffix.lower() == ".gz" and path.with_suffix("").suffix.lower() in (*GEOJSON_SUFFIXES, "")
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_geojson_in(archive))
    except (zipfile.BadZipFile, OSError):
        return False


def _geojson_in(archive: zipfile.ZipFile) -> list[str]:
    members = (PurePosixPath(name) for name in archive.namelist())
    # macOS adds a hidden twin of each file, and Zarr keeps its metadata in zarr.json.
    return [
        str(each)
        for each in members
        if each.suffix.lower() in GEOJSON_SUFFIXES and not each.name.startswith(".") and each.name != "zarr.json"
    ]


def _limited(path: Path, file: IO[bytes] | gzip.GzipFile) -> bytes:
    if len(content := file.read(MAX_FILE_MB * 10**6 + 1)) > MAX_FILE_MB * 10**6:
        raise DataError(f"{path} is over the limit of {MAX_FILE_MB} MB. Export the annotations without the cells.")
    return content
