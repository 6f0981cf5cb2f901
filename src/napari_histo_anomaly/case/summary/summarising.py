"""Makes a case's summary: counts its nodes, collects its open work and notes, and stages it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from napari_histo_anomaly.case.counting import count_nodes
from napari_histo_anomaly.case.layout import CaseRecord
from napari_histo_anomaly.case.levels import Link, SectionMatcher
from napari_histo_anomaly.case.levels.counterparts import can_settle
from napari_histo_anomaly.case.levels.stain_sizes import StainSize, stain_size
from napari_histo_anomaly.case.nodes import NodeIndex
from napari_histo_anomaly.case.opinions.differences import Difference, two_calls
from napari_histo_anomaly.case.opinions.records import Readings
from napari_histo_anomaly.case.opinions.settling import question_on, unsettled
from napari_histo_anomaly.case.staging import scheme_notes, scheme_steps, stage_of
from napari_histo_anomaly.case.staging.report_items import unstated_items
from napari_histo_anomaly.case.summary.summary import CaseSummary
from napari_histo_anomaly.case.summary.unread import notes_on_left_out, questions_on_slides
from napari_histo_anomaly.case.summary.unseen import unseen_text
from napari_histo_anomaly.review import ReviewState, Signing, Step


def summarise(
    record: CaseRecord, states: Mapping[str, ReviewState], matcher: SectionMatcher, signing: Signing, readings: Readings
) -> CaseSummary:
    """Summarise a case from the states of its slides, given by fingerprint. Nothing is aligned or stored."""
    procedure, counting = record.procedure, count_nodes(record, states, matcher)
    slides, nodes, index = counting.slides, counting.nodes, NodeIndex(counting.nodes)
    questions = [*questions_on_slides(record, states), *counting.questions]
    steps = [
        *(question.step for question in questions),
        *(_with_arrival(step, record, states) for slide in slides for step in slide.steps),
        *scheme_steps(procedure, slides, nodes),
        *(Step("same node", link.second[0].info, section=link.second[1]) for link in counting.proposals),
    ]
    order = {slide.fingerprint: place for place, slide in enumerate(record.slides)}
    steps.sort(key=lambda step: (step.turn, order[step.slide.fingerprint]))
    items = list(unstated_items(record, slides, nodes))
    # An item of the report is asked as a "question" if the stage waits for it, and has the same answers then.
    deciding = [(step._replace(task="question"), choices) for step, choices in items]
    unseen = unseen_text(slides, lambda slide, section: index.title_of(slide.info.fingerprint, section))
    stage = stage_of(procedure, slides, nodes, len(steps), unseen, counting.fewest)
    alone = CaseSummary(
        record=record,
        states=states,
        slides=slides,
        nodes=nodes,
        steps=tuple(_with_node_title(step, index) for step in steps),
        notes=(
            *counting.notes,
            *notes_on_left_out(record, states),
            *_notes_on_deposits(slides, index),
            *scheme_notes(procedure, nodes),
            *_notes_on_stains(slides),
            *_notes_on_pixel_sizes(slides),
        ),
        stage=stage,
        own_stage=stage,
        links=counting.links,
        proposals=counting.proposals,
        choices={step.key: choices for step, choices in (*questions, *items, *deciding)},
        stain_sizes=dict(_stain_sizes(steps, record, states, matcher, counting.links)),
        to_compare=counting.to_compare,
        unstated=tuple(step for step, _ in items),
        signing=signing,
        readings=readings,
    )
    if not (differences := _differences(alone)):
        return alone
    asked = [question_on(each) for each in differences]
    steps = sorted([*alone.steps, *(each.step for each in asked)], key=lambda step: step.turn)
    disputed = {verdict.id for each in differences for verdict in each.own_verdicts}
    return replace(
        alone,
        steps=tuple(steps),
        stage=stage_of(procedure, slides, nodes, len(steps), unseen, counting.fewest, disputed),
        choices={**alone.choices, **{step.key: choices for step, choices in asked}},
        differences=tuple(differences),
    )


def restaged(summary: CaseSummary, states: Mapping[str, ReviewState], matcher: SectionMatcher) -> CaseSummary:
    """Summarise the same case with other states of some of its slides, given by fingerprint."""
    states = {key: states.get(key, own) for key, own in summary.states.items()}
    return summarise(summary.record, states, matcher, summary.signing, summary.readings)


def _differences(summary: CaseSummary) -> list[Difference]:
    """List the findings with two calls and, once this reading is done, its differences from the other readings."""
    found, readings = [each for slide in summary.slides for each in two_calls(slide)], summary.readings
    if readings.ended and (readings.own or (summary.is_read and not found)):
        found += unsettled(summary.opinion(), readings, summary.slides, summary.procedure.rules)
    return found


def _with_arrival(step: Step, record: CaseRecord, states: Mapping[str, ReviewState]) -> Step:
    """Note whether a queried finding's block has a stain to settle it on. One read before the query will not do."""
    if step.task != "immunostain" or not (query := step.item and step.item.verdict):
        return step
    stains = (each for each in _block_mates(step, record, states) if each.info != step.slide and can_settle(each))
    marks = (section.examined for stain in stains for section in stain.sections)
    return step._replace(has_arrived=any(mark is None or mark.at >= query.at for mark in marks))


def _block_mates(step: Step, record: CaseRecord, states: Mapping[str, ReviewState]) -> list[ReviewState]:
    mates = record.block_mates(step.slide.fingerprint)
    return [states[each.fingerprint] for each in mates if each.fingerprint in states]


def _with_node_title(step: Step, index: NodeIndex) -> Step:
    if step.section and (title := index.title_of(step.slide.fingerprint, step.section)) != step.section.title:
        return step._replace(topic=title)
    return step


def _stain_sizes(
    steps: Sequence[Step],
    record: CaseRecord,
    states: Mapping[str, ReviewState],
    matcher: SectionMatcher,
    links: Sequence[Link],
) -> Iterator[tuple[object, StainSize]]:
    """Yield the key of each step that asks for a size, if an immunostain of its block offers one, with that size."""
    for step in steps:
        if step.item and step.task == "size":
            mates = _block_mates(step, record, states)
            if offer := stain_size(step.item, states[step.slide.fingerprint], mates, matcher, links):
                yield step.key, offer


def _notes_on_deposits(slides: Sequence[ReviewState], index: NodeIndex) -> Iterator[str]:
    for slide in slides:
        for deposit in slide.deposits:
            finding = f"Finding {slide.label_of(deposit)}" + f" of {slide.info.name}" * (len(slides) > 1)
            where = deposit.where_among(partial(index.title_of, slide.info.fingerprint))
            if len(deposit.shares) > 1:
                yield f"{finding} lies {where}, and counts in each."
            elif deposit.place == "vessel":
                yield f"{finding} is {where}."
            if (lead := deposit.verdicts[0]).is_unmarked and not lead.is_users_size:
                yield f"{finding} was confirmed and measured while the scan ran. The finished scan marks nothing there."
            if deposit.spans_gap:
                yield f"{finding} is measured across the gap between merged foci."
        if any(each.is_cut_off for each in slide.deposits):
            yield f"Tumour on {slide.info.name} borders on unreadable tissue, so it may be larger than it is measured."


def _notes_on_stains(slides: Sequence[ReviewState]) -> Iterator[str]:
    for slide in slides:
        for item in slide.items:
            if item.verdict and item.verdict.settled_on:
                finding = f"Finding {item.label} of {slide.info.name}"
                yield f"{finding} was settled on {item.verdict.settled_on}: {item.status.lower()}."
            if item.deposit and item.verdict and item.verdict.measured_on:
                yield f"Finding {item.label} of {slide.info.name} has its size from {item.verdict.measured_on}."


def _notes_on_pixel_sizes(slides: Sequence[ReviewState]) -> Iterator[str]:
    for slide in slides:
        if slide.deposits and (doubts := slide.unseen.doubts) and doubts.likely_mpp:
            mpp, likely = slide.info.pixel_size.mpp, doubts.likely_mpp
            yield (
                f"Sizes on {slide.info.name} are measured at {mpp:.4g} µm/px. Its cells suggest {likely:.4g}, "
                f"which would multiply them by {likely / mpp:.2g}."
            )
