import base64
import io
import re

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_histo_anomaly.batch import scan_to_folder
from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export, field_picture, report_text
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.review import SlideReview, stored_info
from napari_histo_anomaly.slide import array_slide, open_slide
from tests.exports.reading import text_of
from tests.review import test_stains as stains
from tests.review.bench import ITC, MACRO, MICRO, RIGHT_MICRO, at, case_of, examine, finish, review_of
from tests.slides import on_glass, tissue, write_tiff

COMMENT = "<b>=1+1</b> {{ 7 * 7 }} überprüft"


def pictures_in(path):
    sources = re.findall(r'<img [^>]*src="data:image/jpeg;base64,([^"]*)"', path.read_text(encoding="utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(each))) for each in sources]


def test_all_forms_give_the_same_items(tmp_path):
    review = finish(review_of(MACRO, MICRO, (5000, 2400, 100)))
    review.nodes.set_sentinel(review.state.sections[1], False)
    stated = {"extranodal_extension": True, "extension_mm": 2.1, "treatment_effect": "response", "comment": COMMENT}
    Case.of(review).change_part("", sentinel=True)
    Case.of(review).set_procedure(prior_treatment=True, **stated)

    plain = export(review, tmp_path / "a.txt")[0].read_text(encoding="utf-8")
    pages = [text_of(*export(review, tmp_path / name)) for name in ("a.html", "a.pdf")]

    for line in (
        "ypN1a(sn)\n1 of 2 nodes positive",
        *("Nodes examined: 2", "Sentinel nodes examined: 1", "Nodes with macrometastases: 1"),
        *("Nodes with micrometastases: 0", "Nodes with isolated tumour cells only: 1"),
        "Largest confirmed deposit: 2.10 mm. After treatment, fibrosis between foci does not count towards the size",
        "Extranodal extension: present, 2.1 mm (over 2 mm)",
        "Treatment effect: metastasis with a probable or definite response",
        "Node 1: Macrometastasis, 2.10 mm",
        "Node 2 (not sentinel): Isolated tumour cells, 0.10 mm",
        f"Comment\n{COMMENT}",
    ):
        assert f"\n{line}\n" in plain
        assert all(line.replace(": ", " ", 1).replace("\n", " ") in page for page in pages), line
    assert len(pictures_in(tmp_path / "a.html")) == 4  # two of each node's largest deposit


def test_nodes_are_listed_by_part_and_block_and_each_breast_has_its_own_stage(tmp_path):
    left, right = finish(review_of(MACRO)), finish(review_of(seed=1, name="other.svs"))
    case_of(left, block="A1", site="axilla", side="left", sentinel=True, gross="<b>two nodes")
    case = case_of(right, part="B", block="B1", site="Right axilla", side="right", gross="three nodes")
    assert "Block B1 (3 nodes stated, 2 found)" in report_text(case.summary())
    (step,) = case.summary().steps
    case.answer(case.summary().answers(step)[0])

    lines = [each for each in report_text(case.summary()).splitlines() if not each.startswith(" ")]
    expected = [
        *("Part A: left axilla, sentinel", "Block A1: <b>two nodes", "A1, node 1: Macrometastasis, 2.10 mm"),
        *("A1, node 2: No tumour", "Part B: Right axilla", "Block B1: three nodes", "B1, node 1: No tumour"),
    ]
    assert lines[lines.index(expected[0]) :][:7] == expected
    assert "left: pN1a(sn); right: pN0" in lines
    page = text_of(*export(Case.of(left, [right]), tmp_path / "a.html"))
    assert all(each in page for each in (*expected[:2], "2 nodes counted, where the gross description has 3"))


def test_a_block_without_a_node_says_so_once_it_has_been_read():
    review = review_of(MICRO)
    case_of(review, block="A1")
    while review.state.sections:
        review.nodes.remove(review.state.sections[0])
    assert "None identified" not in report_text(Case.of(review).summary())
    review.verdicts.judge(review.state.items[0], "benign")
    assert "\nLymph nodes: None identified\n" in report_text(Case.of(review).summary())


def test_plain_text_never_passes_an_open_case_for_a_finished_one():
    text = report_text(Case.of(review_of(MICRO)).summary())
    assert "not staged, 3 open" in text and "not finished:\n- 1 finding to review" in text and "No tumour" not in text


def test_minor_findings_are_reported_as_unreviewed():
    review = review_of(MACRO, (2250, 1450, 120))
    review.verdicts.judge(review.state.items[0], "tumour")
    examine(review)
    text = report_text(Case.of(review).summary(), audit=True)
    assert "Not reviewed: 1 finding inside a positive node" in text and "benign" not in text
    assert "On screen: 0% at 2x or more" in text


def test_optional_stain_outside_the_nodes_is_reported_as_that():
    ink = (stains.X < 110) & ((stains.X // 4) % 2 == 0) & ~stains.disc(50, 150, 40)
    its_slide = stains.stain((ink, (0.9, 0.92, 0.93)), (stains.disc(50, 150, 30), stains.DAB))
    review = SlideReview(its_slide, [stains.scanned(its_slide, find_model("immunostain"))])
    text = report_text(Case.of(review).summary(), audit=True)
    assert "Not reviewed: 1 place outside the nodes" in text and "of unfamiliar" not in text


def test_a_changed_verdict_leaves_a_trace_and_a_note_or_a_split_does_not():
    review = finish(review_of(MACRO, MICRO, ITC, RIGHT_MICRO))
    review.verdicts.set_note(at(review, MACRO), "typical")
    review.verdicts.split(at(review, MACRO), [(1900, 1600), (1900, 4000)])
    assert "Changed verdicts" not in report_text(Case.of(review).summary(), audit=True)

    review.verdicts.judge(at(review, RIGHT_MICRO), "benign")
    review.verdicts.withdraw(at(review, ITC))
    changes = re.findall(
        r"Finding (\w+): (\w+) \(Dr Ås, [^)]+\), now ([\w ]+)\.", report_text(Case.of(review).summary(), audit=True)
    )
    assert changes == [("2", "tumour", "benign"), ("4", "tumour", "without a verdict")]


@pytest.mark.parametrize("stated", [{"extension_mm": -1}, {"comment": "x" * 20_001}, {"treatment_effect": "cured"}])
def test_what_cannot_be_stated_is_refused(stated):
    with pytest.raises(DataError, match="was not changed"):
        Case.of(review_of()).set_procedure(**stated)


def test_a_chosen_field_is_in_the_report_until_it_is_removed(tmp_path):
    review = review_of()
    review.pictures.add([(0, 0), (4000, 0), (4000, 2000), (0, 2000)], COMMENT)
    (path,) = export(review_of(), tmp_path / "a.html")
    assert pictures_in(path)[-1].size == (1200, 600) and COMMENT in text_of(path)
    review.pictures.remove(*review.state.pictures)
    assert pictures_in(*export(review, path)) == []


@pytest.mark.parametrize(
    ("order", "red_at"), [((0, 1, 2, 3), (0, 0)), ((3, 0, 1, 2), (0, -1)), ((3, 2, 1, 0), (-1, 0))]
)
def test_a_picture_is_turned_and_flipped_as_the_view_was(order, red_at):
    rgb = np.full((200, 200, 3), 200, np.uint8)
    rgb[:100, :100] = (255, 0, 0)
    corners = np.array([(20, 20), (180, 20), (180, 180), (20, 180)])[list(order)]
    picture = np.asarray(field_picture(array_slide(rgb, 1), shapely.Polygon(corners), width_px=400))
    quarters = picture[100::200, 100::200]
    assert tuple(quarters[red_at]) == (255, 0, 0) and (quarters[..., 1] == 0).sum() == 1
    assert field_picture(array_slide(rgb, 1), shapely.Polygon(corners), "word " * 30, 400).height > 480


@pytest.mark.parametrize(
    ("stated", "given", "text"),
    [
        (0.972, None, "0.972 µm/px."),
        (0.972, 0.972, "0.972 µm/px."),
        (0.972, 1.944, "1.944 µm/px, as given by the reader. The file states 0.972."),
        (None, 1.944, "1.944 µm/px, as given by the reader. The file states no usable pixel size."),
    ],
)
def test_the_appendix_says_when_the_pixel_size_is_the_readers(tmp_path, stated, given, text):
    path = write_tiff(tmp_path / "a.tif", on_glass(tissue(256, 256), 64), mpp=stated)
    result = scan_to_folder(path, tmp_path / "out", mpp=given, only="anomaly")
    with open_slide(path, given) as slide:
        SlideReview(slide).save()
    path.unlink()

    for info in (stored_info(result.slide.fingerprint), result.slide):
        assert f" px at {text} Fingerprint" in report_text(Case.of(SlideReview(info)).summary(), audit=True)
