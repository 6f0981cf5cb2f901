"""The same tissue gives the same pixels, however it was saved."""

import numpy as np
import pytest

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import array_slide, is_slide, open_slide, tissue_mask
from tests import slides
from tests.slide.layouts import FINEST_MPP, LAYOUTS, MPP

BOX = Box(0, 0, 396, 316)


@pytest.fixture(scope="module")
def finest():
    """Tissue at 40x, with a white border in which tiles can go missing."""
    rgb = np.full((1283, 1603, 3), 255, np.uint8)
    rgb[:1000, 600:] = slides.tissue(1003, 1000, FINEST_MPP)
    return rgb


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_every_layout_gives_the_same_pixels_and_mask(layout, finest, tmp_path):
    expected = array_slide(slides.shrunk(finest, 4), MPP)
    with layout.open(tmp_path, finest) as slide:
        stated = layout.mpp if isinstance(layout.mpp, tuple) else (layout.mpp, layout.mpp)
        assert (slide.pixel_size.x_um, slide.pixel_size.y_um) == pytest.approx(stated, rel=1e-6)
        slide.require_resolution(MPP)
        region = slide.read(BOX, MPP)
        assert region.unreadable is None
        error = region.rgb.astype(int) - expected.read(BOX, MPP).rgb
        # A slip of one pixel gives about 8.
        assert np.abs(error).mean() < 3.5
        assert np.abs(error.mean(axis=(0, 1))).max() < 1
        grid = tissue_mask(expected).grid
        assert (tissue_mask(slide).on(grid) == tissue_mask(expected).mask).mean() > 0.9
        assert is_slide(slide.path) == layout.states_mpp
        assert slide.thumbnail(50)[10, 35, 1] < 170 < 240 < slide.thumbnail(50)[10, 5, 1]


def test_a_real_svs_and_its_dicom_conversion_agree(shared):
    box = Box(0, 0, 1139, 1523)
    with open_slide(shared / "formats/aperio-jpeg.svs") as svs, open_slide(shared / "formats/dicom-series") as dicom:
        assert svs.pixel_size == dicom.pixel_size
        assert (
            np.abs(svs.read(box, MPP).rgb.astype(int) - dicom.read(box, MPP).rgb).mean() < 2
        )  # it was compressed anew
        assert (tissue_mask(svs).mask == tissue_mask(dicom).mask).mean() > 0.99
