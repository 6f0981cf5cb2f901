"""The figures of docs/reference/review/stains.md. Run it from the repository's root: python -m benchmarks.stain"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
import tifffile

from benchmarks.tables import row, table
from napari_histo_anomaly.findings import Doubts, find
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.scan import empty_map, scan_blocks, warm_up
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.stain import recognise_stain
from tests import real_pair
from tests.restaining import FAST_RED, RED_PEN, absorbed_by, as_slide, marked, restained


def read(slide):
    slide_map = empty_map(slide, find_model("immunostain"))
    list(scan_blocks(slide, [slide_map]))
    return slide_map, find(slide_map)


def clusters(data: Path) -> None:
    _, findings = read(open_slide(data / "pair/keratin.tif"))
    found = shapely.union_all([each.outline for each in findings])
    table("The real stain", "Measure", "Result")
    for title, places in (("Over 20 um", real_pair.CLUSTERS_OVER_20_UM), ("Single cells", real_pair.SINGLE_CELLS)):
        row(title, f"{shapely.dwithin(found, shapely.points(places), 8).sum()} of {len(places)}")
    row("Outside the node", sum(not shapely.box(*real_pair.NODE_BOUNDS).covers(each.outline) for each in findings))
    row("Findings and cells", f"{len(findings)}, {sum(each.cell_count for each in findings)}")


def altered(data: Path) -> None:
    real = absorbed_by(data / "pair/keratin.tif")
    copies = {
        "As it is": lambda: as_slide(real),
        "15% of its counterstain": lambda: as_slide(restained(real, counterstain=0.15)),
        "40% of its brown": lambda: as_slide(restained(real, chromogen=0.4)),
        "20% of its brown": lambda: as_slide(restained(real, chromogen=0.2)),
        "No brown": lambda: as_slide(restained(real, chromogen=0)),
        "Red in place of brown": lambda: as_slide(restained(real, chromogen=0.8, colour=FAST_RED)),
        "Faded to 30%": lambda: as_slide(0.3 * real),
        "Faded to 12%": lambda: as_slide(0.12 * real),
        "Blurred by 2 µm": lambda: as_slide(real, 2),
        "Blurred by 8 µm": lambda: as_slide(real, 8),
        "A red pen over the node": lambda: as_slide(marked(real, RED_PEN, 2000, 2400)),
    }
    table("Altered copies", "Copy", "Stain is certain", "Clusters of 14", "Findings", "Doubtful regions")
    for title, make in copies.items():
        slide = make()
        findings, quality = read(slide)[1], empty_map(slide, find_model("quality-immunostain"))
        list(scan_blocks(slide, [quality]))
        found = shapely.union_all([each.outline for each in findings])
        hits = shapely.dwithin(found, shapely.points(real_pair.CLUSTERS_OVER_20_UM), 8).sum()
        causes = ", ".join({each.cause_text for each in Doubts.of(quality).regions}) or "none"
        row(title, "no" if recognise_stain(slide).doubt else "yes", str(hits), str(len(findings)), causes)


def speed(data: Path, folder: Path) -> None:
    """The large stain is the real one repeated, so that as many of its blocks hold brown."""
    one = tifffile.imread(data / "pair/keratin.tif")
    rgb, path = np.tile(one, (2, 3, 1))[:, : round(2.4 * one.shape[1])], folder / "large.tif"
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4, 16):
            options = {"tile": (256, 256), "compression": "jpeg", "subfiletype": int(step > 1), "metadata": None}
            tiff.write(rgb[::step, ::step], resolution=(1e4 / 1.009 / step,) * 2, resolutionunit=3, **options)
    device = warm_up([find_model("immunostain")])
    jobs = {
        f"Scanning {read(open_slide(path))[0].tissue_mm2:.0f} mm2": lambda: read(open_slide(path)),
    }
    table(f"Seconds from opening the files, the median of three ({device})", "Job", "Clock", "All cores together")
    for title, job in jobs.items():
        times = []
        for _ in range(3):
            started = np.array([time.perf_counter(), time.process_time()])
            job()
            times.append(np.array([time.perf_counter(), time.process_time()]) - started)
        row(title, *np.median(times, axis=0).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", choices=("accuracy", "speed"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["HISTO_ANOMALY_HOME"] = home
        if arguments.only != "speed":
            clusters(arguments.data)
            altered(arguments.data)
        if arguments.only != "accuracy":
            speed(arguments.data, Path(home))
