"""What the user does to findings. Each method leaves its item selected, unless it says that it moves on."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import greatest_dimension_mm
from napari_histo_anomaly.review.deposits import NEAR_NODE_UM, Deposit, foci, may_be_separate
from napari_histo_anomaly.review.editing import verdict_changes as change
from napari_histo_anomaly.review.editing.editor import Editor, NodeError, ReviewAccess
from napari_histo_anomaly.review.editing.shapes import Drawn, as_area, cut, separate_foci
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.queue.labels import free_labels, free_numbers, labels_in_use
from napari_histo_anomaly.review.queue.review_queue import ReviewQueue
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import (
    DRAWN,
    Call,
    DepositSite,
    Dismissal,
    Section,
    SectionCells,
    Stamp,
    Verdict,
    kind_of,
)
from napari_histo_anomaly.review.store.remeasurement import as_measured
from napari_histo_anomaly.schemes import SizeClass, size_text


class GapError(DataError):
    """The question whether foci with a gap between them are one deposit, which only the user can answer."""

    def __init__(self, outlines: Sequence[BaseGeometry]) -> None:
        largest_mm = max(map(greatest_dimension_mm, outlines))
        across_mm = greatest_dimension_mm(shapely.union_all(outlines))
        super().__init__(
            f"There is a gap between these foci. Are they one contiguous deposit? As one, it measures "
            f"{size_text(across_mm)} across the gap. Apart, the largest measures {size_text(largest_mm)}."
        )


class Verdicts(Editor):
    """Gives, corrects and withdraws the verdicts on one slide. Each change is one step to undo."""

    def __init__(self, review: ReviewAccess, queue: ReviewQueue) -> None:
        super().__init__(review)
        self._queue = queue

    def judge(self, item: Item, call: Call, reason: str = "") -> Item | None:
        """Record a verdict and move on. Returns the item that is next, if any is left."""
        return self.judge_all([item], call, reason)

    def judge_all(self, items: Sequence[Item], call: Call, reason: str = "", settled_on: str = "") -> Item | None:
        """Give several items one verdict, as one step to undo, and move on."""
        with self._editing() as state:
            chosen = {item.key: item for item in items}
            others = [each.verdict for each in state.items if each.verdict and each.key not in chosen]
            new, outgrown = [], []
            for item in chosen.values():
                verdict = change.remeasured(self._latest(item, state))
                # A benign call comes back for review when its stain cannot bear it out, so repeating it is a new call.
                is_repeated = call == verdict.call and not (call == "benign" and item.returned)
                verdict = change.with_call(verdict, call, reason, settled_on or verdict.settled_on * is_repeated)
                replaced = [] if item.verdict else change.superseded_by(verdict, others)
                new.append(change.with_labels_of(verdict, replaced))
                outgrown += replaced
                self._queue.hand_over(item, verdict.id)
            self._save(new, outgrown, items[0])
            self._queue.reorder()
            return self._queue.move_on()

    def withdraw(self, item: Item) -> None:
        """Take back a verdict, which opens the finding again, or remove a drawn lesion."""
        with self._verdict_for(item) as (verdict, _):
            if verdict.source == DRAWN:
                self._save([], [verdict], item)
            elif verdict.call:
                self._save([change.with_call(verdict, None)], [], item)

    def adopt(self, theirs: Sequence[Verdict], own: Sequence[Verdict]) -> None:
        """Let another reading's verdicts on a place stand for this one's. Without any, the place is called benign."""
        with self._editing() as state:
            items = {item.key: item for item in state.items}
            if any(each.id not in items for each in own):
                raise DataError("That finding has just changed. Look at it again.")
            own = [self._latest(items[each.id], state) for each in own]
            if theirs and theirs[0].call == "tumour":  # a wide unfamiliar region around it stays benign
                own = [each for each in own if each.call != "benign" or kind_of(each.source).finds_tumour]
            theirs = [each.at_pixel_size(state.info.pixel_size) for each in theirs]
            self._save(change.adopted(theirs, own, _marked_under(own, state)), own, items[own[0].id] if own else None)

    def discard(self, verdicts: Sequence[Verdict]) -> None:
        """Remove verdicts on a finding that another verdict answers too."""
        with self._editing():
            self._save([], verdicts, None)

    def set_note(self, item: Item, note: str) -> None:
        with self._verdict_for(item) as (verdict, _):
            if note != verdict.note:
                self._save([verdict.with_changes(note=note)], [], item)

    def override(self, item: Item, size_class: SizeClass | None) -> None:
        """Set the size class, as for more than 200 cells within 0.2 mm. None goes back to the measured one."""
        with self._verdict_for(item) as (verdict, _):
            self._correct([verdict.with_changes(override=size_class)], [], item)

    def set_size(self, item: Item, size_mm: float, ruler: Drawn | None = None, stain: str = "") -> None:
        """Take the size from the user. The line of their ruler is kept with it, or the stain that they took it from."""
        with self._verdict_for(item) as (verdict, state):
            if not 0 < size_mm <= math.hypot(*state.info.size_um) / 1000:
                raise DataError(f"{size_mm:g} mm cannot be the size of a deposit on this slide. Measure it again.")
            line = None if ruler is None else shapely.LineString(ruler)
            self._correct([change.measured_by_user(verdict, size_mm, line, stain)], [], item)

    def take_size(self, item: Item, size_mm: float, stain: str) -> None:
        """Give an item's whole deposit the size that it has on an immunostain."""
        with self._editing():
            parts = self._deposit(item).verdicts
            whole = change.merged(parts) if len(parts) > 1 else parts[0]
            self._correct([change.measured_by_user(whole, size_mm, None, stain)], parts if len(parts) > 1 else [], item)

    def set_cell_count(self, item: Item, cell_count: int) -> None:
        """Take the number of tumour cells from the user, in place of any estimate."""
        with self._verdict_for(item) as (verdict, _):
            if cell_count < 1:
                raise DataError("A finding has at least one cell. If it has no tumour cells, call it benign.")
            self._correct([verdict.with_changes(cell_count=cell_count, is_count_estimated=False)], [], item)

    def set_section_cells(self, item: Item, cells: int) -> None:
        """Take from the user the number of tumour cells in the whole section whose total this item carries."""
        with self._editing():
            deposit = self._deposit(item)
            if (total := deposit.section_cells) is None:
                raise DataError("Give a node's total on its largest deposit, once its cells have been counted.")
            if cells < 1:
                raise DataError("There is at least one cell. If there are no tumour cells, call the findings benign.")
            stated = SectionCells(cells=cells, summed=total.summed)
            self._correct([deposit.verdicts[0].with_changes(section_cells=stated)], [], item)

    def accept_size(self, item: Item) -> None:
        """Let a deposit's size stand, and the total of cells that it carries, until they change."""
        with self._editing():
            deposit = self._deposit(item)
            accepted = {"size_accepted": True, "accepted_mm": deposit.size_mm, "accepted": self._stamp()}
            lead, *rest = (each.with_changes(**accepted) for each in deposit.verdicts)
            if (total := deposit.section_cells) and total.cells and not total.is_settled:
                lead = lead.with_changes(section_cells=SectionCells(cells=total.cells, summed=total.summed))
            self._save([lead, *rest], [], item)

    def place(self, item: Item, placement: DepositSite | None, extends: Section | None = None) -> Item | None:
        """Say what a deposit outside the nodes is, and move on.

        An extension needs the node that it `extends`. Tumour beside a node is the nearest one's, unless one is given.
        """
        with self._editing() as state:
            deposit = self._deposit(item)
            if placement == "beside":
                extends = extends or _nearest_node(item, deposit, state.sections)
            if placement == "extension" and extends is None:
                raise DataError("Choose the node that it extends from.")
            node = extends if placement in ("extension", "beside") else None
            touched = [each for each in state.sections if each.outline.intersects(deposit.outline)]
            if placement and touched and not (node in touched if node else may_be_separate(deposit, touched)):
                raise NodeError(
                    f"Finding {item.label} reaches into {{node}}, and tumour in a node's capsule or sinus "
                    "is that node's. If the node's outline is too wide, redraw it.",
                    touched[0],
                )
            anchor = node.outline.point_on_surface() if node else None
            self._correct(
                [each.with_changes(placement=placement, extends=anchor) for each in deposit.verdicts], [], item
            )
            return self._queue.move_on()

    def draw(self, outline: Drawn, call: Call | None = "tumour") -> None:
        """Add a lesion that the models missed."""
        with self._editing() as state:
            labels = free_numbers(DRAWN, labels_in_use(state.items))
            lesions = separate_foci(as_area(outline, state.info.size_um))
            self._correct([change.drawn(each, next(labels), call, state.info.pixel_size) for each in lesions], [])

    def reshape(self, item: Item, outline: Drawn, contiguous: bool | None = None) -> None:
        """Give an item a new outline.

        One in separate foci raises a GapError, unless `contiguous` says whether they are one deposit.
        """
        with self._verdict_for(item) as (verdict, state):
            area = as_area(outline, state.info.size_um)
            pieces, verdict = [area] if contiguous else separate_foci(area), verdict.with_changes(size_error_um=(0, 0))
            if len(pieces) == 1:
                self._correct([change.reshaped(verdict, area)], [], item)
            elif contiguous is None:
                raise GapError(pieces)
            else:
                self._split(item, verdict, pieces, state)

    def split(self, item: Item, line: Drawn) -> None:
        with self._verdict_for(item) as (verdict, state):
            self._split(item, verdict, cut(verdict.outline, line), state)

    def merge(self, items: Sequence[Item], contiguous: bool | None = None) -> None:
        """Merge several items into one verdict.

        A gap raises a GapError, unless `contiguous` is given. If that is False, only findings that adjoin merge.
        """
        items = list({item.key: item for item in items}.values())
        if len(items) < 2:
            raise DataError("Choose at least two findings to merge.")
        with self._editing() as state:
            parts = [self._latest(item, state) for item in items]
            groups = [parts] if contiguous else [[parts[i] for i in each] for each in foci([p.outline for p in parts])]
            if len(groups) > 1 and contiguous is None:
                raise GapError([shapely.union_all([each.outline for each in group]) for group in groups])
            if groups := [group for group in groups if len(group) > 1]:
                self._correct(list(map(change.merged, groups)), [each for group in groups for each in group], items[0])

    def set_aside_earlier(self) -> None:
        """Set aside the scans by other models or at other pixel sizes, with what they left open. The report says so."""
        with self._editing() as state:
            if not state.other_scans:
                raise DataError("No other model has left findings open. Finish this model's scan, or review them.")
            changes: dict = {}
            for scan in state.other_scans:
                left_open = sum(item.key.startswith(f"{scan.scores.name} ") for item in state.items)
                changes[Dismissal, scan.scores.name] = Dismissal(model=scan.record.card.name, findings=left_open)
            self._commit(changes)

    @contextmanager
    def _verdict_for(self, item: Item) -> Iterator[tuple[Verdict, ReviewState]]:
        """Begin an edit, and yield the item's verdict as it is now, with the review's state."""
        with self._editing() as state:
            yield self._latest(item, state), state

    def _latest(self, item: Item, state: ReviewState) -> Verdict:
        """Return the item's stored verdict, or a new one without a call."""
        if item.verdict is None:
            return change.from_finding(item, state.info.pixel_size, state.is_provisional(item))
        if latest := self._store.get(Verdict, item.key):
            latest = as_measured(latest, self._store).at_pixel_size(state.info.pixel_size)
            return latest.with_changes(labels=(item.label, *latest.labels[1:]))
        raise DataError(f"Finding {item.label} is no longer on the list. Choose it again.")

    def _deposit(self, item: Item) -> Deposit:
        if (latest := self._queue.find(item.key)) and latest.deposit:
            return latest.deposit
        raise DataError(f"Finding {item.label} is not confirmed. Call it tumour first.")

    def _split(self, item: Item, verdict: Verdict, pieces: Sequence[BaseGeometry], state: ReviewState) -> None:
        labels = free_labels(item.label, labels_in_use(state.items + state.hidden))
        self._correct(change.split(verdict, pieces, labels), [verdict], item)

    def _stamp(self) -> Stamp:
        return Stamp(reviewer=self._store.reviewer, at=now())

    def _correct(self, new: Sequence[Verdict], old: Sequence[Verdict], item: Item | None = None) -> None:
        """Store corrections. They are noted under the reader's name, and each call stays its author's."""
        self._save([each.with_changes(corrected=self._stamp()) for each in new], old, item)

    def _save(self, new: Sequence[Verdict], old: Sequence[Verdict], item: Item | None) -> None:
        """Store new verdicts in place of old ones, as one step, and select the item or else the first new one."""
        changes: dict = {(Verdict, each.id): None for each in old if self._store.get(Verdict, each.id)}
        for verdict in new:
            changes[Verdict, verdict.id] = verdict if verdict.reviewer else verdict.with_changes(**dict(self._stamp()))
        if item and new:
            self._queue.hand_over(item, new[0].id)
        self._commit(changes, item.key if item else "")
        if new:
            self._queue.selected = (item and self._queue.find(item.key)) or self._queue.find(new[0].id)


def _marked_under(verdicts: Sequence[Verdict], state: ReviewState) -> list[BaseGeometry]:
    """List the contours of the findings that some verdicts were given on. A later scan may have parted one in two."""
    ground = shapely.union_all([each.outline | each.covers for each in verdicts if kind_of(each.source).finds_tumour])
    maps = (each for each in state.maps.values() if each.map.card.kind.finds_tumour)
    findings = (finding for each in maps for finding in each.scores.find(each.required_threshold))
    return [each.contour for each in findings if shapely.intersects_xy(ground, each.x_um, each.y_um)]


def _nearest_node(item: Item, deposit: Deposit, sections: Sequence[Section]) -> Section:
    if deposit.shares and deposit.outline.intersects(deposit.shares[0].section.outline):
        return deposit.shares[0].section
    near = [each for each in sections if each.outline.dwithin(deposit.outline, NEAR_NODE_UM)]
    if not near:
        raise DataError(
            f"Finding {item.label} lies over 0.5 mm from every node. Redraw its node, or say what else it is."
        )
    return min(near, key=lambda each: each.outline.distance(deposit.outline))
