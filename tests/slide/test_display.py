import struct
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import ImageCms

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import array_slide, open_slide, tissue_mask
from tests import slides

RGB = slides.tissue(400, 300)


def red_and_blue_swapped():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    struct.pack_into("4s", profile, red, b"bXYZ")
    struct.pack_into("4s", profile, blue, b"rXYZ")
    return bytes(profile)


@pytest.mark.parametrize(
    ("profile", "shown"), [(red_and_blue_swapped(), RGB[..., ::-1]), (b"broken", RGB)], ids=["sound", "broken"]
)
def test_an_icc_profile_corrects_the_display_only(tmp_path, profile, shown):
    with open_slide(slides.write_tiff(tmp_path / "a.tif", RGB, iccprofile=profile)) as slide:
        region = slide.read(Box(0, 0, 400, 300), 0.972)
        assert np.array_equal(region.rgb, RGB)
        for picture in slide.pyramid()[0][:, :], slide.thumbnail(400), slide.for_display(region):
            assert np.abs(picture.astype(int) - shown).max() <= 1


def test_a_thumbnail_has_square_pixels(tmp_path):
    with open_slide(slides.write_tiff(tmp_path / "a.tif", RGB, (0.5, 1.0))) as slide:
        assert slide.thumbnail(150).shape == (150, 100, 3)


def test_no_level_drifts_from_where_its_shape_puts_it():
    rgb = np.full((64, 9_011, 3), 255, np.uint8)
    rgb[:, 8_800:8_900] = 0
    levels = array_slide(rgb, None).pyramid()
    assert max(levels[-1].shape) <= 1024
    for level in levels:
        darkness = 255.0 - level[:1, :][0, :, 0]
        centre = np.average(np.arange(len(darkness)) + 0.5, weights=darkness)
        assert centre == pytest.approx(8_850 * level.shape[1] / 9_011, abs=0.75)


def test_a_large_slide_without_a_pyramid_is_shown_and_masked_from_its_thumbnail(tmp_path):
    """No tile but the first can be decoded, so reading level 0 would show."""
    side, path = 32_768, tmp_path / "a.svs"
    sound = slides.encode_jpeg(RGB[:256, :256])
    tiles = (b"damaged" if index else sound for index in range((side // 256) ** 2))
    with tifffile.TiffWriter(path) as tiff:
        options = {"description": "Aperio\n|MPP = 0.25", "metadata": None, **slides.JPEG}
        tiff.write(tiles, shape=(side, side, 3), dtype=np.uint8, tile=(256, 256), **options)
        tiff.write(slides.on_glass(RGB[:128, :128], 64), **options)
    with open_slide(path) as slide:
        assert slide.pyramid()[-1][:, :][:200].min() > 235
        assert tissue_mask(slide).mask.mean() == pytest.approx(0.27, abs=0.03)
        assert slide.read(Box(500, 500, 8, 8), 2).unreadable.all()


def test_a_large_untiled_file_is_shown_without_being_loaded(tmp_path):
    pixels = tifffile.memmap(tmp_path / "a.tif", shape=(6000, 9000, 3), dtype=np.uint8, photometric="rgb")
    pixels[3000:3300, 4500:4900] = RGB
    pixels.flush()
    tracemalloc.start()
    with open_slide(tmp_path / "a.tif") as slide:
        levels = slide.pyramid()
        assert np.array_equal(levels[0][3000:3300, 4500:4900], RGB)
        assert levels[-1][:, :][190:200, 285:300].mean() == pytest.approx(RGB.mean(), abs=5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < pixels.nbytes / 10
