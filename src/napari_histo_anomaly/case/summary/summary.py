"""How a case stands at one moment: its nodes, what is still open, and its stage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from napari_histo_anomaly.case.choices import Choice
from napari_histo_anomaly.case.counting import count_nodes
from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide, Part
from napari_histo_anomaly.case.levels import Link, SectionMatcher
from napari_histo_anomaly.case.levels.stain_sizes import StainSize, stain_size
from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.case.opinions.concluding import opinion_of
from napari_histo_anomaly.case.opinions.differences import Difference, two_calls
from napari_histo_anomaly.case.opinions.records import Opinion, Readings
from napari_histo_anomaly.case.opinions.settling import question_on, unsettled
from napari_histo_anomaly.case.staging import Stage, scheme_notes, scheme_steps, stage_of, stated
from napari_histo_anomaly.case.staging.report_items import unstated_items
from napari_histo_anomaly.case.summary.unread import awaits_scan, notes_on_left_out, questions_on_slides
from napari_histo_anomaly.case.summary.unseen import unseen_text
from napari_histo_anomaly.review import ReviewState, Section, Signing, Step
from napari_histo_anomaly.review.maps.whole_nodes import findings_of
from napari_histo_anomaly.review.steps import counted
from napari_histo_anomaly.schemes import Procedure


@dataclass(frozen=True, eq=False)
class CaseSummary:
    """A case's nodes, open work and stage, from `Case.summary`. Nothing in it changes, so any thread may read it."""

    record: CaseRecord
    states: Mapping[str, ReviewState]
    """Of each slide that has ever been opened, by its fingerprint."""
    slides: tuple[ReviewState, ...]
    """Those of them that hold nodes, in the order of the tray. There may be none."""
    nodes: tuple[Node, ...]
    steps: tuple[Step, ...]
    """All that holds up the stage, slide by slide."""
    notes: tuple[str, ...]
    """What was counted in a way that the list of nodes does not show."""
    stage: Stage
    links: tuple[Link, ...]
    proposals: tuple[Link, ...]
    """The links that the user has to confirm or refuse."""
    choices: Mapping[object, tuple[Choice, ...]]
    """By the key of a step: see `answers`."""
    stain_sizes: Mapping[object, StainSize]
    """By the key of a step that asks for a size: what a matched immunostain gives instead."""
    to_compare: frozenset[str]
    """The fingerprints of the slides whose alignment could still change the count."""
    unstated: tuple[Step, ...]
    """The report's items that have to be stated before it is signed. The stage does not wait for them."""
    signing: Signing
    readings: Readings
    differences: tuple[Difference, ...] = ()
    """Those that are still to be settled. Another reading's wait until this one has nothing else open."""
    _own_stage: Stage | None = None

    @classmethod
    def of(
        cls,
        record: CaseRecord,
        states: Mapping[str, ReviewState],
        levels: SectionMatcher,
        signing: Signing,
        readings: Readings,
    ) -> CaseSummary:
        procedure, counting = record.procedure, count_nodes(record, states, levels)
        slides, nodes = counting.slides, counting.nodes
        questions = [*questions_on_slides(record, states), *counting.questions]
        steps = [
            *(question.step for question in questions),
            *(step for slide in slides for step in slide.steps),
            *scheme_steps(procedure, slides, nodes),
            *(Step("same node", link.second[0].info, section=link.second[1]) for link in counting.proposals),
        ]
        items = list(unstated_items(record, slides, nodes))
        deciding = [
            (step._replace(task="question"), choices) for step, choices in items
        ]  # the same, if the stage waits
        order = {slide.fingerprint: index for index, slide in enumerate(record.slides)}
        steps.sort(key=lambda step: (step.turn, order[step.slide.fingerprint]))
        offers = {
            step.key: stain_size(step.item, slide, _block_mates(record, slide, slides), levels, counting.links)
            for step in steps
            if step.item and step.task == "size" and (slide := states[step.slide.fingerprint])
        }
        by_section = _nodes_by_section(nodes)
        unseen = unseen_text(
            slides, lambda slide, its: _title(by_section.get((slide.info.fingerprint, its.number)), its)
        )
        alone = cls(
            record=record,
            states=states,
            slides=slides,
            nodes=nodes,
            steps=tuple(_with_titles(steps, nodes)),
            notes=(
                *counting.notes,
                *notes_on_left_out(record, states),
                *_notes(slides),
                *scheme_notes(procedure, nodes),
                *_notes_on_stains(slides),
            ),
            stage=stage_of(procedure, slides, nodes, len(steps), unseen, counting.fewest),
            links=counting.links,
            proposals=counting.proposals,
            choices={step.key: choices for step, choices in (*questions, *items, *deciding)},
            stain_sizes={key: offer for key, offer in offers.items() if offer},
            to_compare=counting.to_compare,
            unstated=tuple(step for step, _ in items),
            signing=signing,
            readings=readings,
        )
        if not (found := alone._find_differences()):
            return alone
        asked = [question_on(each) for each in found]
        steps = sorted([*alone.steps, *(each.step for each in asked)], key=lambda step: step.turn)
        disputed = {verdict.id for each in found for verdict in each.own_verdicts}
        return replace(
            alone,
            steps=tuple(steps),
            stage=stage_of(procedure, slides, nodes, len(steps), unseen, counting.fewest, disputed),
            choices={**alone.choices, **{step.key: choices for step, choices in asked}},
            differences=tuple(found),
            _own_stage=alone.stage,
        )

    def _find_differences(self) -> list[Difference]:
        found = [each for slide in self.slides for each in two_calls(slide)]
        if self.readings.ended and (self.readings.own or (self.is_read and not found)):
            found += unsettled(self.opinion(), self.readings, self.slides, self.procedure.rules)
        return found

    @property
    def is_read(self) -> bool:
        """Whether this reading has nothing open but what waits for the laboratory, or differs from another reading."""
        return all(step.is_waiting or step.task == "differ" for step in self.steps)

    def opinion(self) -> Opinion:
        """This reading's verdicts and its result, as if there were no other."""
        opinion = opinion_of(self.slides, self.nodes, self._own_stage or self.stage, self.stated)
        return opinion.with_changes(is_complete=self.is_read)

    def difference_at(self, step: Step | Choice) -> Difference | None:
        """The difference that a step or an answer is about, if that is still open."""
        return next((each for each in self.differences if each.key == step.difference), None)

    def restaged(self, states: Mapping[str, ReviewState], levels: SectionMatcher) -> CaseSummary:
        """The same case with other states of some of its slides, given by fingerprint."""
        states = {key: states.get(key, own) for key, own in self.states.items()}
        return CaseSummary.of(self.record, states, levels, self.signing, self.readings)

    @property
    def key(self) -> str:
        return self.record.key

    @property
    def accession(self) -> str:
        """Empty for a slide that is in no case."""
        return self.record.accession

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.record.parts

    @property
    def procedure(self) -> Procedure:
        return self.record.procedure

    @property
    def left_out(self) -> list[CaseSlide]:
        """The controls, and the slides that are not of a node."""
        return [slide for slide in self.record.slides if slide.role != "node"]

    @property
    def unscanned(self) -> list[CaseSlide]:
        """The slides of nodes that a model has yet to scan."""
        record = self.record
        return [each for each in record.slides if awaits_scan(record, each, self.states.get(each.fingerprint))]

    @property
    def open_work(self) -> tuple[str, ...]:
        """Phrases such as "3 findings to review"."""
        return counted(self.steps, "section" if any(len(node.sections) > 1 for node in self.nodes) else "node")

    @property
    def result(self) -> str:
        """The stage and its counts in one line, such as "pN1a(sn); 1 of 3 nodes positive"."""
        return "; ".join(filter(None, (self.stage.category, self.stage.tally, self.stage.unseen)))

    @property
    def to_do(self) -> tuple[Step, ...]:
        """The open work or, once there is none, the items to state for a signature that is still to come."""
        return self.steps or (() if self.signing.standing else self.unstated)

    @property
    def before_signing(self) -> tuple[str, ...]:
        """What keeps the case from being signed, in phrases like those of `open_work`."""
        return self.open_work or tuple(f"{step.topic.lower()[:1]}{step.topic[1:]} to state" for step in self.unstated)

    @property
    def news(self) -> tuple[str, ...]:
        """What a signed case has that its standing report does not: late slides, open work or another result."""
        if not (signed := self.signing.standing):
            return ()
        known = {slide.fingerprint for slide in signed.slides}
        late = [f"{slide.name} came later" for slide in self.record.slides if slide.fingerprint not in known]
        differs = not self.steps and (self.stage.category, self.stage.positive) != (
            signed.category,
            signed.positive_nodes,
        )
        return (*late, *self.open_work, *[f"the result would now be {self.result}"] * differs)

    def steps_on(self, slide: ReviewState | CaseSlide) -> list[Step]:
        """The slide is done when there are none."""
        fingerprint = slide.info.fingerprint if isinstance(slide, ReviewState) else slide.fingerprint
        return [step for step in self.steps if step.slide.fingerprint == fingerprint]

    def answers(self, step: Step) -> tuple[Choice, ...]:
        """The ways to settle a step with `Case.answer`, the likeliest first. Most steps are settled on the slide."""
        return self.choices.get(step.key, ())

    def node_of(self, slide: ReviewState, section: Section) -> Node | None:
        """None for a section that does not count as a node."""
        return self._by_section.get((slide.info.fingerprint, section.number))

    def title_of(self, slide: ReviewState, section: Section) -> str:
        """What to call a section on its own slide: by its node, such as "A1, node 2"."""
        return _title(self.node_of(slide, section), section)

    @cached_property
    def _by_section(self) -> dict[tuple[str, int], Node]:
        return _nodes_by_section(self.nodes)

    @property
    def stated(self) -> Procedure:
        """The user's answers, with what they have said on the slides, such as by placing a deposit."""
        return stated(self.procedure, self.slides, self.nodes)

    @property
    def other_findings(self) -> list[str]:
        """Each with its place, such as "Granulomas (Node 2)". The stage does not count them."""
        places = defaultdict(list)
        for node in self.nodes:
            for text in node.other_findings:
                places[text].append(node.title)
        for slide in self.slides:
            uncounted = (each.findings for each in slide.whole_nodes if not self.node_of(slide, each.section))
            for text in dict.fromkeys(chain(findings_of(slide.answers_outside_nodes.values()), *uncounted)):
                places[text].append("outside the nodes" + f" of {slide.info.name}" * (len(self.slides) > 1))
        return [f"{text} ({', '.join(titles)})" for text, titles in places.items()]

    @property
    def sentinel_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.is_sentinel]

    def is_open(self, task: str) -> bool:
        return any(step.task == task for step in self.steps)

    @property
    def lymphovascular_invasion(self) -> bool:
        """Whether the user has found any away from the nodes. It is never counted."""
        return any(each.place == "vessel" for slide in self.slides for each in slide.deposits)


def _nodes_by_section(nodes: Sequence[Node]) -> dict[tuple[str, int], Node]:
    return {(slide.info.fingerprint, section.number): node for node in nodes for slide, section in node.sections}


def _title(node: Node | None, section: Section) -> str:
    """A node that has neither a block nor a name is called after its first slide, which would mislead on another."""
    is_named = node and (node.block.name or any(each.name for _, each in node.sections))
    return node.title if node and is_named else section.title


def _with_titles(steps: Sequence[Step], nodes: Sequence[Node]) -> Iterator[Step]:
    by_section = _nodes_by_section(nodes)
    for step in steps:
        title = step.section and _title(by_section.get((step.slide.fingerprint, step.section.number)), step.section)
        yield step._replace(topic=title) if step.section and title and title != step.section.title else step


def _block_mates(record: CaseRecord, slide: ReviewState, slides: Sequence[ReviewState]) -> list[ReviewState]:
    place = record.place_of(slide.info.fingerprint)
    mates = {each.fingerprint for each in place.block.slides} if place else set()
    return [each for each in slides if each.info.fingerprint in mates]


def _notes(slides: Sequence[ReviewState]) -> Iterator[str]:
    for slide in slides:
        of_slide = f" of {slide.info.name}" if len(slides) > 1 else ""
        for deposit in slide.deposits:
            if len(deposit.shares) > 1:
                yield f"Finding {slide.label_of(deposit)}{of_slide} lies {deposit.where}, and counts in each."
            elif deposit.place == "vessel":
                yield f"Finding {slide.label_of(deposit)}{of_slide} is {deposit.where}."
            if (lead := deposit.verdicts[0]).is_unmarked and not lead.is_users_size:
                finding = f"Finding {slide.label_of(deposit)}{of_slide}"
                yield f"{finding} was confirmed and measured while the scan ran. The finished scan marks nothing there."
            if deposit.spans_gap:
                yield f"Finding {slide.label_of(deposit)}{of_slide} is measured across the gap between merged foci."


def _notes_on_stains(slides: Sequence[ReviewState]) -> Iterator[str]:
    for slide in slides:
        for item in slide.items:
            if item.verdict and item.verdict.settled_on:
                finding = f"Finding {item.label} of {slide.info.name}"
                yield f"{finding} was settled on {item.verdict.settled_on}: {item.status.lower()}."
            if item.deposit and item.verdict and item.verdict.measured_on:
                yield f"Finding {item.label} of {slide.info.name} has its size from {item.verdict.measured_on}."
