"""Tells the user at once when going back on a verdict has changed the stage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from qtpy.QtCore import QObject

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.case.summary import restaged
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.schemes import Procedure
from napari_histo_anomaly.ui.state.cases.tracker import CaseTracker
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.workers import Worker

_States = Mapping[str, ReviewState]
"""By their slides' fingerprints."""


class StageChanges(QObject):
    """Stages the case as it was before a change, since the stage on screen may lag behind a quick hand."""

    def __init__(self, slides: OpenSlides, case: CaseTracker, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._slides, self._case, self._messages = slides, case, messages
        self._stager = Worker(self, messages.report)
        case.left.connect(self._stager.cancel)

    @contextmanager
    def telling(self, way_back: str, done: str = "") -> Iterator[None]:
        """Watch a change to the reviews. `way_back` is a sentence on how to take it back.

        `done` says what an undo or a redo does. That is always told, and may be about an answer on the whole case.
        """
        before, stated = self._states(), self._case.of_shown_slide().procedure if done else None
        yield
        after = self._states()
        if done:
            self._messages.tell(f"{done} {way_back}")
        if done or any(_is_overturned(before[each], after[each]) for each in before.keys() & after):
            self._case.when_staged(partial(self._compare, before, after, stated, done, way_back))

    def _states(self) -> _States:
        of_case = self._case.summary.slides if self._case.summary else ()
        return {each.info.fingerprint: each for each in (*of_case, *(each.state for each in self._slides.reviews))}

    def _compare(
        self, before: _States, after: _States, stated: Procedure | None, done: str, way_back: str, now: CaseSummary
    ) -> None:
        def work() -> str:
            earlier = replace(now, record=now.record.with_changes(procedure=stated)) if stated else now
            old, new = restaged(earlier, before, self._case.matcher), restaged(now, after, self._case.matcher)
            return f"The stage went from {_named(old)} to {_named(new)}." if _differ(old, new) else ""

        self._stager.call(
            work, lambda text: self._messages.tell(f"{done} {text} {way_back}".lstrip()) if text else None
        )


def _is_overturned(before: ReviewState, after: ReviewState) -> bool:
    """Whether any verdict of `before` has been changed or taken back."""
    verdicts = {item.key: item.verdict for item in after.items}
    return any(item.call and item.verdict != verdicts.get(item.key) for item in before.items)


def _named(case: CaseSummary) -> str:
    """Give a case's stage for a sentence. One of several words is quoted, or it would run into the words around it."""
    category = case.stage.category
    return f'"{category}"' if " " in category else category


def _differ(old: CaseSummary, new: CaseSummary) -> bool:
    """Whether two summaries have different stages. A mere count of open steps is no stage."""
    if old.stage.open and new.stage.open and not (old.stage.positive or new.stage.positive):
        return False
    if old.stage.open and new.stage.open and not old.procedure.rules.categories:
        return old.stage.positive != new.stage.positive
    return old.stage.category != new.stage.category
