import numpy as np
import pytest
from scipy.special import expit

from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.models.faults import CHANNELS, FAULTS
from napari_histo_anomaly.slide import array_slide
from napari_histo_anomaly.training.fitting.quality.examples import make_example
from napari_histo_anomaly.training.fitting.quality.faults import SIMULATED
from napari_histo_anomaly.training.fitting.quality.limits import severity_at_recall
from tests import tiny
from tests.scanning import green_detector, node, patch_by_patch, scanned

PATCH = tiny.patches(1, 96).pixels[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_severe_fault_changes_more_than_a_slight_one(fault):
    rgb = PATCH.astype(np.float32)
    slight, severe = (np.abs(SIMULATED[fault](rgb, each, np.random.default_rng(1)) - rgb).mean() for each in (0.1, 0.8))
    assert severe > 1.5 * slight > 0


def test_examples_teach_every_channel_and_a_good_share_have_no_fault():
    rng = np.random.default_rng(0)
    pixels, truths = map(np.stack, zip(*(make_example(PATCH, 64, rng) for _ in range(300)), strict=True))
    assert (pixels.shape, truths.shape) == ((300, 64, 64, 3), (300, len(CHANNELS)))
    assert (truths.max(axis=0) > 0.5).all()
    assert 0.2 < (truths[:, : len(FAULTS)] == 0).all(axis=1).mean() < 0.5


def test_the_limit_is_where_the_recall_falls():
    rng = np.random.default_rng(0)
    severities = rng.random(4000)
    found = rng.random(4000) < expit(20 * (0.5 - severities))
    assert severity_at_recall(severities, found, 0.5) == pytest.approx(0.5, abs=0.02)
    assert severity_at_recall(severities, found, 0.88) == pytest.approx(0.4, abs=0.02)


def test_the_command_makes_a_model_whose_scan_equals_its_patches(tmp_path, command):
    data, out = tiny.write_data_set(tmp_path / "data", 16, 64), tmp_path / "check.json"
    finds_all = green_detector(tmp_path, gain=-8.0)
    changes = ["--set=examples=64", "--set=schedule.epochs=2", "--set=schedule.batch=32", "--set=mpp=1.0"]
    command("train", "quality", data, "--out", out, "--detector", finds_all.path, "--runs", tmp_path / "runs", *changes)
    model, rgb = find_model(out), node(width=200, height=150)
    assert model.card.fault_limits.keys() == FAULTS.keys()
    np.testing.assert_allclose(scanned(array_slide(rgb, 1.0), model).channels, patch_by_patch(rgb, model), atol=1e-3)
