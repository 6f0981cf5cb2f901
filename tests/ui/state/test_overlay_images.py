import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.geometry import Box, Grid
from napari_histo_anomaly.review.wording import duration_text
from napari_histo_anomaly.ui.state.overlay_images import MaxPyramid
from napari_histo_anomaly.ui.widgets.wording import probability_text, share_text


@given(st.integers(1, 2500), st.integers(1, 300), st.data())
def test_one_hot_cell_shows_in_its_place_at_every_zoom(cols, rows, data):
    x, y = data.draw(st.integers(0, cols - 1)), data.draw(st.integers(0, rows - 1))
    pyramid = MaxPyramid(Grid(rows, cols, 16), np.float32("nan"))
    pyramid.put(Box(0, 0, cols, rows), np.zeros((rows, cols)))
    pyramid.put(Box(x, y, 1, 1), np.ones((1, 1)))
    for step, level in enumerate(pyramid.levels):
        assert np.argwhere(level > 0).tolist() == [[y >> step, x >> step]]
        assert tuple(side << step for side in level.shape) == pyramid.levels[0].shape


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (share_text(0.99), "99.0%"),
        (share_text(0.9896), "98%"),
        (share_text(1), "99.99%"),
        (probability_text(0.9999), "> 0.99"),
        (duration_text(0.2), "1 s"),
        (duration_text(4 * 3600), "4.0 hours"),
    ],
)
def test_figures_never_claim_certainty(text, expected):
    assert text == expected
