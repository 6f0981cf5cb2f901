import pytest

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.case.intake import is_case_table, propose
from napari_histo_anomaly.errors import DataError
from tests.case.intake.folders import add, places, write


def table(folder, *lines, name="lis.csv"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text("\n".join(lines), encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    "lines",
    [
        ("case,part,block,level,stain,slide", "S24-1,A,A1,2,H&E,scans/x 1.tif"),
        (
            "Export of 1 March",
            "",
            "Accession No.;Part;Cassette;Level;Stain Name;File Name",
            "S24-1;A;1,0;L2;HE;X 1.TIF",
        ),
        ("CaseID\tBlockID\tStain\tSlide\tImage", "S24-1\tS24-1-A1\tH&E level 2\t7\tx_1", "Total\t\t\t\t"),
        ("Accession #,Block,Level,Stain,Slide ID", r"S24-1,A1,2.0,Hematoxylin and eosin,D:\old\scans\x 1.svs"),
    ],
)
def test_a_table_is_read_as_laboratories_write_it(tmp_path, lines):
    path = table(write(tmp_path, "scans/x 1.tif"), *lines)

    assert is_case_table(path)
    assert places(propose([path])) == places(propose([tmp_path])) == {"x 1.tif": "S24-1|A|A1|2|H&E"}


def test_a_table_states_what_no_name_does(tmp_path):
    header = "case,block,slide,Laterality,Sentinel?,Site,Gross description,Role,Scheme"
    path = table(tmp_path / "lis", header, "C1,A1,a,Lt,Y,Axilla,three nodes,,Colon", "C1,B1,b,,no,,,Not a node,")

    add(path, write(tmp_path / "scans", "a.tif", "b.tif"))

    a, b = Case.named("C1").placements
    assert (a.side, a.sentinel, a.site, a.gross, a.scheme) == ("left", True, "Axilla", "three nodes", "colorectal")
    assert (b.sentinel, b.role) == (False, "not a node")


def test_only_a_table_that_is_named_moves_a_placed_slide_and_says_so_first(tmp_path):
    add(write(tmp_path, "S24-101_A1_L1.tif", "S24-101_A2_L1.tif"))
    path = table(tmp_path, "case,level,slide", "S24-102,,S24-101_A1_L1", "S24-101,3,S24-101_A2_L1")

    assert not propose([tmp_path]).changes
    assert [each.remark for each in propose([path]).slides] == ["Its level was 1.", "Moves out of case S24-101."]
    assert len(Case.named("S24-101").placements) == 2


def test_a_name_that_recurs_means_the_slide_in_that_cases_folder(tmp_path):
    write(tmp_path, "S24-101/L1.tif", "S24-102/L1.tif")

    proposal = propose([table(tmp_path, "case,slide", "S24-102,L1", "S24-101,L1", "S24-103,L1")])

    assert [each.path.parent.name for each in proposal.changes] == ["S24-101", "S24-102", tmp_path.name]


def test_a_table_in_the_folder_gives_only_that_folders_cases_or_says_why_not(tmp_path):
    table(write(tmp_path, "a.tif"), "case,slide", "C1,a", "C1,b", "C2,c")
    (tmp_path / "lis.xlsx").write_bytes(b"PK\x03\x04\xff")

    proposal = propose([tmp_path])

    assert places(proposal) == {"a.tif": "C1", "b": "C1"}
    assert "lis.xlsx was not used" in proposal.notes[0]


@pytest.mark.parametrize("blank", ["", "-", "N/A", "unknown", "#REF!"])
def test_rows_without_a_case_are_not_joined(tmp_path, blank):
    path = table(write(tmp_path, "a.tif", "b.tif"), "case,block,slide", f"{blank},{blank},a", f"{blank},{blank},b")

    assert places(propose([path])) == {"a.tif": "a", "b.tif": "b"}


def test_a_slide_that_has_not_come_yet_is_awaited(tmp_path):
    add(table(write(tmp_path, "a.tif"), "case,block,slide", "C1,A1,a", "C1,A2,b"))
    assert [each.is_awaited for each in Case.named("C1").record.slides] == [False, True]

    add(write(tmp_path, "b - 2024-03-01 10.22.33.tif"))

    assert [(block.name, slide.is_awaited) for _, block, slide in Case.named("C1").record.places()] == [
        *(("A1", False), ("A2", False))
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("patient,slide", "C1,a"), "no header row"),
        (("case,slide", "C1,z"), "None of the slides"),
        (("case,slide", "C1,a", "C2,a.tif"), "Line 2 .* Line 3 .* two cases"),
        (("case,slide", "C1,b"), "Line 2 .* Write its folder"),
        (("case,slide,side", "C1,a,up"), 'Line 2 .* "up" .* left or right'),
        (("case,slide", "2.40123E+11,a"), "Line 2 .* spreadsheet"),
        (("case,block,slide", "C1,02-Jan,a"), "Line 2 .* spreadsheet"),
    ],
)
def test_a_table_that_is_unclear_names_the_cause(tmp_path, lines, cause):
    with pytest.raises(DataError, match=cause):
        propose([table(write(tmp_path, "a.tif", "x/b.tif", "y/b.tif"), *lines)])


@pytest.mark.parametrize(
    ("name", "cells", "place"),
    [
        ("S24-101_A1_L2_HE", ",a1", "A|A1|2|H&E"),
        ("S24-101_A1_L2_HE", "a,1", "A|A1|2|H&E"),
        ("S24-101_A1_L2_HE", ",s24-101-a1", "A|A1|2|H&E"),
        ("S24-101_A1_L2_HE", ",a-01", "A|A-01|2|H&E"),
        ("S24-101_A1_L2_HE", ",b1", "B|B1||H&E"),
        ("x", "ii,3", "II|II-3"),
        ("x", "A,Fat", "A|Fat"),
    ],
)
def test_a_block_is_the_same_however_it_is_spelt(tmp_path, name, cells, place):
    path = table(write(tmp_path, f"{name}.tif"), "case,part,block,slide", f"S24-101,{cells},{name}")

    assert places(propose([path])) == {f"{name}.tif": f"S24-101|{place}"}


def test_a_block_that_was_stored_in_small_letters_is_left_as_it_is(tmp_path):
    place_slides([Placement(case="C1", part="a", block="a1", path=write(tmp_path, "x.tif") / "x.tif", gross="fat")])

    assert not propose([table(tmp_path, "case,part,block,slide", "C1,a,a1,x")]).changes


@pytest.mark.parametrize(
    ("heading", "organs", "scheme", "is_doubtful"),
    [
        ("Organ", ("Colon", "COLON"), "colorectal", False),
        ("Primary Site", ("Sigmoid colon", "Lymph node"), "colorectal", False),
        ("TUMOR SITE", ("Colon, ascending", "N/A"), "colorectal", False),
        ("Organ", ("Mamma links", "Sentinel lymph node, left axilla"), "breast", False),
        ("Cancer type", ("Gastric adenocarcinoma", ""), "stomach", False),
        ("Organ;Tumour type", ("Skin;Malignant melanoma", ""), "melanoma", False),
        ("Organ", ("", "-"), "breast", False),
        ("Organ", ("Lymph node", "lymph nodes"), "breast", True),
        ("Organ", ("Rectum", "Liver"), "colorectal", True),
        ("Organ", ("Lung", "Lymph node"), "other", True),
        ("Organ", ("Skin", ""), "other", True),
        ("Organ", ("Left gastric lymph node", ""), "other", True),
        ("Organ;Tumour type", ("Colon;Lymphoma", ""), "other", True),
        ("Organ", ("Colon", "Stomach"), "other", True),
        ("Organ;Scheme", ("Skin;melanoma", "Skin;"), "melanoma", False),
        ("Organ;Scheme", ("Colon;other", "Colon;"), "other", True),
    ],
)
def test_the_organ_gives_a_new_case_its_scheme_or_a_warning(tmp_path, heading, organs, scheme, is_doubtful):
    rows = (f"C1;{name};{organ}" for name, organ in zip("ab", organs, strict=True))

    proposal = add(table(write(tmp_path, "a.tif", "b.tif"), f"Accession;File name;{heading}", *rows))

    assert Case.named("C1").record.procedure.scheme == scheme
    assert (["Check the scheme" in each.warning for each in proposal.slides], proposal.notes) == ([is_doubtful] * 2, ())


@pytest.mark.parametrize(("organ", "is_doubtful"), [("Colon", True), ("Skin", False), ("Lymph node", False)])
def test_the_organ_never_changes_a_stored_scheme(tmp_path, organ, is_doubtful):
    add(table(write(tmp_path, "a.tif"), "case,slide,scheme", "C1,a,melanoma"))

    proposal = add(table(write(tmp_path, "b.tif"), "case,slide,organ", f"C1,a,{organ}", f"C1,b,{organ}"))

    assert [each.scheme for each in Case.named("C1").placements] == ["melanoma"] * 2
    assert [bool(each.warning) for each in proposal.slides] == [is_doubtful] * 2
