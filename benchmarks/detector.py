"""The detector's figures in docs/reference/models/detector.md, with the post-processing that users get.

python benchmarks/detector.py [--model MODEL] [--choosing] [--parts PART ...]

With --choosing it measures on the data that is set aside for choices, such as that of the threshold.
"""

import dataclasses
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import shapely
import spoiling
from PIL import Image
from planting import small_deposits, specks
from scipy import ndimage
from tables import row, table
from tissue import Tissue, empty_store, parser_for, scanned, with_interval

from napari_histo_anomaly.evaluation.patches import score_patches
from napari_histo_anomaly.findings import Criteria, Finding, find, find_in
from napari_histo_anomaly.models import ModelFile, find_model
from napari_histo_anomaly.scan import SlideMap, empty_map, scan_blocks, warm_up
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.progress import run_silently

CHANGES = {
    "Haematoxylin +30%, eosin −30%": partial(spoiling.restained, haematoxylin=1.3, eosin=0.7),
    "Haematoxylin −30%, eosin +30%": partial(spoiling.restained, haematoxylin=0.7, eosin=1.3),
    "JPEG quality 60": partial(spoiling.compressed, quality=60),
    "Blur, σ 0.8 px": partial(spoiling.blurred, sigma_px=0.8),
    "Scale +10%": partial(spoiling.zoomed, factor=1.1),
    "Scale −10%": partial(spoiling.zoomed, factor=0.9),
    "A source of 1.3 µm/px": partial(spoiling.coarsened, factor=1.3 / 0.972),
}
THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
SURE_CANDIDATE = 0.5
"""On a slide, the second look has enough looks for nearly every place that the first pass gives more than this."""


def first_pass_of(model: ModelFile) -> ModelFile:
    return dataclasses.replace(model, card=model.card.model_copy(update={"second_look": None}))


def scores_of(model: ModelFile, labelled: Patches) -> np.ndarray:
    return run_silently(score_patches(model, labelled))["tumor"]


def patches(tissue: Tissue, model: ModelFile) -> None:
    labelled = tissue.patches()
    chain, first = scores_of(model, labelled), scores_of(first_pass_of(model), labelled)
    table("Patches", "Scored by", "AUROC", "Calibration error, in ten bins")
    for name, scores in (
        ("The chain", chain),
        (f"The chain, judging only candidates over {SURE_CANDIDATE}", np.where(first > SURE_CANDIDATE, chain, first)),
        ("The first pass alone", first),
    ):
        gaps = np.bincount((scores * 9.999).astype(int), scores - labelled.labels)
        row(name, with_interval(labelled.labels, scores), f"{np.abs(gaps).sum() / len(scores):.3f}")

    labels, every = labelled.labels[::3], slice(None, None, 3)
    table(f"AUROC lost on every third patch ({len(labels)})", "Change", "The chain", "The first pass alone")
    for name, change in CHANGES.items():
        changed = Patches(np.stack([change(rgb) for rgb in labelled.pixels[every]]), labels)
        pairs = (chain, model), (first, first_pass_of(model))
        row(name, *(f"{auroc(labels, was[every]) - auroc(labels, scores_of(by, changed)):.3f}" for was, by in pairs))


def pixel_auroc(tissue: Tissue, maps: list[np.ndarray], stride: int) -> str:
    """Each pixel takes its cell's score. Skipped glass counts as 0."""
    scores = [np.nan_to_num(each).repeat(stride, 0).repeat(stride, 1)[2::4, 2::4] for each in maps]
    return f"{auroc(np.ravel([field.tumour[2::4, 2::4] for field in tissue.fields()]), np.ravel(scores)):.3f}"


def fields(tissue: Tissue, model: ModelFile) -> None:
    maps, stride = [scanned(field.rgb, model) for field in tissue.fields()], model.card.stride_px
    table(f"{len(maps)} fields, each scanned by itself", "Scored by", "Pixel AUROC")
    row("The chain", pixel_auroc(tissue, [each.score() for each in maps], stride))
    row("The first pass alone", pixel_auroc(tissue, [each.first_pass() for each in maps], stride))


def curve(tissue: Tissue, model: ModelFile) -> None:
    """Planted deposits found against false findings, as the slider moves over a finished scan."""
    with tissue.open("nodes/benign.tif") as slide:
        benign = scanned(slide, model, tissue.benign_part(slide))
    planted = [(scanned(each.rgb, model), each.outline) for each in small_deposits(tissue)]

    def cells(values_of: Callable[[SlideMap], np.ndarray], threshold: float) -> tuple[str, str]:
        def findings(slide_map: SlideMap) -> list[Finding]:
            return find_in(values_of(slide_map), slide_map.grid, model.card, Criteria(threshold))

        def rank(slide_map: SlideMap, disc: shapely.Geometry) -> float:
            return next((each.rank for each in findings(slide_map) if each.outline.intersects(disc)), np.inf)

        ranks, false = np.array([rank(*each) for each in planted]), len(findings(benign))
        return f"{np.isfinite(ranks).sum()} ({(ranks <= 3).sum()})", f"{100 * false / benign.scored_mm2:.0f} ({false})"

    columns = "found (among the first three)", f"false in 100 mm² (on {benign.scored_mm2:.0f} mm²)"
    titles = (f"{by}: {column}" for by in ("Chain", "First pass") for column in columns)
    table(f"{len(planted)} planted deposits of 0.2 and 0.3 mm; {len(benign.looks)} looks", "Threshold", *titles)
    for threshold in sorted({*THRESHOLDS, model.card.threshold}):
        row(f"{threshold}", *cells(SlideMap.score, threshold), *cells(SlideMap.first_pass, threshold))


def false_findings(tissue: Tissue, model: ModelFile, atlas: Path | None = None) -> None:
    """On tissue without epithelium. `atlas` holds the slides that resources/atlas/regions.toml keeps out."""
    recipe = runpy.run_path(str(Path(__file__).parents[1] / "resources" / "atlas" / "cut_tiles.py"))
    with tissue.open("nodes/benign.tif") as slide:
        places = [(slide.path, tissue.benign_part(slide))]
    if tissue.choosing:
        places.append((tissue.data / "small" / "inflamed_fat.tif", None))
    for region in recipe["regions"]() if atlas else ():
        if region.get("kept_for") == ("choosing" if tissue.choosing else "publishing"):
            places.append((atlas / f"{region['slide']}.tif", recipe["outline_um"](region)))
    table("False findings", "Slide", "Scanned, mm²", "Looks", "Findings", "In 100 mm²", "Largest, mm")
    for path, within in places:
        with open_slide(path) as slide:
            slide_map = scanned(slide, model, within)
        sizes, mm2 = [each.size_mm for each in find(slide_map)], slide_map.scored_mm2
        row(path.stem, mm2, len(slide_map.looks), len(sizes), 100 * len(sizes) / mm2, f"{max(sizes, default=0):.2f}")


def thorough(tissue: Tissue, model: ModelFile) -> None:
    """What `--thorough` gains on tiny planted deposits, and what it costs on a benign node."""
    table("A thorough scan", "Measure", "By default", "Thorough")
    for size_mm in (0.05, 0.1, 0.2):
        planted = list(specks(tissue, size_mm))
        found = (
            sum(
                any(f.outline.intersects(each.outline) for f in find(scanned(each.rgb, model, thorough=all_of_it)))
                for each in planted
            )
            for all_of_it in (False, True)
        )
        row(f"Found, of {len(planted)} discs of {size_mm} mm", *found)
    with tissue.open("nodes/benign.tif") as slide:
        maps = [scanned(slide, model, tissue.benign_part(slide), thorough=each) for each in (False, True)]
    sizes = [[each.size_mm for each in find(slide_map)] for slide_map in maps]
    row(f"False findings in {maps[0].scored_mm2:.0f} mm²", *map(len, sizes))
    row("The largest, mm", *(f"{max(each, default=0):.2f}" for each in sizes))
    row("Looks", *(len(each.looks) for each in maps))


def default_slide(tissue: Tissue, model: ModelFile) -> None:
    """The second look's cost on the slide of the speed page, whose arrangement is not real."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "big.svs")
        tool = tissue.data.parent / "tools" / "make_slide.py"
        subprocess.run([sys.executable, tool, path], check=True, capture_output=True)
        mask = np.asarray(Image.open(path.with_suffix(".mask.png"))) > 127
        with open_slide(path) as slide:
            slide_map, device = empty_map(slide, model), warm_up([model])
            list(scan_blocks(slide, [slide_map], second_look=False))
            started, cpu_started = time.perf_counter(), time.process_time()
            list(scan_blocks(slide, [slide_map]))
            seconds = time.perf_counter() - started, time.process_time() - cpu_started
    rows, cols = np.nonzero(mask)
    cells = tuple(((axis + 0.5) * 32 * 0.243 / slide_map.grid.cell_um).astype(int) for axis in (rows, cols))
    field_of_pixel = rows // 64 * 1000 + cols // 64
    peaks = ndimage.maximum(np.nan_to_num(slide_map.score()[cells]), field_of_pixel, np.unique(field_of_pixel))
    table(f"The default slide ({device})", "Looks", "Seconds", "Core-seconds", "Tumour fields found")
    row(len(slide_map.looks), *seconds, f"{np.sum(np.array(peaks) > model.card.threshold)} of {len(peaks)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (patches, fields, curve, false_findings, thorough, default_slide)}
    parser = parser_for(__doc__)
    parser.add_argument("--model", default="detector")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--atlas", type=Path, help="a folder with the slides that were kept out of training")
    args = parser.parse_args()
    parts["false_findings"] = partial(false_findings, atlas=args.atlas)
    with empty_store():
        for name in args.parts:
            parts[name](Tissue(args.data, args.choosing), find_model(args.model))
