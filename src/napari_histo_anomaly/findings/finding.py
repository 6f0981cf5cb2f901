"""One place on a map that the pathologist should look at."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import outlines
from napari_histo_anomaly.findings.measure import Heatmap
from napari_histo_anomaly.map_kinds import MapName


@dataclass(unsafe_hash=True)  # a frozen dataclass is three times slower to make, and a slider makes thousands
class Finding:
    """One connected region of a map that nobody has judged yet.

    Attributes
    ----------
    source : str
        The kind of map that it comes from, such as "detector".
    rank : int
        Its place in that map's list, from 1.
    score : float
        Its highest score, from 0 to 1.
    x_um, y_um : float
        Its peak, in micrometres from the slide's top left corner.
    size_mm, area_mm2 : float
        Its greatest dimension, and its area.
    outline : shapely.Geometry
        Its outline, in micrometres.

    Examples
    --------
    >>> best = histo.find(histo.read_result(results / "demo").map("detector"))[0]
    >>> best.source, best.least_size_mm <= best.size_mm <= best.most_size_mm
    ('detector', True)
    """

    source: MapName
    rank: int
    score: float
    x_um: float
    y_um: float
    size_mm: float
    area_mm2: float
    least_size_mm: float
    most_size_mm: float
    """The range in which the true size is likely to lie."""
    cells: np.ndarray = field(repr=False, compare=False)
    """Flat indices into the map."""
    heatmap: Heatmap = field(repr=False, compare=False)
    cell_count: int | None = None
    """An estimate of its tumour cells, from a map that shows them one by one."""

    @cached_property
    def contour(self) -> BaseGeometry:
        """Where the map crosses the level of its outline, in micrometres."""
        return outlines.contour(self.heatmap, self.cells)

    @cached_property
    def outline(self) -> BaseGeometry:
        """The contour, corrected for how wide the model's regions run. Traced on first use."""
        return outlines.corrected(self.contour, self.heatmap, self.cells, (self.x_um, self.y_um))
