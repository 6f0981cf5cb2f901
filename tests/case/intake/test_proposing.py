import shutil
import time
from dataclasses import replace

import pydicom
import pytest

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.intake import NamePattern, arrivals, keep_pattern, propose, watch
from napari_histo_anomaly.case.listing import list_cases
from napari_histo_anomaly.errors import HistoError
from tests.case.intake.folders import add, pixels, places, write
from tests.slides import write_dicom


def slides_of(accession):
    return [each.path.name for each in Case.named(accession).placements]


def test_a_days_folder_gives_a_case_for_each_accession_and_stores_nothing(tmp_path):
    names = "S24-101_A1_L2_HE.tif", "S24-101_A10_L1.tif", "S24-101_A2_CK_ctrl.tif", "S24-102_A1.tif", "odd.tif"

    proposal = propose([write(tmp_path, *names)])

    assert [*places(proposal).values()] == [
        *("odd", "S24-101|A|A1|2|H&E", "S24-101|A|A2||Keratin", "S24-101|A|A10|1", "S24-102|A|A1")
    ]
    assert [each.placement.role for each in proposal.slides if each.warning] == ["node", "control"]
    assert (proposal.text, list_cases()) == ("5 slides in 3 cases", [])


def test_one_slide_brings_along_the_others_of_its_accession(tmp_path):
    write(tmp_path, "B27-00105 A1-1 HE.tif", "b27_00105 A2-1 HE.tif", "B27-00106 A1-1 HE.tif", "odd.tif", "even.tif")

    assert propose([tmp_path / "B27-00105 A1-1 HE.tif"]).text == "2 slides in 1 case"
    assert propose([tmp_path / "odd.tif"]).text == "1 slide in 1 case"


def test_the_kept_pattern_is_used(tmp_path):
    keep_pattern(NamePattern("{block}+{case}"))

    assert places(propose([write(tmp_path, "2+Anna.tif")])) == {"2+Anna.tif": "Anna||2"}


def test_the_same_slide_under_two_paths_is_one_slide(tmp_path):
    write(tmp_path, "S24-101_A1.tif")
    for name in ("S24-101_A1 (1).tif", "S24-102_A1 x.tif"):
        shutil.copy(tmp_path / "S24-101_A1.tif", tmp_path / name)

    proposal = propose([tmp_path])

    assert (places(proposal), len(proposal.notes)) == ({"S24-101_A1.tif": "S24-101|A|A1"}, 2)
    assert "S24-102_A1 x.tif" in proposal.slides[0].warning


def test_a_placed_slide_keeps_its_place_whatever_it_is_called_later(tmp_path):
    add(write(tmp_path, "S24-101_A1.tif"))
    assert not propose([tmp_path]).changes

    (tmp_path / "S24-101_A1.tif").rename(tmp_path / "S24-999_B2.tif")

    assert places(add(tmp_path)) == {"S24-999_B2.tif": "S24-101|A|A1"}
    assert slides_of("S24-101") == ["S24-999_B2.tif"]


def test_a_later_slide_joins_its_stored_case_and_block(tmp_path):
    (first,) = propose([write(tmp_path / "monday", "S24_101_A1_L1.tif")]).changes
    place_slides([replace(first, case="S24/101", part="Axilla")])

    (later,) = propose([write(tmp_path / "friday", "s24-101 a1 CK.tif")]).slides

    assert later.is_late
    assert (later.placement.case, later.placement.part, later.placement.block) == ("S24/101", "Axilla", "A1")


def test_names_without_an_accession_join_a_stored_case_only_beside_its_slides(tmp_path):
    nodes = write(tmp_path / "nodes", "L1_A1.tif")
    place_slides([replace(each, case="S24-101") for each in propose([nodes]).changes])
    add(write(tmp_path / "a" / "nodes", "L1_A1.tif", "odd.tif"))

    late = write(nodes, "L2_A1.tif") / "L2_A1.tif"
    assert places(propose([late])) == {"L1_A1.tif": "S24-101|A|A1|1", "L2_A1.tif": "S24-101|A|A1|2"}
    assert {*places(propose([write(tmp_path / "b" / "nodes", "L1_A1.tif", "odd.tif")])).values()} == {
        *("nodes (2)|A|A1|1", "odd (2)")
    }
    (nodes / "L1_A1.tif").unlink()  # the folder now serves the next patient
    assert places(propose([nodes])) == {"L2_A1.tif": "nodes (2)|A|A1|2"}


def test_a_file_that_cannot_be_opened_stays_in_its_case_until_it_can(tmp_path):
    (write(tmp_path, "S24-101_A1.tif") / "S24-101_A2.tif").write_bytes(b"")
    assert "empty" in add(tmp_path).slides[1].warning
    assert not propose([tmp_path]).changes

    add(write(tmp_path, "S24-101_A2.tif"))

    assert [each.is_awaited for each in Case.named("S24-101").record.slides] == [False, False]


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_folder_without_slides_is_refused(tmp_path, name):
    with pytest.raises(HistoError, match=r"no slides|no file or folder"):
        propose([tmp_path / name])


def test_slides_that_arrive_in_a_watched_folder_are_proposed_once_they_are_written(tmp_path, monkeypatch):
    first = propose([write(tmp_path, "S24-101_A1.tif", "left out.tif")])
    place_slides(first.changes[1:])
    watch(first)
    write(tmp_path, "S24-101_A1_CK.tif", "S24-102_A1.tif")
    assert not arrivals().slides

    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    came = arrivals()

    assert [(each.placement.case, each.is_late) for each in came.slides] == [("S24-101", True), ("S24-102", False)]
    watch(came)
    assert not arrivals().slides


def dicom(folder, **attributes):
    write_dicom(folder, pixels(folder), downsamples=(1,), tile=32)
    header = pydicom.dcmread(folder / "level-0.dcm")
    header.update({"PatientName": "Roe^Jane", "PatientID": "P24-55555", **attributes})
    header.save_as(folder / "level-0.dcm")


def dataset(**attributes):
    made = pydicom.Dataset()
    made.update(attributes)
    return made


def step(*items):
    content = [
        dataset(ConceptNameCodeSequence=[dataset(CodeValue=code)], ConceptCodeSequence=[dataset(CodeMeaning=text)])
        if len(code) > 6
        else dataset(ConceptNameCodeSequence=[dataset(CodeValue=code)], TextValue=text)
        for code, text in items
    ]
    return dataset(SpecimenPreparationStepContentItemSequence=content)


def test_dicom_gives_the_case_block_stain_and_side_and_nothing_of_the_patient(tmp_path):
    left = dataset(CodeValue="7771000")
    specimen = dataset(
        SpecimenShortDescription="Jane Roe's node",
        PrimaryAnatomicStructureSequence=[
            dataset(CodeMeaning="Axilla", PrimaryAnatomicStructureModifierSequence=[left])
        ],
        SpecimenPreparationSequence=[
            step(("121041", "S24-101 B 2"), ("111705", "S24-101 B"), ("430863003", "Paraffin wax")),
            step(("424361007", "hematoxylin stain"), ("424361007", "anti-cytokeratin AE1/AE3")),
        ],
    )
    dicom(tmp_path / "a", AccessionNumber="S24-101", ContainerIdentifier="77", SpecimenDescriptionSequence=[specimen])
    dicom(tmp_path / "b", ContainerIdentifier="S24-101-A-1-3")
    dicom(tmp_path / "c")

    proposal = propose([tmp_path])

    assert places(proposal) == {"a": "S24-101|B|B2||AE1/AE3", "b": "S24-101|A|A1|3", "c": "c"}
    assert (proposal.changes[2].site, proposal.changes[2].side) == ("Axilla", "left")
    assert "Roe" not in repr(proposal)


@pytest.mark.parametrize(
    ("accession", "names"),
    [("123456789", "ab"), ("Unknown", "ab"), ("00000", "ab"), ("R4711", ["S24-101_A1", "S24-102_A1"])],
)
def test_a_converters_filler_joins_no_slides(tmp_path, accession, names):
    for name in names:
        dicom(tmp_path / name, AccessionNumber=accession, ContainerIdentifier="CI_12345")

    assert propose([tmp_path]).text == "2 slides in 2 cases"


def test_slides_of_two_patients_are_never_one_case(tmp_path):
    for name, patient in zip("abc", ("P-1", "P-2", "P-1"), strict=True):
        dicom(tmp_path / name, AccessionNumber="S24-101", ContainerIdentifier=f"S24-101-{name}-1", PatientID=patient)
    slides = {each.placement.path.name: each for each in propose([tmp_path]).slides}
    assert [slides[name].placement.case for name in "abc"] == ["S24-101", "S24-101 (2)", "S24-101"]
    assert all("several patients" in each.warning for each in slides.values())


def test_a_real_header_is_read(shared):
    assert places(propose([shared / "formats" / "dicom-jpegls.dcm"])) == {"dicom-jpegls.dcm": "S19-1|A|A1|1|H&E"}
