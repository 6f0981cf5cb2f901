import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.case import Block, Gross, read_gross

A1_TO_A3 = ("A1", "A2", "A3")
MEANINGS = {
    Gross(1): [
        *("one node, bisected", "One lymph node (bisected).", "1 LN", "1LN", "a single node, serially sectioned"),
        *("bisected node", "Lymph node, trisected", "one (1) sentinel node, 1.2 x 0.8 x 0.5 cm, entirely submitted"),
        *("one node in 3 slices", "A2: one node", "one node each in A1-A3", "A1-A3: 1 LN per cassette", "1"),
        *("A1: 3 nodes; A2: one node, bisected", "A1 = three nodes, A2 = one node", "one node with surrounding fat"),
    ],
    Gross(2): ["2 LN, each bisected", "two nodes, differentially inked and bisected", "LN x2", "2x LN", "nodes: 2"],
    Gross(3): ["3 nodes", "three possible lymph nodes", "1 bisected node and 2 whole nodes", "Three  LNs, whole"],
    Gross(4): ["four lymph nodes, 0.3-0.8 cm", "4 LNs up to 12 mm", "4 nodes ranging from 3 mm to 1.1 cm"],
    Gross(0): ["no nodes", "fat", "Fatty tissue only", "No lymph nodes identified", "remaining adipose tissue", "0"],
    Gross(1, A1_TO_A3): [
        *("one node in A1-A3", "A1–A3: one node, trisected", "1 LN (a1-3)", "one node, A1 to A3"),
        *("one node in A1, A2 and A3", "A1-A3 1 node. A4 fat"),
    ],
    Gross(2, A1_TO_A3): ["two nodes in A1-A3"],
    None: [
        *("", "multiple nodes", "2-3 nodes", "3 nodes?", "not one node", "at least 2 nodes", "sentinel node", "node 2"),
        *("half of one node", "one node in B1-B3", "bisected", "tumour", "100 nodes", "twenty-one nodes", "no fat"),
        *("2 of 3 nodes", "one of two nodes", "1/2 node", "1.5 nodes", "fat with possible nodes", "ein Lymphknoten"),
        *("one node, two nodes?", "one node, one node bisected, more", "3 nodes, one node bisected", "2 halves"),
        *("1 x " * 500, "1" * 2000, "1.1x" * 500, "1," * 1000),
    ],
}


@pytest.mark.parametrize("meaning", MEANINGS, ids=str)
def test_gross_descriptions_are_read_as_people_type_them(meaning):
    assert {text: read_gross(text, "A2") for text in MEANINGS[meaning]} == dict.fromkeys(MEANINGS[meaning], meaning)


def test_a_description_that_is_not_understood_is_kept_and_not_used():
    block = Block(name="A1", gross="several nodes")
    assert (block.gross, block.stated) == ("several nodes", None)
    assert Block(name="a01", gross="one node in A1-A2").stated.text == "1 node in A1, A2"


@given(st.lists(st.sampled_from(["one", "3", "node", "LN", "in", "A1", "-", "A3", ",", ";", "x", "(", "and", "."])))
def test_a_word_that_is_not_known_leaves_no_statement(words):
    assert read_gross(" ".join([*words, "unless"]), "A1") is None
