from contextlib import closing

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_histo_anomaly as histo
from napari_histo_anomaly.findings import find
from napari_histo_anomaly.scan import open_map, scan_blocks, thorough_seconds
from napari_histo_anomaly.scan.second_look.spacing import covering
from napari_histo_anomaly.slide import array_slide
from tests.looking import TUMOUR, chain_detector, painted
from tests.scanning import cpu, scanned
from tests.slides import write_tiff

MISSED = (120, 60, 40)
"""Tumour to the second look, and nothing to the first pass."""
TISSUE = painted((160, 320, 60, TUMOUR), (480, 320, 90, MISSED), (800, 160, 40, MISSED))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chain_detector(tmp_path_factory.mktemp("model"), outlines=True)


def sizes(slide_map):
    return sorted(round(each.size_mm, 2) for each in find(slide_map))


def test_it_finds_and_measures_what_the_first_pass_missed_in_a_node_or_everywhere(model):
    slide = array_slide(TISSUE, 1.0)
    slide_map, node = scanned(slide, model), shapely.box(320, 0, 640, 640)
    assert len(sizes(slide_map)) == 1 and thorough_seconds(slide, slide_map, cpu(), node) > 0
    list(scan_blocks(slide, [slide_map], cpu(), within=node, thorough=True))
    assert sizes(slide_map) == pytest.approx([0.12, 0.18], abs=0.03) and not slide_map.is_thorough
    assert thorough_seconds(slide, slide_map, cpu(), node) == 0
    list(scan_blocks(slide, [slide_map], cpu(), thorough=True))
    assert sizes(slide_map) == pytest.approx([0.08, 0.12, 0.18], abs=0.03) and open_map(slide, model).is_thorough


def test_what_it_finds_is_outlined_though_the_deposits_around_have_used_up_the_looks(model):
    crowd = [(x, y, 45, TUMOUR) for x in range(100, 1100, 180) for y in range(100, 900, 180)]

    def looks_with(*spot):
        slide_map = scanned(array_slide(painted(*crowd, *spot, width=1500, height=920), 1.0), model, thorough=True)
        return len(slide_map.looks)

    assert looks_with((1350, 460, 40, MISSED)) > looks_with()


def test_a_long_one_tells_the_time_that_is_left(model):
    slide = array_slide(np.tile(TISSUE, (2, 1, 1)), 1.0)
    steps = scan_blocks(slide, [open_map(slide, model)], cpu(), thorough=True)
    left = [each.seconds_left for each in steps if each.second_look and each.seconds_left is not None]
    assert left[0] > 0 == left[-1]


def test_one_that_is_stopped_is_unfinished_and_resumes_to_the_same_map(model):
    slide = array_slide(TISSUE, 1.0)
    whole = scanned(slide, model, thorough=True)
    first = scanned(slide, model)
    with closing(scan_blocks(slide, [first], cpu(1), thorough=True)) as scan:
        next(progress for progress in scan if len(first.looks) > 60)
    resumed = open_map(slide, model)
    assert not (resumed.complete or resumed.is_thorough) and 60 < len(resumed.looks) < len(whole.looks)
    list(scan_blocks(slide, [resumed], cpu(), thorough=True))
    np.testing.assert_array_equal(resumed.score(), whole.score())


def test_the_command_says_how_long_it_takes_and_a_later_scan_keeps_its_result(model, tmp_path, command):
    path = write_tiff(tmp_path / "node.tif", TISSUE, 1.0, compression="zlib")
    scan = "scan", path, "--out", tmp_path, "--only", "detector", "--detector", model.path, "--stain", "he"
    assert "1 detector finding" in command(*scan) and not histo.read_result(tmp_path / "node").summary.thorough
    printed = command(*scan, "--thorough")
    assert printed.index("takes about") < printed.index("3 detector findings")
    assert "takes about" not in command(*scan, "--thorough") and "3 detector findings" in command(*scan)
    assert histo.read_result(tmp_path / "node").summary.thorough


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_a_sweep_sees_every_wanted_cell_from_scored_cells(seed, reach):
    rng = np.random.default_rng(seed)
    scored, wanted = (ndimage.gaussian_filter(rng.normal(size=(37, 61)), 2) > -0.05 for _ in range(2))
    taken = [tuple(cell) for cell in rng.integers(0, 37, (5, 2)).tolist()]
    cells, seen = covering(wanted, scored, taken, reach), np.zeros_like(scored)
    for row, col in (*cells, *taken):
        seen[max(row - reach, 0) : row + reach + 1, max(col - reach, 0) : col + reach + 1] = True
    assert seen[wanted & scored].all() and all(scored[cell] for cell in cells) and len(set(cells)) == len(cells)


def test_one_of_a_node_that_was_interrupted_is_finished_by_any_later_scan(model):
    slide, node = array_slide(TISSUE, 1.0), shapely.box(320, 0, 640, 640)
    first = scanned(slide, model)
    before = len(first.looks)
    with closing(scan_blocks(slide, [first], cpu(1), within=node, thorough=True)) as scan:
        next(progress for progress in scan if len(first.looks) > before)
    resumed = open_map(slide, model)
    assert len(sizes(resumed)) == 1 and not resumed.complete

    list(scan_blocks(slide, [resumed], cpu()))

    assert sizes(resumed) == pytest.approx([0.12, 0.18], abs=0.03)
    assert thorough_seconds(slide, resumed, cpu(), node) == 0
    assert (stored := open_map(slide, model)).complete and stored.to_sweep.is_empty


def test_it_leaves_the_inside_of_a_large_deposit_as_it_was(model):
    slide = array_slide(painted((500, 500, 400, TUMOUR), width=1000, height=1000), 1.0)
    slide_map = scanned(slide, model)
    before = set(slide_map.looks)

    list(scan_blocks(slide, [slide_map], cpu(), thorough=True))

    added = np.array([slide_map.grid.centre_um(*cell) for cell in set(slide_map.looks) - before])
    assert np.hypot(*(added - 500).T).min() > 300 and thorough_seconds(slide, slide_map, cpu()) == 0
