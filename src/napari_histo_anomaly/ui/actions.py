"""The window's actions by name, each with its key. `bindings.py` says what each one calls."""

import sys
from collections.abc import Callable, Mapping
from enum import Enum

from qtpy.QtGui import QKeySequence

from napari_histo_anomaly.errors import HistoError

BORROWED = True
"""Marks a key that napari has too. It is ours only while a slide is shown, and no layer is chosen for editing."""
_USUAL_REDO = "Ctrl+Y" if sys.platform == "win32" else "Ctrl+Shift+Z"


class Action(Enum):
    """Something that the user can ask for with a key, a menu or a button.

    `sequence` is its key as Qt spells it, and `meaning` is what menus and tooltips call it.
    """

    GO_ON = "Space", "Go to what the case needs next", BORROWED
    SCAN = "G", "Go: scan the slide"
    NEXT = ".", "Next finding"
    PREVIOUS = ",", "Previous finding"
    TUMOUR = "K", "Keep as tumour"
    PLACE = "Shift+K", "Tumour outside a node"
    BENIGN = "N", "Not tumour: benign"
    BENIGN_BECAUSE = "Shift+N", "Benign, with a reason"
    IMMUNOSTAIN = "Q", "Query: needs immunostain"
    ALL = "A", "Choose all findings that need a verdict", BORROWED
    ACCEPT_SIZE = "Y", "Yes: accept its size, or give the first answer", BORROWED
    STAIN_SIZE = "Shift+Y", "Take the stain's size, or give the second answer"
    NOTHING_LARGER = "D", "Done: no extranodal extension, and nothing larger", BORROWED
    SET_SIZE = "Shift+M", "Measure the finding"
    DRAW = "Shift+D", "Draw a missed lesion"
    CLEAR = "C", "Clear the doubtful region", BORROWED
    RESCAN = "Shift+C", "Ask for its rescan"
    UNDO = "U", "Undo"
    REDO = "Shift+U", "Redo"
    USUAL_UNDO = "Ctrl+Z", "Undo, as in other programs", BORROWED
    USUAL_REDO = _USUAL_REDO, "Redo, as in other programs", BORROWED
    NOTE = "J", "Jot a note"
    HIDE = "H", "Hide or show all overlays"
    EXAMINED = "W", "Whole node examined"
    LOOKED = "O", "OK, looked at the unfamiliar node", BORROWED
    OTHER_FINDING = "Shift+O", "Other finding in the node"
    FOCUS_UP = "Shift+Up", "Next focal plane"
    FOCUS_DOWN = "Shift+Down", "Previous focal plane"
    NEXT_SLIDE = "PgDown", "Next slide"
    PREVIOUS_SLIDE = "PgUp", "Previous slide"
    NEXT_CASE = "Shift+PgDown", "Next case"
    PREVIOUS_CASE = "Shift+PgUp", "Previous case"
    CASES = "Ctrl+K", "The list of cases"
    EDIT_CASE = "Ctrl+E", "Edit the case's blocks and slides", BORROWED
    SIGN = "Shift+G", "Sign the report, or end a second reading"
    AMEND = "Shift+A", "Amend the signed report", BORROWED
    REPORT = "Ctrl+P", "Save the report"
    WHOLE = "0", "Whole slide", BORROWED
    AT_2X = "1", "2x", BORROWED
    AT_5X = "2", "5x", BORROWED
    AT_10X = "3", "10x", BORROWED
    AT_20X = "4", "20x", BORROWED
    AT_40X = "5", "40x", BORROWED
    LEFT = "Left", "Move left", BORROWED
    RIGHT = "Right", "Move right", BORROWED
    UP = "Up", "Move up", BORROWED
    DOWN = "Down", "Move down", BORROWED
    SWEEP = "S", "Sweep: the node's next unseen field", BORROWED
    ROTATE = "R", "Rotate by 90°", BORROWED
    ROTATE_A_LITTLE = "Shift+R", "Rotate by 15°"
    MIRROR = "X", "Mirror", BORROWED
    SPLIT = "V", "View another section alongside", BORROWED
    FLICK = "F", "Flick to another section, and back", BORROWED
    RULER = "M", "Measure with the ruler", BORROWED
    PICTURE = "P", "Take a picture", BORROWED
    ARROW = "I", "Indicate with an arrow", BORROWED
    TEXT = "T", "Write text on the slide", BORROWED
    LIGHTING = "B", "Brightness and contrast", BORROWED
    SETTINGS = "Shift+S", "Settings: models, learning and stored maps"
    LABEL = "L", "Show or hide the slide's label", BORROWED
    PUT_DOWN = "Esc", "Put the tool down", BORROWED

    def __init__(self, sequence: str, meaning: str, is_borrowed: bool = False) -> None:
        self.sequence, self.meaning, self.is_borrowed = sequence, meaning, is_borrowed

    @property
    def repeats(self) -> bool:
        """Whether holding the key down repeats the action. No verdict does: it would reach unseen findings."""
        return self in (Action.NEXT, Action.PREVIOUS, Action.FOCUS_UP, Action.FOCUS_DOWN, *ARROWS)

    @property
    def key(self) -> str:
        """The action's key, as this platform writes it."""
        return QKeySequence(self.sequence).toString(QKeySequence.SequenceFormat.NativeText)

    @property
    def menu_text(self) -> str:
        """The action's entry in a menu: its meaning, with its key on the right."""
        return f"{self.meaning}\t{self.key}"

    def caption(self, text: str) -> str:
        """Follow a button's text, or a few words of advice, with the action's key in brackets."""
        return f"{text} ( {self.key} )" if self.sequence in ",." else f"{text} ({self.key})"


ARROWS = Action.LEFT, Action.RIGHT, Action.UP, Action.DOWN
ANSWERS = Action.ACCEPT_SIZE, Action.STAIN_SIZE
"""While the guide asks a question, these give its first and its second answer."""
WHILE_TYPING = Action.CASES, Action.REPORT, Action.NEXT_SLIDE, Action.PREVIOUS_SLIDE
"""These work in a field too, since no text is written or edited with them."""
Bindings = Mapping[Action, Callable[[], object]]


class Dispatcher:
    """Carries out actions by name, so that whoever asks for one need not know which part of the window does it."""

    def __init__(self) -> None:
        self._bound: dict[Action, Callable[[], object]] = {}
        self.overriding: Bindings | None = None
        """While it is set, these are the only actions: no verdict is given on a slide that is covered."""

    def bind(self, bindings: Bindings) -> None:
        """Say what these actions call."""
        self._bound |= bindings

    def run(self, action: Action) -> None:
        """Carry out an action. It is refused if `overriding` is set and lacks it."""
        if self.overriding is not None and action not in self.overriding:
            raise HistoError("Open a slide first, or a case from the list.")
        (self.overriding or self._bound)[action]()
