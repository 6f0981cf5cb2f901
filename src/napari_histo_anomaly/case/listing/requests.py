"""The one list of what the laboratory has been asked for: immunostains and rescans."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.case.layout import natural_order
from napari_histo_anomaly.case.listing import current_rows
from napari_histo_anomaly.tables import write_csv


class Request(NamedTuple):
    """An immunostain of a block, or a rescan of a slide. It stands until its findings or regions are settled."""

    key: str
    """The key of its case's row."""
    case: str
    block: str
    slide: str
    fingerprint: str
    kind: str
    """Either "immunostain" or "rescan"."""
    about: str
    """What it is for, such as "finding 2, finding 5"."""

    @property
    def text(self) -> str:
        block = f", block {self.block}" if self.block else ""
        return f"{self.case}{block}: {self.kind} for {self.about} of {self.slide}"


def requests() -> list[Request]:
    """List all open requests, by case and block. Cases that have changed are staged first, which takes a moment."""
    rows = sorted(current_rows(), key=lambda row: natural_order(row.title))
    return [Request(row.key, row.title, *asked) for row in rows for asked in row.asked]


def write_requests(asked: Iterable[Request], path: Path) -> None:
    """Write a table for the laboratory."""
    lines = ((each.case, each.block, each.kind, each.slide, each.about) for each in asked)
    write_csv(path, ("case", "block", "request", "seen_on", "for"), lines)
