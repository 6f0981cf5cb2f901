"""Remembers where a scan without the window put each slide's result, so that the slide need not be scanned again."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from napari_histo_anomaly.case.cache import Cache

_cache = Cache("results")


def remember_result_folders(folders: Mapping[str, Path]) -> None:
    """Note result folders by their slides' fingerprints."""
    _cache.put({fingerprint: str(folder) for fingerprint, folder in folders.items()})


def result_folders(fingerprints: Iterable[str]) -> dict[str, Path]:
    """Return the result folder of each of these slides that has had one."""
    return {fingerprint: Path(folder) for fingerprint, folder in _cache.get(fingerprints).items()}
