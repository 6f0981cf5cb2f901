"""The part of the headline that says what the models did not see."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from napari_histo_anomaly.review import ReviewState, Section, area_text, count
from napari_histo_anomaly.review.maps.coverage import Coverage
from napari_histo_anomaly.scan import CellState

_Titles = Callable[[Section], str]
_MOST_PHRASES = 3
_WHOLE_SLIDE = 2.0
"""Sorts before any share of a node."""


def unseen_text(
    slides: Sequence[ReviewState], title_of: Callable[[ReviewState, Section], str] = lambda _, section: section.title
) -> str:
    """Name the largest gaps in the scans, such as "not seen by the models: 69% of Node 1 (unreadable)".

    The text is empty if there are none.
    """
    if any(slide.hides_models for slide in slides):
        return "read without the models"
    gaps = [
        gap for slide in slides for gap in _gaps(slide, slide.info.name * (len(slides) > 1), partial(title_of, slide))
    ]
    phrases = [phrase for _, phrase in sorted(gaps, key=lambda gap: -gap[0])]
    more = f" and {len(phrases) - _MOST_PHRASES} more" if len(phrases) > _MOST_PHRASES else ""
    texts = [f"not seen by the models: {', '.join(phrases[:_MOST_PHRASES])}{more}"] if phrases else []
    if unchecked := sum(slide.unseen.lacks_quality_check for slide in slides):
        texts.append(f"{count(unchecked, 'slide')} not checked for blur, ink and other faults")
    return "; ".join(texts)


def _gaps(slide: ReviewState, name: str, title_of: _Titles) -> Iterator[tuple[float, str]]:
    """Yield a phrase for each part of a slide that the models did not see, after the share of a node that it takes."""
    unseen, whole, of_slide = slide.unseen, name or "this slide", f" of {name}" if name else ""
    coverage = unseen.coverage
    if slide.info.unread_parts:
        yield _WHOLE_SLIDE, f"a part of {name or 'this file'} (not read)"
    if unseen.out_of_domain:
        yield _WHOLE_SLIDE, f"{whole} (unlike their training tissue)"
    elif coverage is None and unseen.was_scanned:  # all that is left of the scan is what the user was told of it
        if any(each.examined and each.examined.caveats for each in slide.sections):
            yield _WHOLE_SLIDE, f"some of {whole} (its map is gone)"
    elif coverage is None:
        yield _WHOLE_SLIDE, f"{whole} (not scanned)"
    elif not coverage.has_tissue:
        yield _WHOLE_SLIDE, f"{whole} (no tissue found)"
    else:
        yield from _gaps_in_scan(slide, coverage, of_slide, title_of)
        if coverage.awaits_second_look and not coverage.area_mm2(CellState.WAITING):
            yield _WHOLE_SLIDE, f"some of {whole} (its scan is unfinished)"
    for to_clear in slide.regions_to_clear:
        why = to_clear.region.cause_text + (f", {to_clear.status}" if to_clear.answer else "")
        if to_clear.region.is_whole_slide:
            yield _WHOLE_SLIDE, f"{whole} ({why})"
        elif to_clear.sections:
            for each in to_clear.sections:
                yield _share_of(each, (to_clear.outline & each.outline).area, title_of(each) + of_slide, why)
        else:
            yield 0, f"{to_clear.where}{of_slide} ({why})"


def _gaps_in_scan(
    slide: ReviewState, coverage: Coverage, of_slide: str, title_of: _Titles
) -> Iterator[tuple[float, str]]:
    """Yield the tissue that is not scanned, unreadable or taken for glass: node by node, and then outside them."""
    causes = {CellState.WAITING: "not scanned", CellState.UNREADABLE: "unreadable"}
    outside_mm2 = {state: coverage.area_mm2(state) for state in causes}
    for section in slide.sections:
        areas_mm2 = {"taken for glass": coverage.glass_mm2(section.outline)}
        for state, cause in causes.items():
            area_mm2 = coverage.area_mm2(state, section.outline)
            outside_mm2[state] -= area_mm2
            is_stated = state == CellState.UNREADABLE and area_mm2 and not slide.unreadable_mm2(section)
            areas_mm2[f"{cause}, examined elsewhere" if is_stated else cause] = area_mm2
        for cause, area_mm2 in areas_mm2.items():
            if area_mm2:
                yield _share_of(section, area_mm2 * 1e6, title_of(section) + of_slide, cause)
    for state, area_mm2 in outside_mm2.items():
        if area_mm2 > coverage.grid.cell_mm2 / 2:
            yield 0, f"{area_text(area_mm2)} outside the nodes{of_slide} ({causes[state]})"


def _share_of(section: Section, area_um2: float, title: str, cause: str) -> tuple[float, str]:
    share = min(area_um2 / section.outline.area, 1)
    return share, f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of {title} ({cause})"
