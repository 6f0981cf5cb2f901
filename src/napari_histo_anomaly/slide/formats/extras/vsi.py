"""Olympus VSI, through slideio. The file lists the scans, and a folder beside it holds their tiles."""

import json
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import place
from napari_histo_anomaly.slide.formats.common.handles import LibraryFile, LibraryLevel, learn_bits
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import CONVERT, check_counts, not_colour, several_images
from napari_histo_anomaly.slide.formats.common.side_pictures import is_side_name, tissue_scenes
from napari_histo_anomaly.slide.formats.extras.ets import EtsFile, EtsLevel
from napari_histo_anomaly.slide.formats.extras.libraries import refusal, require
from napari_histo_anomaly.slide.formats.extras.vsi_process import VsiProcess, VsiScan
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.mosaic import Scene
from napari_histo_anomaly.slide.pyramid.pyramid import size_at

VOLUME, NAME, TYPE, HAS_FILE = 2001, 2030, 2074, 20005
"""Tags of a VSI file. A volume is one image, and type 0 is a scan."""


def open_vsi(path: Path) -> OpenedFile:
    folder = path.with_name(f"_{path.stem}_")
    # The file itself is a TIFF, but of the overview photograph only.
    if not (tile_files := sorted(folder.glob("*/*.[eE][tT][sS]"))):
        raise SlideError(
            f"{path} holds no scan: that is in a folder named '{folder.name}' beside it, which is missing or empty. "
            "Copy the whole folder along with the file."
        )
    require(path, "slideio", "Olympus VSI")
    with ExitStack() as cleanup:
        process = VsiProcess(path)
        file = LibraryFile(path, process, (RuntimeError, ValueError), is_thread_safe=False)
        cleanup.callback(file.close)
        try:
            found, metadata = process.describe()
            files = (cleanup.enter_context(closing(EtsFile(each))) for each in tile_files)
            raw = _raw_tiles(found, files) if any(scan.is_raw for scan in found) else {}
        except (RuntimeError, ValueError, struct.error) as error:
            raise refusal(path, error) from error
        scans = {index: scan for index, scan in enumerate(found) if not is_side_name(scan.name)}
        if len(scans) < (listed := max(1, _count_scans(json.loads(metadata)))):
            raise SlideError(
                f"{path} lists {listed} scans, and only {len(scans)} could be found. Copy the whole folder "
                f"'{folder.name}' along with the file. If it is whole: {CONVERT}"
            )
        colour = [_scene(file, scan, index, raw.get(index)) for index, scan in scans.items() if scan.channels == 3]
        if not colour:
            raise not_colour(path, "a grey or multichannel image")
        scenes = tissue_scenes(path, colour)
        close = cleanup.pop_all().close
    warnings = ["holds grey or multichannel scans too, which were not scanned."] if len(colour) < len(scans) else []
    return OpenedFile(scenes, lambda: pixel_fingerprint(scenes[0].planes[0]), close=close, warnings=warnings)


def _count_scans(root: dict[str, Any]) -> int:
    """Count the scans that a file's metadata lists. slideio itself passes over a scan whose file is absent."""

    def tags(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for child in node["value"] if isinstance(node.get("value"), list) else ():
            yield child
            yield from tags(child)

    volumes = ({each["tag"]: each["value"] for each in tags(node)} for node in tags(root) if node["tag"] == VOLUME)
    return sum(
        volume.get(HAS_FILE) == "1" and volume.get(TYPE, "0") == "0" and not is_side_name(volume.get(NAME, ""))
        for volume in volumes
    )


def _raw_tiles(scans: list[VsiScan], files: Iterator[EtsFile]) -> dict[int, EtsFile]:
    """Find the file of each scan that is uncompressed, by the scan's index."""
    left, found = [file for file in files if file.is_raw_colour], {}
    for index, scan in enumerate(scans):
        if scan.is_raw and (file := next((file for file in left if file.fits(scan.size)), None)):
            found[index] = file
            left.remove(file)
    if left and any(scan.is_raw and scan.channels == 3 for index, scan in enumerate(scans) if index not in found):
        raise ValueError("its uncompressed tiles fit none of its scans")
    return found


def _scene(file: LibraryFile, scan: VsiScan, index: int, raw: EtsFile | None) -> Scene:
    if scan.time_points > 1:
        raise several_images(file.path, "several time points")
    check_counts(file.path, 1, scan.focal_planes)

    def level(number: int, step: int, z: int) -> LibraryLevel:
        def fetch(process: VsiProcess, box: Box) -> np.ndarray:
            return process.read(index, number, z, (box.x, box.y, box.width, box.height))

        size = size_at(base, (step, step))
        return place(
            EtsLevel(file, size, raw, number, z) if raw else LibraryLevel(file, size, fetch), base, (step, step)
        )

    base = Box(0, 0, *scan.size)
    planes = [[level(*each, z) for each in enumerate(scan.downsamples)] for z in range(scan.focal_planes)]
    if not scan.is_8_bit:
        learn_bits(planes)
    return Scene(planes, stated_pixel_size(scan.metres_per_px[0], scan.metres_per_px[1], ("m", "m")))
