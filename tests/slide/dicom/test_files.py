"""DICOM series on a disk, with the quirks that their writers give them."""

import hashlib
import struct

import numpy as np
import pydicom
import pytest
from openslide import OpenSlide
from scipy.ndimage import gaussian_filter

from napari_histo_anomaly.errors import PixelSizeError, SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.review.store.database import StoreFile
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import level_scales, place
from napari_histo_anomaly.slide.formats.vendor import OpenSlideHandle, VendorLevel
from tests import slides
from tests.slide.dicom import series
from tests.slide.dicom.series import LAYOUTS, RGB, edited, keeping, optical_path, pyramid, with_frames
from tests.slide.writers import MPP, add_dicom

WHOLE = Box(0, 0, 515, 389)
RED = np.full((100, 120, 3), (200, 30, 30), np.uint8)


def whole(folder):
    with open_slide(folder) as slide:
        return slide.read(WHOLE, MPP)


def gap(one, other=RGB):
    return np.abs(one.astype(int) - other).mean()


def released_fingerprint(folder):
    """As releases 0.1.0 and 0.2.0 made it, from OpenSlide's reading of the files themselves."""
    file = min(folder.iterdir())
    with OpenSlide(file) as slide:
        base, handle = Box(0, 0, *slide.dimensions), OpenSlideHandle(file, file, slide)
        stored = [VendorLevel(handle, slide, index) for index in range(slide.level_count)]
        scales = [level_scales(base, level.box, (level.tile_width, level.tile_height)) for level in stored]
        levels = [place(level, base, each[0]) for level, each in zip(stored, scales, strict=True) if len(each) == 1]
        series = hashlib.sha256(f"{pydicom.dcmread(file).SeriesInstanceUID}\0".encode()).hexdigest()
        return pixel_fingerprint(levels, series.encode())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_series_keeps_its_released_fingerprint(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(
        "napari_histo_anomaly.slide.formats.common.digests.WHOLE_PX", 100_000
    )  # as if the slide were large
    with open_slide(LAYOUTS[layout](tmp_path)) as slide:
        assert slide.fingerprint == released_fingerprint(tmp_path)


@pytest.mark.parametrize(
    ("name", "fingerprint", "edition"),
    [
        ("formats/dicom-29um.dcm", "f483355dd9ae303473f91a68e7c2ee50", ""),
        ("faults/zstack_dicom", "852013460d784ee41f18afecf750f113", "b83034a9e6e0fd26"),
    ],
)
def test_real_files_keep_theirs(shared, name, fingerprint, edition):
    with open_slide(shared / name) as slide:
        assert (slide.fingerprint, slide.edition) == (fingerprint, edition)


def test_a_concatenation_keeps_the_fingerprint_of_the_release_that_has_its_verdicts(tmp_path):
    def fingerprint():
        with open_slide(tmp_path) as slide:
            return slide.fingerprint

    def store_something(subject):
        with StoreFile().writing() as store:
            store.execute("INSERT INTO entries VALUES (NULL, ?, 'verdict', '', NULL, '', '')", [subject])

    first, second = released_fingerprint(pyramid(tmp_path, layout="concatenated")), fingerprint()
    store_something("another slide")
    assert fingerprint() == second != first
    store_something(first)
    assert fingerprint() == first
    store_something(second)
    assert fingerprint() == second


def in_odd_lengths(header):
    frames = [frame + b"\0" for frame in series.frames_of(header)]
    header.PixelData = b"".join(b"\xfe\xff\x00\xe0" + struct.pack("<I", len(each)) + each for each in [b"", *frames])


def in_colour_planes(header):
    header.PixelData = np.frombuffer(header.PixelData, np.uint8).reshape(-1, 128 * 128, 3).swapaxes(1, 2).tobytes()


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: edited(pyramid(folder), with_frames(list, fragments_per_frame=3)),
        lambda folder: edited(
            slides.write_dicom(folder, RGB, tile=640), with_frames(list, fragments_per_frame=3, has_bot=False)
        ),
        lambda folder: edited(pyramid(folder), in_odd_lengths),
        lambda folder: edited(pyramid(folder, raw=True), in_colour_planes, PlanarConfiguration=1),
        lambda folder: edited(pyramid(folder, raw=True, layout="listed"), series.in_implicit_syntax),
        lambda folder: edited(pyramid(folder), DimensionOrganizationType=None, StudyInstanceUID=None),
        lambda folder: edited(pyramid(folder, layout="concatenated"), InConcatenationTotalNumber=None),
    ],
    ids=["pieces", "one frame in pieces", "odd lengths", "colour planes", "implicit", "bare header", "no total"],
)
def test_frames_are_found_however_they_are_stored(tmp_path, write):
    region = whole(write(tmp_path))
    assert gap(region.rgb) < 5
    assert region.unreadable is None


def test_a_damaged_frame_is_unreadable_at_every_scale(tmp_path):
    with open_slide(LAYOUTS["damaged"](tmp_path)) as slide:
        assert slide.read(WHOLE, MPP).unreadable.sum() == 128 * 128
        assert slide.read(Box(0, 0, 60, 40), 8 * MPP).unreadable[:16, :16].all()


@pytest.mark.parametrize("layout", ["full", "listed"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_missing_part_of_a_concatenation_without_a_total(tmp_path, layout, number):
    """Of listed frames, the first part holds the upper tiles and the second the lower."""
    if layout == "full":
        add_dicom(tmp_path, "a", [RGB], layout="concatenated")
        (tmp_path / f"a-{3 - number}.dcm").unlink()
    else:
        edited(add_dicom(tmp_path, "a", [RGB], layout="listed"), keeping(lambda x, y: (y < 256) == (number == 1)))
    edited(tmp_path, ConcatenationUID="1.2", InConcatenationNumber=number, InConcatenationTotalNumber=None)
    with pytest.raises(SlideError, match="incomplete"):
        open_slide(tmp_path)


def test_tissue_that_only_a_coarser_level_of_such_a_concatenation_shows_is_unreadable(tmp_path):
    upper = keeping(lambda x, y: y < 256)
    edited(pyramid(tmp_path, layout="listed"), upper, only="1-*", ConcatenationUID="1.2", InConcatenationNumber=1)
    unreadable = whole(tmp_path).unreadable
    assert unreadable[256:384, :512].all()
    assert not unreadable[:256].any()


def test_a_sparse_stack_without_a_count_of_planes_is_read_in_focus(tmp_path):
    add_dicom(tmp_path, "a", [gaussian_filter(RGB, (3, 3, 0)), RGB], layout="listed")
    edited(tmp_path, keeping(lambda x, y: x < 256), TotalPixelMatrixFocalPlanes=None)
    with open_slide(tmp_path) as slide:
        assert slide.focal_planes == 2
        assert gap(slide.read(Box(0, 0, 128, 384), MPP).rgb, RGB[:384, :128]) < 5
        assert slide.fingerprint == released_fingerprint(tmp_path)
        assert slide.edition


def listed_paths(folder):
    def change(header):
        for index, group in enumerate(groups := header.PerFrameFunctionalGroupsSequence):
            name = "bright" if index < len(groups) / 2 else "other"
            group.OpticalPathIdentificationSequence = [series.dataset(OpticalPathIdentifier=name)]

    paths = [optical_path("other", "111747"), optical_path("bright", "111744")]
    return edited(pyramid(folder, [RGB[::-1], RGB], layout="listed"), change, OpticalPathSequence=paths)


def a_file_for_each_path(folder, grey=False):
    edited(pyramid(folder, name="a"), OpticalPathSequence=[optical_path("1", "111744")])
    pyramid(folder, [255 - RGB[:300, :400]], "b")
    return edited(folder, only="b*", OpticalPathSequence=[optical_path("2", "111743")], SamplesPerPixel=3 - 2 * grey)


@pytest.mark.parametrize(
    "write",
    [
        series.two_optical_paths,
        lambda folder: series.two_optical_paths(folder, None, None),
        listed_paths,
        a_file_for_each_path,
        lambda folder: a_file_for_each_path(folder, grey=True),
    ],
    ids=["stated", "unstated", "listed", "files", "grey"],
)
def test_of_two_optical_paths_the_brightfield_one_is_read(tmp_path, write):
    with open_slide(write(tmp_path)) as slide:
        assert (slide.scenes, slide.focal_planes) == ([WHOLE], 1)
        assert gap(slide.read(WHOLE, MPP).rgb) < 5
        assert "optical paths" in slide.warnings[0]


def test_tissue_stays_where_it_lay_while_another_optical_path_was_the_main_region(tmp_path):
    pyramid(tmp_path, [RGB[:300, :400]], "a")
    pyramid(tmp_path, [255 - slides.tissue(515, 389, seed=5)], "b")
    with open_slide(tmp_path) as before:
        place, fingerprint, edition = before.scenes[1], before.fingerprint, before.edition
    edited(tmp_path, only="b*", OpticalPathSequence=[optical_path("2", "111743")])
    with open_slide(tmp_path) as slide:
        assert (slide.scenes, slide.fingerprint) == ([place], fingerprint)
        assert slide.edition != edition
        assert gap(slide.read(place, MPP).rgb, RGB[:300, :400]) < 5


def with_area(folder, width_px, height_px, mpp=MPP):
    slides.write_dicom(folder, RGB, mpp, downsamples=(1,))
    return edited(folder, ImagedVolumeWidth=width_px * MPP / 1000, ImagedVolumeHeight=height_px * MPP / 1000)


@pytest.mark.parametrize("times", [0.5, 0.85, 1.17, 1000])
def test_a_pixel_size_that_contradicts_the_imaged_volume_is_questioned(tmp_path, times):
    with open_slide(with_area(tmp_path, 515 * times, 389 * times)) as slide:
        assert slide.pixel_size is None
        with pytest.raises(PixelSizeError, match=rf"0\.972 µm, but also .* {MPP * times:.4g} µm.*--mpp"):
            slide.require_resolution(MPP)
    with open_slide(tmp_path, 0.5) as slide:
        assert slide.require_pixel_size().mpp == 0.5


@pytest.mark.parametrize(
    "stated", [(515, 389), (389, 515), (0, 0), (515, 389, (MPP * 389 / 515, MPP * 515 / 389))], ids=str
)
def test_an_imaged_volume_that_agrees_or_is_only_crosswise(tmp_path, stated):
    with open_slide(with_area(tmp_path, *stated)) as slide:
        assert slide.pixel_size.to_um(1, 1) == pytest.approx((MPP, MPP), rel=1e-4)


def test_the_output_of_orthancs_converter(shared):
    with open_slide(shared / "faults/orthanc") as slide:
        assert slide.pixel_size.to_um(1, 1) == pytest.approx((1.011, 1.011), rel=1e-4)
        assert (slide.scenes, slide.warnings) == ([Box(0, 0, 1280, 1024)], [])
        assert slide.read(slide.scenes[0], 1.011).unreadable is None


def test_jpeg_ls_is_read(shared):
    with open_slide(shared / "formats/dicom-jpegls.dcm") as slide:
        expected = pydicom.dcmread(slide.path).pixel_array[0]
        assert (slide.read(Box(0, 0, 10, 10), slide.pixel_size.mpp).rgb == expected).all()


@pytest.mark.parametrize("label", [{}, {"SpecimenLabelInImage": "YES"}, {"SharedFunctionalGroupsSequence": None}])
def test_a_series_without_image_types_is_read_but_not_its_label(tmp_path, label):
    edited(add_dicom(pyramid(tmp_path), "label", [RED]), only="label*", **label)
    with open_slide(edited(tmp_path, ImageType=None)) as slide:
        assert slide.scenes == [WHOLE]
        assert gap(slide.read(WHOLE, MPP).rgb) < 5
        assert "label" in slide.photos() or "may be its label" in slide.warnings[0]


def test_a_label_alone_is_no_slide(tmp_path):
    edited(add_dicom(tmp_path, "label", [RED]), ImageType=["ORIGINAL", "PRIMARY", "LABEL", "NONE"])
    with pytest.raises(SlideError, match="no scan of tissue"):
        open_slide(tmp_path)
