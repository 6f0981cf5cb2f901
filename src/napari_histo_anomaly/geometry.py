"""Conversions between level-0 pixels, micrometres and map cells.

All parts of the program share coordinates in micrometres: x runs right and y down from level 0's top left corner.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

PLAUSIBLE_MPP = (0.05, 50.0)


@dataclass(frozen=True)
class PixelSize:
    """The size of a level-0 pixel, which need not be square."""

    x_um: float
    y_um: float

    @property
    def mpp(self) -> float:
        """The side of a square pixel with the same area."""
        return self.x_um if self.x_um == self.y_um else math.sqrt(self.x_um * self.y_um)

    @property
    def is_plausible(self) -> bool:
        low, high = PLAUSIBLE_MPP
        return low <= self.x_um <= high and low <= self.y_um <= high

    def to_um(self, x_px: float, y_px: float) -> tuple[float, float]:
        return x_px * self.x_um, y_px * self.y_um

    def to_px(self, x_um: float, y_um: float) -> tuple[float, float]:
        return x_um / self.x_um, y_um / self.y_um


@dataclass(frozen=True)
class Box:
    """A rectangle of whole pixels or whole cells.

    Attributes
    ----------
    x, y : int
        Its top left corner, which may be negative.
    width, height : int
        Its size. `right` and `bottom` are the first column and row outside it.

    Examples
    --------
    >>> from napari_histo_anomaly.geometry import Box
    >>> box = Box(x=100, y=200, width=512, height=256)
    >>> box.right, box.bottom
    (612, 456)
    >>> box.clipped_to(Box(0, 0, 300, 300))
    Box(x=100, y=200, width=200, height=100)
    """

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, x_um: float, y_um: float, side_px: int, mpp: float) -> Box:
        """Make the square of pixels at `mpp` that is centred on a point."""
        return cls(round(x_um / mpp - side_px / 2), round(y_um / mpp - side_px / 2), side_px, side_px)

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and the columns, to index an array with."""
        return slice(self.y, self.bottom), slice(self.x, self.right)

    def grown(self, margin: int) -> Box:
        return Box(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def scaled(self, factor: int) -> Box:
        return Box(self.x * factor, self.y * factor, self.width * factor, self.height * factor)

    def shrunk(self, factor: int) -> Box:
        """Divide the corner and the size by a factor, rounding down."""
        return Box(self.x // factor, self.y // factor, self.width // factor, self.height // factor)

    def relative_to(self, other: Box) -> Box:
        """Return the same box, measured from the top left corner of another."""
        return Box(self.x - other.x, self.y - other.y, self.width, self.height)

    def tiles(self, side: int) -> list[Box]:
        """Cut the box into squares, row by row. Those at the right and bottom edges may be smaller."""
        ys, xs = range(self.y, self.bottom, side), range(self.x, self.right, side)
        return [Box(x, y, side, side).clipped_to(self) for y in ys for x in xs]

    def clipped_to(self, other: Box) -> Box:
        """Return the part of this box that lies within another, which may be empty."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        return Box(x, y, max(0, min(self.right, other.right) - x), max(0, min(self.bottom, other.bottom) - y))


@dataclass(frozen=True)
class Grid:
    """Square cells that tile a slide from its corner: cell `i` spans `i * cell_um` to `(i + 1) * cell_um`."""

    rows: int
    cols: int
    cell_um: float

    @classmethod
    def covering(cls, width_um: float, height_um: float, cell_um: float) -> Grid:
        """Make the smallest grid that covers a slide of this size."""
        # Rounding first keeps an exact fit from gaining a row through floating-point error.
        return cls(math.ceil(round(height_um / cell_um, 6)), math.ceil(round(width_um / cell_um, 6)), cell_um)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def box(self) -> Box:
        return Box(0, 0, self.cols, self.rows)

    @property
    def cell_mm2(self) -> float:
        return (self.cell_um / 1000) ** 2

    def centre_um(self, row: float, col: float) -> tuple[float, float]:
        """Return the (x, y) of a cell's centre."""
        return (col + 0.5) * self.cell_um, (row + 0.5) * self.cell_um

    def cell_at(self, x_um: float, y_um: float) -> tuple[int, int] | None:
        """Return the (row, col) of the cell that holds a point, or None if the point is off the grid."""
        row, col = math.floor(y_um / self.cell_um), math.floor(x_um / self.cell_um)
        return (row, col) if 0 <= row < self.rows and 0 <= col < self.cols else None

    def cells_over(self, left_um: float, top_um: float, right_um: float, bottom_um: float) -> Box:
        """Return the box of the cells that a rectangle touches."""
        x, y = math.floor(left_um / self.cell_um), math.floor(top_um / self.cell_um)
        right, bottom = math.ceil(right_um / self.cell_um), math.ceil(bottom_um / self.cell_um)
        return Box(x, y, right - x, bottom - y).clipped_to(self.box)
