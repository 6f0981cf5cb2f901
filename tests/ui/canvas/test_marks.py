import numpy as np
import pytest
import shapely

from napari_histo_anomaly.ui.canvas.marks import Mark, paint
from napari_histo_anomaly.ui.canvas.outlines import finding_marks, marks_of
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.view.camera import View
from tests.review.bench import MICRO, review_of


@pytest.mark.parametrize("top_um", [900, 0], ids=["within a finding", "partly off screen"])
def test_a_ruler_has_its_length_beside_it(window, top_um):
    view = View(np.array([1000.0, 1000]), 1.0, np.array([400, 400]), np.eye(2))
    finding = Mark(shapely.box(850, 850, 1150, 1150), (255, 0, 0), keeps_labels_off=True)
    state = SlideState(rulers_um=(shapely.LineString([(1000, top_um), (1000, 1100)]),))
    painting = paint([*marks_of(state, view, None, False, None), finding], view, (2000, 2000))
    left, top = round(1015 - painting.left_um), round(900 - painting.top_um)
    assert (painting.rgba[top : top + 150, left : left + 40, 3] == 255).sum() > 500


def test_a_size_that_was_taken_from_a_stain_has_no_caliper_of_another_length():
    review = review_of(MICRO)
    (item,) = review.state.items
    view = View(np.array([item.x_um, item.y_um]), 1.0, np.array([400, 400]), np.eye(2))
    review.verdicts.judge(item, "tumour")
    _, caliper = finding_marks([], review.state.items[0], view)
    assert caliper.shape.geoms[0].length == pytest.approx(1000 * item.size_mm, rel=0.02)

    review.verdicts.take_size(review.state.items[0], 0.06, "CK.svs (immunostain)")
    assert [mark.label for mark in finding_marks([], review.state.items[0], view)] == ["1: 0.06 mm on the stain"]
