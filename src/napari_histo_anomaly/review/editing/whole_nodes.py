"""The user's word on a node as a whole: that they have looked at it, and any other finding in it."""

from collections.abc import Sequence

import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.findings.familiarity import Familiarity
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.editing.editor import Editor, ReviewAccess
from napari_histo_anomaly.review.maps.whole_nodes import WholeNode, list_whole_nodes
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import OTHER_TITLES, NodeAnswer, OtherKind, Section


class WholeNodes(Editor):
    """Stores and takes back answers to "Much of this node is unlike a healthy node". Any node may be given one."""

    def __init__(self, review: ReviewAccess) -> None:
        super().__init__(review)
        self._listed: tuple[object, tuple[WholeNode, ...]] = None, ()

    def answer(self, section: Section, finding: OtherKind | None = None, text: str = "") -> None:
        """State that the node was looked at, with any other finding. Its earlier findings stay."""
        text = " ".join(text.split())
        if finding not in (None, *OTHER_TITLES):
            raise DataError(f'There is no other finding "{finding}". Choose from: {", ".join(OTHER_TITLES)}.')
        if finding == "other" and not text:
            raise DataError("Say in a few words what the other finding is.")
        with self._editing() as state:
            answer = NodeAnswer(
                outline=state.whole_node(section).section.outline,
                pixel_size=self._info.pixel_size,
                finding=finding or ("other" if text else None),
                text=text,
                reviewer=self._store.reviewer,
                at=now(),
            )
            self._add(answer)

    def withdraw(self, section: Section | None) -> None:
        """Take back all that was said of a node or, with None, of tissue that is no longer outlined as one."""
        with self._editing() as state:
            node = state.whole_node(section) if section else None
            if not (answers := node.answers if node else state.answers_outside_nodes):
                raise DataError("There is no answer to take back there.")
            changes: dict = {(NodeAnswer, key): None for key in answers}
            self._commit(changes | (_left_to_others(node, state) if node else {}))

    # The review calls these two, with its lock held.

    def answers(self) -> dict[str, NodeAnswer]:
        """Return the stored answers by their keys, the oldest first."""
        stored = sorted(self._store.all(NodeAnswer).items(), key=lambda pair: (pair[1].at, pair[1].finding_text))
        return {key: each.at_pixel_size(self._info.pixel_size) for key, each in stored}

    def listed(
        self,
        familiarity: Familiarity | None,
        doubts: Doubts | None,
        sections: Sequence[Section],
        deposits: Sequence[Deposit],
    ) -> tuple[WholeNode, ...]:
        """Judge each section as a whole. The result is kept until anything that it rests on changes."""
        answers = self.answers()
        if self._listed[0] != (inputs := (familiarity, doubts, sections, deposits, answers)):
            solid = familiarity.of_solid_tissue(doubts) if familiarity else None
            self._listed = inputs, list_whole_nodes(solid, sections, deposits, answers)
        return self._listed[1]


def _left_to_others(node: WholeNode, state: ReviewState) -> dict:
    """Return the changes that keep a withdrawn answer for the other pieces of a node that was split since."""
    changes = {}
    for key, answer in node.answers.items():
        others = [each.section.outline for each in state.whole_nodes if each is not node and key in each.answers]
        if rest := shapely.union_all(others) - node.section.outline:
            pieces = [each for each in shapely.get_parts(rest & answer.outline) if each.area]
            changes[NodeAnswer, key] = answer.with_changes(outline=shapely.union_all(pieces)) if pieces else None
    return changes
