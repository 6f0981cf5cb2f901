"""A reader's verdict on one place of a slide."""

from __future__ import annotations

from datetime import datetime
from typing import Final, Literal

from pydantic import model_validator
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import piece_at
from napari_histo_anomaly.map_kinds import DETECTOR, MAP_KINDS, MapKind, MapName
from napari_histo_anomaly.migrations.verdict_fields import with_todays_fields
from napari_histo_anomaly.review.store.records.base import Record, ShapeRecord, Stamp
from napari_histo_anomaly.schemes import sizes
from napari_histo_anomaly.schemes.sizes import SizeClass
from napari_histo_anomaly.shape_field import Shape

Call = Literal["tumour", "benign", "immunostain"]
GRAVEST_FIRST: tuple[Call | None, ...] = ("tumour", "immunostain", None, "benign")
DepositSite = Literal["extension", "beside", "nodule", "vessel"]
DRAWN: Final = "drawn"
"""The source of a lesion that the user drew."""


def kind_of(source: MapName) -> MapKind:
    """Give the kind of map that a verdict's source names. A drawn lesion counts as a finding of the detector."""
    return MAP_KINDS.get(source, DETECTOR)


class SectionCells(Record):
    """The user's word on how many tumour cells a section of a node holds in all."""

    cells: int
    summed: int
    """What its findings' counts added up to at the time."""


class Verdict(ShapeRecord):
    """A place on the slide that the user has judged, drawn, edited or written a note on."""

    kind = "verdict"

    id: str
    labels: tuple[str, ...] = ()
    """Its label in the list, followed by those of any verdicts that it has replaced."""
    call: Call | None
    source: MapName
    model: str = ""
    score: float | None = None

    point: Shape
    outline: Shape
    covers: Shape
    """What the model had marked. The verdict applies to this too, however its outline is corrected."""
    size_mm: float
    area_mm2: float
    measured_mpp: float
    size_error_um: tuple[float, float] = (0, 0)
    """How much smaller, and how much larger, the deposit may really be."""
    size_accepted: bool = False
    accepted_mm: float | None = None
    """The size of its whole deposit when the user accepted that."""
    measured_on: str = ""
    """The immunostain whose size the user has taken for it."""
    is_provisional: bool = False
    """Whether its outline is from a scan that had not ended."""
    provisional_mm: float | None = None
    """Its size from that time, if the finished scan gives another or none."""
    is_unmarked: bool = False
    """Whether the finished scan marks nothing there."""
    ruler: Shape | None = None
    """The line that the user measured its size with."""
    cell_count: int | None = None
    is_count_estimated: bool = False
    section_cells: SectionCells | None = None
    settled_on: str = ""
    """The immunostain on which the user reached it, if it had waited for one."""
    edited: bool = False
    """Whether the user has set its outline or size."""
    override: SizeClass | None = None
    placement: DepositSite | None = None
    """What the user says it is, if it does not simply lie in one node."""
    extends: Shape | None = None
    """A point in the node that it extends from or lies beside. Unlike a number, it outlasts merging nodes."""

    reason: str = ""
    note: str = ""
    reviewer: str
    """Who gave its call. Only a new call changes this and `at`."""
    at: datetime
    accepted: Stamp | None = None
    """Who accepted its size, and when, if that was recorded."""
    corrected: Stamp | None = None
    """Who last set its outline, size, class, cells or place."""

    _upgrade = model_validator(mode="before")(with_todays_fields)

    @property
    def is_users_size(self) -> bool:
        """Whether the user has drawn or measured it. Splitting or merging leaves the model's outline, and its error."""
        return self.edited and not any(self.size_error_um)

    @property
    def awaits_scan(self) -> bool:
        """Whether it is to be measured again when the scan ends."""
        return self.is_provisional and not self.is_users_size

    @property
    def size_class(self) -> SizeClass:
        """The class that the user has chosen, or else that of its size."""
        return self.override or sizes.size_class(self.size_mm)

    @property
    def body(self) -> BaseGeometry:
        """The shape that its size is measured on. Of scattered stained cells, that is the largest cluster."""
        return self.outline if self.edited or self.cell_count is None else piece_at(self.outline, self.point)

    @property
    def rescale(self) -> float:
        """What its size would be multiplied by, if it were measured under today's pixel size."""
        return self.pixel_size.mpp / self.measured_mpp

    @property
    def needs_measuring(self) -> bool:
        """Whether it is tumour that was measured at another pixel size."""
        return self.call == "tumour" and abs(self.rescale - 1) > 0.005
