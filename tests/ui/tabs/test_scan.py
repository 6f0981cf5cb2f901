import threading

import numpy as np
import psutil
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.scan import SlideMap, warm_up
from napari_histo_anomaly.ui.state.overlay_images import Cover
from tests.slides import damage_tile, tissue, write_svs
from tests.ui.driver import pause, wait
from tests.ui.green_slides import BIG, OTHER


@pytest.fixture
def held_scan(monkeypatch):
    """Holds a scan just before it records its second result, until the event is set."""
    release, put, calls = threading.Event(), SlideMap.put, []

    def held_put(self, *args):
        if self.card.source == "detector" and len(calls) == 1:
            assert release.wait(60)
        calls.extend([self] * (self.card.source == "detector"))
        return put(self, *args)

    monkeypatch.setattr(SlideMap, "put", held_put)
    yield release
    release.set()


@pytest.fixture
def long_slide(slides, tmp_path):
    """Three blocks of tissue in a row."""
    return slides.chosen_for(write_svs(tmp_path / "long.svs", np.tile(tissue(500, 300, 1.0), (1, 6, 1)), 1.0))


def start_scan(user):
    user.tap("G")
    wait(lambda: user.state.progress and user.state.progress.done)


def cover_at(user, x_um, y_um):
    layer = user.layer("Not scored")
    return layer.data[0][tuple(np.rint(layer.world_to_data((y_um, x_um))).astype(int))]


def is_yellow(rgb):
    return rgb[0] > 140 and rgb[1] > 180 and rgb[2] < 90


def test_the_heat_lies_exactly_over_the_tissue_and_one_key_hides_it(user, slides):
    user.scanned(slides.first)
    x, y, radius = BIG
    heat = user.layer("Tumour heatmap")
    places = np.argwhere(heat.data[0] > 0.5) * heat.scale + heat.translate
    in_big = np.hypot(*(places - (y, x)).T) < radius + 40
    assert places[in_big].mean(axis=0) == pytest.approx((y, x), abs=2)

    user.viewer.scene.camera.zoom = 0.4
    user.layer("Unfamiliar heatmap").visible = False
    user.settle()
    inside, outside = (x - radius + 50, y + 40), (x - radius - 60, y + 40)
    clear = user.seen_at(*outside)
    assert is_yellow(user.seen_at(*inside))
    user.press("H")
    assert not is_yellow(user.seen_at(*inside))
    assert user.seen_at(*outside) == clear
    assert [layer.name for layer in user.viewer.layers if layer.visible] == ["Low power", "first.svs"]
    user.press("H")
    assert is_yellow(user.seen_at(*inside))
    user.dock.scan_tab.legend.opacity.value = 0
    assert not is_yellow(user.seen_at(*inside))
    assert f"Runs on: {warm_up([slides.detector, slides.scorer])}" in user.dock.settings.models.device.text()


def test_a_scan_follows_the_view_shows_what_waits_and_resumes_after_a_stop(user, long_slide, held_scan):
    user.drop(long_slide)
    user.viewer.scene.camera.center, user.viewer.scene.camera.zoom = (150, 2800), 3
    user.settle()
    start_scan(user)
    assert user.session.focus.view_um == pytest.approx(user.view.bounds_um)
    wait(lambda: user.layer("Not scored").data[0].shape != (4, 4))
    assert {cover_at(user, x, 150) == Cover.WAITING for x in range(100, 3000, 200)} == {True, False}
    assert user.dock.status.bar.isVisible()

    QTest.mouseClick(user.dock.status.stop, Qt.MouseButton.LeftButton)
    held_scan.set()
    user.settle()
    assert not user.dock.status.bar.isVisible()
    assert "has not been scanned" in user.dock.status.caveats.text()
    assert "may still come, go or change size" in user.dock.status.caveats.text()
    assert user.dock.scan_tab.scan.text() == "Scan the rest (G)"

    user.press("G")
    assert {cover_at(user, x, 150) for x in (200, 1500, 2800)} == {Cover.SCORED}
    assert user.dock.status.caveats.text() == ""


@pytest.mark.parametrize("removed", ["slide", "overlays", "dock"])
def test_removing_things_in_mid_scan_is_harmless(user, long_slide, held_scan, removed):
    (layer,) = user.drop(long_slide)
    start_scan(user)
    if removed == "dock":
        user.close_dock()
        user.open_dock()
    for each in {"slide": [layer], "overlays": [each for each in user.viewer.layers if each is not layer], "dock": []}[
        removed
    ]:
        user.viewer.layers.remove(each)
    held_scan.set()
    user.settle()
    assert user.error == ""
    assert len(user.viewer.layers) == {"slide": 0, "overlays": 1, "dock": 9}[removed]
    if removed != "slide":
        user.press("G")
        assert user.state.maps["detector"].complete
        assert len(user.viewer.layers) == 9


def test_two_slides_do_not_mix_even_while_one_is_scanning(user, slides, long_slide, held_scan):
    user.drop(slides.second)
    user.drop(long_slide)
    start_scan(user)
    scanning = user.session
    user.tap("PgDown")
    assert user.state.slide.name == "second.svs"
    held_scan.set()
    user.settle()
    assert scanning.state.maps["detector"].complete
    assert np.isnan(user.layer("Tumour heatmap").data[0]).all()
    assert not scanning.state.layer.visible

    user.press("G")
    assert user.layer("Tumour findings").data == pytest.approx(np.array([OTHER[1::-1]]), abs=OTHER[2])
    scanning.state.layer.visible = True
    user.settle()
    assert user.session is scanning
    assert len(user.layer("Tumour findings").data) == 0


def test_a_damaged_tile_is_shown_and_named(user, slides, tmp_path):
    path = write_svs(tmp_path / "damaged.svs", slides.pixels, 1.0)
    damage_tile(path, 2, 2)
    user.scanned(slides.chosen_for(path))
    assert cover_at(user, 600, 600) == Cover.UNREADABLE
    assert cover_at(user, 1000, 400) == Cover.SCORED
    assert "could not be read" in user.dock.status.caveats.text()
    user.click(600, 600)
    assert "Detector: unreadable" in user.dock.review_tab.inspector.facts.text()


def test_a_missing_pixel_size_is_asked_for_and_remembered(user, slides, tmp_path):
    path = write_svs(tmp_path / "bare.svs", slides.pixels[:400, :500], None)
    user.drop(path)
    assert "does not state its pixel size" in user.dock.scan_tab.problem.text()
    user.press("G")
    user.type("wide")
    user.press("Return")
    assert "not a pixel size" in user.error
    assert user.dock.scan_tab.pixel_size.selectedText() == "wide"
    user.type("0,5")
    user.push(user.dock.scan_tab.scan)
    assert user.state.slide.pixel_size == PixelSize(0.5, 0.5)
    assert user.state.maps["detector"].complete
    assert len(user.workspace.slides.sessions) == 1

    user.close_slide()
    user.drop(path)
    assert tuple(user.state.layer.scale) == (0.5, 0.5)
    assert user.state.maps["detector"].complete


def test_a_slide_that_is_too_coarse_says_so(user, slides, tmp_path):
    user.drop(write_svs(tmp_path / "coarse.svs", slides.pixels[:400, :500], 8.0))
    user.press("G")
    assert "too coarse" in user.error


def test_a_slide_that_is_out_of_domain_is_flagged_on_every_tab(user, slides, monkeypatch):
    monkeypatch.setattr(SlideMap, "is_foreign_in", lambda *_: True)
    user.scanned(slides.second)
    for page in (user.dock.scan_tab, user.dock.review_tab, user.dock.report_tab):
        user.dock.pages.show_page(page)
        assert user.dock.status.caveats.isVisible()
        assert "not to be trusted" in user.dock.status.caveats.text()


def test_closing_slides_leaves_no_thread_or_open_file(user, slides):
    def held():
        files = [each.path for each in psutil.Process().open_files() if each.path.endswith((".svs", ".sqlite"))]
        # The pools of Zarr, Dask and napari grow to their fixed size whenever they happen to be busy.
        return files, sum(
            not each.name.startswith(("asyncio_", "ThreadPoolExecutor-")) for each in threading.enumerate()
        )

    counts = []
    for _ in range(3):  # the dock starts some of its own threads only on their first job
        user.scanned(slides.first)
        user.press(".")
        user.close_slide()
        wait(lambda: held()[0] == [])
        pause(50)
        counts.append(held()[1])
    wait(lambda: held()[1] <= counts[1], seconds=10)
