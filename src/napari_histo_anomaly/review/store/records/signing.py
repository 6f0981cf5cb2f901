"""The signed versions of a case's report, and the refusal of changes while one stands."""

from datetime import datetime
from typing import Literal

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review.store.records.base import Record

CASE_SUBJECT = "case "
"""With a case's key, the subject of that case's entries."""
LEVELS_SUBJECT = "levels "
"""With a slide's fingerprint, the subject of what ties its sections to those of other slides."""

SignedStatus = Literal["signed", "amended", "being amended"]


class SignedError(HistoError):
    """A change was refused, because its case is signed. `case` is the key of the case to amend."""

    def __init__(self, message: str, case: str = "") -> None:
        super().__init__(message)
        self.case = case


class SignedSlide(Record):
    """A slide as it was when its case was signed."""

    fingerprint: str
    name: str
    pixel_size: PixelSize | None
    """None if it had never been opened, like many a control."""
    models: tuple[str, ...]
    """The name and identity of each model whose scan was in use."""


class SignedVersion(Record):
    """One signed version of a report. Its documents are stored beside it."""

    number: int
    signer: str
    at: datetime
    title: str
    """The case's accession, or the name of its only slide."""
    category: str
    result: str
    """The category with its counts, for a list."""
    positive_nodes: int
    reason: str
    """Why the version before it was amended."""
    changes: tuple[str, ...]
    """What differs from the version before it."""
    slides: tuple[SignedSlide, ...]
    documents: dict[str, str]
    """Each one's SHA-256, by its name."""


class Amendment(Record):
    """A reader's reopening of a signed case, with the reason."""

    reason: str
    reviewer: str
    at: datetime


class Signing(Record):
    """All signed versions of a case, the oldest first, and the amendment that is under way."""

    kind = "signing"

    versions: tuple[SignedVersion, ...] = ()
    amendment: Amendment | None = None

    @property
    def latest(self) -> SignedVersion | None:
        return self.versions[-1] if self.versions else None

    @property
    def standing(self) -> SignedVersion | None:
        """The version that is the case's report now. While there is one, the case cannot be changed."""
        return None if self.amendment else self.latest

    @property
    def next_number(self) -> int:
        return len(self.versions) + 1

    @property
    def status(self) -> SignedStatus | None:
        """None if the case was never signed."""
        if not self.versions:
            return None
        return "being amended" if self.amendment else "amended" if len(self.versions) > 1 else "signed"

    def refuse_changes(self, case_key: str) -> None:
        """Raise a `SignedError` if a signed version stands."""
        if signed := self.standing:
            raise SignedError(
                f"{signed.title} is signed (version {signed.number}, by {signed.signer}), so nothing was changed. "
                "To change it, choose Amend in the window and give a reason.",
                case_key,
            )
