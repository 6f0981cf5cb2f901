"""The tables, row by row, against the definitions that docs/reference/review/staging.md cites."""

import pytest

from napari_histo_anomaly.case import stage
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.schemes import SCHEMES, Procedure, scheme_named


def category(scheme, positive, size="micro", **stated):
    return stage([size] * positive + [None], Procedure(scheme=scheme, **stated)).category


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("colorectal", {0: "pN0", 1: "pN1a", 2: "pN1b", 3: "pN1b", 4: "pN2a", 6: "pN2a", 7: "pN2b"}),
        ("stomach", {0: "pN0", 1: "pN1", 2: "pN1", 3: "pN2", 6: "pN2", 7: "pN3a", 15: "pN3a", 16: "pN3b"}),
    ],
)
def test_the_gut_is_staged_by_the_number_of_positive_nodes(scheme, expected):
    for size in ("micro", "macro"):
        assert {number: category(scheme, number, size) for number in expected} == expected
    assert category(scheme, 9, "itc") == "pN0(i+)"


def test_tumour_deposits_change_only_a_colon_without_positive_nodes():
    found = [category("colorectal", *nodes, tumour_deposits=True) for nodes in ((0,), (2, "itc"), (1,), (4,))]
    assert found == ["pN1c", "pN1c", "pN1a", "pN2a"]
    assert category("stomach", 0, tumour_deposits=True) == "pN0"


@pytest.mark.parametrize(
    ("present", "by_number"),
    [
        ((), "0 1a 2a 2a 3a"),
        (("clinically_detected",), "0 1b 2b 2b 3b"),
        (("matted",), "0 3b 3b 3b 3b"),
        (("satellites",), "1c 2c 3c 3c 3c"),
        (("satellites", "clinically_detected"), "1c 2c 3c 3c 3c"),
        (("satellites", "matted"), "1c 3c 3c 3c 3c"),
    ],
)
def test_melanoma_counts_any_cell(present, by_number):
    found = [category("melanoma", number, "itc", **dict.fromkeys(present, True)) for number in range(5)]
    assert found == [f"pN{each}" for each in by_number.split()]


def test_what_sizes_on_and_beside_the_boundaries_are_called():
    sizes_mm = 0.199, 0.2, 0.201, 2.0, 2.001
    assert {key: [each.size_code(each.size_class(mm)) for mm in sizes_mm] for key, each in SCHEMES.items()} == {
        "breast": ["itc", "itc", "micro", "micro", "macro"],
        "colorectal": ["itc", *["metastasis"] * 4],
        "stomach": ["itc", "itc", *["metastasis"] * 3],
        "melanoma": ["metastasis"] * 5,
        "other": ["tumour"] * 5,
    }


@pytest.mark.parametrize(
    ("scheme", "sentinel", "nodes", "expected"),
    [
        ("breast", 1, 5, "ypN0(sn)"),
        ("breast", 6, 6, "ypN0"),
        ("melanoma", 7, 7, "ypN0(sn)"),
        ("melanoma", 1, 2, "ypN0"),
    ],
)
def test_prefix_and_suffix(scheme, sentinel, nodes, expected):
    procedure = Procedure(scheme=scheme, prior_treatment=True)
    assert stage([None] * nodes, procedure, sentinel_nodes=sentinel).category == expected


def test_a_scheme_is_found_by_what_a_laboratory_calls_it():
    assert [scheme_named(each) for each in (" COLON", "Gastric", "colon and rectum")] == [
        "colorectal",
        "stomach",
        "colorectal",
    ]
    assert all(scheme_named(each.title) == key for key, each in SCHEMES.items())
    with pytest.raises(DataError, match="colorectal"):
        scheme_named("lung")


def test_joining_keeps_all_that_was_stated():
    one, other = Procedure(matted=False, comment="a"), Procedure(scheme="melanoma", satellites=True, comment="b")
    assert one.joined(other) == Procedure(scheme="melanoma", matted=False, satellites=True, comment="a\nb")
    assert Procedure().joined(Procedure()) == Procedure()
