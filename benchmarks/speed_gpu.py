"""Time a GPU in half precision and in float32, and compare its maps with the CPU's. It needs no napari and no data.

python benchmarks/speed_gpu.py [SLIDE] [--device cuda:1]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from tables import row, table

from napari_histo_anomaly import HistoError, demo_slide, scan_to_folder
from napari_histo_anomaly.scan import Device, choose_device


def compare(slide: Path, devices: list[Device], out: str) -> None:
    differences = ("Detector: mean, largest difference from the CPU", "Anomaly: the same")
    table(slide.name, "Device", "First scan, s", "Second scan, s", "mm²/s", *differences)
    reference = None
    for device in dict.fromkeys(devices):
        # The first scan also pays for loading the device's kernels.
        first, second = (scan_to_folder(slide, out, device=device, fresh=True) for _ in range(2))
        scores = [slide_map.score() for slide_map in second.maps()]
        reference = reference or scores
        gaps = [np.abs(score - expected) for score, expected in zip(scores, reference, strict=True)]
        row(
            device,
            f"{first.summary.seconds:.2f}",
            f"{second.summary.seconds:.2f}",
            second.summary.scored_mm2 / second.summary.seconds,
            *(f"{np.nanmean(gap):.5f}, {np.nanmax(gap):.5f}" for gap in gaps),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slide", type=Path, nargs="?", help="by default the synthetic demo slide")
    parser.add_argument("--device")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HISTO_ANOMALY_HOME"] = scratch
        try:
            if (gpu := choose_device(args.device)).name == "cpu":
                sys.exit("Torch finds no GPU here.")
            devices = [choose_device("cpu", fp32=True), choose_device(args.device, fp32=True), gpu]
            compare(args.slide or demo_slide(), devices, scratch)
        except HistoError as error:
            sys.exit(str(error))
