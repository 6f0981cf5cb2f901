import csv
import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zarr
from PIL import Image

from napari_histo_anomaly.batch import read_result, scan_to_folder
from napari_histo_anomaly.errors import ModelError, SlideError, StorageError
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import clear_stored_maps, empty_map, open_map, store_map
from napari_histo_anomaly.slide import open_slide
from tests.scanning import green_detector, node_file
from tests.slides import GLASS, damage_tile, write_tiff


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


def blocks_scanned(path, out, **options):
    """Scan with no help from the stored maps, and count the blocks that it took."""
    clear_stored_maps()
    steps = []
    scan_to_folder(path, out, on_progress=steps.append, **options)
    return steps[-1].done if steps else 0


def test_the_files_say_where_and_how_large_the_findings_are(green, out, tmp_path):
    spots = (500, 700, 200), (1100, 500, 90)
    path = node_file(tmp_path / "node 1.tif", *spots, mpp=0.5, width=1600, height=1200, margin=250)
    folder = scan_to_folder(path, out, **green).folder
    assert folder == out / "node 1"
    assert visible(folder) == [
        "channels",
        "doubtful.ome.zarr",
        "findings.csv",
        "overview.png",
        "summary.json",
        "tumor.ome.zarr",
    ]
    assert min(Image.open(folder / "overview.png").size) > 500

    header, *rows = csv.reader((folder / "findings.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["rank", "source", "score", "x", "y", "size_mm", "area_mm2"]
    assert [row[:2] for row in rows] == [["1", "detector"], ["2", "detector"]]
    for (*_, x, y, size_mm, _), (spot_x, spot_y, radius) in zip(rows, spots, strict=True):
        assert np.hypot(int(x) - spot_x, int(y) - spot_y) < radius
        assert float(size_mm) == pytest.approx(radius / 1000, abs=0.02)

    heatmap = zarr.open_group(folder / "tumor.ome.zarr", mode="r")
    (multiscale,) = heatmap.attrs["multiscales"]
    assert [(axis["name"], axis["unit"]) for axis in multiscale["axes"]] == [("y", "micrometer"), ("x", "micrometer")]
    assert multiscale["datasets"][0]["coordinateTransformations"] == [
        {"type": "scale", "scale": [16, 16]},
        {"type": "translation", "translation": [8, 8]},
    ]
    values = heatmap["0"][:]
    assert values.dtype == np.float32
    assert np.isnan(values[0, 0])
    assert values[350 // 16, 250 // 16] > 0.99 > 0.01 > values[400 // 16, 550 // 16]

    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    expected = {"format_version": 1, "path": str(path), "mpp": 0.5, "complete": True, "out_of_domain": False}
    assert expected.items() <= summary.items()
    assert summary["scored_mm2"] == summary["tissue_mm2"] == pytest.approx(np.isfinite(values).sum() * 0.016**2)
    assert summary["unreadable_mm2"] == 0 < summary["seconds"]
    assert summary["models"]["detector"]["identity"] == find_model(green["detector"]).identity


def test_both_bundled_models_run_by_default_and_only_deletes_nothing(out, tmp_path):
    path = node_file(tmp_path / "node.tif", width=320, height=256)
    result = scan_to_folder(path, out)
    assert {"tumor.ome.zarr", "anomaly.ome.zarr"} < set(visible(result.folder))
    detector, anomaly, _ = result.maps()
    assert (detector.card.source, len(anomaly.channels)) == ("detector", 10)
    other = scan_to_folder(path, out, only="detector", detector=green_detector(tmp_path).path)
    assert [model.name for model in other.summary.models.values()] == ["green", anomaly.card.name]
    np.testing.assert_array_equal(other.map("anomaly").channels, anomaly.channels)


def test_a_rerun_does_only_what_is_missing_or_was_made_another_way(green, out, tmp_path):
    path = node_file(tmp_path / "node.tif")
    assert blocks_scanned(path, out, **green) == 2  # The quality check works at another resolution than this detector.
    summary = (out / "node" / "summary.json").read_bytes()
    assert blocks_scanned(path, out, **green) == 0
    assert (out / "node" / "summary.json").read_bytes() == summary

    (out / "node" / "overview.png").unlink()
    (out / "node" / "report.html").write_text("mine", encoding="utf-8")
    assert blocks_scanned(path, out, **green) == 0
    assert {"overview.png", "report.html"} < set(visible(out / "node"))

    (out / "node" / "channels" / "detector.ome.zarr" / "0" / "0" / "0" / "0").unlink()
    assert blocks_scanned(path, out, **green) == 1
    assert blocks_scanned(path, out, **green, fresh=True) == 2
    node_file(path, (200, 200, 50))
    assert blocks_scanned(path, out, **green) == 2
    assert blocks_scanned(path, out, **green, mpp=0.9) == 2
    assert blocks_scanned(path, out, **green | {"detector": green_detector(tmp_path, gain=5.0).path}, mpp=0.9) == 1
    assert visible(out) == ["node"]


def test_a_moved_slide_keeps_its_folder(green, out, tmp_path):
    scan_to_folder(node_file(tmp_path / "inbox" / "node.tif"), out, **green)
    moved = (tmp_path / "inbox").rename(tmp_path / "archive") / "node.tif"
    assert blocks_scanned(moved, out, **green) == 0
    assert read_result(out / "node").summary.path == moved


def test_slides_with_one_stem_never_share_a_folder(green, out, tmp_path):
    names = ["a/node.tif", "b/node.tif", "c/NODE.tif", "a/node.tiff", "d/node.tif"]
    paths = [node_file(tmp_path / name, seed=seed) for name, seed in zip(names, [0, 1, 2, 3, 1], strict=True)]
    folders = [scan_to_folder(path, out, **green).folder for path in paths]
    assert len({folder.name.casefold() for folder in folders}) == 5
    assert [read_result(folder).summary.path for folder in folders] == paths
    assert [scan_to_folder(path, out, **green).folder for path in paths[::-1]] == folders[::-1]


def test_a_folder_that_is_not_a_result_is_left_alone(green, out, tmp_path):
    (out / "node").mkdir(parents=True)
    (out / "node" / "findings.csv").write_text("my own", encoding="utf-8")
    (out / "node" / "Slidedat.ini").touch()
    assert scan_to_folder(node_file(tmp_path / "node.tif"), out, **green).folder.name.startswith("node-")
    assert (out / "node" / "findings.csv").read_text(encoding="utf-8") == "my own"


def test_a_damaged_slide_is_scored_but_not_called_complete(green, out, tmp_path):
    path = damage_tile(node_file(tmp_path / "node.tif", (500, 100, 60)), col=1, row=2)
    summary = scan_to_folder(path, out, **green).summary
    assert not summary.complete
    assert summary.unreadable_mm2 == pytest.approx(0.0256) == summary.tissue_mm2 - summary.scored_mm2
    assert summary.models["detector"].findings == 1
    assert "could not be read" in summary.warnings[0]
    assert read_result(out / "node").map("detector").unreadable_mm2 == pytest.approx(0.0256)


def test_a_slide_without_tissue_says_so(green, out, tmp_path):
    summary = scan_to_folder(
        write_tiff(tmp_path / "a.tif", np.full((400, 400, 3), GLASS, np.uint8)), out, **green
    ).summary
    assert (summary.tissue_mm2, summary.complete) == (0, False)
    assert summary.models["detector"].top_score is None
    assert "not a negative result" in summary.warnings[0]


def test_a_foreign_slide_says_not_to_trust_the_detector(green, out, tmp_path):
    with open_slide(node_file(tmp_path / "skin.tif")) as slide:
        foreign = empty_map(slide, find_model(green["detector"]))
    foreign.put(foreign.grid.box, np.broadcast_to([[[0.1]], [[9.0]]], foreign.channels.shape))
    store_map(foreign)
    summary = scan_to_folder(slide.path, out, **green).summary
    assert summary.out_of_domain
    assert "Do not trust" in summary.warnings[0]


@pytest.mark.parametrize("moves", [0, 1, 6, 9])
def test_a_scan_killed_while_its_files_move_never_leaves_a_mixed_result(green, out, tmp_path, monkeypatch, moves):
    path = node_file(tmp_path / "node.tif", width=160, height=128)
    scan_to_folder(path, out, **green)
    rename, left = Path.rename, iter(range(moves))

    def rename_until_killed(source, target):
        if out / "node" in (source.parent, target.parent) and next(left, None) is None:
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_until_killed)
        scan_to_folder(path, out, **green, mpp=0.9)
    assert (out / "node" / "summary.json").exists() == (moves == 0)
    assert scan_to_folder(path, out, **green, mpp=0.9).folder == out / "node"


@pytest.mark.parametrize(("method", "code"), [("write_text", errno.ENOSPC), ("rename", errno.EACCES)])
def test_a_full_disk_or_an_open_file_keeps_the_earlier_result(green, out, tmp_path, monkeypatch, method, code):
    path = node_file(tmp_path / "node.tif")
    earlier = scan_to_folder(path, out, **green)
    works = getattr(Path, method)

    def refuse(file, *args, **kwargs):
        if file == out / "node" / "findings.csv" or method == "write_text":
            raise OSError(code, os.strerror(code), str(file))
        return works(file, *args, **kwargs)

    monkeypatch.setattr(Path, method, refuse)
    with pytest.raises(StorageError, match=os.strerror(code)):
        scan_to_folder(path, out, **green, mpp=0.9)
    assert read_result(earlier.folder) == earlier
    assert earlier.has_all_files
    assert visible(out) == ["node"]


def test_a_folder_that_cannot_be_made_is_refused_before_scanning(green, tmp_path):
    path = node_file(tmp_path / "node.tif")
    with pytest.raises(StorageError, match="Cannot write"):
        scan_to_folder(path, path / "results", on_progress=lambda _: pytest.fail("scanned"), **green)


def test_two_programs_writing_one_result_leave_it_whole(green, out, tmp_path):
    path, in_step = node_file(tmp_path / "node.tif"), threading.Barrier(2, timeout=60)

    def scan(mpp):
        return scan_to_folder(path, out, on_progress=lambda _: in_step.wait(), mpp=mpp, **green).folder

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scan, [0.9, 1.1])) == [out / "node"] * 2
    result = read_result(out / "node")
    assert result.map("detector").pixel_size.mpp == result.summary.mpp


def test_a_copied_result_gives_its_maps_without_the_slide_or_the_model(out, tmp_path):
    model = green_detector(tmp_path / "cluster")
    path = node_file(tmp_path / "cluster" / "slides" / "node.tif", (200, 200, 60))
    expected = scan_to_folder(path, out, only="detector", detector=model.path, mpp=0.9).map("detector")
    copy = read_result(shutil.copytree(out / "node", tmp_path / "laptop" / "results" / "node"))
    (tmp_path / "cluster").rename(tmp_path / "unmounted")
    clear_stored_maps()

    restored, _ = copy.maps()
    store_map(restored)
    np.testing.assert_array_equal(restored.score(), expected.score())
    with pytest.raises(SlideError, match="is needed"):
        copy.slide.open()
    shutil.copytree(tmp_path / "unmounted" / "slides", tmp_path / "laptop" / "slides")
    with copy.slide.open() as slide:
        assert open_map(slide, model).complete


@pytest.mark.parametrize(
    ("text", "match"),
    [
        (None, "did not finish"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 2}', "newer release"),
        ('{"format_version": 1, "models": {"a later kind": {}}}', "newer release"),
    ],
)
def test_a_summary_that_cannot_be_used_is_explained(tmp_path, text, match):
    if text is not None:
        (tmp_path / "summary.json").write_text(text, encoding="utf-8")
    with pytest.raises(StorageError, match=match):
        read_result(tmp_path)


def test_a_model_of_the_wrong_kind_is_refused(green, out):
    with pytest.raises(ModelError, match="no anomaly model"):
        scan_to_folder("node.tif", out, anomaly=green["detector"], only="anomaly")
