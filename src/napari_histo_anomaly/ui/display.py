"""The viewer settings that a slide needs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari.components import ViewerModel


def prepare_viewer(viewer: ViewerModel) -> None:
    """Show the scale bar, and read tiles in the background so that panning never waits for the disk."""
    from napari.settings import get_settings

    get_settings().experimental.async_ = True
    viewer.canvas.overlays.scale_bar.visible = True
    viewer.canvas.overlays.scale_bar.box = True
