"""The lymph nodes on one slide, and the user's corrections to them."""

from collections.abc import Callable, Iterator, Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.journal import now
from napari_histo_anomaly.review.ledger import Changes, Ledger
from napari_histo_anomaly.review.node_proposal import propose_nodes
from napari_histo_anomaly.review.records import Examination, Proposal, Section, Sections
from napari_histo_anomaly.review.scans import Scans
from napari_histo_anomaly.review.shapes import Drawn, as_area, cut
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.slide import Slide

_SAME_GROUND = 0.02


class Nodes:
    """Iterates over the slide's sections. The first look proposes them from the tissue, which reads the slide."""

    def __init__(
        self, info: SlideInfo, slide: Slide | None, ledger: Ledger, scans: Scans, commit: Callable[[Changes], None]
    ) -> None:
        self._info, self._slide, self._ledger, self._scans, self._commit = info, slide, ledger, scans, commit
        self._proposal: Proposal | None = None

    def __iter__(self) -> Iterator[Section]:
        record = self._ledger.get(Sections) or self._proposed()
        return (each.under(self._info.pixel_size) for each in record.sections)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def are_stored(self) -> bool:
        """False while they are only a proposal."""
        return self._ledger.get(Sections) is not None

    def save(self) -> None:
        """Store the proposal, so that the slide has the same nodes once it is closed."""
        if self._proposal:
            self._ledger.overwrite({(Proposal, ""): self._proposal})

    def caveats(self, section: Section) -> list[str]:
        """What to tell the user before they mark this node as examined."""
        return self._scans.caveats(section.outline)

    def mark_examined(self, section: Section, examined: bool = True) -> list[str]:
        """Returns the caveats, which are stored with the mark and go into the report."""
        caveats = self.caveats(section) if examined else []
        mark = Examination(reviewer=self._ledger.reviewer, at=now(), caveats=tuple(caveats)) if examined else None
        self._replace([section], [self._latest(section).but(examined=mark)])
        return caveats

    def rename(self, section: Section, name: str) -> None:
        """Sections of a case that share a name count as one node, on whichever slides they lie."""
        self._replace([section], [self._latest(section).but(name=" ".join(name.split()))])

    def add(self, outline: Drawn) -> None:
        self._replace([], [self._new(self._free_number(), as_area(outline, self._info.size_um))])

    def remove(self, section: Section) -> None:
        self._replace([section], [])

    def reshape(self, section: Section, outline: Drawn) -> None:
        """A node that takes in new ground has to be examined again."""
        section, area = self._latest(section), as_area(outline, self._info.size_um)
        has_grown = area.difference(section.outline).area > _SAME_GROUND * area.area
        self._replace([section], [section.but(outline=area, examined=None if has_grown else section.examined)])

    def merge(self, sections: Sequence[Section]) -> None:
        sections = [self._latest(each) for each in sections]
        if len(sections) < 2:
            raise DataError("Choose at least two nodes to merge.")
        whole = sections[0].but(
            outline=shapely.union_all([each.outline for each in sections]),
            name=next((each.name for each in sections if each.name), ""),
            examined=sections[0].examined if all(each.examined for each in sections) else None,
        )
        self._replace(sections, [whole])

    def split(self, section: Section, line: Drawn) -> None:
        section, free = self._latest(section), self._free_number()
        largest, *others = cut(section.outline, line)
        pieces = [section.but(number=free + index, name="", outline=piece) for index, piece in enumerate(others)]
        self._replace([section], [section.but(outline=largest), *pieces])

    def _proposed(self) -> Proposal:
        stored = self._ledger.get(Proposal)
        if stored and stored.sections[0].pixel_size == self._info.pixel_size:
            return stored
        if self._slide and not self._proposal:
            self._proposal = self._numbered(propose_nodes(self._slide))
        return self._proposal or self._numbered([])

    def _numbered(self, outlines: Sequence[BaseGeometry]) -> Proposal:
        # With no proposal the whole slide is one node, so that there is always something to examine.
        outlines = outlines or [shapely.box(0, 0, *self._info.size_um)]
        return Proposal(sections=tuple(self._new(number, outline) for number, outline in enumerate(outlines, 1)))

    def _new(self, number: int, outline: BaseGeometry) -> Section:
        return Section(number=number, outline=outline, pixel_size=self._info.pixel_size)

    def _free_number(self) -> int:
        return max((each.number for each in self), default=0) + 1

    def _latest(self, section: Section) -> Section:
        for each in self:
            if each.number == section.number:
                return each
        raise DataError(f"{section.title} is no longer on this slide. Choose another node.")

    def _replace(self, old: Sequence[Section], new: Sequence[Section]) -> None:
        gone = {each.number for each in old}
        sections = sorted([*(each for each in self if each.number not in gone), *new], key=lambda each: each.number)
        self._commit({(Sections, ""): Sections(sections=tuple(sections))})
