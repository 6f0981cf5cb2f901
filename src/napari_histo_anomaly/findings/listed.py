"""Lists a map's findings, given the other maps of its slide."""

from collections.abc import Iterable, Sequence

from napari_histo_anomaly.findings.finder import Criteria, find_in
from napari_histo_anomaly.findings.finding import Finding
from napari_histo_anomaly.findings.unfamiliar import Explained, find_unfamiliar
from napari_histo_anomaly.scan import SlideMap


def find(
    slide_map: SlideMap, criteria: Criteria | None = None, beside: Iterable[SlideMap] | None = None
) -> list[Finding]:
    """List a map's findings, best first.

    Parameters
    ----------
    slide_map : SlideMap
        A map of tumour or of unfamiliar tissue.
    criteria : Criteria, optional
        The threshold and the least size. By default they are the model's own.
    beside : iterable of SlideMap, optional
        Unfamiliar tissue is left out where one of these maps finds tumour or a fault. By default they are the other
        maps of the same result folder.

    Returns
    -------
    list of Finding
        Each has a point, a size and an outline.

    Examples
    --------
    >>> tumour = histo.read_result(results / "demo").map("detector")
    >>> best = histo.find(tumour)[0]
    >>> best.rank, best.size_mm > 0.2
    (1, True)
    """
    card, grid = slide_map.card, slide_map.grid
    criteria = criteria or Criteria.default(card)
    values = slide_map.score(criteria.score)
    if not card.kind.finds_unfamiliar:
        return find_in(values, grid, card, criteria)
    others = slide_map.read_companions() if beside is None else beside
    explanations = [explained_by(each) for each in others if not each.card.kind.finds_unfamiliar]
    return find_unfamiliar(values, grid, card, criteria, explanations)


def find_together(maps: Sequence[SlideMap], explaining: Sequence[SlideMap]) -> dict[SlideMap, list[Finding]]:
    """List each map's findings as `find` does beside the `explaining` maps, without searching any map twice."""
    found = {each: find(each) for each in maps if not each.card.kind.finds_unfamiliar}
    for each in maps:
        if each not in found:
            explanations = [explained_by(other, found.get(other)) for other in explaining]
            found[each] = find_unfamiliar(each.score(), each.grid, each.card, Criteria.default(each.card), explanations)
    return {each: found[each] for each in maps}


def explained_by(slide_map: SlideMap, findings: Sequence[Finding] | None = None) -> Explained:
    """Mark what a tumour map or a quality map accounts for, by its own criteria. Its `findings` may be given."""
    if slide_map.card.kind.finds_tumour:
        return Explained.by_findings(find(slide_map) if findings is None else findings, slide_map.grid)
    return Explained.by_scores(slide_map.score(), slide_map.grid, slide_map.card.threshold)
