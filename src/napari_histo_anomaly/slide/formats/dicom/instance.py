"""One object of a series, wherever it is kept, and what its header says."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from pydicom import Dataset, uid
from wsidicom.errors import WsiDicomError, WsiDicomFileError
from wsidicom.instance import WsiDataset
from wsidicom.instance.per_frame_group_positions import PerFrameGroupPositions

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.slide.formats.dicom.series import PARSING_ERRORS
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size

HEADER_ERRORS = (
    *PARSING_ERRORS,
    *(AttributeError, LookupError, TypeError, ArithmeticError, WsiDicomError, WsiDicomFileError),
)
SIZE_TOLERANCE = 0.02


class Instance(ABC):
    """A DICOM object with the frames of one image, or with a part of them."""

    def __init__(self, address: Address, header: Dataset) -> None:
        self.address, self.header = address, header
        self.frame_count = int(header.get("NumberOfFrames") or 1)
        self.size_px = int(header.TotalPixelMatrixColumns), int(header.TotalPixelMatrixRows)
        self.tile_px = int(header.Columns), int(header.Rows)

    @property
    @abstractmethod
    def syntax(self) -> uid.UID:
        """The transfer syntax of its frames."""

    @property
    @abstractmethod
    def positions(self) -> PerFrameGroupPositions | None:
        """Where each frame lies, if it lists that."""

    @abstractmethod
    def frame(self, index: int) -> bytes:
        """Read the stored bytes of a frame, counted from 0."""

    @property
    def frames_at_once(self) -> int:
        """How many frames are best asked for together."""
        return 1

    def prefetch(self, indices: Sequence[int]) -> None:  # noqa: B027
        """Say which frames are about to be read. Those on a server are then fetched together."""

    def close(self) -> None:  # noqa: B027
        """Let go of its file."""

    def icc_profile(self, optical_path: str) -> bytes | None:
        return self.optical_paths.get(optical_path, Dataset()).get("ICCProfile")

    @cached_property
    def kind(self) -> str:
        """What it shows: "VOLUME" for tissue, "LABEL", "OVERVIEW" and so on, or "" if the header does not say."""
        if "ImageType" in self.header and self.header["ImageType"].VM > 2 and self.header.ImageType[2]:
            return str(self.header.ImageType[2])
        with suppress(*HEADER_ERRORS):
            return str(self._shared.WholeSlideMicroscopyImageFrameTypeSequence[0].FrameType[2])
        return "LABEL" if self.header.get("SpecimenLabelInImage") == "YES" else ""

    @cached_property
    def spacing(self) -> PixelSize | None:
        """The stated distance between pixels."""
        with suppress(*HEADER_ERRORS):
            row_mm, col_mm = self._shared.PixelMeasuresSequence[0].PixelSpacing
            return stated_pixel_size(col_mm, row_mm, ("mm", "mm"))
        return None

    @property
    def origin_um(self) -> tuple[float, float]:
        """The place of its first pixel on the glass, or (0, 0) if that is not stated."""
        with suppress(*HEADER_ERRORS):
            origin = self.header.TotalPixelMatrixOriginSequence[0]
            x_mm, y_mm = origin.XOffsetInSlideCoordinateSystem, origin.YOffsetInSlideCoordinateSystem
            return 1000 * float(x_mm), 1000 * float(y_mm)
        return 0, 0

    @property
    def height_um(self) -> float:
        """The height of its first focal plane above the glass. Writers state it in one of two places."""
        with suppress(*HEADER_ERRORS):
            return float(self.header.TotalPixelMatrixOriginSequence[0].ZOffsetInSlideCoordinateSystem)
        with suppress(*HEADER_ERRORS):
            return float(self._shared.PlanePositionSlideSequence[0].ZOffsetInSlideCoordinateSystem)
        return 0

    @cached_property
    def optical_paths(self) -> dict[str, Dataset]:
        """The ways in which its frames were lit, by their identifiers and in their order."""
        paths = {_identifier(each): each for each in self.header.get("OpticalPathSequence") or ()}
        with suppress(*HEADER_ERRORS):
            only = _identifier(self._shared.OpticalPathIdentificationSequence[0])
            if int(self.header.get("NumberOfOpticalPaths") or 1) == 1:
                return {only: paths.get(only, Dataset())}
        return paths or {"": Dataset()}

    def frame_places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the x, y, height and optical path of each listed frame."""
        listed, count = self.positions, self.frame_count
        if listed is None or len(listed.columns) != count:
            raise ValueError("it does not list the place of every frame")
        z, paths = listed.z_offsets, listed.optical_path_identifiers
        paths = np.full(count, next(iter(self.optical_paths))) if paths is None else np.char.strip(paths)
        return listed.columns - 1, listed.rows - 1, np.zeros(count) if z is None else z, paths

    def pixel_size(self) -> tuple[PixelSize | None, str]:
        """Return the size of its pixels and "", or None and how its spacing contradicts the area that it shows."""
        header, spacing, (width, height) = self.header, self.spacing, self.size_px
        area = stated_pixel_size(header.get("ImagedVolumeWidth"), header.get("ImagedVolumeHeight"), ("mm", "mm"))
        if spacing is None or area is None or self._is_covered(*spacing.to_px(area.x_um, area.y_um)):
            return spacing, ""
        implied = PixelSize(round(area.x_um / width, 6), round(area.y_um / height, 6))
        # Orthanc's converter divides each side of the area by the other's pixels. Only one of the two can be square.
        square = next(filter(_is_square, (spacing, implied)), None)
        if square and self._is_covered(*spacing.to_px(area.y_um, area.x_um)):
            return square, ""
        return None, (
            f"states a pixel size of {_text(spacing)}, but also an imaged area of {area.x_um / 1000:.4g} x "
            f"{area.y_um / 1000:.4g} mm, which would make it {_text(implied)}"
        )

    @property
    def _shared(self) -> Dataset:
        return self.header.SharedFunctionalGroupsSequence[0]

    def _is_covered(self, *area_px: float) -> bool:
        """Tell whether an area is that of the image, which may have been padded to whole tiles."""
        return all(
            abs(side - wanted) <= SIZE_TOLERANCE * side + 2 or (side % tile == 0 and side - tile < wanted < side)
            for side, tile, wanted in zip(self.size_px, self.tile_px, area_px, strict=True)
        )


def dataset_of(**attributes: object) -> Dataset:
    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def listed_positions(dataset: WsiDataset) -> PerFrameGroupPositions | None:
    """Read where each frame lies, or return None if the frames just follow one another."""
    try:
        return None if dataset.states_tiled_full else dataset.frame_positions
    except WsiDicomError as error:
        if "do not state where" in str(error):
            return None
        raise


def _identifier(optical_path: Dataset) -> str:
    return str(optical_path.get("OpticalPathIdentifier") or "").strip()


def _is_square(size: PixelSize) -> bool:
    return math.isclose(size.x_um, size.y_um, rel_tol=SIZE_TOLERANCE)


def _text(size: PixelSize) -> str:
    return f"{size.mpp:.4g} µm" if _is_square(size) else f"{size.x_um:.4g} x {size.y_um:.4g} µm"
