"""The pictures of a report, drawn from whichever of its slides are at hand."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from PIL import Image

from napari_histo_anomaly.case import Node, SectionMatcher
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.exports.pictures.drawing import close_up, field_picture, framed
from napari_histo_anomaly.exports.pictures.other_section import other_section
from napari_histo_anomaly.exports.pictures.overview import Marker, draw_overview
from napari_histo_anomaly.exports.subjects import exported_items
from napari_histo_anomaly.review import CALL_COLOURS, CALL_TITLES, ReviewState, Section, SlideReview, colour_of
from napari_histo_anomaly.review.store.records import GRAVEST_FIRST, ReportPicture
from napari_histo_anomaly.slide import Slide

_CLOSE_UP_PX = 400
_FIELD_PX = 1200
_OVERVIEW_PX = 800
_DETAIL_UM = 240
_SURROUNDINGS_UM = 800
_MOST_NUMBERED = 12


class Album(ExitStack):
    """Draws JPEG pictures of some slides. Each is opened when it is first needed, and closed with the album."""

    def __init__(self, reviews: Sequence[SlideReview], matcher: SectionMatcher) -> None:
        super().__init__()
        self._matcher = matcher
        self._lost: set[str] = set()
        self._fingerprints = {review.info.fingerprint for review in reviews}
        self._slides = {review.info.fingerprint: review.slide for review in reviews if review.slide}

    def covers(self, state: ReviewState) -> bool:
        """Whether a slide is one of those that the report is to show."""
        return state.info.fingerprint in self._fingerprints

    def has_pixels(self, state: ReviewState) -> bool:
        """Whether a slide can be drawn. It cannot if its file has moved, or its server does not give it."""
        if state.info.fingerprint not in self._lost:
            with suppress(SlideError):
                return bool(self._slide(state))
        self._lost.add(state.info.fingerprint)
        return False

    def largest_deposit(self, node: Node) -> tuple[tuple[bytes, bytes], str]:
        """Draw a node's largest deposit whole, and then its place on another section or else a detail of it.

        The text names that other section, and is empty for a detail.
        """
        state, deposit = node.largest.slide, node.largest.deposit
        draw = partial(
            close_up,
            self._slide(state),
            side_px=_CLOSE_UP_PX,
            outline_um=deposit.outline,
            colour=CALL_COLOURS["tumour"],
            remarks=state.remarks.values(),
        )
        centre, span_um = framed(deposit.body)
        if other := other_section(node, self._matcher, self._slides, _CLOSE_UP_PX):
            return (_jpeg(draw(centre, span_um)), _jpeg(other[0])), other[1]
        whole = draw(centre, max(span_um, _SURROUNDINGS_UM))  # or a small deposit would be shown twice alike
        return (_jpeg(whole), _jpeg(draw(deposit.verdicts[0].point.bounds[:2], _DETAIL_UM))), ""

    def field(self, state: ReviewState, picture: ReportPicture) -> bytes:
        """Draw a field that the user has chosen."""
        return _jpeg(field_picture(self._slide(state), picture.frame, "", _FIELD_PX, state.remarks.values()))

    def overview(self, state: ReviewState, title_of: Callable[[Section], str]) -> bytes:
        """Draw a whole slide, with its heatmaps, nodes and findings."""
        items = sorted(
            exported_items(state), key=lambda item: (GRAVEST_FIRST.index(item.call), not item.is_open, item.rank)
        )
        calls = {item.call for item in items}
        overview = draw_overview(
            self._slide(state),
            [(each.map, each.criteria) for each in state.maps.values() if each.revision],
            [Marker(item.label, item.x_um, item.y_um, colour_of(item.call, item.source)) for item in items],
            [(title_of(each), each.outline) for each in state.sections],
            [(colour, CALL_TITLES[call]) for call, colour in CALL_COLOURS.items() if call in calls],
            state.unseen.doubts,
            side_px=_OVERVIEW_PX,
            remarks=state.remarks.values(),
            numbered=min(_MOST_NUMBERED, sum(item.is_open or item.call == "tumour" for item in items)),
        )
        return _jpeg(overview)

    def _slide(self, state: ReviewState) -> Slide:
        if state.info.fingerprint not in self._slides:
            self._slides[state.info.fingerprint] = self.enter_context(state.info.open())
        return self._slides[state.info.fingerprint]


def _jpeg(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()
