"""A case that was finished when only a part of its file was read."""

import json
from dataclasses import replace

import numpy as np
import pytest

from napari_histo_anomaly.batch import scan_to_folder
from napari_histo_anomaly.case import Case
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review import SlideInfo, SlideReview, open_review
from napari_histo_anomaly.scan import empty_map, open_map, store_map
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.slide.formats import open_file
from tests import slides
from tests.review import bench
from tests.slide import writers

MPP = bench.MPP


@pytest.fixture
def first_region_only(monkeypatch):
    """Opens a file as release 0.1.0 did, which also recorded no scenes."""
    of = SlideInfo.of

    def as_recorded(slide):
        return of(slide).model_copy(update={} if slide.edition else {"scenes": ()})

    def open_partly(path, mpp=MPP):
        source = open_file(path)
        return Slide(path, replace(source, scenes=source.scenes[:1]), PixelSize(mpp, mpp))

    monkeypatch.setattr(SlideInfo, "of", as_recorded)
    return open_partly


def two_regions(path, first, second, mpp):
    return writers.write_ome_images(path, (first, writers.ome_size(mpp)), (second, writers.ome_size(mpp)))


def test_the_case_reopens_keeps_its_verdict_and_closes_after_a_new_scan(tmp_path, first_region_only):
    path = two_regions(tmp_path / "a.ome.tif", bench.pixels(), bench.pixels(1)[:, :440], MPP)
    partly = first_region_only(path)
    store_map(old_map := bench.scanned(partly, bench.MICRO))
    old = bench.finish(SlideReview(partly, [old_map]))
    assert Case.of(old).summary().stage.open == 0
    (outline,) = (deposit.verdicts[0].outline for deposit in old.state.deposits)

    closed = Case.of_slide(old.info.fingerprint).summary()
    assert closed.open_work == ("1 slide that now shows more than was scanned", "2 nodes not marked as examined")
    assert "read more fully" in closed.slides[0].caveats[-1]
    for name in "a.html", "a.geojson", "a.csv", "a.ome.tiff":
        assert export(SlideReview(old.info, [old_map]), tmp_path / f"out-{name}")

    with open_slide(path) as slide:
        assert open_map(slide, old_map.model).scored_mm2 == 0
        review = open_review(slide)
        assert [deposit.verdicts[0].outline for deposit in review.state.deposits] == [outline]
        assert [each.outline.centroid.x > partly.size_um[0] for each in review.state.sections] == [False, False, True]
        bench.examine(review)
        assert Case.of(review).summary().open_work == ("1 slide that now shows more than was scanned",)
        new_map = empty_map(slide, old_map.model)
        new_map.put(new_map.grid.box, np.zeros(new_map.channels.shape, np.float32))
        review.set_map(new_map)
        review.save()
    assert Case.of_slide(old.info.fingerprint).summary().open_work == ()
    assert Case.of_slide(old.info.fingerprint).summary().stage.category == "pN1mi"


def test_a_result_of_the_first_region_alone_is_scanned_again(tmp_path, first_region_only, monkeypatch):
    path = two_regions(tmp_path / "a.ome.tif", slides.tissue(200, 200), slides.tissue(150, 150, seed=1), 0.972)
    with monkeypatch.context() as earlier:
        earlier.setattr("napari_histo_anomaly.batch.single.open_slide", lambda path, _: first_region_only(path, 0.972))
        partial = scan_to_folder(path, tmp_path / "out", only="detector")
    whole = scan_to_folder(path, tmp_path / "out", only="detector")
    assert whole.folder == partial.folder
    assert whole.summary.scored_mm2 > 1.5 * partial.summary.scored_mm2
    scenes = json.loads((whole.folder / "summary.json").read_bytes())["scenes"]
    assert scenes[1] == {"x": 4608, "y": 0, "width": 150, "height": 150}
