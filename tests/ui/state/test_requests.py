"""No request cancels or outruns another."""

import threading

import pytest

from napari_histo_anomaly.batch import scan_to_folder
from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.ui.state import Phase, loading
from tests.ui.driver import pause
from tests.ui.green_slides import detected, geojson, square


@pytest.fixture
def slow_loading(monkeypatch):
    """Slides load only once the event is set."""
    release, open_review = threading.Event(), loading.open_review
    monkeypatch.setattr(loading, "open_review", lambda slide: release.wait(60) and open_review(slide))
    yield release
    release.set()


def refuse(*_):
    raise StorageError("The disk is full.")


def test_view_opens_every_result_with_its_annotations_and_shows_the_first(user, slides, tmp_path):
    first, second = (
        scan_to_folder(path, tmp_path, detector=slides.detector.path).folder for path in (slides.first, slides.second)
    )
    user.open(first, tmp_path / "absent.svs", second, geojson(tmp_path / "b.geojson", Tumor=square(0, 0, 9)))
    assert [each.path.name for each in user.workspace.slides.sessions] == ["first.svs", "second.svs"]
    assert "absent.svs" in user.error
    assert (len(detected(user.review)), user.layer("b: tumour").visible) == (3, False)
    user.press("PgDown")
    assert (len(detected(user.review)), user.layer("b: tumour").visible) == (1, True)


def test_a_scan_waits_for_the_slide_that_it_was_meant_for(user, slides, slow_loading):
    user.dock.open(slides.first)
    user.tap("G")
    first = user.session
    user.dock.open(slides.second)
    pause(20)
    assert first.state.phase is Phase.OPENING
    slow_loading.set()
    user.settle()
    assert (first.state.maps["detector"].complete, user.review.was_scanned) == (True, False)


def test_a_save_that_fails_on_closing_is_told(user, slides, monkeypatch):
    user.scanned(slides.first)
    user.drop(slides.second)
    monkeypatch.setattr(SlideReview, "save", refuse)
    user.close_slide()
    assert "The disk is full." in user.error
    told = user.answer_with("OK")
    user.close_dock()
    assert "first.svs were not stored" in told[0]
    monkeypatch.setattr(SlideReview, "save", lambda _: None)
    user.open_dock()


def test_list_and_heatmap_show_one_map_after_a_change_of_model_that_cannot_be_saved(user, slides, monkeypatch):
    user.scanned(slides.first)
    save = SlideReview.save
    monkeypatch.setattr(
        SlideReview, "save", lambda self: save(self) if self.maps["detector"].card.name == "green" else refuse()
    )
    user.pick(user.dock.settings.models.choices["detector"], "detector")
    assert "The disk is full." in user.error
    assert user.state.maps["detector"].card.name == user.dock.settings.models.choices["detector"].current_choice
    assert {item.group for item in detected(user.review)} == {"earlier"}
    assert not (user.layer("Tumour heatmap").data[0] > 0).any()


def test_a_slide_that_is_dropped_twice_is_open_once(user, slides):
    user.scanned(slides.second)
    user.press(".", "K")
    user.drop(slides.second)
    assert len(user.workspace.slides.sessions) == 1
    assert (detected(user.review)[0].call, user.review.notices_among(user.workspace.title_of)) == ("tumour", [])
