"""Bit depths, colours in separate planes, zipped Zarr, and the formats that other libraries read."""

import logging
import shutil
import struct
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import tifffile

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import find_slides, is_slide, open_slide
from tests import slides
from tests.slide import writers
from tests.slide.layouts import with_bits
from tests.slide.writers import MPP

RGB = slides.on_glass(slides.tissue(448, 320), 32)
WHOLE = Box(0, 0, 512, 384)


def gap_to(path, rgb=RGB, factor=1, mpp=None):
    with open_slide(path, mpp) as slide:
        assert slide.pixel_size.mpp == pytest.approx(MPP)
        region = slide.read(Box(0, 0, rgb.shape[1] // factor, rgb.shape[0] // factor), MPP * factor)
    assert region.unreadable is None
    return np.abs(region.rgb.astype(int) - slides.shrunk(rgb, factor)).mean()


def write_png(path, samples):
    path.write_bytes(imagecodecs.png_encode(samples))
    return path


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.tif", slides.write_tiff),
        ("a.zarr", slides.write_ome_zarr),
        ("a.png", write_png),
        ("a.czi", lambda path, samples: writers.write_czi(path, (samples, {}))),
        ("a.ome.tif", writers.write_three_planes),
        ("dicom", lambda path, samples: writers.add_dicom(path, "a", [samples], raw=True)),
    ],
)
def test_any_number_of_bits_in_sixteen_with_hot_pixels_and_white_filling(tmp_path, name, write, bits):
    samples = with_bits(bits)(RGB)
    samples[:8], samples[99, 99] = 2**16 - 1, 60_000
    assert gap_to(write(tmp_path / name, samples), mpp=MPP) < 1


def test_one_czi_picture_written_three_ways(shared):
    with open_slide(shared / "faults/zeiss_writer.czi") as slide:
        rgb = slide.read(Box(0, 0, 384, 384), MPP).rgb
    red, green, blue = rgb.mean(axis=(0, 1))
    assert green < min(red, blue)
    assert max(gap_to(shared / "faults" / name, rgb) for name in ("twelve_bit.czi", "jpeg_xr.czi")) < 2


@pytest.mark.parametrize("order", ["bgr", "rgb"])
def test_overlapping_jpeg_xr_blocks_in_either_colour_order(tmp_path, order):
    blocks = (RGB[:, :300] // 2, {"location": (-40, 9)}), (RGB[:, 200:], {"location": (160, 9)})
    expected = np.hstack([RGB[:, :200] // 2, RGB[:, 200:]])
    assert gap_to(writers.write_jpeg_xr_czi(tmp_path / "节.czi", order, *blocks), expected) < 2


def test_a_czi_pyramid_is_used_up_to_its_rounded_edge(tmp_path):
    """Zeiss's writer makes no pyramid, so two small blocks are declared to cover twice their size."""
    rgb = RGB[:, :501]
    half = slides.shrunk(rgb, 2) // 2
    blocks = (rgb, {}), (half[:, :150], {}), (half[:, 150:], {"location": (300, 0)})
    content = writers.write_czi(tmp_path / "a.czi", *blocks).read_bytes()
    for axis, start, stored, size in (b"X", 0, 150, 300), (b"X", 300, 100, 201), (b"Y", 0, 192, 384):
        content = content.replace(*(struct.pack("<4siifi", axis, start, each, 0, stored) for each in (stored, size)))
    (tmp_path / "a.czi").write_bytes(content)
    assert gap_to(tmp_path / "a.czi", rgb) == 0
    assert gap_to(tmp_path / "a.czi", rgb // 2, factor=2) < 6


def test_a_grey_czi_is_left_to_other_readers(tmp_path):
    path = writers.write_czi(tmp_path / "a.czi", (RGB[..., :1], {}))
    assert not is_slide(path)
    with pytest.raises(SlideError, match="colour brightfield"):
        open_slide(path)


@pytest.mark.parametrize(
    ("channels", "order", "compression"),
    [
        (None, [0, 1, 2], "jpeg"),
        ({"Color": [-16776961, 16711935, 65535]}, [0, 1, 2], "jpeg2000"),
        ({"Name": ["Blue", "Green", "Red"]}, [2, 1, 0], None),
    ],
)
def test_red_green_and_blue_as_three_planes(tmp_path, channels, order, compression):
    path = writers.write_three_planes(tmp_path / "a.ome.tif", RGB[..., order], channels, compression)
    assert is_slide(path)
    assert max(gap_to(path), gap_to(path, factor=2)) < 2


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_composite(tmp_path, truncate):
    assert gap_to(writers.write_imagej(tmp_path / "a.tif", RGB.transpose(2, 0, 1), "CYX", truncate=truncate)) == 0


@pytest.mark.parametrize(
    ("pixels", "channels"),
    [(255 - RGB >> 1, None), (RGB, {"Name": ["DAPI", "FITC", "Cy5"]}), (RGB, {"Color": [65535, 16711935, -16776961]})],
    ids=["dark", "named", "blue first"],
)
def test_three_fluorescence_channels_are_not_taken_for_colours(tmp_path, pixels, channels):
    path = writers.write_three_planes(tmp_path / "a.ome.tif", pixels, channels)
    assert not is_slide(path)
    with pytest.raises(SlideError, match="colour brightfield"):
        open_slide(path)


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-8"])
def test_an_svs_whose_description_is_not_ascii(tmp_path, encoding, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [logging.lastResort])  # as while napari runs
    path = slides.write_svs(tmp_path / "a.svs", RGB)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        description = f"Aperio Image Library\r\n|Filename = 亶彈、節|MPP = {MPP}"
        tiff.pages[0].tags["ImageDescription"].overwrite(description.encode(encoding))
    assert gap_to(path) < 5
    assert "Filename" not in capsys.readouterr().err  # a header may name the patient


def test_imagejs_unit_is_not_applied_to_tags_that_libvips_has_converted(tmp_path):
    path = slides.write_tiff(tmp_path / "a.tif", RGB, description="ImageJ=1.54f\nunit=micron\n")
    assert gap_to(path) == 0


@pytest.mark.parametrize(("name", "inside"), [("a.ome.zarr.zip", "."), ("Fall ü.zip", "a.zarr"), ("a.ozx", ".")])
@pytest.mark.parametrize("version", [2, 3])
def test_a_zipped_zarr_is_the_same_slide_as_its_folder(tmp_path, name, inside, version):
    folder = slides.write_ome_zarr(tmp_path / "unzipped/a.zarr", RGB, version=version)
    (cohort := tmp_path / "cohort").mkdir()
    zipfile.ZipFile(cohort / "reports.zip", "w").close()
    archive = shutil.make_archive(tmp_path / "made", "zip", folder if inside == "." else folder.parent, inside)
    path = shutil.move(archive, cohort / name)
    assert is_slide(path)
    assert find_slides(cohort) == [path]
    assert gap_to(path) == gap_to(path, factor=4) == 0
    with open_slide(path) as zipped, open_slide(folder) as unzipped:
        assert zipped.fingerprint == unzipped.fingerprint
    with pytest.raises(SlideError, match="has been closed"):
        zipped.read(WHOLE, MPP)


def test_a_kfb_file(tmp_path):
    path = writers.write_kfb(tmp_path / "节.kfb", RGB)
    assert max(gap_to(path), gap_to(path, factor=2)) < 6


def test_a_vsi_file_gives_every_scan_and_no_label(tmp_path):
    stacks = ("Label", [RGB[:100, :100]], 1), ("Overview", [RGB[:200]], 8), ("10x_01", [RGB], MPP)
    path = writers.write_vsi(tmp_path / "a.vsi", *stacks, ("10x_02", [RGB[:300, :300]], MPP))
    assert max(gap_to(path), gap_to(path, factor=2)) < 6
    assert find_slides(tmp_path) == [path]
    with open_slide(path) as slide:
        assert slide.scenes == [WHOLE, Box(4608, 0, 300, 300)]
    shutil.rmtree(tmp_path / "_a_/stack4")
    with pytest.raises(SlideError, match="Copy"):
        open_slide(path)


@pytest.mark.parametrize("start", [0, 1500], ids=["which stops the decoder", "which it only warns of"])
def test_a_damaged_vsi_tile_is_unreadable_and_does_not_end_the_program(tmp_path, start):
    path = writers.write_vsi(tmp_path / "a.vsi", ("10x", [np.hstack([RGB, RGB])], MPP))
    content = bytearray((tiles := tmp_path / "_a_/stack1/frame_t.ets").read_bytes())
    content[292 + start : 292 + start + 600] = b"\xff\xd9" * 300
    tiles.write_bytes(content)
    with open_slide(path) as slide:
        unreadable = slide.read(Box(0, 0, 1024, 384), MPP).unreadable
    assert unreadable[:128, :128].all()
    assert not unreadable[:, 512:].any()


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_an_uncompressed_vsi_file(tmp_path, order):
    stacks = ("Overview", [RGB[:200]], 8), ("10x_01", [RGB // 2, RGB], MPP), ("10x_02", [RGB[:300, :300]], MPP)
    path = writers.write_vsi(tmp_path / "a.vsi", *stacks, raw=order)
    with open_slide(path) as slide:
        assert np.array_equal(slide.pyramid(focal_plane=1)[0][:384, :512], RGB)
        assert np.array_equal(slide.pyramid(focal_plane=0)[1][:192, :256], slides.shrunk(RGB // 2, 2))
        assert np.array_equal(slide.read(slide.scenes[1], MPP).rgb, RGB[:300, :300])


@pytest.fixture
def imitated_isyntax(tmp_path, monkeypatch):
    """Nothing can write this format, so the library's slide is imitated, after the source of libisyntax.

    Only the thread that first opened a file has working memory, and a file without a pixel size is said to have 1 um.
    """
    import isyntax

    (path := tmp_path / "a.isyntax").write_bytes(b"<DataObject/>")
    with pytest.raises(SlideError, match="header cannot be read"):
        open_slide(path)
    levels = [np.pad(slides.shrunk(RGB, step), [(0, 0), (0, 0), (0, 1)], constant_values=255) for step in (1, 2)]
    threads = []

    def needing_memory(function):
        def call(*arguments):
            threads.append(threading.current_thread())
            assert threads[-1] is threads[0], "the real library ends the process here"
            return function(*arguments)

        return call

    imitation = SimpleNamespace(
        level_dimensions=[(512, 384), (256, 192)],
        level_downsamples=[1, 2],
        mpp_x=1.0,
        mpp_y=1.0,
        read_region=needing_memory(lambda x, y, width, height, level: levels[level][y : y + height, x : x + width]),
        read_icc_profile=lambda: None,
        close=lambda: None,
    )
    assert set(vars(imitation)) <= set(dir(isyntax.ISyntax))
    monkeypatch.setattr(isyntax.ISyntax, "open", needing_memory(lambda path: imitation))
    return path, imitation


def test_an_isyntax_file_is_read_from_any_thread(imitated_isyntax):
    path, imitation = imitated_isyntax
    imitation.mpp_x = imitation.mpp_y = MPP
    with ThreadPoolExecutor(1) as other:
        assert gap_to(path) == other.submit(gap_to, path, factor=2).result() == 0


def test_an_isyntax_file_without_a_pixel_size_is_not_given_one(imitated_isyntax):
    with open_slide(imitated_isyntax[0]) as slide:
        assert slide.pixel_size is None


def test_an_svs_from_motic(tmp_path):
    assert gap_to(slides.write_tiff(tmp_path / "a.svs", RGB, None, description=f"Motic V1.0.0|MPP = {MPP}")) == 0


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_a_zarr_whose_channels_are_named_after_the_colours(tmp_path, order):
    import zarr

    def named(name, pixels):
        group = zarr.open_group(slides.write_ome_zarr(tmp_path / name, pixels[..., order]), mode="r+")
        group.attrs["omero"] = {"channels": [{"label": ["Red", "Green", "Blue"][i], "color": "FFFFFF"} for i in order]}
        return tmp_path / name

    assert gap_to(named("a.zarr", RGB)) == 0
    with pytest.raises(SlideError, match="colour brightfield"):
        open_slide(named("dark.zarr", 255 - RGB >> 1))


def test_without_the_extra_the_refusal_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kfbslide", None)
    with pytest.raises(SlideError, match=r"KFB format.*\[formats\]"):
        open_slide(writers.write_kfb(tmp_path / "a.kfb", RGB))
