"""Models, maps and result folders that releases 0.1.0 and 0.2.0 wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from napari_histo_anomaly.batch import read_result
from napari_histo_anomaly.findings import find
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import (
    CellState,
    read_map,
)
from napari_histo_anomaly.scan.engines.engine import engine_for
from napari_histo_anomaly.slide import array_slide
from tests.scan.test_second_look import THREE
from tests.scanning import channels_at, cpu, scanned

STORED = Path(__file__).parent / "stored"
SAMPLES = STORED / "models-format-1"


@pytest.mark.parametrize("kind", ["detector", "feature-flow", "pixel-flow"])
def test_models_of_format_1_give_what_they_gave_when_they_were_saved(kind):
    model, stored = find_model(SAMPLES / f"{kind}.json"), json.loads((SAMPLES / "expected.txt").read_bytes())[kind]
    side = model.card.patch_px
    pixels = (torch.arange(3 * side * side) * 37 % 200).reshape(1, 3, side, side).float()
    assert model.identity == stored["identity"]
    assert model.load()(pixels).flatten().tolist() == pytest.approx(stored["channels"], rel=1e-3)
    scanned = engine_for(model, cpu()).run(pixels.permute(0, 2, 3, 1).byte().numpy())
    assert scanned.flatten().tolist() == pytest.approx(stored["channels"], rel=1e-3)


def test_a_second_look_and_a_map_of_format_2_give_what_they_gave():
    stored = STORED / "models-format-2"
    model = find_model(stored / "chain.json")
    old, new = read_map(stored / "map.ome.zarr"), scanned(array_slide(THREE, 1.0), model)

    assert model.identity == old.model.identity == "29144c1e0d1a628f"
    assert old.complete and len(old.looks) == 13
    as_released = [(152, 0.187, 0.999), (808, 0.096, 0.857)]
    np.testing.assert_allclose([(each.x_um, each.size_mm, each.score) for each in find(old)], as_released, atol=1e-3)
    assert [each.size_mm for each in find(new)] == pytest.approx([0.187, 0.096], abs=0.02)


def test_a_result_folder_of_format_1_opens():
    result = read_result(STORED / "result-v1")
    assert (result.slide.name, result.summary.mpp, result.summary.complete) == ("node.tif", 1.0, False)
    assert result.summary.models["detector"].findings == 1
    tumour = result.map("detector")
    assert tumour.unreadable_mm2 == pytest.approx(result.summary.unreadable_mm2)
    assert tumour.scored_mm2 == pytest.approx(result.summary.scored_mm2)
    assert np.nanmax(tumour.score()) == pytest.approx(1)


def test_a_map_of_format_1_opens():
    slide_map = read_map(STORED / "result-v1" / "channels" / "detector.ome.zarr")
    assert (slide_map.card.name, slide_map.pixel_size, slide_map.grid.shape) == ("green", PixelSize(1, 1), (16, 24))
    assert channels_at(slide_map, 72, 104)[0] == pytest.approx(1, abs=1e-3)
    assert slide_map.state[2, 20] == CellState.UNREADABLE
