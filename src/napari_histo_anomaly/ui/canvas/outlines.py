"""Which outlines and labels a view of the slide gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import shapely

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import (
    CALL_TITLES,
    DOUBTFUL_COLOUR,
    NODE_COLOUR,
    REMARK_COLOUR,
    WAITING_COLOUR,
    Item,
    Remark,
    ReviewState,
    colour_of,
    size_text,
)
from napari_histo_anomaly.review.store.records import arrow
from napari_histo_anomaly.ui.canvas.marks import WHITE, Mark
from napari_histo_anomaly.ui.canvas.skipped import skipped_in
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.view.mouse import Stroke

_MOST_OUTLINES = 80
_SMALLEST_OUTLINE_PX = 14  # a smaller one lies under its point
_TICKS_PX = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[:, None] * [[9], [16]]  # they leave the spot uncovered
_JAW_PX = 8
_BARB_PX = 12
_LONGEST_LABEL = 60
_FRAME_COLOUR = (110, 135, 160)
_LABEL_ROOM_PX = 30  # a region's label lies below it, since it could cover all of a small one


def marks_of(
    state: SlideState, view: View, stroke: Stroke | None, with_nodes: bool, case: CaseSummary | None
) -> Iterator[Mark]:
    """Yield all marks for a view, the most important first.

    It is a generator, so that outlines are traced on the painter's thread. The case gives the nodes their names.
    """
    for outline in state.healthy_um:
        yield Mark(outline, WHITE, "Healthy", top_of(outline, view), dashed=True)
    if stroke is not None and stroke.tool.shows_arrow:
        yield Mark(arrow(stroke.line, _BARB_PX * view.um_per_px), REMARK_COLOUR, width_px=2.5)
    elif stroke is not None:
        length = size_text(stroke.line.length / 1000) if stroke.tool.straight else ""
        yield Mark(stroke.line, WHITE, length, stroke.line.coords[-1], 2, needs_label=True)
    for line in state.rulers_um:
        in_view = (line & shapely.Polygon(view.corners_um)) or line
        length, middle_um = size_text(line.length / 1000), in_view.centroid.coords[0]
        yield Mark(_caliper(line, view), WHITE, length, middle_um, needs_label=True)
    selected = state.selected
    if state.spot_um is not None and not (selected and state.spot_um == (selected.x_um, selected.y_um)):
        yield Mark(shapely.multilinestrings(state.spot_um + _TICKS_PX * view.um_per_px), WHITE)
    for section in state.review.sections if state.review and with_nodes else ():
        title = state.title_of(section, case) + (" ✓" if section.examined else "")
        width_px = 3 if section.number == state.section_number else 1.5
        yield Mark(section.outline, NODE_COLOUR, title, top_of(section.outline, view), width_px, dashed=True)
    for to_clear in state.review.regions_to_clear if state.review else ():
        title = f"{to_clear.label} {to_clear.region.cause_text}" + ("" if to_clear.is_open else " ✓")
        yield Mark(
            to_clear.outline,
            DOUBTFUL_COLOUR,
            title,
            to_clear.outline.representative_point().coords[0],
            dashed=not to_clear.is_open,
        )
    yield from finding_marks(state.items, state.selected, view)
    if state.review:
        yield from _other_readers_marks(state.review, case, view)
        yield from remark_marks(state.review, view)
        yield from _skipped_marks(state.review, view)
    if state.review and len((info := state.review.info).scenes) > 1:
        for number, box in enumerate(info.scenes, 1):
            frame = info.to_um(shapely.box(box.x, box.y, box.right, box.bottom))
            below_um = min(frame.bounds[3] + _LABEL_ROOM_PX * view.um_per_px, info.size_um[1] - view.um_per_px)
            yield Mark(frame, _FRAME_COLOUR, f"Region {number}", (frame.bounds[0], below_um))


def subject_of(state: SlideState) -> shapely.Geometry | None:
    """The outline of what the user is being shown: the selected finding, or else the doubtful region at the spot."""
    listed = state.review.regions_to_clear if state.review else ()
    at_spot = (each for each in listed if state.spot_um and shapely.contains_xy(each.outline, *state.spot_um))
    subject = state.selected or next(at_spot, None)
    return subject.outline if subject else None


def finding_marks(items: Sequence[Item], selected: Item | None, view: View) -> Iterator[Mark]:
    """Yield the marks of the selected item and of those near the view. One too small to outline gets only its label."""
    left, top, right, bottom = view.bounds_um

    def may_show(item: Item) -> bool:
        reach_um = 1000 * item.size_mm
        is_near = left - reach_um < item.x_um < right + reach_um and top - reach_um < item.y_um < bottom + reach_um
        return item is not selected and (is_near or item.verdict is not None)

    for item in [*([selected] if selected else []), *islice(filter(may_show, items), _MOST_OUTLINES)]:
        place_um = item.x_um, item.y_um
        is_wide = 1000 * item.size_mm > _SMALLEST_OUTLINE_PX * view.um_per_px or view.shows_cells
        # Unfamiliar tissue that the detector has marked too would only clutter the detector's outline.
        is_doubled = item.group == "unfamiliar" and item.verdict is None and item is not selected
        shape = item.outline if is_wide and not is_doubled else shapely.Point(place_um)
        mark = Mark(
            shape, colour_of(item.call, item.source), item.label, top_of(shape, view), 1.5, item.call == "benign"
        )
        if item is selected and is_wide:
            yield from _measured(item, replace(mark, width_px=2.5, keeps_labels_off=True), view)
        else:
            yield mark


def remark_marks(slide: ReviewState, view: View) -> Iterator[Mark]:
    """Yield the reader's arrows and texts."""
    for remark in slide.remarks.values():
        shape = arrow(remark.place, _BARB_PX * view.um_per_px) if remark.is_arrow else remark.place
        text, side = remark_label(remark, view)
        yield Mark(shape, REMARK_COLOUR, text, remark.text_at_um, 2.5, needs_label=True, label_side=side)


def remark_label(remark: Remark, view: View) -> tuple[str, tuple[int, int]]:
    """Give a remark's text, cut short if it is long, and the side of its place that leaves an arrow uncovered."""
    text = remark.text if len(remark.text) <= _LONGEST_LABEL else f"{remark.text[:_LONGEST_LABEL]}…"
    right, down = view.turn @ np.subtract(remark.place.coords[-1], remark.text_at_um)
    return text, (-1 if right > 0 else 1, 1 if down < 0 else -1)


def _other_readers_marks(slide: ReviewState, case: CaseSummary | None, view: View) -> Iterator[Mark]:
    """Yield the outlines on this slide where another reader's verdicts differ."""
    for each in case.differences if case else ():
        if (
            each.outline
            and each.reading
            and each.other_verdicts
            and each.slide.info.fingerprint == slide.info.fingerprint
        ):
            parts = ((part.outline, CALL_TITLES[part.call].lower()) for part in each.other_parts)
            for outline, said in ((each.outline, each.other), *parts):
                points = shapely.get_coordinates(outline)
                x_um, y_um = points[(points @ view.turn[1]).argmax()]  # this reading's own label is at the top
                text = f"{each.other_reader}: {said}"
                yield Mark(outline, WHITE, text, (x_um, y_um), 2, dashed=True, needs_label=True, label_side=(1, 1))


def _skipped_marks(slide: ReviewState, view: View) -> Iterator[Mark]:
    """Yield the parts of nodes that the scan took for glass."""
    if (first := next(iter(slide.maps.values()), None)) is None or not slide.was_scanned:
        return
    for section in slide.sections:
        if skipped := skipped_in(section.outline, first.map):
            title = "Not scanned: taken for glass"
            yield Mark(skipped, WAITING_COLOUR, title, top_of(skipped, view), 1, filled=True)


def _measured(item: Item, outline: Mark, view: View) -> Iterator[Mark]:
    """Yield an item's outline with its size, and its caliper, which is bold while a deposit's size is not settled."""
    whole, deposit = item.deposit or item, item.deposit
    label = f"{item.label}: {size_text(whole.size_mm)}"
    if deposit and deposit.verdicts[0].measured_on and deposit.is_size_settled:  # no line here has that length
        yield replace(outline, label=f"{label} on the stain")
        return
    yield replace(outline, label=label)
    is_bold = deposit is not None and not deposit.is_size_settled
    yield Mark(_caliper(whole.axis, view), WHITE, width_px=2 if is_bold else 1.2, dashed=not is_bold)


def _caliper(line: shapely.Geometry, view: View) -> shapely.Geometry:
    """Give a line a jaw across each end."""
    ends = shapely.get_coordinates(line)[[0, -1]]
    along = (ends[1] - ends[0]) / max(line.length, 1e-9)
    jaw = np.array([-along[1], along[0]]) * _JAW_PX * view.um_per_px
    return shapely.multilinestrings([ends, *([end - jaw, end + jaw] for end in ends)])


def top_of(shape: shapely.Geometry, view: View) -> tuple[float, float]:
    """Find the point of a shape that is highest on screen."""
    points = shapely.get_coordinates(shape)
    x_um, y_um = points[(points @ view.turn[1]).argmin()]
    return x_um, y_um
