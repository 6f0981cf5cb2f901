"""The slides of a case that add nothing to its nodes: those not yet opened or scanned, and those that are no node."""

from collections.abc import Iterator, Mapping

from napari_histo_anomaly.case.choices import Choice, OpenQuestion
from napari_histo_anomaly.case.intake.siblings import siblings_of
from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide
from napari_histo_anomaly.review import ReviewState, Step, count
from napari_histo_anomaly.review.store.blind_copy import models_are_hidden
from napari_histo_anomaly.scan import CellState
from napari_histo_anomaly.schemes.stain_names import stain_of

_ROLE_WORDS = {"not a node": "not a node", "control": "a control"}


def questions_on_slides(record: CaseRecord, states: Mapping[str, ReviewState]) -> Iterator[OpenQuestion]:
    """Yield the open work on each slide that its own review cannot know of, such as a missing file."""
    for slide in record.slides:
        state, fingerprint = states.get(slide.fingerprint), slide.fingerprint
        if state and not record.accession and (others := siblings_of(state.info.path)):
            yield OpenQuestion(Step("siblings", state.info, why=f"{count(len(others), 'more slide')} of its accession"))
        if slide.role != "node":
            if not set(tumour := _tumour_on(state)) <= set(slide.tumour_left_out):
                leave_out = Choice("Leave its tumour out", "leave out", fingerprint, verdicts=tumour)
                step = Step("left out", slide, why=_ROLE_WORDS[slide.role], topic=slide.name)
                yield OpenQuestion(step, (leave_out, Choice("Count it as a node", "count as a node", fingerprint)))
        elif state:
            if record.accession and not slide.predates_blocks and _is_untouched(state):
                yield OpenQuestion(Step("scan", state.info, topic=slide.name))
        elif slide.is_awaited or not slide.path.exists():
            again = Choice("Look for its file again", "look again", fingerprint)
            remove = Choice("Take it out of the case", "remove", fingerprint)
            yield OpenQuestion(Step("missing", slide, topic=slide.name), (again, remove))
        else:
            yield OpenQuestion(Step("open", slide, topic=slide.name))


def notes_on_left_out(record: CaseRecord, states: Mapping[str, ReviewState]) -> Iterator[str]:
    """Yield a note on each control and each slide that is not of a node, with anything that was found on it."""
    for slide in record.slides:
        if slide.role != "node":
            state = states.get(slide.fingerprint)
            found = [*["Tumour"] * bool(_tumour_on(state)), *(state.other_findings if state else ())]
            on_it = f" Found on it, and not counted: {', '.join(found)}." if found else ""
            yield f"{slide.name} is {_ROLE_WORDS[slide.role]}, and was left out.{on_it}"


def awaits_scan(record: CaseRecord, slide: CaseSlide, state: ReviewState | None, is_signed: bool) -> bool:
    """Return whether a model has yet to scan all of a slide.

    One whose nodes the user has begun to sign off waits no more, but for a thorough scan that they asked for. Signing
    gives that up too.
    """
    if slide.role != "node" or slide.is_awaited or models_are_hidden():
        return False
    if state is None:
        return not slide.stain or stain_of(slide.stain, record.procedure.rules.tumour) != "other"
    coverage = state.unseen.coverage
    if any(each.examined for each in state.sections):
        return bool(coverage and coverage.awaits_sweep) and not is_signed
    if coverage is None:
        return state.staining.stain != "other" and not state.unseen.was_scanned
    return bool(coverage.area_mm2(CellState.WAITING)) or coverage.awaits_second_look


def _is_untouched(state: ReviewState) -> bool:
    """Return whether a model could read it, and neither a scan nor the user has been over it."""
    is_examined = any(each.examined for each in state.sections)
    return state.staining.stain != "other" and not (state.was_scanned or is_examined or state.hides_models)


def _tumour_on(state: ReviewState | None) -> tuple[str, ...]:
    return tuple(verdict.id for deposit in (state.deposits if state else ()) for verdict in deposit.verdicts)
