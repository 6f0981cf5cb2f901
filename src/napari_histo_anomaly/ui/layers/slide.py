"""A slide as a napari image layer. The reader imports this module, so it imports nothing until it must."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari import Viewer

    from napari_histo_anomaly.slide import Slide

LayerData = tuple[Any, dict[str, Any], str]

_CHUNK_PX = 512


def show_scale_bar(viewer: Viewer) -> None:
    """Turn the scale bar on, but only for a viewer's first slide, so that it stays off if the user turns it off."""
    if not any("slide" in layer.metadata for layer in viewer.layers):
        viewer.canvas.overlays.scale_bar.visible = viewer.canvas.overlays.scale_bar.box = True


def slide_layer(slide: Slide) -> LayerData:
    """Describe a slide's lazy layer. Its world is micrometres from the corner, or pixels if their size is unknown."""
    import numpy as np

    pixels = layer_pixels(slide)
    size = slide.pixel_size
    scale = (1.0, 1.0) if size is None else (size.y_um, size.x_um)
    options = {
        "name": slide.name,
        "rgb": True,
        "multiscale": isinstance(pixels, list),
        "contrast_limits": (0, 255),
        "interpolation2d": "linear",
        "scale": scale,
        "translate": (scale[0] / 2, scale[1] / 2),  # napari's coordinates are those of pixel centres
        "affine": np.pad(slide.turn[::-1, ::-1], (0, 1)) + np.diag([0, 0, 1]),
        "units": ("pixel", "pixel") if size is None else ("um", "um"),
        "cache": False,
        "metadata": {"slide": slide},
    }
    return pixels, options, "image"


def warm_up_dask() -> None:
    """Make dask's imports. napari would make them on the window's thread, with the first slide."""
    import dask.array as da

    da.zeros(1).compute()


def layer_pixels(slide: Slide, focal_plane: int | None = None) -> Any:
    """Give a slide's pyramid as a list of dask arrays, or as one array for a small slide."""
    import dask.array as da
    import numpy as np

    *finer, coarsest = slide.pyramid(focal_plane)
    whole = coarsest[:, :]  # napari reads all of it at every move of the camera
    lazy: list[Any] = finer
    if slide.is_remote:
        from napari_histo_anomaly.ui.layers.distant_tiles import DistantLevel

        lazy = [DistantLevel(slide, level, whole, _CHUNK_PX) for level in finer]
    meta = np.empty((0, 0, 0), np.uint8)
    levels = [da.from_array(level, (_CHUNK_PX, _CHUNK_PX, 3), name=False, fancy=False, meta=meta) for level in lazy]
    levels.append(da.from_array(whole, chunks=-1, name=False))
    return levels if len(levels) > 1 else levels[0]
