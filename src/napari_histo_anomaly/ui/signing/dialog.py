"""Shows the report that is about to be signed."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QDialog, QPlainTextEdit, QShortcut, QWidget

from napari_histo_anomaly.case import Signable
from napari_histo_anomaly.ui.widgets.controls import STYLE, button, column, label, row, show_text

_SIGNING_KEYS = "Ctrl+Return", "Ctrl+Enter"
_LARGEST_PX = 680, 640


class SignDialog(QDialog):
    """Shows the report's text, and asks for the signature.

    Only a click on Sign or Ctrl+Enter accepts it. Space and Enter, pressed from habit, do nothing.
    """

    def __init__(self, parent: QWidget, signable: Signable, text: str, signer: str, missing: Sequence[str]) -> None:
        super().__init__(parent, windowTitle="Sign the report")
        summary = signable.summary
        self.report = QPlainTextEdit(readOnly=True)
        self.report.setPlainText(text)
        warning = label(kind="warning")
        heading = label(f"{summary.record.title}: {summary.stage.category}", kind="accession")
        statement = label(f"You sign this as version {signable.number}, in the name of {signer}.", kind="heading")
        promise = label("The signed report also has the pictures. A later change needs an amendment.", kind="hint")
        key = QKeySequence(_SIGNING_KEYS[0]).toString(QKeySequence.SequenceFormat.NativeText)
        self.sign, not_yet = button(f"Sign ({key})", self.accept, kind="main"), button("Not yet (Esc)", self.reject)
        for each in (self.sign, not_yet):
            each.setAutoDefault(False)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for sequence in _SIGNING_KEYS:
            QShortcut(QKeySequence(sequence), self, autoRepeat=False).activated.connect(self.accept)
        parts = heading, self.report, warning, statement, promise, row(None, not_yet, self.sign)
        column(*parts, on=self).setContentsMargins(10, 10, 10, 10)
        show_text(warning, f"There will be no pictures of {', '.join(missing)}: file not found." if missing else "")
        self.setStyleSheet(STYLE)
        self.resize(min(_LARGEST_PX[0], parent.width()), min(_LARGEST_PX[1], parent.height()))
