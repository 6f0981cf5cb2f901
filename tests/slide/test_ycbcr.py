"""Files whose header is no guide to their colour space."""

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import open_slide
from tests import slides

TISSUE = slides.tissue(256, 256)
ON_GLASS = slides.on_glass(TISSUE[:128, :128], 64)


def ycbcr(rgb):
    return np.asarray(Image.fromarray(rgb).convert("YCbCr"))


def write_jpeg2000(path, levels, code, **options):
    with tifffile.TiffWriter(path) as tiff:
        for level in levels:
            tile = imagecodecs.jpeg2k_encode(level, codecformat="j2k", mct=False)
            layout = {"shape": level.shape, "dtype": np.uint8, "tile": level.shape[:2], "photometric": "rgb"}
            tiff.write(iter([tile]), compression=code, metadata=None, **layout, **options)
    return path


def aperio(path, rgb):
    return write_jpeg2000(path, [ycbcr(rgb)], 33003, description="Aperio\n|MPP = 1")


def bioformats(path, rgb):
    return slides.write_ome_tiff(path, rgb, compression=33003)


def libvips(path, rgb):
    return write_jpeg2000(path, [ycbcr(rgb), ycbcr(ycbcr(slides.shrunk(rgb, 2)))], 33004)


def jpeg_without_markers(path, rgb):
    jpeg = slides.encode_jpeg(rgb)
    layout = {"shape": rgb.shape, "dtype": np.uint8, "tile": rgb.shape[:2], "compression": "jpeg"}
    tifffile.imwrite(path, iter([jpeg[:2] + jpeg[jpeg.index(b"\xff\xdb") :]]), **layout)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.RGB)
    return path


def dicom_called_rgb(path, rgb):
    for file in list(slides.write_dicom(path, rgb).iterdir()):
        header = pydicom.dcmread(file)
        header.PhotometricInterpretation = "RGB"
        header.save_as(file)
    return path


@pytest.mark.parametrize("rgb", [TISSUE, ON_GLASS], ids=["all tissue", "on glass"])
@pytest.mark.parametrize("write", [aperio, bioformats, libvips, jpeg_without_markers, dicom_called_rgb])
def test_the_colours_come_out_right(tmp_path, write, rgb):
    with open_slide(write(tmp_path / "slide", rgb), mpp=1) as slide:
        for factor in 1, 2:
            read = slide.read(Box(0, 0, 256 // factor, 256 // factor), factor).rgb
            assert np.abs(read.astype(int) - slides.shrunk(rgb, factor)).mean() < 6


def test_real_tissue_without_glass_is_never_taken_for_ycbcr(shared, tmp_path):
    with open_slide(shared / "nodes/metastasis.tif") as node:
        fields = [node.read(Box(x, y, 64, 64), 1).rgb for x in range(2500, 5500, 500) for y in range(1500, 6500, 1000)]
    for field in fields:
        with open_slide(write_jpeg2000(tmp_path / "a.tif", [field], 33005), mpp=1) as slide:
            assert np.array_equal(slide.read(Box(0, 0, 64, 64), 1).rgb, field)
