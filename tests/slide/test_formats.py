"""What is particular to each format."""

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.slide import array_slide, open_slide, tissue_mask
from tests import slides

RGB = slides.tissue(520, 392)
WHOLE = Box(0, 0, 520, 392)


def gap(one, other):
    return np.abs(one.astype(int) - other).mean()


def by_openslide(path, box, level=0):
    with openslide.OpenSlide(path) as slide:
        step = round(slide.level_downsamples[level])
        return np.asarray(
            slide.read_region((box.x * step, box.y * step), level, (box.width, box.height)).convert("RGB")
        )


@pytest.mark.parametrize(
    "name",
    ["formats/aperio-jpeg.svs", "formats/aperio-jpeg2000-no-mpp.svs", "nodes/metastasis.tif", "nodes/benign.tif"],
)
def test_fast_reads_agree_with_openslide_on_real_files(shared, name):
    box = Box(1000, 1600, 600, 520)
    expected = by_openslide(shared / name, box)
    with open_slide(shared / name, mpp=1) as slide:
        assert np.abs(slide.read(box, 1).rgb.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("factor", [2, 4, 8])
def test_shrinking_while_decoding_agrees_with_openslide(shared, factor):
    path = shared / "formats/aperio-jpeg.svs"
    box = Box(120, 200, 60, 50).scaled(8 // factor)
    expected = array_slide(by_openslide(path, box.scaled(factor)), 1).read(box.relative_to(box), factor)
    with open_slide(path, mpp=1) as slide:
        assert gap(slide.read(box, factor).rgb, expected.rgb) < 1


@pytest.mark.parametrize("write", [slides.write_svs, slides.write_philips, slides.write_tiff])
def test_fast_reads_agree_with_openslide_on_coarse_levels(tmp_path, write):
    path = write(tmp_path / "a.tif", RGB, 0.25, downsamples=(1, 4))
    box = Box(10, 20, 100, 70)
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(box, 1).rgb, by_openslide(path, box, level=1))


def test_the_padding_of_coarse_levels_moves_nothing(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, tile=(64, 64))
        tiff.write(np.pad(slides.shrunk(RGB, 2), [(0, 60), (0, 60), (0, 0)]), tile=(64, 64), subfiletype=1)
    with open_slide(tmp_path / "a.tif", mpp=1) as slide:
        assert np.array_equal(slide.read(Box(0, 0, 260, 196), 2).rgb, slides.shrunk(RGB, 2))


def test_a_padded_level_is_not_taken_for_a_finer_one_of_the_same_size(tmp_path):
    rgb = np.full((1024, 1024, 3), 255, np.uint8)
    rgb[700:1000, 700:1000] = RGB[:300, :300]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(rgb, tile=(128, 128))
        tiff.write(np.pad(slides.shrunk(rgb, 16), [(0, 64), (0, 64), (0, 0)], constant_values=255), tile=(128, 128))
    with open_slide(tmp_path / "a.tif", mpp=1) as slide:
        assert tissue_mask(slide).mask[44:62, 44:62].all()


@pytest.mark.parametrize(("scan_mm", "expected_um"), [("0.000970000", 0.97), ("0.000486000", 0.972)])
def test_philips_gives_the_calibrated_size_unless_fine_levels_were_left_out(tmp_path, scan_mm, expected_um):
    path = slides.write_philips(tmp_path / "a.tif", RGB)
    path.write_bytes(path.read_bytes().replace(b"0.000972000", scan_mm.encode(), 2))
    with open_slide(path) as slide:
        assert slide.pixel_size == PixelSize(expected_um, expected_um)


def test_imagej_and_decimal_commas_state_a_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, imagej=True, resolution=(4, 4), metadata={"unit": "micron"})
    for path in tmp_path / "a.tif", slides.write_svs(tmp_path / "b.svs", RGB, "0,25"):
        with open_slide(path) as slide:
            assert slide.pixel_size == PixelSize(0.25, 0.25)


@pytest.mark.parametrize("name", ["a.mrxs", "a.scn"])
def test_a_bounds_offset_is_reported_and_not_subtracted(tmp_path, name):
    if name == "a.scn":
        path = slides.write_leica(tmp_path / name, RGB, offset=(512, 256))
    else:
        path = slides.write_mirax(tmp_path / name, np.pad(RGB, [(256, 0), (512, 0), (0, 0)], constant_values=255))
    with open_slide(path) as slide:
        assert slide.bounds_offset_px == (512, 256)
        assert gap(slide.read(Box(512, 256, 520, 392), 0.972).rgb, RGB) < 5
        assert slide.read(Box(0, 0, 500, 250), 0.972).rgb.min() == 255
        assert not tissue_mask(slide).mask[:, :20].any()


def test_half_transparent_pixels_blend_with_white(tmp_path):
    for kind, red in ("unassalpha", 200), ("assocalpha", 100):
        path = tmp_path / f"{kind}.tif"
        tifffile.imwrite(path, np.full((16, 16, 4), (red, 0, 0, 128), np.uint8), photometric="rgb", extrasamples=[kind])
        with open_slide(path, mpp=1) as slide:
            assert slide.read(Box(0, 0, 1, 1), 1).rgb.tolist() == [[[227, 127, 127]]]


def test_a_label_with_the_slides_shape_is_never_shown(tmp_path):
    with open_slide(slides.write_svs(tmp_path / "a.svs", RGB, downsamples=(1,))) as slide:
        assert slide.thumbnail(16)[..., 1].min() > 50


def test_ome_labels_and_flattened_pyramids_are_told_apart(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(RGB, tile=(128, 128), metadata={"PhysicalSizeX": 1, "PhysicalSizeY": 1})
        tiff.write(slides.shrunk(RGB, 2) // 2, tile=(128, 128))
        tiff.write(np.zeros((98, 130, 3), np.uint8), tile=(128, 128), metadata={"Name": "label image"})
        tiff.write(np.zeros((100, 300, 3), np.uint8), tile=(128, 128), metadata={"Name": "macro image"})
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert slide.read(Box(0, 0, 130, 98), 4).rgb.mean() == pytest.approx(RGB.mean() / 2, abs=1)


def test_the_bioformats2raw_layout_opens_from_its_root(tmp_path):
    import zarr

    zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    slides.write_ome_zarr(tmp_path / "a.zarr/0", RGB, colours=["FF0000", "00FF00", "0000FF"])
    with open_slide(tmp_path / "a.zarr") as slide:
        assert np.array_equal(slide.read(WHOLE, 0.972).rgb, RGB)


def test_a_snapshot_is_turned_as_its_camera_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif, quality=95)
    with open_slide(tmp_path / "a.jpg", mpp=1) as slide:
        assert gap(slide.read(Box(0, 0, 392, 520), 1).rgb, np.rot90(RGB, -1)) < 5


def test_the_format_is_told_by_content_not_by_suffix(tmp_path):
    path = slides.write_snapshot(tmp_path / "a.png", RGB).rename(tmp_path / "a.tif")
    with open_slide(path, mpp=1) as slide:
        assert np.array_equal(slide.read(WHOLE, 1).rgb, RGB)
