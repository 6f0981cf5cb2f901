"""Cuts annotated slides into class folders. As in PatchCamelyon, a patch is tumour if any of its central third is."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import peaks
from napari_histo_anomaly.geometry import PLAUSIBLE_MPP, Box, Grid
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import Slide, tissue_mask
from napari_histo_anomaly.storage import replacing_folder
from napari_histo_anomaly.training.data.annotated_slides import AnnotatedSlide, scan_whole_slide
from napari_histo_anomaly.training.data.patches import MAX_PATCH_PX, PCAM_MPP
from napari_histo_anomaly.training.progress import Task, TaskProgress

_MANIFEST = "patches.json"
_MIN_PATCH_PX = 24
_MIN_PATCH_UM = 20
_HARD_ABOVE = 0.05
_PATCHES_A_REPORT = 50


@dataclass(frozen=True)
class PatchSettings:
    """How patches are cut from slides: their size, their number, and the share that goes to validation."""

    mpp: float = PCAM_MPP
    patch_px: int = 96
    per_slide: int = 500
    """The most patches of each class that one slide gives, so that large deposits do not outweigh small ones."""
    hard_per_slide: int = 200
    """The most false alarms of a detector that one slide adds to the normal patches."""
    valid_share: float = 0.2
    partly_annotated: bool = False
    """Whether tumour slides may hold tumour that nobody outlined. They then give no normal patches."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not PLAUSIBLE_MPP[0] <= self.mpp <= PLAUSIBLE_MPP[1]:
            raise DataError(
                f"Patches cannot be cut at {self.mpp} um/px. Give {PLAUSIBLE_MPP[0]} to {PLAUSIBLE_MPP[1]}."
            )
        if not max(_MIN_PATCH_PX, _MIN_PATCH_UM / self.mpp) <= self.patch_px <= MAX_PATCH_PX:
            raise DataError(
                f"Patches cannot be {self.patch_px} px wide. "
                f"Give {_MIN_PATCH_PX} to {MAX_PATCH_PX} px, and at least {_MIN_PATCH_UM} um."
            )
        if not 0 < self.valid_share < 1:
            raise DataError(f"A share of {self.valid_share} cannot go to validation. Give one between 0 and 1.")

    @property
    def margin_px(self) -> int:
        return round(self.patch_px / 3)

    @property
    def centre_px(self) -> int:
        """The side of a patch's central third, which decides its label."""
        return self.patch_px - 2 * self.margin_px


def cut_patches(
    slides: Sequence[AnnotatedSlide],
    out: Path,
    settings: PatchSettings,
    miner: ModelFile | None = None,
    device: str | None = None,
) -> Task[dict[str, Any]]:
    """Cut slides into `out/{train,valid}/{normal,tumor}/`, and return what `patches.json` says of them.

    An identical earlier cut in `out` is reused.

    `miner` scans the training slides, and the normal tissue that it finds most suspicious joins the normal patches.
    Validation gets no such patches, so that it stays a fair sample.
    """
    slides = sorted(slides, key=lambda annotated: annotated.path.name)
    manifest = {"format_version": 1, **asdict(settings), "mined_by": miner.identity if miner else None}
    splits = _split(slides, settings)
    manifest["source"] = _digest(slides, settings.mpp)
    if earlier := _earlier_cut(out, manifest):
        return earlier
    manifest["slides"] = {split: [each.path.name for each in members] for split, members in splits.items()}
    manifest["counts"] = counts = {split: {"normal": 0, "tumor": 0, "hard": 0, "unreadable": 0} for split in splits}
    work = [(split, annotated) for split, members in splits.items() for annotated in members]
    with replacing_folder(out) as scratch:
        for index, (split, annotated) in enumerate(work):
            place = f"{index + 1} of {len(work)}: {annotated.path.name}"
            with annotated.open() as slide:
                cutter = _Cutter(slide, annotated.tumour, settings)
                slide_map = None
                if miner and split == "train" and cutter.gives_normal:
                    slide_map = yield from scan_whole_slide(slide, miner, device, f"Scanning {place}")
                chosen = cutter.choose(slide_map)
                for done, (kind, box) in enumerate(chosen):
                    if done % _PATCHES_A_REPORT == 0:
                        yield TaskProgress(done / len(chosen), f"Cutting {place}")
                    counts[split][kind if cutter.save(box, kind, scratch / split) else "unreadable"] += 1
        for split, count in counts.items():
            if not (count["tumor"] and count["normal"]):
                raise DataError(
                    f"The {split} slides give no tumour or no normal tissue. Add slides, or check outlines."
                )
        (scratch / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    return manifest


def _split(slides: Sequence[AnnotatedSlide], settings: PatchSettings) -> dict[str, list[AnnotatedSlide]]:
    """Assign whole slides to training or validation. Each gets its share of tumour slides and of normal ones."""
    tumour, normal = ([each for each in slides if each.has_tumour == kind] for kind in (True, False))
    if len(tumour) < 2 or (settings.partly_annotated and len(normal) < 2):
        raise DataError(
            f"Training and validation share no slide, so they need two with tumour"
            f"{' and two without' if settings.partly_annotated else ''}. "
            f"There are {len(tumour)} with and {len(normal)} without. Add slides."
        )
    rng = np.random.default_rng(settings.seed)
    splits: dict[str, list[AnnotatedSlide]] = {"train": [], "valid": []}
    for members in (tumour, normal):
        held_out = min(max(1, round(settings.valid_share * len(members))), len(members) - 1)
        for annotated, rank in zip(members, rng.permutation(len(members)), strict=True):
            splits["valid" if rank < held_out else "train"].append(annotated)
    return splits


def _digest(slides: Sequence[AnnotatedSlide], mpp: float) -> str:
    digest = hashlib.sha256()
    for annotated in slides:
        with annotated.open() as slide:
            slide.require_resolution(mpp)
            digest.update(f"{slide.fingerprint} {slide.size_um}".encode() + annotated.tumour.wkb)
    return digest.hexdigest()


def _earlier_cut(out: Path, manifest: dict[str, Any]) -> dict[str, Any] | None:
    """Read the manifest of the same cut in `out`. Return None if the folder is empty, and refuse any other content."""
    try:
        if not out.exists() or not any(out.iterdir()):
            return None
        earlier = json.loads((out / _MANIFEST).read_bytes())
    except (OSError, ValueError):
        earlier = None
    if not isinstance(earlier, dict) or any(earlier.get(key) != value for key, value in manifest.items()):
        raise DataError(f"{out} holds other files, or patches that were cut another way. Name a new folder.")
    return earlier


class _Cutter:
    """Chooses and saves one slide's patches. Their central thirds are the cells of a grid, so none is cut twice."""

    def __init__(self, slide: Slide, tumour: shapely.Geometry, settings: PatchSettings) -> None:
        self._slide, self._tumour, self._settings = slide, tumour, settings
        self._grid = Grid.covering(*slide.size_um, settings.centre_px * settings.mpp)
        self.gives_normal = tumour.is_empty or not settings.partly_annotated

    def choose(self, slide_map: SlideMap | None) -> list[tuple[str, Box]]:
        """Choose each patch's kind and box. They go from the top of the slide down, which is the quickest to read."""
        settings = self._settings
        # Seeding by the slide keeps its patches the same when other slides are added.
        rng = np.random.default_rng([settings.seed, *self._slide.fingerprint.encode()])
        tissue, touched = tissue_mask(self._slide).on(self._grid), self._touched()
        kinds: dict[tuple[int, ...], str] = {}
        for kind, cells in (("tumor", tissue & touched), ("normal", tissue & ~touched & self.gives_normal)):
            kinds |= {tuple(cell): kind for cell in rng.permutation(np.argwhere(cells))[: settings.per_slide].tolist()}
        if slide_map:
            kinds |= dict.fromkeys(islice(self._false_alarms(slide_map), settings.hard_per_slide), "hard")
        return [
            (kind, Box(col, row, 1, 1).scaled(settings.centre_px).grown(settings.margin_px))
            for (row, col), kind in sorted(kinds.items())
        ]

    def save(self, box: Box, kind: str, split: Path) -> bool:
        """Save one patch. Return False if the slide is damaged there."""
        mpp = self._settings.mpp
        region = self._slide.read(box, mpp)
        if region.has_unreadable:
            return False
        x_px, y_px = self._slide.require_pixel_size().to_px(
            (box.x + box.width / 2) * mpp, (box.y + box.height / 2) * mpp
        )
        folder = split / ("tumor" if kind == "tumor" else "normal")
        folder.mkdir(parents=True, exist_ok=True)
        name = f"{self._slide.path.stem}_x{x_px:.0f}_y{y_px:.0f}{'_hard' if kind == 'hard' else ''}.png"
        Image.fromarray(region.rgb).save(folder / name, compress_level=1)
        return True

    def _touched(self) -> NDArray[np.bool_]:
        """Mark the cells that hold any tumour."""
        touched, side_um = np.zeros(self._grid.shape, bool), self._grid.cell_um
        for deposit in shapely.get_parts(self._tumour):
            if deposit.is_empty:
                continue
            shapely.prepare(deposit)
            box = self._grid.cells_over(*deposit.bounds)
            lefts = np.arange(box.x, box.right) * side_um
            for row in range(box.y, box.bottom):
                cells = shapely.box(lefts, row * side_um, lefts + side_um, (row + 1) * side_um)
                touched[row, box.x : box.right] |= shapely.intersects(deposit, cells)
        return touched

    def _false_alarms(self, slide_map: SlideMap) -> Iterator[tuple[int, int]]:
        """List the cells under the map's peaks, highest first. Outlines are rough, so those near tumour are skipped."""
        patch_um = self._settings.patch_px * self._settings.mpp
        shapely.prepare(self._tumour)
        for peak in peaks(slide_map.first_pass(), slide_map.grid, _HARD_ABOVE, patch_um / 2):
            cell = self._grid.cell_at(peak.x_um, peak.y_um)
            if cell and not shapely.dwithin(self._tumour, shapely.Point(peak.x_um, peak.y_um), patch_um):
                yield cell
