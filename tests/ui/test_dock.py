from app_model import Application
from napari.utils.shortcuts import default_shortcuts
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QLabel
from superqt import QCollapsible

from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.dock import DOCK_WIDTH_PX
from tests.slides import write_svs


def test_a_key_of_naparis_is_only_borrowed(user):
    bound = [QKeySequence(str(each)) for bindings in default_shortcuts.values() for each in bindings]
    bound += [QKeySequence(str(each.keybinding)) for each in Application.get_app("napari").keybindings]
    taken = {each.toString() for each in bound}
    assert {"V", "Ctrl+O"} <= taken
    assert taken & {action.sequence for action in Action if not action.is_borrowed} == set()


def test_every_key_is_harmless_without_a_slide(user):
    for action in Action:
        user.press(action.sequence)
        assert "went wrong" not in user.error


def test_the_dock_fits_a_laptop_and_shows_names_as_text(user, slides, tmp_path):
    user.scanned(slides.chosen_for(write_svs(tmp_path / f"{'&amp; long ' * 12}.svs", slides.pixels, 1.0)))
    user.press(".")
    assert user.window.height() <= 720
    assert user.dock.width() <= DOCK_WIDTH_PX + 10
    for page in (user.dock.scan_tab, user.dock.review_tab, user.dock.report_tab):
        user.dock.pages.show_page(page)
        user.settle()
        assert page.size() == page.parentWidget().size()
    user.dock.pages.show_page(user.dock.scan_tab)
    for fold in user.dock.findChildren(QCollapsible):
        fold.expand(animate=False)
    user.settle()
    assert user.dock.scan_tab.width() == user.dock.scan_tab.parentWidget().width()

    labels = [each for each in user.dock.findChildren(QLabel) if each.text()]
    assert {each.textFormat() for each in labels} == {Qt.TextFormat.PlainText}
    assert any(each.isVisible() and each.text() == "Research use only" for each in labels)
