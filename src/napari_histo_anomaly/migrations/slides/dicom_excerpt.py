"""Hashes a DICOM series through OpenSlide, as releases 0.1.0 and 0.2.0 did wherever it could read the series.

OpenSlide resamples a coarse level in its own way. It reads only files, so it is given an excerpt of the series with
just the frames that are hashed. A slide then has the same fingerprint from an archive as from a disk.
"""

import tempfile
from collections.abc import Iterable
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import level_scales, place
from napari_histo_anomaly.slide.formats.dicom.frames import ImageParts
from napari_histo_anomaly.slide.formats.dicom.instance import Instance, dataset_of
from napari_histo_anomaly.slide.formats.vendor import VendorLevel
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.storage import writing

_NO_FRAME = bytes(2)
_COPIED = """
    SOPClassUID SOPInstanceUID SeriesInstanceUID ImageType SOPInstanceUIDOfConcatenationSource ConcatenationUID
    InConcatenationNumber InConcatenationTotalNumber TotalPixelMatrixRows TotalPixelMatrixColumns Rows Columns
    TotalPixelMatrixFocalPlanes SamplesPerPixel PhotometricInterpretation PlanarConfiguration BitsAllocated BitsStored
    HighBit PixelRepresentation
"""


def openslide_fingerprint(instances: list[Instance], images: list[ImageParts]) -> str | None:
    """Hash OpenSlide's reading of a series, whose `images` are those of tissue. None if OpenSlide refuses it."""
    with (
        writing(Path(tempfile.gettempdir())),
        tempfile.TemporaryDirectory() as folder,
        closing(_Excerpt(Path(folder), instances, images)) as excerpt,
    ):
        return excerpt.fingerprint()


class _Excerpt:
    """A copy of a series for OpenSlide, with the frames that are being read. It has no label and no patient."""

    def __init__(self, folder: Path, instances: list[Instance], images: list[ImageParts]) -> None:
        self._files = {each: folder / f"{number}.dcm" for number, each in enumerate(instances)}
        self._places = {part: _places(parts, part) for parts in images for part in parts}
        self._held = {each: set[int]() for each in instances}
        self._slide: OpenSlide | None = None

    def fingerprint(self) -> str | None:
        """None if OpenSlide refuses the series."""
        for instance in self._files:
            self._write(instance)
        try:
            slide = self._opened()
        except OpenSlideError:
            return None
        base, levels = Box(0, 0, *slide.dimensions), list[PyramidLevel]()
        for level in (_ExcerptLevel(self, slide, index) for index in range(slide.level_count)):
            if len(scales := level_scales(base, level.box, (level.tile_width, level.tile_height))) == 1:
                levels.append(place(level, base, scales[0]))
        return pixel_fingerprint(levels, slide.properties["openslide.quickhash-1"].encode("ascii"))

    def hold(self, size_px: tuple[int, int], boxes: Iterable[Box]) -> bool:
        """Copy the frames under some boxes of the image of that size. False if there are none."""
        wanted = {part: set[int]() for part in self._places if part.size_px == size_px}
        for box, part in product(boxes, wanted):
            (x, y), (width, height) = self._places[part], part.tile_px
            is_under = (x < box.right) & (x + width > box.x) & (y < box.bottom) & (y + height > box.y)
            wanted[part].update(np.flatnonzero(is_under).tolist())
        lacking = {part: frames for part, frames in wanted.items() if not frames <= self._held[part]}
        for part, frames in lacking.items():
            part.prefetch(sorted(frames))
        for part, frames in lacking.items():
            self._held[part] = frames
            self._write(part)
        return any(wanted.values())

    def read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image | None:
        try:
            return self._opened().read_region(corner, level, size)
        except OpenSlideError:
            self.close()  # it fails for good after one damaged frame
            return None

    def close(self) -> None:
        if self._slide is not None:
            self._slide.close()
        self._slide = None

    def _opened(self) -> OpenSlide:
        self._slide = self._slide or OpenSlide(self._files[next(iter(self._places))])
        return self._slide

    def _write(self, instance: Instance) -> None:
        self.close()
        held = sorted(self._held[instance])
        frames = [_frame(instance, index) for index in held] or [_NO_FRAME]
        corners = self._places[instance][:, held].T.tolist() if held else [[0, 0]]
        copy = dataset_of(**{key: instance.header[key].value for key in _COPIED.split() if key in instance.header})
        copy.DimensionOrganizationType, copy.NumberOfFrames = "TILED_SPARSE", len(frames)
        copy.PerFrameFunctionalGroupsSequence = [_placed(x, y) for x, y in corners]
        # A label counts only by its presence, and an archive is not asked how its pixels are stored.
        like = instance if instance in self._places else next(iter(self._places))
        copy.file_meta, copy.PhotometricInterpretation = FileMetaDataset(), like.header.PhotometricInterpretation
        copy.file_meta.TransferSyntaxUID = syntax = like.syntax
        copy.add_new("PixelData", "OB", encaps.encapsulate(frames) if syntax.is_encapsulated else b"".join(frames))
        copy.save_as(self._files[instance], enforce_file_format=True)


class _ExcerptLevel(VendorLevel):
    """A level of the excerpt. It copies all the frames that `prefetch` announced in one go, before any is read."""

    def __init__(self, excerpt: _Excerpt, slide: OpenSlide, index: int) -> None:
        super().__init__(excerpt, slide, index)
        self._excerpt, self._size_px = excerpt, slide.level_dimensions[index]
        self._wanted: list[Box] = []
        self._margin_px = 2 if index else 0  # OpenSlide's resampling reaches into the neighbours

    def prefetch(self, box: Box) -> None:
        self._wanted.append(self.whole_tiles(box).grown(self._margin_px))

    def make_tile(self, col: int, row: int) -> Region:
        if self._wanted:
            self._excerpt.hold(self._size_px, self._wanted)
            self._wanted = []
        box = self.tile_box(col, row)
        is_stored = self._excerpt.hold(self._size_px, [box.grown(self._margin_px)])
        return super().make_tile(col, row) if is_stored else Region.blank(box)


def _places(parts: ImageParts, part: Instance) -> np.ndarray:
    """The x and the y of each of a part's frames. Unless they are listed, only the first plane's count."""
    if part.positions:
        return np.array(part.frame_places()[:2])
    first = sum(each.frame_count for each in parts[: parts.index(part)])
    width, height = part.tile_px
    rows, cols = np.divmod(first + np.arange(part.frame_count), -(-part.size_px[0] // width))
    return np.array([cols * width, rows * height])[:, rows * height < part.size_px[1]]


def _frame(instance: Instance, index: int) -> bytes:
    try:
        return instance.frame(index) or _NO_FRAME
    except ValueError:
        return _NO_FRAME


def _placed(x: int, y: int) -> Dataset:
    position = dataset_of(ColumnPositionInTotalImagePixelMatrix=x + 1, RowPositionInTotalImagePixelMatrix=y + 1)
    return dataset_of(PlanePositionSlideSequence=[position])
