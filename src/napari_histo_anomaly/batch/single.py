"""Scans one slide into its result folder."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from napari_histo_anomaly.address import Address, AddressLike, address_of
from napari_histo_anomaly.batch.files import write_files
from napari_histo_anomaly.batch.placing import folder_for, locked, publish, staging
from napari_histo_anomaly.batch.results import Result, read_result
from napari_histo_anomaly.batch.table import CohortRow, refresh_table
from napari_histo_anomaly.batch.worklist import remember_results
from napari_histo_anomaly.errors import DataError, ModelError, SlideError, StorageError, needing_memory
from napari_histo_anomaly.exports import backdrop
from napari_histo_anomaly.map_kinds import (
    ANOMALY,
    NO_MODEL,
    QUALITY,
    QUALITY_CHECKS,
    SOURCES,
    STAIN_TITLES,
    MapName,
    Stain,
    sources_for,
)
from napari_histo_anomaly.models import ModelFile, find_model
from napari_histo_anomaly.review import SlideInfo, Staining, note_guess, note_scan, note_stain, staining_of
from napari_histo_anomaly.scan import (
    Device,
    Progress,
    SlideMap,
    choose_device,
    empty_map,
    open_map,
    scan_blocks,
    thorough_seconds,
    warm_up,
)
from napari_histo_anomaly.slide import Slide, open_slide


@dataclass(frozen=True)
class ScanOptions:
    """The options of a scan, named as on the command line."""

    mpp: float | None = None
    """The size of a level-0 pixel in micrometres, in place of the file's."""
    only: MapName | None = None
    stain: Stain | None = None
    """In place of what the slide's colours say. It is remembered for that slide."""
    device: Device | str | None = None
    fp32: bool = False
    fresh: bool = False
    """Ignore earlier results and stored maps."""
    thorough: bool = False
    """Let the detector's second look see all the tissue that is not listed anyway."""
    chosen: dict[MapName, str | Path] = field(default_factory=dict)
    """The name or file of the model to use for a kind of map, in place of the bundled one."""

    @classmethod
    def from_keywords(cls, **options: Any) -> Self:
        """Make options from keywords. Each is a field, or a kind of map with its model, as in `detector="ours"`."""
        chosen = {source: options.pop(source) for source in SOURCES if source in options}
        # A path must still be right in a worker, which has its own working folder.
        absolute = {source: Path(model).absolute() for source, model in chosen.items() if Path(model).is_file()}
        return cls(chosen=chosen | absolute, **options)

    def models(self, stain: Stain | None = None) -> list[ModelFile]:
        """Find the models for a slide of one stain, or of any. An immunostain gets its own, whatever is `only`."""
        if self.stain not in (None, *STAIN_TITLES):
            raise DataError(f'There is no stain "{self.stain}". Choose {" or ".join(STAIN_TITLES)}.')
        if self.only not in (None, *SOURCES):
            raise ModelError(f'There is no kind of model called "{self.only}". Choose {" or ".join(SOURCES)}.')
        sources = sources_for(stain) if stain else list(SOURCES)
        if self.only in sources:
            sources = [self.only]
        elif self.only and stain == "he":
            raise DataError(f"--only {self.only} leaves nothing to run on H&E. If this is no H&E slide, give --stain.")
        models = [find_model(self.chosen.get(source, source), source) for source in sources]
        if self.thorough and stain is None and not any(each.card.second_look for each in models):
            raise ModelError("--thorough needs a detector with a second look, such as the bundled one.")
        return models


def scan_to_folder(
    slide: AddressLike,
    out: str | Path = "results",
    *,
    on_progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> Result:
    """Scan a slide into a result folder, doing only what is not there yet.

    Parameters
    ----------
    slide : str or pathlib.Path
        The slide's path or URL.
    out : str or pathlib.Path
        The result goes into a folder in `out` that is named after the slide.
    on_progress : callable, optional
        It is called with a `Progress` after each step.
    **options
        `mpp`, `only`, `stain`, `device`, `fp32`, `fresh` and `thorough`, as on the command line. `detector` and
        `anomaly` give the name or the file of a model to use in place of the bundled one.

    Returns
    -------
    Result

    Raises
    ------
    HistoError
        If the slide cannot be opened or scanned, or `out` cannot be written.

    Examples
    --------
    >>> result = histo.scan_to_folder(slide_path, "out")
    >>> result.folder.name, result.summary.complete
    ('demo', True)
    """
    slide = address_of(slide)
    with needing_memory(f"scan {slide}"):
        result = scan_slide(slide, Path(out).absolute(), ScanOptions.from_keywords(**options), on_progress)
    row = CohortRow(result.summary.path, result)
    refresh_table(result.folder.parent, row)
    remember_results([row])
    return result


def estimate_thorough_scan(slide: AddressLike, **options: Any) -> float | None:
    """Estimate how much longer a scan takes with `thorough=True`, by timing a sample of its looks.

    Parameters
    ----------
    slide : str or pathlib.Path
        The slide's path or URL.
    **options
        As for `scan_to_folder`.

    Returns
    -------
    float or None
        Seconds. None if the slide's models have no second look, or its scan is thorough already.

    Examples
    --------
    >>> from napari_histo_anomaly.batch import estimate_thorough_scan
    >>> estimate_thorough_scan(slide_path) > 0
    True
    """
    settings = ScanOptions.from_keywords(**options)
    with open_slide(slide, settings.mpp) as opened:
        device, start = choose_device(settings.device, fp32=settings.fp32), empty_map if settings.fresh else open_map
        for model in settings.models(settings.stain or staining_of(opened).stain):
            if model.card.second_look and not (slide_map := start(opened, model)).is_thorough:
                return thorough_seconds(opened, slide_map, device)
    return None


def scan_slide(
    path: Address, out: Path, options: ScanOptions, on_progress: Callable[[Progress], None] | None = None
) -> Result:
    """Scan a slide into its result folder, and leave the cohort's table alone."""
    options.models()
    started = time.monotonic()
    with open_slide(path, options.mpp) as slide:
        staining = Staining(stain=options.stain, basis="user") if options.stain else staining_of(slide)
        models = _models_for(slide, staining, options)
        if options.stain:
            note_stain(slide.fingerprint, options.stain)
        note_guess(slide.fingerprint, staining)
        if not models:
            raise DataError(f"{slide.name} was not scanned. {NO_MODEL}")
        loading = time.monotonic()
        device = choose_device(options.device, fp32=options.fp32)
        in_use = warm_up(models, device)
        started += time.monotonic() - loading  # Only a program's first slide waits for the networks.
        info = SlideInfo.of(slide)
        earlier = _earlier_result(info, out, options.fresh)
        maps = _intact_maps(earlier) if earlier and earlier.summary.stain == staining.stain else {}
        if not device.allows_integers:
            maps = {source: each for source, each in maps.items() if each.is_float32}
        if options.thorough:
            maps = {source: each for source, each in maps.items() if each.is_thorough or not each.card.second_look}
        if staining.is_certain:
            maps = {each.card.source: each for each in _own(staining, maps.values())}
        made_by = {slide_map.model.identity for slide_map in maps.values()}
        missing = [model for model in models if model.identity not in made_by]
        if (
            earlier
            and not missing
            and _is_current(earlier, info, maps)
            and earlier.summary.stain_is_certain == staining.is_certain
        ):
            note_scan(info, _own(staining, maps.values()))
            return earlier

        with ThreadPoolExecutor(1, "backdrop") as ahead:
            ahead.submit(backdrop, slide)  # Finding the tissue leaves cores idle.
            start = empty_map if options.fresh else partial(open_map, fp32=not device.allows_integers)
            unfinished = [start(slide, model) for model in missing]
            # Noted now as well, so that the slide's case looks for its findings even if this program is killed.
            note_scan(info, _own(staining, unfinished), corrects_pixel_size=options.mpp is not None)
            with closing(scan_blocks(slide, unfinished, device, thorough=options.thorough)) as scan:
                for progress in scan:
                    if on_progress:
                        on_progress(progress)
        maps |= {slide_map.card.source: slide_map for slide_map in unfinished}
        note_scan(info, _own(staining, maps.values()))
        with staging(out) as scratch:
            in_order = [maps[source] for source in SOURCES if source in maps]
            summary = write_files(scratch, slide, in_order, maps.get(QUALITY.source), staining, in_use, started)
            return Result(publish(scratch, info, out), summary)


def _models_for(slide: Slide, staining: Staining, options: ScanOptions) -> list[ModelFile]:
    """Find the models that were asked for, and add the quality check. Refuses a slide that is too coarse.

    A slide whose stain is uncertain is searched for tumour both ways, so that a wrong guess hides nothing.
    """
    if not (asked := options.models(staining.stain)):
        return []
    slide.require_resolution(min(model.card.mpp for model in asked))
    extras = [find_model(QUALITY_CHECKS[staining.stain])]
    if not staining.is_certain and staining.doubt != "mostly brown":  # which no H&E is
        others = (sources_for(stain)[0] for stain in QUALITY_CHECKS if stain != staining.stain)
        extras += [find_model(options.chosen.get(each, each), each) for each in others if options.only in (None, each)]
    for model in extras:
        with suppress(SlideError):  # A slide that only a coarse detector can scan is reported as not checked.
            slide.require_resolution(model.card.mpp)
            asked.append(model)
    return asked


def _own(staining: Staining, maps: Iterable[SlideMap]) -> list[SlideMap]:
    """Keep the maps for the stain that the slide is taken to have."""
    return [each for each in maps if each.card.kind is QUALITY or each.card.kind.stain == staining.stain]


def _earlier_result(slide: SlideInfo, out: Path, fresh: bool) -> Result | None:
    """Find this slide's result in `out`, at this pixel size. If `out` cannot be written, it fails before the scan."""
    with locked(out), suppress(StorageError):
        result = read_result(folder_for(slide, out))
        is_same = (result.summary.fingerprint, result.summary.pixel_size) == (slide.fingerprint, slide.pixel_size)
        return result if is_same and result.summary.edition == slide.edition and not fresh else None
    return None


def _intact_maps(result: Result) -> dict[MapName, SlideMap]:
    """Read the result's complete maps, even those that this run does not ask for, so that `--only` deletes none."""
    maps = {}
    for source in result.summary.identities:
        with suppress(StorageError):
            maps[source] = result.map(source)
    return {source: slide_map for source, slide_map in maps.items() if slide_map.complete}


def _is_current(result: Result, slide: SlideInfo, intact: dict[MapName, SlideMap]) -> bool:
    """Tell whether a result has all its files, and still names the slide's place."""
    summary = result.summary
    lacks_share = ANOMALY.source in summary.models and "unfamiliar_share" not in summary.model_fields_set
    is_whole = intact.keys() == summary.identities.keys() and result.has_all_files and not lacks_share
    return is_whole and summary.path == slide.path
