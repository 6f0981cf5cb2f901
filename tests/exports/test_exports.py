import base64
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError, SlideError, StorageError
from napari_histo_anomaly.exports import EXPORT_FORMATS, export, export_patches
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.scan import store_map
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.annotations import UnknownGroupsError, read_annotations
from napari_histo_anomaly.tables import write_csv
from napari_histo_anomaly.training.data.patches import read_patches
from tests.doubts import checked
from tests.exports.reading import table, text_of
from tests.findings.maps import GRID, discs
from tests.review.bench import (
    ITC,
    MACRO,
    MICRO,
    MPP,
    RIGHT_MICRO,
    at,
    case_of,
    disc,
    finish,
    model,
    pixels,
    review_of,
    scanned,
    slide,
)
from tests.slides import write_tiff

NOTE = '=HYPERLINK("x") <script>alert(1)</script> {{ 7 * 7 }} & ünï\nsecond line\x07'
NAME = "@<img src=x onerror=alert(1)>.svs"


@pytest.fixture
def review():
    review = review_of(MACRO, MICRO, ITC, RIGHT_MICRO, name=NAME)
    review.verdicts.judge(at(review, MACRO), "tumour")
    review.verdicts.set_note(at(review, MACRO), NOTE)
    review.verdicts.judge(at(review, MICRO), "benign", "Histiocytes")
    review.verdicts.judge(at(review, ITC), "immunostain")
    return review


def on_disk(path, *places, seed=0):
    its_slide = open_slide(write_tiff(path, pixels(seed), MPP))
    maps = [scanned(its_slide, *places), scanned(its_slide, by=model("anomaly")), checked(its_slide)]
    for each in maps:
        store_map(each)
    return SlideReview(its_slide, maps)


def test_the_table_holds_every_finding_with_text_as_text(review, tmp_path):
    review.set_criteria("detector", Criteria(0.5, min_size_mm=1))
    rows = table(*export(review, tmp_path / "a.CSV"))
    assert [row["status"] for row in rows] == ["tumour", "unreviewed", "benign", "needs immunostain"]
    first = rows[0]
    assert (first["slide"], first["note"], first["reviewer"]) == (f"'{NAME}", f"'{NOTE}", "Dr Ås")
    assert (first["size_class"], first["node"]) == ("macro", "Node 1")
    assert (int(first["x"]), int(first["y"])) == pytest.approx((MACRO[0] / MPP, MACRO[1] / MPP), abs=2)


def test_no_cell_can_become_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["a"], [["+1"], [" \t-2"], ["x;=1"], ["x\n=1"], ["a-b"], [-2.5]])
    assert [row["a"] for row in table(tmp_path / "a.csv")] == ["'+1", "' \t-2", "x;'=1", "x\n'=1", "a-b", "-2.5"]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"a\r\n")


def test_geojson_has_the_classes_and_measurements_that_qupath_reads(review, tmp_path):
    features = json.loads(export(review, tmp_path / "a.geojson")[0].read_bytes())["features"]
    properties = [feature["properties"] for feature in features]
    assert [each["classification"]["name"] for each in properties] == [
        *("Tumor", "Unreviewed detector", "Benign", "Needs immunostain")
    ]
    assert properties[0]["measurements"]["Greatest dimension mm"] == pytest.approx(2.1, abs=0.003)
    assert (properties[0]["objectType"], properties[0]["metadata"]["Note"]) == ("annotation", NOTE)


def test_asap_xml_lists_every_group_and_numbers_its_points(review, tmp_path):
    root = ElementTree.parse(*export(review, tmp_path / "a.xml")).getroot()
    annotations = root.findall("Annotations/Annotation")
    assert {each.get("PartOfGroup") for each in annotations} == {each.get("Name") for each in root.iter("Group")}
    assert annotations[0].get("Name").endswith(NOTE.replace("\x07", " "))
    orders = [int(each.get("Order")) for each in annotations[0].iter("Coordinate")]
    assert orders == list(range(len(orders)))


@pytest.mark.parametrize(("suffix", "shift_px"), [(".geojson", (100, 40)), (".xml", (0, 0))])
def test_annotations_round_trip_with_holes_islands_and_a_bounds_offset(tmp_path, suffix, shift_px):
    its_slide = slide()
    its_slide.bounds_offset_px = (100, 40)
    rings = np.minimum(discs(MACRO, (5000, 2400, 1200)), 1 - discs((*MACRO[:2], 1000), (5000, 2400, 600)))
    values = np.maximum(rings, discs((*MACRO[:2], 300), (5000, 2400, 200)))
    review = SlideReview(its_slide, [scanned(its_slide, values=values)])
    review.verdicts.judge(review.state.items[1], "benign")
    finish(review)
    tumour_px = review.info.to_px(shapely.union_all([each.outline for each in review.state.deposits]))

    (path,) = export(review, tmp_path / f"a{suffix}")

    assert len(review.state.deposits) == 3
    assert read_annotations(path, (100, 40)).tumour().symmetric_difference(tumour_px).area < 1e-3 * tumour_px.area
    as_stored = read_annotations(path).tumour()
    assert np.subtract(tumour_px.bounds[:2], as_stored.bounds[:2]) == pytest.approx(shift_px, abs=0.02)


@pytest.mark.parametrize("suffix", [".geojson", ".xml"])
def test_unreviewed_findings_never_pass_for_truth(tmp_path, suffix):
    annotations = read_annotations(*export(review_of(MICRO), tmp_path / f"a{suffix}"))
    with pytest.raises(UnknownGroupsError, match="Unreviewed detector"):
        annotations.tumour()


def test_touching_outlines_carry_their_deposits_class_to_qupath(tmp_path):
    review = finish(review_of((1100, 2400, 1200)))
    review.verdicts.draw(disc(2200, 2400, 1100))
    features = json.loads(export(review, tmp_path / "a.geojson")[0].read_bytes())["features"]
    assert [each["properties"]["metadata"]["Size class"] for each in features[:2]] == ["Macrometastasis"] * 2


@pytest.mark.parametrize("suffix", [".geojson", ".xml"])
def test_tissue_that_was_not_scored_is_outlined(tmp_path, suffix):
    its_slide, values = slide(), discs()
    values[140:160, 100:120] = np.nan
    review = SlideReview(its_slide, [scanned(its_slide, values=values, where=np.indices(GRID.shape)[1] < 200)])
    shapes = read_annotations(*export(review, tmp_path / f"a{suffix}")).shapes
    assert {each.group for each in shapes} == {"Not scored"}
    expected = shapely.box(200, 280, 240, 320) | shapely.box(400, 0, 800, 600)
    assert shapely.union_all([each.geometry for each in shapes]).symmetric_difference(expected).area < 10


def test_an_unscanned_slide_of_a_case_does_not_pass_for_a_negative_one(tmp_path):
    negative = finish(review_of())
    case = case_of(negative, SlideReview(slide(seed=1, name="forgotten.svs")))
    (row,) = table(*export(case, tmp_path / "a.csv"))
    assert (row["slide"], row["status"], "has not scanned" in row["note"]) == ("forgotten.svs", "not scored", True)
    assert read_annotations(export(case, tmp_path / "a.xml")[1]).groups == ("Not scored",)
    assert "Slide forgotten.svs: The detector has not scanned" in text_of(*export(negative, tmp_path / "a.html"))


def test_a_closed_slide_exports_as_it_did_while_open(tmp_path):
    review = on_disk(tmp_path / "node.tif", MACRO, MICRO, RIGHT_MICRO)
    with review.slide:
        review.verdicts.judge(at(review, RIGHT_MICRO), "tumour")
        assert review.state.deposits[0].shares[0].section.title == "Node 2"
        case = case_of(review)
        while_open = table(*export(case, tmp_path / "a.csv"))
    (tmp_path / "node.tif").unlink()
    assert table(*export(Case.named("S24-17"), tmp_path / "a.csv")) == while_open
    assert export(Case.named("S24-17"), tmp_path / "a.ome.tif")[0].exists()


def test_a_verdict_that_is_given_while_the_report_is_written_stays_out_of_it(tmp_path, monkeypatch):
    review = finish(review_of(MACRO), "benign")
    Case.of(review).align()  # which reads a thumbnail too, before the report is begun
    thumbnail = review.slide.thumbnail

    def thumbnail_while_the_user_works(side_px):
        review.verdicts.judge(review.state.items[0], "tumour")
        return thumbnail(side_px)

    monkeypatch.setattr(review.slide, "thumbnail", thumbnail_while_the_user_works)
    text = text_of(*export(review, tmp_path / "a.html", audit=True))
    assert "pN0" in text and "Confirmed deposits none" in text and review.state.deposits


def test_the_heatmap_keeps_its_scale_and_its_gaps(tmp_path):
    its_slide, values = slide(), discs(MACRO)
    values[:10] = np.nan
    review = SlideReview(its_slide, [scanned(its_slide, by=model("anomaly")), scanned(its_slide, values=values)])
    with tifffile.TiffFile(*export(review, tmp_path / "a.ome.tif")) as tiff:
        assert [series.name for series in tiff.series] == ["detector", "anomaly"]
        np.testing.assert_array_equal(tiff.series[0].asarray(), values)
        assert f'PhysicalSizeX="{GRID.cell_um}"' in tiff.ome_metadata


def test_the_report_tells_what_is_confirmed_and_what_is_open(review, tmp_path):
    Case.of(review).set_procedure(extranodal_extension=True)
    review.verdicts.accept_size(at(review, MACRO))
    (path,) = export(review, tmp_path / "a.html", audit=True)
    text, page = text_of(path), path.read_text(encoding="utf-8")
    for expected in (
        *(
            "at least pN1a",
            "AJCC 8th edition",
            "level I and II axillary",
            "Nodes examined 0 of 2",
            "Nodes with macrometastases 1",
        ),
        *("Extranodal extension present", "1 finding to review", "1 finding waiting for an immunostain"),
        *(
            "Macrometastasis, 2.10 mm",
            "1 as histiocytes",
            "test detector",
            "Tumour probability over 0.5",
            "{{ 7 * 7 }}",
        ),
    ):
        assert expected in text
    assert "No tumour" not in text and "<script" not in page and "<img src=x" not in page
    sources = re.findall(r'<img [^>]*src="([^"]*)"', page)
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(each.removeprefix("data:image/jpeg;base64,")))) for each in sources
    ]
    assert len(pictures) == 3


def test_the_report_says_how_each_deposit_was_counted_and_measured(tmp_path):
    review = finish(review_of(MICRO, ITC, (4000, 400, 300), (6000, 400, 250)))
    review.verdicts.merge([at(review, MICRO), at(review, ITC)], contiguous=True)
    review.verdicts.place(at(review, (4000, 400)), "vessel")
    review.verdicts.place(at(review, (6000, 400)), "nodule")
    Case.of(review).set_procedure(prior_treatment=True)
    text = text_of(*export(review, tmp_path / "a.html"))
    for expected in (
        *("ypN1mi", "Nodes examined 3 ", "Nodes with micrometastases 2", "away from the nodes present"),
        *("measured across the gap", "fibrosis between foci does not count", "Nodule (finding 3) Micrometastasis"),
    ):
        assert expected in text
    assert [row["place"] for row in table(*export(review, tmp_path / "a.csv"))] == ["node", "vessel", "nodule"]


def test_the_report_names_unreadable_and_unscanned_tissue(tmp_path):
    its_slide, values = slide(), discs()
    values[140:160, 100:120] = np.nan
    review = finish(SlideReview(its_slide, [scanned(its_slide, values=values, where=np.indices(GRID.shape)[1] < 200)]))
    text = text_of(*export(review, tmp_path / "a.html"))
    assert "could not be read: 0.10 mm²" in text and "has not been scanned: 15.36 mm²" in text
    assert "not staged, 1 open" in text
    review.nodes.mark_examined_elsewhere(review.state.sections[0])
    text = text_of(*export(review, tmp_path / "a.html"))
    assert "pN0 ; not seen by the models: 100% of Node 2 (not scanned)" in text
    assert "states that 0.10 mm² of unreadable tissue was examined elsewhere" in text


def test_a_case_exports_from_closed_slides_and_names_one_that_has_moved(tmp_path):
    for seed, places in enumerate(([], [MICRO])):
        review = finish(on_disk(tmp_path / f"level {seed}.tif", *places, seed=seed))
        case_of(review)
        review.slide.close()

    case = Case.named("S24-17")
    text = text_of(*export(case, tmp_path / "case.html", audit=True))
    assert "pN1mi" in text and text.count("Fingerprint") == 2
    negative_slide = text_of(*export(case.reviews[0], tmp_path / "slide.html", audit=True))
    assert "pN1mi" in negative_slide and negative_slide.count("Fingerprint") == 1

    (tmp_path / "level 1.tif").rename(tmp_path / "archived.tif")
    assert [path.name for path in export(case, tmp_path / "c.xml")] == ["c-1-level 0.xml", "c-2-level 1.xml"]
    assert [row["slide"] for row in table(*export(case, tmp_path / "c.csv"))] == ["level 1.tif"]
    text = text_of(*export(case, tmp_path / "case.html"))
    assert "pN1mi" in text and "Slide level 1.tif could not be opened, so pictures are missing" in text
    assert tmp_path.name not in text
    with pytest.raises(SlideError, match=r"level 1\.tif is needed"):
        export_patches(case, tmp_path / "patches")


def test_refusals(review, tmp_path):
    with pytest.raises(DataError, match=re.escape(", ".join(EXPORT_FORMATS))):
        export(review, tmp_path / "a.docx")
    with pytest.raises(DataError, match="has not been scanned"):
        export(SlideReview(slide(seed=1)), tmp_path / "clean.csv")
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot write"):
        export(review, tmp_path / "file" / "a.csv")
    in_tiff = on_disk(tmp_path / "slide.ome.tif", MICRO)
    with in_tiff.slide, pytest.raises(DataError, match="is the slide itself"):
        export(in_tiff, tmp_path / "slide.ome.tif")


def test_patches_follow_the_verdicts(review, tmp_path):
    def centres_um(name):
        corners = [path.stem.split("_")[1:] for path in (tmp_path / name).iterdir()]
        return (np.array(corners, int).reshape(-1, 2) + 6) * MPP

    counts = export_patches(review, tmp_path)
    for name, (x_um, y_um, diameter_um) in (("tumor", MACRO), ("normal", MICRO)):
        assert 20 < counts[name] == len(centres_um(name)) <= 100
        assert np.hypot(*(centres_um(name) - (x_um, y_um)).T).max() <= diameter_um / 2 + MPP
    path = next((tmp_path / "tumor").iterdir())
    x, y = map(int, path.stem.split("_")[1:])
    np.testing.assert_array_equal(Image.open(path), pixels()[y : y + 12, x : x + 12])

    review.verdicts.judge(at(review, MICRO), "tumour")
    export_patches(review, tmp_path)
    patches = read_patches(tmp_path, "train")
    assert (patches.mpp, patches.side_px, patches.labels.all()) == (MPP, 12, True)
    (tmp_path / "patches.json").write_text('{"mpp": 0.5}', encoding="ascii")
    with pytest.raises(DataError, match="cut another way"):
        export_patches(review, tmp_path)
    with pytest.raises(DataError, match="no tumour or benign verdict"):
        export_patches(review_of(MICRO, seed=1), tmp_path)


def test_an_outline_that_the_readers_size_shows_to_be_mostly_benign_teaches_nothing(review, tmp_path):
    def tumour_patches():
        return export_patches(review, tmp_path)["tumor"]

    review.verdicts.override(at(review, MACRO), "itc")
    assert tumour_patches() == 0
    review.verdicts.override(at(review, MACRO), "micro")
    assert tumour_patches() > 20
    review.verdicts.set_size(at(review, MACRO), 1.8)
    assert tumour_patches() > 20
    review.verdicts.take_size(at(review, MACRO), 0.06, "CK.svs (immunostain)")
    assert tumour_patches() == 0 and not any((tmp_path / "tumor").iterdir())
    review.verdicts.reshape(at(review, MACRO), disc(*MACRO[:2], 60))
    assert tumour_patches() > 0
