"""Carries out the second look's plan on a slide, beginning with the places that the user has in view."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
import shapely

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.scan.blocks import Focus, wanted_cells
from napari_histo_anomaly.scan.engines.devices import Device, choose_device
from napari_histo_anomaly.scan.engines.looking import look_engine_for
from napari_histo_anomaly.scan.looks import Answers, Cell
from napari_histo_anomaly.scan.second_look.plan import Round, plan_looks, plan_sweep
from napari_histo_anomaly.scan.slide_map import SlideMap
from napari_histo_anomaly.slide import Slide

_JOBS_PER_THREAD = 4
"""Under way at once, and between two reports. More would be slow to follow the view, and to stop."""
_LONG_ROUND, _TIMED_SWEEP = 2000, 100
_QUIET = 0.2
"""A look that sees no more than this changes nothing that shows at any usual threshold."""
_TIMED_JOBS_PER_THREAD = 12


class Looked(NamedTuple):
    """How far the second look has come."""

    changed: list[Box]
    """The cells whose score has changed."""
    seconds_left: float | None = None
    """Of a round that is so long that it is nearly all that is left."""


def take_second_look(
    slide: Slide, slide_map: SlideMap, device: Device, focus: Focus | None, to_sweep: np.ndarray | None = None
) -> Generator[Looked, None, None]:
    """Judge the candidates in what is scored of a map, and then all the cells that `to_sweep` marks."""
    with closing(_Looker(slide, slide_map, device)) as looker:
        slide_map.is_float32 &= looker.engine.device.precision == "float32"
        for planned in plan_looks(slide_map.first_pass(), slide_map.card, slide_map.looks, to_sweep):
            waiting = {cell: may_exit for cell, may_exit in planned.items() if cell not in slide_map.looks}
            is_long, started = len(waiting) > _LONG_ROUND, time.monotonic()
            is_timed = is_long or (to_sweep is not None and len(waiting) > _TIMED_SWEEP)
            for left, answers in looker.answers(waiting, focus):
                changed = slide_map.put_looks(answers)
                if is_long:  # redrawing around each look would take longer than the look
                    changed = [
                        box for box, each in zip(changed, answers.values(), strict=True) if each[0].max() > _QUIET
                    ]
                seconds_left = (time.monotonic() - started) * left / (len(waiting) - left)
                yield Looked(changed, seconds_left if is_timed else None)
            if is_long:
                yield Looked(list(slide_map.grid.box.tiles(512)))
    slide_map.end_second_look(was_thorough=to_sweep is not None and bool(to_sweep[wanted_cells(slide_map)].all()))
    yield Looked([])


def thorough_seconds(
    slide: Slide, slide_map: SlideMap, device: Device | str | None = None, within: shapely.Geometry | None = None
) -> float:
    """Estimate how long a thorough scan will take, of the slide or `within` an outline, by timing a sample."""
    to_sweep, is_tissue = wanted_cells(slide_map, within), wanted_cells(slide_map)
    cells = plan_sweep(slide_map.first_pass(), slide_map.card, to_sweep, is_tissue, slide_map.looks)
    with closing(_Looker(slide, slide_map, choose_device(device))) as looker:
        # Short runs of neighbours, since those share the tiles that they decode, as they will in the scan.
        runs = _TIMED_JOBS_PER_THREAD * looker.threads * looker.engine.batch // 8
        starts = np.unique(np.linspace(0, len(cells), runs, endpoint=False).astype(int))
        sample = {cell: True for start in starts for cell in cells[start : start + 8]}
        started = time.monotonic()
        deque(looker.answers(sample, None), maxlen=0)
    return (time.monotonic() - started) * len(cells) / max(len(sample), 1)


class _Looker:
    """Reads patches and has an engine answer them, on a thread for each core."""

    def __init__(self, slide: Slide, slide_map: SlideMap, device: Device) -> None:
        self._slide, self._card, self._grid = slide, slide_map.card, slide_map.grid
        self.engine, self.threads = look_engine_for(slide_map.model, device), device.threads
        self._pool = ThreadPoolExecutor(self.threads, "second-look")

    def answers(self, cells: Round, focus: Focus | None) -> Iterator[tuple[int, Answers]]:
        """Yield the answers as they come, each time with the number of cells that are left."""
        waiting, left, view_um = deque(cells), len(cells), None
        size, most_jobs = min(self.engine.batch, -(-left // self.threads)), _JOBS_PER_THREAD * self.threads
        running: deque[tuple[int, Future[Answers]]] = deque()
        while left:
            if focus and focus.view_um != view_um:
                view_um = focus.view_um
                waiting = deque(sorted(waiting, key=lambda cell: not focus.shows(*self._grid.centre_um(*cell))))
            # Twice as many are under way as are reported, so that no thread waits while the caller works.
            while waiting and len(running) < 2 * most_jobs:
                some = {(cell := waiting.popleft()): cells[cell] for _ in range(min(size, len(waiting)))}
                for cell in some:
                    self._slide.prefetch(self._around(cell), self._card.look_mpp)
                running.append((len(some), self._pool.submit(self._look, some)))
            ended = [running.popleft() for _ in range(min(most_jobs, len(running)))]
            left -= sum(number for number, _ in ended)
            yield left, {cell: answer for _, job in ended for cell, answer in job.result().items()}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _around(self, cell: Cell) -> Box:
        return Box.around(*self._grid.centre_um(*cell), self._card.look_px, self._card.look_mpp)

    def _look(self, cells: Round) -> Answers:
        regions = {cell: self._slide.read(self._around(cell), self._card.look_mpp) for cell in cells}
        whole = {cell: each.rgb for cell, each in regions.items() if not each.has_unreadable}
        answers = self.engine.run([*whole.values()], [cells[cell] for cell in whole])
        if not np.isfinite(answers).all():
            raise ModelError(f'The second look of "{self._card.name}" gives no numbers. Choose another detector.')
        return {cell: answer.astype(np.float16) for cell, answer in zip(whole, answers, strict=True)}
