"""Resampling, mirroring and the sharing of decoded tiles."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import array_slide, open_slide, tile_cache
from napari_histo_anomaly.slide.pyramid.level import ArrayLevel
from tests import slides

RGB = slides.tissue(601, 443)
boxes = st.builds(Box, st.integers(-80, 500), st.integers(-80, 400), st.integers(1, 200), st.integers(1, 200))
resolutions = st.sampled_from([1, 1.001, 0.96, 0.5, 1.5, 2, 2.1, 4.4, 70])


@pytest.fixture
def decodes(monkeypatch):
    """The size of each JPEG tile that is decoded."""
    shapes, decode = [], simplejpeg.decode_jpeg

    def counting(*args, **options):
        shapes.append((rgb := decode(*args, **options)).shape[:2])
        return rgb

    monkeypatch.setattr(simplejpeg, "decode_jpeg", counting)
    return shapes


def start_counting(slide, decodes):
    """Leaves out the check of the levels, which a slide makes once."""
    assert not slide.edition
    tile_cache.forget(set(range(ArrayLevel(RGB).cache_id)))
    decodes.clear()


@given(boxes, st.tuples(st.integers(0, 90), st.integers(0, 90)), resolutions)
def test_a_pixel_does_not_depend_on_the_box_that_reads_it(box, margins, mpp):
    left, top = margins
    larger = Box(box.x - left, box.y - top, box.width + left + 9, box.height + top + 9)
    with array_slide(RGB, 1) as one, array_slide(RGB, 1) as other:
        assert np.array_equal(one.read(box, mpp).rgb, other.read(larger, mpp).rgb[box.relative_to(larger).slices])


@given(boxes)
def test_the_edges_are_mirrored_however_far_a_box_reaches(box):
    padded = np.pad(RGB[:30, :50], [(700, 700), (700, 700), (0, 0)], mode="symmetric")
    expected = padded[box.relative_to(Box(-700, -700, 0, 0)).slices]
    assert np.array_equal(array_slide(RGB[:30, :50], 1).read(box, 1).rgb, expected)


@given(boxes, resolutions)
def test_resizing_the_source_by_its_taps_gives_the_same_pixels(box, mpp):
    with array_slide(RGB, 1) as slide:
        source, expected = slide.read_unresized(box, mpp), slide.read(box, mpp).rgb
    pixels = source.rgb
    for taps in source.taps or ():
        pixels = np.einsum("ikxc,ik->xic", pixels[taps.pixels], taps.weights)
    assert np.abs(pixels.clip(0, 255) - expected).max() < 1.5


@pytest.mark.parametrize("mpp", [1.7, 2, 3.3, 4, 7.5, 20])
def test_shrinking_averages_fine_stripes_away(mpp):
    stripes = np.zeros((64, 1200, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(array_slide(stripes, 1).read(Box(3, 0, 50, 3), mpp).rgb - 100.0).max() < 8


@pytest.mark.parametrize("mpp", [2, 3, 4, 8])
def test_shrinking_keeps_the_contrast_of_detail_that_still_fits(mpp):
    wave = 128 + 100 * np.sin(np.arange(1000) * 2 * np.pi / (4 * mpp))
    rgb = np.broadcast_to(np.rint(wave).astype(np.uint8)[:, None], (32, 1000, 3))
    assert array_slide(rgb, 1).read(Box(8, 0, 100, 1), mpp).rgb.std() == pytest.approx(wave.std(), rel=0.06)


@pytest.mark.parametrize("slide_mpp", [0.243094, 0.2527, 0.499, 0.97238, 0.9705, 1.011, 1.9])
def test_a_mark_far_from_the_corner_stays_in_place(slide_mpp):
    rgb = np.full((16, 30_000, 3), 255, np.uint8)
    rgb[:, 29_000:29_040] = 0
    x = 29_020 * slide_mpp / 0.972
    darkness = 255.0 - array_slide(rgb, slide_mpp).read(Box(round(x) - 60, 0, 120, 1), 0.972).rgb[0, :, 0]
    assert round(x) - 60 + np.average(np.arange(120) + 0.5, weights=darkness) == pytest.approx(x, abs=0.8)


def test_a_level_within_a_hair_is_not_filtered():
    rgb = np.tile(np.array([0, 255], np.uint8).repeat(3), (4, 4000)).reshape(4, -1, 3)
    assert set(np.unique(array_slide(rgb, 0.97238).read(Box(0, 0, 8000, 4), 0.972).rgb)) == {0, 255}


def test_a_downsample_of_four_and_a_bit_serves_a_request_for_four(tmp_path, decodes):
    with open_slide(slides.write_svs(tmp_path / "a.svs", RGB, 0.243)) as slide:
        start_counting(slide, decodes)
        slide.read(Box(0, 0, 150, 110), 0.972)
    assert decodes == [(240, 240)]


def test_a_slide_with_only_40x_is_shrunk_by_the_decoder(tmp_path, decodes):
    with open_slide(slides.write_svs(tmp_path / "a.svs", RGB, 0.243, downsamples=(1,))) as slide:
        start_counting(slide, decodes)
        slide.read(Box(0, 0, 150, 110), 0.972)
    assert decodes == [(60, 60)] * 6


def test_threads_that_read_overlapping_boxes_decode_each_tile_once(tmp_path, decodes):
    start = threading.Barrier(6)

    def read(box):
        start.wait()
        return slide.read(box, 0.972).rgb

    overlapping = [Box(20 * step, 10 * step, 500, 380) for step in range(6)]
    with open_slide(slides.write_svs(tmp_path / "a.svs", RGB)) as slide, ThreadPoolExecutor(6) as pool:
        start_counting(slide, decodes)
        results = list(pool.map(read, overlapping))
        whole = slide.read(Box(0, 0, 601, 443), 0.972).rgb
    assert len(decodes) == 6
    assert all(np.array_equal(rgb, whole[box.slices]) for rgb, box in zip(results, overlapping, strict=True))


def test_changing_what_was_read_does_not_change_the_slide(tmp_path):
    with open_slide(slides.write_tiff(tmp_path / "a.tif", RGB)) as slide:
        slide.read(Box(0, 0, 128, 128), 0.972).rgb[:] = 0
        assert np.array_equal(slide.read(Box(0, 0, 128, 128), 0.972).rgb, RGB[:128, :128])
