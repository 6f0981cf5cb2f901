"""The case's state machine, with readers who take turns, sign, try to change what is signed, and amend it."""

from contextlib import suppress

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule, run_state_machine_as_test

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.signing.versions import signed_document
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import SignedError, reading_as
from napari_histo_anomaly.review.store.database import now
from tests.case.test_any_order import CALL, GROUNDS, LAYOUT, PLACE, SCHEME, SLIDE, SPOT, AnyOrder, check_stage
from tests.review.bench import state_items

READER = st.sampled_from(["Dr Ås", "Dr Bell", "李医生"])
CHANGES = st.one_of(
    st.tuples(st.just("judge"), SLIDE, SPOT, CALL),
    st.tuples(st.just("withdraw"), SLIDE, SPOT),
    st.tuples(st.just("examine"), SLIDE, PLACE),
    st.tuples(st.just("undo"), SLIDE, st.just(1)),
    st.tuples(st.just("choose_scheme"), SCHEME),
    st.tuples(st.just("arrange"), LAYOUT, st.booleans(), st.booleans()),
)
ATTEMPTS = st.lists(CHANGES, min_size=1, max_size=3)


class Signing(AnyOrder):
    """Each run signs at once, since among so many rules it might otherwise never get there."""

    def __init__(self, *args):
        super().__init__(*args)
        self.signed = []

    @property
    def case(self):
        return Case.named("S24-17", self.reviews)

    def decisions(self):
        states = [review.state for review in self.reviews]
        verdicts = {item.key: item.verdict for state in states for item in state.items if item.verdict}
        return self.case.record, verdicts, [state.sections for state in states]

    def change(self, reader, name, *args):
        with reading_as(reader):
            getattr(self, name)(*args)

    @rule(reader=READER, change=CHANGES)
    def take_a_turn(self, reader, change):
        before = self.decisions()[1]
        self.change(reader, *change)
        with reading_as(reader):
            self.accept_what_is_asked()
        for key, verdict in self.decisions()[1].items():
            is_new_call = change[0] in ("judge", "withdraw") and verdict.reviewer == reader
            assert change[0] == "undo" or is_new_call or verdict.reviewer == before[key].reviewer

    @initialize(
        start=st.tuples(
            st.tuples(st.sets(SPOT, min_size=2), st.sets(SPOT)), CALL, GROUNDS, st.just("a block each"), SCHEME
        ),
        rounds=st.lists(st.tuples(READER, CALL, ATTEMPTS, CHANGES), min_size=2, max_size=2),
    )
    def begin(self, start, rounds):
        super().begin(*start)
        for reader, call, refused, amended in rounds:
            self.sign_and_amend(reader, call, refused, amended)
            self.take_a_turn(reader, refused[0])

    @rule(reader=READER, call=CALL, refused=ATTEMPTS, amended=CHANGES)
    def sign_and_amend(self, reader, call, refused, amended):
        self.finish_the_case(call, "vessel")
        if self.case.summary().steps:
            with pytest.raises(DataError, match="cannot be signed yet"):
                self.case.signable()
            return
        state_items(self.case)
        self.plain_case.stated |= dict(self.case.procedure)
        self.signed.append((reader, self.case.summary().result))
        self.case.signable().sign(reader, now(), {"text": repr(self.signed[-1]).encode()})
        frozen = self.decisions()
        for change in refused:
            with suppress(SignedError):
                self.change(reader, *change)
            assert self.decisions() == frozen

        self.case.amend("A second look")
        self.change(reader, *amended)
        with suppress(DataError):
            self.case.abandon_amendment()
        if self.case.signing.standing:
            assert self.decisions() == frozen
            self.case.amend("A third look")

    @invariant()
    def the_stage_is_the_plain_one_on_screen_and_from_the_store(self):
        check_stage(summary := self.case.summary(), self.plain_case)
        assert [(each.signer, each.result) for each in summary.signing.versions] == self.signed

    def teardown(self):
        for number, signed in enumerate(self.signed, 1):
            assert signed_document(self.case.key, number, "text") == repr(signed).encode()


def test_no_order_of_steps_changes_what_is_signed_or_who_gave_a_verdict(monkeypatch, tmp_path):
    machines = []

    def begin():
        machines.append(Signing(monkeypatch, tmp_path))
        return machines[-1]

    run_state_machine_as_test(begin, settings=settings(max_examples=6, stateful_step_count=8, phases=[Phase.generate]))
    assert any(len(machine.signed) > 1 for machine in machines)
