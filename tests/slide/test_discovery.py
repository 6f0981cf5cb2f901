import numpy as np
import pytest
import tifffile

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide import find_slides, is_slide, open_slide
from tests import slides

RGB = slides.tissue(200, 150)


def test_each_slide_of_a_cohort_is_listed_once(tmp_path):
    (tmp_path / "case 2").mkdir()
    (tmp_path / "broken.ndpi").touch()
    expected = [
        tmp_path / "broken.ndpi",
        slides.write_svs(tmp_path / "A.SVS", RGB),
        slides.write_mirax(tmp_path / "b.mrxs", RGB),
        slides.write_ome_zarr(tmp_path / "c.ome.zarr", RGB),
        slides.write_dicom(tmp_path / "series", RGB),
        slides.write_tiff(tmp_path / "case 2/d.tif", RGB),
    ]
    slides.write_snapshot(tmp_path / "A.preview.png", RGB)
    slides.write_ome_zarr(tmp_path / "results/tumor.ome.zarr", RGB[..., :1])
    (tmp_path / "._A.SVS").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").write_text("notes", encoding="utf-8")
    assert find_slides(tmp_path) == sorted(expected)
    assert not is_slide(tmp_path)


def test_snapshots_count_where_there_is_nothing_else(tmp_path):
    assert find_slides(tmp_path) == []
    path = slides.write_snapshot(tmp_path / "a.png", RGB)
    assert find_slides(tmp_path) == [path]


def test_two_dicom_series_in_one_folder_are_two_slides(tmp_path):
    slides.write_dicom(tmp_path, RGB, prefix="one")
    assert find_slides(tmp_path) == [tmp_path]
    slides.write_dicom(tmp_path, RGB[:100], prefix="two")
    assert find_slides(tmp_path) == [tmp_path / "one-0.dcm", tmp_path / "two-0.dcm"]
    with pytest.raises(SlideError, match="2 DICOM slides"):
        open_slide(tmp_path)


def test_dicom_files_need_no_suffix(tmp_path):
    for file in list(slides.write_dicom(tmp_path, RGB).iterdir()):
        file.rename(file.with_suffix(""))
    assert is_slide(tmp_path)
    with open_slide(tmp_path) as slide:
        assert slide.width_px == 200


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(SlideError, match=r"Cannot list .*absent"):
        find_slides(tmp_path / "absent")


def test_other_images_are_not_slides(tmp_path):
    tifffile.imwrite(tmp_path / "photograph.tif", RGB, resolution=(72, 72), resolutionunit="INCH")
    tifffile.imwrite(tmp_path / "flatbed.tif", RGB, resolution=(600, 600), resolutionunit="INCH")
    tifffile.imwrite(tmp_path / "movie.tif", np.stack([RGB] * 5), tile=(64, 64))
    tifffile.imwrite(tmp_path / "labels.tif", RGB[..., 0], tile=(64, 64))
    slides.write_snapshot(tmp_path / "snapshot.png", RGB)
    (tmp_path / "empty.tif").touch()
    assert [path.name for path in [*tmp_path.iterdir(), tmp_path / "absent.svs"] if is_slide(path)] == []
