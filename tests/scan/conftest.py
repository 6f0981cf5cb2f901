import pytest

from napari_histo_anomaly.slide import array_slide
from tests.scanning import green_detector, node


@pytest.fixture(scope="session")
def green(tmp_path_factory):
    return green_detector(tmp_path_factory.mktemp("models"), smoothing_um=16)


@pytest.fixture
def slide():
    """40 x 30 cells of `green`, all tissue, with a spot at (200, 300) um."""
    return array_slide(node((200, 300, 60)), 1.0)
