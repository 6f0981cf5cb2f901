"""A case is driven through any order of steps, and must always agree with a plain statement of the rules."""

import copy
import csv
import json
import math
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, product, zip_longest
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from napari_histo_anomaly.alignment import match_sections
from napari_histo_anomaly.case import Case, Procedure, SectionMatcher, place_slides
from napari_histo_anomaly.case.levels import matcher
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export, report_text
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import OTHER_TITLES, GapError, SlideReview, note_scan
from napari_histo_anomaly.schemes.questions import TREATMENT_EFFECT
from tests.exports.reading import text_of
from tests.review.bench import LEFT_NODE, RIGHT_NODE, at, disc, model, placement_for, scanned, slide

GROUND = {"left": LEFT_NODE, "right": (5000, 2400, 2400), "fat": (4000, 400, 600)}
SPOTS = {
    (1700, 2550, 2100): "left",
    (1450, 1100, 520): "left",
    (2350, 1450, 120): "left",
    (4150, 2400, 300): "right",
    (5950, 2400, 400): "right",
    (4000, 400, 250): "fat",
}
DEEP = {(1700, 2550, 2100), (2350, 1450, 120)}
"""The others reach a capsule."""
INSIDE = DEEP | {(1450, 1100, 520), (4150, 2400, 300)}
"""The others cross a node's outline."""
UNFAMILIAR = {"left": (1700, 2550, 2100), "right": RIGHT_NODE}
"""The left one is a spot, and so can be explained."""
SLIDE, SPOT, PLACE = st.sampled_from([0, 1]), st.sampled_from(sorted(SPOTS)), st.sampled_from(sorted(GROUND))
GROUNDS = st.sampled_from([{"left", "right"}, {"left"}, {"right"}, set()])
LAYOUTS = {
    "a block each": [("A1", ""), ("A2", "")],
    "two nodes stated": [("A1", "2 LN, each bisected"), ("A2", "several nodes")],
    "levels": [("A1", ""), ("A1", "")],
    "one node": [("A1", "one node, bisected"), ("A1", "one node, bisected")],
    "one node in both blocks": [("A1", "one node in A1-A2"), ("A2", "")],
}
"""Each slide's block and its gross description. No section of these slides matches another."""
LAYOUT = st.sampled_from(list(LAYOUTS))
CATEGORIES = {
    "colorectal": {4: "pN2a", 2: "pN1b", 1: "pN1a"},
    "stomach": {3: "pN2", 1: "pN1"},
    "melanoma": {4: "pN3a", 2: "pN2a", 1: "pN1a"},
}
"""By the least number of positive nodes."""
SCHEME = st.sampled_from(["breast", "breast", *CATEGORIES, "other"])
CALL = st.sampled_from(["tumour", "tumour", "benign", "immunostain"])


def size_mm(spots):
    pairs = combinations_with_replacement(spots, 2)
    return max(math.dist(one[:2], other[:2]) + (one[2] + other[2]) / 2 for one, other in pairs) / 1000


@dataclass
class PlainNode:
    number: int
    grounds: set
    name: str = ""
    examined: bool = False
    drawn: bool = False
    sentinel: bool | None = None


@dataclass
class Said:
    """All that the user has said about a slide, which undo takes back."""

    nodes: list = field(default_factory=lambda: [PlainNode(1, {"left"}), PlainNode(2, {"right"})])
    calls: dict = field(default_factory=dict)
    places: dict = field(default_factory=dict)
    accepted: set = field(default_factory=set)
    set_aside: set = field(default_factory=set)
    looked_at: list = field(default_factory=list)
    """The grounds of each answer about a whole node, and its other finding."""


@dataclass
class PlainSlide:
    said: Said = field(default_factory=Said)
    history: list = field(default_factory=list)
    undone: list = field(default_factory=list)
    scans: list = field(default_factory=list)
    shown_scan: int | None = None
    unfamiliar: set | None = None

    def change(self):
        self.history.append(copy.deepcopy(self.said))
        self.undone = []
        return self.said

    def rows(self):
        marked = {spot for i, spots in enumerate(self.scans) if i not in self.said.set_aside for spot in spots}
        return {frozenset([spot]): None for spot in marked.difference(*self.said.calls)} | self.said.calls

    def row(self, spot):
        return next((row for row in self.rows() if spot in row), None)

    def node(self, ground):
        return next((node for node in self.said.nodes if ground in node.grounds), None)

    def deposits(self, row):
        """Its size in each node that it counts in."""
        if row in self.said.places and self.is_mostly_outside(row):
            return []
        parts = [(node, [spot for spot in row if SPOTS[spot] in node.grounds]) for node in self.said.nodes]
        parts = sorted((part for part in parts if part[1]), key=lambda part: -sum(spot[2] ** 2 for spot in part[1]))
        return [(node, size_mm(spots if rank else row)) for rank, (node, spots) in enumerate(parts)]

    def confirmed(self):
        return [row for row, call in self.rows().items() if call == "tumour"]

    def nodules(self):
        rows = (row for row in self.confirmed() if not self.deposits(row) and self.said.places.get(row) == "nodule")
        return sorted(((round(size_mm(row), 3), row in self.said.accepted) for row in rows), reverse=True)

    def outside(self, row):
        return [spot for spot in row if not self.node(SPOTS[spot])]

    def is_mostly_outside(self, row):
        return 2 * sum(spot[2] ** 2 for spot in self.outside(row)) > sum(spot[2] ** 2 for spot in row)

    def needs_placing(self, row):
        if self.is_mostly_outside(row):
            return row not in self.said.places
        return any(spot[2] > 200 for spot in self.outside(row))

    def needs_a_look(self, node):
        is_explained = self.rows().get(self.row(UNFAMILIAR["left"])) == "tumour"
        unexplained = node.grounds & (self.unfamiliar or set()) - ({"left"} if is_explained else set())
        return bool(unexplained.difference(*(grounds for grounds, _ in self.said.looked_at)))

    def other_findings(self, node=None):
        its = (finding for grounds, finding in self.said.looked_at if not node or grounds & node.grounds)
        return {OTHER_TITLES[finding] for finding in its if finding}

    def is_minor(self, row, scheme, largest_mm):
        """`largest_mm` gives a section's largest deposit on any of its node's levels."""
        node = self.node(SPOTS[min(row)])
        if not node or not (node.examined or node.drawn) or scheme == "melanoma":
            return False
        if scheme in ("colorectal", "stomach"):  # they report no size
            return largest_mm(node) > 0.2 and row <= INSIDE
        return row <= DEEP and largest_mm(node) > max(0.2 * (scheme == "breast"), size_mm(row))


@dataclass
class PlainCase:
    slides: list = field(default_factory=lambda: [PlainSlide(), PlainSlide()])
    layout: str = "a block each"
    has_a_control: bool = False
    """Whether the second slide is one."""
    sentinel: bool = False
    stated: dict = field(default_factory=lambda: dict(Procedure()))

    @property
    def scheme(self):
        return self.stated["scheme"]

    @property
    def counted(self):
        return self.slides[: 2 - self.has_a_control]

    def identity(self, index, node):
        title = node.name.lower() or f"node {node.number}"
        is_local = title in {f"node {each.number}" for each in self.slides[index].said.nodes if not each.name}
        return "the node" if self.layout.startswith("one node") else (index, title) if is_local else title

    def nodes_on(self, index):
        return {self.identity(index, node) for each in self.counted[index:][:1] for node in each.said.nodes}

    def nodes(self, only_sure=False):
        """Each node's deposits as (size, is accepted). One that lies mostly outside its node is not sure to count."""
        nodes = {identity: [] for index in range(2) for identity in self.nodes_on(index)}
        for index, each in enumerate(self.counted):
            for row in each.confirmed():
                for node, size in () if only_sure and each.is_mostly_outside(row) else each.deposits(row):
                    nodes[self.identity(index, node)].append((round(size, 3), row in each.said.accepted))
        return nodes

    def nodules(self):
        """Each nodule's deposits, and whether the user is asked if those of two levels are the same."""
        first, second = ([*(each.nodules() for each in self.counted), []])[:2]
        if LAYOUTS[self.layout][1][0] == "A1":
            return [list(filter(None, pair)) for pair in zip_longest(first, second)], bool(first and second)
        return [[each] for each in first + second], False

    def unsure_nodes(self):
        """The nodes of the block whose count is asked about, if any, and whether they may prove to be fewer."""
        first, second = self.nodes_on(0), self.nodes_on(1)
        if self.layout == "two nodes stated":
            return (first, len(first) > 2) if len(first) != 2 else None
        if self.layout.startswith("one node"):
            return None if first | second else (set(), False)
        named = {self.identity(i, node) for i, each in enumerate(self.slides) for node in each.said.nodes if node.name}
        is_unsure = any(not {*pair} <= named for pair in product(first - second, second - first))
        return (first | second, True) if self.layout == "levels" and is_unsure else None

    def open_on_slides(self):
        nodes, number = self.nodes(), bool(self.has_a_control and self.slides[1].confirmed())
        for index, each in enumerate(self.counted):

            def largest_mm(node, index=index):
                return max(nodes[self.identity(index, node)], default=(0,))[0]

            number += not (each.scans or any(node.examined for node in each.said.nodes))
            number += sum((not node.examined) + each.needs_a_look(node) for node in each.said.nodes)
            for row, call in each.rows().items():
                number += call == "immunostain" or (call is None and not each.is_minor(row, self.scheme, largest_mm))
                number += call == "tumour" and each.needs_placing(row)
        return number

    def has_sentinel_stage(self, nodes):
        flags = defaultdict(set)
        for index, each in enumerate(self.counted):
            for node in each.said.nodes:
                flags[self.identity(index, node)] |= {node.sentinel} - {None}
        number = sum(any(each) if each else self.sentinel for each in flags.values())
        return number > 0 and (nodes < 6 if self.scheme == "breast" else number == nodes)


def is_positive(scheme, size):
    return size > (0 if scheme in ("melanoma", "other") else 0.2)


def plain_category(scheme, nodes, if_not_accepted=lambda size: size):
    sizes = [max((size if accepted else if_not_accepted(size) for size, accepted in each), default=0) for each in nodes]
    positive = sum(is_positive(scheme, size) for size in sizes)
    if positive and scheme in CATEGORIES:
        return next(name for least, name in CATEGORIES[scheme].items() if positive >= least)
    if max(sizes, default=0) > 2:
        return "pN2a" if positive >= 4 else "pN1a"
    return "pN1mi" if positive else "pN0(i+)" if any(sizes) else "pN0" if sizes else "pNX"


def check_stage(summary, plain):
    scheme, stated, sure = plain.scheme, plain.stated, plain.nodes(only_sure=True)
    (nodules, asks_of_nodules), unsure = plain.nodules(), plain.unsure_nodes()
    as_nodes = [] if scheme == "colorectal" else nodules
    if scheme == "stomach":  # a tumour deposit of any size is a positive node
        as_nodes = [[(1, True)] for _ in nodules]
    nodes, fewest = [*plain.nodes().values(), *as_nodes], [*sure.values(), *as_nodes]
    if unsure and unsure[1]:
        others = [deposits for identity, deposits in sure.items() if identity not in unsure[0]]
        fewest = [[each for identity in unsure[0] for each in sure[identity]], *others, *as_nodes]

    deposits, asked = [each for node in nodes for each in node], [step for step in summary.steps if step.is_acceptance]
    if scheme == "breast":
        category = plain_category(scheme, nodes)
        rests_on_a_model = not max(deposits, default=(0, True))[1]
        assert bool(asked) == (rests_on_a_model or plain_category(scheme, nodes, lambda _: 0.1) != category)
        assert len(asked) <= (4 if category == "pN2a" else 1)

    is_treated = stated["prior_treatment"] and scheme in ("breast", "other")
    effect = stated["treatment_effect"] if is_treated else None
    open_items = plain.open_on_slides() + len(asked) + bool(unsure) + asks_of_nodules
    open_items += bool(stated["extranodal_extension"] and not deposits and scheme not in ("colorectal", "stomach"))
    open_items += bool(effect and ("response" in effect) != bool(deposits))
    positive = sum(any(is_positive(scheme, size) for size, _ in each) for each in nodes)
    stage = summary.stage
    assert (stage.nodes, stage.positive, stage.open) == (len(nodes), positive, open_items)
    if scheme == "other":
        assert stage.category.startswith("tumour confirmed in")
        return

    category = plain_category(scheme, fewest, lambda size: 0.9 * size)
    if scheme == "colorectal" and nodules and not positive:
        category = "pN1" if open_items else "pN1c"
    expected = "y" * stated["prior_treatment"] + category + "(sn)" * plain.has_sentinel_stage(len(nodes))
    if open_items:
        expected = f"not staged, {open_items} open" if category[:3] in ("pN0", "pNX") else f"at least {expected}"
    assert stage.category == expected


def check_whole_nodes(summary, slides):
    for state, plain in zip(summary.slides, slides, strict=True):
        assert set(state.other_findings) == plain.other_findings()
        for node in plain.said.nodes:
            whole = next(each for each in state.whole_nodes if each.section.number == node.number)
            assert (whole.is_open, set(whole.findings)) == (plain.needs_a_look(node), plain.other_findings(node))
            assert (whole.share is None) == (plain.unfamiliar is None)
            assert ((whole.share or 0) > 0.2) == bool(node.grounds & (plain.unfamiliar or set()))
    found = {text.split(" (")[0] for text in summary.other_findings}
    assert found == set().union(*(each.other_findings() for each in slides))


def check_report(text):
    """Reads the plain report alone, as a clinician would, and returns its lines that the page must have too."""
    paragraphs = [each.splitlines() for each in text.split("\n\n")]
    at_items = next(index for index, lines in enumerate(paragraphs) if lines[0].startswith("Nodes examined"))
    headline, items, nodes = paragraphs[1], *paragraphs[at_items : at_items + 2]
    item, stage = dict(line.split(": ", 1) for line in items), headline[0].split(";")[0]
    macro, micro, itc = (int(value) for title, value in item.items() if title.startswith("Nodes with"))
    results = [line.split(": ")[-1] for line in nodes]
    assert [sum(each.startswith(title) for each in results) for title in ("Isolated", "Micro", "Macro")] == [
        itc,
        micro,
        macro,
    ]
    total = int(item["Nodes examined"].split()[-1])
    assert headline[1].startswith((f"{macro + micro} of {total} node", *["at least"] * ("not finished:" in text)))
    sizes = re.findall(r"([\d.]+) mm", " ".join(results))
    assert re.findall(r"([\d.]+) mm", item["Largest confirmed deposit"]) == sorted(sizes, key=float)[-1:]
    if item["Extranodal extension"].startswith("present"):
        assert macro + micro
    if item["Treatment effect"].startswith(("metastasis", "no metastasis")):
        assert item["Treatment effect"].startswith("metastasis") == bool(macro + micro + itc)
    if "pN" in stage:
        assert ("(sn)" in stage) == (item["Sentinel nodes examined"] not in ("none stated", "0") and total < 6)
        assert ("ypN" in stage) == (item["Treatment effect"] != "no prior treatment stated")
    if "not finished:" not in text:
        assert "undecided" not in text and "Nothing confirmed yet" not in text and "at least" not in stage
        assert ("pN0" in stage, "(i+)" in stage) == (bool(total and not macro + micro), bool(itc and not macro + micro))
        assert ("pN1mi" in stage, stage.rstrip("(sn)").endswith("a")) == (bool(micro and not macro), bool(macro))
    return [headline[0].split(";")[0], headline[1], *(line.replace(": ", " ", 1) for line in items)]


_matches = {}


def matched_once(a, b):
    """Every run has the same two slides, and aligning them is slow."""
    if (pair := (a.fingerprint, b.fingerprint)) not in _matches:
        _matches[pair] = match_sections(a, b)
    return _matches[pair]


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, monkeypatch, folder):
        super().__init__()
        monkeypatch.setenv("HISTO_ANOMALY_HOME", tempfile.mkdtemp(dir=folder))
        monkeypatch.setattr(matcher, "match_sections", matched_once)
        self.plain_case, self.folder = PlainCase(), Path(tempfile.mkdtemp(dir=folder))
        self.plain = self.plain_case.slides
        self.reviews = [SlideReview(slide(seed, name=f"{seed}.svs")) for seed in range(2)]
        SectionMatcher().align_all(self.reviews)

    @initialize(
        spots=st.tuples(st.sets(SPOT, min_size=3), st.sets(SPOT)),
        call=CALL,
        grounds=GROUNDS,
        layout=LAYOUT,
        scheme=SCHEME,
    )
    def begin(self, spots, call, grounds, layout, scheme):
        self.arrange(layout, has_a_control=False, sentinel=False)
        self.choose_scheme(scheme)
        self.score(0, grounds, elsewhere=False)
        for index in range(2):
            self.scan(index, spots[index], elsewhere=False)
            self.finish(index, call)
            self.restart(index, maps_are_cleared=False)

    @rule(index=SLIDE, spots=st.sets(SPOT), elsewhere=st.booleans())
    def scan(self, index, spots, elsewhere):
        review, plain = self.reviews[index], self.plain[index]
        slide_map = scanned(review.slide, *spots, by=model(name=f"model {len(plain.scans)}", size_accuracy_um=1))
        if elsewhere:
            note_scan(review.info, [slide_map])
            review.refresh()
        else:
            review.set_map(slide_map)
            review.save()
            plain.shown_scan = len(plain.scans)
        plain.scans.append(spots)

    @rule(index=SLIDE, grounds=GROUNDS, elsewhere=st.booleans())
    def score(self, index, grounds, elsewhere):
        review, plain = self.reviews[index], self.plain[index]
        scorer = model("anomaly", name=f"scorer {'-'.join(sorted(grounds))}")
        slide_map = scanned(review.slide, *map(UNFAMILIAR.get, grounds), by=scorer)
        if elsewhere:
            note_scan(review.info, [slide_map])
            review.refresh()
        else:
            review.set_map(slide_map)
            review.set_criteria("anomaly", Criteria(0.99, min_size_mm=50))  # no control hides a node, only its rows
        if not elsewhere or plain.unfamiliar is None:
            plain.unfamiliar = grounds

    @rule(index=SLIDE, ground=PLACE, finding=st.sampled_from([None, "lymphoma", "granulomas"]))
    def look_at(self, index, ground, finding):
        if node := self.plain[index].node(ground):
            self.reviews[index].whole_nodes.answer(self.section(index, node), finding)
            self.plain[index].change().looked_at.append((set(node.grounds), finding))

    @rule(index=SLIDE, ground=PLACE)
    def take_back_a_look(self, index, ground):
        plain = self.plain[index]
        if (node := plain.node(ground)) and any(grounds & node.grounds for grounds, _ in plain.said.looked_at):
            self.reviews[index].whole_nodes.withdraw(self.section(index, node))
            said = plain.change()
            others = set().union(*(each.grounds for each in said.nodes)) - node.grounds
            left = [(each & others if each & node.grounds else each, finding) for each, finding in said.looked_at]
            said.looked_at = [(grounds, finding) for grounds, finding in left if grounds]

    @rule(index=SLIDE, spot=SPOT, call=CALL)
    def judge(self, index, spot, call):
        review, plain = self.reviews[index], self.plain[index]
        if row := plain.row(spot):
            labels = sorted((item.label, item.x_um, item.y_um) for item in review.state.items)
            review.verdicts.judge(at(review, spot), call)
            assert sorted((item.label, item.x_um, item.y_um) for item in review.state.items) == labels
            said = plain.change()
            if said.calls.get(row) != call:
                said.places.pop(row, None)
            said.calls[row] = call

    @rule(index=SLIDE, call=CALL)
    def finish(self, index, call):
        for row, given in self.plain[index].rows().items():
            if given in (None, "immunostain"):
                self.judge(index, min(row), call)
        for node in list(self.plain[index].said.nodes):
            if not node.examined:
                self.examine(index, min(node.grounds))

    @rule(call=CALL, place=st.sampled_from(["nodule", "vessel"]))
    def finish_the_case(self, call, place):
        for index, plain in enumerate(self.plain):
            self.finish(index, "tumour" if call == "immunostain" else call)
            for row in plain.rows():
                if plain.is_mostly_outside(row):
                    self.place(index, min(row), place)
            for node in filter(plain.needs_a_look, plain.said.nodes):
                self.look_at(index, min(node.grounds), "granulomas" if place == "vessel" else None)
        self.accept_what_is_asked()

    @rule()
    def accept_what_is_asked(self):
        for step in Case.named("S24-17", self.reviews).summary().steps:
            if step.is_acceptance:
                index = [each.info.fingerprint for each in self.reviews].index(step.slide.fingerprint)
                self.reviews[index].verdicts.accept_size(step.item)
                spot = min(SPOTS, key=lambda each: step.item.outline.distance(disc(*each[:2], 10)))
                self.plain[index].change().accepted.add(self.plain[index].row(spot))
        assert not any(step.is_acceptance for step in Case.named("S24-17", self.reviews).summary().steps)

    @rule(
        prior_treatment=st.booleans(),
        extranodal_extension=st.sampled_from([None, False, True]),
        treatment_effect=st.sampled_from([None, *TREATMENT_EFFECT.answers]),
    )
    def state(self, **stated):
        Case.named("S24-17", self.reviews).set_procedure(**stated)
        self.plain_case.stated |= stated

    @rule(scheme=SCHEME)
    def choose_scheme(self, scheme):
        self.state(scheme=scheme, clinically_detected=False, matted=False, satellites=False)

    @rule(layout=LAYOUT, has_a_control=st.sampled_from([False, False, True]), sentinel=st.booleans())
    def arrange(self, layout, has_a_control, sentinel):
        roles = ("node", "control" if has_a_control else "node")
        place_slides(
            placement_for(review, part="A", block=block, role=role, sentinel=sentinel)
            for review, (block, _), role in zip(self.reviews, LAYOUTS[layout], roles, strict=True)
        )
        for review, (_, gross) in zip(self.reviews, LAYOUTS[layout], strict=True):
            Case.named("S24-17", self.reviews).change_slide(review.info.fingerprint, gross=gross)
        self.plain_case.layout, self.plain_case.has_a_control, self.plain_case.sentinel = (
            layout,
            has_a_control,
            sentinel,
        )

    @rule()
    def try_every_answer(self):
        """Each settles its step, and none gives fewer positive nodes than the report had promised."""
        case = Case.named("S24-17", self.reviews)
        before = case.summary()
        promised = re.search(r"(\d+) (of|nodes? )", before.stage.tally or before.stage.category)
        for step in before.steps:
            for choice in before.answers(step):
                undo, after = case.answer(choice), case.summary()
                assert step.key not in [each.key for each in after.steps]
                assert after.stage.positive >= int(promised[1]) or choice.action == "count as a node"
                undo()

    @rule(index=SLIDE, ground=PLACE, is_sentinel=st.booleans())
    def flag(self, index, ground, is_sentinel):
        if node := self.plain[index].node(ground):
            self.reviews[index].nodes.set_sentinel(self.section(index, node), is_sentinel)
            self.plain[index].change()
            node.sentinel = is_sentinel

    @rule(index=SLIDE, spot=SPOT)
    def withdraw(self, index, spot):
        review, plain = self.reviews[index], self.plain[index]
        if plain.rows().get(row := plain.row(spot)):
            review.verdicts.withdraw(at(review, spot))
            plain.change().calls[row] = None
            plain.said.places.pop(row, None)

    @rule(index=SLIDE, one=SPOT, other=SPOT, contiguous=st.booleans())
    def merge(self, index, one, other, contiguous):
        review, plain = self.reviews[index], self.plain[index]
        rows = {plain.row(one), plain.row(other)} - {None}
        if len(rows) < 2:
            return
        items = [at(review, one), at(review, other)]
        with pytest.raises(GapError):
            review.verdicts.merge(items)
        review.verdicts.merge(items, contiguous)
        if contiguous:
            said, whole = plain.change(), frozenset().union(*rows)
            calls, places = {said.calls.pop(row, None) for row in rows}, {said.places.pop(row, None) for row in rows}
            said.calls[whole] = next(call for call in ("tumour", "immunostain", None, "benign") if call in calls)
            if len(places) == 1 and None not in places:
                said.places[whole] = places.pop()

    @rule(index=SLIDE, spot=SPOT, place=st.sampled_from(["nodule", "vessel"]))
    def place(self, index, spot, place):
        review, plain = self.reviews[index], self.plain[index]
        if plain.rows().get(row := plain.row(spot)) != "tumour":
            return
        if not plain.is_mostly_outside(row):
            with pytest.raises(DataError, match="is that node's"):
                review.verdicts.place(at(review, spot), place)
        else:
            review.verdicts.place(at(review, spot), place)
            plain.change().places[row] = place

    @rule(index=SLIDE)
    def set_aside(self, index):
        plain = self.plain[index]
        if others := set(range(len(plain.scans))) - {plain.shown_scan} - plain.said.set_aside:
            self.reviews[index].verdicts.set_aside_earlier()
            plain.change().set_aside |= others

    @rule(index=SLIDE, ground=PLACE)
    def examine(self, index, ground):
        if node := self.plain[index].node(ground):
            self.reviews[index].nodes.mark_examined(self.section(index, node), not node.examined)
            self.plain[index].change()
            node.examined = not node.examined

    @rule(index=SLIDE, ground=PLACE, name=st.sampled_from(["SN1", "sn1", "SN2", "node 1", "Node 2", ""]))
    def rename(self, index, ground, name):
        node = self.plain[index].node(ground)
        if node and name != self.section(index, node).title:
            self.reviews[index].nodes.rename(self.section(index, node), name)
            self.plain[index].change()
            node.name = name

    @rule(index=SLIDE, ground=PLACE)
    def add_or_remove_node(self, index, ground):
        review, plain = self.reviews[index], self.plain[index]
        nodes = plain.change().nodes
        if node := plain.node(ground):
            review.nodes.remove(self.section(index, node))
            nodes.remove(node)
        else:
            review.nodes.add(disc(*GROUND[ground]))
            nodes.append(PlainNode(review.state.sections[-1].number, {ground}, drawn=True))
            assert f"node {nodes[-1].number}" not in {each.name.lower() for each in nodes}

    @rule(index=SLIDE)
    def merge_nodes(self, index):
        plain = self.plain[index]
        if len(plain.said.nodes) > 1:
            kept, gone = plain.change().nodes[:2]
            self.reviews[index].nodes.merge([self.section(index, kept), self.section(index, gone)])
            kept.grounds, kept.name = kept.grounds | gone.grounds, kept.name or gone.name
            kept.examined, kept.drawn = kept.examined and gone.examined, kept.drawn and gone.drawn
            flags = {kept.sentinel, gone.sentinel}
            kept.sentinel = True if True in flags else None if None in flags else False
            plain.said.nodes.remove(gone)

    @rule(index=SLIDE, steps=st.integers(1, 3))
    def undo(self, index, steps):
        plain = self.plain[index]
        for _ in range(steps):
            assert self.reviews[index].state.can_undo == bool(plain.history)
            self.reviews[index].undo()
            if plain.history:
                plain.undone.append(plain.said)
                plain.said = plain.history.pop()

    @rule(index=SLIDE, back=st.integers(0, 3), steps=st.integers(1, 3))
    def redo(self, index, back, steps):
        plain = self.plain[index]
        self.undo(index, back)
        for _ in range(steps):
            assert self.reviews[index].state.can_redo == bool(plain.undone)
            self.reviews[index].redo()
            if plain.undone:
                plain.history.append(plain.said)
                plain.said = plain.undone.pop()

    @rule(index=SLIDE, maps_are_cleared=st.booleans())
    def restart(self, index, maps_are_cleared):
        review, plain = self.reviews[index], self.plain[index]
        self.reviews[index] = SlideReview(review.slide, () if maps_are_cleared else review.maps.values())
        plain.history, plain.undone, plain.shown_scan = [], [], None if maps_are_cleared else plain.shown_scan

    @invariant()
    def the_stage_is_the_plain_one_on_screen_and_from_the_store(self):
        for on_screen in (self.reviews, []):
            summary = Case.named("S24-17", on_screen).summary()
            check_stage(summary, self.plain_case)
            check_whole_nodes(summary, self.plain_case.counted)
            self.check_report(report_text(summary), summary)

    def teardown(self):
        """Every export of the last state says what the plain report does."""
        case = Case.named("S24-17", self.reviews)
        page = text_of(*export(case, self.folder / "a.html"))
        summary = case.summary()
        for line in self.check_report(export(case, self.folder / "a.txt")[0].read_text(encoding="utf-8"), summary):
            assert line in page
        deposits = [item.deposit for slide in summary.states.values() for item in slide.items if item.deposit]
        expected = sorted((each.size_code, round(each.size_mm, 3)) for each in deposits)
        table = export(case, self.folder / "a.csv")[0].read_text(encoding="utf-8-sig").splitlines()
        rows = [row for row in csv.DictReader(table) if row["status"] == "tumour"]
        assert sorted((row["size_class"], float(row["size_mm"])) for row in rows) == expected
        files = [json.loads(path.read_bytes()) for path in export(case, self.folder / "a.geojson")]
        outlines = [feature["properties"] for file in files for feature in file["features"]]
        assert sorted(
            (each["metadata"]["Size class"], each["measurements"]["Greatest dimension mm"])
            for each in outlines
            if each["classification"]["name"] == "Tumor"
        ) == sorted((each.size_title, round(each.size_mm, 3)) for each in deposits)
        xml = "".join(path.read_text(encoding="utf-8") for path in export(case, self.folder / "a.xml"))
        assert all(f'Name="{each["name"]}' in xml for each in outlines)
        for finding in set().union(*(each.other_findings() for each in self.plain)):
            assert all(finding in text for text in (page, "".join(table), json.dumps(files), xml))

    def check_report(self, text, summary):
        assert summary.stage.text in text and ("1.svs is a control" in text) == self.plain_case.has_a_control
        return check_report(text) if self.plain_case.scheme == "breast" else [summary.stage.category]

    def section(self, index, node):
        return next(each for each in self.reviews[index].state.sections if each.number == node.number)


def test_a_case_has_the_right_stage_after_any_steps(monkeypatch, tmp_path):
    run_state_machine_as_test(
        lambda: AnyOrder(monkeypatch, tmp_path), settings=settings(max_examples=12, stateful_step_count=25)
    )
