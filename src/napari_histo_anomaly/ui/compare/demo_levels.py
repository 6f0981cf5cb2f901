"""The demo's deeper sections, which are drawn only when the user first asks to compare the demo slide."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import QObject

from napari_histo_anomaly.case import Placement, place_slides
from napari_histo_anomaly.demo import demo_path, demo_slide
from napari_histo_anomaly.demo.levels import LEVELS
from napari_histo_anomaly.review import open_review
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.ui.compare.comparison import Comparison, Mode
from napari_histo_anomaly.ui.state import Session, Worker
from napari_histo_anomaly.ui.workspace import Workspace


class DemoLevels(QObject):
    """Starts a comparison, and gives the demo slide something to be compared with."""

    def __init__(self, workspace: Workspace, comparison: Comparison, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._comparison = workspace, comparison
        self._painter = Worker(self, workspace.messages.report)

    def toggle(self, mode: Mode) -> None:
        """Toggle the comparison. The demo slide first gets its other levels, in one block with it."""
        session, record = self._workspace.shown.session, self._workspace.case.record
        has_levels = record is not None and len(record.slides) > 1
        if session.path != demo_path() or self._comparison.mode != "off" or has_levels:
            self._comparison.toggle(mode)
        elif not self._painter.busy:
            self._workspace.messages.tell("Drawing the demo's second level and its keratin stain…")
            first = self._workspace.case.of_shown_slide().placements[0]
            self._painter.call(partial(_add_levels, first), lambda _: self._compare(session, mode))

    def _compare(self, session: Session, mode: Mode) -> None:
        self._workspace.cases.note_edit()
        if session is self._workspace.shown.state.session and self._comparison.mode == "off":
            self._workspace.messages.tell("")
            self._comparison.toggle(mode)


def _add_levels(first: Placement) -> None:
    """Draw the demo's deeper levels, and place them in the first one's block."""
    if not first.case:
        first = replace(first, case="Demo", part="A", block="A1", level="1", stain="H&E")
    rows = [first]
    for level, cut in LEVELS.items():
        with open_slide(path := demo_slide(level)) as slide:
            open_review(slide).save()  # only a slide that has been opened can be compared
        stain = "H&E" if cut.stain == "he" else "Keratin"
        rows.append(replace(first, level=str(level), stain=stain, path=path, fingerprint=""))
    place_slides(rows, may_move=True)
