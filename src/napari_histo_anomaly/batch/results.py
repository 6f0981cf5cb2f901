"""A result folder, and reading it back. docs/reference/scans/results.md describes its files."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel

from napari_histo_anomaly.address import Address, Url, found_again
from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, SOURCES, MapName, Stain
from napari_histo_anomaly.review import SlideInfo
from napari_histo_anomaly.review.store.records import StoredAddress
from napari_histo_anomaly.scan import DamagedMapError, SlideMap, read_map
from napari_histo_anomaly.storage import read_limited

FORMAT_VERSION = 1
SUMMARY = "summary.json"
FINDINGS = "findings.csv"
OVERVIEW = "overview.png"
SUSPECT_FINDINGS = "possible_artefacts.csv"
CHANNELS = "channels"
_MAX_SUMMARY_BYTES = 1 << 20


class NewerResultError(StorageError):
    """A later release wrote this result, so this one neither reads nor replaces it."""


class ModelSummary(BaseModel):
    """What one model found on a slide, as `summary.json` gives it."""

    name: str
    identity: str
    threshold: float
    findings: int
    top_score: float | None
    """The map's highest value, even if that is under the threshold. None if nothing is scored."""
    largest_mm: float
    sure_score: float | None = None
    """The highest mean score that any finding keeps up over the area of a 0.1 mm disc. None without findings."""
    explained_by: list[MapName] = []
    """The maps whose findings or faults were left out of this one's list."""


class QualitySummary(BaseModel):
    """What the quality check found on a slide, as `summary.json` gives it."""

    name: str
    identity: str
    regions: int
    """How many doubtful regions could hide a micrometastasis."""
    causes_mm2: dict[str, float]
    likely_mpp: float | None
    """The pixel size that the size of the cells suggests, if that is not the one that was used."""


class UnfamiliarNode(BaseModel):
    """A proposed node of which much is unfamiliar."""

    number: int
    """From left to right among all the slide's proposed nodes, as in the window."""
    x: int
    y: int
    """A level-0 pixel inside it."""
    share: float
    share_under_findings: float
    """The share of its solid tissue that is both unfamiliar and in a finding of the detector."""


class Summary(BaseModel):
    """The content of a result folder's `summary.json`."""

    format_version: int = FORMAT_VERSION
    path: StoredAddress
    fingerprint: str
    mpp: float
    stain: Stain = "he"
    stain_is_certain: bool = True
    tissue_mm2: float
    scored_mm2: float
    unreadable_mm2: float
    doubtful_mm2: float | None = None
    """Scored tissue on which the detector cannot be trusted. None if the quality check has not run."""
    unfamiliar_share: float | None = None
    """The share of the scored solid tissue that is over the anomaly threshold, whatever the detector found.

    None if no anomaly scorer has scored any, and in the results of earlier releases.
    """
    unfamiliar_nodes: list[UnfamiliarNode] = []
    complete: bool
    thorough: bool = False
    """Whether the second look has seen all the scored tissue that is not listed anyway."""
    out_of_domain: bool
    warnings: list[str]
    seconds: float
    device: str
    models: dict[MapName, ModelSummary]
    quality: QualitySummary | None = None
    width_px: int
    height_px: int
    pixel_size: PixelSize
    stated_mpp: float | None = None
    bounds_offset_px: tuple[float, float]
    edition: str = ""
    scenes: tuple[Box, ...] = ()
    focal_planes: int = 1
    unread_parts: tuple[str, ...] = ()

    @property
    def identities(self) -> dict[MapName, str]:
        """The identity of each model that made a map, the quality check included."""
        checks = {QUALITY.source: self.quality.identity} if self.quality else {}
        return {source: model.identity for source, model in self.models.items()} | checks


@dataclass(frozen=True)
class Result:
    """One slide's result folder. Get one from `scan_to_folder` or `read_result`.

    Attributes
    ----------
    folder : pathlib.Path
        Where it is.
    summary : Summary
        The content of `summary.json`. A slide is fully seen only if `complete` is true and `warnings` is empty.
    slide : SlideInfo
        What is known of the slide. Its `open()` gives the pixels.

    Examples
    --------
    >>> result = histo.read_result(results / "demo")
    >>> result.summary.complete, list(result.summary.models)
    (True, ['detector', 'anomaly'])
    """

    folder: Path
    summary: Summary

    @property
    def slide(self) -> SlideInfo:
        """What is known of the slide. Its `open()` gives the pixels, or says that the slide has moved."""
        return SlideInfo.model_validate(dict(self.summary) | {"path": self._slide_path()})

    @property
    def has_all_files(self) -> bool:
        heatmaps = (MAP_KINDS.get(source, QUALITY).heatmap_file for source in self.summary.identities)
        return all((self.folder / name).exists() for name in (FINDINGS, OVERVIEW, *heatmaps))

    def map(self, source: MapName) -> SlideMap:
        """Read one model's map. It needs neither the slide nor the model's files.

        Parameters
        ----------
        source : str
            The kind of map: "detector", "anomaly", "immunostain" or "quality".

        Returns
        -------
        SlideMap

        Examples
        --------
        >>> histo.read_result(results / "demo").map("anomaly").card.name
        'anomaly'
        """
        folder, summary = channels_folder(self.folder, source), self.summary
        slide_map = read_map(folder)
        expected = (summary.fingerprint, summary.pixel_size, summary.identities[source])
        is_ours = (slide_map.fingerprint, slide_map.pixel_size, slide_map.model.identity) == expected
        if not is_ours or slide_map.edition != summary.edition or (summary.complete and not slide_map.complete):
            raise DamagedMapError(f"{folder} does not match {SUMMARY}. Copy the whole folder again, or scan again.")
        if source in summary.models:
            slide_map.read_companions = partial(map, self.map, summary.models[source].explained_by)
        return slide_map

    def maps(self) -> list[SlideMap]:
        """Read every map, in the order of `MAP_KINDS`, and then the quality map."""
        return [self.map(source) for source in self.summary.identities]

    def _slide_path(self) -> Address:
        """Give the slide's recorded path or, if that is gone, one near this folder: results get copied with slides."""
        if isinstance(recorded := self.summary.path, Url):
            return recorded
        parts = PureWindowsPath(recorded).parts[1:]  # splits at either slash
        nearby = (base.joinpath(*parts[-depth:]) for depth in (3, 2, 1) for base in self.folder.parents[:2])
        readable = (path for path in (recorded, *nearby) if path != self.folder and os.access(path, os.R_OK))
        return next(readable, recorded)


def result_files() -> list[str]:
    """Name everything that a scan may write into a result folder, the summary first."""
    return [
        SUMMARY,
        FINDINGS,
        SUSPECT_FINDINGS,
        OVERVIEW,
        CHANNELS,
        *(kind.heatmap_file for kind in (*MAP_KINDS.values(), QUALITY)),
    ]


def channels_folder(folder: Path, source: MapName) -> Path:
    return folder / CHANNELS / f"{source}.ome.zarr"


def is_result_folder(path: str | Path) -> bool:
    """Whether `path` looks like a folder that a scan wrote, finished or not."""
    return any(Path(path, name).exists() for name in (SUMMARY, *(kind.heatmap_file for kind in MAP_KINDS.values())))


def read_result(folder: str | Path) -> Result:
    """Read a result folder that a scan wrote, here or on another computer.

    Parameters
    ----------
    folder : str or pathlib.Path
        The folder that holds `summary.json`.

    Returns
    -------
    Result

    Raises
    ------
    HistoError
        If the scan did not finish, or the folder is damaged or comes from a newer release.

    Examples
    --------
    >>> histo.read_result(results / "demo").summary.stain
    'he'
    """
    folder = Path(folder).absolute()
    path = folder / SUMMARY
    try:
        fields = json.loads(read_limited(path, _MAX_SUMMARY_BYTES))
        if fields["format_version"] > FORMAT_VERSION or set(fields["models"]) - SOURCES:
            raise NewerResultError(f"{path} comes from a newer release. Upgrade napari-histo-anomaly to read it.")
        return Result(folder, Summary.model_validate(fields | {"path": found_again(fields["path"])}))
    except OSError as error:
        raise StorageError(
            f"Cannot read {path}: {error.strerror}. The scan did not finish, or the folder was not copied whole."
        ) from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise StorageError(f"{path} is damaged. Copy the folder again, or scan the slide again.") from error
