"""Signs and amends cases. Reports are rendered in the background."""

from functools import partial
from typing import NamedTuple

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import Case, Signable
from napari_histo_anomaly.errors import HistoError, SlideError
from napari_histo_anomaly.exports import report_text, sign_report, slides_not_at_hand
from napari_histo_anomaly.review import SignedVersion, reading_as
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.signing.dialog import SignDialog
from napari_histo_anomaly.ui.state import Phase, Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, row
from napari_histo_anomaly.ui.workspace import Workspace


class _Preview(NamedTuple):
    """What the dialog shows before signing. `missing` names the slides whose files are not at hand."""

    signable: Signable
    text: str
    missing: list[str]


class SignOff(QObject):
    """Carries out Sign, Amend and the abandoning of an amendment, and offers Amend when a change was refused."""

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__(dock)
        self._workspace, self._dock, self._tell = workspace, dock, workspace.messages.tell
        self.dialog: SignDialog | None = None
        self.writer = Worker(self, self._on_failure)
        """Saves reports too, so that one that is asked for right after signing is the signed one."""
        self._previewer = Worker(self, workspace.messages.report)
        self._being_signed: set[str] = set()
        """The fingerprints of the slides of those cases."""
        self._refused_case = ""
        self.amend_button = button(Action.AMEND.caption("Amend…"), workspace.handler(self._amend_refused))
        self.offer = QWidget()
        """Lies under the message that refused a change."""
        row(self.amend_button, None, on=self.offer)
        self.offer.hide()
        workspace.messages.refused_as_signed.connect(self._offer_amending)
        workspace.messages.acting.connect(self.offer.hide)
        workspace.case.left.connect(self._previewer.cancel)

    @property
    def is_signing(self) -> bool:
        """Whether the shown slide's case is being rendered and stored."""
        session = self._workspace.shown.state.session
        return session is not None and session.fingerprint in self._being_signed

    def sign(self) -> None:
        """Show the open case's report, and sign it if the reader says so."""
        workspace = self._workspace
        if self.dialog or self._previewer.busy or self.is_signing:
            return
        if any(each.state.phase is Phase.SCANNING for each in workspace.slides.sessions):
            raise SlideError("A slide is still being scanned. Sign when that has ended, or stop it.")
        case = workspace.case.of_shown_slide()

        def preview() -> _Preview:
            signable = case.signable()
            return _Preview(signable, report_text(signable.summary), slides_not_at_hand(case))

        self._previewer.call(preview, self._show)

    def amend(self, case: Case) -> None:
        """Ask for a reason, and reopen a signed case."""
        if (signed := case.signing.standing) is None:
            raise HistoError("This case has no signature to amend. You can change it as it is.")
        if not self._workspace.reader.ask_if_unnamed():
            return
        answer, reason = dialogs.ask_text(self._dock.window(), f"Why is {signed.title} amended?", "", "Amend")
        if answer:
            with reading_as(self._workspace.reader.name):
                case.amend(reason)
            self._on_changed(f"{signed.title} can be changed now. Version {signed.number} stays on record.")

    def abandon(self) -> None:
        """Give up the open case's amendment, so that its signed report stands."""
        self._workspace.case.of_shown_slide().abandon_amendment()
        self._on_changed("The amendment is abandoned, and the signed report stands.")

    def _show(self, preview: _Preview) -> None:
        if not self._workspace.reader.ask_if_unnamed():
            return
        signer = self._workspace.reader.name
        dialog = self.dialog = SignDialog(self._dock.window(), preview.signable, preview.text, signer, preview.missing)
        dialog.accepted.connect(partial(self._store, preview.signable, signer))
        dialog.finished.connect(self._on_closed)
        dialog.open()

    def _on_closed(self) -> None:
        if self.dialog:
            self.dialog.deleteLater()
        self.dialog = None

    def _store(self, signable: Signable, signer: str) -> None:
        """Render and store the signed report in the background."""
        record = signable.summary.record
        fingerprints = {slide.fingerprint for slide in record.slides}

        def work() -> SignedVersion:
            # It opens the slides for itself, since the window closes its own on the way to the next case.
            case = Case.of_slide(record.slides[0].fingerprint) or Case.with_key(record.key)
            return sign_report(case, signable, signer)

        def on_signed(version: SignedVersion) -> None:
            self._on_changed(f"{version.title} is signed, as version {version.number}.")

        self._being_signed |= fingerprints
        self._tell(f"Signing {record.title}…")
        self.writer.call(work, on_signed, on_end=partial(self._being_signed.difference_update, fingerprints))
        self._workspace.case.stage_soon()

    def _on_changed(self, message: str) -> None:
        self._tell(message)
        self._workspace.cases.note_edit()

    def _on_failure(self, error: BaseException) -> None:
        self._workspace.messages.report_instead(error)
        self._workspace.case.stage_soon()

    def _offer_amending(self, case_key: str) -> None:
        self._refused_case = case_key
        self.offer.show()

    def _amend_refused(self) -> None:
        self.amend(Case.with_key(self._refused_case))
