"""The figures of docs/reference/models/alignment.md. Run: python -m benchmarks.alignment"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from benchmarks.tables import row, table
from napari_histo_anomaly.alignment import Alignment, align, match_sections
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import Slide, array_slide, open_slide
from napari_histo_anomaly.slide.nodes import propose_nodes
from tests import real_pair
from tests.deeper_level import deformed, in_wide_fat, with_other_cells
from tests.sections import in_tissue, moved, pixels, restained

MPP = 12
LEVELS = 8
FAT_UM = 6000
ENLARGED = 3
SLIDES = "pair/he", "pair/keratin", "nodes/benign", "nodes/metastasis"
NODES = {
    "choose": {
        "Upper benign node": ("nodes/benign", Box(110, 20, 420, 340)),
        "Lower left benign node": ("nodes/benign", Box(40, 480, 270, 320)),
        "Lower right benign node": ("nodes/benign", Box(290, 470, 290, 310)),
    },
    "publish": {
        "A benign node of 2 mm": ("nodes/benign", Box(620, 80, 460, 380)),
        "A node of 25 mm², with a metastasis": ("nodes/metastasis", Box(0, 0, 550, 620)),
    },
}
"""The nodes on which the method's settings were chosen, and those that give the figures. Boxes are in pixels of MPP."""


@dataclass(frozen=True)
class Pair:
    title: str
    first: Slide
    second: Slide
    errors_um: Callable[[Alignment], np.ndarray]
    """How far out an alignment is, at places along the capsule."""


def along(line: shapely.Geometry) -> np.ndarray:
    return shapely.get_coordinates(line.interpolate(np.arange(0, line.length, 100)))


def real_pairs(data: Path, seeds: range) -> Iterator[Pair]:
    """The error is the distance of the H&E's capsule, once mapped, from the stain's."""
    he, stain = open_slide(data / "pair/he.tif"), pixels(open_slide(data / "pair/keratin.tif"), MPP)
    points, capsule = along(shapely.LineString(real_pair.HE_CAPSULE))[2:-2], shapely.LineString(real_pair.STAIN_CAPSULE)

    def pair(title: str, second: Slide, back: Callable, first: Slide = he, at: np.ndarray = points) -> Pair:
        return Pair(title, first, second, partial(_off_line, at, back, capsule))

    for seed in seeds:
        yield pair("The real pair, turned and mirrored", *moved(stain, MPP, 41 * seed, bool(seed % 2)))
    for seed in seeds:
        changed = deformed(stain, MPP, shapely.Polygon(capsule), np.random.default_rng(seed), only_bulges=True)
        yield pair("The real pair, with the stain's outline changed", *changed)
    wide = array_slide(in_wide_fat(pixels(he, MPP), MPP, FAT_UM), MPP)
    for seed in seeds:
        changed = deformed(stain, MPP, shapely.Polygon(capsule), np.random.default_rng(seed), only_bulges=True)
        yield pair("The same, with the H&E's node in 16 mm of fat", *changed, wide, points + FAT_UM)


def enlarged_pairs(data: Path, seeds: range) -> Iterator[Pair]:
    """The real pair under a false pixel size, which enlarges its node and all that differs between its sections."""
    he, stain = (pixels(open_slide(data / f"pair/{name}.tif"), MPP / ENLARGED) for name in ("he", "keratin"))
    first, capsule = array_slide(he, MPP), shapely.LineString(ENLARGED * real_pair.STAIN_CAPSULE)
    points = along(shapely.LineString(ENLARGED * real_pair.HE_CAPSULE))[2 * ENLARGED : -2 * ENLARGED]
    for seed in seeds:
        second, back = moved(stain, MPP, 41 * seed, bool(seed % 2))
        yield Pair("The real pair, three times as large", first, second, partial(_off_line, points, back, capsule))


def imitated_pairs(data: Path, use: str, seeds: range) -> Iterator[Pair]:
    """The error is the distance of a place on the capsule from its true counterpart. Odd levels are restained."""
    for title, (name, box) in NODES[use].items():
        rgb = open_slide(data / f"{name}.tif").read(box, MPP).rgb
        first = array_slide(rgb, MPP)
        node = _largest_node(first)
        points = along(node.exterior)
        points = points[shapely.contains_xy(shapely.box(0, 0, *first.size_um).buffer(-300), points)]
        for seed in seeds:
            rng = np.random.default_rng(seed)
            second, back = deformed(with_other_cells(restained(rgb) if seed % 2 else rgb, MPP, rng), MPP, node, rng)
            yield Pair(title, first, second, partial(_off_place, points, back))


def _off_line(points: np.ndarray, back: Callable, line: shapely.LineString, found: Alignment) -> np.ndarray:
    return line.distance(shapely.points(back(found.map_um(points))))


def _off_place(points: np.ndarray, back: Callable, found: Alignment) -> np.ndarray:
    return np.linalg.norm(back(found.map_um(points)) - points, axis=1)


def _largest_node(slide: Slide) -> shapely.Polygon:
    """A proposed outline runs 0.08 mm outside the solid tissue."""
    return max(shapely.get_parts([node.buffer(-80) for node in propose_nodes(slide)]), key=shapely.area)


def at_the_capsule(data: Path, use: str) -> None:
    seeds = range(LEVELS) if use == "choose" else range(100, 100 + LEVELS)
    table("Error at the capsule, in um", "Sections", "Matched", "Median", "9 in 10 within", "Worst place", "s")
    pairs = itertools.chain(real_pairs(data, seeds), enlarged_pairs(data, seeds), imitated_pairs(data, use, seeds))
    for title, some in itertools.groupby(pairs, lambda pair: pair.title):
        errors, seconds = [], []
        for pair in some:
            started = time.process_time()
            found = match_sections(pair.first, pair.second)
            seconds.append(time.process_time() - started)
            if found and not np.isnan(errors_um := pair.errors_um(found)).any():
                errors.append(errors_um)
        figures = np.percentile(errors, (50, 90, 100))
        row(title, f"{len(errors)} of {LEVELS}", *(f"{each:.0f}" for each in figures), f"{np.median(seconds):.1f}")


def landmarks(data: Path) -> None:
    started, (on_he, on_stain) = time.process_time(), np.hsplit(real_pair.LANDMARKS, 2)
    found = align(open_slide(data / "pair/he.tif"), open_slide(data / "pair/keratin.tif"))
    errors_um = np.linalg.norm(found.map_um(on_he) - on_stain, axis=1)
    table("The real pair's landmarks, in um", "Median", "Worst", "Seconds from opening the files")
    row(f"{np.median(errors_um):.0f}", f"{errors_um.max():.0f}", f"{time.process_time() - started:.1f}")


def copies(data: Path) -> None:
    table("Copies, all over their tissue, in um", "Slide", "Median", "Worst point")
    for name in ("pair/he", "nodes/benign", "nodes/metastasis"):
        rgb = pixels(open_slide(data / f"{name}.tif"), 8)
        points, (copy, back) = in_tissue(rgb, 8), moved(restained(rgb), 8, 211, True, bend_um=80, new_mpp=10)
        errors_um = np.linalg.norm(back(align(array_slide(rgb, 8), copy).map_um(points)) - points, axis=1)
        row(name, f"{np.median(errors_um):.1f}", f"{errors_um.max():.0f}")


def unrelated(data: Path) -> None:
    slides = {name: open_slide(data / f"{name}.tif") for name in SLIDES}
    pairings = [*itertools.product(SLIDES[:2], SLIDES[2:]), SLIDES[2:], (SLIDES[2], SLIDES[2])]
    table("Unrelated nodes", "Pairs of slides", "Matches")
    row(len(pairings), sum(len(match_sections(slides[a], slides[b]).warps) for a, b in pairings))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--nodes", choices=NODES, default="publish")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["HISTO_ANOMALY_HOME"] = home
        at_the_capsule(arguments.data, arguments.nodes)
        landmarks(arguments.data)
        copies(arguments.data)
        unrelated(arguments.data)
