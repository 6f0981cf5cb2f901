"""Slides on a server on loopback, in the window."""

import threading
from functools import partial

import numpy as np
import pytest
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLineEdit

from napari_histo_anomaly.case import Placement, place_slides
from napari_histo_anomaly.slide import tile_cache
from napari_histo_anomaly.ui.layers.distant_tiles import distant_tiles
from napari_histo_anomaly.web.ahead import FetchAhead
from tests.servers import serving
from tests.ui.driver import wait
from tests.ui.green_slides import FAR


@pytest.fixture
def server(slides, monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.web.session.PAUSES", ())
    monkeypatch.setattr("napari_histo_anomaly.slide.formats.remote.file.FetchAhead", partial(FetchAhead, limit_bytes=0))
    with serving(slides.first.parent) as server:
        yield server


def test_the_window_does_not_wait_for_tiles_and_a_blur_is_not_the_slide(user, server, slides):
    slides.named("wide.svs")
    user.answer_with_text(f"{server.url}/wide.svs?sig=s3cr3t")
    user.choose(user.dock.head.menu, "Address")
    layer, late, gate = user.state.layer, distant_tiles(user.state.slide), threading.Event()
    assert layer.name == "wide.svs" and "s3cr3t" not in user.dock.head.title.toolTip()

    def look_closely(place_um, fault):
        tile_cache.forget(range(10**9))
        server.fault = fault
        user.workspace.camera.look_at(np.array(place_um), 0.5)
        return user.seen_at(*place_um)

    red, green, _ = look_closely(FAR[:2], lambda _: gate.wait() and None)
    assert green > red + 100 and late.is_blurred_in(layer)
    gate.set()
    wait(lambda: not late.is_blurred_in(layer))
    look_closely((250, 300), lambda _: 503)
    wait(lambda: "Cannot reach" in user.error)
    assert late.is_blurred_in(layer) and "s3cr3t" not in user.error


def test_an_address_that_failed_is_offered_again_without_its_secrets(user, server):
    def type_over(text):
        """Returns what the dialog offered."""
        offered = []
        user.answer(lambda dialog: offered.append(dialog.findChild(QLineEdit).text()) or user.answer_with_text(text))
        user.choose(user.dock.head.menu, "Address")
        return offered[0]

    with_login, mistyped = server.url.replace("//", "//me:s3cr3t@"), server.url.replace("http", "htp")
    assert type_over(f"{with_login}/frist.svs?sig=s3cr3t") == "" and user.error
    assert type_over(f"{mistyped}/first.svs?sig=s3cr3t") == f"{server.url}/frist.svs"
    assert type_over(f"{with_login.replace('http', 'htp')}/first.svs") == f"{mistyped}/first.svs"
    assert type_over(f"{server.url}/first.svs?sig=s3cr3t") == "" and not user.error
    assert type_over("") == ""


def test_naparis_own_opening_lets_the_window_answer_and_keeps_no_signature(user, server):
    gate = threading.Event()
    server.fault = lambda _: None if gate.wait(20) else 503
    QTimer.singleShot(50, gate.set)
    (layer,) = user.drop(f"{server.url}/first.svs?sig=s3cr3t")
    assert layer.source.path == f"{server.url}/first.svs" == str(user.session.path)


def test_a_server_is_left_alone_until_a_case_on_it_is_opened(user, server, slides):
    names = {"A-1": slides.first.name, "A-2": slides.second.name}
    placed = place_slides([Placement(case=case, path=f"{server.url}/{name}") for case, name in names.items()])
    server.recover()
    user.workspace.cases.note_edit()
    user.settle()
    assert len(user.cases) == 2 and not server.asked
    user.workspace.navigator.open_case(placed.keys[0])
    user.settle()
    assert not any(row.unscanned for row in user.workspace.cases.rows)
