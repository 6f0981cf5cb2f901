import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_histo_anomaly.findings import Criteria, called_normal, find_in, greatest_dimension_mm, peaks
from napari_histo_anomaly.geometry import Grid
from tests.findings.maps import GRID, card, discs

HALF = Criteria(0.5)


@pytest.mark.parametrize("offset_um", [0, 20, -12])
@pytest.mark.parametrize("diameter_um", [190, 210, 1980, 2050])
def test_a_disc_is_measured_finer_than_a_cell(diameter_um, offset_um):
    values = discs((2503, 2207, diameter_um + 2 * offset_um))
    (finding,) = find_in(values, GRID, card(outline_offset_um=offset_um), HALF)

    assert finding.size_mm == pytest.approx(diameter_um / 1000, abs=0.003)
    assert greatest_dimension_mm(finding.outline) == pytest.approx(diameter_um / 1000, abs=0.003)
    assert finding.area_mm2 == pytest.approx(np.pi / 4 * (diameter_um / 1000) ** 2, rel=0.05)
    assert finding.outline.centroid.distance(shapely.Point(2503, 2207)) < 1
    assert np.hypot(finding.x_um - 2503, finding.y_um - 2207) < GRID.cell_um


def test_a_wide_deposit_leads_and_a_small_sure_one_beats_a_larger_faint_one():
    values = discs((500, 500, 600, 0.58), (1500, 500, 250, 0.99), (4000, 2800, 3000, 0.7))
    findings = find_in(values, GRID, card(), HALF)
    assert [(f.rank, round(f.size_mm, 2)) for f in findings] == [(1, 3.0), (2, 0.25), (3, 0.6)]


def test_minimum_size_and_limit_shorten_the_list():
    values = discs((500, 500, 100), (1500, 500, 300), (2500, 500, 500))
    assert len(find_in(values, GRID, card(), Criteria(0.5, min_size_mm=0.2))) == 2
    limited = card("anomaly", max_findings=1)
    (best,) = find_in(values, GRID, limited, Criteria.default(limited))
    assert (best.source, round(best.size_mm, 1)) == ("anomaly", 0.5)


def test_tissue_that_was_not_scored_gives_no_findings():
    assert find_in(np.full(GRID.shape, np.nan), GRID, card(), HALF) == []


def test_a_hole_stays_open_and_an_island_in_it_is_its_own_finding():
    ring = np.minimum(discs((2000, 2000, 2000)), 1 - discs((2000, 2000, 1000)))
    outer, island = find_in(np.maximum(ring, discs((2000, 2000, 200))), GRID, card(), HALF)
    assert outer.outline.area == pytest.approx(np.pi * (1000**2 - 500**2), rel=0.01)
    assert outer.outline.disjoint(island.outline)


def test_the_correction_keeps_a_strand_that_is_thinner_than_itself():
    values = np.zeros(GRID.shape)
    values[50, 20:120] = 0.9
    (finding,) = find_in(values, GRID, card(outline_offset_um=24), HALF)
    assert finding.size_mm == pytest.approx(1.55, abs=0.01)
    assert greatest_dimension_mm(finding.outline) == pytest.approx(finding.size_mm, abs=0.05)


@given(st.integers(0, 10_000), st.sampled_from([-20, 0, 8, 40]), st.sampled_from([0, 0.7, 2]), st.booleans())
def test_every_region_of_any_map_has_a_valid_outline_around_its_peak(seed, offset_um, sigma, stepped):
    rng = np.random.default_rng(seed)
    grid = Grid(14, 17, 16.0)
    noise = ndimage.gaussian_filter(rng.normal(size=grid.shape), sigma)
    values = np.clip(0.45 + 0.2 * noise / noise.std(), 0, 1).astype(np.float32)
    values = values.round(1) if stepped else values
    values[rng.random(grid.shape) < 0.05] = np.nan

    findings = find_in(values, grid, card(outline_offset_um=offset_um), HALF)

    assert len(findings) == ndimage.label(values > 0.5, np.ones((3, 3)))[1]
    for finding in findings:
        assert finding.outline.is_valid
        assert finding.outline.contains(shapely.Point(finding.x_um, finding.y_um))
        assert values[grid.cell_at(finding.x_um, finding.y_um)] == finding.score == values.ravel()[finding.cells].max()
        assert finding.size_mm > 0 and finding.area_mm2 > 0
        tolerance_mm = 0.002 + (2 * offset_um + grid.cell_um) / 1000 * (offset_um >= 0)
        assert greatest_dimension_mm(finding.outline) == pytest.approx(finding.size_mm, abs=max(tolerance_mm, 0.009))


def test_peaks_suppress_their_weaker_neighbours_only():
    values = np.zeros(GRID.shape, np.float32)
    values[0, 0], values[0, 5], values[100, 100], values[200, 200], values[50:60, 50:60] = 0.9, 0.8, 0.6, 0.01, np.nan
    assert peaks(values, GRID, radius_um=100) == [(np.float32(0.9), 8, 8), (np.float32(0.6), 1608, 1608)]
    assert len(peaks(values, GRID, radius_um=50)) == 3


def test_the_detector_calls_normal_only_what_it_scored_and_left_unmarked():
    coarse = Grid(150, 200, 32.0)
    unfamiliar = discs((1000, 1000, 900), (3000, 1000, 600), (5000, 1000, 300), grid=coarse)
    detector = discs((1000, 1000, 700))
    detector[:, 280:] = np.nan
    findings = find_in(unfamiliar, coarse, card("anomaly"), HALF)
    assert called_normal(findings, detector, GRID, 0.5).tolist() == [False, True, False]
