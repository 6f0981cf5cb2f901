import numpy as np
import pytest
from napari.components._viewer_key_bindings import rotate_layers
from qtpy.QtWidgets import QDockWidget

from napari_histo_anomaly.review import CALL_COLOURS
from napari_histo_anomaly.ui.canvas.layers import OverlayLayers
from tests.ui.driver import pause
from tests.ui.green_slides import BIG, MIDDLE, OTHER, circle


def is_yellow(rgb):
    return rgb[0] > 140 and rgb[1] > 180 and rgb[2] < 90


def is_green(rgb):
    return rgb[1] > 2 * rgb[0]


def test_a_slide_with_fewer_findings_keeps_no_point_of_the_last_and_a_failed_update_shows_none(
    user, slides, monkeypatch
):
    user.scanned(slides.second)
    user.scanned(slides.first)
    user.press(".", "K", "K", "K")
    points = user.layer("Tumour findings")
    assert (points.face_color[:, :3] * 255).round().tolist() == [list(CALL_COLOURS["tumour"])] * 3
    user.press("PgDown")
    assert points.data == pytest.approx(np.array([OTHER[1::-1]]), abs=OTHER[2])
    assert points.face_color.tolist() == [[1, 1, 0, 1]]

    with monkeypatch.context() as patch:
        patch.setattr(OverlayLayers, "show_points", lambda *_: [][0])
        user.press("PgDown")
    assert [layer.name for layer in user.viewer.layers if layer.visible] == ["first.svs"]
    assert "IndexError" in user.faults[0]
    user.faults.clear()
    user.press(".")
    assert points.visible
    assert len(points.data) == 3


def test_overlays_and_the_mouse_stay_on_the_tissue_when_napari_turns_it(user, slides):
    user.scanned(slides.first)
    x, y, radius = BIG
    inside, outside = (x - radius + 50, y + 40), (x - radius - 60, y + 40)
    for turn in (lambda: rotate_layers(user.viewer), user.viewer.dims.transpose):
        turn()
        user.viewer.reset_view()
        user.settle()
        assert not np.allclose(user.view.turn, np.eye(2))
        assert is_yellow(user.seen_at(*inside))
        assert not is_yellow(user.seen_at(*outside))
        user.press("H")
        assert is_green(user.seen_at(*inside))
        assert not is_green(user.seen_at(*outside))
        user.press("H")

        user.click(*MIDDLE[:2])
        assert user.state.selected.label == "2"
        user.choose(user.dock.review_tab.tools, "Draw a missed")
        user.drag(*circle(300, 720, 60))
        assert user.state.selected.outline.centroid.coords[0] == pytest.approx((300, 720), abs=5)
        user.press(".", ",")
        assert user.view.centre_um == pytest.approx((300, 720), abs=5)
        edge = user.state.selected.outline.exterior.interpolate(0.56, normalized=True)
        assert user.seen_at(edge.x, edge.y) == pytest.approx(CALL_COLOURS["tumour"], abs=60)
        user.press("U")


def test_home_fits_the_slide_on_screen_and_each_slide_keeps_its_view(user, slides):
    user.drop(slides.named("wide.svs"))
    user.workspace.camera.look_at((1700, 300), 2)
    user.drop(slides.first)
    user.viewer.reset_view()
    assert user.view.centre_um == pytest.approx((600, 450), abs=20)
    user.press("PgDown")
    assert (*user.view.centre_um, user.view.um_per_px) == pytest.approx((1700, 300, 2))


def test_naparis_hidden_controls_follow_the_chosen_layer_once_they_are_shown(user, slides):
    panel = user.window.findChild(QDockWidget, "layer controls")
    user.drop(slides.first)
    panel.show()
    try:
        pause(10)
        assert panel.widget().currentWidget().layer is user.state.layer
        user.open(slides.second)
        assert panel.widget().currentWidget().layer is user.state.layer
        user.close_slide()
        user.viewer.layers.selection.active = user.layer("Tumour heatmap")
        assert panel.widget().currentWidget().layer is user.layer("Tumour heatmap")
    finally:
        panel.hide()
