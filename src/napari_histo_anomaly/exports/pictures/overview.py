"""One picture of a whole slide, with its heatmaps, its numbered findings and whatever was not scored."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import shapely
from PIL import Image, ImageDraw
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.exports.pictures.drawing import draw_outline, draw_remarks, draw_scale_bar, draw_tag, font
from napari_histo_anomaly.findings import Criteria, Doubts, Finding
from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, RGB
from napari_histo_anomaly.review import (
    DOUBTFUL_COLOUR,
    NODE_COLOUR,
    UNREADABLE_COLOUR,
    WAITING_COLOUR,
    Remark,
    colour_of,
    heat_rgba,
    threshold_text,
)
from napari_histo_anomaly.scan import CellState, SlideMap
from napari_histo_anomaly.slide import Slide

_LEAST_SIDE_PX, _SIDE_PX = 640, 1400
_FINEST_UM_PER_PX = 2
_HEAT_OPACITY = 0.7
_MOST_NAMED_DOUBTS = 8
_LEGEND_ROW_PX = 30
_TAG_SIZE_PX = (38, 25)
_TAG_OFFSETS_PX = np.array([(x * reach, y * reach) for reach in (24, 50) for y in (-1, 1) for x in (1, -1)])


class Marker(NamedTuple):
    """A finding's point on the overview, with its label and colour."""

    text: str
    x_um: float
    y_um: float
    colour: RGB


_backdrops: WeakKeyDictionary[Slide, dict[int, Image.Image]] = WeakKeyDictionary()


def backdrop(slide: Slide, side_px: int | None = None) -> Image.Image:
    """Give the picture of tissue under an overview. It is made once for each open slide, so it can be made ahead."""
    side_px = side_px or _side_px(slide)
    made = _backdrops.setdefault(slide, {})
    if side_px not in made:
        width, height = (max(1, round(side_px * side_um / max(slide.size_um))) for side_um in slide.size_um)
        made[side_px] = Image.fromarray(slide.thumbnail(side_px)).resize((width, height), Image.Resampling.BILINEAR)
    return made[side_px]


def overview(
    slide: Slide, maps: Iterable[SlideMap], findings: Iterable[Finding], doubts: Doubts | None = None
) -> Image.Image:
    """Draw the overview of a scan that nobody has reviewed, at the models' own thresholds."""
    markers = [
        Marker(f"{MAP_KINDS[each.source].label_prefix}{each.rank}", each.x_um, each.y_um, colour_of(None, each.source))
        for each in sorted(findings, key=lambda each: each.rank)
    ]
    heatmaps = [(each, Criteria.default(each.card)) for each in maps]
    return draw_overview(slide, heatmaps, markers, doubts=doubts, side_px=_side_px(slide))


def _side_px(slide: Slide) -> int:
    """Choose the overview's longer side. A small slide gets a small one, which would else take a third of its scan."""
    return round(np.clip(max(slide.size_um) / _FINEST_UM_PER_PX, _LEAST_SIDE_PX, _SIDE_PX))


def draw_overview(
    slide: Slide,
    heatmaps: Sequence[tuple[SlideMap, Criteria]],
    markers: Sequence[Marker],
    nodes: Sequence[tuple[str, BaseGeometry]] = (),
    key: Sequence[tuple[RGB, str]] = (),
    doubts: Doubts | None = None,
    side_px: int = _SIDE_PX,
    numbered: int = 60,
    remarks: Iterable[Remark] = (),
) -> Image.Image:
    """Draw a whole slide with its heatmaps, markers and nodes, over a legend.

    The first `numbered` markers get their labels, and the rest only a dot. `key` adds lines to the legend.
    """
    picture, um_per_px = backdrop(slide, side_px).copy(), max(slide.size_um) / side_px

    heatmaps = sorted(heatmaps, key=lambda heatmap: list(MAP_KINDS).index(heatmap[0].card.source), reverse=True)
    legend = [_draw_heat(picture, um_per_px, *heatmap) for heatmap in heatmaps][::-1]
    if doubts and doubts.area_mm2:
        legend.append(_draw_doubts(picture, um_per_px, doubts))
    if heatmaps:
        legend += _draw_gaps(picture, um_per_px, heatmaps[-1][0])
    if not any(slide_map.card.kind.finds_tumour for slide_map, _ in heatmaps):
        legend.append(((255, 255, 255), "Not scanned by the detector"))

    draw = ImageDraw.Draw(picture)
    for title, outline_um in nodes:
        draw_outline(draw, outline_um, (0, 0), um_per_px, NODE_COLOUR)
        x, y = min(shapely.get_coordinates(outline_um) / um_per_px, key=lambda corner: corner[1])
        draw_tag(draw, (x, y - 14), title, NODE_COLOUR, picture.size)
    draw_remarks(picture, remarks, lambda points_um: points_um / um_per_px)
    _draw_markers(draw, um_per_px, markers, numbered, picture.size)
    draw_scale_bar(picture, um_per_px)
    return _with_legend(picture, [*legend, *key])


def _sampled(cells: np.ndarray, picture: Image.Image, cells_per_px: float) -> np.ndarray:
    """Look up the cell under each pixel of the picture."""
    rows, cols = (
        np.minimum(((np.arange(length_px) + 0.5) * cells_per_px).astype(np.intp), length - 1)
        for length_px, length in zip(picture.size[::-1], cells.shape, strict=True)
    )
    return cells[rows][:, cols]


def _draw_heat(picture: Image.Image, um_per_px: float, slide_map: SlideMap, criteria: Criteria) -> tuple[RGB, str]:
    """Lay one heatmap over the picture, and return its line of the legend."""
    source = slide_map.card.source
    values = _sampled(slide_map.score(criteria.score), picture, um_per_px / slide_map.grid.cell_um)
    heat = Image.fromarray(heat_rgba(values, source, criteria.threshold))
    picture.paste(heat, mask=heat.getchannel("A").point(lambda alpha: alpha * _HEAT_OPACITY))
    title = threshold_text(source, criteria.threshold)
    return colour_of(None, source), title if slide_map.complete else f"{title} (incomplete)"


def _draw_gaps(picture: Image.Image, um_per_px: float, slide_map: SlideMap) -> list[tuple[RGB, str]]:
    """Hatch the tissue that was not scored or is unreadable, and return its lines of the legend."""
    state = _sampled(slide_map.state, picture, um_per_px / slide_map.grid.cell_um)
    y, x = np.ogrid[: picture.height, : picture.width]
    legend = []
    for kind, colour, title in (
        (CellState.WAITING, WAITING_COLOUR, "Not scored (striped)"),
        (CellState.UNREADABLE, UNREADABLE_COLOUR, "Unreadable (cross-hatched)"),
    ):
        if (slide_map.state == kind.value).any():
            lines = ((x + y) % 9 < 3) | ((kind == CellState.UNREADABLE) & ((x - y) % 9 < 3))
            picture.paste(colour, mask=Image.fromarray(np.where(lines, np.uint8(255), np.uint8(70)) * (state == kind)))
            legend.append((colour, title))
    return legend


def _draw_doubts(picture: Image.Image, um_per_px: float, doubts: Doubts) -> tuple[RGB, str]:
    """Mark doubtful tissue with dots, which leave the fault in view, and return its line of the legend.

    The largest regions are named.
    """
    is_doubtful = _sampled(doubts.causes, picture, um_per_px / doubts.grid.cell_um) > 0
    y, x = np.ogrid[: picture.height, : picture.width]
    dots = np.where((x % 8 < 3) & (y % 8 < 3), np.uint8(255), np.uint8(50))
    picture.paste(DOUBTFUL_COLOUR, mask=Image.fromarray(dots * is_doubtful))
    draw = ImageDraw.Draw(picture)
    for number, region in enumerate(doubts.regions[:_MOST_NAMED_DOUBTS], 1):
        draw_outline(draw, region.outline, (0, 0), um_per_px, DOUBTFUL_COLOUR)
        left, top, right, _ = np.divide(region.outline.bounds, um_per_px)
        place = (left + right) / 2, top + (number if region.is_whole_slide else -0.5) * _LEGEND_ROW_PX
        draw_tag(draw, place, f"{QUALITY.label_prefix}{number} {region.cause_text}", DOUBTFUL_COLOUR, picture.size)
    return DOUBTFUL_COLOUR, f"{QUALITY.legend} (dotted)"


def _draw_markers(
    draw: ImageDraw.ImageDraw, um_per_px: float, markers: Sequence[Marker], numbered: int, size: tuple[int, int]
) -> None:
    points = np.array([(marker.x_um, marker.y_um) for marker in markers]).reshape(-1, 2) / um_per_px
    tags: list[np.ndarray] = []
    for point in points[:numbered]:
        places = point + _TAG_OFFSETS_PX
        clashes = (np.abs(places[:, None] - np.reshape(tags, (-1, 2))) < _TAG_SIZE_PX).all(axis=2).sum(axis=1)
        tags.append(places[clashes.argmin()])
        draw.line([*point, *tags[-1]], fill="black", width=2)
    for marker, (x, y) in zip(markers, points, strict=True):
        draw.circle((x, y), 3, fill=marker.colour, outline="black")
    for marker, (x, y) in reversed(list(zip(markers, tags, strict=False))):
        draw_tag(draw, (x, y), marker.text, marker.colour, size)


def _with_legend(picture: Image.Image, legend: Sequence[tuple[RGB, str]]) -> Image.Image:
    width = max(picture.width, _LEAST_SIDE_PX)
    places, x, y = [], 12.0, picture.height + 10
    for _, text in legend:
        length = font().getlength(text) + 56
        if x > 12 and x + length > width:
            x, y = 12, y + _LEGEND_ROW_PX
        places.append((x, y))
        x += length
    page = Image.new("RGB", (width, y + _LEGEND_ROW_PX), "white")
    page.paste(picture, ((width - picture.width) // 2, 0))
    draw = ImageDraw.Draw(page)
    for (colour, text), (x, y) in zip(legend, places, strict=True):
        draw.rectangle((x, y, x + 20, y + 20), fill=colour, outline="black")
        draw.text((x + 28, y + 10), text, fill="black", font=font(), anchor="lm")
    return page
