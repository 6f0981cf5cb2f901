"""A case as the laboratory knows it: an accession has parts, a part has blocks, and a block has slides."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AfterValidator, Field

from napari_histo_anomaly.address import Address, name_of
from napari_histo_anomaly.case.gross import MAX_GROSS_CHARACTERS, Gross, read_gross
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.store.records import Record, StoredAddress
from napari_histo_anomaly.schemes import Procedure
from napari_histo_anomaly.storage import folded

MAX_NAME_CHARACTERS = 200
MAX_SLIDES = 1000
"""The most slides that one case can have."""
AWAITED = "awaited "
"""The beginning of the fingerprint that stands in for that of a slide whose file could not be opened."""

Role = Literal["node", "not a node", "control"]
ROLES: tuple[Role, ...] = get_args(Role)
Side = Literal["", "left", "right"]
SIDES: tuple[Side, ...] = get_args(Side)
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), AfterValidator(lambda text: " ".join(text.split()))]


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where one slide belongs: a row of the table that confirms cases.

    An empty part or block is one that is not known. The fields that may be None are about the slide's part, block or
    case, and None leaves what is stored there as it is.
    """

    case: str
    part: str = ""
    block: str = ""
    level: str = ""
    stain: str = ""
    """The stain as the laboratory names it, such as "H&E", "AE1/AE3" or "CD3". If it is empty, the colours tell."""
    role: Role = "node"
    path: Address
    site: str | None = None
    side: Side | None = None
    sentinel: bool | None = None
    gross: str | None = None
    scheme: str | None = None
    fingerprint: str = ""
    """The slide's fingerprint. If it is empty, the file is opened to find it."""


class CaseSlide(Record):
    """A slide in a block. It need not have been scanned or opened yet."""

    fingerprint: str
    path: StoredAddress
    level: Name = ""
    stain: Name = ""
    role: Role = "node"
    predates_blocks: bool = False
    """Whether it joined a case before cases had blocks."""
    tumour_left_out: tuple[str, ...] = ()
    """The ids of the tumour verdicts on it that the user has agreed not to count, since it is no node."""

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def is_awaited(self) -> bool:
        """Whether its file was missing or unreadable when it was placed."""
        return self.fingerprint.startswith(AWAITED)


class Count(Record):
    """The user's word on how many nodes, or separate nodules, a block holds."""

    of: Literal["nodes", "nodules"]
    number: int
    has_one_positive: bool = False
    """Whether the tumour on several sections is all in one node."""
    basis: str
    """A digest of what was stated and found at the time. The count lapses when that changes."""


class Block(Record):
    """A paraffin block. Its slides are levels of the same tissue, unless it has no name and so is not known."""

    name: Name = ""
    gross: str = Field(default="", max_length=MAX_GROSS_CHARACTERS)
    """The gross description, as it was typed."""
    slides: tuple[CaseSlide, ...] = ()
    counts: tuple[Count, ...] = ()

    @property
    def stated(self) -> Gross | None:
        """What the gross description says, or None if there is none or it is not understood."""
        return read_gross(self.gross, self.name)


class Part(Record):
    """A specimen: what came to the laboratory in one container."""

    name: Name = ""
    site: Name = ""
    side: Side = ""
    is_side_unspecified: bool = False
    """Whether the reader has said that the laboratory was told no side. A `side` outranks it."""
    sentinel: bool | None = None
    """Whether its nodes are sentinel nodes, or None if that is not stated."""
    blocks: tuple[Block, ...] = ()


class Place(NamedTuple):
    """A slide with the block and the part that it is in."""

    part: Part
    block: Block
    slide: CaseSlide


class CaseRecord(Record):
    """All that is stated about a case. A slide that is in no case has one of its own, without an accession."""

    kind = "case"

    key: str = ""
    """The key that it is stored under. It is empty until the case is stored."""
    accession: Name = ""
    parts: tuple[Part, ...] = ()
    procedure: Procedure = Procedure()

    @classmethod
    def of_loose_slide(cls, fingerprint: str, path: Address) -> CaseRecord:
        """Make the case of a slide that is in none, and of which nothing is stated."""
        return cls(parts=(Part(blocks=(Block(slides=(CaseSlide(fingerprint=fingerprint, path=path),)),)),))

    @property
    def title(self) -> str:
        """Its accession, or else the name of its slide."""
        return self.accession or next((slide.name for slide in self.slides), "")

    def places(self) -> Iterator[Place]:
        """Yield each slide with its part and block, in the order of the tray: by part, block and level."""
        return (Place(part, block, slide) for part in self.parts for block in part.blocks for slide in block.slides)

    def place_of(self, fingerprint: str) -> Place | None:
        return next((each for each in self.places() if each.slide.fingerprint == fingerprint), None)

    def block_mates(self, fingerprint: str) -> list[CaseSlide]:
        """List the slides that a slide is compared with: those of its block that hold nodes, and itself."""
        slides = place.block.slides if (place := self.place_of(fingerprint)) else ()
        return [each for each in slides if each.role == "node" or each.fingerprint == fingerprint]

    @property
    def slides(self) -> list[CaseSlide]:
        return [place.slide for place in self.places()]

    def placements(self) -> list[Placement]:
        """List a row for each slide, with all that is stated of its block, part and case."""
        return [
            Placement(
                case=self.accession,
                part=part.name,
                block=block.name,
                level=slide.level,
                stain=slide.stain,
                role=slide.role,
                path=slide.path,
                site=part.site,
                side=part.side,
                sentinel=part.sentinel,
                gross=block.gross,
                scheme=self.procedure.scheme,
                fingerprint=slide.fingerprint,
            )
            for part, block, slide in self.places()
        ]

    def title_of(self, part: Part, block: Block) -> str:
        """Return a block's name, after its part's if another part has a block of that name. It may be empty."""
        is_shared = any(each.name == block.name for other in self.parts if other is not part for each in other.blocks)
        return f"{part.name} {block.name}".strip() if is_shared else block.name


def accession_key(accession: str) -> str:
    """Return an accession as it is compared: in any letter case, and with any spacing."""
    return folded(" ".join(accession.split()))


def checked_accession(accession: str) -> str:
    """Return an accession with tidy spacing, or refuse one that is empty or too long."""
    if not (accession := " ".join(accession.split())):
        raise DataError("A case needs a name, such as its accession number.")
    if len(accession) > MAX_NAME_CHARACTERS:
        raise DataError(f"A case's name has at most {MAX_NAME_CHARACTERS} characters.")
    return accession


def natural_order(name: str) -> list[str]:
    """Return a key that sorts "A2" before "A10"."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name.casefold())]
