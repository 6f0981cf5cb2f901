import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zarr

import napari_histo_anomaly as histo
from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.evaluation.patches import score_patches
from napari_histo_anomaly.findings import Criteria, find
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import Focus, empty_map, open_map, scan_blocks, warm_up
from napari_histo_anomaly.slide import array_slide
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.progress import run_silently
from tests.looking import DECOY, FAINT, TUMOUR, chain_detector, painted, plain
from tests.scanning import cpu, scanned
from tests.slides import write_tiff

THREE = painted((160, 320, 90, TUMOUR), (480, 320, 60, DECOY), (800, 320, 70, FAINT))


@pytest.fixture(scope="module", params=["judging", "outlining"])
def model(request, tmp_path_factory):
    return chain_detector(tmp_path_factory.mktemp("model"), outlines=request.param == "outlining")


def places(findings):
    """Which third of the slide each finding is in."""
    return sorted(int(finding.x_um // 320) for finding in findings)


@pytest.mark.usefixtures("exporting_here")
def test_it_dismisses_a_false_candidate_and_rescues_a_faint_one(model):
    slide = array_slide(THREE, 1.0)
    alone, chain = scanned(slide, model, second_look=False), scanned(slide, model)

    assert (places(find(alone)), alone.complete) == ([0, 1], False)
    assert (places(find(chain)), chain.complete) == ([0, 2], True)
    assert places(find(chain, Criteria(0.15))) == [0, 1, 2], "a low threshold brings back what it dismissed"
    np.testing.assert_array_equal(chain.first_pass(), alone.score())


@pytest.mark.usefixtures("exporting_here")
def test_the_result_folder_and_the_evaluation_give_the_chains_answer(model, tmp_path):
    path = write_tiff(tmp_path / "node.tif", THREE, 1.0, compression="zlib")
    result = histo.scan_to_folder(path, tmp_path / "out", only="detector", detector=model.path)
    slide_map = result.map("detector")
    rows = (result.folder / "findings.csv").read_text(encoding="utf-8-sig").splitlines()[1:]

    assert result.summary.complete
    np.testing.assert_array_equal(zarr.open_array(result.folder / "tumor.ome.zarr" / "0")[:], slide_map.score())
    assert sorted(int(row.split(",")[3]) // 320 for row in rows) == places(histo.find(slide_map)) == [0, 2]
    patches = Patches(
        np.concatenate([plain(colour, spread=0) for colour in (TUMOUR, DECOY, FAINT)]), np.array([1, 0, 1])
    )
    on_slide = [slide_map.score()[slide_map.grid.cell_at(x_um, 320)] for x_um in (160, 480, 800)]
    assert run_silently(score_patches(model, patches))["tumor"] == pytest.approx(on_slide, abs=0.05)


@pytest.mark.parametrize("batches", [1, 3])
def test_a_scan_that_stops_during_the_second_look_is_unfinished_and_resumes_to_the_same_map(model, batches):
    slide = array_slide(THREE, 1.0)
    whole = scanned(slide, model)
    with closing(scan_blocks(slide, [empty_map(slide, model)], cpu(1))) as scan:
        looking = (progress for progress in scan if progress.second_look)
        for _ in range(batches):
            next(looking)

    resumed = open_map(slide, model)
    assert resumed.awaits_second_look and not resumed.complete and 0 < len(resumed.looks) < len(whole.looks)
    list(scan_blocks(slide, [resumed], cpu()))
    for each in (resumed, open_map(slide, model)):
        assert each.complete
        np.testing.assert_equal(each.looks, whole.looks)
        np.testing.assert_array_equal(each.score(), whole.score())


def test_candidates_in_view_come_first_and_the_result_is_the_same(model):
    decoys = [(x, y, 40, DECOY) for x in range(100, 900, 180) for y in (120, 320, 520)]
    slide, focus = array_slide(painted(*decoys), 1.0), Focus()
    focus.look_at(740, 440, 960, 640)
    slide_map = empty_map(slide, model)
    shown = np.zeros(slide_map.grid.shape, np.float32)
    first_look = None
    for progress in scan_blocks(slide, [slide_map], cpu(1), focus):
        first_look = first_look or next(iter(slide_map.looks), None)
        for _, box in progress.changed:
            shown[box.slices] = slide_map.score(box=box)

    assert focus.shows(*slide_map.grid.centre_um(*first_look))
    np.testing.assert_array_equal(slide_map.score(), scanned(slide, model).score())
    np.testing.assert_allclose(shown, slide_map.score(), atol=1e-6)


def test_missing_or_damaged_weights_of_the_second_look_are_named(tmp_path):
    model = chain_detector(tmp_path)
    (weights,) = tmp_path.glob("second-look-*")
    card = json.loads(model.path.read_text())
    card["second_look"]["network"]["options"]["depth"] = 2
    (tmp_path / "other.json").write_text(json.dumps(card))
    shutil.copy(model.path.with_suffix(".safetensors"), tmp_path / "other.safetensors")
    with pytest.raises(ModelError, match="does not hold the network"):
        scanned(array_slide(THREE, 1.0), find_model(tmp_path / "other.json"))
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ModelError, match=f"{weights.name} is damaged"):
        warm_up([model], cpu())
    weights.unlink()
    with pytest.raises(ModelError, match=f"needs its second look, {weights.name}"):
        warm_up([model], cpu())


def test_telemetry_is_switched_off_before_onnx_runtime_loads():
    program = """
import os, sys
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        os._exit(0)
sys.addaudithook(check)
import napari_histo_anomaly.models.onnx_runtime
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == "1"


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-99])])
def test_a_map_that_has_lost_its_looks_is_unfinished_and_takes_them_again(model, home, damage):
    slide = array_slide(THREE, 1.0)
    whole = scanned(slide, model)
    damage(*home.glob("maps/*/looks.npz"))

    again = open_map(slide, model)
    assert again.awaits_second_look and again.scored_mm2 == whole.scored_mm2
    list(scan_blocks(slide, [again], cpu()))
    np.testing.assert_array_equal(again.score(), whole.score())


@pytest.mark.usefixtures("exporting_here")
def test_a_detector_with_another_second_look_repeats_no_first_pass(home):
    slide, (judging, outlining) = array_slide(THREE, 1.0), (chain_detector(home / "models", f"{n}", n) for n in (0, 1))
    first = scanned(slide, judging)

    second = open_map(slide, outlining)
    assert {progress.total for progress in scan_blocks(slide, [second], cpu())} == {0}
    assert second.complete and places(find(second)) == [0, 2]
    np.testing.assert_array_equal(second.channels, first.channels)


@pytest.mark.usefixtures("exporting_here")
def test_asking_for_float32_reuses_no_map_that_was_made_in_8_bits(model, tmp_path):
    path, looked = write_tiff(tmp_path / "node.tif", THREE, 1.0, compression="zlib"), []
    for fp32 in (False, True, True, False):
        progress = []
        options = {"only": "detector", "detector": model.path, "fp32": fp32, "on_progress": progress.append}
        result = histo.scan_to_folder(path, tmp_path / "out", **options)
        looked.append((any(each.second_look for each in progress), result.map("detector").is_float32))
    assert looked == [(True, False), (True, True), (False, True), (False, True)]
    assert result.summary.device.endswith("float32")


@pytest.mark.usefixtures("exporting_here")
def test_a_garbled_export_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HISTO_ANOMALY_CACHE", str(tmp_path / "cache"))
    slide, first, second = array_slide(THREE, 1.0), *(chain_detector(tmp_path, name) for name in ("first", "second"))
    expected = scanned(slide, first).score()
    (graph,) = tmp_path.glob("cache/*/*/*.onnx")
    graph.write_bytes(graph.read_bytes()[:-500])
    np.testing.assert_array_equal(scanned(slide, second).score(), expected)
