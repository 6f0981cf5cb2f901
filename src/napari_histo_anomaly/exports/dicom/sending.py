"""Writes a slide's or a case's results as DICOM, into a folder or back to an archive."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari_histo_anomaly.address import AddressLike, Url, address_of
from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.exports.subjects import reviews_of, with_pixels
from napari_histo_anomaly.review import SlideReview, count
from napari_histo_anomaly.slide.formats.kinds import SLIDE_SUFFIXES
from napari_histo_anomaly.storage import replacing, writing

if TYPE_CHECKING:
    from pydicom import Dataset

DICOM_IDENTIFIES = (
    "As DICOM requires, these objects carry the study's identifiers, with the patient's name, ID and date of birth. "
    "They hold no label image."
)


class DicomExport(NamedTuple):
    """What a DICOM export has written, and what it has left out."""

    written: list[str]
    """The files, or the names of the objects that the archive has confirmed."""
    notes: list[str]
    """A sentence on each slide that was left out."""


def export_dicom(subject: SlideReview | Case, place: AddressLike) -> DicomExport:
    """Write the confirmed outlines and the heatmap of each DICOM slide to a folder, or to a DICOMweb archive.

    Raises `StorageError`, which says what is missing, unless the archive confirms every object.
    """
    place, objects, notes = address_of(place), dict[str, "Dataset | None"](), []
    for review in reviews_of(subject):
        of_slide = dict(_objects(review))
        objects |= of_slide
        if not any(of_slide.values()):
            notes.append(f"{review.info.name} {'has no results yet' if of_slide else 'is not a DICOM slide'}.")
    if not (made := {name: each for name, each in objects.items() if each}):
        raise DataError(f"There is nothing to write as DICOM. {' '.join(notes)}")
    if isinstance(place, Url):
        _send(made, place)
        return DicomExport(list(made), notes)
    for name, each in objects.items():
        _write(each, place / f"{name}.dcm")
    return DicomExport([str(place / f"{name}.dcm") for name in made], notes)


def _objects(review: SlideReview) -> Iterator[tuple[str, Dataset | None]]:
    """Make each object that a DICOM slide can have, with its name. It is None if there is nothing to put in it."""
    from napari_histo_anomaly.exports.dicom.heatmap import heatmap_of
    from napari_histo_anomaly.exports.dicom.outlines import outlines_of
    from napari_histo_anomaly.exports.dicom.referenced_image import ReferencedImage
    from napari_histo_anomaly.slide.formats.dicom.frames import DicomLevel

    state, info = review.state, review.info
    if info.path.suffix.lower() in SLIDE_SUFFIXES - {".dcm"}:  # it need not even be at hand
        return
    maps = [each for each in state.maps.values() if each.map.card.kind.finds_tumour and each.map.scored_mm2]
    with with_pixels(review) as opened:
        assert opened.slide
        scenes = list(zip(opened.slide.scenes, opened.slide.stored_scenes, strict=True))
    for number, (box, scene) in enumerate(scenes, 1):
        if levels := [each for each in scene.planes[0] if isinstance(each, DicomLevel)]:
            region = ReferencedImage(info, box, levels)
            name = f"{info.name[:80].removesuffix('.dcm')}-{info.fingerprint[:8]}{f'-region-{number}' * (number > 1)}"
            yield f"{name}-outlines", outlines_of(state, region) if maps or state.deposits else None
            yield f"{name}-heatmap", heatmap_of(state, maps[0], region) if maps else None


def _write(item: Dataset | None, path: Path) -> None:
    if item is None:
        with writing(path):
            path.unlink(missing_ok=True)  # an earlier export's, whose verdicts have been withdrawn
        return
    with replacing(path) as scratch:
        item.save_as(scratch, enforce_file_format=True)


def _send(objects: dict[str, Dataset], url: Url) -> None:
    from napari_histo_anomaly.slide.formats.dicom.archive import Archive

    with Archive(url) as archive:
        reasons = dict(zip(objects, archive.store(list(objects.values())), strict=True))
    if failed := [name for name, reason in reasons.items() if reason]:
        stored = f"{len(objects) - len(failed)} of {count(len(objects), 'object')}"
        why = " ".join(dict.fromkeys(reasons[name] for name in failed))
        raise StorageError(f"{archive.service} has stored {stored}. Not stored: {', '.join(failed)}. {why}")
