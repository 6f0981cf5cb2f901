"""One row of the list of cases."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from napari_histo_anomaly.case.case import Case
from napari_histo_anomaly.case.layout import natural_order
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.store.readers import is_same_reader
from napari_histo_anomaly.review.store.records import SignedStatus
from napari_histo_anomaly.storage import folded

Status = Literal[
    "signed, new work",
    "being amended",
    "to read",
    "scanning",
    "awaiting a stain",
    "second reading",
    "read",
    "signed",
    "amended",
    "checking",
]
"""How a case stands. It is "checking" from when it changes until it has been staged again."""
STATUSES: tuple[Status, ...] = get_args(Status)


class Asked(NamedTuple):
    """An immunostain or a rescan that a slide waits for."""

    block: str
    slide: str
    fingerprint: str
    kind: str
    about: str


class BlindReader(NamedTuple):
    """Somebody who has ended a blind reading of a case."""

    name: str
    hides_models: bool


@dataclass(frozen=True)
class CaseRow:
    """How one case stands, in the few words that a list shows."""

    key: str
    """The case's key or, for a slide in no case, its fingerprint."""
    title: str
    """The accession, or the name of a slide in no case."""
    added: datetime
    fingerprints: tuple[str, ...]
    version: str
    """A text that changes with anything that the stage depends on."""
    status: Status = "checking"
    open_work: str = ""
    open_count: int = 0
    result: str = ""
    """The result of the last signed version. Without one, it is empty until the case is read or has a positive node."""
    positive_nodes: int = 0
    unscanned: tuple[str, ...] = ()
    """The fingerprints of the slides that a model has yet to scan."""
    asked: tuple[Asked, ...] = ()
    blind_readers: tuple[BlindReader, ...] = ()
    scan: str = ""
    """What a cohort's scan found on its most suspicious slide."""

    @property
    def slides(self) -> int:
        return len(self.fingerprints)

    @property
    def is_signed(self) -> bool:
        """Whether its result is that of a signed version."""
        return self.status in ("signed, new work", *get_args(SignedStatus))

    def case(self) -> Case:
        """Open the whole case, which changes nothing."""
        if case := Case.of_slide(self.key) if self.key in self.fingerprints else Case.with_key(self.key):
            return case
        raise DataError(f"{self.title} is no longer among the cases.")

    def for_blind_reader(self, name: str, hides_models: bool) -> "CaseRow":
        """Return the row without its result and open work. Its status says only if this reader has read it this way."""
        has_read = any(
            is_same_reader(each.name, name) and each.hides_models == hides_models for each in self.blind_readers
        )
        status: Status = "checking" if self.status == "checking" else "read" if has_read else "to read"
        return replace(self, status=status, open_work="", open_count=0, result="", positive_nodes=0, scan="")

    def matches(self, search: str) -> bool:
        """Return whether the row has every word of a search. Letter case and an accession's signs do not matter."""
        text = folded(" ".join((self.title, self.status, self.open_work, self.result, self.scan)))
        text += f" {_letters(self.title)} {self.added.astimezone():%Y-%m-%d}" + " signed" * self.is_signed
        return all(word in text or (_letters(word) or word) in _letters(self.title) for word in folded(search).split())

    def sort_key(self, column: str) -> Any:
        """Return a key that orders rows by one field: statuses as in `STATUSES`, and results from the least grave."""
        if column == "result":
            category = re.search(r"pN(\d)", self.result)
            return (
                bool(self.result),
                int(category[1]) if category else 0,
                self.positive_nodes,
                "pN1a" in self.result,
                self.result,
            )
        keys = {"status": STATUSES.index(self.status), "open_work": self.open_count}
        value = keys[column] if column in keys else getattr(self, column)
        return natural_order(value) if isinstance(value, str) else value


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", folded(text))
