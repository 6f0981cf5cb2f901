import errno
import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.scan import (
    CellState,
    clear_stored_maps,
    empty_map,
    open_map,
    scan_blocks,
    set_stored_maps_limit,
    store_map,
    stored_maps,
)
from napari_histo_anomaly.slide import array_slide, open_slide
from tests.scanning import cpu, green_detector, node, node_file, scanned

KILLED_WHILE_WRITING = """
import os, pathlib, sys
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import choose_device, open_map, pipeline, scan_blocks
from napari_histo_anomaly.slide import open_slide

pipeline._STORE_EVERY_S, pipeline._STORING_SHARE = 0, float("inf")
slide = open_slide(sys.argv[1])
device = choose_device("cpu", threads=1)
for progress in scan_blocks(slide, [open_map(slide, find_model(sys.argv[2]))], device, block_px=160):
    if progress.done == 5:
        pathlib.Path.replace = lambda *_: os._exit(9)
"""


def finish(slide, model):
    """Open the stored map and scan the rest. Returns the map, and how many blocks were left."""
    slide_map = open_map(slide, model)
    *_, last = scan_blocks(slide, [slide_map], cpu(), block_px=160)
    return slide_map, last.total


def only_stored():
    (folder,) = stored_maps().folder.glob("*.ome.zarr")
    return folder


def test_a_scanned_map_comes_back_bit_for_bit_under_any_file_name(green, tmp_path):
    with open_slide(node_file(tmp_path / "a.tif", (200, 300, 60), margin=130)) as slide:
        first = scanned(slide, green)
    with open_slide((tmp_path / "a.tif").rename(tmp_path / "Gewebe ü.tif")) as slide:
        again, left = finish(slide, green)
    assert left == 0
    np.testing.assert_array_equal(again.channels, first.channels)
    np.testing.assert_array_equal(again.state, first.state)


def test_a_cancelled_scan_resumes_to_the_same_map(green, slide):
    scan = scan_blocks(slide, [open_map(slide, green)], cpu(), block_px=160)
    list(islice(scan, 6))
    scan.close()
    assert next(scan_blocks(slide, [open_map(slide, green)], cpu(), block_px=160)).fraction == 5 / 12
    resumed, left = finish(slide, green)
    assert left == 7
    np.testing.assert_array_equal(resumed.channels, scanned(slide, green, block_px=160).channels)


def test_a_scan_killed_in_the_middle_of_a_write_resumes_to_the_same_map(green, tmp_path):
    path = node_file(tmp_path / "node.tif", (200, 300, 60))
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, path, green.path]).returncode == 9
    with open_slide(path) as slide:
        assert not open_map(slide, green).complete
        resumed, left = finish(slide, green)
        assert left == 8
        np.testing.assert_array_equal(resumed.channels, scanned(slide, green, block_px=160).channels)


def test_another_model_pixel_size_or_content_never_gets_these_results(green, slide, tmp_path):
    scanned(slide, green)
    retrained = green_detector(tmp_path, gain=7.0, smoothing_um=16)
    assert open_map(slide, green).complete
    assert open_map(slide, retrained).scored_mm2 == 0
    assert open_map(array_slide(node((200, 300, 60)), 0.999), green).scored_mm2 == 0
    assert open_map(array_slide(node((200, 300, 61)), 1.0), green).scored_mm2 == 0


@pytest.mark.parametrize("name", [".zattrs", "0/.zarray", "0/0/0/0", "tissue/0/0", "tissue/.zarray"])
@pytest.mark.parametrize("harm", ["deleted", "emptied", "cut short", "garbled"])
def test_a_damaged_store_is_scanned_again(green, slide, name, harm):
    expected = scanned(slide, green, block_px=160)
    file = only_stored() / name
    data = file.read_bytes()
    file.unlink()
    if harm != "deleted":
        half = len(data) // 2
        file.write_bytes({"emptied": b"", "cut short": data[:half], "garbled": data[:half].ljust(len(data))}[harm])
    assert (open_map(slide, green).state == CellState.WAITING).all()
    finish(slide, green)
    np.testing.assert_array_equal(open_map(slide, green).channels, expected.channels)


def test_a_newer_format_is_refused_and_left_alone(green, slide):
    scanned(slide, green)
    attributes = only_stored() / ".zattrs"
    attributes.write_text(json.dumps({"histo_anomaly": {"format_version": 4}}), encoding="utf-8")
    with pytest.raises(StorageError, match="newer release"):
        open_map(slide, green)
    assert attributes.exists()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_is_named_and_nothing_half_written_stays(green, slide, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(StorageError, match=f"{os.strerror(code)}.*HISTO_ANOMALY_HOME"):
            scanned(slide, green)
    assert stored_maps().count == 0
    assert finish(slide, green)[0].complete


def test_two_programs_can_scan_one_slide_at_once(green, slide, monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.scan.pipeline._STORE_EVERY_S", 0)
    in_step = threading.Barrier(2, timeout=60)

    def scan(slide_map):
        for _ in scan_blocks(slide, [slide_map], cpu(threads=1), block_px=160):
            in_step.wait()
        return slide_map

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(scan, [open_map(slide, green), open_map(slide, green)])
    assert one.complete
    np.testing.assert_array_equal(one.channels, other.channels)
    np.testing.assert_array_equal(one.channels, open_map(slide, green).channels)


def test_clearing_in_mid_scan_loses_nothing_of_that_scan(green, slide, monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.scan.pipeline._STORE_EVERY_S", 0)
    for progress in scan_blocks(slide, [open_map(slide, green)], cpu(), block_px=160):
        if progress.done == 6:
            clear_stored_maps()
    assert open_map(slide, green).complete


def test_the_limit_drops_the_maps_that_were_used_longest_ago(green):
    slides = [array_slide(node(seed=seed), 1.0) for seed in range(4)]
    for slide in slides[:3]:
        scanned(slide, green)
    for folder in stored_maps().folder.iterdir():
        os.utime(folder, (0, 0))
    open_map(slides[0], green)
    set_stored_maps_limit(stored_maps().size_gb * 2.5 / 3)
    assert stored_maps().count == 2
    scanned(slides[3], green)
    assert [open_map(slide, green).complete for slide in slides] == [True, False, False, True]


def test_a_limit_under_one_map_keeps_the_one_just_scanned(green, slide):
    set_stored_maps_limit(1e-9)
    scanned(slide, green)
    assert open_map(slide, green).complete


def test_clearing_touches_only_maps(green, slide, home):
    scanned(slide, green)
    others = [home / "verdicts.sqlite", home / "maps" / "mine.ome.zarr" / ".zattrs"]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    shutil.copytree(folder := next(home.glob("maps/[0-9a-f]*")), folder.with_name(f".1a2b3c4d.{folder.name}"))
    clear_stored_maps()
    assert [path for path in sorted(home.rglob("*"), reverse=True) if path.is_file()] == others


def test_fifty_slides_leave_no_threads_handles_or_maps_behind(green, tmp_path):
    def scan(seed):
        with open_slide(node_file(tmp_path / f"{seed}.tif", width=128, height=96, seed=seed)) as slide:
            return weakref.ref(finish(slide, green)[0])

    def threads():
        return {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio")}  # Zarr's pool

    scan(50)
    threads_before, files_before = threads(), set(psutil.Process().open_files())
    maps = [scan(seed) for seed in range(50)]
    gc.collect()
    assert not any(slide_map() for slide_map in maps)
    assert threads() <= threads_before
    assert {file.path for file in psutil.Process().open_files()} <= {file.path for file in files_before}


@pytest.mark.parametrize(("refusals", "is_stored"), [(8, True), (99, False)], ids=["for a moment", "throughout"])
def test_a_scan_goes_on_while_another_program_has_its_stored_map_open(tmp_path, monkeypatch, refusals, is_stored):
    detector, rename, left = green_detector(tmp_path), Path.rename, iter(range(refusals))

    def rename_as_on_windows(path, target):
        if path.name.endswith(".ome.zarr") and next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        return rename(path, target)

    with open_slide(node_file(tmp_path / "node.tif")) as slide:
        store_map(empty_map(slide, detector))
        monkeypatch.setattr(Path, "rename", rename_as_on_windows)
        assert scanned(slide, detector).complete
        assert open_map(slide, detector).complete == is_stored


def test_a_scan_under_the_limit_measures_no_other_map(green, monkeypatch):
    slides = [array_slide(node(seed=seed), 1.0) for seed in range(3)]
    for slide in slides[:2]:
        scanned(slide, green)
    earlier, walked, walk = set(stored_maps().folder.iterdir()), [], os.walk
    monkeypatch.setattr(os, "walk", lambda folder: walked.append(folder) or walk(folder))
    scanned(slides[2], green)
    assert walked and not earlier & set(walked)
