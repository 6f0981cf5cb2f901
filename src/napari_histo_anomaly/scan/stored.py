"""The maps in the user's data folder, found by the slide's content, its pixel size and the model."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from napari_histo_anomaly.errors import ModelError, StorageError
from napari_histo_anomaly.geometry import Box, Grid, PixelSize
from napari_histo_anomaly.models import Card, ModelFile, list_models
from napari_histo_anomaly.scan.engines.devices import float32_is_set
from napari_histo_anomaly.scan.map_file import MAX_MAP_VALUES, DamagedMapError, read_map, update_map, write_map
from napari_histo_anomaly.scan.slide_map import SlideMap
from napari_histo_anomaly.scan.stored_room import KEY_DIGITS, make_room_for, maps_folder
from napari_histo_anomaly.slide import Slide, tissue_mask
from napari_histo_anomaly.storage import writing


def open_map(slide: Slide, model: ModelFile, fp32: bool = False) -> SlideMap:
    """Give the map that a model makes of a slide, as far as it is stored, or else an empty one.

    A detector that differs from another only in its second look starts from that one's first pass.

    Parameters
    ----------
    slide : Slide
        The open slide.
    model : ModelFile
        The model, from `find_model`.
    fp32 : bool
        Whether to ignore a stored map that was computed in less than float32.

    Returns
    -------
    SlideMap
        A map that `scan_blocks` can finish.

    Examples
    --------
    >>> from napari_histo_anomaly.models import find_model
    >>> from napari_histo_anomaly.scan import open_map
    >>> with histo.open_slide(slide_path) as slide:
    ...     tumour = open_map(slide, find_model("detector"))
    >>> tumour.scored_mm2
    0.0
    """
    for source in (model, *_with_the_same_first_pass(model)):
        stored = stored_map(slide.fingerprint, slide.require_pixel_size(), source, slide.edition)
        if stored and (stored.is_float32 or not (fp32 or float32_is_set())):
            return stored if source is model else stored.first_pass_for(model)
    return empty_map(slide, model)


def stored_map(fingerprint: str, pixel_size: PixelSize, model: ModelFile, edition: str = "") -> SlideMap | None:
    """Read a stored map, which may be partly scanned, or give None. It does not need the slide's file."""
    folder = _map_folder(fingerprint, pixel_size, model, edition)
    try:
        slide_map = read_map(folder, model)
    except DamagedMapError:
        return None
    with suppress(OSError):
        os.utime(folder)  # the maps that were used longest ago are the first to go
    return slide_map


def empty_map(slide: Slide, model: ModelFile) -> SlideMap:
    """Make a map in which all the tissue waits to be scored, whatever is stored."""
    card, pixel_size = model.card, slide.require_pixel_size()
    slide.require_resolution(card.mpp)
    grid = Grid.covering(*slide.size_um, card.cell_um)
    if grid.rows * grid.cols * len(card.channels) > MAX_MAP_VALUES:
        raise ModelError(
            f'The map of {slide.name} by "{card.name}" would have {grid.cols} x {grid.rows} cells, which is too '
            "many. Check the pixel size, or choose a model with a larger stride."
        )
    return SlideMap(model, slide.fingerprint, pixel_size, tissue_mask(slide).on(grid), slide.edition)


def store_map(slide_map: SlideMap, changed: Sequence[Box] | None = None) -> bool:
    """Store the cells in `changed`, or by default the whole map. False if another program has the stored one open."""
    folder = _map_folder(slide_map.fingerprint, slide_map.pixel_size, slide_map.model, slide_map.edition)
    try:
        if changed is None or not _update(slide_map, folder, changed):
            write_map(slide_map, folder)
    except StorageError as error:
        # Windows cannot replace a file that is being read. What is stored stays valid, if less complete.
        if isinstance(error.__cause__, PermissionError) and folder.exists():
            return False
        raise StorageError(f"{error} HISTO_ANOMALY_HOME sets the folder of stored maps.") from error
    return True


def trim_stored_maps(new: Iterable[SlideMap]) -> None:
    """Keep the stored maps within their limit, now that these have joined them."""
    make_room_for({_map_folder(each.fingerprint, each.pixel_size, each.model, each.edition) for each in new})


def _with_the_same_first_pass(model: ModelFile) -> Iterator[ModelFile]:
    def first_pass(card: Card) -> object:
        return card.weights_sha256, card.network, card.mpp

    for other in list_models(model.card.source) if model.card.second_look else ():
        if other.identity != model.identity and first_pass(other.card) == first_pass(model.card):
            yield other


def _update(slide_map: SlideMap, folder: Path, changed: Sequence[Box]) -> bool:
    """Rewrite part of a stored map. False if it is gone or damaged, as when another program has cleared it."""
    with writing(folder), suppress(FileNotFoundError, ValueError):
        update_map(slide_map, folder, changed)
        return True
    return False


def _map_folder(fingerprint: str, pixel_size: PixelSize, model: ModelFile, edition: str) -> Path:
    key = f"{fingerprint}{edition} {pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {model.identity}"
    return maps_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:KEY_DIGITS]}.ome.zarr"
