"""Runs jobs in one child process, so that a crash loses only the job that caused it. It opens no port."""

import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from dask.system import CPU_COUNT

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.batch.jobs import ATTEMPTS, Job, WorkerShare, given_up

_POLL_S = 0.5


def run_in_turn(job: Job, paths: Iterable[Address]) -> Generator[tuple[Address, Any], None, None]:
    """Yield each path with what its job returned or raised. A worker that dies is replaced."""
    waiting, deaths = deque(paths), Counter[Address]()
    while waiting:
        try:
            with _worker() as worker:
                while waiting:
                    path = waiting.popleft()
                    yield path, _outcome(worker.submit(job, path, WorkerShare(CPU_COUNT, gpu_slot=0)))
        except BrokenProcessPool:
            deaths[path] += 1
            if deaths[path] < ATTEMPTS:
                waiting.append(path)
            else:
                yield path, given_up(path)


@contextmanager
def _worker() -> Iterator[ProcessPoolExecutor]:
    """Start a worker process. It ends as soon as its lifeline closes: when we stop in mid-job, or are killed."""
    spawning = multiprocessing.get_context("spawn")
    lifeline, our_end = spawning.Pipe(duplex=False)
    with lifeline, ProcessPoolExecutor(1, spawning, initializer=_prepare, initargs=(lifeline,)) as worker, our_end:
        yield worker


def _prepare(lifeline: Connection) -> None:
    def end_with_the_lifeline() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process of a terminal, and is for ours
    threading.Thread(target=end_with_the_lifeline, daemon=True).start()


def _outcome(future: Future) -> Any:
    while not future.done():
        wait([future], _POLL_S)  # on Windows, Ctrl-C cannot break a wait without end
    if isinstance(error := future.exception(), BrokenProcessPool):
        raise error
    return future.result() if error is None else error
