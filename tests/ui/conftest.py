import gc
import os
import sys
import tempfile
import threading
from pathlib import Path

import pytest

# napari reads this when it is first imported, and must not change the settings of whoever runs the tests.
_settings_folder = tempfile.TemporaryDirectory()
os.environ["NAPARI_CONFIG"] = f"{_settings_folder.name}/settings.yaml"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows on one screen take the keyboard from each other, so parallel runs give them all to one worker."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("screen"))


@pytest.fixture(scope="session")
def window():
    """One real window for all tests, because opening one takes seconds."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        pytest.skip("needs a screen: run the tests under xvfb-run")
    from tests.ui.driver import User

    user = User()
    yield user
    user.viewer.close()


@pytest.fixture
def user(window, home, qtbot):
    """The window with a fresh dock and no slide. `qtbot` fails a test on an exception in any slot."""
    from napari.utils.notifications import notification_manager

    from tests.ui.driver import wait

    notification_manager.records.clear()
    window.open_dock()
    yield window
    for clear_up in (window.viewer.layers.clear, window.close_dock):
        gc.freeze()  # napari collects all garbage for each layer that goes, which would take half of the tests' time
        clear_up()
    # Closing a slide stores its settings, which must happen before the next test's data folder takes over.
    wait(lambda: not any(thread.name.startswith("histo-anomaly-ui") for thread in threading.enumerate()))
    assert [str(each.message) for each in notification_manager.records if each.severity == "error"] == []


@pytest.fixture(scope="session")
def slides(tmp_path_factory):
    from tests.ui.nodes import GreenSlides

    return GreenSlides(tmp_path_factory.mktemp("slides"))
