"""Reads the metadata of OME-Zarr 0.4 and 0.5, also as bioformats2raw lays it out."""

import math
import posixpath
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.migrations.slides import ome_zarr
from napari_histo_anomaly.slide.formats.common.colours import recoloured
from napari_histo_anomaly.slide.formats.common.downsamples import placed_levels
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import (
    check_counts,
    check_piece,
    check_size,
    incomplete,
    not_colour,
    other_depth,
    several_images,
    unsupported,
)
from napari_histo_anomaly.slide.formats.common.samples import is_brightfield, named_rgb_order, to_rgb, used_bits
from napari_histo_anomaly.slide.formats.common.side_pictures import is_overview, is_side_name, tissue_scenes
from napari_histo_anomaly.slide.formats.ome_zarr.chunks import DECODING_ERRORS, ZarrArray, ZarrLevel
from napari_histo_anomaly.slide.formats.ome_zarr.stores import FolderStore, ZippedStore
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.mosaic import Scene
from napari_histo_anomaly.slide.pyramid.sampling import side_by_side

RED_GREEN_BLUE = ["FF0000", "00FF00", "0000FF"]
SAMPLED_TILES = 16
METADATA_ERRORS = (ValueError, KeyError, IndexError, TypeError, AttributeError, ArithmeticError, FileNotFoundError)


def open_ome_zarr(place: Path | FolderStore) -> OpenedFile:
    with ExitStack() as on_failure:
        store = (
            place if isinstance(place, FolderStore) else FolderStore(place) if place.is_dir() else ZippedStore(place)
        )
        path = store.path
        on_failure.callback(store.close)
        try:
            images, warnings = _tissue_images(store)
            arrays = dict(_scene(store, folder, metadata) for folder, metadata in images.items())
        except (*METADATA_ERRORS, *DECODING_ERRORS) as error:
            if "codec" in str(error).lower() or "codec" in type(error).__name__.lower():
                raise unsupported(path, f"a compression codec ({error})") from error
            raise incomplete(path, f"its OME-Zarr metadata cannot be read ({error})") from error
        scenes = tissue_scenes(path, list(arrays))
        released, base = ome_zarr.ReleasedImage(arrays[scenes[0]]), scenes[0].planes[0][0]
        assert isinstance(base, ZarrLevel)
        opened = OpenedFile(
            scenes,
            released.fingerprint,
            close=store.close,
            is_corrected=released.differs_from(base.bits),
            warnings=warnings,
        )
        order = _named_order(dict(zip(arrays, images.values(), strict=True))[scenes[0]])
        on_failure.pop_all()
        return opened if order in (None, [0, 1, 2]) else recoloured(opened, lambda rgb: rgb[..., order])


def _tissue_images(store: FolderStore) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Read the metadata of each image by its folder, without labels and overviews, and warn of those in doubt."""
    if "multiscales" in (metadata := _metadata(store, "")):
        return {"": metadata}, []
    folders = sorted((name for name in store.subfolders() if name.isdecimal()), key=int)
    if not folders:
        raise unsupported(store.path, "a Zarr layout (one with no OME-Zarr image at its top, such as a plate)")
    check_counts(store.path, len(folders), 1)
    images = {folder: _metadata(store, folder) for folder in folders}
    scans = [folder for folder in folders if not is_side_name(images[folder]["multiscales"][0].get("name", ""))]
    sizes = {folder: _pixel_size(images[folder]["multiscales"][0]) for folder in scans or folders}
    scans = [folder for folder, size in sizes.items() if not is_overview(size, sizes.values())]
    # Among images that state their pixel size, one that does not may be a label, which must never be shown.
    kept = [folder for folder in scans if sizes[folder]] or scans
    unsized = "holds an image ({}) that may be tissue or a label, since it has no pixel size. It was not scanned."
    return {folder: images[folder] for folder in kept}, [unsized.format(each) for each in scans if each not in kept]


def _scene(store: FolderStore, folder: str, metadata: dict[str, Any]) -> tuple[Scene, list[ZarrArray]]:
    path, multiscale = store.path, metadata["multiscales"][0]
    folders = [posixpath.normpath(posixpath.join(folder, dataset["path"])) for dataset in multiscale["datasets"]]
    arrays = side_by_side(lambda level: ZarrArray(store, level, _axes(multiscale)), folders)
    base = arrays[0]
    _check_kind(path, base, metadata)
    for array in arrays:
        check_size(path, array.sizes["x"], array.sizes["y"])
        check_piece(path, array.chunk["x"], array.chunk["y"])
    # Converters declare every level first and fill the finest first, so unwritten chunks would look like glass.
    if any(side_by_side(ZarrArray.is_hollow, arrays)):
        size = f"{base.sizes['x']:,} x {base.sizes['y']:,}"
        raise incomplete(path, f"it claims a size of {size} pixels but a level holds next to none")
    arrays = [array for array in arrays if array.sizes.get("z") == base.sizes.get("z")]
    bits = 8 if base.array.dtype == np.uint8 else used_bits(list(ZarrLevel(arrays[-1]).some_samples(SAMPLED_TILES)))
    is_only_named = _colours(metadata)[:3] not in ([], RED_GREEN_BLUE)  # and fluorescent dyes are called so too
    if is_only_named and not is_brightfield(to_rgb(piece, bits) for piece in ZarrLevel(arrays[-1]).some_samples(4)):
        raise not_colour(path, "a multichannel image, not RGB")
    planes = [placed_levels([ZarrLevel(array, z, bits) for array in arrays]) for z in range(base.sizes.get("z", 1))]
    return Scene(planes, _pixel_size(multiscale)), arrays


def _metadata(store: FolderStore, folder: str) -> dict[str, Any]:
    attributes: dict[str, Any] = zarr.open_group(store.root / folder, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def _axes(multiscale: dict[str, Any]) -> str:
    return "".join(_axis_letter(axis) for axis in multiscale.get("axes", "tczyx"))


def _axis_letter(axis: str | dict[str, str]) -> str:
    if isinstance(axis, str):
        return axis.lower()
    return {"channel": "c", "time": "t"}.get(axis.get("type", ""), axis["name"][0].lower())


def _colours(metadata: dict[str, Any]) -> list[str]:
    return [each["color"].upper() for each in metadata.get("omero", {}).get("channels", []) if "color" in each]


def _named_order(metadata: dict[str, Any]) -> list[int] | None:
    return named_rgb_order(str(each.get("label", "")) for each in metadata.get("omero", {}).get("channels", []))


def _check_kind(path: Address, base: ZarrArray, metadata: dict[str, Any]) -> None:
    """Refuse an image unless it is in RGB, of 8 or 16 bits and of one time point."""
    array, sizes = base.array, base.sizes
    channels = sizes.get("c", 1)
    colours = _colours(metadata)
    if channels == 1:
        raise not_colour(path, "a grey image")
    # Nothing in the format marks brightfield, but a fluorescence image lists its blue nuclear stain first.
    is_rgba = channels == 4 and array.dtype == np.uint8 and colours[:3] == RED_GREEN_BLUE
    if not is_rgba and (channels != 3 or not (colours in ([], RED_GREEN_BLUE) or _named_order(metadata))):
        raise not_colour(path, "a multichannel image, not RGB")
    if array.dtype.kind != "u" or array.dtype.itemsize > 2:
        raise other_depth(path, array.dtype)
    if any(size > 1 for axis, size in sizes.items() if axis not in "zcyx"):
        raise several_images(path, "several time points")
    check_counts(path, 1, sizes.get("z", 1))


def _pixel_size(multiscale: dict[str, Any]) -> PixelSize | None:
    axes = _axes(multiscale)
    steps = [
        *multiscale["datasets"][0].get("coordinateTransformations", []),
        *multiscale.get("coordinateTransformations", []),
    ]
    scales = [step["scale"] for step in steps if step["type"] == "scale"]
    if not scales:
        return None
    x, y = (math.prod(scale[axes.index(axis)] for scale in scales) for axis in "xy")
    x_unit, y_unit = (multiscale["axes"][axes.index(axis)].get("unit", "") for axis in "xy")
    return stated_pixel_size(x, y, (x_unit, y_unit))
