"""How many findings a reviewer visits to reach the last true one, with and without reordering by lookalikes.

python benchmarks/lookalikes.py ../shared/data [--choosing] [--threshold T]

The slides are synthetic: small discs of real tumour, each slide's from one field, are blended into a real benign
node. A simulated reviewer judges every finding correctly, in the order offered.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage

from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.scan import SlideMap, empty_map, scan_blocks
from napari_histo_anomaly.slide import Slide, array_slide, open_slide

MPP = 0.972
DEPOSITS = 8
RADII_PX = (30, 60)
FIELDS_FOR_CHOOSING = range(10670, 10685)
# Only the node right of this line gives published figures; the others may have served in training and choosing.
PUBLISHED_FROM_X_PX = 6500


@contextmanager
def empty_store() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HISTO_ANOMALY_HOME=home):
        yield


def host_node(data: Path, choosing: bool) -> np.ndarray:
    with open_slide(data / "nodes" / "benign.tif") as slide:
        line_um, _ = slide.require_pixel_size().to_um(PUBLISHED_FROM_X_PX, 0)
        nodes = [each.outline for each in SlideReview(slide).nodes if (each.outline.centroid.x < line_um) == choosing]
        left, top, right, bottom = (round(um / MPP) for um in min(nodes, key=lambda node: node.centroid.y).bounds)
        return slide.read(Box(left, top, right - left, bottom - top), MPP).rgb


def composite(host: np.ndarray, field: Path, rng: np.random.Generator) -> tuple[np.ndarray, list[shapely.Polygon]]:
    """The host with discs of the field's tumour, and their outlines. A field with too little tumour gives none."""
    source = np.asarray(Image.open(field).convert("RGB"))
    mask = np.asarray(Image.open(field.parents[1] / "masks" / f"{field.stem}.png").convert("L")) > 0
    sources = np.argwhere(ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1] > RADII_PX[1] + 1)
    lymphoid = ndimage.minimum_filter(ndimage.uniform_filter(host[::16, ::16, 1], 5) < 140, 9, mode="constant")
    sites, rgb, discs = 16 * rng.permutation(np.argwhere(lymphoid)), host.copy(), []
    for y, x in sites if len(sources) else ():
        centre = shapely.Point(x * MPP, y * MPP)
        if len(discs) < DEPOSITS and all(disc.distance(centre) > 250 for disc in discs):
            radius, (from_y, from_x) = int(rng.integers(*RADII_PX)), rng.choice(sources)
            weight = np.clip((radius - np.hypot(*np.ogrid[-radius:radius, -radius:radius])) / 4, 0, 1)[..., None]
            to, cut = (Box(col, row, 0, 0).grown(radius).slices for col, row in ((x, y), (from_x, from_y)))
            rgb[to] = weight * source[cut] + (1 - weight) * rgb[to]
            discs.append(centre.buffer(radius * MPP))
    return rgb, discs


def visits(slide: Slide, slide_map: SlideMap, truth: shapely.Geometry, threshold: float, learn: bool) -> list[bool]:
    """Whether each finding was a true one, in the order visited."""
    with empty_store():
        review = SlideReview(slide, [slide_map])
        review.set_criteria("detector", Criteria(threshold))
        if learn:
            review.learn_lookalikes()
        item, seen = review.step(), []
        while item:
            seen.append(item.outline.intersects(truth))
            item = review.judge(item, "tumour" if seen[-1] else "benign")
        return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--choosing", action="store_true", help="use the tissue that is set aside for making choices")
    parser.add_argument("--threshold", type=float, default=0.3, help="low enough to give false findings as well")
    args = parser.parse_args()

    fields = sorted((args.data / "fields" / "images").glob("*.jpg"))
    fields = [each for each in fields if (int(each.stem) in FIELDS_FOR_CHOOSING) == args.choosing]
    rows = []
    print("| Field | Findings | True | Visited, by rank | Visited, with lookalikes |\n|---|---|---|---|---|")
    with empty_store():
        host = host_node(args.data, args.choosing)
        for field in fields:
            rgb, discs = composite(host, field, np.random.default_rng(int(field.stem)))
            if not discs:
                continue
            slide = array_slide(rgb, MPP)
            slide_map = empty_map(slide, find_model("detector"))
            for _ in scan_blocks(slide, [slide_map]):
                pass
            runs = [
                visits(slide, slide_map, shapely.union_all(discs), args.threshold, learn) for learn in (False, True)
            ]
            if any(runs[0]) and not all(runs[0]):
                rows.append([len(runs[0]), sum(runs[0]), *(np.flatnonzero(run)[-1] + 1 for run in runs)])
                print(f"| {field.stem} |", " | ".join(map(str, rows[-1])), "|", flush=True)
    if rows:
        print(f"| Mean of {len(rows)} |", " | ".join(f"{mean:.1f}" for mean in np.mean(rows, axis=0)), "|")
    else:
        print("No slide had both true and false findings. Lower --threshold.")


if __name__ == "__main__":
    main()
