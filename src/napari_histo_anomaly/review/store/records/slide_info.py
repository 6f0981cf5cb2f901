"""What a review knows of its slide, even when the file is not at hand."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Annotated

import shapely
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.address import Address, AddressLike, address_of, name_of, recorded_address
from napari_histo_anomaly.errors import DataError, SlideError
from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import Slide, open_slide

StoredAddress = Annotated[
    Address,
    PlainValidator(recorded_address),
    # A file name that is not valid Unicode must not keep verdicts from being saved.
    PlainSerializer(lambda address: str(address).encode(errors="replace").decode(), when_used="json"),
]
"""A slide's address as a field of a stored record, in which it is plain text."""


class SlideInfo(BaseModel):
    """A slide's address, identity, size and layout, without its pixels."""

    model_config = ConfigDict(frozen=True)

    path: StoredAddress
    fingerprint: str
    width_px: int
    height_px: int
    pixel_size: PixelSize
    stated_mpp: float | None = None
    """The file's own pixel size, or 0 if it states no usable one. None in an old record, which does not tell."""
    bounds_offset_px: tuple[float, float] = (0, 0)
    edition: str = ""
    scenes: tuple[Box, ...] = ()
    """The scanned regions. Empty in an old record that could not be brought up to date, since its file is away."""
    focal_planes: int = 1
    unread_parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, slide: Slide) -> SlideInfo:
        return cls(
            path=slide.path.absolute(),
            fingerprint=slide.fingerprint,
            width_px=slide.width_px,
            height_px=slide.height_px,
            pixel_size=slide.require_pixel_size(),
            stated_mpp=slide.stated_pixel_size.mpp if slide.stated_pixel_size else 0,
            bounds_offset_px=slide.bounds_offset_px,
            edition=slide.edition,
            scenes=tuple(slide.scenes),
            focal_planes=slide.focal_planes,
            unread_parts=tuple(slide.warnings),
        )

    def reread(self) -> SlideInfo:
        """Open the file, and describe it as it is read today."""
        with self.open() as slide:
            return SlideInfo.of(slide)

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def size_um(self) -> tuple[float, float]:
        return self.pixel_size.to_um(self.width_px, self.height_px)

    def require_own(self, slide_map: SlideMap) -> None:
        """Refuse a map of another slide, or of this one at another pixel size."""
        if (slide_map.fingerprint, slide_map.pixel_size) != (self.fingerprint, self.pixel_size):
            raise DataError(f"This map is not of {self.name} at its present pixel size. Scan the slide again.")

    def to_px(self, shape_um: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shape_um, lambda xy: xy / self.pixel_size.to_um(1, 1))

    def to_um(self, shape_px: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shape_px, lambda xy: xy * self.pixel_size.to_um(1, 1))

    def open(self, moved_to: AddressLike | None = None) -> Slide:
        """Open the slide at this pixel size, and refuse a file that is missing or is another slide."""
        path = address_of(moved_to or self.path)
        way_out = "Open it from where it is now, or give that place with --slide."
        if not path.exists():
            raise SlideError(f"The slide {self.name} is needed, and is not at {path}. {way_out}")
        with ExitStack() as unless_it_fits:
            slide = unless_it_fits.enter_context(open_slide(path))
            if slide.fingerprint != self.fingerprint:
                raise SlideError(f"{path} is not the slide {self.name} that was scanned. {way_out}")
            if slide.pixel_size == self.pixel_size:
                unless_it_fits.pop_all()
                return slide
        return open_slide(path, self.pixel_size.mpp)
