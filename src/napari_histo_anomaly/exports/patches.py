"""Verdicts as training patches, in the class folders that `train verdicts` and `train detector` read."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports.subjects import reviews_of, with_pixels
from napari_histo_anomaly.findings import greatest_dimension_mm
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.map_kinds import DETECTOR
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review import SlideReview, Verdict, chosen_models
from napari_histo_anomaly.schemes.sizes import BOUNDARIES_MM, SIZE_CLASSES
from napari_histo_anomaly.storage import replacing, writing

# One large deposit must not outweigh everything else that was judged.
MAX_PATCHES_PER_VERDICT = 100
_CLASSES = {"benign": "normal", "tumour": "tumor"}


def export_patches(subject: SlideReview | Case, folder: str | PathLike[str]) -> Counter[str]:
    """Write the patches under verdicts into `normal/` and `tumor/`, and return how many each class got.

    They replace the same slides' earlier patches.
    """
    # The detector must not learn what an immunostain looks like.
    reviews = [each for each in reviews_of(subject) if each.state.staining.stain == DETECTOR.stain]
    if not any(item.call in _CLASSES for review in reviews for item in review.state.items):
        raise DataError("There is no tumour or benign verdict on H&E to make patches from. Review some findings first.")
    first = reviews[0]
    card = (first.maps.get(DETECTOR.source) or chosen_models(first.info.fingerprint)[DETECTOR.source]).card
    _record_resolution(Path(folder), card.mpp)
    written: Counter[str] = Counter()
    for each in reviews:
        with with_pixels(each) as review:
            written.update(_write_slide(review, card, Path(folder)))
    return written


def patch_boxes(verdicts: Sequence[Verdict], card: Card, most: int) -> list[tuple[Verdict, list[Box]]]:
    """Place up to `most` patches on each tumour or benign verdict. Benign ones keep clear of anything still suspect.

    An outline that is mostly not tumour is left out, since nothing says which part of it is.
    """
    patch_um = card.patch_px * card.mpp
    suspect = shapely.union_all([each.outline for each in verdicts if each.call != "benign"]).buffer(patch_um / 2)

    def boxes(verdict: Verdict) -> list[Box]:
        return [
            Box.around(x_um, y_um, card.patch_px, card.mpp)
            for x_um, y_um in _centres(verdict, patch_um / 2, most)
            if verdict.call == "tumour" or not shapely.contains_xy(suspect, x_um, y_um)
        ]

    return [(verdict, boxes(verdict)) for verdict in verdicts if verdict.call in _CLASSES and not _is_too_wide(verdict)]


def _is_too_wide(verdict: Verdict) -> bool:
    """Return whether the size or the class that the user gave a deposit leaves it less than half of its outline."""
    if verdict.call != "tumour" or not (verdict.is_users_size or verdict.override):
        return False
    class_limit_mm = (*BOUNDARIES_MM, math.inf)[SIZE_CLASSES.index(verdict.size_class)]
    size_mm = min(verdict.size_mm * verdict.rescale, class_limit_mm)
    return size_mm**2 < greatest_dimension_mm(verdict.outline) ** 2 / 2


def _record_resolution(folder: Path, mpp: float) -> None:
    """Write the patches' resolution into `patches.json` for training, and refuse a folder that states another."""
    path, statement = folder / "patches.json", json.dumps({"mpp": mpp})
    with replacing(path) as scratch:
        if path.exists() and path.read_bytes() != statement.encode():
            raise DataError(f"{folder} holds patches that were cut another way. Choose another folder.")
        scratch.write_text(statement, encoding="ascii")


def _write_slide(review: SlideReview, card: Card, folder: Path) -> Iterator[str]:
    """Write one slide's patches, and yield the class of each."""
    assert review.slide
    prefix = f"verdict-{review.info.fingerprint[:16]}"
    with writing(folder):
        for name in _CLASSES.values():
            (folder / name).mkdir(parents=True, exist_ok=True)
            # A verdict may have changed since, and its patches must not stay in the other class.
            for old in (folder / name).glob(f"{prefix}_*.png"):
                old.unlink()

    verdicts = [item.verdict for item in review.state.items if item.verdict]
    boxes = patch_boxes(verdicts, card, MAX_PATCHES_PER_VERDICT)
    patches = {box: _CLASSES[str(verdict.call)] for verdict, own in boxes for box in own}
    for box, name in patches.items():
        region = review.slide.read(box, card.mpp)
        if not region.has_unreadable:
            with replacing(folder / name / f"{prefix}_{box.x}_{box.y}.png") as scratch:
                Image.fromarray(region.rgb).save(scratch)
            yield name


def _centres(verdict: Verdict, least_step_um: float, most: int) -> list[list[float]]:
    """List the verdict's own point, and a grid of others inside its outline."""
    step_um = max(least_step_um, (verdict.outline.area / most) ** 0.5)
    left, top, right, bottom = verdict.outline.bounds
    grid = np.mgrid[left + step_um / 2 : right : step_um, top + step_um / 2 : bottom : step_um].reshape(2, -1).T
    inside = grid[shapely.contains_xy(verdict.outline, grid)]
    return [list(verdict.point.coords[0]), *inside.tolist()][:most]
