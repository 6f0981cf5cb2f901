"""Gives a case's slides their files back, after these have moved or could not be read."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case import Case, CaseRecord, CaseSlide, Placement, place_slides
from napari_histo_anomaly.case.layout import AWAITED
from napari_histo_anomaly.errors import HistoError, SlideError
from napari_histo_anomaly.slide import open_slide


def point_to_file(key: str, fingerprint: str, path: Address) -> tuple[CaseRecord, CaseSlide]:
    """Store that a slide is at `path`, and so for the case's other lost slides that lie beside it.

    Returns the case and that slide as they are now. The file must be the same slide, unless it was never read.
    """
    case = Case.with_key(key)
    rows = {each.fingerprint: each for each in case.placements}
    found = {fingerprint: _at(rows.pop(fingerprint), path)}
    for row in rows.values():
        if isinstance(path, Path) and not row.path.exists():
            with suppress(HistoError):
                found[row.fingerprint] = _at(row, path.with_name(row.path.name))
    place_slides(found.values(), remove=[old for old, row in found.items() if old != row.fingerprint])
    record = case.record
    return record, next(each for each in record.slides if each.fingerprint == found[fingerprint].fingerprint)


def try_again(key: str, slide: CaseSlide) -> tuple[CaseRecord, CaseSlide]:
    """Try the file of a slide that could not be read before, as `point_to_file` does. If it fails, nothing changes."""
    with suppress(SlideError):
        return point_to_file(key, slide.fingerprint, slide.path)
    return Case.with_key(key).record, slide


def _at(row: Placement, path: Address) -> Placement:
    """Give a slide's row with another path, once the file there has proved to be that slide."""
    with open_slide(path) as slide:
        if slide.fingerprint != row.fingerprint and not row.fingerprint.startswith(AWAITED):
            raise SlideError(
                f"{path.name} is another slide than {row.path.name}. A rescan joins as a slide of its own."
            )
        return replace(row, path=path.absolute(), fingerprint=slide.fingerprint)
