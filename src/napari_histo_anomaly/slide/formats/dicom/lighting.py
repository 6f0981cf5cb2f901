"""Chooses the brightfield picture, where a series shows its tissue in several optical paths."""

from collections import defaultdict

from pydicom import Dataset

from napari_histo_anomaly.slide.formats.common.samples import is_brightfield, to_rgb
from napari_histo_anomaly.slide.formats.dicom.frames import DicomLevel

OTHER_LIGHT = frozenset({"111742", "111743", "111745", "111746", "111747", "111748", "111749", "111750"})
"""The codes of CID 8123 for reflected, oblique and polarised light, darkfield, fluorescence and contrast methods."""


def in_brightfield(levels: list[DicomLevel]) -> list[DicomLevel]:
    """Keep the levels of the brightfield optical path. They come widest first, and stay so.

    Where the headers call several paths of one area brightfield, or say nothing, the first that is bright is taken.
    """
    lit = [level for level in levels if not _has_other_light(level)] or levels
    rivals: dict[object, dict[str, DicomLevel]] = defaultdict(dict)
    for level in reversed(lit):
        # Two regions may well have two identifiers, so only the paths of one stated area compete.
        origin = level.instance.origin_um
        rivals[level.box, origin if any(origin) else level.instance][level.optical_path] = level
    unwanted: set[str] = set()
    for paths in rivals.values():
        if len(left := sorted((each for name, each in paths.items() if name not in unwanted), key=_order)) > 1:
            chosen = next(filter(_is_bright, left), left[0])
            unwanted |= {each.optical_path for each in left if each is not chosen}
    return [level for level in lit if level.optical_path not in unwanted]


def _has_other_light(level: DicomLevel) -> bool:
    stated = level.instance.optical_paths.get(level.optical_path, Dataset())
    return any(code.get("CodeValue") in OTHER_LIGHT for code in stated.get("IlluminationTypeCodeSequence") or ())


def _order(level: DicomLevel) -> tuple[int, str]:
    return [*level.instance.optical_paths, level.optical_path].index(level.optical_path), level.optical_path


def _is_bright(level: DicomLevel) -> bool:
    return is_brightfield(to_rgb(samples, level.bits) for samples in level.some_samples(8))
