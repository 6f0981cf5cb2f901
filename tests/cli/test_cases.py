import csv
import sys
from pathlib import Path

import pytest

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.case.intake import kept_pattern
from napari_histo_anomaly.case.listing import list_cases
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.slide import open_slide
from tests.case.intake.folders import write


def stored():
    rows = (each for row in list_cases() for each in row.case().placements)
    return sorted(rows, key=lambda each: each.path)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_without_a_terminal_cases_are_stored_only_with_yes(tmp_path, command):
    write(tmp_path, "S24-101_A1_L2_HE.tif", "S24-102_A1.tif")

    printed = command("cases", "add", tmp_path)

    assert ("2 slides in 2 cases" in printed, "--yes" in printed, stored()) == (True, True, [])
    command("cases", "add", tmp_path, "--yes")
    assert "S24-102  1       scanning" in command("cases", "list")
    command("cases", "list", "--to", tmp_path / "cases.csv")
    assert read(tmp_path / "cases.csv")[:2] == [
        ["case", "part", "block", "level", "stain", "slide", "status"],
        ["S24-101", "A", "A1", "2", "H&E", str(tmp_path / "S24-101_A1_L2_HE.tif"), "scanning"],
    ]


@pytest.mark.parametrize("answer", [True, False])
def test_a_terminal_is_asked_and_a_pattern_is_kept_with_its_cases(tmp_path, command, monkeypatch, answer):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda _: answer)

    command("cases", "add", write(tmp_path, "2+Anna.tif"), "--pattern", "{block}+{case}")

    assert ([each.case for each in stored()], bool(kept_pattern().text)) == (["Anna"] * answer, answer)


@pytest.fixture
def listed(tmp_path, command):
    write(tmp_path, "a.tif", "b.tif", "Ö;=c.tif", "d.tif")
    place_slides([
        Placement(case="007", part="1", block="1-2", level="01", path=tmp_path / "a.tif", side="left", sentinel=False),
        Placement(case="240123456789", block="1E1", stain="he", path=tmp_path / "b.tif", role="control"),
        Placement(case="=1+1", part="A", block="1", gross="-two\nnodes", path=tmp_path / "Ö;=c.tif", scheme="stomach"),
        Placement(case="3-12", block="A1", stain="CK7 / p40", path=tmp_path / "d.tif", site="Level 1; low"),
    ])  # fmt: skip
    command("cases", "list", "--to", tmp_path / "cases.csv")
    return tmp_path / "cases.csv"


def test_the_list_reads_back_whole_on_another_computer(listed, command, monkeypatch, tmp_path_factory):
    before = stored()
    assert not any(cell.startswith(("=", "-")) for row in read(listed) for cell in row)
    monkeypatch.setenv("HISTO_ANOMALY_HOME", str(tmp_path_factory.mktemp("other")))

    command("cases", "add", listed, "--yes")

    assert stored() == before


def test_what_a_spreadsheet_makes_of_the_list_changes_nothing_but_what_was_edited(listed, command):
    before = stored()
    shown = {
        "007": "7",
        "1-2": "02-Jan",
        "01": "1",
        "240123456789": "2,40123E+11",
        "1E1": "1,00E+01",
        "3-12": "12. Mrz",
    }
    rows = [[(shown | {"A1": "A2"}).get(cell, cell) for cell in row] for row in read(listed)]
    with listed.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    Path(before[0].path).unlink()

    assert "Stored 1 slide." in command("cases", "add", listed, "--yes")

    assert [new.block for old, new in zip(before, stored(), strict=True) if old != new] == ["A2"]
    assert Case.named("3-12").parts[0].site == "Level 1; low"


def test_the_preview_has_the_scheme_that_each_case_gets_and_the_columns_that_were_not_used(tmp_path, command):
    write(tmp_path, *(f"{name}.tif" for name in ("new", "plain", "first", "late", "loose", "renamed")))
    place_slides([
        Placement(case="C3", path=tmp_path / "first.tif", scheme="stomach"),
        Placement(case="C9", path=tmp_path / "renamed.tif", scheme="other"),
    ])  # fmt: skip
    with open_slide(tmp_path / "loose.tif") as slide:
        Case.of(SlideReview(slide)).set_procedure(scheme="melanoma")
    rows = "C1;new;Colon;Roe", "C2;plain", "C3;late", "C4;loose", "C5;renamed"
    (tmp_path / "t.csv").write_text("\n".join(("Accession;File name;Organ;Patient Name;DOB", *rows)), encoding="utf-8")

    printed = command("cases", "add", tmp_path / "t.csv", "--yes")

    shown = dict(line.split()[:2] for line in printed.splitlines() if line[:1] == "C" and line[1].isdigit())
    assert list(shown.values()) == ["colorectal", "breast", "stomach", "melanoma", "other"]
    assert shown == {each.case: each.scheme for each in stored()}
    assert "These columns of t.csv were not used: patient name, dob." in printed
