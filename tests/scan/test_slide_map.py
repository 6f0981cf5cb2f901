import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import CellState, SlideMap
from tests.scanning import channels_at


def filled(model, tumor, foreign=0.0, tissue=None):
    tissue = np.ones(tumor.shape, bool) if tissue is None else tissue
    slide_map = SlideMap(model, "fingerprint", PixelSize(1, 1), tissue)
    slide_map.put(slide_map.grid.box, np.stack(np.broadcast_arrays(tumor, foreign)))
    return slide_map


def test_smoothing_is_not_diluted_by_glass_or_damage(green):
    tumor, tissue = np.full((20, 20), 0.8), np.ones((20, 20), bool)
    tumor[5, 5], tissue[:, 10:] = np.nan, False
    slide_map = filled(green, tumor, tissue=tissue)
    assert slide_map.state[5, 5] == CellState.UNREADABLE
    np.testing.assert_allclose(slide_map.score(), np.where(tissue, tumor, np.nan), rtol=1e-6)


def test_smoothing_has_the_card_s_sigma(green):
    tumor = np.zeros((21, 21))
    tumor[10, 10] = 1
    score = filled(green, tumor).score()
    assert score[10, 11] / score[10, 10] == pytest.approx(np.exp(-0.5))
    assert score.sum() == pytest.approx(1)


@given(st.integers(0, 299), st.integers(0, 269), st.integers(1, 80), st.integers(1, 80))
def test_any_box_of_the_score_equals_that_part_of_the_whole(green, x, y, width, height):
    rng = np.random.default_rng(0)
    slide_map = filled(green, rng.random((270, 300)), tissue=rng.random((270, 300)) > 0.2)
    box = Box(x, y, width, height)
    np.testing.assert_array_equal(slide_map.score(box=box), slide_map.score()[box.slices])


def test_a_score_that_was_handed_out_never_changes(green):
    slide_map = SlideMap(green, "fingerprint", PixelSize(1, 1), np.ones((4, 4), bool))
    before = slide_map.score()
    slide_map.put(Box(0, 0, 2, 2), np.full((2, 2, 2), 0.5))
    assert np.isnan(before).all()
    assert slide_map.score()[0, 0] == pytest.approx(0.5)
    assert channels_at(slide_map, 20, 20).tolist() == [0.5, 0.5]
    assert channels_at(slide_map, 40, 20) is channels_at(slide_map, -1, 20) is None


@pytest.mark.parametrize(("foreign_rows", "expected"), [(0, False), (2, False), (3, True)])
def test_out_of_domain_means_most_of_the_scored_tissue(green, foreign_rows, expected):
    foreign, tissue = np.zeros((10, 10)), np.zeros((10, 10), bool)
    foreign[:foreign_rows], tissue[:5] = 5, True
    assert filled(green, np.ones((10, 10)), foreign, tissue).out_of_domain is expected


@given(st.integers(0, 1000), st.floats(0, 1))
def test_a_map_gives_back_what_was_put_into_its_tissue(seed, share):
    random = np.random.default_rng(seed)
    tissue, values = random.random((23, 31)) < share, random.random((2, 23, 31), np.float32)
    slide_map, expected = SlideMap(find_model("detector"), "", PixelSize(1, 1), tissue), np.full_like(values, np.nan)
    for x, y, width, height in random.integers(1, 20, (4, 4)).tolist():
        box = Box(x - 1, y - 1, width, height).clipped_to(slide_map.grid.box)
        slide_map.put(box, values[:, *box.slices])
        expected[:, *box.slices] = np.where(tissue, values, np.nan)[:, *box.slices]
    np.testing.assert_array_equal(slide_map.channels, expected)
    np.testing.assert_array_equal(slide_map.channels_in(box), expected[:, *box.slices])
    np.testing.assert_array_equal(slide_map.channels_at(tissue), expected[:, tissue])
