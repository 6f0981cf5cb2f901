import numpy as np

from napari_histo_anomaly.slide import array_slide
from napari_histo_anomaly.slide.nodes import propose_nodes


def test_a_tiny_picture_that_smoothing_leaves_all_but_even_has_no_node():
    for seed in range(50):
        noise = np.random.default_rng(seed).integers(0, 255, (32, 32, 3), np.uint8)

        assert propose_nodes(array_slide(noise, 1.0)) == []
