"""Damage, gaps, vanishing files and leaks."""

import gc
import os
import shutil
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import open_slide, tissue_mask
from tests import slides

RGB = slides.tissue(512, 384)
WHOLE = Box(0, 0, 512, 384)
MPP = 0.972
posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows does not let an open file be removed")


def only(box, within=WHOLE):
    mask = np.zeros((within.height, within.width), bool)
    mask[box.slices] = True
    return mask


@pytest.mark.parametrize(
    ("write", "options", "keep"),
    [
        (slides.write_tiff, slides.JPEG, 0),
        (slides.write_tiff, slides.JPEG, 0.6),
        (slides.write_tiff, {"compression": "zlib"}, 0.6),
        (slides.write_tiff, {"compression": "lzw"}, 0),
        (slides.write_ventana, {}, 0),
    ],
    ids=["jpeg", "the end of a jpeg", "deflate", "lzw", "openslide"],
)
def test_a_damaged_tile_marks_its_own_area_only(tmp_path, write, options, keep):
    page = int(write is slides.write_ventana)
    path = slides.damage_tile(write(tmp_path / "a.tif", RGB, **options), col=2, row=1, page=page, keep=keep)
    with open_slide(path) as slide:
        region = slide.read(WHOLE, MPP)
        assert np.array_equal(region.unreadable, only(Box(256, 128, 128, 128)))
        assert np.abs(region.rgb.astype(int) - RGB)[~region.unreadable].mean() < 5
        assert slide.read(Box(0, 0, 256, 384), MPP).unreadable is None
        assert slide.for_display(region)[200, 300].tolist() == [128, 128, 128]


@pytest.mark.parametrize("slide_mpp", [0.243, 0.3, 1.3])
def test_damage_keeps_its_place_through_resampling(tmp_path, slide_mpp):
    path = slides.write_tiff(tmp_path / "a.tif", RGB, slide_mpp, downsamples=(1,), **slides.JPEG)
    step = slide_mpp / MPP
    box = Box(0, 0, int(512 * step), int(384 * step))
    with open_slide(slides.damage_tile(path, col=2, row=1)) as slide:
        unreadable = slide.read(box, MPP).unreadable
        assert np.array_equal(slide.read_unresized(box, MPP).unreadable, unreadable)
    tile = Box(*(round(px * step) for px in (256, 128, 128, 128)))
    assert unreadable[tile.slices].all()
    assert not unreadable[~only(tile.grown(5), box)].any()


def test_one_threads_bad_tile_does_not_spoil_anothers_reads(tmp_path):
    path = slides.damage_tile(slides.write_ventana(tmp_path / "a.bif", RGB), col=0, row=0, page=1)
    tiles = [Box(x, y, 128, 128) for y in range(0, 384, 128) for x in range(0, 512, 128)]
    start = threading.Barrier(len(tiles))

    def is_damaged(box):
        start.wait()
        return slide.read(box, MPP).unreadable is not None

    with open_slide(path) as slide, ThreadPoolExecutor(len(tiles)) as pool:
        assert list(pool.map(is_damaged, tiles)) == [True] + [False] * 11


def test_a_damaged_coarse_level_does_not_pass_for_glass(tmp_path):
    path = slides.write_tiff(tmp_path / "a.tif", RGB, downsamples=(1, 16), **slides.JPEG)
    with open_slide(slides.damage_tile(path, 0, 0, page=1)) as slide:
        assert tissue_mask(slide).mask.all()
        assert slide.read(WHOLE, MPP).unreadable is None


def test_tiles_missing_from_coarse_levels_are_made_from_finer_ones(tmp_path):
    path = slides.write_tiff(tmp_path / "a.tif", RGB, 0.243, downsamples=(1, 2, 4), omit=lambda level, _: level > 0)
    with open_slide(path) as slide:
        region = slide.read(Box(0, 0, 128, 96), MPP)
    assert region.unreadable is None
    assert np.abs(region.rgb.astype(int) - slides.shrunk(RGB, 4)).mean() < 6


def test_a_missing_tile_is_unreadable_where_a_coarser_level_shows_tissue(tmp_path):
    def omit(level, tile):
        return level == 0 and np.array_equal(tile, RGB[128:256, 256:384])

    with open_slide(slides.write_tiff(tmp_path / "a.tif", RGB, omit=omit)) as slide:
        assert np.array_equal(slide.read(WHOLE, MPP).unreadable, only(Box(256, 128, 128, 128)))


@pytest.mark.parametrize("fault", ["overwritten", "one colour lost", "all lost"])
def test_a_bad_zarr_chunk_marks_its_own_area(tmp_path, fault):
    path = slides.write_ome_zarr(tmp_path / "a.zarr", RGB, chunk=128)
    chunks = [path / f"0/0.{channel}.0.0.1" for channel in range(3)]
    if fault == "overwritten":
        chunks[0].write_bytes(b"noise" * 20)
    for chunk in {"one colour lost": chunks[2:], "all lost": chunks}.get(fault, []):
        chunk.unlink()
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(WHOLE, MPP).unreadable, only(Box(128, 0, 128, 128)))


def test_a_file_that_goes_away_is_an_error_and_is_not_remembered_as_damage(tmp_path):
    path = slides.write_tiff(tmp_path / "a.tif", RGB)
    content = path.read_bytes()
    with open_slide(path) as slide:
        path.write_bytes(b"")
        with pytest.raises(SlideError, match=r"a\.tif can no longer be read.*share"):
            slide.read(WHOLE, MPP)
        path.write_bytes(content)
        assert np.array_equal(slide.read(WHOLE, MPP).rgb, RGB)


@posix_only
@pytest.mark.parametrize(("write", "name"), [(slides.write_ome_zarr, "a.zarr"), (slides.write_mirax, "a.mrxs")])
def test_a_share_that_vanishes_does_not_read_as_a_blank_slide(tmp_path, write, name):
    (share := tmp_path / "share").mkdir()
    with open_slide(write(share / name, RGB)) as slide:
        shutil.move(share, tmp_path / "unplugged")
        with pytest.raises(SlideError, match="can no longer be read"):
            slide.read(WHOLE, MPP)
        shutil.move(tmp_path / "unplugged", share)
        assert slide.read(WHOLE, MPP).unreadable is None


@pytest.mark.parametrize("write", [slides.write_svs, slides.write_ventana])
def test_reading_a_closed_slide_is_a_clear_error(tmp_path, write):
    with open_slide(write(tmp_path / "a.tif", RGB)) as slide:
        slide.read(WHOLE, MPP)
    slide.close()
    with pytest.raises(SlideError, match="has been closed"):
        slide.read(WHOLE, MPP)


@posix_only
def test_opening_fifty_slides_leaks_no_handles_threads_or_memory(tmp_path):
    writers = {"a.svs": slides.write_svs, "dicom": slides.write_dicom, "a.bif": slides.write_ventana}
    paths = [write(tmp_path / name, RGB) for name, write in writers.items()]
    paths += [slides.damage_tile(slides.write_ventana(tmp_path / "b.bif", RGB), 1, 1, page=1)]
    paths += [slides.write_mirax(tmp_path / "a.MRXS", RGB)]

    def use(path):
        with open_slide(path) as slide:
            assert slide.fingerprint
            assert tissue_mask(slide).mask.any()
            slide.read(WHOLE, MPP)
        return slide

    for path in paths:
        use(path)
    gc.collect()
    handles, threads = psutil.Process().num_fds(), threading.active_count()
    tracemalloc.start()
    closed = [use(path) for path in paths * 10]
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert psutil.Process().num_fds() <= handles
    assert threading.active_count() <= threads
    assert held_bytes < len(closed) * RGB.nbytes / 5
