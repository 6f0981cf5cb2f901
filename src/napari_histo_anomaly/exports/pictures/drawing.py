"""Outlines, arrows, tags and scale bars on pictures of tissue."""

import textwrap
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont, ImageOps
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.map_kinds import RGB
from napari_histo_anomaly.review import REMARK_COLOUR, Item, Remark, colour_of
from napari_histo_anomaly.review.store.records import arrow
from napari_histo_anomaly.slide import Slide

_BAR_LENGTHS_UM = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_LARGE_PICTURE_PX = 300
_SURROUNDINGS_UM = 80
_BARB_PX = 16
_LONGEST_TAG = 30


@cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(18)


def thumbnail(slide: Slide, item: Item, side_px: int = 160) -> np.ndarray:
    """Draw an item with its outline and a little of its surroundings, as RGB bytes."""
    colour = colour_of(item.call, item.source)
    return np.asarray(close_up(slide, *framed(item.outline), side_px, item.outline, colour))


def framed(outline_um: BaseGeometry) -> tuple[tuple[float, float], float]:
    """Find the centre and the side of a square that shows a whole outline."""
    left, top, right, bottom = outline_um.bounds
    return ((left + right) / 2, (top + bottom) / 2), 1.1 * max(right - left, bottom - top) + 2 * _SURROUNDINGS_UM


def close_up(
    slide: Slide,
    centre_um: tuple[float, float],
    span_um: float,
    side_px: int,
    outline_um: BaseGeometry,
    colour: RGB,
    remarks: Iterable[Remark] = (),
) -> Image.Image:
    """Draw a square of tissue with an outline on it."""
    mpp = span_um / side_px
    box = Box.around(*centre_um, side_px, mpp)
    picture = tissue_picture(slide, box, mpp)
    draw_outline(ImageDraw.Draw(picture), outline_um, (box.x, box.y), mpp, colour)
    draw_remarks(picture, remarks, lambda points_um: points_um / mpp - (box.x, box.y))
    if side_px >= _LARGE_PICTURE_PX:
        draw_scale_bar(picture, mpp)
    return picture


def field_picture(
    slide: Slide, frame_um: shapely.Polygon, caption: str = "", width_px: int = 1200, remarks: Iterable[Remark] = ()
) -> Image.Image:
    """Draw a field of view with a scale bar. The frame's corners go clockwise on screen from the top left."""
    top_left, top_right, bottom_right, bottom_left = corners = shapely.get_coordinates(frame_um)[:4]
    mpp = float(np.hypot(*(top_right - top_left))) / width_px
    height_px = max(1, round(np.hypot(*(bottom_left - top_left)) / mpp))
    (left, top), (right, bottom) = np.floor(corners.min(axis=0) / mpp), np.ceil(corners.max(axis=0) / mpp)
    upright = tissue_picture(slide, Box(int(left), int(top), int(right - left), int(bottom - top)), mpp)
    quad = np.array([top_left, bottom_left, bottom_right, top_right]) / mpp - (left, top)
    picture = upright.transform(
        (width_px, height_px), Image.Transform.QUAD, quad.ravel().tolist(), Image.Resampling.BICUBIC
    )
    axes_um = np.array([(top_right - top_left) / width_px, (bottom_left - top_left) / height_px])
    draw_remarks(picture, remarks, lambda points_um: (points_um - top_left) @ np.linalg.inv(axes_um))
    draw_scale_bar(picture, mpp)
    if not caption:
        return picture
    text = "\n".join(line for paragraph in caption.splitlines() for line in textwrap.wrap(paragraph, width_px // 11))
    page = ImageOps.expand(picture, (0, 0, 0, 24 * text.count("\n") + 40), "white")
    ImageDraw.Draw(page).multiline_text((12, height_px + 8), text, "black", font(), spacing=6)
    return page


def tissue_picture(slide: Slide, box: Box, mpp: float) -> Image.Image:
    """Read a box of a slide in the screen's colours. It is white beyond the slide's edge, where reading mirrors."""
    on_slide = box.clipped_to(Box(0, 0, *(round(side_um / mpp) for side_um in slide.size_um)))
    picture = Image.new("RGB", (box.width, box.height), "white")
    if not on_slide.is_empty:
        rgb = slide.for_display(slide.read(on_slide, mpp))
        picture.paste(Image.fromarray(rgb), (on_slide.x - box.x, on_slide.y - box.y))
    return picture


def draw_outline(
    draw: ImageDraw.ImageDraw, outline_um: BaseGeometry, corner_px: tuple[int, int], mpp: float, colour: RGB
) -> None:
    """Draw an outline on a picture whose corner lies at `corner_px`.

    A black or white edge keeps the line visible on any stain, and in grey print.
    """
    width_px = 2 if draw.im.size[0] >= _LARGE_PICTURE_PX else 1
    for ring in shapely.get_rings(shapely.get_parts(outline_um)):
        points = (shapely.get_coordinates(ring) / mpp - corner_px).ravel().tolist()
        draw.line(points, _contrasting_colour(colour), width=width_px + 2)
        draw.line(points, colour, width=width_px)


def numbered_texts(remarks: Iterable[Remark]) -> dict[str, Remark]:
    """Label a slide's remarks that have text as "Text 1" and so on. A label stands in for a text that fits no tag."""
    return {f"Text {number}": each for number, each in enumerate((each for each in remarks if each.text), 1)}


def fits_a_tag(text: str) -> bool:
    """Whether a text can be drawn on a picture. Pillow's own font has no accents and no other scripts."""
    return text.isascii() and len(text) <= _LONGEST_TAG


def draw_remarks(picture: Image.Image, remarks: Iterable[Remark], to_px: Callable[[np.ndarray], np.ndarray]) -> None:
    """Draw those of a slide's arrows that point at a place in the picture, and the texts that stand in it."""
    draw, frame, remarks = ImageDraw.Draw(picture), shapely.box(0, 0, *picture.size), list(remarks)
    labels = {remark: label for label, remark in numbered_texts(remarks).items()}
    for remark in remarks:
        place = shapely.transform(remark.place, to_px)
        if not shapely.contains_xy(frame, *place.coords[-1]):
            continue
        in_picture = shapely.get_coordinates(place & frame)
        tail, tip = in_picture[0], in_picture[-1]
        strokes = arrow(shapely.LineString([tail, tip]), _BARB_PX).geoms if remark.is_arrow else ()
        for colour, width_px in (("white", 7), (REMARK_COLOUR, 3)):
            for stroke in strokes:
                draw.line(list(stroke.coords), colour, width_px, joint="curve")
        if remark.text:
            text = remark.text if fits_a_tag(remark.text) else labels[remark]
            x, y = tail + np.sign(tail - tip) * (font().getlength(text) / 2, 10)
            draw_tag(draw, (x, y), text, REMARK_COLOUR, picture.size)


def draw_tag(
    draw: ImageDraw.ImageDraw, centre: tuple[float, float], text: str, colour: RGB, size: tuple[int, int]
) -> None:
    """Draw text on a coloured plate, moved if need be to stay on a picture of `size`."""
    half_width, half_height = font().getlength(text) / 2 + 6, 12
    x = max(half_width, min(centre[0], size[0] - half_width))
    y = max(half_height, min(centre[1], size[1] - half_height))
    draw.rounded_rectangle((x - half_width, y - half_height, x + half_width, y + half_height), 6, colour, "black")
    draw.text((x, y), text, _contrasting_colour(colour), font(), anchor="mm")


def draw_scale_bar(picture: Image.Image, mpp: float) -> None:
    """Draw a bar of a round length in the bottom left corner, up to a quarter of the picture wide."""
    fitting = (length for length in _BAR_LENGTHS_UM if length / mpp <= picture.width / 4)
    length_um = max(fitting, default=_BAR_LENGTHS_UM[0])
    draw, bottom = ImageDraw.Draw(picture), picture.height - 12
    draw.rectangle((12, bottom - 6, 12 + length_um / mpp, bottom), "black", "white")
    text = f"{length_um / 1000:g} mm"
    draw.text((12, bottom - 10), text, "black", font(), anchor="lb", stroke_width=2, stroke_fill="white")


def _contrasting_colour(colour: RGB) -> str:
    return "black" if sum(colour) > 400 else "white"
