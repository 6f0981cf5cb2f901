"""The audit appendix: who did what on each slide, how much was on screen, and with which models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.exports.pictures.drawing import numbered_texts
from napari_histo_anomaly.exports.report.album import Album
from napari_histo_anomaly.exports.report.document import Heading, LabelledRow, Paragraph, ReportElement, RowGroup, Table
from napari_histo_anomaly.exports.report.wording.figures import further_deposits, overview
from napari_histo_anomaly.exports.report.wording.phrases import author_text, limits_text, time_text
from napari_histo_anomaly.exports.report.wording.trace import changed_verdicts
from napari_histo_anomaly.exports.subjects import exported_items
from napari_histo_anomaly.models import SCORE_TITLES
from napari_histo_anomaly.review import Deposit, Item, ReviewState, Section, area_text, count, seen_text, size_text
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.wording import threshold_text

_MOST_LISTED = 12
_ABOUT = (
    "How the slides were read, with napari-histo-anomaly {}. A finding is a place that a model or the reader has "
    "marked, and its number is its name on that slide. Unfamiliar tissue is the share of a node's solid tissue that "
    "the anomaly scorer finds unlike healthy nodes, tumour included. It is no diagnosis."
)


def appendix(case: CaseSummary, album: Album | None) -> Iterator[ReportElement]:
    """Write the appendix. With an album, it has only the slides that the album covers."""
    slides = [each for each in case.slides if not album or album.covers(each)]
    yield Heading("Audit appendix")
    yield Paragraph(_ABOUT.format(version("napari-histo-anomaly")), "small")
    if len(slides) < len(case.slides):
        yield Paragraph("The report covers the whole case. Only one of its slides is shown here.")
    if case.readings.ended and case.is_read:
        yield from (Heading("Second readings"), Table((RowGroup(tuple(_reading_rows(case))),)))
    for slide in slides:
        yield Heading(f"Slide {slide.info.name} ({slide.staining.title})")
        if album:
            yield overview(case, album, slide)
        yield Table((RowGroup(tuple(_slide_rows(case, slide))),))
    if album:
        yield from further_deposits(case, album)
    cards = (each.map.card for slide in slides for each in slide.maps.values() if each.map.scored_mm2)
    for text in dict.fromkeys(limits_text(card) for card in cards if card.limits and not card.kind.finds_tumour):
        yield Paragraph(text, "small")


def _reading_rows(case: CaseSummary) -> Iterator[LabelledRow]:
    for reading in case.readings.all:
        if opinion := reading.opinion:
            lines = [f"{opinion.result} ({reading.manner}, {time_text(opinion.at)})."]
            lines += [f"{reading.asked_by} asked: {reading.question}"] * bool(reading.question)
            lines += [f"Comment: {reading.words}"] * bool(reading.words)
            settled = (each for each in case.readings.settlements.values() if each.reading == reading.key)
            yield LabelledRow(reading.reader, "\n".join([*lines, *(f"{each.about}: {each.text}" for each in settled)]))


def _slide_rows(case: CaseSummary, slide: ReviewState) -> Iterator[LabelledRow]:
    items, info = exported_items(slide), slide.info
    for section in slide.sections:
        yield LabelledRow(case.title_of(slide, section), " ".join(_section_sentences(slide, section)))
    yield from _deposits(case, slide)
    yield from _other_findings(items)
    yield from _answers(case, slide)
    yield from (
        LabelledRow(f"Note on finding {each.label}", f"{each.status}: {each.note}") for each in items if each.note
    )
    for label, remark in numbered_texts(slide.remarks.values()).items():
        yield LabelledRow(f"{label} on the slide", remark.text)
    if changed := changed_verdicts(slide):
        yield LabelledRow("Changed verdicts", "\n".join(changed))
    yield from _models(slide, items)
    pixels = f"{info.width_px} × {info.height_px} px at {info.pixel_size.mpp:.4g} µm/px"
    if info.stated_mpp not in (None, info.pixel_size.mpp):
        stated = f"{info.stated_mpp:.4g}" if info.stated_mpp else "no usable pixel size"
        pixels += f", as given by the reader. The file states {stated}"
    yield LabelledRow("File", f"{pixels}. Fingerprint {info.fingerprint}.")


def _section_sentences(slide: ReviewState, section: Section) -> Iterator[str]:
    mark, whole = section.examined, slide.whole_node(section)
    yield f"Examined by {author_text(mark)}." if mark else "Not examined."
    if mark and (seen := seen_text(mark.seen)):
        yield f"{seen}."
    yield from (f"When it was marked: {text}" for text in (mark.caveats if mark else ()))
    if whole.share_text:
        yield f"Unfamiliar tissue: {whole.share_text}."
    if whole.answer:
        yield f"Looked at as a whole by {author_text(whole.answer)}."
    if said := slide.statements.get(section.number):
        yield f"No extranodal extension, and nothing larger than the node's confirmed deposits: {author_text(said)}."


def _deposits(case: CaseSummary, slide: ReviewState) -> Iterator[LabelledRow]:
    """List the largest few, and any other that gives a node its class."""
    deciding = {id(node.largest.deposit) for node in case.nodes if node.deposits}
    listed = [each for index, each in enumerate(slide.deposits) if index < _MOST_LISTED or id(each) in deciding]
    yield LabelledRow("Confirmed deposits", _count_text(len(slide.deposits), len(listed)))
    for deposit in listed:
        where = deposit.where_among(partial(case.title_of, slide))
        text = " ".join([f"Tumour of {size_text(deposit.size_mm)}, {where}.", *_how_measured(deposit)])
        yield LabelledRow(f"Finding {slide.label_of(deposit)}", text)


def _how_measured(deposit: Deposit) -> Iterator[str]:
    lead = deposit.verdicts[0]
    if deposit.section_cells:
        yield f"About {count(deposit.section_cells.cells, 'cell')} in this section of the node."
    if lead.measured_on:
        yield f"Measured on {lead.measured_on}."
    elif lead.is_users_size:
        yield "Outlined or measured by the reader."
    else:
        yield f"Outlined by the model “{lead.model}”."
    yield f"Confirmed by {author_text(lead)}."
    if lead.corrected:
        yield f"Outline or place set by {author_text(lead.corrected)}."
    if deposit.is_size_settled and not lead.is_users_size:
        yield f"Size accepted by {author_text(lead.accepted or lead)}."


def _other_findings(items: Sequence[Item]) -> Iterator[LabelledRow]:
    if still_open := [item for item in items if item.is_open]:
        yield LabelledRow("Open findings", _count_text(len(still_open), _MOST_LISTED), stands_out=True)
        for item in still_open[:_MOST_LISTED]:
            yield LabelledRow(f"Finding {item.label}", f"{item.status}. It measures {size_text(item.size_mm)}.")
    if benign := Counter(item.reason for item in items if item.call == "benign"):
        reasons = "; ".join(f"{number} as {reason.lower()}" for reason, number in benign.most_common() if reason)
        yield LabelledRow("Judged benign", count(benign.total(), "finding") + (reasons and f" ({reasons})"))
    left = Counter(item.group for item in items if item.needs_verdict and not item.is_open)
    for number, noun, which in (
        (left["minor"], "finding", "inside a positive node, which cannot change this report"),
        (left["stray"], "place", "outside the nodes where stain lies in a margin or on an edge, or is faint"),
        (left["missed"] + left["unfamiliar"], "region", "of unfamiliar tissue, which does not count towards the stage"),
    ):
        if number:
            yield LabelledRow("Not reviewed", f"{count(number, noun)} {which}.")


def _count_text(number: int, listed: int) -> str:
    return f"{number}, of which {listed} are listed here" if listed < number else f"{number or 'none'}"


def _answers(case: CaseSummary, slide: ReviewState) -> Iterator[LabelledRow]:
    for to_clear in slide.regions_to_clear:
        by = f" ({author_text(to_clear.answer)})" if to_clear.answer else ""
        where = to_clear.where_among(partial(case.title_of, slide))
        yield LabelledRow(
            f"Doubtful region {to_clear.label}",
            f"{to_clear.region.cause_text}, {where}: {to_clear.status}{by}.",
        )
    for each in slide.unseen.examined_elsewhere:
        yield LabelledRow(
            "Examined elsewhere", f"{area_text(each.outline.area / 1e6)}, as stated by {author_text(each)}."
        )
    if control := slide.staining.control:
        yield LabelledRow("The stain's control", f"Confirmed by {author_text(control)}.")


def _models(slide: ReviewState, items: Sequence[Item]) -> Iterator[LabelledRow]:
    scanned = [each for each in slide.maps.values() if each.map.scored_mm2]
    yield from (LabelledRow(each.map.card.kind.model_title, _model_text(each)) for each in scanned)
    if not scanned:
        yield LabelledRow("Models", "No map of this slide is stored.")
    if others := sorted({item.model for item in items if item.model} - {each.map.card.name for each in scanned}):
        yield LabelledRow("Other models", f"Some findings come from: {', '.join(others)}.")


def _model_text(snapshot: MapSnapshot) -> str:
    slide_map, card, criteria = snapshot.map, snapshot.map.card, snapshot.criteria
    listed = threshold_text(card.source, criteria.threshold)
    listed += "" if criteria.threshold == card.threshold else f" (default {card.threshold})"
    listed += f", from {size_text(criteria.min_size_mm)}" if criteria.min_size_mm else ""
    if criteria.score and criteria.score != card.scores[0]:
        listed += f", by {SCORE_TITLES[criteria.score].lower()}"
    scored = f"Scored {slide_map.scored_mm2:.2f} of {area_text(slide_map.tissue_mm2)}"
    return f"{card.name} ({slide_map.model.identity}). {listed}. {scored}{', thoroughly' * slide_map.is_thorough}."
