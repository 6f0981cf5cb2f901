"""What the store remembers of a slide before its review is opened."""

from contextlib import suppress
from pathlib import PureWindowsPath

from napari_histo_anomaly.errors import ModelError, SlideError
from napari_histo_anomaly.models import SOURCES, ModelFile, Source, find_model
from napari_histo_anomaly.review.ledger import Ledger
from napari_histo_anomaly.review.records import Settings
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.scan import open_map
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


def open_review(slide: Slide, reviewer: str | None = None) -> SlideReview:
    """A slide's review with the stored maps of the models last used on it."""
    maps = []
    for model in chosen_models(slide.fingerprint).values():
        # A slide that is too coarse for a model can still be reviewed by hand, and is reported as not scanned.
        with suppress(SlideError):
            maps.append(open_map(slide, model))
    return SlideReview(slide, maps, reviewer)


def _model(source: Source, path: str) -> ModelFile:
    # A bundled model moves with every new installation, so its name is the next best thing.
    for name in (path, PureWindowsPath(path).stem):
        with suppress(ModelError):
            if (model := find_model(name)).card.source == source:
                return model
    return find_model(source)
