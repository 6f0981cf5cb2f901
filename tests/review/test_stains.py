import shutil
from pathlib import Path

import pytest

from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.review import SlideInfo, SlideReview, open_review
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import RecognisedStain, Settings, Staining
from napari_histo_anomaly.scan import clear_stored_maps
from napari_histo_anomaly.slide import open_slide
from tests.models.immunostain.test_reader import DAB, IN_NODE, X, disc, stain
from tests.scanning import scanned


def reviewed_before(path, *records):
    """The slide as an earlier release left it in the store."""
    with open_slide(path) as slide:
        info = SlideInfo.of(slide)
    RecordStore(info.fingerprint).overwrite({(type(each), ""): each for each in (Settings(slide=info), *records)})
    return info


@pytest.mark.parametrize(
    ("name", "records", "is_certain"),
    [
        ("small/small_foci.tif", [], True),
        ("faults/brown_lymphocytes.tif", [], False),
        ("faults/pale_keratin.tif", [], False),
        ("faults/pale_keratin.tif", [RecognisedStain(stain="immunostain")], True),
        ("faults/eosin_poor.tif", [RecognisedStain(stain="immunostain")], False),
        ("faults/eosin_poor.tif", [Staining(stain="immunostain", antibody="CK")], False),
        ("faults/eosin_poor.tif", [Staining(stain="immunostain", basis="user")], True),
    ],
)
def test_what_the_old_rules_called_certain_is_read_again_even_while_the_slide_is_closed(
    shared, tmp_path, name, records, is_certain
):
    path = shutil.copyfile(shared / name, tmp_path / Path(name).name)  # Windows deletes no read-only copy
    info = reviewed_before(path, *records)

    assert SlideReview(info).state.staining.is_certain == is_certain
    with open_slide(path) as slide:
        review = open_review(slide)
        review.save()
        assert any(step.task == "stain" for step in open_review(slide).state.steps) != is_certain
    info.path.unlink()
    assert SlideReview(info).state.staining.is_certain == is_certain


def test_stain_on_a_bare_edge_needs_a_verdict_and_that_in_a_distant_margin_is_only_offered():
    ink = (X < 110) & ((X // 4) % 2 == 0) & ~disc(50, 150, 40)
    rim = IN_NODE & ~disc(700, 700, 1100 - 36) & (X > 1100)
    slide = stain((ink, (0.9, 0.92, 0.93)), (disc(50, 150, 30) | rim | disc(600, 600, 60), DAB))
    review = SlideReview(slide, [scanned(slide, find_model("immunostain"))])
    review.save()

    cluster, *_, edge, margin = items = review.state.items
    assert (cluster.heading, cluster.x_um) == ("Stain reader", pytest.approx(600, abs=10))
    assert (edge.heading, edge.is_open) == ("In a margin, on a bare edge, or faint", True)
    assert edge.x_um > 1100
    assert (margin.group, margin.is_open, margin.x_um) == ("stray", False, pytest.approx(50, abs=10))
    assert len({item.label for item in items}) == len(items)
    clear_stored_maps()
    assert len(SlideReview(review.info).state.open_items) == len(review.state.open_items)

    review.verdicts.judge_all([edge], "tumour")
    assert [(item.label, item.group) for item in review.state.items] == [(item.label, item.group) for item in items]
    assert review.state.deposits[0].size_mm == pytest.approx(edge.size_mm)
