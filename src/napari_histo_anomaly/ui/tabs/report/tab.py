"""Step 3: the case, its nodes, its stage, and the files that leave with it."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QApplication, QWidget

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.case import Case, CaseSummary, Stage
from napari_histo_anomaly.case.intake import archive_at, kept_archive
from napari_histo_anomaly.exports import (
    DICOM_IDENTIFIES,
    EXPORT_FORMATS,
    REPORT_FORMATS,
    export,
    export_dicom,
    export_patches,
    report_text,
)
from napari_histo_anomaly.review import SlideReview, count
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.tabs.report.node_table import NodeTable
from napari_histo_anomaly.ui.tabs.report.statements import StatementForm
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    add_action,
    button,
    column,
    label,
    menu_button,
    row,
    show_text,
    text_area,
)
from napari_histo_anomaly.ui.workspace import Workspace

_MOST_BLOCKS = 3


class ReportTab(QWidget):
    """The tab on which the user checks the nodes, answers the report's questions, and signs and saves the report."""

    def __init__(self, workspace: Workspace, commands: Commands, overlays: Overlays, writer: Worker) -> None:
        super().__init__()
        self._workspace, self._case = workspace, workspace.case
        self._writer = writer
        act = workspace.handler

        self.nodes = NodeTable(workspace, commands, overlays)
        self.statements = StatementForm(workspace)
        self.stage, self.tally, self.counts = label(kind="stage"), label(kind="heading"), label(kind="hint")
        self.unseen, self.other_findings = label(kind="unseen"), label(kind="heading")
        self.signature = label(kind="notice")
        self.open_work, self.rules = label(kind="warning"), label(kind="hint")

        self.sign = button("Sign…", act(self._sign_or_amend), kind="main")
        self.report = workspace.button(Action.REPORT, "Save PDF…")
        export_button, self.exports = menu_button("Export")
        add_action(self.exports, "Copy the report as text", act(self._case.when_staged, self._copy))
        save_audited = partial(self._save_variant, "-audit", audit=True)
        add_action(self.exports, "Report with its audit appendix (.pdf)…", act(save_audited))
        self.versions = self.exports.addMenu("Signed versions")
        self.versions.aboutToShow.connect(self._fill_versions)
        self.exports.addSeparator()
        for suffix, title in EXPORT_FORMATS.items():
            subject = "" if (is_of_case := suffix in REPORT_FORMATS) else " of this slide"
            add_action(self.exports, f"{title}{subject} ({suffix})…", act(self._save, suffix, is_of_case))
        self.exports.addSeparator()
        add_action(self.exports, "Table of the whole case (.csv)…", act(self._save, ".csv", True))
        add_action(self.exports, "The case's verdicts as training patches…", act(self._save_patches))
        add_action(self.exports, "The case's outlines and heatmaps as DICOM…", act(self._save_dicom))
        add_action(self.exports, "Take this slide's pictures out of the report", act(commands.edit, _remove_pictures))
        for each in (self.report, export_button):
            each.setStyleSheet("QPushButton { padding: 7px; }")
        buttons, self.files = row(self.sign, self.report, export_button), QWidget()
        buttons.setStretch(0, 1)
        column(buttons, on=self.files)

        headline = self.signature, self.stage, self.unseen, self.tally, self.other_findings
        result = text_area(*headline, self.open_work, self.counts, self.rules)
        layout = column(self.nodes, self.statements, result, on=self)
        layout.setStretchFactor(self.nodes, 1)
        layout.setStretchFactor(result, 1)
        self._case.changed.connect(self._show)
        self._show(None)

    def save_report(self) -> None:
        self._save(".pdf", whole_case=True)

    def _sign_or_amend(self) -> None:
        summary = self._case.summary
        self._workspace.actions.run(Action.AMEND if summary and summary.signing.standing else Action.SIGN)

    def _fill_versions(self) -> None:
        self.versions.clear()
        for each in self._case.summary.signing.versions if self._case.summary else ():
            save = partial(self._save_variant, f"-version-{each.number}", version=each.number)
            title = f"Version {each.number}, {each.at.astimezone():%Y-%m-%d %H:%M} (.pdf)…"
            add_action(self.versions, title, self._workspace.handler(save))

    def _save_variant(self, ending: str, audit: bool = False, version: int | None = None) -> None:
        """Save the PDF with its audit appendix, or one signed version of it. `ending` is added to its name."""
        case = self._case.of_shown_slide()
        if path := dialogs.file_to_save(self, "Report", self._stem(case) + ending, ".pdf"):
            self._write(case, path, lambda: str(*export(case, path, audit=audit, version=version)))

    def _stem(self, case: Case | None) -> str:
        """Propose a file's name: the case's accession, or else the slide's name."""
        return (case and case.accession) or self._workspace.shown.session.path.stem

    def _copy(self, summary: CaseSummary) -> None:
        QApplication.clipboard().setText(report_text(summary))
        self._workspace.messages.tell("The report is on the clipboard.")

    def _save(self, suffix: str, whole_case: bool) -> None:
        review, case = self._workspace.shown.session.require_review(), self._case.of_shown_slide()
        stem = self._stem(case if whole_case else None)
        if suffix in REPORT_FORMATS and (signed := case.signing.standing) and signed.number > 1:
            stem += f"-version-{signed.number}"  # or it would replace the version before it
        stem += "-heatmap" if suffix == ".ome.tif" else ""
        must_ask = suffix == ".geojson" and any(review.info.bounds_offset_px)
        question = "Does your QuPath project crop this slide to its scanned area, or was it imported uncropped?"
        origin = dialogs.geojson_origin(self, question) if must_ask else "cropped"
        if origin and (path := dialogs.file_to_save(self, EXPORT_FORMATS[suffix], stem, suffix)):
            self._write(case, path, lambda: ", ".join(map(str, export(case if whole_case else review, path, origin))))

    def _save_patches(self) -> None:
        case = self._case.of_shown_slide()
        if folder := dialogs.folder(self, "Choose a folder for the patches"):
            saved = "{0[tumor]} tumour and {0[normal]} normal patches in {1}"
            self._write(case, folder, lambda: saved.format(export_patches(case, folder), folder))

    def _save_dicom(self) -> None:
        case, slide = self._case.of_shown_slide(), self._workspace.shown.session.path
        known = slide if isinstance(slide, Url) and slide.dicomweb else kept_archive()
        archives = {f"Send to {each.origin}": each for each in ([archive_at(known)] if known else [])}
        question = f"Where should the confirmed outlines and the heatmaps go? {DICOM_IDENTIFIES}"
        if not (answer := dialogs.choose(self, question, *archives, "Save in a folder…")):
            return
        place = archives.get(answer) or dialogs.folder(self, "Choose a folder for the objects")

        def write(place: Address) -> str:
            done = export_dicom(case, place)
            return " ".join([f"{count(len(done.written), 'DICOM object')} in {place}.", *done.notes])

        if place:
            self._write(case, place, partial(write, place))

    def _write(self, case: Case, path: Address, write: Callable[[], str]) -> None:
        """Run an export in the background, and tell the user what `write` says that it saved."""

        def work() -> str:
            for review in case.reviews:
                review.refresh()  # a scan may be running
            return f"Saved {write()}"

        self._workspace.messages.tell(f"Writing {path.name}…")
        self._writer.call(work, self._workspace.messages.tell)

    def _show(self, summary: CaseSummary | None) -> None:
        self.files.setEnabled(self._workspace.shown.state.session is not None)
        show_text(self.open_work, _open_text(summary) if summary and summary.steps else "")
        is_signed = bool(summary and summary.signing.standing)
        signing = "End…" if self._workspace.blind.reading else "Sign…"
        self.sign.setText(Action.AMEND.caption("Amend…") if is_signed else Action.SIGN.caption(signing))
        self.versions.setEnabled(bool(summary and summary.signing.versions))
        show_text(self.signature, _signature_text(summary) if summary else "")
        show_text(self.unseen, summary.stage.unseen if summary else "")
        found = "; ".join(summary.other_findings) if summary else ""
        show_text(self.other_findings, found and f"Other findings: {found}")
        if summary is None:
            for widget in (self.stage, self.tally, self.counts, self.rules):
                widget.clear()
            return
        procedure = summary.procedure
        self.stage.setText(summary.stage.category)
        show_text(self.tally, summary.stage.tally)
        self.counts.setText("\n".join([_counts_text(summary.stage), *summary.notes]))
        rules = procedure.rules.source, procedure.size_note, procedure.rules.detector_text
        self.rules.setText(" ".join(filter(None, rules)))


def _remove_pictures(review: SlideReview) -> None:
    for key in review.state.pictures:
        review.pictures.remove(key)


def _signature_text(summary: CaseSummary) -> str:
    if (signed := summary.signing.latest) is None:
        return ""
    text = f"Version {signed.number} was signed by {signed.signer}, {signed.at.astimezone():%Y-%m-%d %H:%M}."
    if amendment := summary.signing.amendment:
        return f"{text} {amendment.reviewer} is amending it: {amendment.reason}"
    return f"{text} It says {signed.result}. New since: {'; '.join(summary.news)}." if summary.news else text


def _open_text(summary: CaseSummary) -> str:
    """Word the counts of open work, and in full the first blocks whose nodes are in question."""
    blocks = [f"{step.text}." for step in summary.steps if step.is_about_count]
    return "\n".join([f"Open: {'; '.join(summary.open_work)}", *blocks[:_MOST_BLOCKS]])


def _counts_text(stage: Stage) -> str:
    by_size = ", ".join(f"{number} with {name.counted}" for name, number in stage.by_size.items())
    return f"{count(stage.nodes, 'node')}: {by_size}." + (f" That is {stage.shortfall}." if stage.shortfall else "")
