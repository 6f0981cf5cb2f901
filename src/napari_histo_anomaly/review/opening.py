"""What the store remembers of a slide before its review is opened."""

from collections.abc import Iterable
from contextlib import suppress

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.map_kinds import QUALITY, QUALITY_CHECKS, SOURCES, MapName, Stain, sources_for
from napari_histo_anomaly.models import ModelFile, find_model
from napari_histo_anomaly.review.editing.quality import record_quality
from napari_histo_anomaly.review.editing.stain import staining_of
from napari_histo_anomaly.review.maps.familiarity import awaits_familiarity, judges_nodes, record_familiarity
from napari_histo_anomaly.review.maps.recorded import record_scan
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.store.blind_copy import models_are_hidden
from napari_histo_anomaly.review.store.database import Database
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import ScanRecord, Settings, SignedError, SlideInfo, Verdict
from napari_histo_anomaly.review.store.remeasurement import current_verdicts
from napari_histo_anomaly.scan import SlideMap, open_map, stored_map
from napari_histo_anomaly.slide import Slide


def stored_info(fingerprint: str) -> SlideInfo | None:
    """Return where the slide was last seen, and the pixel size that it is reviewed at."""
    settings = RecordStore(fingerprint).get(Settings)
    return settings.slide if settings else None


def reviewed_fingerprints() -> list[str]:
    """Return the slides on which verdicts were given, the latest first."""
    return Database("").subjects_with(Verdict.kind)


def stored_verdicts(info: SlideInfo) -> list[Verdict]:
    """Return a slide's verdicts at its pixel size, without the cost of opening its review."""
    return [each.at_pixel_size(info.pixel_size) for each in current_verdicts(RecordStore(info.fingerprint)).values()]


def chosen_models(fingerprint: str) -> dict[MapName, ModelFile]:
    """Return the models last used on a slide, or the bundled ones."""
    settings = RecordStore(fingerprint).get(Settings)
    return settings.chosen_models() if settings else {source: find_model(source) for source in SOURCES}


def models_for(fingerprint: str, stain: Stain) -> list[ModelFile]:
    """Return the chosen models that read a stain, and its quality check. A reading that hides the models has none."""
    if models_are_hidden():
        return []
    chosen = chosen_models(fingerprint)
    checks = [find_model(QUALITY_CHECKS[stain])] if stain in QUALITY_CHECKS else []
    return [*(chosen[source] for source in sources_for(stain)), *checks]


def open_review(slide: Slide | SlideInfo) -> SlideReview:
    """Return a slide's review with the stored maps of the models last used on it."""
    maps = (_map(slide, model) for model in models_for(slide.fingerprint, staining_of(slide).stain))
    return SlideReview(slide, filter(None, maps))


def awaits_note(info: SlideInfo, model_identity: str) -> bool:
    """Return whether the slide has a review that knows of no scan by this model at this pixel size."""
    store = RecordStore(info.fingerprint)
    noted = (each for key, each in store.all(ScanRecord).items() if key.startswith(model_identity))
    is_noted = any((each.pixel_size, each.edition) == (info.pixel_size, info.edition) for each in noted)
    return store.get(Settings) is not None and not is_noted


def awaits_scorer(info: SlideInfo) -> bool:
    """Return whether the slide has a review that knows of no finished scan by an anomaly scorer at this pixel size."""
    store = RecordStore(info.fingerprint)
    return store.get(Settings) is not None and awaits_familiarity(store, info)


def note_scan(info: SlideInfo, maps: Iterable[SlideMap], corrects_pixel_size: bool = False) -> None:
    """Tell a slide's review, if it has one, of a scan made outside it. The stage then waits for the new findings."""
    store = RecordStore(info.fingerprint)
    if not (settings := store.get(Settings)):
        return
    for slide_map in sorted(maps, key=lambda each: each.card.kind is not QUALITY):
        if slide_map.card.kind.finds_tumour:
            record_scan(store, settings, slide_map)
        elif slide_map.card.kind is QUALITY:
            record_quality(store, slide_map)
        elif judges_nodes(slide_map.card):
            record_familiarity(store, settings, slide_map)
    if corrects_pixel_size and info.pixel_size != settings.slide.pixel_size:
        with suppress(SignedError):  # the scan then disputes the signed pixel size, which is open work
            store.refuse_if_signed()
            store.overwrite({(Settings, ""): settings.with_changes(slide=info)})
    elif info.scenes and info.edition != settings.slide.edition:
        new_edition = info.model_copy(update={"pixel_size": settings.slide.pixel_size})
        store.overwrite({(Settings, ""): settings.with_changes(slide=new_edition)})


def _map(slide: Slide | SlideInfo, model: ModelFile) -> SlideMap | None:
    if isinstance(slide, SlideInfo):
        return stored_map(slide.fingerprint, slide.pixel_size, model, slide.edition)
    with suppress(SlideError):  # a slide that is too coarse can still be reviewed by hand, and reads as not scanned
        return open_map(slide, model)
    return None
