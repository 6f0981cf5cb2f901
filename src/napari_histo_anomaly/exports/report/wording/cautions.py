"""What a recipient has to know before relying on the result."""

from collections import defaultdict
from collections.abc import Iterator

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.exports.report.wording.phrases import limits_text, slides_text
from napari_histo_anomaly.review import ReviewState, area_text, count


def slide_cautions(case: CaseSummary) -> list[str]:
    """Say what the models did not see, or could not be trusted with. Slides with the same fault share a sentence."""
    names = defaultdict(list)
    for slide in case.slides:
        for text in dict.fromkeys(_cautions(case, slide)):
            names[text].append(slide.info.name)
    return [
        f"{'Every slide' if 1 < len(its_names) == len(case.slides) else slides_text(its_names)}: {text}"
        for text, its_names in names.items()
    ]


def size_cautions(case: CaseSummary) -> Iterator[str]:
    """Say of which nodes the class is unsure, or is not the measured one."""
    for node in case.nodes:
        if not node.deposits:
            continue
        deposit = node.largest.deposit
        if deposit.is_count_in_question:
            yield f"{node.title}: the number of tumour cells is an estimate that the reader has not accepted."
        elif deposit.near_boundary:
            yield f"{node.title}: the size is a model's, and is too close to a class boundary for it to tell."
        if deposit.is_overridden:
            yield f"{node.title}: the size class was set by the reader."


def model_limits(case: CaseSummary) -> list[str]:
    """Repeat the limits on the cards of the models that searched the case for tumour."""
    cards = [each.map.card for slide in case.slides for each in slide.maps.values() if each.map.scored_mm2]
    cards += [each.record.card for slide in case.slides for each in slide.other_scans]
    return sorted({limits_text(card) for card in cards if card.limits and card.kind.finds_tumour})


def _cautions(case: CaseSummary, slide: ReviewState) -> Iterator[str]:
    yield from slide.caveats
    for to_clear in slide.regions_to_clear:
        titles = " and ".join(case.title_of(slide, each) for each in to_clear.sections)
        area = f"{area_text(to_clear.region.area_mm2)} {f'in {titles}' if titles else 'outside the nodes'}"
        where = "the whole slide" if to_clear.region.is_whole_slide else area
        yield f"The models could miss tumour in {where} ({to_clear.region.cause_text}): {to_clear.status}."
    for node in slide.whole_nodes:
        if node.is_unlike:
            title, looked = case.title_of(slide, node.section), "has looked" if node.answer else "has yet to look"
            yield f"To the models, much of {title} is unlike a healthy node. The reader {looked} at it."
    if elsewhere := slide.unseen.examined_elsewhere:
        area = area_text(sum(each.outline.area for each in elsewhere) / 1e6)
        yield f"The reader states that {area} of unreadable tissue was examined elsewhere."
    for scan in slide.dismissals:
        yield f"Set aside without review: {count(scan.findings, 'finding')} from another scan by {scan.model}."
