"""Expands patterns such as `slides\\*.svs`, which Windows' shells leave to the program."""

import glob
import os.path
from collections.abc import Iterable

from napari_histo_anomaly.address import is_url


def expanded(arguments: Iterable[str]) -> list[str]:
    """Replace each pattern among the arguments with the paths that match it.

    A path that exists means itself. Brackets are never a pattern, or `node[1].tif` could scan `node1.tif`.
    """
    return [path for argument in arguments for path in _matches(argument)]


def _matches(argument: str) -> list[str]:
    if os.path.lexists(argument) or is_url(argument):
        return [argument]
    argument = os.path.expandvars(os.path.expanduser(argument))  # noqa: PTH111 (it may not be a path)
    return sorted(glob.glob(argument.replace("[", "[[]"), recursive=True)) or [argument]  # noqa: PTH207
