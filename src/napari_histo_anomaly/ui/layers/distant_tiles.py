"""Draws a slide that lies on a server without making napari wait for it.

napari reads tiles on the window's thread, or on one thread for all layers that it also waits for when it closes.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import napari
import numpy as np
from napari.layers import Image
from napari.utils.notifications import show_error
from PIL import Image as Pillow
from qtpy.QtCore import QTimer
from superqt import ensure_main_thread

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import DisplayLevel, Slide
from napari_histo_anomaly.ui.workarounds import is_drawing_tiles

_WAIT_S = 0.1
_REDRAW_MS, _TRY_AGAIN_MS = 80, 8000
_KEPT_CHUNKS = 48
_QUIET_S = 1
"""A failure is told once, and not for each chunk in view."""


class _Chunk(NamedTuple):
    """A square of one level, which dask reads at once."""

    level: DisplayLevel
    box: Box


class DistantTiles:
    """One slide's chunks. One that is late shows as a blur of the coarsest level, and is drawn again when it comes."""

    def __init__(self, slide: Slide) -> None:
        self.on_failure: Callable[[BaseException], object] = lambda error: show_error(str(error))
        self._slide = ref(slide)
        self._reads: OrderedDict[_Chunk, Future] = OrderedDict()
        self._blurred: set[_Chunk] = set()
        self._is_redraw_due, self._quiet_until = False, 0.0
        self._lock = threading.Lock()

    def is_blurred_in(self, layer: Image) -> bool:
        """Whether any of what is on screen only stands in for the slide."""
        if not layer.multiscale:
            return False
        (top, left), (bottom, right) = layer.corner_pixels[:, :2].tolist()
        view, shape = Box(left, top, right - left, bottom - top), layer.data[layer.data_level].shape
        with self._lock:
            return any(level.shape == shape and not box.clipped_to(view).is_empty for level, box in self._blurred)

    def pixels_in_time(self, chunk: _Chunk) -> np.ndarray | None:
        """Fetch a chunk, and wait a moment for it. None if it is late or has failed."""
        from napari_histo_anomaly.web.session import in_background

        with self._lock:
            is_behind = any(not each.done() and key in self._blurred for key, each in self._reads.items())
            if is_new := chunk not in self._reads:
                self._reads[chunk] = in_background(lambda: chunk.level[chunk.box.slices])
            self._reads.move_to_end(chunk)
            read = self._reads[chunk]
            for old in [] if is_behind else list(self._reads)[:-_KEPT_CHUNKS]:
                del self._reads[old]
        wait([read], 0 if is_behind else _WAIT_S)
        with self._lock:
            if has_come := read.done() and not read.exception():
                self._blurred.discard(chunk)
            else:
                self._blurred.add(chunk)
        if is_new and not has_come:
            read.add_done_callback(partial(self._on_late, chunk))
        return read.result() if has_come else None

    @ensure_main_thread
    def _on_late(self, chunk: _Chunk, read: Future) -> None:
        """Draw again when a late chunk has come, or tell of its failure and try again later."""
        if error := read.exception():
            with self._lock:
                self._reads.pop(chunk, None)  # so that drawing it asks again
            if self._layers() and time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + _QUIET_S
                self.on_failure(error)
                QTimer.singleShot(_TRY_AGAIN_MS, self._redraw)
        elif not self._is_redraw_due:
            self._is_redraw_due = True
            QTimer.singleShot(_REDRAW_MS, self._redraw)

    def _redraw(self) -> None:
        self._is_redraw_due = False
        for layer in self._layers():
            layer.refresh(extent=False, highlight=False)

    def _layers(self) -> list[Image]:
        layers = viewer.layers if (viewer := napari.current_viewer()) else ()
        return [each for each in layers if (slide := self._slide()) and each.metadata.get("slide") is slide]


class DistantLevel:
    """A level for dask. Only napari's drawing gets stand-ins: any other reader waits for the true pixels."""

    def __init__(self, slide: Slide, level: DisplayLevel, coarsest: np.ndarray, chunk_px: int) -> None:
        self.shape, self.dtype, self.ndim = level.shape, level.dtype, level.ndim
        self._level, self._coarsest, self._chunk_px = level, Pillow.fromarray(coarsest), chunk_px
        self._tiles = distant_tiles(slide)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        if not is_drawing_tiles():
            return self._level[key]
        height, width, _ = self.shape
        rows, cols = range(height)[key[0]], range(width)[key[1]]
        box = Box(cols.start // self._chunk_px, rows.start // self._chunk_px, 1, 1).scaled(self._chunk_px)
        box = box.clipped_to(Box(0, 0, width, height))
        if (rgb := self._tiles.pixels_in_time(_Chunk(self._level, box))) is None:
            window = np.multiply((box.x, box.y, box.right, box.bottom), self._coarsest.size * 2) / ((width, height) * 2)
            rgb = np.asarray(self._coarsest.resize((box.width, box.height), Pillow.Resampling.BILINEAR, tuple(window)))
        inside = (
            slice(span.start - start, span.stop - start, span.step) for span, start in ((rows, box.y), (cols, box.x))
        )
        return rgb[*inside, *key[2:]]


_tiles: WeakKeyDictionary[Slide, DistantTiles] = WeakKeyDictionary()


def distant_tiles(slide: Slide) -> DistantTiles:
    """Get the one `DistantTiles` of a slide."""
    return _tiles.setdefault(slide, DistantTiles(slide))
