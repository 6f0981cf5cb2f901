import os
import sys
import tempfile
from pathlib import Path

import pytest

# napari reads this when it is first imported, and must not change the settings of whoever runs the tests.
_settings_folder = tempfile.TemporaryDirectory()
os.environ["NAPARI_CONFIG"] = f"{_settings_folder.name}/settings.yaml"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows on one screen take the keyboard from each other, so `--dist loadgroup` gives them all to one worker."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("screen"))


@pytest.fixture(scope="session")
def window():
    """One real window for all tests, because opening one takes seconds."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        pytest.skip("needs a screen, or Xvfb")
    from superqt.utils import QSignalThrottler

    from napari_histo_anomaly.ui.view import camera
    from tests.ui.driver import User

    # Flights and pauses are there for a person's eyes. The tests that start a program of their own keep them.
    throttler = QSignalThrottler.__base__
    set_timeout = throttler.setTimeout
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(throttler, "setTimeout", lambda self, ms: set_timeout(self, ms if ms > 1000 else min(ms, 5)))
        patch.setattr(camera, "_FLIGHT_MS", 1)
        user = User()
        user.close_dock()
        yield user
        user.viewer.close()


@pytest.fixture
def user(window, home):
    """The window with a fresh dock and no slide. An exception in any slot, worker or drawing fails the test."""
    with window.at_work():
        yield window


@pytest.fixture(scope="session")
def slides(tmp_path_factory):
    from tests.ui.green_slides import GreenSlides

    return GreenSlides(tmp_path_factory.mktemp("slides"))
