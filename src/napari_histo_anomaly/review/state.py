"""How one slide's review stands at one moment. Nothing in it changes, so any thread may read it without a lock."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.review.deposits import Deposit, Largest
from napari_histo_anomaly.review.maps.recorded import RecordedScan
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.maps.to_clear import RegionToClear
from napari_histo_anomaly.review.maps.unseen import Unseen
from napari_histo_anomaly.review.maps.whole_nodes import WholeNode, findings_of
from napari_histo_anomaly.review.queue.contradictions import contradictions
from napari_histo_anomaly.review.queue.items import Item, ListGroup
from napari_histo_anomaly.review.steps import Step
from napari_histo_anomaly.review.store.records import (
    Dismissal,
    NodeAnswer,
    NodeStatement,
    Remark,
    ReportPicture,
    Section,
    SlideInfo,
    Staining,
    kind_of,
)
from napari_histo_anomaly.review.wording import count, hiding_text
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.schemes import Scheme, SizeClass, largest_class


@dataclass(frozen=True, eq=False)
class ReviewState:
    """All that one slide's review shows at one moment: its maps, list, deposits, nodes and open work."""

    info: SlideInfo
    staining: Staining
    maps: Mapping[MapName, MapSnapshot]
    quality_map: SlideMap | None
    other_scans: tuple[RecordedScan, ...]
    """The scans by other models or at other pixel sizes, which the user can set aside."""
    running_scans: frozenset[str]
    """The names of the scores whose scan has not ended. They begin the keys of their findings."""
    dismissals: tuple[Dismissal, ...]
    """The scans that the user has set aside while they had findings open."""
    unseen: Unseen
    needs_rescan: bool
    """Whether the slide now shows tissue that its scan did not see."""
    has_lapsed_marks: bool
    """Whether its nodes were marked as examined when less of its file was read than now."""
    regions_to_clear: tuple[RegionToClear, ...]
    """The doubtful regions that the user has to answer, or has answered."""
    sections: tuple[Section, ...]
    counting_rules: int | None
    """The version of the rules under which the user last changed the nodes, or None while they are only proposed."""
    whole_nodes: tuple[WholeNode, ...]
    """Each section as a whole, with its unfamiliar share."""
    node_answers: Mapping[str, NodeAnswer]
    """All that the user has said of whole nodes, also of those that they have removed since."""
    deposits: tuple[Deposit, ...]
    scheme: Scheme
    """The staging scheme of its case, once the case has told it."""
    largest: Mapping[int, Largest]
    """For each section of a positive node, by its number: the largest deposit on any of the node's levels."""
    statements: Mapping[int, NodeStatement]
    """The user's "no extranodal extension, and nothing larger", by the number of each section for which it holds."""
    pictures: Mapping[str, ReportPicture]
    hidden: tuple[Item, ...]
    """The findings without a verdict that a raised threshold or minimum size keeps off the list."""
    hides_models: bool = False
    """Whether it belongs to a reading without the models' marks. It then has no maps."""
    remarks: Mapping[str, Remark] = field(default_factory=dict)
    """The user's arrows and text."""
    items: tuple[Item, ...] = ()
    """Findings and verdicts, in the order of review."""
    folded: frozenset[ListGroup] = frozenset()
    """The parts of the list whose optional rows are folded away."""
    shown_items: tuple[Item, ...] = ()
    """The items that are not folded away."""
    selected: Item | None = None
    can_undo: bool = False
    can_redo: bool = False
    is_shared: bool = False
    """Whether another window or program has written on this slide since it was opened."""
    has_other_reader: bool = False
    """Whether another window or program has changed its verdicts or nodes since it was opened."""

    @property
    def criteria(self) -> dict[MapName, Criteria]:
        return {source: snapshot.criteria for source, snapshot in self.maps.items()}

    @cached_property
    def open_items(self) -> list[Item]:
        """The items that the stage waits for, also the hidden ones."""
        return [item for item in self.items + self.hidden if item.is_open]

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """What is left to do on this slide, in the order that takes the least work. Its case may add more."""
        info, to_examine = self.info, [each for each in self.sections if not each.examined]
        to_judge = [item for item in self.items if item.is_open and item.needs_verdict]
        unlike = [each for each in self.whole_nodes if each.is_open]
        rescans = [each for each in self.regions_to_clear if each.answer and each.is_open]
        # Once a positive node's outline is confirmed, most of its other findings need no verdict.
        positive = {} if self.scheme.unscreened else self.largest
        points = np.reshape([(i.x_um, i.y_um) for i in to_judge], (-1, 2))
        first = [
            each
            for each in to_examine
            if each.number in positive and not each.is_confirmed and shapely.contains_xy(each.outline, points).any()
        ]
        return (
            *([Step("stain", info)] if not self.staining.is_certain else []),
            *([Step("rescan", info)] if self.needs_rescan else []),
            *(Step("place", info, self.item_of(each)) for each in self.unplaced),
            *(Step("examine", info, section=each) for each in first),
            *(Step("judge", info, item) for item in to_judge),
            *(Step("unhide", info, item) for item in self.hidden if item.is_open),
            *(Step("clear", info, to_clear=each) for each in self.regions_to_clear if not each.answer),
            *(Step("unfamiliar", info, section=each.section, why=f"{each.share_text} unfamiliar") for each in unlike),
            *(Step("examine", info, section=each) for each in to_examine if each not in first),
            *(Step("unreadable", info, section=each) for each in (*self.sections, None) if self.unreadable_mm2(each)),
            *([Step("pixel size", info)] if self.disputed_mpp else []),
            *([Step("control", info)] if self.needs_control else []),
            *(Step("await rescan", info, to_clear=each) for each in rescans),
            *(Step("immunostain", info, item) for item in self.items if item.call == "immunostain"),
        )

    @property
    def shows_tumour(self) -> bool:
        """Whether its stain shows the scheme's tumour. Keratin does not show melanoma."""
        if self.staining.stain == "other":
            return not self.staining.named
        return self.staining.stain == "he" or self.scheme.is_shown_by(self.staining.antibody)

    @property
    def needs_control(self) -> bool:
        """Whether it is a negative immunostain, which may have failed. Stained tumour shows that it did not."""
        sources = (verdict.source for deposit in self.deposits for verdict in deposit.verdicts)
        has_stained = any(kind_of(source).stain == "immunostain" for source in sources)
        is_read = (self.was_scanned or any(each.examined for each in self.sections)) and not self.open_items
        is_negative = self.staining.stain == "immunostain" and self.shows_tumour and is_read and not has_stained
        return is_negative and not self.staining.control

    @cached_property
    def unplaced(self) -> list[Deposit]:
        """The deposits wholly or partly outside the nodes, of which the user has yet to say what they are."""
        return [each for each in self.deposits if each.place == "undecided"]

    @cached_property
    def contradictions(self) -> list[tuple[Item, Item]]:
        """The pairs of verdicts that give one finding two calls, the graver first."""
        return contradictions(self.items)

    @property
    def answers_outside_nodes(self) -> dict[str, NodeAnswer]:
        """The other findings in tissue that is no longer outlined as a node."""
        placed = {key for node in self.whole_nodes for key in node.answers}
        return {key: each for key, each in self.node_answers.items() if each.finding and key not in placed}

    @property
    def other_findings(self) -> list[str]:
        """What the user has found on this slide besides metastases, such as "Granulomas"."""
        return findings_of(self.node_answers.values())

    @property
    def was_scanned(self) -> bool:
        """Whether any model has ever scored any of it."""
        return self.unseen.was_scanned or bool(self.other_scans) or any(each.revision for each in self.maps.values())

    @property
    def disputed_mpp(self) -> float | None:
        """The pixel size of a later scan, if it would change the size of a confirmed deposit."""
        disputing = (scan.record.pixel_size for scan in self.other_scans if scan.record.disputes_pixel_size)
        return next((each.mpp for each in disputing if self.deposits and each != self.info.pixel_size), None)

    @property
    def can_set_aside(self) -> bool:
        """Whether another scan has left findings open or disputes the pixel size, so that setting it aside helps."""
        is_left_open = any(item.group == "earlier" for item in self.items)
        return bool(self.other_scans) and (is_left_open or self.disputed_mpp is not None)

    @property
    def caveats(self) -> list[str]:
        """Why an empty list may mean nothing, or a size may be wrong."""
        caveats = self.caveats_for(None)
        if not self.staining.is_certain:
            caveats.append(self.staining.caveat)
        if not self.shows_tumour:
            tumour = self.scheme.tumour or "tumour"
            caveats.append(f"This stain clears nothing: it is not named as a marker of {tumour}.")
        if self.needs_control:
            caveats.append("A failed stain looks negative, and this immunostain's control has not been confirmed.")
        if self.needs_rescan or self.has_lapsed_marks:
            work = "Scan it again, and examine its nodes" if self.needs_rescan else "Examine its nodes again"
            caveats.append(
                "This file is now read more fully than before: a further region or focal plane, its true brightness, "
                f"or data that it has lost. Its verdicts are kept. {work}."
            )
        if doubts := self.unseen.doubts:
            regions = (each.region for each in self.regions_to_clear if each.is_open)
            caveats += [doubts.warning(each) for each in regions if each.is_whole_slide]
        if mpp := self.disputed_mpp:
            caveats.append(
                f"This slide was scanned again at {mpp:.4g} µm/px, but its deposits are measured at "
                f"{self.info.pixel_size.mpp:.4g}. Change its pixel size, or set that scan aside."
            )
        return caveats

    @property
    def doubt_warnings(self) -> list[str]:
        """A warning that tumour could be hidden in the regions that are still to clear, if there are any."""
        regions = [each.region for each in self.regions_to_clear if each.is_open and not each.region.is_whole_slide]
        return [f"{hiding_text(regions)} Look there yourself, or ask for a rescan."] if regions else []

    def notices_among(self, title_of: Callable[[Section], str]) -> list[str]:
        """List what to show above the list besides the caveats, with the names that its case gives the sections."""
        number = sum(item.is_open for item in self.hidden)
        hidden = f"Your threshold or minimum size keeps {count(number, 'open finding')} off the list."
        shared = "Another window or program is working on this slide too. Verdicts from both are kept."
        titles = " and ".join(title_of(each.section) for each in self.whole_nodes if each.is_open)
        unlike = f"Much of {titles} is unlike a healthy node."
        texts = (unlike, titles), (hidden, number), (shared, self.has_other_reader)
        notices = [text for text, applies in texts if applies]
        unscreened = f"The detector has not learnt {self.scheme.tumour}, so it clears nothing."
        return [unscreened, *notices] if self.scheme.unscreened else notices

    def whole_node(self, section: Section) -> WholeNode:
        """Return the section of this number as it is now, as a whole. Raise a DataError if it is gone."""
        for each in self.whole_nodes:
            if each.section.number == section.number:
                return each
        raise DataError("That node is no longer on this slide. Choose another node.")

    def unscored(self) -> BaseGeometry:
        """Outline the tissue that the caveats apply to, in micrometres."""
        whole_slide = shapely.box(0, 0, *self.info.size_um)
        return whole_slide if self.disputed_mpp else self.unseen.outline(whole_slide)

    def caveats_for(self, section: Section | None) -> list[str]:
        """List what the models have not seen, to tell the user before they mark this node as examined."""
        return [*([] if self.hides_models else self.unseen.caveats(section)), *self.info.unread_parts]

    def unreadable_mm2(self, section: Section | None) -> float:
        """Return the unreadable tissue of a node, or with None away from every node, that still holds up the stage."""
        return self.unseen.unexamined_mm2(section)

    def size_class_in(self, section: Section) -> SizeClass | None:
        """Return the highest class of the deposits in a section, or None if it has none."""
        shares = (share for deposit in self.deposits for share in deposit.shares)
        return largest_class(share.size_class for share in shares if share.section.number == section.number)

    def is_provisional(self, item: Item) -> bool:
        """Return whether a finding's outline may yet change: its scan still runs, or has moved on since."""
        is_running = any(item.key.startswith(f"{name} ") for name in self.running_scans)
        return item.kind.finds_tumour and (is_running or item.subject not in self._findings)

    def label_of(self, deposit: Deposit) -> str:
        """Join the labels of a deposit's parts, as in "2 + 5"."""
        return " + ".join(self._judged[verdict.id].label for verdict in deposit.verdicts)

    def item_of(self, deposit: Deposit) -> Item:
        """Return the row of a deposit's largest part."""
        return self._judged[deposit.verdicts[0].id]

    @cached_property
    def _findings(self) -> set[object]:
        return {item.subject for item in self.items + self.hidden if not item.verdict}

    @cached_property
    def _judged(self) -> dict[str, Item]:
        return {item.key: item for item in self.items if item.verdict}
