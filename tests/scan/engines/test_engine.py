import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card, find_model, save_model
from napari_histo_anomaly.models.detector.classifier import Detector
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.scan.engines.engine import OnnxEngine, engine_for
from napari_histo_anomaly.scan.engines.torch_engine import TorchEngine
from napari_histo_anomaly.slide import open_slide
from tests.scanning import cpu, node, node_file

pytestmark = pytest.mark.real_quality
BUNDLED = ["detector", "anomaly", "quality"]


def assert_engines_agree(model, rgb):
    fast, general = engine_for(model, cpu()), engine_for(model, replace(cpu(), batch_blocks=4))
    assert (type(fast), type(general)) == (OnnxEngine, TorchEngine)
    np.testing.assert_allclose(fast.run(rgb), general.run(rgb), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_engines_agree_on_tissue_glass_and_flat_colours(name):
    picture = node((200, 150, 50), width=352, height=288, margin=100)
    flat = [np.full_like(picture, colour) for colour in (0, 255, (255, 0, 0))]
    assert_engines_agree(find_model(name), np.stack([picture, *flat]))


@pytest.mark.parametrize("name", BUNDLED)
def test_the_engines_agree_on_a_real_metastasis(shared, name):
    with open_slide(shared / "nodes" / "metastasis.tif") as slide:
        assert_engines_agree(find_model(name), slide.read(Box(3200, 3600, 864, 672), 0.972).rgb[None])


windows = st.tuples(
    st.sampled_from(["full", "separable", "average"]), st.integers(1, 20), st.integers(1, 5), st.integers(1, 3)
)


@given(st.lists(windows, min_size=1, max_size=5), st.booleans(), st.integers(0, 2), st.integers(0, 2))
def test_the_engines_agree_on_any_detector_of_a_user_s_own(tmp_path_factory, windows, padded, rows, cols):
    layers, width = [], 3
    for kind, outputs, kernel, stride in windows:
        width = width if kind == "average" else outputs
        layers.append((kind, width, kernel | padded, stride))
    shape = DetectorShape(layers=layers, padded=padded)
    patch, stride = shape.patch_px, shape.stride_px
    assume(patch >= stride and (patch - stride) % 2 == 0)
    rgb = np.random.default_rng(0).integers(0, 256, (3, patch + rows * stride, patch + cols * stride, 3), np.uint8)
    torch.manual_seed(0)
    network = Detector(shape)
    network(as_pixels(rgb))  # so that its batch normalisation does something
    sizes = {"patch_px": patch, "stride_px": stride, "channels": shape.channels, "network": shape.model_dump()}
    card = Card(name="own", source="detector", scores=("tumor",), threshold=0.5, mpp=1, **sizes)
    assert_engines_agree(save_model(card, network, tmp_path_factory.mktemp("own") / "own.json"), rgb)


def test_a_default_scan_on_the_cpu_never_imports_torch(tmp_path):
    program = """
import sys, napari_histo_anomaly as histo
assert histo.scan_to_folder(*sys.argv[1:], device="cpu").summary.complete
print(sorted({"torch", "onnx"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", program, node_file(tmp_path / "node.tif"), tmp_path]
    assert subprocess.check_output(command, text=True).strip() == "[]"
