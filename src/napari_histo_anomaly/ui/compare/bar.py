"""The strip along the top of the second section: which one it is, how it is matched, and what can be done about it."""

import shapely
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame

from napari_histo_anomaly.case import Link
from napari_histo_anomaly.case.levels import SectionOn
from napari_histo_anomaly.case.levels.counterparts import can_settle
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.canvas.minimap import BESIDE_MINIMAP_PX
from napari_histo_anomaly.ui.compare.comparison import Comparison
from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    STYLE,
    add_action,
    button,
    column,
    label,
    menu_button,
    row,
    show_text,
)
from napari_histo_anomaly.ui.widgets.inputs import Dropdown, InputGuard
from napari_histo_anomaly.ui.workspace import Workspace


class ComparisonBar(QFrame):
    """The second section's menus, and a line that says how it is matched."""

    def __init__(self, workspace: Workspace, comparison: Comparison) -> None:
        super().__init__(comparison.pane)
        self._workspace, self._comparison, act = workspace, comparison, workspace.handler
        self.slides = Dropdown(act(self._choose), tooltip="The section to compare with")
        self.title, self.status = label(kind="heading"), label()
        more, self.menu = menu_button("Match")
        self.menu.aboutToShow.connect(self._fill_menu)
        self.apply = button("Apply", act(comparison.realign))
        self.cancel = button("Cancel", act(comparison.show, "split"))
        close = button(Action.SPLIT.caption("Close"), act(comparison.show, "off"))
        self._controls = self.slides.native, more, close
        for control in (*self._controls, self.apply, self.cancel):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay the review's
        hints = row(self.status, self.apply, self.cancel)
        hints.setStretch(0, 1)
        column(row(self.title, *self._controls), hints, on=self).setContentsMargins(4, 4, 4, 4)
        self.setStyleSheet(STYLE)
        InputGuard(self)
        comparison.changed.connect(self._show)
        comparison.pane.resized.connect(self._fit)

    def mousePressEvent(self, event: object) -> None:
        """Keep the event from the section below."""

    mouseReleaseEvent = mousePressEvent

    def _show(self) -> None:
        comparison, review = self._comparison, self._comparison.other_review
        options = []
        for each in comparison.candidates:
            title = f"{each.info.name} ({each.state.staining.title})"
            sections = len(comparison.warps) if review and each.info == review.info else 1
            options += [(title, (each.info.fingerprint, number)) for number in range(max(1, sections))]
        self.slides.offer(options, review and (review.info.fingerprint, comparison.warp_number))
        for control in self._controls:
            control.setVisible(comparison.mode == "split")
        is_flicked = review is not None and comparison.mode == "flick"
        show_text(
            self.title, f"{review.info.name}. {Action.FLICK.caption('Flick back')}" if review and is_flicked else ""
        )
        show_text(self.status, self._status())
        clicks = comparison.clicks
        self.apply.setVisible(clicks is not None)
        self.cancel.setVisible(clicks is not None)
        self.apply.setEnabled(clicks is not None and len(clicks[0]) == len(clicks[1]) > 1)
        self._fit()

    def _fit(self) -> None:
        left = BESIDE_MINIMAP_PX if self._comparison.mode == "flick" else 0
        width = self._comparison.pane.width() - left
        self.setGeometry(left, 0, width, max(self.heightForWidth(width), self.minimumSizeHint().height()))

    def _status(self) -> str:
        comparison, review, item = self._comparison, self._comparison.other_review, self._workspace.shown.state.selected
        if review is None:
            return "Matching the sections…"
        if comparison.clicks is not None:
            return "Click the same two or three places on both sections, far apart and in the same order."
        if comparison.warp is None:
            return "No match here, so the sections do not move together. To match them: Match, By clicked points."
        if item and item.call == "immunostain" and can_settle(review.state):
            if not comparison.matches_of(item):
                return f"Finding {item.label} has no matched place on this slide, which therefore cannot settle it."
            control = " Its control is not confirmed." if review.state.needs_control else ""
            return f"Your verdict now settles finding {item.label} on this stain.{control}"
        return "" if review.state.was_scanned else "This slide has not been scanned, so it shows no findings."

    def _choose(self, option: tuple[str, int]) -> None:
        comparison = self._comparison
        if comparison.other and comparison.other.review.info.fingerprint == option[0]:
            comparison.warp_number = option[1]
            comparison.show(comparison.mode)
        else:
            comparison.look_for_other(only=option[:1])

    def _fill_menu(self) -> None:
        comparison, summary, act = self._comparison, self._workspace.case.summary, self._workspace.handler
        self.menu.clear()
        if (review := comparison.other_review) is None or summary is None:
            return
        add_action(self.menu, "By clicked points", act(comparison.start_clicking))
        add_action(self.menu, "Automatically, afresh", act(self._realign))
        self.menu.addSeparator()
        if any(each.info.fingerprint == review.info.fingerprint for each in summary.slides):
            add_action(self.menu, "Count these two sections as one node", act(self._decide, True))
            add_action(self.menu, "Count them as different nodes", act(self._decide, False))
        add_action(self.menu, "Name this section's level…", act(self._name_level))
        self.menu.addSeparator()
        add_action(self.menu, "Swap sides, to review this section", act(self._swap))

    def _realign(self) -> None:
        self._comparison.show("split")
        self._comparison.realign()

    def _decide(self, is_same: bool) -> None:
        """Store whether the two sections in view count as one node."""
        summary, review = self._workspace.case.summary, self._comparison.other_review
        with self._workspace.shown.session.editing() as shown:
            assert summary and review and self._comparison.pane.view
            ends = (
                _in_view(shown.state, self._workspace.camera.view),
                _in_view(review.state, self._comparison.pane.view),
            )
            link = Link(*ends, None)
            known = next((each for each in summary.links if each.ends == link.ends), link)
            shown.add_undo_step(self._workspace.case.matcher.decide(known, is_same))
        sections = link.text_among(summary.title_of)
        self._workspace.messages.tell(f"{sections} count as {'one node' if is_same else 'different nodes'}.")
        self._workspace.case.stage_soon()

    def _name_level(self) -> None:
        review, view = self._comparison.other_review, self._comparison.pane.view
        assert review and view
        _, section = _in_view(review.state, view)
        summary = self._workspace.case.summary
        title = summary.title_of(review.state, section) if summary else section.title
        answer, level = dialogs.ask_text(self, f"The level of {title}", section.level, "OK")
        if answer:
            review.nodes.set_level(section, level)
            self._workspace.case.stage_soon()

    def _swap(self) -> None:
        review, view = self._comparison.other_review, self._comparison.pane.view
        assert review and view
        self._workspace.slides.go_to(
            review.info, lambda: self._workspace.camera.look_at(view.centre_um, view.um_per_px)
        )


def _in_view(slide: ReviewState, view: View) -> SectionOn:
    """Find a slide's section that is nearest to the middle of a view."""
    if not slide.sections:
        raise HistoError(f"{slide.info.name} has no node. Draw one in the Report tab.")
    return slide, min(slide.sections, key=lambda each: each.outline.distance(shapely.Point(view.centre_um)))
