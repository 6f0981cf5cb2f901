"""What the store remembers of a slide before its review is opened."""

from contextlib import suppress
from pathlib import PureWindowsPath

from napari_histo_anomaly.errors import ModelError, SlideError
from napari_histo_anomaly.models import SOURCES, ModelFile, Source, find_model
from napari_histo_anomaly.review.ledger import Ledger
from napari_histo_anomaly.review.records import Settings
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.scan import CellState, SlideMap, open_map, stored_map
from napari_histo_anomaly.slide import Slide


def stored_info(fingerprint: str) -> SlideInfo | None:
    """Where the slide was last seen, and the pixel size that it was reviewed at."""
    settings = Ledger(fingerprint).get(Settings)
    return settings.slide if settings else None


def chosen_models(fingerprint: str) -> dict[Source, ModelFile]:
    """The models last used on a slide, or the bundled ones."""
    settings = Ledger(fingerprint).get(Settings)
    paths = settings.models if settings else {}
    return {source: _model(source, paths.get(source, source)) for source in SOURCES}


def open_review(slide: Slide | SlideInfo, reviewer: str | None = None) -> SlideReview:
    """A slide's review with the stored maps of the models last used on it."""
    maps = (_map(slide, model) for model in chosen_models(slide.fingerprint).values())
    return SlideReview(slide, filter(None, maps), reviewer)


def note_scan(slide_map: SlideMap) -> None:
    """Let a case know of a scan that was made outside the review, if opening the slide would show that scan."""
    info = stored_info(slide_map.fingerprint)
    if info is None or info.pixel_size != slide_map.pixel_size:
        return
    if chosen_models(info.fingerprint)["detector"].identity == slide_map.model.identity:
        SlideReview(info, [slide_map]).save()


def note_stored_scan(review: SlideReview, detector: ModelFile) -> bool:
    """Bring in what a scan elsewhere has stored, even one that was cut short. True if the stored map is complete."""
    slide_map = stored_map(review.info.fingerprint, review.info.pixel_size, detector)
    if slide_map is None:
        return False
    own = review.maps.get("detector")
    if own is None or (slide_map.state == CellState.SCORED.value)[own.state != CellState.SCORED.value].any():
        SlideReview(review.info, [slide_map]).save()
    return slide_map.complete


def _map(slide: Slide | SlideInfo, model: ModelFile) -> SlideMap | None:
    if isinstance(slide, SlideInfo):
        return stored_map(slide.fingerprint, slide.pixel_size, model)
    try:
        return open_map(slide, model)
    except SlideError:
        return None  # a slide that is too coarse can still be reviewed by hand, and is reported as not scanned


def _model(source: Source, path: str) -> ModelFile:
    # A bundled model moves with every new installation, so its name is the next best thing.
    for name in (path, PureWindowsPath(path).stem):
        with suppress(ModelError):
            if (model := find_model(name)).card.source == source:
                return model
    return find_model(source)
