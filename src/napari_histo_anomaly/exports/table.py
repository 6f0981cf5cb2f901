"""Findings and verdicts as a spreadsheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.case import Case, CaseSummary
from napari_histo_anomaly.exports.subjects import exported_items
from napari_histo_anomaly.map_kinds import QUALITY
from napari_histo_anomaly.review import OTHER_TITLES, Deposit, NodeAnswer, ReviewState, Section, SlideReview, Verdict
from napari_histo_anomaly.review.store.records import ClearingAnswer
from napari_histo_anomaly.tables import write_csv

_OF_A_FINDING = (
    *("slide", "finding", "source", "status", "score", "x", "y", "size_mm", "area_mm2"),
    *("size_class", "near_boundary", "node", "reason", "note", "reviewer", "at", "place", "cells"),
)
COLUMNS = (*_OF_A_FINDING, "part", "block", "role")
_UNOPENED = "This slide has not been opened."


def write_table(reviews: Sequence[SlideReview], path: Path) -> None:
    """Write a CSV file with a row for each finding, verdict, doubtful region and gap in the scans of some slides."""
    case = Case.of(reviews[0], reviews).summary(align=False)
    rows = [(review.info.fingerprint, row) for review in reviews for row in _rows(review.state, case)]
    if len(reviews) == len(case.states):  # a table of the whole case must show the slides that nobody has read
        rows += [
            (step.slide.fingerprint, _row(slide=step.slide.name, status="not scored", note=_UNOPENED))
            for step in case.steps
            if step.is_unopened
        ]
    places = {slide.fingerprint: (part.name, block.name, slide.role) for part, block, slide in case.record.places()}
    write_csv(path, COLUMNS, [(*row, *places[fingerprint]) for fingerprint, row in rows])


def _rows(state: ReviewState, case: CaseSummary) -> Iterator[tuple[object, ...]]:
    # Without these rows, a slide that was not scanned would read as one without findings.
    for caveat in state.caveats:
        yield _row(slide=state.info.name, status="not scored", note=caveat)
    for to_clear in state.regions_to_clear:
        yield _row(
            **_place_cells(state, case, to_clear.outline, to_clear.sections),
            **_author_cells(to_clear.answer),
            finding=to_clear.label,
            source=QUALITY.source,
            status=f"doubtful, {to_clear.status}",
            reason=to_clear.region.cause_text,
        )
    yield from _whole_node_rows(state, case)
    for item in exported_items(state):
        verdict, deposit = item.verdict, item.deposit
        x_px, y_px = state.info.pixel_size.to_px(item.x_um, item.y_um)
        yield _row(
            **_author_cells(verdict),
            **({"reason": verdict.reason, "note": verdict.note} if verdict else {}),
            **(_deposit_cells(state, case, deposit) if deposit else {}),
            slide=state.info.name,
            finding=item.label,
            source=item.source,
            status=item.status.lower(),
            score=None if item.score is None else round(item.score, 6),
            x=int(x_px),
            y=int(y_px),
            size_mm=round(item.size_mm, 3),
            area_mm2=round(item.area_mm2, 5),
            cells=item.cell_count,
        )


def _whole_node_rows(state: ReviewState, case: CaseSummary) -> Iterator[tuple[object, ...]]:
    for node in state.whole_nodes:
        if node.is_unlike:
            yield _row(
                **_place_cells(state, case, node.section.outline, [node.section]),
                **_author_cells(node.answer),
                source="node",
                status=f"unlike a healthy node, {node.status}",
                score=round(node.share or 0, 4),
            )
    for key, answer in state.node_answers.items():
        if answer.finding:
            yield _row(
                **_place_cells(
                    state, case, answer.outline, [each.section for each in state.whole_nodes if key in each.answers]
                ),
                **_author_cells(answer),
                source="node",
                status="other finding",
                reason=OTHER_TITLES[answer.finding],
                note=answer.text,
            )


def _row(**cells: object) -> tuple[object, ...]:
    return tuple(cells.get(column, "") for column in _OF_A_FINDING)


def _place_cells(
    state: ReviewState, case: CaseSummary, outline: BaseGeometry, sections: Sequence[Section]
) -> dict[str, object]:
    x_px, y_px = state.info.pixel_size.to_px(*outline.representative_point().coords[0])
    cells = {"x": int(x_px), "y": int(y_px), "area_mm2": round(outline.area / 1e6, 5)}
    return {"slide": state.info.name, "node": "; ".join(case.title_of(state, each) for each in sections), **cells}


def _deposit_cells(state: ReviewState, case: CaseSummary, deposit: Deposit) -> dict[str, object]:
    return {
        "size_class": deposit.size_code,
        "near_boundary": "yes" if deposit.near_boundary else "no",
        "node": " and ".join(case.title_of(state, each.section) for each in deposit.shares),
        "place": deposit.place,
    }


def _author_cells(answer: Verdict | ClearingAnswer | NodeAnswer | None) -> dict[str, object]:
    return {"reviewer": answer.reviewer, "at": answer.at.isoformat()} if answer else {}
