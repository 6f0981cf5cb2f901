import numpy as np
import pytest
import shapely
from scipy import ndimage

from napari_histo_anomaly.demo import demo_anatomy
from napari_histo_anomaly.findings import find, greatest_dimension_mm
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import empty_map, scan_blocks
from napari_histo_anomaly.slide import array_slide, open_slide
from napari_histo_anomaly.slide.nodes import propose_nodes
from napari_histo_anomaly.slide.stain import ProposedStain, recognise_stain
from tests import real_pair
from tests.sections import GLASS

MPP = 1.944
Y, X = (np.indices((720, 720)) + 0.5) * MPP
IN_NODE = np.hypot(X - 700, Y - 700) < 550
DAB, PALE_DAB, WASH = (0.5, 0.7, 0.8), (0.15, 0.32, 0.45), (0.05, 0.1, 0.15)
BLUE = (0.35, 0.33, 0.15)


def disc(x_um, y_um, diameter_um):
    return np.hypot(X - x_um, Y - y_um) < diameter_um / 2


def stain(*layers, counterstain=BLUE, glass=GLASS):
    """A node full of nuclei, with areas of other absorbances. A faint one is added, and a strong one replaces them."""
    nuclei = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(X.shape), 1.2) > 0
    absorbed = (IN_NODE * (0.15 + 0.85 * nuclei))[..., None] * np.array(counterstain)
    for where, colour in layers:
        absorbed[where] = colour + (absorbed[where] if max(colour) < 0.2 else 0.1 * absorbed[where])
    return array_slide((np.array(glass) * 10**-absorbed).astype(np.uint8), MPP)


def read(slide):
    slide_map = empty_map(slide, find_model("immunostain"))
    list(scan_blocks(slide, [slide_map]))
    return find(slide_map)


@pytest.mark.parametrize(
    ("brown", "background", "how"),
    [
        (DAB, [], {}),
        (PALE_DAB, [], {"counterstain": (0.12, 0.11, 0.05), "glass": (232, 230, 228)}),
        (DAB, [(IN_NODE, WASH)], {"counterstain": (0.6, 0.6, 0.3)}),
    ],
    ids=["strong", "pale", "washed"],
)
def test_clusters_are_listed_largest_first_down_to_one_cell(brown, background, how):
    places = (500, 500, 150), (900, 600, 60), (700, 1000, 14)
    slide = stain(*background, *((disc(*each), brown) for each in places), **how)

    findings = read(slide)

    assert recognise_stain(slide).stain == "immunostain"
    assert np.allclose([(each.x_um, each.y_um, 1000 * each.size_mm) for each in findings], places, atol=10)
    assert [each.cell_count for each in findings] == pytest.approx([136, 22, 1], rel=0.2)


def test_ink_pigment_a_wash_and_edge_staining_are_not_findings_but_tumour_beside_them_is():
    speckled = np.random.default_rng(1).random(X.shape) < 0.4
    margin, rim = X < 110, IN_NODE & ~disc(700, 700, 1100 - 36) & (X > 700)
    artefacts = [
        (margin & speckled, (0.9, 0.92, 0.93)),
        (disc(50, 700, 30), DAB),  # DAB that the margin has trapped
        (disc(500, 500, 60), (1.1, 1.1, 1.15)),
        (disc(600, 400, 40), (0.1, 0.2, 0.6)),
        (disc(800, 900, 300), WASH),
        (rim, DAB),
    ]
    tumour = (190, 700, 60), (1330, 150, 40)  # under the capsule, and out in the fat

    findings = read(stain(*artefacts, *((disc(*each), DAB) for each in tumour)))

    assert np.allclose([(each.x_um, each.y_um, 1000 * each.size_mm) for each in findings], tumour, atol=10)


def test_scattered_cells_make_a_few_dozen_findings_at_most_and_are_all_counted():
    x, y = np.mgrid[340:1100:95, 340:1100:95].reshape(2, -1)
    cells = np.any([disc(*place, 14) for place in zip(x, y, strict=True)], axis=0)

    findings = read(stain((cells, DAB)))

    assert len(findings) <= 30 < len(x) == sum(each.cell_count for each in findings)
    assert max(each.size_mm for each in findings) < 0.025
    assert max(greatest_dimension_mm(each.outline) for each in findings) < 0.42
    assert shapely.contains_xy(shapely.union_all([each.outline for each in findings]), x, y).all()


def test_a_dense_scatter_is_cut_into_fields_too():
    cells = IN_NODE & (np.hypot(X % 45 - 22, Y % 45 - 22) < 6)

    findings = read(stain((cells, DAB)))

    assert max(greatest_dimension_mm(each.outline) for each in findings) < 0.42
    assert sum(each.cell_count for each in findings) == pytest.approx(ndimage.label(cells)[1], rel=0.1)


def test_the_stain_is_certain_only_with_eosin_or_brown_cells():
    def reading(*layers, counterstain=BLUE):
        return recognise_stain(stain(*layers, counterstain=counterstain))

    assert reading((disc(500, 500, 60), DAB)) == ProposedStain("immunostain")
    assert reading() == ProposedStain("immunostain", "no chromogen")
    assert reading((IN_NODE & (X > 500), DAB)) == ProposedStain("immunostain", "mostly brown")
    assert reading(counterstain=(0.34, 0.56, 0.24)) == ProposedStain("he")
    assert reading(counterstain=(0.36, 0.44, 0.15)).doubt
    assert reading(counterstain=(0.5, 0.5, 0.5)).doubt  # as a silver stain
    assert reading((IN_NODE & (X > 700), (0.1, 0.6, 0.3))).doubt  # as a trichrome


def test_red_cells_are_findings_but_a_red_pen_is_not():
    places = (500, 500, 70), (700, 1000, 20)

    findings = read(stain(*((disc(*each), (0.2, 0.7, 0.4)) for each in places), (abs(X - 1000) < 150, (0.1, 0.7, 0.6))))

    assert np.allclose([(each.x_um, each.y_um, 1000 * each.size_mm) for each in findings], places, atol=10)


def test_glands_with_stroma_between_them_stay_one_finding_and_a_sheet_keeps_its_size():
    glands = np.any([disc(x, 400, 70) for x in range(400, 1000, 95)], axis=0)

    sheet, row = read(stain((glands | ((abs(X - 700) < 400) & (abs(Y - 900) < 50)), DAB)))

    assert sheet.size_mm == pytest.approx(0.806, abs=0.02)
    assert (row.size_mm, row.most_size_mm) == pytest.approx((0.07, 0.65), abs=0.02)


def test_the_demos_keratin_stain_shows_its_nests_and_its_small_clusters(small_demo):
    anatomy = demo_anatomy(small=True, level=3)
    with open_slide(small_demo(3)) as slide:
        findings, (node,) = read(slide), propose_nodes(slide)

    assert findings[0].size_mm == pytest.approx(anatomy.nests[0].size_mm, abs=0.05)
    found = shapely.union_all([each.outline for each in findings])
    assert shapely.dwithin(found, anatomy.clusters[:-1], 5).all()
    assert shapely.union_all([*anatomy.clusters, *(each.outline for each in anatomy.nests)]).buffer(30).covers(found)
    assert (node & anatomy.node).area > 0.98 * anatomy.node.area > 0.7 * node.area


def test_on_the_real_stain_every_cluster_is_found_and_nothing_in_the_inked_margin(shared):
    with open_slide(shared / "pair/keratin.tif") as slide, open_slide(shared / "pair/he.tif") as he:
        findings, (node,) = read(slide), propose_nodes(slide)
        assert [recognise_stain(each).stain for each in (slide, he)] == ["immunostain", "he"]

    found = shapely.union_all([each.outline for each in findings])
    assert shapely.dwithin(found, shapely.points(real_pair.CLUSTERS_OVER_20_UM), 5).all()
    assert shapely.box(*real_pair.NODE_BOUNDS).covers(found)
    assert shapely.contains_xy(node, real_pair.CLUSTERS_OVER_20_UM).all()
