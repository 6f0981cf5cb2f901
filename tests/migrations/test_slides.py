"""Files that are read better than release 0.1.0 read them. Each fingerprint here is the one that it gave."""

import numpy as np
import pytest
import tifffile

from napari_histo_anomaly.slide import open_slide
from tests import slides

RAMP = (np.arange(300 * 400 * 3) % 251).astype(np.uint8).reshape(300, 400, 3)


def twelve_bits(has_hot_pixel):
    samples = RAMP.astype(np.uint16) * 16
    samples[99, 99] = 60_000 if has_hot_pixel else 0
    return samples


def tiff(path, has_hot_pixel):
    return slides.write_tiff(path / "a.tif", twelve_bits(has_hot_pixel), downsamples=(1,), compression=None)


def zarr(path, has_hot_pixel):
    return slides.write_ome_zarr(path / "a.zarr", twelve_bits(has_hot_pixel), downsamples=(1,), compressors=None)


def zarr_on_white(path, lacks_a_colour):
    slides.write_ome_zarr(path / "a.zarr", RAMP, downsamples=(1,), chunk=128, fill_value=255, compressors=None)
    if lacks_a_colour:
        (path / "a.zarr/0/0.2.0.1.1").unlink()
    return path / "a.zarr"


def ycbcr(path, is_turned):
    orientation = (274, "H", 1, 3 if is_turned else 1)
    tifffile.imwrite(
        path / "a.tif", RAMP, photometric="ycbcr", subsampling=(1, 1), tile=(128, 128), extratags=[orientation]
    )
    return path / "a.tif"


@pytest.mark.parametrize(
    ("write", "was_misread", "fingerprint"),
    [
        (tiff, False, "e9a100a6dbd73c7c659410693ff6088b"),
        (tiff, True, "3218b30ab2ed1e33864bf7f372bedda1"),
        (zarr, False, "94b1cb6450e50ce224d438d9438cb266"),
        (zarr, True, "8b91220e32d26fe42e809007224ec2e4"),
        (zarr_on_white, False, "b8a4710843d6b8e4ae5411b602ede7d1"),
        (zarr_on_white, True, "f48540d8150d9bf273025ff914c9926a"),
        (ycbcr, False, "f948856f89fe79bf6c80541b5dab1538"),
        (ycbcr, True, "864f6a4231391469e990e428125dd464"),
    ],
)
def test_the_fingerprint_stays_and_only_a_misread_file_gets_a_new_edition(tmp_path, write, was_misread, fingerprint):
    with open_slide(write(tmp_path, was_misread)) as slide:
        assert (slide.fingerprint, bool(slide.edition)) == (fingerprint, was_misread)
