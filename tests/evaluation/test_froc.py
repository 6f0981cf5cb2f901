import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from shapely.affinity import scale
from skimage.measure import label, regionprops

from napari_histo_anomaly.evaluation.froc import GRID_UM, Froc, LesionTally, tally
from napari_histo_anomaly.slide.annotations import read_annotations

SIZE_UM = (3000, 2000)


def disc(x_um, y_um, diameter_um):
    return shapely.Point(x_um, y_um).buffer(diameter_um / 2)


def by_definition(points, tumour, shape):
    """The challenge's rules in their plainest form, on a whole grid."""
    y_um, x_um = (np.indices(shape) + 0.5) * GRID_UM
    distance_um = ndimage.distance_transform_edt(~shapely.contains_xy(tumour, x_um, y_um)) * GRID_UM
    regions = label(ndimage.binary_fill_holes(distance_um < 37.5), connectivity=2)
    lesions = [each.label for each in regionprops(regions) if each.axis_major_length * GRID_UM >= 275]
    under = [(regions[int(y // GRID_UM), int(x // GRID_UM)], score) for score, x, y in points]
    hits = [max(scores) for lesion in lesions if (scores := [score for at, score in under if at == lesion])]
    return len(lesions), sorted(hits), tuple(score for at, score in under if not at), regions.max() - len(lesions)


def as_counts(counted):
    return counted.lesions, sorted(counted.hits), counted.false_positives, counted.isolated


def test_a_lesion_keeps_its_best_point_and_isolated_cells_count_for_nothing():
    tumour = shapely.union_all([disc(500, 500, 400), disc(1500, 500, 100), disc(2500, 500, 300)])
    points = [(0.6, 450, 500), (0.9, 550, 500), (0.99, 1500, 500), (0.3, 1000, 1500)]

    assert tally(points, tumour, SIZE_UM) == LesionTally(lesions=2, hits=(0.9,), false_positives=(0.3,), isolated=1)


@pytest.mark.parametrize(("outside_um", "is_hit"), [(25, True), (48, False)])
def test_the_truth_grows_by_37_5_um(outside_um, is_hit):
    counted = tally([(1, 700 + outside_um, 500)], disc(500, 500, 400), SIZE_UM)

    assert (len(counted.hits), len(counted.false_positives)) == (is_hit, not is_hit)


@pytest.mark.parametrize(("diameter_um", "lesions"), [(190, 0), (215, 1)])
def test_a_round_deposit_counts_from_about_200_um(diameter_um, lesions):
    assert tally([], disc(500, 500, diameter_um), SIZE_UM).lesions == lesions


@pytest.mark.parametrize(("gap_um", "lesions", "isolated"), [(55, 1, 0), (95, 0, 2)])
def test_deposits_that_grow_together_are_one_region(gap_um, lesions, isolated):
    counted = tally([], disc(500, 500, 150).union(disc(650 + gap_um, 500, 150)), SIZE_UM)

    assert (counted.lesions, counted.isolated) == (lesions, isolated)


def test_holes_are_filled():
    ring = disc(1000, 1000, 1200).difference(disc(1000, 1000, 800))

    assert tally([(0.7, 1000, 1000)], ring, SIZE_UM) == LesionTally(1, (0.7,), ())


def test_a_point_on_a_speck_smaller_than_the_grid_is_not_false():
    assert tally([(0.7, 100, 100)], disc(101, 101, 1), SIZE_UM) == LesionTally(0, (), (), isolated=1)


def test_every_point_on_a_normal_slide_is_false():
    assert tally([(0.2, 5, 5), (0.1, 3001, 5)], shapely.Polygon(), SIZE_UM) == LesionTally(0, (), (0.2, 0.1))


@given(st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 900), st.integers(20, 400)), min_size=1, max_size=8))
def test_tally_follows_the_definition_up_to_the_edges_of_the_slide(deposits):
    tumour = shapely.union_all([disc(*deposit) for deposit in deposits])
    points = np.random.default_rng(0).uniform(0, (1, 1200, 900), (200, 3)).tolist()

    assert as_counts(tally(points, tumour, (1200, 900))) == by_definition(points, tumour, (116, 155))


@pytest.mark.parametrize(
    ("name", "lesions", "isolated"),
    [
        ("Tumor_010.xml", 1, 2),
        ("tumor_086.xml", 2, 0),
        ("patient_010_node_4.xml", 8, 23),
        ("patient_016_node_1.xml", 0, 1),
    ],
)
def test_real_annotations(shared, name, lesions, isolated):
    tumour = scale(read_annotations(shared / "annotations" / name).tumour(), 0.243, 0.243, origin=(0, 0))
    corner_um = (np.array(tumour.bounds[:2]) // GRID_UM - 20) * GRID_UM
    tumour = shapely.transform(tumour, lambda points: points - corner_um)  # keeps the plain form quick
    cols, rows = (np.array(tumour.bounds[2:]) // GRID_UM + 20).astype(int)
    points = [(0.9, *deposit.representative_point().coords[0]) for deposit in shapely.get_parts(tumour)]
    points.append((0.5, 1, 1))

    counted = tally(points, tumour, (cols * GRID_UM, rows * GRID_UM))

    assert as_counts(counted) == by_definition(points, tumour, (rows, cols))
    assert counted == LesionTally(lesions, (0.9,) * lesions, (0.5,), isolated)


def test_a_curve_worked_out_by_hand():
    # Falling scores: hit .9, false .8, hit .7, false .6 .5 .4, hit .3. Four slides, and five lesions.
    froc = Froc(
        [
            LesionTally(3, (0.9, 0.3), (0.5,)),
            LesionTally(2, (0.7,), ()),
            LesionTally(0, (), (0.8, 0.6, 0.4)),
            LesionTally(0, (), ()),
        ]
    )

    rates, sensitivity = froc.curve()

    assert rates.tolist() == [0, 0, 0.25, 0.25, 0.5, 0.75, 1, 1]
    assert sensitivity.tolist() == [0, 0.2, 0.2, 0.4, 0.4, 0.4, 0.4, 0.6]
    assert froc.sensitivities == [0.4, 0.4, 0.6, 0.6, 0.6, 0.6]
    assert froc.score == pytest.approx(3.2 / 6)


def test_a_hit_that_ties_with_a_false_positive_comes_no_sooner():
    assert Froc([LesionTally(1, (0.5,), (0.5,))]).sensitivities == [0.25, 0.5, 1, 1, 1, 1]


@pytest.mark.parametrize(("hits", "score"), [((), 0), ((0.9, 0.8), 1)])
def test_no_points_score_zero_and_perfect_points_one(hits, score):
    froc = Froc([LesionTally(2, hits, ()), LesionTally(0, (), ())])

    assert froc.score == score
    assert froc.intervals() == ((score, score), [(score, score)] * 6)


def test_the_interval_resamples_whole_slides():
    # Half of 40 slides have all their lesions found, so the interval is that of 40 coin tosses and not of 400.
    froc = Froc([LesionTally(10, (0.9,) * 10, ()), LesionTally(10, (), ())] * 20)

    assert froc.intervals()[0] == pytest.approx((0.35, 0.65), abs=0.03)
    assert froc.intervals(seed=1) == froc.intervals(seed=1)
