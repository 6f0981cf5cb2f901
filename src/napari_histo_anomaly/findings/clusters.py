"""Findings on a map that shows single tumour cells: nearby clusters are listed together, and their cells counted."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import outlines
from napari_histo_anomaly.findings.finding import Finding
from napari_histo_anomaly.findings.measure import Heatmap, measure
from napari_histo_anomaly.findings.regions import label_cells
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.stain_scores import LISTED, SUSPECT, SUSPECT_LISTED

ONE_LOOK_UM = 400
"""Scattered cells of one finding lie within a field of this width, in which each can still be made out."""
_ONE_CELL_UM = 24
_STROMA_UM = 32
_SOLID_SHARE = 0.25


@dataclass(unsafe_hash=True)
class StainedFinding(Finding):
    """A finding of several stained clusters. The largest gives its size and point: sizes are never added."""

    parts: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False, compare=False)
    """For each of its cells, the unbroken patch of the map that it lies in."""

    @cached_property
    def contour(self) -> BaseGeometry:
        order = np.argsort(self.parts, kind="stable")
        patches = np.split(self.cells[order], np.flatnonzero(np.diff(self.parts[order])) + 1)
        return shapely.union_all([outlines.contour(self.heatmap, cells) for cells in patches])

    @cached_property
    def outline(self) -> BaseGeometry:
        """The contour, moved a little outside the brown so that it hides no cell."""
        return self.contour.buffer(self.heatmap.cell_um / 3, quad_segs=2).simplify(0.5)


def find_clusters(heatmap: Heatmap, card: Card) -> list[Finding]:
    """List the findings among a map's stained cells, largest first."""
    return _findings(np.flatnonzero(heatmap.values > heatmap.threshold), heatmap, card)


def find_suspect_clusters(values: np.ndarray, cell_um: float, card: Card) -> list[Finding]:
    """List the stain that may be an artefact: it lies in an inked margin or on a bare edge, or is faint or grey."""
    if not card.tumour_cell_um2 or card.network.get("rules") == 1:  # whose maps do not tell it from specks
        return []
    cells = np.flatnonzero((values > SUSPECT_LISTED) & (values <= LISTED))
    if not cells.size:
        return []
    # The fading rim of a finding has the same scores.
    rows, cols = np.divmod(cells, values.shape[1])
    whole, steps = Heatmap(values, LISTED, cell_um, 0), range(-2, 3)
    is_apart = np.max([whole.at(rows + down, cols + right) for down in steps for right in steps], axis=0) <= LISTED
    parts = label_cells(cells, values.shape[1])
    cells = cells[(np.bincount(parts, is_apart) >= 2)[parts]]
    shares = np.zeros(values.shape, np.float32)
    shares.put(cells, np.minimum(values.take(cells) / SUSPECT, 1))
    return _findings(cells, Heatmap(shares, LISTED, cell_um, card.outline_offset_um), card)


def _findings(cells: np.ndarray, heatmap: Heatmap, card: Card) -> list[Finding]:
    assert card.tumour_cell_um2
    if not cells.size:
        return []
    width, cell_um = heatmap.values.shape[1], heatmap.cell_um
    rows, cols = np.divmod(cells, width)
    scores, parts = heatmap.values.take(cells), label_cells(cells, width)
    # One map cell between two patches is a nucleus or a cleft, and no gap in the tumour.
    clusters = _linked(rows[:, None] + (0, 0, 1, 1), cols[:, None] + (0, 1, 0, 1))[:, 0]
    size_um = measure(heatmap, cells, clusters)[0].clip(cell_um)
    area_um2 = np.bincount(clusters, scores) * cell_um**2
    cell_counts = np.where(size_um > _ONE_CELL_UM, np.maximum(1, np.round(area_um2 / card.tumour_cell_um2)), 1)
    # Stroma between glands counts towards a deposit's size, but the stain does not show it.
    with_stroma = _near(rows, cols, _STROMA_UM / cell_um)
    most_um = measure(heatmap, cells, with_stroma)[0][with_stroma]
    bodies = np.where(_is_solid(rows, cols, with_stroma, cell_um), with_stroma, with_stroma.max() + 1 + clusters)
    groups = _in_one_look(rows * cell_um, cols * cell_um, np.unique(bodies, return_inverse=True)[1])

    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    findings: list[Finding] = []
    for rank, own in enumerate(sorted(members, key=lambda own: -size_um[clusters[own]].max()), 1):
        its_clusters = np.unique(clusters[own])
        largest = its_clusters[size_um[its_clusters].argmax()]
        core = own[clusters[own] == largest]
        middle = core[np.hypot(rows[core] - rows[core].mean(), cols[core] - cols[core].mean()).argmin()]
        findings.append(
            StainedFinding(
                source=card.source,
                rank=rank,
                score=float(scores[own].max()),
                x_um=float(cols[middle] + 0.5) * cell_um,
                y_um=float(rows[middle] + 0.5) * cell_um,
                size_mm=float(size_um[largest]) / 1000,
                area_mm2=float(area_um2[its_clusters].sum()) / 1e6,
                least_size_mm=max(float(size_um[largest]) - card.size_accuracy_um, 0) / 1000,
                most_size_mm=(float(most_um[own].max()) + card.size_accuracy_um) / 1000,
                cells=cells[own],
                heatmap=heatmap,
                cell_count=int(cell_counts[its_clusters].sum()),
                parts=parts[own],
            )
        )
    return findings


def _is_solid(rows: np.ndarray, cols: np.ndarray, stretches: np.ndarray, cell_um: float) -> np.ndarray:
    """For each cell, whether its stretch is glands with stroma between them, and not a scatter of single cells."""
    side = _STROMA_UM / cell_um
    squares = (rows / side).astype(np.intp) * (int(cols.max()) + 1) + (cols / side).astype(np.intp)
    touched = np.bincount(stretches[np.unique(squares, return_index=True)[1]])
    return (np.bincount(stretches) >= _SOLID_SHARE * touched * side**2)[stretches]


def _in_one_look(y_um: np.ndarray, x_um: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """Number each cell's group: a body, and the smaller ones that lie wholly in the field around it."""
    areas = np.bincount(bodies)
    centres = np.stack([np.bincount(bodies, each) / areas for each in (y_um, x_um)], axis=1)
    radii = np.zeros(len(areas))
    np.maximum.at(radii, bodies, np.hypot(y_um - centres[bodies, 0], x_um - centres[bodies, 1]))
    groups, tree = np.full(len(areas), -1), KDTree(centres)
    for body in np.argsort(-radii, kind="stable").tolist():
        if groups[body] < 0:
            near = np.array(tree.query_ball_point(centres[body], ONE_LOOK_UM / 2))
            fits = np.hypot(*(centres[near] - centres[body]).T) + radii[near] <= ONE_LOOK_UM / 2
            groups[near[fits & (groups[near] < 0)]] = groups[body] = body
    return groups[bodies]


def _near(rows: np.ndarray, cols: np.ndarray, reach_cells: float) -> np.ndarray:
    """Number the groups of cells that lie in the same or in adjoining squares of that side."""
    return _linked((rows / reach_cells).astype(np.intp), (cols / reach_cells).astype(np.intp))


def _linked(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number the groups of touching cells, among cells that may repeat."""
    width = int(cols.max()) + 1
    places, inverse = np.unique(rows * width + cols, return_inverse=True)
    return label_cells(places, width)[inverse].reshape(rows.shape)
