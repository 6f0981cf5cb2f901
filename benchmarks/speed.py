"""Print the scans' tables of docs/reference/speed.md, and that of the GPU if there is one.

    python benchmarks/speed.py --peer-python PEER_ENVIRONMENT/bin/python

Every scan is a new process with an empty data folder. It needs Linux or macOS, 10 GB in --work, an idle machine, and
a display or xvfb-run.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from tables import row, table

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
COMMAND = (sys.executable, "-m", "napari_histo_anomaly")
VARIANT = (sys.executable, HERE / "speed_variants.py")
FIRST_PASS, DETECTOR, DEFAULT = "The first pass alone", "`--only detector`", "The default scan"
SCANS = {
    FIRST_PASS: (*VARIANT, "first-pass", "scan"),
    DETECTOR: (*COMMAND, "scan", "--only", "detector"),
    DEFAULT: (*COMMAND, "scan"),
}


class Run(NamedTuple):
    seconds: float
    """From opening the slide to the last file."""
    process_seconds: float
    peak_mb: float
    tissue_mm2: float


def measure(*command: object, **environment: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a command."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), env=os.environ | environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def scan(slide: Path, kind: str) -> Run:
    with tempfile.TemporaryDirectory() as out:
        cost = measure(*SCANS[kind], slide, "--out", out, "--device", "cpu", HISTO_ANOMALY_HOME=f"{out}/home")
        summary = json.loads(Path(out, slide.stem, "summary.json").read_bytes())
    return Run(summary["seconds"], *cost, summary["tissue_mm2"])


def median(runs: Iterable[T]) -> T:
    runs = sorted(runs)
    return runs[len(runs) // 2]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def helper(script: str, *args: object) -> str:
    """Run in a process of its own: a child's peak memory starts at its parent's size."""
    return output_of(sys.executable, HERE / script, *args)


def peer_seconds(slide: Path, args: argparse.Namespace) -> float:
    text = output_of(args.peer_python, args.shared / "tools" / "time_tiatoolbox.py", slide)
    return float(re.findall(r"patches in ([\d.]+) s", text)[-1])


def beside_the_peer(slide: Path, args: argparse.Namespace) -> dict[str, Run]:
    """The programs take turns, because a machine's speed drifts."""
    peers, rounds = [], []
    for _ in range(args.repeats):
        peers += [peer_seconds(slide, args)] if args.peer_python else []
        rounds.append({kind: scan(slide, kind) for kind in SCANS})
    runs = {kind: median(each[kind] for each in rounds) for kind in SCANS}
    title = f"The default slide, {runs[DEFAULT].tissue_mm2:.0f} mm²"
    table(title, "Program", "Seconds", "Range", "Times as fast", "Whole process, s", "Peak MB")
    if peers:
        row("TIAToolbox, ResNet-18", median(peers), f"{min(peers):.1f} to {max(peers):.1f}", 1.0, "", "")
    for kind, run in runs.items():
        spread = " to ".join(f"{extreme(each[kind].seconds for each in rounds):.2f}" for extreme in (min, max))
        ratio = median(peers) / run.seconds if peers else ""
        row(kind, f"{run.seconds:.2f}", spread, ratio, run.process_seconds, round(run.peak_mb))
    return runs


def other_slides(args: argparse.Namespace) -> None:
    table("Other slides", "Slide", "mm²", "`--only detector`, s", "The default scan, s", "Peak MB", "Decoding alone, s")
    pyramids = [make(name, args) for name in ("only-40x", "20x-and-5x")]
    for slide in (*pyramids, *sorted((args.shared / "data" / "nodes").glob("*.tif"))):
        detector, default = (median(scan(slide, kind) for _ in range(args.repeats)) for kind in (DETECTOR, DEFAULT))
        decoding = float(helper("speed_slides.py", "decode", slide)) if slide in pyramids else ""
        row(slide.name, round(default.tissue_mm2), detector.seconds, default.seconds, round(default.peak_mb), decoding)


def ten_times_the_area(default: Run, args: argparse.Namespace) -> None:
    table("Ten times the area, the default scan", "Tissue, mm²", "Seconds", "Ratio", "Peak MB", "Ratio")
    for run in (default, scan(make("tenfold", args), DEFAULT)):
        memory_ratio = f"{run.peak_mb / default.peak_mb:.2f}"
        row(round(run.tissue_mm2), run.seconds, run.seconds / default.seconds, round(run.peak_mb), memory_ratio)


def start_up(slide: Path) -> None:
    table("Start-up", "Command", "Seconds")
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "`histo-anomaly --help`": (*COMMAND, "--help"),
            "Importing the reader": (sys.executable, "-c", "import napari_histo_anomaly.ui.plugin.reader"),
            "From `scan` to the first block scored": (*VARIANT, "first-block", "scan", slide, "--out", out),
        }
        for title, command in commands.items():
            row(title, f"{median(measure(*command, HISTO_ANOMALY_HOME=out)[0] for _ in range(5)):.2f}")


def precision(args: argparse.Namespace) -> None:
    shutil.unpack_archive(args.shared / "data" / "pcam" / "test.zip", args.work)
    print(helper("speed_precision.py", args.work / "test", "--device", "cpu"), end="", flush=True)


def window(slide: Path) -> None:
    has_display = sys.platform != "linux" or "DISPLAY" in os.environ
    screen = () if has_display else ("xvfb-run", "-a", "-s", "-screen 0 1600x1000x24")
    print(output_of(*screen, sys.executable, HERE / "window.py", slide), end="", flush=True)


def make(name: str, args: argparse.Namespace) -> Path:
    helper("speed_slides.py", name, path := args.work / f"{name}.svs", "--shared", args.shared)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", type=Path, help="the Python of an environment with TIAToolbox")
    parser.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared", help="holds tools/ and data/")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="keeps the slides between runs")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only the CPU's scans of the default slide")
    args = parser.parse_args()

    print(f"{platform.platform()}, {os.cpu_count()} logical cores, Python {platform.python_version()}")
    default = make("default", args)
    runs = beside_the_peer(default, args)
    print(helper("speed_stages.py", default), end="")
    start_up(default)
    if not args.quick:
        other_slides(args)
        ten_times_the_area(runs[DEFAULT], args)
        precision(args)
        window(default)
        subprocess.run([sys.executable, HERE / "speed_gpu.py", default])  # without a GPU it only says so


if __name__ == "__main__":
    main()
