import csv
import subprocess
import sys

import numpy as np
import pytest
import torch

from napari_histo_anomaly.batch import read_cohort, read_result
from napari_histo_anomaly.cli import main
from napari_histo_anomaly.models.detector.classifier import Detector
from napari_histo_anomaly.models.onnx_runtime import FLOAT, Graph
from napari_histo_anomaly.scan.engines.engine import OnnxEngine
from tests import tiny
from tests.scanning import green_detector, node, node_file
from tests.slides import damage_tile, write_tiff


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def scan(run, tmp_path):
    return lambda *args: run("scan", "--only", "detector", "--detector", green_detector(tmp_path).path, *args)


def test_a_complete_scan_exits_0_and_says_where_its_results_are(scan, tmp_path):
    status, text = scan(node_file(tmp_path / "[red]node.tif", (300, 240, 100)))
    assert status == 0
    assert "[red]node.tif: 1 detector finding, up to 0.20 mm" in text
    assert str(tmp_path / "results" / "[red]node") in text


def test_the_first_finding_in_a_real_node_is_its_big_deposit(run, shared, tmp_path):
    assert run("scan", shared / "nodes" / "metastasis.tif", "--only", "detector")[0] == 0
    with (tmp_path / "results" / "metastasis" / "findings.csv").open(encoding="utf-8") as file:
        first = next(csv.DictReader(file))
    assert float(first["size_mm"]) > 2
    assert 2700 < int(first["x"]) < 5500
    assert 3100 < int(first["y"]) < 6600
    assert not read_result("results/metastasis").summary.warnings


def test_a_damaged_slide_exits_1(scan, tmp_path):
    status, text = scan(damage_tile(node_file(tmp_path / "node.tif"), col=1, row=1), "--out", "there")
    assert status == 1
    assert "could not be read" in text
    assert not read_result("there/node").summary.complete


def test_the_anomaly_scorer_alone_does_not_clear_a_slide(run, tmp_path):
    status, text = run("scan", node_file(tmp_path / "node.tif"), "--only", "anomaly")
    assert status == 0
    assert "Warning: The detector has not scanned this slide" in text


def test_a_slide_that_reads_as_blank_exits_1(scan, tmp_path):
    transparent = np.dstack([node(), np.zeros((480, 640), np.uint8)])
    status, text = scan(write_tiff(tmp_path / "node.tif", transparent))
    assert status == 1
    assert "not a negative result" in text


def test_a_missing_pixel_size_is_asked_for_and_may_have_a_comma(scan, tmp_path):
    path = write_tiff(tmp_path / "node.tif", node(), mpp=None)
    status, text = scan(path)
    assert status == 1
    assert "--mpp" in text
    assert not (tmp_path / "results").exists()
    assert scan(path, "--mpp", "0,5")[0] == 0
    assert read_result("results/node").summary.mpp == 0.5


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["gone.svs"], "gone.svs"),
        (["node.tif", "--device", "tpu"], 'no device "tpu"'),
        (["node.tif", "--only", "Stain"], "Choose detector or anomaly"),
        (["node.tif", "--mpp", "fine"], "not a pixel size"),
        (["node.tif", "--workers", "2", "--scheduler", "x"], "--workers"),
    ],
)
def test_mistakes_get_a_message(scan, tmp_path, args, message):
    node_file(tmp_path / "node.tif")
    status, text = scan(*args)
    assert status != 0
    assert message in text


def test_a_folder_gives_a_table_and_exits_1_if_any_slide_failed(scan, tmp_path):
    node_file(tmp_path / "slides" / "good.tif")
    (tmp_path / "slides" / "[bold]bad.svs").write_bytes(b"half")
    status, text = scan("slides")
    assert status == 1
    assert "[bold]bad.svs: not scanned" in text
    assert "1 of 2" in text
    assert [row.status for row in read_cohort("results/cohort.csv")] == ["complete", "not scanned"]


def exhaust_onnx_runtime(count):
    graph = Graph([1])
    graph.runnable(graph.add("Expand", graph.add("Cast", graph.input, to=FLOAT), [count]))(np.zeros(1, np.uint8))


@pytest.mark.parametrize("allocate", [np.empty, torch.empty, exhaust_onnx_runtime])
def test_running_out_of_memory_gets_a_message(run, scan, tmp_path, monkeypatch, allocate):
    monkeypatch.setattr(OnnxEngine, "run", lambda *_: allocate(1 << 58))
    monkeypatch.setattr(Detector, "forward", lambda *_: allocate(1 << 58))
    status, text = scan(node_file(tmp_path / "node.tif"))
    assert status == 1
    assert "not enough free memory to scan" in text
    assert "node.tif" in text
    status, text = run("evaluate", "patches", tiny.write_split(tmp_path / "patches", tiny.patches(2, 96)))
    assert status == 1
    assert "not enough free memory" in text


def test_stored_maps_can_be_shown_limited_and_cleared(run, scan, tmp_path):
    scan(node_file(tmp_path / "node.tif"))
    assert "Stored maps: 2, 0.000 GB of 2 GB" in run("maps", "--limit-gb", "2")[1]
    assert "Stored maps: 0, 0.000 GB of 2 GB" in run("maps", "--clear")[1]
    assert run("maps", "--limit-gb", "0")[0] == 1


@pytest.mark.parametrize(
    ("work", "unwanted"),
    [
        ("import napari_histo_anomaly.cli", {"numpy", "torch", "napari", "pydantic"}),
        ("with suppress(histo.HistoError): histo.scan_to_folder('absent.svs')", {"torch", "napari", "distributed"}),
    ],
    ids=["help", "a refusal"],
)
def test_imports_stay_light(work, unwanted):
    code = f"import sys, napari_histo_anomaly as histo; from contextlib import suppress\n{work}\nprint(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
