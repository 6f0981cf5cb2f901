"""A Dask cluster on this computer that no other user of it can reach."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dask.config
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker

# Ctrl-C reaches every process of a terminal. Workers ignore it, or each would print a traceback; we stop them instead.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class _SchedulerWithoutHttp(Scheduler):
    """A scheduler without Dask's status pages, which anybody could read and which no option switches off."""

    def start_http_server(self, *args: object, **options: object) -> None:
        """Do nothing."""


class _WorkerWithoutHttp(Worker):
    """A worker without Dask's status pages."""

    def start_http_server(self, *args: object, **options: object) -> None:
        """Do nothing."""


@contextmanager
def local_cluster(workers: int) -> Iterator[SpecCluster]:
    """Start worker processes that share the cores. Every port asks for a TLS certificate made for this run alone."""
    security = Security.temporary()
    private = {"host": "127.0.0.1", "protocol": "tls://", "security": security, "dashboard": False}
    worker = {
        "worker_class": _WorkerWithoutHttp,
        "nthreads": max(1, CPU_COUNT // workers),
        "memory_limit": 0,
        "preload": [_IGNORE_CTRL_C],
        "silence_logs": logging.CRITICAL,
    }
    # Dask's default environment makes malloc return every freed tensor to the system, which slows a scan.
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": {}}),
        SpecCluster(
            scheduler={"cls": _SchedulerWithoutHttp, "options": private | {"port": 0}},
            workers={number: {"cls": Nanny, "options": private | worker} for number in range(workers)},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
