"""The patches under a laboratory's verdicts, from its reviewed slides or from folders that were exported earlier."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_histo_anomaly.errors import DataError, SlideError
from napari_histo_anomaly.exports.patches import patch_boxes
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review import SlideInfo, reviewed_fingerprints, staining_of, stored_info, stored_verdicts
from napari_histo_anomaly.slide import find_slides, open_slide
from napari_histo_anomaly.training.data.patches import holds_patches, read_patches
from napari_histo_anomaly.training.progress import Task, TaskProgress

# These keep learning under a minute on two slow cores.
MAX_PATCHES = 600
MAX_SLIDES = 50
_MOST_PER_VERDICT = 12

_EXPORTED_NAME = re.compile(r"verdict-(\w+?)_(-?\d+)_(-?\d+)")
_SAME_VERDICT_PATCHES = 3
"""Exported patches of one class that lie within this many patch widths count as one verdict."""


@dataclass(frozen=True)
class VerdictPatches:
    """A sample of patches from tumour and benign verdicts. Each array has one row for each patch."""

    pixels: np.ndarray
    """The patches, at the size and the resolution of the second look."""
    is_tumour: np.ndarray
    verdicts: np.ndarray
    slides: np.ndarray
    """Each patch's verdict and slide, numbered from 0."""
    missing_slides: int
    """How many reviewed slides could not be opened."""

    @property
    def verdict_count(self) -> int:
        return len(np.unique(self.verdicts))


class _Verdict(NamedTuple):
    """One verdict's call and its patches."""

    slide: str
    """The start of its slide's fingerprint."""
    is_tumour: bool
    patches: Sequence[np.ndarray] | np.ndarray


def gather_verdict_patches(sources: Sequence[Path], card: Card) -> Task[VerdictPatches]:
    """Collect up to `MAX_PATCHES` patches from under verdicts, for the detector of `card` to learn from.

    `sources` are slides, folders of slides, or class folders. Without any, the slides reviewed last serve.
    """
    folders = [source for source in sources if source.is_dir() and holds_patches(source)]
    verdicts = [verdict for folder in folders for verdict in _exported(folder, card)]
    named = _named_slides([source for source in sources if source not in folders])
    fingerprints = (list(named) if sources else reviewed_fingerprints())[:MAX_SLIDES]
    missing = 0
    for index, fingerprint in enumerate(fingerprints):
        yield TaskProgress(index / len(fingerprints), "Reading the verdicts")
        try:
            info = named.get(fingerprint) or stored_info(fingerprint)
            if info and staining_of(info).stain == card.kind.stain:
                verdicts += _reviewed(info, card, 2 * MAX_PATCHES // len(fingerprints))
        except SlideError:
            missing += 1
    return _sampled([verdict for verdict in verdicts if len(verdict.patches)], card.look_px, missing)


def _named_slides(sources: Sequence[Path]) -> dict[str, SlideInfo]:
    """Find the reviewed slides among `sources`, by their fingerprints, each at the place where it is now."""
    infos = {}
    for path in chain.from_iterable(find_slides(source) if source.is_dir() else [source] for source in sources):
        with open_slide(path) as slide:
            if info := stored_info(slide.fingerprint):
                infos[info.fingerprint] = info.model_copy(update={"path": slide.path})
    if sources and not infos:
        raise DataError(f"No slide in {', '.join(map(str, sources))} has been reviewed on this computer.")
    return infos


def _reviewed(info: SlideInfo, card: Card, most_patches: int) -> list[_Verdict]:
    """Read the patches under one reviewed slide's verdicts."""
    view = card.model_copy(update={"patch_px": card.look_px, "mpp": card.look_mpp})
    boxes = patch_boxes(stored_verdicts(info), view, _MOST_PER_VERDICT)
    chosen = _shared_out([(verdict.call == "tumour", len(own)) for verdict, own in boxes], most_patches)
    with info.open() as slide:

        def readable(own: Sequence[Box]) -> list[np.ndarray]:
            regions = (slide.read(box, view.mpp) for box in own)
            return [region.rgb for region in regions if not region.has_unreadable]

        return [
            _Verdict(info.fingerprint[:16], verdict.call == "tumour", readable([own[row] for row in rows]))
            for (verdict, own), rows in zip(boxes, chosen, strict=True)
        ]


def _exported(folder: Path, card: Card) -> Iterator[_Verdict]:
    """Group a folder's exported patches into verdicts.

    A file's name gives its slide and place. A patch with another name is a verdict by itself.
    """
    patches = read_patches(folder, "train")
    patches.require(card.patch_px, card.mpp)
    pixels = patches.resampled(card.mpp, card.look_px, card.look_mpp).pixels
    places: dict[tuple[str, bool], list[tuple[int, int, int]]] = defaultdict(list)
    for row, (name, label) in enumerate(zip(patches.names, patches.labels, strict=True)):
        if match := _EXPORTED_NAME.fullmatch(Path(name).stem):
            places[match[1], bool(label)].append((row, int(match[2]), int(match[3])))
        else:
            yield _Verdict("", bool(label), pixels[row : row + 1])
    for (slide, is_tumour), own in places.items():
        rows, points = np.array(own)[:, 0], KDTree(np.array(own)[:, 1:])
        groups, group_of = connected_components(
            points.sparse_distance_matrix(points, _SAME_VERDICT_PATCHES * card.patch_px)
        )
        for group in range(groups):
            members = rows[group_of == group]
            yield _Verdict(slide, is_tumour, pixels[members[_spread(len(members), _MOST_PER_VERDICT)]])


def _sampled(verdicts: Sequence[_Verdict], patch_px: int, missing_slides: int) -> VerdictPatches:
    chosen = _shared_out([(each.is_tumour, len(each.patches)) for each in verdicts], MAX_PATCHES)
    kept = [(verdict, rows) for verdict, rows in zip(verdicts, chosen, strict=True) if len(rows)]
    pixels = np.array([verdict.patches[row] for verdict, rows in kept for row in rows], np.uint8)
    numbers = np.repeat(np.arange(len(kept)), [len(rows) for _, rows in kept] or 0)
    is_tumour = np.array([verdict.is_tumour for verdict, _ in kept], bool)
    slides = np.unique([verdict.slide for verdict, _ in kept], return_inverse=True)[1]
    return VerdictPatches(
        pixels.reshape(-1, patch_px, patch_px, 3), is_tumour[numbers], numbers, slides[numbers], missing_slides
    )


def _shared_out(verdicts: Sequence[tuple[bool, int]], most: int) -> list[np.ndarray]:
    """Choose which patches of each verdict to keep, `most` in all. A verdict is (is tumour, number of patches).

    Every verdict gets one before any gets two, and the two calls take turns, so that the rarer is never crowded out.
    """
    order = np.random.default_rng(0).permutation(len(verdicts)).tolist()
    calls = ([index for index in order if verdicts[index][0] == call] for call in (True, False))
    turns = [index for index in chain(*zip_longest(*calls)) if index is not None]
    shares = [index for depth in range(_MOST_PER_VERDICT) for index in turns if verdicts[index][1] > depth]
    counts = np.bincount(shares[:most], minlength=len(verdicts)) if shares else np.zeros(len(verdicts), int)
    return [_spread(length, count) for (_, length), count in zip(verdicts, counts, strict=True)]


def _spread(length: int, most: int) -> np.ndarray:
    """Pick up to `most` evenly spaced indices, starting with the first."""
    return np.linspace(0, length, min(length, most), endpoint=False).astype(int)
