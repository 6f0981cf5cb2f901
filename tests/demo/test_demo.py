import numpy as np
import pytest
import shapely
import tifffile

from napari_histo_anomaly.demo import demo_anatomy, demo_slide, write_demo_slide
from napari_histo_anomaly.findings import find, greatest_dimension_mm
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import empty_map, scan_blocks
from napari_histo_anomaly.slide import open_slide


@pytest.mark.parametrize(("small", "sizes_mm"), [(False, [2.3, 0.9, 0.3]), (True, [0.6, 0.3])])
@pytest.mark.parametrize("seed", range(3))
def test_nests_have_their_stated_size_and_lie_well_apart(seed, small, sizes_mm):
    nests = demo_anatomy(seed, small).nests

    assert [nest.size_mm for nest in nests] == sizes_mm
    for nest in nests:
        assert greatest_dimension_mm(nest.outline) == pytest.approx(nest.size_mm, abs=0.005)
        assert shapely.contains_xy(nest.outline, nest.x_um, nest.y_um)
        assert all(nest.outline.distance(other.outline) > 300 for other in nests if other is not nest)


def test_a_seed_gives_one_slide_and_another_seed_another(tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        assert write_demo_slide(tmp_path / f"{name}.tif", seed, small=True) == demo_anatomy(seed, small=True).nests

    first, again, other = ((tmp_path / f"{name}.tif").read_bytes() for name in ("first", "again", "other"))
    assert first == again != other


def test_the_demo_is_a_synthetic_pyramid_on_which_the_detector_finds_the_nests_first(home):
    path = demo_slide()
    drawn_at = path.stat().st_mtime_ns

    assert demo_slide().stat().st_mtime_ns == drawn_at
    assert path.is_relative_to(home)
    assert "synthetic" in path.name
    with tifffile.TiffFile(path) as tiff:
        assert [page.imagewidth for page in tiff.pages] == [12288, 6144, 3072, 1536, 768]
        assert tiff.pages[0].description.startswith("Synthetic")
    with open_slide(path) as slide:
        assert slide.pixel_size.mpp == pytest.approx(0.486, rel=1e-5)
        assert np.ptp(slide.read(Box(0, 0, 64, 64), 0.972).rgb) < 10
        maps = [empty_map(slide, find_model(name)) for name in ("detector", "anomaly")]
        list(scan_blocks(slide, maps))

    assert not any(slide_map.out_of_domain for slide_map in maps)
    findings = find(maps[0])
    assert sum(each.size_mm for each in findings[len(demo_anatomy().nests) :]) < 0.15
    for nest in demo_anatomy().nests:
        (finding,) = (each for each in findings[:3] if shapely.contains_xy(each.outline, nest.x_um, nest.y_um))
        assert finding.size_mm == pytest.approx(nest.size_mm, abs=0.1)
