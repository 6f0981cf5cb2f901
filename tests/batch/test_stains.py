import csv
import shutil

import pytest

from napari_histo_anomaly.batch import CohortRow, read_result, scan_to_folder
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import SlideReview, open_review
from napari_histo_anomaly.slide import open_slide
from tests.restaining import MPP, absorbed_by, as_rgb
from tests.slides import write_tiff


def rows_of(table):
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_immunostain_gets_its_own_model_and_never_those_for_he(small_demo, tmp_path, command):
    (tmp_path / "cohort.csv").write_text("result,path\n", encoding="utf-8")

    assert "stained clusters, up to 0.4" in command("scan", small_demo(3), "--out", tmp_path, "--only", "detector")

    result = read_result(tmp_path / "demo-L3")
    assert (result.summary.stain, list(result.summary.models)) == ("immunostain", ["immunostain"])
    findings, (row,) = rows_of(result.folder / "findings.csv"), rows_of(tmp_path / "cohort.csv")
    assert {each["source"] for each in findings} == {"immunostain"}
    assert int(findings[0]["cells"]) > 200
    assert (row["models"], row["status"], int(row["findings"])) == ("immunostain", "complete", len(findings))
    command("export", result.folder, "--to", tmp_path / "review.csv", "--to", tmp_path / "review.geojson")
    assert [each["cells"] for each in rows_of(tmp_path / "review.csv") if each["finding"]] == [
        each["cells"] for each in findings
    ]


def test_a_given_stain_overrules_the_colours_and_is_remembered(small_demo, tmp_path, command):
    with pytest.raises(DataError, match="nothing to run on H&E"):
        scan_to_folder(small_demo(1), tmp_path, only="immunostain")
    with pytest.raises(DataError, match='no stain "pas"'):
        scan_to_folder(small_demo(1), tmp_path, stain="pas")

    printed = command("scan", small_demo(1), "--out", tmp_path, "--stain", "IHC")

    assert "A failed stain looks the same" in printed
    result = scan_to_folder(small_demo(1), tmp_path)
    assert CohortRow(result.summary.path, result).status == "check the control"
    with open_slide(small_demo(1)) as slide:
        assert list(open_review(slide).maps) == ["immunostain"]
    assert scan_to_folder(small_demo(1), tmp_path, stain="he", only="anomaly").summary.stain == "he"
    assert not (result.folder / "immunostain.ome.zarr").exists()


def test_an_uncertain_stain_is_searched_both_ways_until_it_is_named(shared, tmp_path, command):
    path = shared / "faults/eosin_poor.tif"

    assert "The stain is uncertain" in command("scan", path, "--out", tmp_path)

    result = read_result(tmp_path / "eosin_poor")
    assert (result.summary.stain, result.summary.stain_is_certain) == ("he", False)
    assert set(result.summary.models) == {"detector", "anomaly", "immunostain"}
    assert CohortRow(path, result).status == "stain uncertain"
    named = scan_to_folder(path, tmp_path, stain="he").summary
    assert (named.stain_is_certain, set(named.models)) == (True, {"detector", "anomaly"})


def test_a_stain_that_is_brown_everywhere_is_asked_about_and_can_be_ruled_out(shared, tmp_path):
    path = shutil.copy(shared / "faults/brown_lymphocytes.tif", tmp_path)

    result = scan_to_folder(path, tmp_path)

    row = CohortRow(result.summary.path, result)
    assert (row.status, list(result.summary.models)) == ("stain uncertain", ["immunostain"])
    assert "lymphocyte marker" in row.problem
    elsewhere = result.slide.model_copy(update={"path": tmp_path / "gone.tif"})
    assert SlideReview(elsewhere, result.maps()).state.steps[0].task == "stain"
    with pytest.raises(DataError, match="No model reads this stain"):
        scan_to_folder(path, tmp_path, stain="other")
    assert open_review(result.slide).state.staining.title == "Another stain"


def test_a_blurred_immunostain_has_doubtful_regions_and_its_margin_is_listed_apart(shared, tmp_path):
    path = write_tiff(tmp_path / "soft.tif", as_rgb(absorbed_by(shared / "pair/keratin.tif"), blur_um=5), MPP)

    result = scan_to_folder(path, tmp_path, stain="immunostain")

    assert list(result.summary.quality.causes_mm2) == ["out of focus"]
    assert max(int(each["x"]) for each in rows_of(result.folder / "possible_artefacts.csv")[:3]) * MPP < 1600
    with open_slide(path) as slide:
        review = open_review(slide)
        review.save()
        assert [each.region.cause for each in review.state.regions_to_clear] == ["blur"]
        assert [each.region.cause for each in SlideReview(review.info).state.regions_to_clear] == ["blur"]
        review.stain.set("he")
        assert not review.state.regions_to_clear
