"""Dropping a slide on napari. napari asks this module about many files, so it imports nothing until it must."""

from collections.abc import Callable
from os import PathLike

from napari_histo_anomaly.ui.layers.slide import LayerData, show_scale_bar, slide_layer

Paths = str | PathLike[str] | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    """Offer napari the reader for slides, but not for a photograph or a stack, which other plugins show better."""
    from napari_histo_anomaly.slide import is_slide

    return read_slides if all(is_slide(each) for each in _listed(path)) else None


def read_slides(path: Paths) -> list[LayerData]:
    """Open slides as layers. The window goes on drawing while a server is asked."""
    import napari

    from napari_histo_anomaly.address import is_url
    from napari_histo_anomaly.slide import open_slide

    def read() -> list[LayerData]:
        return [slide_layer(open_slide(each)) for each in _listed(path)]

    if (viewer := napari.current_viewer()) is None:
        return read()
    from napari_histo_anomaly.ui.workarounds import hide_link, while_responding  # a viewer means that Qt is there

    viewer.layers.events.inserted.connect(hide_link)
    layers = while_responding(read) if any(map(is_url, _listed(path))) else read()
    show_scale_bar(viewer)
    return layers


def _listed(path: Paths) -> list[str | PathLike[str]]:
    return list(path) if isinstance(path, list) else [path]
