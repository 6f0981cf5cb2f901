"""The list of cases as a table with a row for each slide, which `propose` reads back."""

from collections.abc import Sequence
from pathlib import Path

from napari_histo_anomaly.case.filing import read_cases
from napari_histo_anomaly.case.intake.cells import cell_text
from napari_histo_anomaly.case.intake.table import PLACE_COLUMNS
from napari_histo_anomaly.case.layout import Placement
from napari_histo_anomaly.case.listing.row import CaseRow
from napari_histo_anomaly.review import stored_info
from napari_histo_anomaly.schemes import Procedure
from napari_histo_anomaly.tables import write_csv

_USUAL = {"role": "node", "site": "", "side": "", "sentinel": None, "gross": "", "scheme": Procedure().scheme}
"""Further columns, each written only if some slide has another value."""


def write_slides(rows: Sequence[CaseRow], path: Path) -> None:
    """Write each slide's case, part, block, level, stain and path, and its case's status and any signed result."""
    cases = {each.key: each.placements() for each in read_cases(row.key for row in rows)}
    slides = [(each, row) for row in rows for each in cases.get(row.key) or _by_itself(row.key)]
    further = [
        name for name, usual in _USUAL.items() if any(getattr(each, name) not in (usual, None) for each, _ in slides)
    ]

    def cells(placement: Placement, names: Sequence[str]) -> list[str]:
        return [cell_text(getattr(placement, name)) for name in names]

    def standing(row: CaseRow) -> list[str]:
        return [row.status, row.result if row.is_signed else ""][: len(of_case)]

    of_case = ["status", "signed result"] if any(row.is_signed for row in rows) else ["status"]
    lines = (
        [*cells(each, PLACE_COLUMNS), str(each.path), *standing(row), *cells(each, further)] for each, row in slides
    )
    write_csv(path, [*PLACE_COLUMNS, "slide", *of_case, *further], lines)


def _by_itself(fingerprint: str) -> list[Placement]:
    """Return the one row of a slide that is in no case, or none if nothing is stored about it."""
    info = stored_info(fingerprint)
    return [Placement(case="", path=info.path)] if info else []
