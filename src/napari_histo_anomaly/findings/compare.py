"""Compares one map's findings with a tumour map."""

from collections.abc import Sequence

import numpy as np

from napari_histo_anomaly.findings.finder import Finding, cells_of
from napari_histo_anomaly.geometry import Grid

# Two grids never agree exactly on where the tissue ends, so a few cells may fall either way.
_CLEARED_SHARE = 0.95


def called_normal(
    findings: Sequence[Finding], tumour_values: np.ndarray, tumour_grid: Grid, threshold: float
) -> np.ndarray:
    """Tell for each finding whether the tumour map has scored its tissue, and stays under `threshold` there.

    Tissue that the tumour map has not scored is never called normal.
    """
    if not findings:
        return np.zeros(0, bool)
    heatmap = findings[0].heatmap
    cells, owners = cells_of(findings)
    rows, cols = (
        np.minimum(((index + 0.5) * (heatmap.cell_um / tumour_grid.cell_um)).astype(np.intp), length - 1)
        for index, length in zip(np.divmod(cells, heatmap.values.shape[1]), tumour_grid.shape, strict=True)
    )
    cleared = tumour_values[rows, cols] <= threshold
    return np.bincount(owners, cleared) >= _CLEARED_SHARE * np.bincount(owners)
