"""The summary of a case, which the window and the exports show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from napari_histo_anomaly.case.choices import Choice
from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide, Part
from napari_histo_anomaly.case.levels import Link
from napari_histo_anomaly.case.levels.stain_sizes import StainSize
from napari_histo_anomaly.case.nodes import Node, NodeIndex
from napari_histo_anomaly.case.opinions.concluding import opinion_of
from napari_histo_anomaly.case.opinions.differences import Difference
from napari_histo_anomaly.case.opinions.records import Opinion, Readings
from napari_histo_anomaly.case.staging import Stage, stated
from napari_histo_anomaly.case.summary.unread import awaits_scan
from napari_histo_anomaly.review import ReviewState, Section, Signing, Step
from napari_histo_anomaly.review.maps.whole_nodes import findings_of
from napari_histo_anomaly.review.steps import open_work_phrases
from napari_histo_anomaly.schemes import Procedure


@dataclass(frozen=True, eq=False)
class CaseSummary:
    """A case's nodes, open work and stage, from `Case.summary`. Nothing in it changes, so any thread may read it."""

    record: CaseRecord
    states: Mapping[str, ReviewState]
    """The state of each slide that has ever been opened, by its fingerprint."""
    slides: tuple[ReviewState, ...]
    """The states of the slides that hold nodes, in the order of the tray. There may be none."""
    nodes: tuple[Node, ...]
    steps: tuple[Step, ...]
    """All that holds up the stage, slide by slide."""
    notes: tuple[str, ...]
    """Sentences on what was counted in a way that the list of nodes does not show."""
    stage: Stage
    links: tuple[Link, ...]
    """The pairs of sections that match, or that the user has decided on."""
    proposals: tuple[Link, ...]
    """The links that the user has to confirm or refuse."""
    choices: Mapping[object, tuple[Choice, ...]]
    """The answers to each step that has any, by the step's key. `answers` looks them up."""
    stain_sizes: Mapping[object, StainSize]
    """The size that a matched immunostain offers, by the key of the step that asks for that size."""
    to_compare: frozenset[str]
    """The fingerprints of the slides whose alignment could still change the count."""
    unstated: tuple[Step, ...]
    """The report's items that have to be stated before it is signed. The stage does not wait for them."""
    signing: Signing
    readings: Readings
    own_stage: Stage
    """The stage as it would be without the differences from other readers."""
    differences: tuple[Difference, ...] = ()
    """The differences between readers that are still to be settled. Those from another reading wait until this one
    has nothing else open."""

    @property
    def is_read(self) -> bool:
        """Whether this reading has nothing open but what waits for the laboratory, or differs from another reading."""
        return all(step.is_deferred or step.task == "differ" for step in self.steps)

    def opinion(self) -> Opinion:
        """Return this reading's verdicts and its result, as if there were no other reading."""
        opinion = opinion_of(self.slides, self.nodes, self.own_stage, self.stated)
        return opinion.with_changes(is_complete=self.is_read)

    def difference_at(self, step: Step | Choice) -> Difference | None:
        """Return the difference that a step or an answer is about, if that is still open."""
        return next((each for each in self.differences if each.key == step.difference), None)

    @property
    def key(self) -> str:
        return self.record.key

    @property
    def accession(self) -> str:
        """The accession number. It is empty for a slide that is in no case."""
        return self.record.accession

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.record.parts

    @property
    def procedure(self) -> Procedure:
        return self.record.procedure

    @property
    def unscanned(self) -> list[CaseSlide]:
        """The slides of nodes that a model has yet to scan."""
        record, states, is_signed = self.record, self.states, bool(self.signing.standing)
        return [each for each in record.slides if awaits_scan(record, each, states.get(each.fingerprint), is_signed)]

    @property
    def open_work(self) -> tuple[str, ...]:
        """The steps, counted in phrases such as "3 findings to review"."""
        return open_work_phrases(
            self.steps, "section" if any(len(node.sections) > 1 for node in self.nodes) else "node"
        )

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
        is_as_signed = (self.stage.category, self.stage.positive) == (signed.category, signed.positive_nodes)
        differs = not (self.steps or is_as_signed)
        return (*late, *self.open_work, *[f"the result would now be {self.result}"] * differs)

    def steps_on(self, slide: ReviewState | CaseSlide) -> list[Step]:
        """List the steps on one slide. The slide is done when there are none."""
        fingerprint = slide.info.fingerprint if isinstance(slide, ReviewState) else slide.fingerprint
        return [step for step in self.steps if step.slide.fingerprint == fingerprint]

    def answers(self, step: Step) -> tuple[Choice, ...]:
        """Return the ways to settle a step with `Case.answer`, the likeliest first.

        Most steps are settled on the slide.
        """
        return self.choices.get(step.key, ())

    def title_of(self, slide: ReviewState, section: Section) -> str:
        """Return what to call a section on its own slide: its node's title, such as "A1, node 2"."""
        return self._index.title_of(slide.info.fingerprint, section)

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.nodes)

    @property
    def stated(self) -> Procedure:
        """The user's answers, with what they have said on the slides, such as by placing a deposit."""
        return stated(self.procedure, self.slides, self.nodes)

    @property
    def other_findings(self) -> list[str]:
        """The findings besides metastases, each with its place, such as "Granulomas (Node 2)". They are not staged."""
        places = defaultdict(list)
        for node in self.nodes:
            for text in node.other_findings:
                places[text].append(node.title)
        for slide in self.slides:
            node_of = partial(self._index.node_of, slide.info.fingerprint)
            uncounted = (each.findings for each in slide.whole_nodes if not node_of(each.section))
            for text in dict.fromkeys(chain(findings_of(slide.answers_outside_nodes.values()), *uncounted)):
                places[text].append("outside the nodes" + f" of {slide.info.name}" * (len(self.slides) > 1))
        return [f"{text} ({', '.join(titles)})" for text, titles in places.items()]

    @property
    def sentinel_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.is_sentinel]

    @property
    def lymphovascular_invasion(self) -> bool:
        """Whether the user has found tumour in a vessel away from the nodes. It is never counted."""
        return any(each.place == "vessel" for slide in self.slides for each in slide.deposits)
