"""A report as plain data, from which each of its forms is rendered."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Facts = Mapping[str, str]
"""What a recipient may act on, by its title, such as {"Stage": "pN1a"}. Two versions are compared by these."""


@dataclass(frozen=True)
class Heading:
    """The title of what follows."""

    text: str
    is_minor: bool = False


@dataclass(frozen=True)
class Paragraph:
    """Running text. One that is "typed" is all the user's, with their line breaks and in their script's direction."""

    text: str
    style: Literal["plain", "strong", "small", "typed"] = "plain"


@dataclass(frozen=True)
class Points:
    """A list of sentences."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Notice:
    """Something that the recipient must not miss."""

    title: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Headline:
    """The case's result, in large type."""

    category: str
    unseen: str
    tally: str
    basis: str


@dataclass(frozen=True)
class LabelledRow:
    """A line of a table, such as a node and its result."""

    label: str
    value: str
    stands_out: bool = False


@dataclass(frozen=True)
class RowGroup:
    """Rows that belong together, such as a block's nodes. The title and the aside are about them all."""

    rows: tuple[LabelledRow, ...]
    title: str = ""
    aside: str = ""


@dataclass(frozen=True)
class Table:
    """Labels with their values."""

    groups: tuple[RowGroup, ...]


@dataclass(frozen=True)
class Figure:
    """One or more JPEG pictures side by side, over one caption."""

    pictures: tuple[bytes, ...]
    caption: str


@dataclass(frozen=True)
class Gallery:
    """Figures, two to a row, with a note on any that are left out. Plain text has none of it."""

    title: str
    figures: tuple[Figure, ...]
    note: str = ""


ReportElement = Heading | Paragraph | Points | Notice | Headline | Table | Gallery
"""Anything that a report's body or appendix is made of. The templates know each by its lower-cased class name."""


@dataclass(frozen=True)
class AmendmentDetails:
    """Why a signed report is replaced, and what that one said."""

    reason: str
    replaced_at: datetime
    """When the version that it replaces was signed."""
    replaced_facts: Facts


@dataclass(frozen=True)
class Issue:
    """Which version of a case's report this is. It is a draft unless it has a signer."""

    at: datetime
    version: int = 1
    signer: str = ""
    amendment: AmendmentDetails | None = None


@dataclass(frozen=True)
class Report:
    """All the words and pictures of a case's report. It holds no live object, and nothing in it changes."""

    title: str
    """The title, which names the case on every page."""
    status: str
    """The status on every page, such as "Draft, not signed" or "Amended report, version 2"."""
    is_draft: bool
    intended_use: str
    at: datetime
    body: tuple[ReportElement, ...]
    appendix: tuple[ReportElement, ...]
    """The audit appendix, which is empty unless it was asked for."""
