import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.models import find_model, foreign_share
from napari_histo_anomaly.models.detector.classifier import Detector, Student
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.graphs import load_features
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.patches import read_patches
from napari_histo_anomaly.training.fitting.detector import DetectorRecipe
from napari_histo_anomaly.training.fitting.recipes import read_recipe


def noise(count, height, width):
    return as_pixels(np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8))


def settled(shape):
    """A student whose batch normalisation has seen data, so that its outputs differ from patch to patch."""
    torch.manual_seed(0)
    student = Student(shape)
    torch.optim.swa_utils.update_bn([noise(4, shape.patch_px, shape.patch_px)], student)
    return student.eval().requires_grad_(False)


@pytest.mark.parametrize("recipe", ["detector", "paper-detector"])
def test_turning_dense_layers_into_convolutions_keeps_the_output(recipe):
    shape = read_recipe(DetectorRecipe, recipe).network
    student, patches = settled(shape), noise(3, shape.patch_px, shape.patch_px)
    expected = student(patches)[1].sigmoid()
    detector = Detector(shape, student)
    detector.prepare_for_scanning()
    assert expected.std() > 1e-3
    torch.testing.assert_close(detector(patches)[:, 0, 0, 0], expected, atol=1e-4, rtol=0)


def test_the_papers_student_has_the_papers_shape():
    recipe = read_recipe(DetectorRecipe, "paper-detector")
    shape = recipe.network
    assert [layer.kind for layer in shape.layers] == ["full", *["separable"] * 13, "average"]
    assert (shape.layers[-1].kernel, shape.patch_px, shape.stride_px, recipe.mpp) == (7, 224, 32, 0.243)
    assert Detector(shape).eval()(noise(1, 224 + 32, 224 + 64)).shape == (1, 2, 2, 3)


layers = st.tuples(st.sampled_from(["full", "separable"]), st.integers(2, 6), st.integers(2, 4), st.integers(1, 2))


@given(st.lists(layers, min_size=1, max_size=5), st.integers(1, 3), st.integers(1, 3))
def test_any_unpadded_detector_maps_a_block_as_it_maps_its_patches(layers, rows, cols):
    shape = DetectorShape(layers=layers)
    patch, stride = shape.patch_px, shape.stride_px
    detector = Detector(shape, settled(shape))
    detector.prepare_for_scanning()
    block = noise(1, patch + (rows - 1) * stride, patch + (cols - 1) * stride)
    patches = block.unfold(2, patch, stride).unfold(3, patch, stride)[0].permute(1, 2, 0, 3, 4).flatten(0, 1)
    torch.testing.assert_close(detector(block)[0].flatten(1).T, detector(patches).flatten(1), atol=1e-3, rtol=1e-2)


def test_a_detector_s_features_are_what_its_trunk_gives():
    model = find_model("detector")
    patches = np.random.default_rng(0).integers(0, 256, (5, 96, 96, 3), np.uint8)
    np.testing.assert_allclose(load_features(model)(patches), model.load().trunk(as_pixels(patches)), atol=1e-3)


def test_tumour_and_healthy_tissue_are_familiar_and_other_stains_are_not(pcam):
    from skimage.color import hed2rgb, rgb2hed

    model, valid = find_model("detector"), read_patches(pcam, "valid")
    network = model.load()

    def share(pixels):
        return foreign_share(network(as_pixels(pixels))[:, model.card.channels.index("foreign")].numpy())

    healthy, tumour = valid.pixels[valid.labels == 0][::15], valid.pixels[valid.labels == 1][::15]
    immunostain = hed2rgb(rgb2hed(tumour)[..., [0, 1, 1]] * (0.5, 0, 4)) * 255
    assert max(share(healthy), share(tumour)) < 0.35
    assert min(share(immunostain.astype(np.uint8)), share(255 - healthy)) > 0.5
    glass = np.full_like(healthy, 243)
    assert share(np.concatenate([255 - healthy, glass, glass])) > 0.5, "glass and fat must not outvote the tissue"
