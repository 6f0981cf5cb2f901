"""Maps on disk, as OME-Zarr 0.4. docs/reference/scans/results.md describes the layout."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import zarr

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.geometry import Box, Grid, PixelSize
from napari_histo_anomaly.migrations.looks_in_header import HeaderWithLooks
from napari_histo_anomaly.models import Card, ModelFile
from napari_histo_anomaly.scan.looks.looks_file import read_stored_looks, write_looks
from napari_histo_anomaly.scan.slide_map import CellState, SlideMap
from napari_histo_anomaly.shape_field import Shape
from napari_histo_anomaly.storage import replacing_folder, write_file

FORMAT_VERSION = 3
MAX_MAP_VALUES = 500_000_000
_CHUNK_CELLS = 256
_ATTRIBUTE = "histo_anomaly"
# With a checksum, a chunk that a power cut has garbled fails to load and is scanned again.
_CHECKED = {"id": "zstd", "level": 1, "checksum": True}
_PORTABLE = {"id": "zlib", "level": 1}
_DAMAGE = (OSError, ValueError, RuntimeError, KeyError, TypeError)


class _Header(HeaderWithLooks):
    """What a map's `.zattrs` file says about it."""

    fingerprint: str
    pixel_size: PixelSize
    model_identity: str
    card: Card
    edition: str = ""
    awaits_second_look: bool = False
    is_thorough: bool = False
    to_sweep: Shape = shapely.Polygon()
    is_float32: bool = False


class DamagedMapError(StorageError):
    """A map is missing or damaged, and only scanning again can replace it."""


def write_score(slide_map: SlideMap, folder: Path) -> None:
    """Write the map as users see it, for other programs."""
    grid = slide_map.grid
    with replacing_folder(folder) as new:
        _create_group(new, {"multiscales": [_multiscale(slide_map.card.scores[0], grid)]})
        _create_array(new / "0", grid.shape, np.float32, 1024, _PORTABLE)[:] = slide_map.score()


def write_causes(causes: np.ndarray, names: list[str], is_scored: np.ndarray, grid: Grid, folder: Path) -> None:
    """Write which cells are doubtful, for other programs. `causes` is 0, or 1 plus an index into `names`."""
    with replacing_folder(folder) as new:
        _create_group(new, {"multiscales": [_multiscale("doubtful", grid)], "causes": ["none", *names]})
        _create_array(new / "0", grid.shape, np.float32, 1024, _PORTABLE)[:] = np.where(is_scored, causes > 0, np.nan)
        _create_array(new / "cause", grid.shape, np.uint8, 1024, _PORTABLE)[:] = causes


def write_map(slide_map: SlideMap, folder: Path) -> None:
    """Write every channel, with all that `read_map` needs."""
    grid = slide_map.grid
    with replacing_folder(folder) as new:
        _create_group(new, {})
        shape = len(slide_map.card.channels), *grid.shape
        _write_channels(slide_map, _create_array(new / "0", shape, np.float32, _CHUNK_CELLS, _CHECKED), [grid.box])
        unreadable = _create_array(new / "unreadable", grid.shape, np.bool_, _CHUNK_CELLS, _CHECKED)
        if slide_map.unreadable_mm2:
            unreadable[:] = slide_map.state == CellState.UNREADABLE.value
        # The fill value is neither 0 nor 1, so that a lost chunk never reads as bare glass.
        tissue = _create_array(new / "tissue", grid.shape, np.uint8, 2048, _CHECKED, fill_value=255)
        tissue[:] = slide_map.state != CellState.SKIPPED.value
        _write_header(slide_map, new)


def update_map(slide_map: SlideMap, folder: Path, boxes: Sequence[Box]) -> None:
    """Rewrite the chunks that hold `boxes`. Zarr replaces each in one step, so a killed scan leaves whole chunks."""
    channels, unreadable = _open_array(folder / "0", "r+"), _open_array(folder / "unreadable", "r+")
    # The header goes first, so that no stored cell ever seems judged while it still awaits the second look.
    _write_header(slide_map, folder)
    _write_channels(slide_map, channels, boxes)
    for chunk in _chunks_over(boxes, slide_map.grid):
        if (damaged := slide_map.state[chunk.slices] == CellState.UNREADABLE.value).any():
            unreadable[chunk.slices] = damaged


def read_map(folder: Path, model: ModelFile | None = None) -> SlideMap:
    """Read a map. Without `model`, the card stored in the map is used, so the model need not be installed."""
    try:
        header = _read_header(folder)
        channels, unreadable, mask = (_open_array(folder / name, "r") for name in ("0", "unreadable", "tissue"))
        if channels.shape != (len(header.card.channels), *mask.shape) or channels.size > MAX_MAP_VALUES:
            raise ValueError("its arrays have the wrong size")
        tissue = np.asarray(mask[:])
        if (tissue > 1).any():
            raise ValueError("its tissue mask is missing")
    except _DAMAGE as error:
        raise DamagedMapError(f"{folder} is missing or damaged. Copy it again, or scan the slide again.") from error
    model = model or ModelFile(header.card, header.model_identity, Path(f"{header.card.name}.json"))
    slide_map = SlideMap(model, header.fingerprint, header.pixel_size, tissue.astype(bool), header.edition)
    for chunk in slide_map.grid.box.tiles(_CHUNK_CELLS):
        if tissue[chunk.slices].any():
            _read_chunk(slide_map, chunk, channels, unreadable)
    slide_map.is_float32, slide_map.to_sweep = header.is_float32, header.to_sweep
    _restore_looks(slide_map, header, folder)
    return slide_map


def _write_channels(slide_map: SlideMap, array: zarr.Array, boxes: Iterable[Box]) -> None:
    """Write the chunks that hold `boxes`. One with nothing scored is left out, and reads as NaN."""
    for chunk in _chunks_over(boxes, slide_map.grid):
        if slide_map.is_scored(chunk).any():
            array[:, *chunk.slices] = slide_map.channels_in(chunk)


def _write_header(slide_map: SlideMap, folder: Path) -> None:
    if slide_map.card.second_look:  # The looks go first, since the header may say that they have ended.
        write_looks(slide_map.looks, slide_map.grid, folder)
    header = _Header(
        format_version=FORMAT_VERSION,
        fingerprint=slide_map.fingerprint,
        pixel_size=slide_map.pixel_size,
        model_identity=slide_map.model.identity,
        card=slide_map.card,
        edition=slide_map.edition,
        is_float32=slide_map.is_float32,
        awaits_second_look=slide_map.awaits_second_look,
        is_thorough=slide_map.is_thorough,
        to_sweep=slide_map.to_sweep,
    )
    multiscale = _multiscale(slide_map.card.name, slide_map.grid, with_channels=True)
    write_file(
        folder / ".zattrs",
        json.dumps({"multiscales": [multiscale], _ATTRIBUTE: header.model_dump(mode="json")}),
    )


def _restore_looks(slide_map: SlideMap, header: _Header, folder: Path) -> None:
    """Put the stored looks back into a map. Any that are lost, or whose chunk is, the next scan takes again."""
    if not slide_map.card.second_look:
        return
    try:
        if (stored := header.looks_within()) is None:
            stored = read_stored_looks(folder, slide_map.grid, slide_map.card)
    except _DAMAGE:
        return
    rows, cols = map(range, slide_map.grid.shape)
    on_map = (cell for cell in stored if cell[0] in rows and cell[1] in cols)
    if looks := {cell: stored[cell] for cell in on_map if slide_map.state[cell] == CellState.SCORED.value}:
        slide_map.put_looks(looks)
    if slide_map.awaits_second_look and not header.awaits_second_look:
        slide_map.end_second_look(header.is_thorough and len(looks) == len(stored))


def _read_header(folder: Path) -> _Header:
    header = json.loads((folder / ".zattrs").read_bytes())[_ATTRIBUTE]
    if header["format_version"] > FORMAT_VERSION:
        raise StorageError(f"{folder} comes from a newer release. Upgrade napari-histo-anomaly to read it.")
    return _Header.model_validate(header)


def _read_chunk(slide_map: SlideMap, chunk: Box, channels: zarr.Array, unreadable: zarr.Array) -> None:
    try:
        values = np.asarray(channels[:, *chunk.slices])
        tried = np.isfinite(values[0])
        if (slide_map.state[chunk.slices].astype(bool) & ~tried).any():
            tried |= unreadable[chunk.slices]
    except _DAMAGE:
        return  # the chunk's cells stay waiting, and are scanned again
    slide_map.put(chunk, values, tried)


def _chunks_over(boxes: Iterable[Box], grid: Grid) -> set[Box]:
    side = _CHUNK_CELLS
    return {
        Box(col, row, 1, 1).scaled(side).clipped_to(grid.box)
        for box in boxes
        for row in range(box.y // side, (box.bottom - 1) // side + 1)
        for col in range(box.x // side, (box.right - 1) // side + 1)
    }


def _multiscale(name: str, grid: Grid, with_channels: bool = False) -> dict[str, Any]:
    axes = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "yx"]
    scale, translation = [grid.cell_um] * 2, list(grid.centre_um(0, 0))
    if with_channels:
        axes, scale, translation = [{"name": "c", "type": "channel"}, *axes], [1.0, *scale], [0.0, *translation]
    transforms = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]
    return {
        "version": "0.4",
        "name": name,
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": transforms}],
    }


# Without `overwrite`, Zarr creates files through hard links, which USB sticks and many shares lack.
def _create_group(folder: Path, attributes: dict[str, Any]) -> None:
    zarr.create_group(folder, zarr_format=2, attributes=attributes, overwrite=True)


def _create_array(
    folder: Path, shape: tuple[int, ...], dtype: type, chunk_cells: int, compressor: dict, fill_value: int = 0
) -> zarr.Array:
    return zarr.create_array(
        folder,
        shape=shape,
        dtype=dtype,
        chunks=(*shape[:-2], *(min(chunk_cells, side) for side in shape[-2:])),
        fill_value=np.nan if dtype is np.float32 else fill_value,
        compressors=compressor,
        zarr_format=2,
        chunk_key_encoding={"name": "v2", "separator": "/"},
        overwrite=True,
        config={"write_empty_chunks": True},  # Telling which are empty takes longer than writing them.
    )


def _open_array(folder: Path, mode: str) -> zarr.Array:
    return zarr.open_array(folder, mode=mode, zarr_format=2)
