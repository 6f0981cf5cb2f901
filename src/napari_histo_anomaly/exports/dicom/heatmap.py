"""A tumour map as a Parametric Map. A place without a score holds NaN, never a low number."""

import math

import highdicom as hd
import numpy as np
import shapely
from pydicom.sr.codedict import codes

from napari_histo_anomaly.exports.dicom.referenced_image import ReferencedImage
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.scan import CellState

MOST_PX = 16_000_000
TILE_PX = 256


def heatmap_of(state: ReviewState, snapshot: MapSnapshot, region: ReferencedImage) -> hd.pm.ParametricMap:
    """Make the Parametric Map of the part of a tumour map that lies in one region."""
    grid, title = snapshot.map.grid, snapshot.map.card.kind.legend
    factors = _factors(region, grid.cell_um)
    cols, rows = (
        (corner_um + (np.arange(math.ceil(round(side_px / factor, 3))) + 0.5) * factor * step_um) // grid.cell_um
        for corner_um, side_px, factor, step_um in zip(
            region.corner_um, (region.width_px, region.height_px), factors, region.step_um, strict=True
        )
    )
    cells = np.ix_(rows.astype(int).clip(max=grid.rows - 1), cols.astype(int).clip(max=grid.cols - 1))
    spacing_mm = np.array(region.spacing_um[::-1]) / 1000
    on_glass = hd.spatial.ImageToReferenceTransformer(region.origin, region.orientation, spacing_mm.tolist())
    (first_centre,) = on_glass(np.array([factors]) / 2).tolist()
    return region.derive(
        hd.pm.ParametricMap,
        f"Heatmap: {title.lower()}",
        pixel_array=_trusted_scores(state, snapshot)[cells],
        content_description="The model's score before review. NaN is no score, not negative.",
        contains_recognizable_visual_features=False,
        real_world_value_mappings=[hd.pm.RealWorldValueMapping("score", title, codes.UCUM.NoUnits, (0.0, 1.0))],
        voi_lut_transformations=[hd.VOILUTTransformation(0.5, 1.0, voi_lut_function="LINEAR_EXACT")],
        pixel_measures=hd.PixelMeasuresSequence((spacing_mm * factors[::-1]).tolist(), 0.001),
        plane_positions=[hd.PlanePositionSequence("SLIDE", first_centre, (1, 1))],
        tile_pixel_array=True,
        tile_size=(TILE_PX, TILE_PX),
        dimension_organization_type="TILED_FULL",
    )


def _trusted_scores(state: ReviewState, snapshot: MapSnapshot) -> np.ndarray:
    """Give the map's scores, with NaN where there is none.

    A low score is left out too where it means nothing, as under blur or ink that nobody has cleared.
    """
    grid = snapshot.map.grid
    scores = np.where(snapshot.coverage.states == CellState.SCORED, snapshot.scores.values, np.nan).astype(np.float32)
    doubtful = shapely.union_all([state.unscored(), *(each.outline for each in state.regions_to_clear if each.is_open)])
    rows, cols = np.nonzero(scores < snapshot.required_threshold)
    is_doubtful = shapely.contains_xy(doubtful, (cols + 0.5) * grid.cell_um, (rows + 0.5) * grid.cell_um)
    is_doubtful |= snapshot.coverage.awaits_second_look
    scores[rows[is_doubtful], cols[is_doubtful]] = np.nan
    return scores


def _factors(region: ReferencedImage, cell_um: float) -> tuple[float, float]:
    """Choose how many of the image's pixels one of the heatmap's spans. It is at least as fine as the map.

    Slim may hide an overlay whose spacing is that of no level, so it takes a level's where that is not too large.
    """
    most = max(1, cell_um / max(region.step_um)) * (1 + 1e-3)
    for size in filter(None, (level.instance.spacing for level in reversed(region.levels))):
        x, y = size.x_um / region.spacing_um[0], size.y_um / region.spacing_um[1]
        if max(x, y) <= most and region.width_px * region.height_px / (x * y) <= MOST_PX:
            return x, y
    return (2 ** int(math.log2(most)),) * 2
