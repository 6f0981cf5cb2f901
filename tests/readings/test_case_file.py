import base64
import json
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.readings import Receiving, reading_due
from napari_histo_anomaly.review import SlideReview, open_review, reading_as
from napari_histo_anomaly.slide import open_slide
from tests.doubts import checked
from tests.readings.colleague import conclude, differences, second_reading
from tests.review.bench import MICRO, MPP, RIGHT_MICRO, at, case_of, pixels, review_of, scanned
from tests.slides import write_svs


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """Inside it, the data folder is another computer's."""

    @contextmanager
    def computer(name="other"):
        with monkeypatch.context() as patch:
            patch.setenv("HISTO_ANOMALY_HOME", str(tmp_path / name))
            yield tmp_path / name

    return computer


@pytest.fixture
def sent(tmp_path):
    """A case of one real file, its first reading, and the file that asks about it."""
    (folder := tmp_path / "Müller, Erika").mkdir()
    with open_slide(write_svs(folder / "A1.svs", pixels(), MPP)) as slide:
        first = SlideReview(slide, [scanned(slide, MICRO, RIGHT_MICRO), checked(slide)], reviewer="Dr Ås")
        case = case_of(conclude(first, [MICRO]))
        with reading_as("Dr Ås"):
            export(case, tmp_path / "q.histocase", question="And the right node?")
        yield case, first, tmp_path / "q.histocase"


def rewritten(path, change=lambda contents, slide: None, extra=(), compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        contents = json.loads(archive.read("case.json"))
    (slide,) = contents["slides"]
    change(contents, contents["slides"][slide])
    with zipfile.ZipFile(path := path.with_name("changed.histocase"), "w", compression) as archive:
        archive.writestr("case.json", json.dumps(contents))
        for name in extra:
            archive.writestr(name.format(slide), bytes(100_000))
    return path


def only(records):
    return next(iter(records.values()))


def test_a_question_travels_and_two_answers_come_back_without_overwriting_anything(sent, elsewhere, tmp_path, command):
    case, first, question = sent
    with zipfile.ZipFile(question) as archive:
        assert archive.namelist() == ["case.json"]
        text = archive.read("case.json").decode()
    assert not any(each in text for each in ("Erika", tmp_path.name, "Donn", "Aperio"))

    for name, tumour in (("Dr Li", [MICRO, RIGHT_MICRO]), ("Dr Bell", [MICRO])):
        with elsewhere(name):
            assert "Nothing was stored" in command("cases", "add", question) and not Case.named("S24-17").key
            assert "Dr Ås asks: And the right node?" in command("cases", "add", question, "--yes")
            assert "pN" not in command("cases", "list") and "already" in command("cases", "add", question, "--yes")
            copy = Case.named("S24-17")
            assert copy.summary().result == "pN1mi; 1 of 2 nodes positive"
            with reading_as(name):
                assert reading_due(copy).question == "And the right node?"
            with second_reading(copy, first, name) as second:
                conclude(second, tumour)
            command("export", "--case", "S24-17", "--to", tmp_path / f"{name}.histocase")

    first.verdicts.set_note(at(first, MICRO), "Written after it was sent")
    (key,) = place_slides([replace(each, case="S24-18") for each in case.placements], may_move=True).keys
    case = Case.with_key(key, [first])
    for name in ("Dr Li", "Dr Bell", "Dr Li"):
        Receiving(tmp_path / f"{name}.histocase").store()
    assert sorted(each.reader for each in case.readings.all) == ["Dr Bell", "Dr Li"]
    assert differences(case) == [("Finding 1", "benign", "tumour, 0.50 mm")]
    assert at(first, MICRO).note == "Written after it was sent" and not Case.named("S24-17").key


def test_verdicts_changed_on_the_other_computer_come_back_as_a_reading(sent, elsewhere, tmp_path):
    case, first, question = sent
    with elsewhere(), reading_as("Dr Li"):
        Receiving(question).store()
        review = SlideReview(first.slide, first.maps.values())
        review.verdicts.judge(at(review, MICRO), "benign")
        export(review, tmp_path / "back.histocase")
    for _ in range(2):
        Receiving(tmp_path / "back.histocase").store()
    assert [each.manner for each in case.readings.all] == ["not blind"] and at(first, MICRO).call == "tumour"
    assert differences(case) == [("Finding 2", "tumour, 0.40 mm", "benign")]


def test_slides_travel_on_request_and_another_patient_with_that_accession_stays_apart(
    sent, elsewhere, tmp_path, command
):
    assert "label images" in command("export", "--case", "S24-17", "--to", tmp_path / "all.histocase", "--with-slides")
    with elsewhere() as home:
        case_of(review_of(seed=5))
        case = Case.with_key(Receiving(tmp_path / "all.histocase").store().key)
        assert (case.accession, len(Case.named("S24-17").record.slides)) == ("S24-17 (received)", 1)
        assert case.placements[0].path.is_relative_to(home)
        with open_slide(case.placements[0].path) as slide:
            assert sorted(item.call for item in open_review(slide).state.items) == ["benign", "tumour"]


def test_a_series_travels_without_the_other_series_in_its_folder(shared, elsewhere, tmp_path):
    (folder := tmp_path / "archive").mkdir()
    for file in [*(shared / "formats/dicom-series").iterdir(), shared / "formats/dicom-29um.dcm"]:
        (folder / file.name).write_bytes(file.read_bytes())
    place_slides([Placement(case="D-1", path=folder / "dicom-29um.dcm")])
    export(Case.named("D-1"), tmp_path / "d.histocase", with_slides=True)
    with elsewhere() as home:
        Receiving(tmp_path / "d.histocase").store()
        assert [each.name for each in home.rglob("*.dcm")] == ["dicom-29um.dcm"]


BOMB = base64.urlsafe_b64encode(zlib.compress(bytes(30_000_000))).decode()


def test_a_hostile_file_is_refused_and_stores_nothing(sent, elsewhere, tmp_path):
    question = sent[2]
    files = [
        *(
            {"extra": [name]}
            for name in ("../out", "/out", "slides/{}/../../out", "slides/{}/a\\..\\b", "slides/{}/NUL")
        ),
        {"extra": ["slides/{}/A1.svs"], "compression": zipfile.ZIP_DEFLATED},
        {"change": lambda contents, _: contents["readings"][0].update(key="../../verdicts")},
        {"change": lambda contents, _: contents["slides"].update({"readers": {}})},
        {"change": lambda _, slide: slide.update(signing={"": {}})},
        {"change": lambda _, slide: only(slide["sightings"]).update(steps=BOMB)},
        {"change": lambda _, slide: only(slide["sightings"])["grid"].update(rows=10**6, cols=10**6)},
        {"change": lambda _, slide: only(slide["sightings"])["grid"].update(rows=7)},
        {"change": lambda _, slide: only(slide["verdict"]).update(outline="POINT (1e300 0)")},
        {"change": lambda _, slide: only(slide["verdict"]).update(outline="GEOMETRYCOLLECTION (" * 10**5)},
    ]
    with elsewhere() as home:
        for how in files:
            with pytest.raises(DataError, match="was not opened"):
                Receiving(rewritten(question, **how))
        with pytest.raises(DataError, match="newer release"):
            Receiving(rewritten(question, lambda contents, _: contents.update(format_version=2)))
        assert not [each for each in home.rglob("*") if each.is_file()] and not (tmp_path / "out").exists()

        def point_away(contents, slide):
            contents["case"]["parts"][0]["blocks"][0]["slides"][0]["path"] = "https://127.0.0.1/x/../A1.svs"
            only(slide["settings"]).update(models={"detector": "//server/share/model.json"})

        case = Case.with_key(Receiving(rewritten(question, point_away)).store().key)
        assert (
            case.placements[0].path == tmp_path / "A1.svs" and b"server" not in (home / "verdicts.sqlite").read_bytes()
        )


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_file_is_refused_or_is_whole(sent, place, is_cut):
    data, path = bytearray(sent[2].read_bytes()), sent[2].with_name("damaged.histocase")
    data[int(place * len(data))] ^= 0x55
    path.write_bytes(data[: int(place * len(data))] if is_cut else data)
    try:
        text = Receiving(path).text
    except DataError:
        return
    assert not is_cut and text == Receiving(sent[2]).text
