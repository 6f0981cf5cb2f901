"""The report: one HTML file that needs nothing else, and prints."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from napari_histo_anomaly.models import SCORE_TITLES, SOURCES, Source
from napari_histo_anomaly.review import wording
from napari_histo_anomaly.review.case import Case
from napari_histo_anomaly.review.colours import CALL_COLOURS, colour_of
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.drawing import close_up, framed
from napari_histo_anomaly.review.exports.subjects import exported_items
from napari_histo_anomaly.review.journal import now
from napari_histo_anomaly.review.overview import Marker, draw_overview
from napari_histo_anomaly.review.records import GRAVEST_FIRST
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.staging import SIZE_TITLES, size_text
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.storage import replacing

MAX_UNREVIEWED_ROWS = 12
_PICTURE_PX = 480
_DETAIL_UM = 240


def write_report(case: Case, shown: Sequence[SlideReview], path: Path) -> None:
    """The stage is always the whole case's, even when only one of its slides is shown."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(size=size_text, area=wording.area_text, count=wording.count, time=_time)
    page = templates.get_template("report.html").render(
        title=case.name or shown[0].info.name,
        case=case,
        stage=case.stage(),
        nodes=case.nodes(),
        slides=[_slide(review, review.slide) for review in shown if review.slide],
        size_titles=SIZE_TITLES,
        max_rows=MAX_UNREVIEWED_ROWS,
        written=now(),
        version=version("napari-histo-anomaly"),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _slide(review: SlideReview, slide: Slide) -> dict[str, Any]:
    items = exported_items(review)
    labels = {item.key: item.label for item in items}
    scanned = [review.maps[source] for source in SOURCES if source in review.maps and review.maps[source].scored_mm2]
    markers = [
        Marker(item.label, item.x_um, item.y_um, colour_of(item.call, item.source))
        for item in sorted(items, key=lambda item: (GRAVEST_FIRST.index(item.call), item.number))
    ]
    overview = draw_overview(
        slide,
        [(each, review.criteria(each.card.source)) for each in review.maps.values() if each.revision],
        markers,
        [(each.title, each.outline) for each in review.nodes],
        [
            (CALL_COLOURS[call], wording.CALL_TITLES[call])
            for call in CALL_COLOURS
            if any(i.call == call for i in items)
        ],
    )
    return {
        "review": review,
        "overview": _embedded(overview),
        "deposits": [_deposit(slide, each, labels) for each in review.deposits],
        "open": [item for item in items if item.is_open],
        "unfamiliar": [item for item in items if item.needs_verdict and not item.is_open],
        "benign": [item for item in items if item.call == "benign"],
        "reasons": Counter(item.reason for item in items if item.call == "benign" and item.reason).most_common(),
        "models": [_model(review, each.card.source) for each in scanned],
        "other_models": sorted({item.model for item in items if item.model} - {each.card.name for each in scanned}),
    }


def _deposit(slide: Slide, deposit: Deposit, labels: dict[str, str]) -> dict[str, Any]:
    colour, point_um = CALL_COLOURS["tumour"], deposit.verdicts[0].point.bounds[:2]
    views = [framed(deposit.outline), (point_um, _DETAIL_UM)]
    return {
        "deposit": deposit,
        "label": " + ".join(labels[each.id] for each in deposit.verdicts),
        "pictures": [_embedded(close_up(slide, *view, _PICTURE_PX, deposit.outline, colour)) for view in views],
    }


def _model(review: SlideReview, source: Source) -> dict[str, Any]:
    slide_map, criteria = review.maps[source], review.criteria(source)
    card = slide_map.card
    return {
        "map": slide_map,
        "threshold": wording.threshold_text(source, criteria.threshold),
        "default": None if criteria.threshold == card.threshold else card.threshold,
        "score": SCORE_TITLES[criteria.score or card.scores[0]] if source == "anomaly" else None,
        "min_size_mm": criteria.min_size_mm,
    }


def _embedded(picture: Image.Image) -> str:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode("ascii")


def _time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M %Z")
