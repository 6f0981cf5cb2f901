"""The real keratin stain, made paler, redder, blurred or marked, and other slides that are easy to get wrong."""

import numpy as np
import pytest
import shapely

from napari_histo_anomaly.findings import Doubts, find, find_suspect_clusters
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.stain import ProposedStain, recognise_stain
from tests import real_pair
from tests.restaining import (
    AEC,
    BLACK_PEN,
    BLUE_PEN,
    FAST_RED,
    GREEN_PEN,
    PINK_PEN,
    RED_PEN,
    absorbed_by,
    as_slide,
    marked,
    restained,
)
from tests.scanning import scanned

CLUSTERS = shapely.points(real_pair.CLUSTERS_OVER_20_UM)
NODE = shapely.box(*real_pair.NODE_BOUNDS)


@pytest.fixture(scope="module")
def keratin(shared):
    return absorbed_by(shared / "pair/keratin.tif")[:1400, :1850]  # the node, and the upper part of the margin


def read(slide):
    """Where its findings are, and its doubtful regions."""
    cells, quality = scanned(slide, find_model("immunostain"), find_model("quality-immunostain"))
    return shapely.union_all([each.outline for each in find(cells)]), Doubts.of(quality).regions


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"counterstain": 0.15},
        {"counterstain": 2},
        {"chromogen": 0.4},
        {"chromogen": 0.8, "colour": FAST_RED},
        {"chromogen": 0.3, "colour": FAST_RED},
        {"chromogen": 0.7, "colour": AEC},
    ],
    ids=str,
)
def test_every_cluster_is_found_whatever_the_strength_and_colour(keratin, how):
    found, doubtful = read(as_slide(restained(keratin, **how)))

    assert shapely.dwithin(found, CLUSTERS, 8).all()
    assert NODE.covers(found)
    assert not doubtful


@pytest.mark.parametrize("how", [{"chromogen": 0.3}, {"chromogen": 0.25, "colour": FAST_RED}], ids=str)
def test_a_large_weak_deposit_is_listed_whole(keratin, how):
    absorbed = keratin.copy()
    absorbed[400:800, 1100:1500] = np.pad(
        restained(keratin, **how)[605:635, 1455:1485], ((0, 370), (0, 370), (0, 0)), "symmetric"
    )

    cells = scanned(as_slide(absorbed), find_model("immunostain"))

    listed = find(cells) + find_suspect_clusters(cells.score(), cells.grid.cell_um, cells.card)
    assert max(each.most_size_mm for each in listed) == pytest.approx(1.1, abs=0.1)


@pytest.mark.parametrize("strength", [1, 0.35])
def test_a_negative_stain_has_no_findings_and_is_asked_about(keratin, strength):
    slide = as_slide(strength * restained(keratin, chromogen=0))

    assert read(slide)[0].is_empty
    assert recognise_stain(slide) == ProposedStain("immunostain", "no chromogen")


@pytest.mark.parametrize(
    ("strength", "blur_um", "cause"), [(1, 2, None), (0.3, 0, None), (1, 8, "blur"), (0.12, 0, "pale")]
)
def test_blur_and_fading_lose_no_cluster_or_make_the_node_doubtful(keratin, strength, blur_um, cause):
    found, doubtful = read(as_slide(strength * keratin, blur_um))

    assert {each.cause for each in doubtful} == {cause} - {None}
    assert cause or shapely.dwithin(found, CLUSTERS, 8).all()


@pytest.mark.parametrize("pen", [RED_PEN, PINK_PEN, GREEN_PEN, BLUE_PEN, BLACK_PEN])
def test_a_pen_is_no_finding_and_no_eosin_and_what_it_covers_is_doubtful(keratin, pen):
    slide = as_slide(marked(keratin, pen, 2000, 2400))

    found, doubtful = read(slide)

    assert recognise_stain(slide).stain == "immunostain"
    assert found.area < 0.02e6
    assert shapely.dwithin(shapely.union_all([found, *(each.outline for each in doubtful)]), CLUSTERS, 8).all()


@pytest.mark.parametrize(("strength", "pen"), [(0.25, (0, 0, 0)), (1, RED_PEN), (1, GREEN_PEN), (1, BLUE_PEN)])
def test_he_stays_certain_when_faded_or_marked(shared, strength, pen):
    absorbed = strength * absorbed_by(shared / "pair/he.tif")[:1500, 800:]

    assert recognise_stain(as_slide(marked(absorbed, pen, 1000, 1500))) == ProposedStain("he")


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("nodes/benign.tif", ("he", None)),
        ("nodes/metastasis.tif", ("he", None)),
        ("small/inflamed_fat.tif", ("he", None)),
        ("small/small_foci.tif", ("he", None)),
        ("formats/aperio-jpeg.svs", ("he", None)),
        ("faults/faded.tif", ("he", None)),
        ("faults/inked.tif", ("he", None)),
        ("faults/eosin_poor.tif", ("he", "little eosin")),
        ("faults/pale_keratin.tif", ("immunostain", None)),
        ("faults/red_keratin.tif", ("immunostain", "red")),
        ("faults/brown_lymphocytes.tif", ("immunostain", "mostly brown")),
    ],
)
def test_the_stain_of_real_files(shared, name, reading):
    with open_slide(shared / name) as slide:
        assert recognise_stain(slide) == ProposedStain(*reading)


def test_the_red_cells_of_a_real_stain_are_found_and_its_stroma_is_not(shared):
    path = shared / "faults/red_keratin.tif"
    red, green, _ = np.moveaxis(absorbed_by(path)[::4, ::4], -1, 0)
    with open_slide(path) as slide:
        found, doubtful = read(slide)

    rows, cols = (np.indices(red.shape) * 4 + 0.5) * 1.944
    is_found = shapely.contains_xy(found, cols, rows)
    assert is_found[green - red > 0.3].mean() > 0.95
    assert is_found[green < 0.15].mean() < 0.05
    assert not doubtful


def test_a_real_pale_stain_has_all_its_clusters(shared):
    with open_slide(shared / "faults/pale_keratin.tif") as slide:
        cells = scanned(slide, find_model("immunostain"))

    found = shapely.union_all([each.outline for each in find(cells)])
    assert shapely.dwithin(found, shapely.points(real_pair.CLUSTERS_OVER_20_UM - real_pair.PALE_CROP_UM), 10).all()
    assert len(find_suspect_clusters(cells.score(), cells.grid.cell_um, cells.card)) <= 2
