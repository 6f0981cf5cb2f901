"""Puts a report together."""

from collections.abc import Iterator

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.exports.report.album import Album
from napari_histo_anomaly.exports.report.document import (
    Heading,
    Headline,
    Issue,
    LabelledRow,
    Notice,
    Paragraph,
    Points,
    Report,
    ReportElement,
    RowGroup,
    Table,
)
from napari_histo_anomaly.exports.report.wording.appendix import appendix
from napari_histo_anomaly.exports.report.wording.cautions import model_limits, size_cautions, slide_cautions
from napari_histo_anomaly.exports.report.wording.facts import changes, facts_of
from napari_histo_anomaly.exports.report.wording.figures import body_pictures
from napari_histo_anomaly.exports.report.wording.items import report_items
from napari_histo_anomaly.exports.report.wording.nodes import nodes_by_block
from napari_histo_anomaly.exports.report.wording.phrases import time_text


def build_report(case: CaseSummary, issue: Issue, album: Album | None = None, audit: bool = False) -> Report:
    """Write all that a case's report says. Without an album it has no pictures, and no slide is opened."""
    return Report(
        title=f"Lymph-node report: {case.record.title}",
        status=_status(issue),
        is_draft=not issue.signer,
        intended_use="For research use only, not for diagnosis.",
        at=issue.at,
        body=(
            *_amendment(case, issue),
            *_result(case),
            *_remarks(case),
            _signature(issue),
            *_small_print(case),
            *(body_pictures(case, album) if album else ()),
        ),
        appendix=tuple(appendix(case, album)) if audit else (),
    )


def _status(issue: Issue) -> str:
    if issue.signer:
        return f"{'Amended' if issue.amendment else 'Signed'} report, version {issue.version}"
    return f"Draft of version {issue.version}, not signed" if issue.amendment else "Draft, not signed"


def _signature(issue: Issue) -> Paragraph:
    if issue.signer:
        return Paragraph(f"Signed by {issue.signer} on {time_text(issue.at)}, as version {issue.version}.", "strong")
    return Paragraph(f"Draft of {time_text(issue.at)}. Nobody has signed it, and it may still change.", "strong")


def _amendment(case: CaseSummary, issue: Issue) -> Iterator[Notice]:
    if amendment := issue.amendment:
        replaced = f"version {issue.version - 1} of {time_text(amendment.replaced_at)}"
        draft = f"This is the draft of an amendment. Until it is signed, {replaced} stands."
        yield Notice(
            f"This amended report replaces {replaced}." if issue.signer else draft,
            (f"Reason: {amendment.reason}", *changes(amendment.replaced_facts, facts_of(case))),
        )


def _result(case: CaseSummary) -> Iterator[ReportElement]:
    stage, basis = case.stage, f"From confirmed findings only. {case.procedure.rules.source}"
    yield Headline(stage.category, stage.unseen, stage.tally, basis)
    if case.open_work:
        counts = (f"{step.text}." for step in case.steps if step.is_about_count)
        yield Notice("The review is not finished:", (*case.open_work, *counts))
    elif case.unstated:
        yield Notice("Still to be stated:", tuple(step.topic for step in case.unstated))
    yield Table((RowGroup(tuple(LabelledRow(*item) for item in report_items(case))),))
    yield Heading("Nodes")
    yield from nodes_by_block(case)


def _remarks(case: CaseSummary) -> Iterator[ReportElement]:
    if cautions := slide_cautions(case):
        yield Notice("Limits of this reading:", tuple(cautions))
    if notes := (*case.notes, *size_cautions(case)):
        yield from (Heading("Notes"), Points(notes))
    if comment := case.procedure.comment.strip():
        yield from (Heading("Comment"), Paragraph(comment, "typed"))


def _small_print(case: CaseSummary) -> Iterator[Paragraph]:
    scheme = case.procedure.rules
    sizes = f"A size is the greatest dimension of one contiguous deposit, never a sum. {scheme.size_rules}"
    models = f"Software (“the models”) marked places for the reader to judge. {scheme.detector_text}"
    yield Paragraph(sizes, "small")
    yield Paragraph(" ".join([models, *model_limits(case)]), "small")
