"""Tells the scans of tissue in a file from its side pictures: the label, and overviews of the glass."""

import math
import re
from collections.abc import Iterable

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.slide.formats.common.refusals import check_counts
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

COARSEST_SCAN_MPP = 2.0

# "macro" alone can also mean a macrometastasis, and a name with a dot in it begins with that of a file.
_SIDE_WORD = "(?:label|overview|thumbnail|preview|macro(?: mask)? image)"
_SIDE_NAME = re.compile(
    rf"^{_SIDE_WORD}\b(?!.*\.)|(?:\b|_){_SIDE_WORD}(?: image)?[])]?$|(?:^|- |[(\[])macro[])]?$", re.IGNORECASE
)


def is_overview(size: PixelSize | None, others: Iterable[PixelSize | None]) -> bool:
    """Tell whether a picture is a photograph of the glass or label: too coarse to scan, and coarser than another."""
    finest = min((other.mpp for other in others if other and other.is_plausible), default=math.inf)
    return size is not None and size.mpp > max(COARSEST_SCAN_MPP, 1.5 * finest)


def is_side_name(name: str) -> bool:
    """Tell whether a name, such as "label image" or "a.vsi - overview", says that a picture is no tissue scan."""
    return _SIDE_NAME.search(name.strip()) is not None


def tissue_scenes(path: Address, scenes: list[Scene]) -> list[Scene]:
    """Leave out the scenes that are overviews, and move the largest to the front."""
    scenes = [scene for scene in scenes if not is_overview(scene.pixel_size, (each.pixel_size for each in scenes))]
    check_counts(path, len(scenes), max(len(scene.planes) for scene in scenes))
    main = max(scenes, key=lambda scene: scene.box.area)
    return [main, *(scene for scene in scenes if scene is not main)]
