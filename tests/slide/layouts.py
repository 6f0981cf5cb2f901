"""Every way of saving one piece of tissue that has to give one result."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from napari_histo_anomaly.slide import open_slide
from tests import slides

MPP = 0.972
FINEST_MPP = MPP / 4


@dataclass(frozen=True)
class Layout:
    name: str
    write: Callable
    mpp: float | tuple[float, float] = MPP
    options: dict = field(default_factory=dict)
    prepare: Callable = np.asarray
    states_mpp: bool = True

    def save(self, folder, finest):
        """Write tissue that was drawn at 40x."""
        x_um, y_um = self.mpp if isinstance(self.mpp, tuple) else (self.mpp, self.mpp)
        width, height = finest.shape[1] * FINEST_MPP / x_um, finest.shape[0] * FINEST_MPP / y_um
        # The box keeps the pixel size exact when the tissue is not a whole number of pixels.
        box = (0, 0, int(width + 1e-6) * x_um / FINEST_MPP, int(height + 1e-6) * y_um / FINEST_MPP)
        box = tuple(min(edge, limit) for edge, limit in zip(box, (0, 0, *finest.shape[1::-1]), strict=True))
        rgb = slides.resized(finest, int(width + 1e-6), int(height + 1e-6), box)
        return self.write(folder / self.name, self.prepare(rgb), self.mpp, **self.options)

    def open(self, folder, finest):
        return open_slide(self.save(folder, finest), None if self.states_mpp else self.mpp)


def white_as_transparent_black(rgb):
    opaque = rgb.min(axis=2, keepdims=True) < 255
    return np.dstack([rgb * opaque, 255 * opaque]).astype(np.uint8)


def one_dicom_file(folder, rgb, mpp):
    return slides.write_dicom(folder, rgb, mpp) / "level-1.dcm"


def with_bits(bits):
    return lambda rgb: np.rint(rgb * ((2**bits - 1) / 255)).astype(np.uint16)


ONE_LEVEL = {"downsamples": (1,)}
LAYOUTS = [
    Layout("40x.svs", slides.write_svs, 0.243, {"downsamples": (1, 4, 16)}),
    Layout("40x-only.svs", slides.write_svs, 0.243, ONE_LEVEL),
    Layout("20x-and-5x.svs", slides.write_svs, 0.499),
    Layout("odd-size.svs", slides.write_svs, 0.2527),
    Layout("Lymphknoten ü 淋巴结.SVS", slides.write_svs),
    Layout("jpeg2000.svs", slides.write_svs, MPP, {"compression": 33005}),
    Layout("fractional.tif", slides.write_tiff, 0.243, {"downsamples": (1, 3.3, 7.7)}),
    Layout("thirds.tif", slides.write_tiff, 0.324, {"downsamples": (1, 3)}),
    Layout("non-square.tif", slides.write_tiff, (0.486, 0.7)),
    Layout("inches.tiff", slides.write_tiff, 0.486, {"unit": "INCH"}),
    Layout("coarser.tif", slides.write_tiff, 1.1),
    Layout("planar.tif", slides.write_tiff, 0.486, {"planarconfig": "separate"}),
    Layout("16-bit.tif", slides.write_tiff, MPP, {"byteorder": ">"}, with_bits(16)),
    Layout("12-in-16-bit.tif", slides.write_tiff, prepare=with_bits(12)),
    Layout("8-in-16-bit.tif", slides.write_tiff, prepare=with_bits(8)),
    Layout("alpha.tif", slides.write_tiff, prepare=white_as_transparent_black),
    Layout("missing-tiles.tif", slides.write_tiff, 0.486, {"omit": slides.is_white}),
    Layout(
        "strips.tif", slides.write_tiff, 0.486, {"tile": None, "compression": "lzw", "rowsperstrip": 7, **ONE_LEVEL}
    ),
    Layout("jpeg-strips.tif", slides.write_tiff, 0.486, {"tile": None, "rowsperstrip": 48, **slides.JPEG, **ONE_LEVEL}),
    Layout("raw.tif", slides.write_tiff, 0.486, {"tile": None, "compression": None, **ONE_LEVEL}),
    Layout(
        "raw-planar-16-bit.tif",
        slides.write_tiff,
        MPP,
        {"tile": None, "compression": None, "planarconfig": "separate", "byteorder": ">", "rowsperstrip": 9},
        with_bits(16),
    ),
    Layout("nanometres.ome.tif", slides.write_ome_tiff, 0.243, {"unit": "nm"}),
    Layout("planar.ome.tiff", slides.write_ome_tiff, (0.6, 0.486), {"planarconfig": "separate"}),
    Layout("philips.tif", slides.write_philips, 0.243),
    Layout("dicom-folder", slides.write_dicom, 0.243),
    Layout("dicom-file", one_dicom_file, (0.5, 0.486)),
    Layout("v2.ome.zarr", slides.write_ome_zarr, 0.486),
    Layout("v3.ome.zarr", slides.write_ome_zarr, MPP, {"version": 3, "shards": (1, 3, 1, 512, 512)}, with_bits(16)),
    Layout("mirax.mrxs", slides.write_mirax, 0.486),
    Layout("Gewebe ä.MRXS", slides.write_mirax),
    Layout("leica.scn", slides.write_leica, 0.486),
    Layout("ventana.bif", slides.write_ventana, 0.486),
    Layout("snapshot.png", slides.write_snapshot, 0.486, prepare=white_as_transparent_black, states_mpp=False),
    Layout("snapshot.JPG", slides.write_snapshot, states_mpp=False),
]
