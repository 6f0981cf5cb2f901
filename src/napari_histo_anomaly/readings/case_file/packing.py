"""Writes a case into a `.histocase` file."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.opinions.concluding import with_times
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.readings.blind import new_request
from napari_histo_anomaly.readings.case_file.contents import CONTENTS, KINDS, Contents, safe_name
from napari_histo_anomaly.readings.kinds import records_on
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.review.store.entries import Entries, open_entries
from napari_histo_anomaly.slide.files import files_of
from napari_histo_anomaly.storage import replacing

SLIDES_WARNING = (
    "The slides' own files are included whole, with their label images and any patient data in their headers."
)


@using_copy(None)
def write_case_file(case: Case, path: Path, question: str = "", with_slides: bool = False) -> None:
    """Write a case with its verdicts and its ended readings. With a question, its recipient reads it blind.

    Unless `with_slides`, the file has no pixels, no folder's name and nothing from a slide's header but its size.
    """
    if not case.accession:
        raise DataError("Only a case can be sent. Put this slide into one first.")
    contents, files = _contents(case, question), dict(_slide_files(case)) if with_slides else {}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
        archive.writestr(CONTENTS, contents.model_dump_json(), zipfile.ZIP_DEFLATED)
        for name, file in files.items():
            archive.write(file, name)  # slides are compressed already


def _contents(case: Case, question: str) -> Contents:
    summary = case.summary(align=False)
    with open_entries() as entries:
        slides = {each.fingerprint: _bodies(entries, each.fingerprint) for each in summary.record.slides}
    contents = Contents(
        case=summary.record,
        slides=slides,
        own=with_times(summary.opinion()),
        readings=(*summary.readings.ended, *([new_request(question)] if question.strip() else [])),
        settlements=dict(summary.readings.settlements),
    )
    return Contents.from_json(contents.model_dump_json())


def _bodies(entries: Entries, fingerprint: str) -> dict[str, dict]:
    """Read a slide's current records as JSON, by their kind and then their key."""
    by_kind: dict[str, dict] = defaultdict(dict)
    for entry, record in records_on(entries, fingerprint, KINDS.values()).items():
        by_kind[entry.kind][entry.key] = record.model_dump(mode="json")
    return by_kind


def _slide_files(case: Case) -> Iterator[tuple[str, Path]]:
    """Yield each file of the case's slides: its name in the archive, and its path."""
    for row in case.placements:
        if not isinstance(row.path, Path) or not row.path.exists():
            raise DataError(f"{row.path.name} is not on this computer. Find its file, or send the case without slides.")
        for file in files_of(row.path):
            yield "/".join(["slides", row.fingerprint, *map(safe_name, file.relative_to(row.path.parent).parts)]), file
