"""The slow part of opening a slide, which runs off the window's thread."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from napari_histo_anomaly.batch import Result, result_of
from napari_histo_anomaly.errors import SlideError, StorageError
from napari_histo_anomaly.map_kinds import NO_MODEL, sources_for
from napari_histo_anomaly.models import ModelFile, list_models
from napari_histo_anomaly.review import ReviewState, SlideReview, chosen_models, open_review, stored_info
from napari_histo_anomaly.review.steps import AnySlide
from napari_histo_anomaly.scan import SlideMap, open_map, store_map
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.ui.state.overlay_images import OverlayImages


@dataclass(frozen=True)
class LoadedSlide:
    """What a session needs to show its slide: the review, the maps as images, and why it cannot be scanned, if so."""

    review: SlideReview
    overlay_images: OverlayImages
    problem: str

    @classmethod
    def of(cls, slide: Slide, review: SlideReview) -> "LoadedSlide":
        problem = NO_MODEL if review.state.staining.stain == "other" else ""
        try:
            for source, model in chosen_models(slide.fingerprint).items():
                if source not in review.maps and model.card.kind.stain == review.state.staining.stain:
                    slide.require_resolution(model.card.mpp)
        except SlideError as error:
            problem = str(error)
        return cls(review, OverlayImages(review.state), problem)


def open_known(known: AnySlide) -> Slide:
    """Open a slide of a case, at the pixel size that it was last reviewed or scanned at."""
    info = stored_info(known.fingerprint) or ((result := result_of(known.fingerprint)) and result.slide)
    path = info.path if info and not known.path.exists() else known.path
    if not path.exists():
        raise SlideError(f"It is not at {known.path}.")
    slide = open_slide(path)
    if slide.fingerprint != known.fingerprint:
        slide.close()
        raise SlideError(f"The file at {path} is now another slide.")
    if not info or info.pixel_size == slide.pixel_size:
        return slide
    slide.close()
    return info.open(path)


def review_with_maps(slide: Slide, result: Result | None, preferred: Iterable[ModelFile]) -> SlideReview:
    """Open a slide's review, with the maps of `result` or of a known result folder if there is one.

    `preferred` are the user's models for a slide that has never been scanned.
    """
    review = open_review(slide)
    if result is not None:
        return _with_result(slide, review, result)
    has_maps = any(each.revision for each in review.maps.values())
    if not has_maps and (known := result_of(slide.fingerprint)) and known.slide.pixel_size == slide.pixel_size:
        with suppress(StorageError):  # the result folder is damaged, and the slide can be scanned again
            return _with_result(slide, review, known)
    if not review.state.was_scanned:
        for model in preferred:
            with suppress(SlideError):
                review.set_map(open_map(slide, model))
    return review


def maps_to_scan(review: ReviewState) -> list[SlideMap]:
    """List the maps that a scan in the window fills, with the quality map if one of them needs it.

    A result folder may also bring the map of a model that is too slow for the window, which is left out.
    """
    maps, quality = [each.map for each in review.maps.values() if each.map.card.whole_slide], review.quality_map
    return [*maps, quality] if quality and any(each.card.kind.needs_quality_check for each in maps) else maps


def remembered_mpp(slide: Slide) -> float | None:
    """The pixel size that the slide was last reviewed or scanned at, if that is not the one it has now."""
    info = stored_info(slide.fingerprint)
    if info is None or info.pixel_size == slide.pixel_size or info.pixel_size.x_um != info.pixel_size.y_um:
        return None
    return info.pixel_size.mpp


def is_installed(model: ModelFile) -> bool:
    """Whether a model's weights are on this computer. A map from a result folder knows only its card."""
    return model.path.is_absolute()


def _with_result(slide: Slide, review: SlideReview, result: Result) -> SlideReview:
    # An unsure scan has read the slide both ways. Its other map is stored, and ready for the user's answer.
    maps, staining = [_fullest(slide, each) for each in result.maps()], review.state.staining
    if not staining.is_stated and not set(sources_for(staining.stain)) & result.summary.models.keys():
        return SlideReview(slide, maps)  # it asks which is right
    for each in maps:
        review.set_map(each)
    return review


def _how_far(slide_map: SlideMap) -> tuple[float, bool, bool]:
    return slide_map.scored_mm2, slide_map.complete, slide_map.is_thorough


def _fullest(slide: Slide, result_map: SlideMap) -> SlideMap:
    """Choose the result's map, unless its scan has been carried further on this computer."""
    installed = {model.identity: model for model in list_models(result_map.card.source)}
    if (model := installed.get(result_map.model.identity)) is None:
        return result_map
    stored = open_map(slide, model)
    if _how_far(stored) >= _how_far(result_map):
        return stored
    store_map(result_map)
    return open_map(slide, model)
