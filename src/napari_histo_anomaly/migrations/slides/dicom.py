"""DICOM series as releases 0.1.0 and 0.2.0 read them, which gives the fingerprint and coordinates of their verdicts.

They hashed OpenSlide's pixels where it could read the series, and took another optical path for a focal plane or a
region.
"""

import sqlite3
from contextlib import closing, suppress

from napari_histo_anomaly.migrations.slides.dicom_excerpt import openslide_fingerprint
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.dicom.frames import DicomLevel, ImageParts, levels_of
from napari_histo_anomaly.slide.formats.dicom.instance import Instance
from napari_histo_anomaly.slide.formats.dicom.scenes import DicomPlane, regions_of
from napari_histo_anomaly.slide.pyramid.mosaic import Mosaic, Scene
from napari_histo_anomaly.storage import data_folder


class ReleasedSeries:
    """A series as those releases read it, given its images of tissue and the regions that are read today."""

    def __init__(
        self,
        instances: list[Instance],
        images: list[ImageParts],
        regions: list[list[DicomPlane]],
        has_other_paths: bool,
    ) -> None:
        self._instances, self._images = instances, images
        self._regions = regions_of(levels_of(images, by_optical_path=False)) if has_other_paths else regions
        self._origins_px = _origins_px(self._regions) if has_other_paths else {}

    def origin_px(self, base: DicomLevel) -> tuple[int, int] | None:
        """Give the place that a region had beside the other optical paths, or None if it is laid out as ever."""
        return self._origins_px.get(base.instance)

    def fingerprint(self) -> str:
        header = self._images[0][0].header

        def own() -> str:
            return pixel_fingerprint(self._regions[0][0], str(header.SeriesInstanceUID).encode())

        # Release 0.1.0 refused these, and a later OpenSlide that reads them must not change their fingerprint.
        if header.BitsAllocated > 8 or int(header.get("TotalPixelMatrixFocalPlanes") or 1) > 1:
            return own()
        if len(self._images[0]) == 1:
            return openslide_fingerprint(self._instances, self._images) or own()
        # The two releases differ on a concatenation. The first one's stands where only that has verdicts.
        if _is_in_store(second := own()) is False:
            first = openslide_fingerprint(self._instances, self._images)
            if first and _is_in_store(first):
                return first
        return second


def _origins_px(regions: list[list[DicomPlane]]) -> dict[Instance, tuple[int, int]]:
    scenes = [Scene(planes, planes[0][0].instance.spacing) for planes in regions]
    boxes = Mosaic(scenes, (0, 0), None).boxes
    return {plane[0].instance: (box.x, box.y) for planes, box in zip(regions, boxes, strict=True) for plane in planes}


def _is_in_store(fingerprint: str) -> bool | None:
    """Whether the verdict store knows a slide. None if there is no store that can be read."""
    if (path := data_folder() / "verdicts.sqlite").exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as store:
            return bool(store.execute("SELECT 1 FROM entries WHERE subject=? LIMIT 1", [fingerprint]).fetchone())
    return None
