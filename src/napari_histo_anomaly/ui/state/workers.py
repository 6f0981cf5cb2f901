"""Background work whose results arrive on the window's thread."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from qtpy.QtCore import QObject, Qt, Signal

from napari_histo_anomaly.errors import needing_memory
from napari_histo_anomaly.review.store.blind_copy import current_copy, using_copy

T = TypeVar("T")


def _ignore(*_: object) -> None:
    pass


class Worker(QObject):
    """One thread that does its jobs in the order in which they were given.

    napari's own workers share a pool of one thread a core, where on a laptop two scans would starve the inspector.
    """

    busy_changed = Signal()
    _posted = Signal(object, object)

    def __init__(self, parent: QObject, on_error: Callable[[BaseException], object]) -> None:
        super().__init__(parent)
        self._on_error = on_error
        self._executor = ThreadPoolExecutor(1, "histo-anomaly-ui")
        self._jobs: list[Future] = []
        self._cancelled = threading.Event()
        self._is_closed = False
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether a job is waiting or running, or has yet to report its end."""
        return bool(self._jobs)

    def call(
        self, work: Callable[[], T], on_result: Callable[[T], object] = _ignore, on_end: Callable[[], object] = _ignore
    ) -> None:
        """Run `work` on the thread. Its result, and then its end, are announced on the window's thread."""
        self.stream((work() for _ in range(1)), on_result, on_end)

    def call_latest(self, work: Callable[[], T], on_result: Callable[[T], object] = _ignore) -> None:
        """Run `work` in place of the jobs that have not started."""
        self.drop_waiting()
        self.call(work, on_result)

    def drop_waiting(self) -> None:
        """Drop the jobs that have not started. The running one still delivers, so a dragged slider shows results."""
        self._jobs = [job for job in self._jobs if not job.cancel()]

    def stream(
        self, items: Generator[T, None, None], on_item: Callable[[T], object], on_end: Callable[[], object] = _ignore
    ) -> None:
        """Run a generator, and hand each item to the window's thread. `on_end` follows, even after an error."""
        cancelled, copy = self._cancelled, current_copy()  # a job stays with the store that it was given for

        def post(callback: Callable[[], object]) -> None:
            if not (cancelled.is_set() or self._is_closed):
                self._posted.emit(cancelled, callback)

        def run() -> None:
            with using_copy(copy), closing(items), needing_memory("go on"):
                for item in items:
                    if cancelled.is_set() or self._is_closed:
                        break
                    post(partial(on_item, item))

        with suppress(RuntimeError):  # the worker is closed, or the interpreter is exiting
            self._jobs.append(job := self._executor.submit(copy_context().run, run))  # which has the reader's name
            job.add_done_callback(lambda _: post(partial(self._end, job, on_end)))
            self.busy_changed.emit()

    def cancel(self) -> None:
        """Drop every job so far, and its results. A running generator is closed at its next `yield`."""
        self.drop_waiting()
        self._cancelled.set()
        self._cancelled, self._jobs = threading.Event(), []
        self.busy_changed.emit()

    def close(self) -> None:
        """Stop for good without waiting. Calls that were given still run, such as an export, but deliver nothing."""
        self._is_closed, self._jobs = True, []
        self._executor.shutdown(wait=False)

    def _deliver(self, cancelled: threading.Event, callback: Callable[[], object]) -> None:
        if not (cancelled.is_set() or self._is_closed):
            callback()

    def _end(self, job: Future, on_end: Callable[[], object]) -> None:
        if job.cancelled():
            return
        self._jobs.remove(job)
        if error := job.exception():
            self._on_error(error)
        on_end()
        self.busy_changed.emit()
