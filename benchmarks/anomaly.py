"""The figures in docs/reference/models/anomaly.md: the scores, what is listed, and fitting to own tissue.

python benchmarks/anomaly.py [--model MODEL] [--choosing]
"""

import dataclasses
import time
from collections import Counter
from functools import partial

import numpy as np
import shapely
import spoiling
from atlas_tiles import unseen_tiles
from planting import small_deposits
from scipy import ndimage
from tables import row, table
from tissue import Tissue, empty_store, lymphoid_sites, mirrored, parser_for, paste_disc, scanned, with_interval

from napari_histo_anomaly.evaluation.patches import score_patches
from napari_histo_anomaly.findings import find
from napari_histo_anomaly.models import ModelFile, find_model, foreign_share
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.patches import Patches, centre
from napari_histo_anomaly.training.fitting.anomaly.own_tissue import fit_scorer
from napari_histo_anomaly.training.progress import run_silently, trained_model

PAPER = {"log_p": 0.534, "mean_log_p": 0.816, "variance": 0.924, "waic": 0.253, "typicality": 0.618}
ARTEFACTS = {
    "blurred, σ 2 px": partial(spoiling.blurred, sigma_px=2),
    "under simulated pen ink": spoiling.inked,
    "in a simulated fold": spoiling.folded,
    "haematoxylin +30%, eosin −30%": partial(spoiling.restained, haematoxylin=1.3, eosin=0.7),
    "haematoxylin −30%, eosin +30%": partial(spoiling.restained, haematoxylin=0.7, eosin=1.3),
}
EXPLAINING = ("detector", "quality")
PLANTED_RADII_PX = (51, 77, 103, 154)
FOREIGN_DISCS, DISC_RADIUS_PX = 40, 154
DEPOSIT_UM = shapely.Point(3850, 4350).buffer(700)  # the core of metastasis.tif's big deposit, model-labelled


def gaussian_score(healthy: Patches, labelled: Patches) -> np.ndarray:
    """The paper's baseline: one normal distribution for each colour, over the central pixels."""
    colours = centre(healthy.pixels, 32).reshape(-1, 3)
    return (((centre(labelled.pixels, 32) - colours.mean(axis=0)) / colours.std(axis=0)) ** 2).sum(axis=(1, 2, 3))


def beside_the_paper(tissue: Tissue, model: ModelFile) -> None:
    labelled = tissue.patches()
    flows = [run_silently(score_patches(each, labelled)) for each in (find_model("anomaly-pixels"), model)]
    table("AUROC", "Score", "Paper", "Our pixel flow", "Our default")
    for score, published in PAPER.items():
        row(score, f"{published}", *(with_interval(labelled.labels, flow[score]) for flow in flows))
    for score in ("spot_variance", "variance_and_log_p"):
        row(score, "", "", with_interval(labelled.labels, flows[1][score]))
    row(
        "Gaussian", "0.318", with_interval(labelled.labels, gaussian_score(tissue.patches("train", True), labelled)), ""
    )


def tile_scores(tissue: Tissue, model: ModelFile, kind: str) -> np.ndarray:
    """Tiles x the four patches of each."""
    side, tiles = model.card.patch_px, unseen_tiles(tissue, kind)
    quarters = np.concatenate([tiles[:, y : y + side, x : x + side] for y in (0, side) for x in (0, side)])
    scores = run_silently(score_patches(model, Patches(quarters, np.zeros(len(quarters), int))))
    return scores[model.card.scores[0]].reshape(4, -1).T


def other_organs(tissue: Tissue, model: ModelFile) -> None:
    benign, malignant = (tile_scores(tissue, model, kind) for kind in ("benign", "malignant"))
    labels = np.repeat([0, 1], [len(benign), len(malignant)])
    table(f"{len(malignant)} malignant and {len(benign)} benign tiles", "AUROC", "Malignant flagged", "Benign flagged")
    flagged = (f"{np.mean(each > model.card.threshold):.1%}" for each in (malignant, benign))
    row(with_interval(labels, np.concatenate([benign, malignant]).mean(axis=1)), *flagged)


def foreign_discs(tissue: Tissue, model: ModelFile) -> None:
    """A tile is smaller than a disc, so its mirror images fill the rest."""
    node, rng, listed = tissue.benign_node(), np.random.default_rng(0), 0
    tiles, sites = rng.permutation(unseen_tiles(tissue, "malignant")), lymphoid_sites(node, rng, 160)
    for tile, site in zip(tiles[:FOREIGN_DISCS], sites, strict=False):
        rgb, source = node.copy(), mirrored(tile, 2 * DISC_RADIUS_PX)
        disc = paste_disc(rgb, site, source, np.full(2, DISC_RADIUS_PX), DISC_RADIUS_PX)
        listed += any(each.outline.intersects(disc) for each in find(scanned(rgb, model))[:3])
    table("Discs of malignant tiles, 0.3 mm, with no detector", "Planted", "Among the first three regions")
    row(str(FOREIGN_DISCS), listed)


def what_it_flags(tissue: Tissue, model: ModelFile) -> None:
    thresholds = (model.card.threshold,)
    table("Share above the threshold", "Tissue", *map(str, thresholds))

    def report(title: str, scores: np.ndarray) -> None:
        row(title, *(f"{np.mean(scores[np.isfinite(scores)] > threshold):.1%}" for threshold in thresholds))

    labelled = tissue.patches()
    scores = run_silently(score_patches(model, labelled))[model.card.scores[0]]
    report("Tumour patches", scores[labelled.labels == 1])
    report("Healthy patches", scores[labelled.labels == 0])
    for title, spoil in ARTEFACTS.items():
        spoilt = dataclasses.replace(
            labelled, pixels=np.stack([spoil(rgb) for rgb in labelled.pixels[labelled.labels == 0]])
        )
        spoilt = dataclasses.replace(spoilt, labels=np.zeros(len(spoilt.pixels), int))
        report(f"Healthy patches, {title}", run_silently(score_patches(model, spoilt))[model.card.scores[0]])
    half = model.card.stride_px // 2
    inside = [
        scanned(field.rgb, model).score()[field.tumour[half :: 2 * half, half :: 2 * half]] for field in tissue.fields()
    ]
    report("Tumour in the fields", np.concatenate(inside))
    with tissue.open("nodes/benign.tif") as slide:
        whole = scanned(slide, model, tissue.benign_part(slide))
    report("Benign tissue, with fat", whole.score())
    report("A benign node alone", scanned(tissue.benign_node(), model).score())
    with tissue.open("formats/aperio-jpeg.svs") as slide:
        report("Skin (aperio-jpeg.svs)", scanned(slide, model).score())


def listed_regions(tissue: Tissue, model: ModelFile) -> None:
    table("Listed unfamiliar regions", "Slide", "Tissue, mm²", "Regions", "mm²", "Without the other maps", "mm²")
    for name in ("nodes/benign.tif", "nodes/metastasis.tif", "pair/he.tif", "faults/blurred.tif", "faults/inked.tif"):
        with tissue.open(name) as slide:
            within = tissue.benign_part(slide) if "benign" in name else None
            unfamiliar, *others = (scanned(slide, each, within) for each in (model, *map(find_model, EXPLAINING)))
        lists = find(unfamiliar, beside=others), find(unfamiliar)
        cells = (cell for found in lists for cell in (len(found), f"{sum(each.area_mm2 for each in found):.2f}"))
        row(name, f"{np.isfinite(unfamiliar.score()).sum() * (unfamiliar.grid.cell_um / 1000) ** 2:.0f}", *cells)


def missed_deposits(tissue: Tissue, model: ModelFile) -> None:
    counts: dict[float, Counter] = {}
    for planted in small_deposits(tissue, PLANTED_RADII_PX):
        tumour, *checks = (scanned(planted.rgb, find_model(name)) for name in EXPLAINING)
        unfamiliar = scanned(planted.rgb, model)
        is_found, is_listed, is_listed_alone = (
            any(each.outline.intersects(planted.outline) for each in findings)
            for findings in (find(tumour), find(unfamiliar, beside=[tumour, *checks]), find(unfamiliar))
        )
        tally = counts.setdefault(planted.size_mm, Counter())
        tally.update(
            planted=1, missed=int(not is_found), caught=int(is_listed and not is_found), alone=int(is_listed_alone)
        )
    table(
        "Planted deposits", "mm", "Planted", "Missed by the detector", "Of those, listed", "Listed without a detector"
    )
    for size_mm, tally in sorted(counts.items()):
        row(f"{size_mm}", *(tally[key] for key in ("planted", "missed", "caught", "alone")))


def domain(tissue: Tissue) -> None:
    table("Out of domain above 50%", "Slide", "Foreign share of the stained tissue")
    detector = find_model("detector")
    for name in (
        "nodes/benign.tif",
        "nodes/metastasis.tif",
        "formats/aperio-jpeg.svs",
        "formats/test3-TRITC 2 (560).ndpi",
    ):
        with tissue.open(name) as slide:
            row(name, f"{foreign_share(scanned(slide, detector).channels[1]):.0%}")
    shares = [foreign_share(scanned(field.rgb, detector).channels[1]) for field in tissue.fields()]
    row("The most foreign of the fields", f"{max(shares):.0%}")


def own_tissue(tissue: Tissue, model: ModelFile) -> None:
    """Uninvolved is what lies over 0.1 mm from the detector's tumour. The upper half is fitted, the lower measured."""
    with tissue.open("nodes/metastasis.tif") as slide:
        detector = scanned(slide, find_model("detector"))
        clear = ndimage.distance_transform_edt(~(detector.score() > 0.5)) * detector.grid.cell_um > 100
        stained = detector.channels[detector.card.channels.index("foreign")] >= 0
        clear, stained = clear[::2, ::2], stained[::2, ::2]  # the scorer's cells are twice as wide
        side_um = model.card.cell_um
        y_um, x_um = (np.indices(clear.shape) + 0.5) * side_um
        upper = y_um < slide.size_um[1] / 2
        cells = shapely.box(x_um - side_um / 2, y_um - side_um / 2, x_um + side_um / 2, y_um + side_um / 2)
        normal = shapely.union_all(cells[clear & upper], grid_size=0.01)
        started = time.perf_counter()
        own = trained_model(fit_scorer("own", [(slide, normal)]))
        table(
            f"Own tissue, fitted in {time.perf_counter() - started:.0f} s",
            "Scorer",
            "AUROC",
            "Deposit flagged",
            "Uninvolved flagged",
            "Benign tiles flagged",
        )
        for title, scorer in (("Bundled", model), ("Fitted", own)):
            scores = scanned(slide, scorer).score()
            deposit, uninvolved = scores[shapely.contains_xy(DEPOSIT_UM, x_um, y_um)], scores[clear & stained & ~upper]
            deposit, uninvolved = deposit[np.isfinite(deposit)], uninvolved[np.isfinite(uninvolved)]
            figure = auroc(np.repeat([1, 0], [len(deposit), len(uninvolved)]), np.concatenate([deposit, uninvolved]))
            others = tile_scores(tissue, scorer, "benign")
            row(
                title,
                f"{figure:.3f}",
                *(f"{np.mean(each > scorer.card.threshold):.1%}" for each in (deposit, uninvolved, others)),
            )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--model", default="anomaly")
    args = parser.parse_args()
    source, scorer = Tissue(args.data, args.choosing), find_model(args.model)
    with empty_store():
        beside_the_paper(source, scorer)
        other_organs(source, scorer)
        foreign_discs(source, scorer)
        what_it_flags(source, scorer)
        listed_regions(source, scorer)
        missed_deposits(source, scorer)
        domain(source)
        own_tissue(source, scorer)
