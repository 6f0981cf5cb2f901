"""Step 2: go through the findings and give each a verdict."""

from collections.abc import Callable

import shapely
from qtpy.QtCore import QPoint, QTimer
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import (
    BENIGN_REASONS,
    CALL_COLOURS,
    Call,
    DepositSite,
    Item,
    Section,
    SizeClass,
    SlideReview,
)
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.state import Session, SlideState
from napari_histo_anomaly.ui.tabs.review.doubtful import DoubtfulRegionList
from napari_histo_anomaly.ui.tabs.review.finding_list import FindingList
from napari_histo_anomaly.ui.tabs.review.inspector import Inspector
from napari_histo_anomaly.ui.tabs.review.nothing_larger import NothingLargerButton
from napari_histo_anomaly.ui.tabs.review.thresholds import Thresholds
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    add_action,
    button,
    column,
    fold,
    label,
    literal,
    menu_button,
    row,
    show_text,
)
from napari_histo_anomaly.ui.widgets.inputs import TextField, start_typing
from napari_histo_anomaly.ui.workspace import Workspace

_GiveVerdict = Callable[[SlideReview, list[Item], Call, str], Item | None]
_VERDICTS: dict[Call, tuple[str, Action]] = {
    "tumour": ("Tumour", Action.TUMOUR),
    "benign": ("Benign", Action.BENIGN),
    "immunostain": ("Immunostain", Action.IMMUNOSTAIN),
}


class ReviewTab(QWidget):
    """The tab with the thresholds, the list of findings, the inspector, and the buttons for verdicts and tools.

    `give_verdict` stores a call for some items, and returns the item to show next.
    """

    def __init__(self, workspace: Workspace, commands: Commands, give_verdict: _GiveVerdict) -> None:
        super().__init__()
        self._give_verdict = give_verdict
        self._workspace, self._shown, self.commands = workspace, workspace.shown, commands
        act = self._act = workspace.handler

        self._is_gallery_temporary = False
        self.thresholds = Thresholds(workspace.shown)
        self.notices = label(kind="warning")
        self.doubtful = DoubtfulRegionList(workspace)
        self.findings = FindingList(workspace, commands)
        self.inspector = Inspector(workspace)
        self.nothing_larger = NothingLargerButton(workspace, commands)
        self.verdicts = {
            call: button(action.caption(title), act(self.judge, call), action.meaning)
            for call, (title, action) in _VERDICTS.items()
        }
        self._place_button, self.places = menu_button("", Action.PLACE.caption(Action.PLACE.meaning))
        self._reason_button, self.reasons = menu_button(
            "", Action.BENIGN_BECAUSE.caption(Action.BENIGN_BECAUSE.meaning)
        )
        self.places.aboutToShow.connect(self._fill_places)
        self.places.aboutToHide.connect(lambda: workspace.messages.tell(""))  # a number key is an objective again
        for number, reason in enumerate(BENIGN_REASONS, 1):
            add_action(self.reasons, f"&{number}  {reason}", act(self.judge, "benign", reason))
        verdicts = row()
        for (call, widget), more in zip(
            self.verdicts.items(), (self._place_button, self._reason_button, None), strict=True
        ):
            verdicts.addLayout(pair := row(*filter(None, (widget, more))))
            pair.setSpacing(1)
            for each in filter(None, (widget, more)):
                each.setStyleSheet(
                    f"QPushButton {{ border-bottom: 3px solid rgb{CALL_COLOURS[call]}; padding: 5px 3px; }}"
                )
        for more in (self._place_button, self._reason_button):
            more.setFixedWidth(20)

        self.note = TextField(Action.NOTE.caption("Note"))
        self.undo = workspace.button(Action.UNDO, "Undo")
        self.redo = button("Redo", workspace.pressing(Action.REDO), f"{Action.REDO.key} or {Action.USUAL_REDO.key}")
        tools, self.tools = menu_button("Tools", "Draw, correct, merge, split and measure")
        self.tools.aboutToShow.connect(self._fill_tools)
        self.gallery_toggle = button("Gallery", lambda: self.findings.use_gallery(self.gallery_toggle.isChecked()))
        self.gallery_toggle.setCheckable(True)
        back, ahead = workspace.button(Action.PREVIOUS, "Back"), workspace.button(Action.NEXT, "Next")

        steps = row(back, ahead, self.gallery_toggle, tools)
        self.details = fold("Smallest size, and how tissue is scored", self.thresholds.more)
        self.buttons = QWidget()
        """They stand below the page, where nothing that the page shows can move them."""
        column(steps, verdicts, row(self.note, self.undo, self.redo), on=self.buttons)
        above, below = (self.thresholds, self.doubtful), (self.nothing_larger, self.notices, self.inspector)
        layout = column(*above, self.findings, *below, self.details, on=self)
        layout.setStretchFactor(self.findings, 3)
        layout.setStretchFactor(self.inspector, 2)
        workspace.shown.watch(self._show, "review", "chosen_keys")
        workspace.case.changed.connect(lambda _: self._show_notices(self._shown.state))

    def judge(self, call: Call, reason: str = "") -> None:
        """Give the selected findings a verdict and go on. Tumour outside a node brings up the question of its site."""
        self.commands.decide(lambda review, items: self._give_verdict(review, items, call, reason))
        self._ask_place_if_needed()

    def choose_all(self) -> None:
        """Lay out the findings that need a verdict as thumbnails, ready to take one together."""
        # One that has come back for review has an earlier verdict behind it, and gets a look of its own.
        listed = self._shown.session.require_review().state.items
        items = [item for item in listed if item.is_open and item.needs_verdict and not item.returned]
        if not items:
            raise HistoError("No listed finding on this slide needs a first verdict.")
        self.commands.choose(items, items[0])
        if len(items) > 1 and not self.gallery_toggle.isChecked():
            self._is_gallery_temporary = True
            self.gallery_toggle.click()
            self._show(self._shown.state)

    def ask_place(self) -> None:
        """Open the menu that says what the selected tumour outside a node is."""
        if not ((item := self.commands.item).deposit and item.deposit.can_be_placed):
            remedy = " If that is no node, remove it under Correct on the Report tab." * bool(item.deposit)
            raise HistoError(f"Finding {item.label} is no confirmed tumour that reaches outside its node.{remedy}")
        self._workspace.messages.tell(f"Say what finding {item.label} is with a number key, or press Esc.")
        self.places.popup(self.verdicts["tumour"].mapToGlobal(QPoint(0, 0)))

    def ask_reason(self) -> None:
        """Open the menu of the reasons for a benign verdict."""
        if self._shown.state.chosen or self.commands.item:
            self.reasons.popup(self.verdicts["benign"].mapToGlobal(QPoint(0, 0)))

    def start_note(self) -> None:
        """Put the cursor at the end of the selected finding's note."""
        if self.commands.item:
            start_typing(self.note)
            self.note.end(False)

    def _show_notices(self, state: SlideState) -> None:
        together = (
            f"The verdict goes to {len(state.chosen)} findings. Look at each, and Ctrl+click any to leave it out."
        )
        notices = [
            *(state.review.notices_among(self._workspace.title_of) if state.review else ()),
            *[together] * bool(state.chosen),
        ]
        show_text(self.notices, "\n".join(notices))

    def _show(self, state: SlideState) -> None:
        item = state.selected
        self._show_notices(state)
        if self._is_gallery_temporary and not state.chosen:
            self._is_gallery_temporary = False
            self.gallery_toggle.setChecked(False)
            QTimer.singleShot(0, lambda: self.findings.use_gallery(False))  # it may be reporting a click
        for widget in (self.thresholds, self.inspector, self.details):
            widget.setVisible(not (state.chosen and self.gallery_toggle.isChecked()))
        self.undo.setEnabled(state.review is not None and state.review.can_undo)
        self.redo.setEnabled(state.review is not None and state.review.can_redo)
        for widget in (*self.verdicts.values(), self._reason_button):
            widget.setEnabled(bool(item or state.chosen))
        self._place_button.setEnabled(bool(item and item.deposit and item.deposit.can_be_placed))
        self.note.offer(item.note if item else "", self._act(_store_note, state.session, item) if item else None)

    def _place(self, site: DepositSite | None, extends: Section | None = None) -> None:
        self.commands.decide(lambda review, _: review.verdicts.place(self.commands.item, site, extends))
        if site:  # the next deposit may need placing too, and the menu has to close before it opens again
            QTimer.singleShot(0, self._act(self._ask_place_if_needed))

    def _ask_place_if_needed(self) -> None:
        if (item := self._shown.state.selected) and item.needs_placing:
            self.ask_place()

    def _count_cells(self) -> None:
        item = self.commands.item
        if cells := dialogs.number(self, f"How many tumour cells has finding {item.label}?", item.cell_count or 1):
            self.commands.edit(lambda review: review.verdicts.set_cell_count(item, cells))

    def _fill_places(self) -> None:
        item, state = self.commands.item, self._shown.state
        nodes = sorted(
            state.review.sections if state.review else (), key=lambda each: each.outline.distance(item.outline)
        )
        extensions = [(f"Extension of {self._workspace.title_of(each)}", "extension", each) for each in nodes]
        nodule = self._shown.session.require_review().state.scheme.nodule
        others = [
            (f"{nodule.title} ({nodule.counted})", "nodule", None),
            ("Lymphovascular invasion (not counted)", "vessel", None),
            ("Part of the nearest node, without extension", "beside", None),
        ]
        self.places.clear()
        where = item.deposit.where_among(self._workspace.title_of) if item.deposit else item.status
        self.places.addAction(literal(f"Finding {item.label}: {where}")).setEnabled(False)
        nearest = extensions[0] if nodes else ("Extension of a node", "extension", None)  # so that no number moves
        options = [nearest, *others, *extensions[1:], ("Go by the nodes' outlines", None, None)]
        for number, (title, site, node) in enumerate(options, 1):
            text = f"&{number}  {literal(title)}" if number < 10 else literal(title)
            action = add_action(self.places, text, self._act(self._place, site, node))
            action.setEnabled(bool(nodes) or site in ("nodule", "vessel", None))

    def _fill_tools(self) -> None:
        commands, menu = self.commands, self.tools
        review, item = self._shown.state.review, self._shown.state.selected

        def add(text: str, enabled: object, act: Callable[..., object], *args: object) -> None:
            add_action(menu, text, self._act(act, *args)).setEnabled(bool(enabled))

        def override(size_class: SizeClass | None) -> None:
            commands.edit(lambda review: review.verdicts.override(commands.item, size_class))

        menu.clear()
        add(Action.DRAW.menu_text, review, commands.draw_lesion)
        add("Merge findings", review, commands.merge)
        add(f"Ruler\t{Action.RULER.key}", review, commands.measure)
        add("Clear the rulers", self._shown.state.rulers_um, lambda: self._shown.session.update(rulers_um=()))
        for action in (Action.ARROW, Action.TEXT, Action.LIGHTING):
            add(action.menu_text, review, self._workspace.actions.run, action)
        menu.addSeparator()
        add("Redraw the outline", item, commands.reshape, "Drag the new outline of", lambda _, drawn: drawn)
        add("Add to the outline", item, commands.reshape, "Drag around the tissue to add to", shapely.union)
        add("Take from the outline", item, commands.reshape, "Drag around the tissue to take from", shapely.difference)
        add("Split the finding", item, commands.split)
        add(f"Set its size with the ruler\t{Action.SET_SIZE.key}", item, commands.measure_finding)
        add(f"Accept its size\t{Action.ACCEPT_SIZE.key}", item and item.deposit, commands.accept_size)
        add("Set its number of cells…", item, self._count_cells)
        menu.addSeparator()
        for size_class in review.scheme.classes if review else ():
            cells = review and size_class == "micro" and review.scheme.most_isolated_cells
            title = review and review.scheme.size_title(size_class).lower()
            add(f"Class as {title}{f' (as for over {cells} cells)' if cells else ''}", item, override, size_class)
        add("Class by its size", item and item.verdict and item.verdict.override, override, None)
        menu.addSeparator()
        withdraw = "Remove the lesion" if item and item.group == "drawn" else "Withdraw the verdict"
        add(withdraw, item and item.call, commands.edit, lambda review: review.verdicts.withdraw(commands.item))
        if self.nothing_larger.is_stated:
            add("Withdraw “no extension, nothing larger”", True, self.nothing_larger.withdraw)
        if review and review.can_set_aside:
            add("Set aside the other scan", True, commands.edit, lambda review: review.verdicts.set_aside_earlier())


def _store_note(session: Session, item: Item, text: str) -> None:
    with session.editing() as review:
        review.verdicts.set_note(item, text.strip())
