"""The scan: a generator of finished blocks, which the command line, the window and a cluster all consume."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from napari_histo_anomaly.errors import needing_memory
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.models.second_look import prepare_second_look
from napari_histo_anomaly.scan.blocks import BLOCK_PX, BlockPart, BlockQueue, Focus, ScanBlock, wanted_cells
from napari_histo_anomaly.scan.engines.cpu import Scored, score_blocks
from napari_histo_anomaly.scan.engines.devices import Device, choose_device
from napari_histo_anomaly.scan.engines.engine import Engine, engine_for, worker_pool
from napari_histo_anomaly.scan.engines.looking import look_engine_for
from napari_histo_anomaly.scan.second_look.looking import take_second_look
from napari_histo_anomaly.scan.slide_map import SlideMap
from napari_histo_anomaly.scan.stored import store_map, trim_stored_maps
from napari_histo_anomaly.slide import Slide, tile_cache

_STORE_EVERY_S = 2.0
_STORING_SHARE = 0.05
"""Of the time. All looks are written each time, and a thorough scan has tens of thousands."""
_LAST_TRY_AFTER_S = 0.5
_BLOCKS_AHEAD = 8


@dataclass(frozen=True)
class Progress:
    """How far a scan has come. `scan_blocks` yields one after each step."""

    changed: tuple[tuple[SlideMap, Box], ...]
    """The cells of each map whose state or smoothed score has just changed."""
    done: int
    total: int
    """How many blocks were left when this scan began."""
    seconds_left: float | None
    second_look: bool = False
    """True once the blocks are done and the second look is judging their candidates."""
    notices: tuple[str, ...] = ()
    """Why networks that were meant for a GPU run on the CPU."""
    done_before: int = 0
    """How many blocks an earlier scan had finished."""

    @property
    def fraction(self) -> float:
        """The share of all blocks that is finished, so that a resumed scan goes on from where it stopped."""
        return (self.done_before + self.done) / max(self.done_before + self.total, 1)


def scan_blocks(
    slide: Slide,
    maps: Sequence[SlideMap],
    device: Device | str | None = None,
    focus: Focus | None = None,
    within: shapely.Geometry | None = None,
    *,
    block_px: int = BLOCK_PX,
    second_look: bool = True,
    thorough: bool = False,
) -> Generator[Progress, None, None]:
    """Score the cells of some maps that are not scored yet, and store the maps as they fill.

    Tissue that was unreadable before gets another try. Closing the generator cancels the scan and keeps its work.

    Parameters
    ----------
    slide : Slide
        The open slide.
    maps : sequence of SlideMap
        Its maps, from `open_map`.
    device : Device or str, optional
        "cpu", "cuda", "cuda:N" or "mps". By default it takes a GPU if there is one.
    focus : Focus, optional
        The part of the slide to score first.
    within : shapely.Geometry, optional
        An outline in micrometres. Only the tissue that it touches is scored.
    block_px : int
        The side of the blocks in which the slide is read.
    second_look : bool
        If False, a map whose model has a second look stays incomplete.
    thorough : bool
        Whether the second look also sees all the tissue that the first pass does not list. If that is only
        `within` an outline and is interrupted, the next scan of the map finishes it.

    Yields
    ------
    Progress
        The number of blocks `done`, their `total`, the `seconds_left` and the cells that have `changed`.

    Examples
    --------
    >>> from napari_histo_anomaly.models import find_model
    >>> from napari_histo_anomaly.scan import open_map, scan_blocks
    >>> with histo.open_slide(slide_path) as slide:
    ...     tumour = open_map(slide, find_model("detector"))
    ...     steps = [progress.done for progress in scan_blocks(slide, [tumour])]
    >>> tumour.complete
    True
    """
    wanted = slide.fingerprint, slide.edition, slide.pixel_size
    if any((each.fingerprint, each.edition, each.pixel_size) != wanted for each in maps):
        raise ValueError("a map belongs to another slide, another edition of it, or another pixel size")
    queue = BlockQueue(maps, within, block_px)
    progress = partial(Progress, total=queue.total, done_before=queue.done_before)
    for slide_map in (each for each in maps if thorough and each.card.second_look and not each.is_thorough):
        slide_map.begin_thorough_scan(within)
    yield progress((), 0, seconds_left=None if queue.total else 0.0)
    if not (queue.total or any(each.awaits_second_look for each in maps)):
        return
    asked, unfinished = choose_device(device), [each for each in maps if not each.complete]
    device, engines, notices = _engines([each.model for each in unfinished], asked)
    for slide_map in unfinished:
        slide_map.is_float32 &= engines[slide_map.model].device.precision == "float32"
    done, started = 0, time.monotonic()
    batches = _score_all(slide, engines, queue, device, focus)
    with (
        needing_memory(f"scan {slide.name}"),
        tile_cache.making_room(sum(each.working_bytes for each in maps)),
        closing(_MapWriter()) as writer,
        closing(batches),
    ):
        for count, scored in batches:
            changed = tuple((part.slide_map, writer.put(part, channels)) for part, channels in scored)
            done += count
            # The time left cannot be estimated until every thread has finished a job.
            is_steady = done >= min(device.threads * device.batch_blocks, queue.total)
            seconds_left = (time.monotonic() - started) * (queue.total / done - 1) if is_steady else None
            yield progress(changed, done, seconds_left=seconds_left, notices=notices)
            writer.store_if_due()
        for slide_map in (each for each in maps if second_look and each.awaits_second_look):
            notices += tuple(filter(None, [look_engine_for(slide_map.model, asked).notice]))
            to_sweep = _cells_to_sweep(slide_map, is_everywhere=thorough and within is None)
            with closing(take_second_look(slide, slide_map, asked, focus, to_sweep)) as looks:
                for boxes, seconds_left in looks:
                    writer.note_looks(slide_map)
                    changed = tuple((slide_map, box) for box in boxes)
                    yield progress(changed, done, seconds_left=seconds_left, second_look=True, notices=notices)
                    writer.store_if_due()


def warm_up(models: Iterable[ModelFile], device: Device | str | None = None) -> str:
    """Load the networks, so that a scan starts at once. Returns where they run, in words."""
    device, models = choose_device(device), list(models)
    in_use = []
    for model in (each for each in models if each.card.second_look):
        if device.is_batched:
            in_use.append(look_engine_for(model, device).device)
        else:
            prepare_second_look(model, device.allows_integers)
    precisions: dict[str, set[str]] = defaultdict(set)
    for each in [*(engine.device for engine in _engines(models, device)[1].values()), *in_use] or [device]:
        precisions[each.title].add(each.precision)
    # Of the precisions, float32 is named only where no model runs in a faster one.
    return " and ".join(
        f"{title}, {min(kinds - {'float32'}, default='float32')}" for title, kinds in precisions.items()
    )


def _cells_to_sweep(slide_map: SlideMap, is_everywhere: bool) -> np.ndarray | None:
    """Mark the tissue that a thorough scan has been asked for, if there is any."""
    if is_everywhere:
        return wanted_cells(slide_map)
    return None if slide_map.to_sweep.is_empty else wanted_cells(slide_map, slide_map.to_sweep)


def _engines(models: Sequence[ModelFile], device: Device) -> tuple[Device, dict[ModelFile, Engine], tuple[str, ...]]:
    """Load each model's engine. Also gives the device in use, and the reasons if a GPU gave way to the CPU.

    The models share each block's pixels, so all go to the CPU if one has to.
    """
    notices = tuple(filter(None, (engine_for(model, device).notice for model in models)))
    device = device.host if notices else device
    return device, {model: engine_for(model, device) for model in models}, notices


def _scorer(
    slide: Slide, engines: Mapping[ModelFile, Engine], device: Device
) -> Callable[[Sequence[ScanBlock]], Scored]:
    if not device.is_batched:
        return partial(score_blocks, slide, engines)
    from napari_histo_anomaly.scan.engines.gpu import BatchScorer

    return BatchScorer(slide, engines, device)


def _score_all(
    slide: Slide, engines: Mapping[ModelFile, Engine], queue: BlockQueue, device: Device, focus: Focus | None
) -> Generator[tuple[int, Scored], None, None]:
    """Score the queue on worker threads. As each job ends, yield its number of blocks and its channels."""
    score, pool = _scorer(slide, engines, device), worker_pool(device, [*engines.values()])
    running: dict[Future, int] = {}
    # Spare jobs keep the workers busy while maps are stored, but they make the order slow to follow a view.
    most_jobs = device.threads + 1 if focus else 3 * device.threads
    try:
        while True:
            while len(running) < most_jobs and (blocks := queue.take(device.batch_blocks, focus)):
                running[pool.submit(score, blocks)] = len(blocks)
            for block in queue.upcoming(_BLOCKS_AHEAD) if slide.is_remote else ():
                slide.prefetch(block.pixels, block.mpp)
            if not running:
                return
            finished = wait(running, return_when=FIRST_COMPLETED).done
            job = next(job for job in running if job in finished)
            yield running.pop(job), job.result()
    finally:
        pool.shutdown(cancel_futures=True)


class _MapWriter:
    """Puts channels into their maps, and stores them every few seconds and at the end."""

    def __init__(self) -> None:
        self._unstored: dict[SlideMap, list[Box]] = defaultdict(list)
        self._stored: set[SlideMap] = set()
        self._due = time.monotonic() + _STORE_EVERY_S

    def put(self, part: BlockPart, channels: np.ndarray) -> Box:
        self._unstored[part.slide_map].append(part.cells)
        return part.slide_map.put(part.cells, channels, part.wanted)

    def note_looks(self, slide_map: SlideMap) -> None:
        """Have a map's looks stored next time, even if none of its cells has changed."""
        self._unstored.setdefault(slide_map, [])

    def store_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._store()

    def close(self) -> None:
        if sys.is_finalizing():
            return  # Python is exiting with a scan still open; Zarr's thread is gone, so writing would hang
        self._store()
        if self._unstored:
            time.sleep(_LAST_TRY_AFTER_S)
            self._store()
        trim_stored_maps(self._stored)

    def _store(self) -> None:
        unstored, self._unstored, started = self._unstored, defaultdict(list), time.monotonic()
        for slide_map, boxes in unstored.items():
            # The first write is of the whole map, which also mends a stored one that is damaged.
            if store_map(slide_map, boxes if slide_map in self._stored else None):
                self._stored.add(slide_map)
            else:
                self._unstored[slide_map] += boxes
        self._due = time.monotonic() + max(_STORE_EVERY_S, (time.monotonic() - started) / _STORING_SHARE)
