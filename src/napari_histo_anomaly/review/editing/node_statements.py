"""Saying of a positive node that it has no extranodal extension and nothing larger, which spares its findings."""

from collections.abc import Mapping, Sequence

import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.deposits import Deposit, Largest
from napari_histo_anomaly.review.editing.editor import Editor, NodeError
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import NodeStatement, Section
from napari_histo_anomaly.schemes import size_text

# An outline moves by less than this when it is cut, or converted to another pixel size.
_SAME_OUTLINE_UM = 1


class NodeStatements(Editor):
    """Stores a slide's statements of "no extranodal extension, and nothing larger", and says which still hold."""

    def state(self, section: Section) -> None:
        """Say that this section shows no extension, and no deposit larger than its node's largest."""
        with self._editing() as state:
            if (largest := state.largest.get(section.number)) is None:
                raise NodeError("{node} has no confirmed metastasis yet. Confirm its largest deposit first.", section)
            if _has_extension(section, state.deposits):
                raise NodeError("You have called a deposit an extension of {node}. Correct that first.", section)
            if larger := _larger_finding(state, section, largest):
                raise DataError(
                    f"Finding {larger.label} measures {size_text(larger.size_mm)}, which is more than the largest "
                    f"confirmed deposit's {size_text(largest.size_mm)}. Give it a verdict first."
                )
            statement = NodeStatement(
                pixel_size=self._info.pixel_size,
                outline=section.outline,
                largest_mm=largest.size_mm,
                edition=self._info.edition,
                reviewer=self._store.reviewer,
                at=now(),
            )
            self._add(statement)

    def withdraw(self, section: Section) -> None:
        with self._editing():
            keys = (key for key, each in self._stored().items() if _covers(each, section))
            self._commit({(NodeStatement, key): None for key in keys})

    def holding(
        self, sections: Sequence[Section], deposits: Sequence[Deposit], largest: Mapping[int, Largest]
    ) -> dict[int, NodeStatement]:
        """Return the statements whose basis still stands, by the number of their section."""
        stored = self._stored().values()
        return {
            section.number: each
            for section in sections
            for each in stored
            if section.number in largest
            and round(largest[section.number].size_mm, 3) >= round(each.largest_mm, 3)
            and _covers(each, section)
            and not _has_extension(section, deposits)
        }

    def _stored(self) -> dict[str, NodeStatement]:
        stored, info = self._store.all(NodeStatement).items(), self._info
        return {key: each.at_pixel_size(info.pixel_size) for key, each in stored if each.edition == info.edition}


def _larger_finding(state: ReviewState, section: Section, largest: Largest) -> Item | None:
    """Find the largest open finding in a section, if it is larger than the node's largest deposit."""
    inside = (each for each in state.open_items if shapely.contains_xy(section.outline, each.x_um, each.y_um))
    return max((each for each in inside if each.size_mm > largest.size_mm), key=lambda each: each.size_mm, default=None)


def _covers(statement: NodeStatement, section: Section) -> bool:
    """Return whether a statement's outline holds all of a section. A node that has grown needs another look."""
    return bool(statement.outline.buffer(_SAME_OUTLINE_UM).covers(section.outline))


def _has_extension(section: Section, deposits: Sequence[Deposit]) -> bool:
    return any(each.place == "extension" and each.shares[0].section.number == section.number for each in deposits)
