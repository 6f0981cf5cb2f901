"""The tools with which a reader puts arrows and text on the slide, and changes them."""

from collections.abc import Callable

import numpy as np
import shapely
from qtpy.QtCore import QPointF, QRectF
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.review import Remark
from napari_histo_anomaly.ui.canvas.marks import label_box, painted_bounds
from napari_histo_anomaly.ui.canvas.outlines import remark_label
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.view.mouse import Tool
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.workspace import Workspace

_SAVE, _MOVE, _DELETE = "&Save", "&Move", "&Delete"
_REACH_PX = 6
_FREE_TIP_PX = 14  # a click there is meant for what the arrow points at


class RemarkTools:
    """Draws, writes, moves and deletes remarks. Text is typed in a dialog, where no letter is a shortcut."""

    def __init__(self, workspace: Workspace, overlays: Overlays, parent: QWidget) -> None:
        self._workspace, self._overlays, self._parent = workspace, overlays, parent

    def draw_arrow(self) -> None:
        """Have the user drag an arrow, and then ask for its text."""
        session = self._workspace.shown.session
        session.require_editable()

        def add(line_um: shapely.Geometry) -> None:
            answer, text = dialogs.ask_text(self._parent, "Text for the arrow, if any", "", _SAVE)
            if answer:
                with session.editing() as review:
                    review.remarks.add(line_um, text)

        self._ask_for_place(add, is_arrow=True)

    def write_text(self) -> None:
        """Ask for a text and then for its place, in that order since the user may start typing at once."""
        session = self._workspace.shown.session
        session.require_editable()
        answer, text = dialogs.ask_text(self._parent, "Text on the slide", "", "&Place it")

        def add(point_um: shapely.Geometry) -> None:
            with session.editing() as review:
                review.remarks.add(point_um, text)

        if answer and text:
            self._ask_for_place(add, is_arrow=False)

    def take_click(self, x_um: float, y_um: float) -> bool:
        """Offer to change the remark under a click. Returns whether there is one."""
        state, view = self._workspace.shown.state, self._workspace.camera.view
        if state.review is None or self._overlays.hidden:
            return False
        painted = shapely.box(*painted_bounds(view, state.review.info.size_um))
        for key, remark in reversed(list(state.review.remarks.items())):
            if _is_at(remark, (x_um, y_um), view, painted):
                self._edit(key, remark)
                return True
        return False

    def _edit(self, key: str, remark: Remark) -> None:
        session = self._workspace.shown.session
        session.require_editable()
        title = "Text for the arrow" if remark.is_arrow else "Text on the slide"
        answer, text = dialogs.ask_text(self._parent, title, remark.text, _SAVE, _MOVE, _DELETE)

        def change(place_um: shapely.Geometry) -> None:
            with session.editing() as review:
                review.remarks.change(key, place_um, text)

        if answer == _DELETE or (answer and not (text or remark.is_arrow)):
            with session.editing() as review:
                review.remarks.remove(key)
        elif answer == _MOVE:
            self._ask_for_place(change, remark.is_arrow)
        elif answer and text != remark.text:
            change(remark.place)

    def _ask_for_place(self, use: Callable[[shapely.Geometry], None], is_arrow: bool) -> None:
        """Give the mouse a tool, whose arrow or spot goes to `use`."""
        on_drawn = self._workspace.handler(use)
        if is_arrow:
            tool = Tool("Drag an arrow to its target.", on_drawn, encloses=False, straight=True, shows_arrow=True)
        else:
            tool = Tool("Click where the text goes.", on_drawn, encloses=False, takes_spot=True)
        self._workspace.mouse.take(tool)


def _is_at(remark: Remark, point_um: tuple[float, float], view: View, painted_um: shapely.Polygon) -> bool:
    """Whether a click hits a remark's label, or its arrow short of the tip."""

    def from_click_px(places_um: np.ndarray) -> np.ndarray:
        return (places_um - point_um) @ view.turn.T / view.um_per_px

    place, click = shapely.transform(remark.place, from_click_px), shapely.Point(0, 0)
    tail, tip = QPointF(*place.coords[0]), shapely.Point(place.coords[-1])
    left, top, right, bottom = shapely.transform(painted_um, from_click_px).bounds
    picture = QRectF(left, top, right - left, bottom - top)
    if remark.text and picture.contains(tail) and label_box(*remark_label(remark, view), tail, picture).contains(0, 0):
        return True
    is_at_tip = tip.dwithin(click, min(_FREE_TIP_PX, place.length / 3))
    return remark.is_arrow and place.dwithin(click, _REACH_PX) and not is_at_tip
