"""Whatever the user does, and however fast, all on screen belongs to one slide, and typing changes no verdict."""

import os
import string
import tempfile
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from napari.components._viewer_key_bindings import rotate_layers
from napari.settings import get_settings
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QLineEdit, QMessageBox

from napari_histo_anomaly.case import Placement, place_slides
from napari_histo_anomaly.review import Item
from napari_histo_anomaly.ui.actions import Action
from tests.ui.driver import pause
from tests.ui.green_slides import DISCS, detected

NAMES = st.sampled_from(sorted(DISCS))
KEYS = st.sampled_from([*4 * ["PgDown", "G", ".", "K", "Space"], *(key.sequence for key in Action), "Return"])
THEN = {"keys": st.lists(KEYS, min_size=1, max_size=6), "wait": st.booleans()}
OPENS_A_FIELD = {Action.NOTE.sequence}
MOVES = st.lists(
    st.one_of(st.integers(0, 9), st.sampled_from(["Tab", "Shift+Tab", "Shift+Up"])), min_size=1, max_size=4
)
"""A click on one of the page's fields, or a key."""
TEXT = st.text("nuNUkqwcy .,", min_size=2, max_size=8) | st.text(string.printable[:95], min_size=2, max_size=8)
TYPING = {"page": st.integers(0, 2), "first": st.integers(0, 9), "moves": MOVES, "text": TEXT, "wait": st.booleans()}


def lie_in_discs(places_um, name):
    """Each slide has its tumour in other places."""
    x, y, radius = np.transpose(DISCS[name])
    places_um = np.reshape(places_um, (-1, 2, 1))
    return (np.hypot(places_um[:, 0] - x, places_um[:, 1] - y) < radius + 50).any(axis=1).all()


def places_of(layer, cells):
    return (np.argwhere(cells) * layer.scale + layer.translate)[:, ::-1]


def decisions(user):
    """The verdicts and the examined marks of every open slide."""
    states = [review.state for review in user.workspace.slides.reviews]
    calls = {(each.info.name, item.key): item.call for each in states for item in each.items if item.call}
    return calls, {(each.info.name, node.number) for each in states for node in each.sections if node.examined}


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, user, slides):
        super().__init__()
        self.user, self.slides = user, slides
        self.may_be_typing = False
        self.cases = {}
        self.exits = ExitStack()
        home = self.exits.enter_context(tempfile.TemporaryDirectory())
        self.exits.enter_context(patch.dict(os.environ, HISTO_ANOMALY_HOME=home))
        self.paths = {name: slides.named(name) for name in DISCS}
        self.exits.enter_context(user.at_work())
        answerer = QTimer(interval=5, timeout=self.answer)
        answerer.start()
        self.exits.callback(answerer.stop)

    def teardown(self):
        self.exits.close()

    def answer(self):
        if isinstance(dialog := QApplication.activeModalWidget(), QMessageBox):
            dialog.defaultButton().click()
        elif dialog:
            dialog.reject()

    @initialize(names=st.permutations(sorted(DISCS)), **TYPING)
    def scan_two(self, names, **typing):
        for name in names[:2]:
            self.user.scanned(self.paths[name])
        self.user.press(".", "K", ",")
        self.type_in_fields(**typing)  # so that no run goes without it

    @rule(name=NAMES, through_napari=st.booleans(), **THEN)
    def open(self, name, through_napari, **then):
        if through_napari:
            self.user.viewer.open(self.paths[name], plugin="napari-histo-anomaly")
        else:
            self.user.dock.open(self.paths[name])
        assert self.user.session.path.name == name
        self.press(**then)

    @rule(name=NAMES, case=st.sampled_from(["S-1", "S-2"]), **THEN)
    def open_in_a_case(self, name, case, **then):
        case = self.cases.setdefault(name, case)
        (key,) = place_slides([Placement(case=case, block=name[0], path=self.paths[name])]).keys
        self.user.workspace.cases.note_edit()
        self.user.workspace.navigator.open_case(key)
        self.press(**then)

    @rule(how=st.sampled_from(["menu", "layer", "overlay"]), **THEN)
    def close(self, how, **then):
        state, layers = self.user.state, self.user.viewer.layers
        if how == "menu" and state.session:
            self.user.workspace.slides.close(state.session)
        elif (layer := state.layer if how == "layer" else "Tumour findings") and layer in layers:
            layers.remove(layer)
        self.press(**then)

    @rule(name=NAMES, **THEN)
    def switch_in_naparis_list(self, name, **then):
        if name in self.user.viewer.layers:
            self.user.layer(name).visible = True
        self.press(**then)

    @rule(**THEN)
    def press(self, keys, wait):
        for key in keys:
            self.may_be_typing |= key in OPENS_A_FIELD
            self.user.tap(key)
            self.user.settle() if wait else pause(1)
            self.all_belongs_to_the_slide_on_screen()

    @rule(**TYPING)
    def type_in_fields(self, page, first, moves, text, wait):
        user, dock = self.user, self.user.dock
        if popup := QApplication.activePopupWidget():
            popup.close()
        user.focus_canvas()
        user.unfold((dock.report_tab, dock.review_tab, dock.scan_tab)[page])
        fields = [each for each in dock.findChildren(QLineEdit) if each.isVisible()]
        before = decisions(user)
        for move in [first, *moves] if fields else []:
            user.click_on(fields[move % len(fields)]) if isinstance(move, int) else user.tap(move)
            user.type(text)
            user.settle() if wait else pause(1)
        assert decisions(user) == before
        user.press("Esc")
        assert not dock.typing.is_typing

    @rule(stop=st.integers(40, 96))  # lower, this detector takes glass for tumour
    def move_the_slider(self, stop):
        if (slider := self.user.dock.review_tab.thresholds.sliders["detector"]).isEnabled():
            slider.setValue(stop)

    @rule(how=st.sampled_from(["rotate", "transpose", "async"]))
    def use_napari(self, how):
        if how == "rotate":
            rotate_layers(self.user.viewer)
        elif how == "transpose":
            self.user.viewer.dims.transpose()
        else:
            get_settings().experimental.async_ ^= True

    @rule()
    def wait_and_see_that_nothing_is_missing(self):
        user = self.user
        user.settle()
        user.draw()
        assert (user.session is None) == (not user.workspace.slides.sessions)
        if user.session is None:
            return
        assert user.review is user.session.review.state
        record = user.workspace.case.summary.record
        assert record.place_of(user.session.fingerprint)
        if record.accession:
            assert all(record.place_of(each.fingerprint) for each in user.workspace.slides.sessions)
        for layer in user.viewer.layers:
            if layer.visible:
                assert np.allclose(layer.affine.affine_matrix, user.state.layer.affine.affine_matrix)
        if "Tumour findings" in user.viewer.layers:
            assert len(user.layer("Tumour findings").data) == len(detected(user.review))

    @invariant()
    def all_belongs_to_the_slide_on_screen(self):
        user, dock = self.user, self.user.dock
        user.check_nothing_went_wrong()
        name = user.session.path.name if user.session else None
        visible = {layer.name: layer for layer in user.viewer.layers if layer.visible}
        assert {each.metadata["slide"].name for each in visible.values() if "slide" in each.metadata} <= {name}
        assert dock.head.title.text() in (name or "No case is open", self.cases.get(name))

        rows = [row for row in dock.review_tab.findings.view.model().rows if isinstance(row, Item)]
        assert rows == list(user.state.items)
        found = [(row.x_um, row.y_um) for row in rows if row.kind.finds_tumour]
        if points := visible.get("Tumour findings"):
            assert points.data[:, ::-1].tolist() == [list(each) for each in found]
        if points := visible.get("Unfamiliar findings"):
            assert len(points.data) == len(rows) - len(found)
        if heat := visible.get("Tumour heatmap"):
            found += places_of(heat, heat.data[0] > 0.5).tolist()
        if (outlines := visible.get("Outlines")) and user.review is None:
            assert not outlines.data.any()
        assert not found or lie_in_discs(found, name)

        if (backdrop := visible.get("Low power")) and user.review:
            assert np.array_equal(backdrop.data, user.state.coarsest_level)
        selected, title = user.state.selected, dock.review_tab.inspector.title.text()
        assert title.startswith(f"Finding {selected.label}:") if selected else not title.startswith("Finding")
        if summary := user.workspace.case.summary:
            assert name in [slide.info.name for slide in summary.slides]
        if dock.report_tab.isVisible():
            own = [row.section for row in dock.report_tab.nodes.rows if row.section and row.slide is user.review]
            assert own == list(user.review.sections if user.review else ())

        is_typing = isinstance(QApplication.focusWidget(), QLineEdit)
        assert self.may_be_typing or dock.home.is_in_front or not is_typing
        self.may_be_typing = is_typing


def test_all_on_screen_belongs_to_one_slide_in_any_order_of_keys_and_slides(window, slides):
    run_state_machine_as_test(
        lambda: AnyOrder(window, slides),
        settings=settings(
            max_examples=int(os.environ.get("WINDOW_EXAMPLES", 3)),
            stateful_step_count=20,
            phases=[Phase.generate],  # a run depends on timing too, so it cannot be shrunk
            suppress_health_check=list(HealthCheck),
        ),
    )
