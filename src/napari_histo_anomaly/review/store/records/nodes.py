"""The sections of lymph nodes on a slide, and what a reader has said of each as a whole."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import Field

from napari_histo_anomaly.review.store.records.base import Record, ShapeRecord
from napari_histo_anomaly.shape_field import Shape

COUNTING_RULES = 2
"""The version of the rules by which named sections count as one node."""
OtherKind = Literal["lymphoma", "granulomas", "other"]
OTHER_TITLES: dict[OtherKind, str] = {"lymphoma": "Lymphoma suspected", "granulomas": "Granulomas", "other": "Other"}


class Examination(Record):
    """A reader's statement that they have examined a node, or an immunostain's control."""

    reviewer: str
    at: datetime
    caveats: tuple[str, ...]
    """What the user was told about unscanned or unfamiliar tissue."""
    seen: dict[int, float] = Field(default_factory=dict)
    """For some magnifications, the share of the node that had been on screen at that one or higher."""
    holds_node: bool = False
    """Whether the user said of a stand-in that its slide holds a node."""


class Section(ShapeRecord):
    """The part of a lymph node that lies on one slide. A case's sections with the same name are one node."""

    number: int
    outline: Shape
    name: str = ""
    examined: Examination | None = None
    is_drawn: bool = False
    level: str = ""
    sentinel: bool | None = None
    """None follows what is stated about the case's procedure."""

    @property
    def is_confirmed(self) -> bool:
        """Whether the user has vouched for its outline, by drawing it or by marking the node as examined."""
        return self.is_drawn or self.examined is not None

    @property
    def is_stand_in(self) -> bool:
        """Whether it is the whole slide, on which no node could be outlined. It may be a node, or only fat."""
        right, bottom = self.outline.bounds[2:]
        return not self.is_drawn and self.outline.area >= 0.999 * right * bottom

    @property
    def may_be_only_fat(self) -> bool:
        """Whether it is a stand-in, and the user has not said that its slide holds a node."""
        return self.is_stand_in and not (self.examined and self.examined.holds_node)

    @property
    def title(self) -> str:
        return self.name or f"Node {self.number}"


class Sections(Record):
    """All sections of nodes on one slide, once the user has marked or corrected any."""

    kind = "nodes"

    sections: tuple[Section, ...]
    rules: int = 1
    """The value of `COUNTING_RULES` when the user last changed them."""
    edition: str = ""
    """The `Slide.edition` on which they were outlined and examined."""


class ProposedNodes(Sections):
    """The nodes as they were proposed, which stand until the user marks or corrects one."""

    kind = "proposal"

    is_checked: bool = False
    """Whether the quality check has kept labels and marks on the glass out of it."""


class NodeStatement(ShapeRecord):
    """The user's word that a positive node has no extranodal extension, and nothing larger than what is confirmed.

    It is about one section's tissue, and holds only while its node has a deposit as large as `largest_mm`.
    """

    kind = "nothing larger"

    outline: Shape
    largest_mm: float
    edition: str = ""
    """The `Slide.edition` that the user saw."""
    reviewer: str
    at: datetime


class NodeAnswer(ShapeRecord):
    """The user's answer on a node as a whole. It belongs to the tissue, and so outlasts merging and splitting."""

    kind = "whole node"

    outline: Shape
    finding: OtherKind | None = None
    """What it shows besides any metastasis. The stage does not count it."""
    text: str = ""
    reviewer: str
    at: datetime

    @property
    def finding_text(self) -> str:
        """The other finding in words, such as "Granulomas" and the user's own text. It is empty if there is none."""
        if self.finding in (None, "other"):
            return self.text
        return ": ".join(filter(None, (OTHER_TITLES[self.finding], self.text)))
