"""What the ways of running a cohort's jobs have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.errors import HistoError

ATTEMPTS = 3
"""A slide is given up after this many workers have died on it."""


class ClusterError(HistoError):
    """The cluster cannot be reached, or has lost its workers."""


class WorkerShare(NamedTuple):
    """A worker's share of its machine."""

    threads: int
    gpu_slot: int


Job = Callable[[Address, WorkerShare], Any]


def given_up(path: Address) -> ClusterError:
    """Make the error for a slide on which too many workers have died."""
    return ClusterError(f"{ATTEMPTS} workers died on {path}. Scan it alone to see why.")
