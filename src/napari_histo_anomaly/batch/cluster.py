"""Runs jobs on a Dask cluster, one at a time on each worker, so that a crash loses only the job that caused it."""

import itertools
import logging
import time
import uuid
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from distributed import Client, Future, KilledWorker, wait
from distributed.comm import get_address_host

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.batch.jobs import ATTEMPTS, ClusterError, Job, WorkerShare, given_up
from napari_histo_anomaly.batch.local_cluster import local_cluster

_POLL_S = 0.5
_MAX_DEMAND = 1000
_LOCAL_RESTART_S = 120
_logger = logging.getLogger(__name__)


@contextmanager
def connect(workers: int, scheduler: str | None) -> Iterator[Client]:
    """Join the cluster at `scheduler`, or start one that only this program can reach."""
    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(local_cluster(workers))
        try:
            client = Client(cluster, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"Cannot reach the Dask scheduler at {cluster}: {error}. Check that it runs, and give its address "
                "as tcp://HOST:PORT."
            ) from error
        yield stack.enter_context(client)


def run_each(client: Client, job: Job, paths: Iterable[Address]) -> Generator[tuple[Address, Any], None, None]:
    """Yield each path with what its job returned or raised, in the order in which they end.

    Dask itself would queue several jobs on a worker and blame them all when one of them kills it.
    """
    waiting = deque(paths)
    running: dict[str, tuple[Address, Future]] = {}
    shares: dict[str, WorkerShare] = {}
    deaths: Counter[Address] = Counter()
    demand: list[Future] = []
    if client.cluster is None and not _live_workers(client, shares):
        _logger.warning("The cluster has no workers yet. Waiting for one.")
    worker_seen_at = time.monotonic()
    while waiting or running:
        if shares := _live_workers(client, shares):
            worker_seen_at = time.monotonic()
        elif client.cluster is not None and time.monotonic() - worker_seen_at > _LOCAL_RESTART_S:
            raise ClusterError("No worker process is left. Scan again to do what is left.")
        for worker, share in shares.items():
            if waiting and worker not in running:
                path = waiting.popleft()
                running[worker] = path, client.submit(job, path, share, key=_new_key(), workers=[worker])
        # An adaptive cluster starts workers only for tasks that it can see. So each job that waits here is shown to
        # it as a task that no worker can run.
        del demand[len(waiting) :]
        while len(demand) < min(len(waiting), _MAX_DEMAND):
            demand.append(client.submit(int, key=_new_key(), resources={"never available": 1}))
        if not running:
            time.sleep(_POLL_S)
            continue
        with client.as_current(), suppress(TimeoutError, CancelledError):  # a lost scheduler cancels its jobs
            wait([future for _, future in running.values()], _POLL_S, "FIRST_COMPLETED")
        for worker, (path, future) in list(running.items()):
            if worker in shares and not future.done():
                continue
            del running[worker]
            outcome = _outcome(future)
            deaths[path] += outcome is None
            if outcome is not None:
                yield path, outcome
            elif deaths[path] < ATTEMPTS:
                waiting.append(path)
            else:
                yield path, given_up(path)


def _new_key() -> str:
    """Name a task. Dask estimates its duration from earlier tasks whose keys start with the same word."""
    return f"scan-{uuid.uuid4().hex}"


def _live_workers(client: Client, known: dict[str, WorkerShare]) -> dict[str, WorkerShare]:
    """Give each live worker's share of its machine. A new worker takes the first GPU that no other there has."""
    try:
        if client.status != "running":
            raise ConnectionError(f"the connection is {client.status}")
        threads = client.nthreads()
    except OSError as error:
        raise ClusterError(f"The Dask scheduler is gone ({error}). Scan again to do what is left.") from error
    shares = {worker: share for worker, share in known.items() if worker in threads}
    for worker in sorted(threads.keys() - shares.keys()):
        host = get_address_host(worker)
        taken = {share.gpu_slot for other, share in shares.items() if get_address_host(other) == host}
        shares[worker] = WorkerShare(threads[worker], next(slot for slot in itertools.count() if slot not in taken))
    return shares


def _outcome(future: Future) -> Any:
    """Give what a job returned or raised, or None if it was lost with its worker."""
    try:
        return future.result(timeout=30) if future.done() and not future.cancelled() else None
    except (KilledWorker, TimeoutError):
        return None
    except Exception as error:
        return error
    finally:
        future.release()
