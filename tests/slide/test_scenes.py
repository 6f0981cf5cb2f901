"""Every scanned region and every focal plane of a file is read."""

import numpy as np
import pytest
import tifffile

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import is_slide, open_slide, tissue_mask
from tests import slides
from tests.slide import writers
from tests.slide.writers import MPP, add_dicom, ome_size

FIRST = slides.tissue(512, 384)
WHOLE = Box(0, 0, 512, 384)
SECONDS = {
    "small": slides.tissue(40, 32, seed=1),
    "like a level": slides.tissue(256, 192, seed=2),
    "as large": slides.tissue(512, 384, seed=3),
}


def gap(one, other):
    return np.abs(one.astype(int) - other).mean()


def two_dicom_pyramids(folder, first, second, origins=(None, None)):
    for name, rgb, origin in zip("ab", (first, second), origins, strict=True):
        for factor in 1, 2:
            add_dicom(folder, f"{name}{factor}", [rgb], factor, origin)
    return folder


TWO_REGIONS = {
    "a.ome.tif": lambda path, *both: writers.write_ome_images(path, *((rgb, ome_size()) for rgb in both)),
    "pages.tif": lambda path, *both: writers.write_pages(path, both),
    "no-pixel-size.tif": lambda path, *both: writers.write_pages(path, both, None),
    "pyramids.tif": lambda path, *both: writers.write_pages(path, both, downsamples=(1, 2)),
    "a.zarr": writers.write_zarr_images,
    "dicom": lambda path, *both: two_dicom_pyramids(path, *both, origins=((10, 20), (15, 20))),
    "dicom-without-origins": two_dicom_pyramids,
    "piled.czi": lambda path, *both: writers.write_czi(path, *((rgb, {"scene": i}) for i, rgb in enumerate(both))),
}


@pytest.mark.parametrize("second", SECONDS)
@pytest.mark.parametrize("name", TWO_REGIONS)
def test_a_second_region_lies_beside_the_first(tmp_path, name, second):
    with open_slide(TWO_REGIONS[name](tmp_path / name, FIRST, SECONDS[second]), MPP) as slide:
        assert (len(slide.scenes), slide.focal_planes, slide.warnings) == (2, 1, [])
        assert slide.scenes[0] == WHOLE
        # Verdicts are stored in these coordinates.
        assert (slide.scenes[1].x, slide.scenes[1].y) == (4608, 0)
        shown = [slide.read(box, MPP).rgb for box in slide.scenes]
        halved = [slide.read(Box(box.x // 2, 0, box.width // 2, box.height // 2), 2 * MPP).rgb for box in slide.scenes]
        for rgb in FIRST, SECONDS[second]:
            index = min((0, 1), key=lambda i: gap(shown[i], rgb) if shown[i].shape == rgb.shape else 255)
            assert gap(shown[index], rgb) < 5
            assert gap(halved[index], slides.shrunk(rgb, 2)) < 9
        mask = tissue_mask(slide)
        assert mask.mask[mask.grid.cell_at(4620 * MPP, 16)]
        assert not mask.mask[mask.grid.cell_at(2500, 16)]
        assert slide.edition


def test_levels_that_repeat_the_first_pages_pixel_size_are_no_regions(tmp_path):
    rgb = slides.on_glass(FIRST, 128)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for factor in 1, 2, 8, 32:
            tags = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER", "metadata": None}
            tiff.write(slides.shrunk(rgb, factor), tile=(128, 128), **tags, **slides.JPEG)
    with open_slide(tmp_path / "a.tif") as slide:
        assert (slide.scenes, slide.edition) == ([Box(0, 0, 768, 640)], "")


def test_a_region_at_another_magnification_keeps_its_true_size(tmp_path):
    finer = slides.tissue(300, 200, MPP / 2, seed=4)
    path = writers.write_ome_images(tmp_path / "a.ome.tif", (finer, ome_size(MPP / 2)), (FIRST, ome_size()))
    with open_slide(path) as slide:
        assert slide.scenes == [WHOLE, Box(4608, 0, 150, 100)]
        assert gap(slide.read(Box(9216, 0, 300, 200), MPP / 2).rgb, finer) == 0
        assert gap(slide.pyramid()[0][:100, 4608:], slides.shrunk(finer, 2)) < 3


@pytest.mark.parametrize(
    "metadata",
    [ome_size(Name="label image"), ome_size(Name="a.vsi - overview"), ome_size(Name="macro mask image"), ome_size(20)],
)
def test_labels_and_overviews_are_no_regions(tmp_path, metadata):
    path = writers.write_ome_images(tmp_path / "a.ome.tif", (FIRST[:200], ome_size()), (FIRST, metadata))
    with open_slide(path) as slide:
        assert (slide.scenes, slide.warnings, slide.edition) == ([Box(0, 0, 512, 200)], [], "")


@pytest.mark.parametrize("name", ["label study.czi #2", "macro met", "node 2 macro"])
def test_a_region_whose_name_only_resembles_a_photographs_is_scanned(tmp_path, name):
    named = (FIRST, ome_size()), (SECONDS["small"], ome_size(Name=name))
    with open_slide(writers.write_ome_images(tmp_path / "a.ome.tif", *named)) as slide:
        assert len(slide.scenes) == 2


def test_a_picture_that_may_be_a_label_is_neither_shown_nor_passed_over_in_silence(tmp_path):
    with open_slide(
        writers.write_ome_images(tmp_path / "a.ome.tif", (FIRST, ome_size()), (FIRST[:30, :30], {}))
    ) as slide:
        assert slide.scenes == [WHOLE]
        assert "30 x 30 pixels that may be tissue or a label" in slide.warnings[0]
    with pytest.raises(SlideError, match="no name or pixel size"):
        open_slide(writers.write_ome_images(tmp_path / "b.ome.tif", (FIRST, ome_size()), (FIRST[:100], {})))


def test_an_aperio_file_names_a_page_that_is_no_level(tmp_path):
    with open_slide(writers.write_pages(tmp_path / "a.svs", [FIRST, FIRST[:, :100]], description="Aperio")) as slide:
        assert "100 x 384 pixels" in slide.warnings[0]


def test_too_many_regions_are_refused(tmp_path):
    with pytest.raises(SlideError, match="more than 256 scanned regions"):
        open_slide(writers.write_pages(tmp_path / "a.tif", [FIRST[:8, :8]] * 257))


def test_czi_scenes_keep_their_places_on_the_glass(tmp_path):
    second = SECONDS["as large"]
    blocks = (FIRST, {"location": (-900, 50)}), (second, {"location": (1148, 250), "scene": 1})
    with open_slide(writers.write_czi(tmp_path / "a.czi", *blocks, compression_options="zstd1:")) as slide:
        assert gap(slide.read(WHOLE, MPP).rgb, FIRST) == gap(slide.read(Box(2048, 200, 512, 384), MPP).rgb, second) == 0
        between = slide.read(Box(512, 0, 1536, 584), MPP)
        assert (between.rgb.min(), between.unreadable) == (255, None)


def test_a_versa_file_has_its_regions_in_place_and_its_overview_left_out(tmp_path):
    overview, finer = np.full((80, 160, 3), (255, 0, 0), np.uint8), slides.tissue(256, 256, MPP / 2, seed=5)
    images = ([overview], 10, 1.25, (5, 5)), ([FIRST], MPP, 10, (300, 200)), ([finer], MPP / 2, 20, (1200, 400))
    with open_slide(writers.write_scn(tmp_path / "a.scn", *images)) as slide:
        assert slide.scenes == [Box(300, 200, 512, 384), Box(1200, 400, 128, 128)]
        assert (slide.width_px, slide.height_px, slide.bounds_offset_px) == (2000, 1000, (300, 200))
        assert gap(slide.read(slide.scenes[0], MPP).rgb, FIRST) < 5
        assert gap(slide.read(slide.scenes[1].scaled(2), MPP / 2).rgb, finer) < 5
        assert slide.read(Box(0, 0, 290, 900), MPP).rgb.min() == 255


def dicom_stack(**options):
    return lambda folder, planes: add_dicom(add_dicom(folder, "a", planes, **options), "b", planes[:1], 4)


def dicom_file_for_each_plane(folder, planes):
    for z, plane in enumerate(planes):
        for factor in 1, 4:
            add_dicom(folder, f"{9 - z}-{factor}", [plane], factor, (10, 20), z)
    return folder


def zarr_stack(path, planes):
    import zarr

    group = zarr.open_group(slides.write_ome_zarr(path, planes[0], downsamples=(1,)), mode="a")
    group.create_array("0", data=planes.transpose(3, 0, 1, 2)[None], chunks=(1, 1, 2, 256, 256), overwrite=True)
    return path


def volume(path, planes):
    size = {"resolution": (1e4 / MPP,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, planes, volumetric=True, metadata=None, **size, **writers.TILED)
    return path


STACKS = {
    "a.svs": writers.write_svs_stack,
    "imagej.tif": writers.write_imagej,
    "imagej-one-page.tif": lambda path, planes: writers.write_imagej(path, planes, truncate=True),
    "pages.tif": lambda path, planes: writers.write_pages(path, planes, downsamples=(1, 4)),
    "volume.tif": volume,
    "a.ome.tif": lambda path, planes: writers.write_ome_images(path, (planes, ome_size(axes="ZYXS"))),
    "three-planes.ome.tif": writers.write_three_planes,
    "a.zarr": zarr_stack,
    "dicom": dicom_stack(),
    "dicom-listed": dicom_stack(layout="listed"),
    "dicom-concatenated": dicom_stack(layout="concatenated"),
    "dicom-uncompressed": dicom_stack(raw=True),
    "dicom-files": dicom_file_for_each_plane,
    "a.czi": lambda path, planes: writers.write_czi(
        path, *((rgb, {"plane": {"Z": z}}) for z, rgb in enumerate(planes))
    ),
    "a.scn": lambda path, planes: writers.write_scn(path, (planes, MPP, 10, (0, 0))),
    "a.ndpi": writers.write_ndpi,
    "a.vsi": lambda path, planes: writers.write_vsi(path, ("10x", planes, MPP)),
}


@pytest.mark.parametrize("name", STACKS)
def test_each_place_of_a_stack_is_read_from_its_sharpest_plane(tmp_path, name):
    planes = writers.tilted_stack(FIRST)
    with open_slide(STACKS[name](tmp_path / name, planes)) as slide:
        assert (slide.scenes, slide.focal_planes, slide.warnings) == ([WHOLE], 3, [])
        assert slide.pixel_size.mpp == pytest.approx(MPP)
        assert gap(slide.read(WHOLE, MPP).rgb, FIRST) < 5 < gap(planes[1], FIRST)
        assert np.array_equal(slide.read_unresized(WHOLE, MPP).rgb, slide.pyramid()[0][:384, :512])
        for z, plane in enumerate(planes):
            assert gap(slide.pyramid(z)[0][:384, :512], plane) < 4
        assert gap(slide.read(Box(0, 0, 128, 96), 4 * MPP).rgb, slides.shrunk(FIRST, 4)) < 20
        assert slide.edition
        assert is_slide(slide.path)


def test_different_fields_that_imagej_calls_a_stack_are_all_scanned(tmp_path):
    fields = np.stack([slides.on_glass(rgb, 60) for rgb in (FIRST, SECONDS["as large"])])
    with open_slide(writers.write_imagej(tmp_path / "a.tif", fields)) as slide:
        assert [gap(slide.read(box, MPP).rgb, rgb) for box, rgb in zip(slide.scenes, fields, strict=True)] == [0, 0]


def test_damage_to_one_plane_makes_that_place_unreadable(tmp_path):
    path = writers.write_svs_stack(tmp_path / "a.svs", writers.tilted_stack(FIRST))
    with open_slide(slides.damage_tile(path, 0, 1, page=3)) as slide:
        assert np.argwhere(slide.read(WHOLE, MPP).unreadable)[[0, -1]].tolist() == [[128, 0], [255, 127]]


def test_planes_that_cannot_be_read_are_named(tmp_path):
    ini = slides.write_mirax(tmp_path / "a.mrxs", FIRST).with_suffix("") / "Slidedat.ini"
    layer = "\nHIER_COUNT=2\nHIER_1_NAME=Microscope focus level\nHIER_1_COUNT=5"
    ini.write_text(ini.read_text().replace("\nHIER_COUNT=1", layer))
    with open_slide(tmp_path / "a.mrxs") as slide:
        assert "several focal planes" in slide.warnings[0]


@pytest.mark.parametrize(
    ("name", "scenes", "planes"),
    [("small_second_region.ome.tif", 2, 1), ("zstack.svs", 1, 3), ("zstack_dicom", 1, 3), ("versa.scn", 1, 1)],
)
def test_the_files_that_showed_these_faults(shared, name, scenes, planes):
    with open_slide(shared / "faults" / name) as slide:
        assert (len(slide.scenes), slide.focal_planes, slide.pixel_size.mpp) == (scenes, planes, MPP)
