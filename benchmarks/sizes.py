"""How far outlines lie from the true boundary, and how well deposits of known size are measured.

python benchmarks/sizes.py [--model MODEL] [--choosing]

The offset found with --choosing goes into the recipe as `outline_offset_um`.
"""

import numpy as np
import shapely
from skimage import measure
from tables import row, table
from tissue import HEALTHY_FIELD, MPP, Tissue, empty_store, mirrored, parser_for, paste_disc, scanned

from napari_histo_anomaly.findings import find
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import ModelFile, find_model

NEAR_UM = 100  # a boundary with no outline this near was missed, which is not a matter of offset
SQUARE_PX = 128


def offsets(tissue: Tissue, model: ModelFile) -> None:
    """Positive where the outline runs outside the tumour."""
    gaps: dict[str, list[np.ndarray]] = {"contour": [], "outline": []}
    for field in tissue.fields():
        curves, findings = measure.find_contours(field.tumour, 0.5), find(scanned(field.rgb, model))
        if not (curves and findings):
            continue
        side_um = len(field.rgb) * MPP
        inner = shapely.box(0, 0, side_um, side_um).buffer(-model.card.patch_px * MPP / 2)
        points = shapely.points((np.concatenate(curves)[::8, ::-1] + 0.5) * MPP)
        points = points[shapely.contains(inner, points)]
        for kind, found in gaps.items():
            shape = shapely.union_all([getattr(each, kind) for each in findings])
            distances = shapely.distance(shape.boundary.intersection(inner.buffer(20)), points)
            found.append(np.where(shapely.contains(shape, points), distances, -distances))
    table("Distance from the masks' boundaries, µm", "Curve", "Median", "Middle half", f"Points within {NEAR_UM} µm")
    for kind, title in (("contour", "Where the map crosses the threshold"), ("outline", "The corrected outline")):
        every = np.concatenate(gaps[kind])
        low, median, high = np.percentile(near := every[np.abs(every) < NEAR_UM], (25, 50, 75))
        row(title, f"{median:+.0f}", f"{low:+.0f} to {high:+.0f}", f"{len(near)} of {len(every)}")


def known_sizes(tissue: Tissue, model: ModelFile) -> None:
    """Discs of real tumour in real healthy tissue. Both are tiled with mirror images to make up the size."""
    table("Synthetic deposits", "True size, mm", "Found", "Median error, µm", "Median absolute error", "Worst")
    healthy, rng = tissue.field(HEALTHY_FIELD).rgb, np.random.default_rng(0)
    spots = [(field, field.solid_spots(round(SQUARE_PX * 0.71))) for field in tissue.fields()]
    squares = [
        field.rgb[Box(*rng.choice(yx)[::-1], 0, 0).grown(SQUARE_PX // 2).slices] for field, yx in spots if len(yx)
    ]
    for size_mm in (0.15, 0.2, 0.25, 1.9, 2.1):
        radius_px, errors_um = round(size_mm * 500 / MPP), []
        for square in squares:
            host = mirrored(healthy, 2 * radius_px + 256).copy()
            disc = paste_disc(
                host, np.full(2, len(host) // 2), mirrored(square, 2 * radius_px), np.full(2, radius_px), radius_px
            )
            sizes_mm = [each.size_mm for each in find(scanned(host, model)) if each.outline.intersects(disc)]
            errors_um += [1000 * (max(sizes_mm) - size_mm)] if sizes_mm else []
        figures = (np.median(errors_um), np.median(np.abs(errors_um)), max(errors_um, key=abs, default=np.nan))
        row(f"{size_mm}", f"{len(errors_um)} of {len(squares)}", *(f"{value:.0f}" for value in figures))


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--model", default="detector")
    args = parser.parse_args()
    with empty_store():
        for part in (offsets, known_sizes):
            part(Tissue(args.data, args.choosing), find_model(args.model))
