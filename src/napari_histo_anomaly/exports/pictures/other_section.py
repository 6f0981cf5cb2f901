"""A deposit's place on another section of its node."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

import numpy as np
import shapely
from PIL import Image

from napari_histo_anomaly.case import Node, SectionMatcher
from napari_histo_anomaly.case.levels.counterparts import counterparts
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.exports.pictures.drawing import field_picture, framed
from napari_histo_anomaly.slide import Slide


def other_section(
    node: Node, matcher: SectionMatcher, open_slides: Mapping[str, Slide], side_px: int
) -> tuple[Image.Image, str] | None:
    """Draw the place of a node's largest deposit on another section, turned to lie alike, and name that section.

    A section of another stain is preferred. None if no aligned section is at hand.
    """
    largest = node.largest
    centre, span_um = framed(largest.deposit.body)
    slides = list(dict.fromkeys(slide for slide, _ in node.sections))
    for other in counterparts(matcher, largest.slide, centre, slides):
        matrix = other.warp.flat_around(np.array(centre))
        corners = centre + span_um / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        frame = shapely.Polygon(corners @ matrix[:2, :2].T + matrix[:2, 2])
        own = [each for each in node.sections if each[0] is other.slide and each[1].outline.dwithin(frame, 500)]
        with ExitStack() as opened, suppress(SlideError):
            if own:
                slide = open_slides.get(other.slide.info.fingerprint) or opened.enter_context(other.slide.info.open())
                picture = field_picture(slide, frame, width_px=side_px, remarks=other.slide.remarks.values())
                return picture, f"{node.cut_of(own[0])} ({other.slide.info.name})"
    return None
