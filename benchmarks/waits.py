"""Time what users wait for in a day's work, besides one slide's scan. The machine should be idle.

xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/waits.py [--parts PART ...] [--size N]
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import tifffile
from speed import COMMAND, measure
from tables import row, table
from tissue import MPP, Tissue, parser_for

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.nodes import propose_nodes
from napari_histo_anomaly.training.data.augment import turned

GLASS_PX = 256


def nodes_of(tissue: Tissue) -> list[np.ndarray]:
    """Cut out each real node, with some glass around it."""
    nodes = []
    for name in ("small/small_foci.tif", "nodes/benign.tif"):
        with tissue.open(name) as slide:
            for outline in propose_nodes(slide):
                left, top, right, bottom = (round(um / MPP) for um in outline.bounds)
                nodes.append(slide.read(Box(left, top, right - left, bottom - top).grown(GLASS_PX), MPP).rgb)
    return nodes


def write_slide(path: Path, rgb: np.ndarray, number: int) -> None:
    """Write pixels as a slide. Each number gives another turn and shift, and so another slide."""
    rgb = turned(rgb[None, number:, number:], number % 4)[0]
    options = {"tile": (256, 256), "compression": "jpeg", "resolutionunit": "centimeter"}
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4, 16):
            tiff.write(rgb[::step, ::step], resolution=[1e4 / MPP / step] * 2, subfiletype=int(step > 1), **options)


def window(tissue: Tissue, folder: Path, size: int) -> None:
    """Time the window with a case of `size` blocks with two levels each, and another of three slides."""
    from window import Bench

    from napari_histo_anomaly.ui.actions import Action

    nodes = nodes_of(tissue)
    for case, blocks, levels in (("S27-1", size, 2), ("S27-2", 3, 1)):
        for block, level in np.ndindex(blocks, levels):
            name, number = f"{case}_A{block + 1}_L{level + 1}_HE.tif", blocks + 2 * block + level
            write_slide(folder / name, nodes[block % len(nodes)], number)
    bench = Bench()
    dock, workspace = bench.dock, bench.workspace
    table("A day's work in the window", "Wait", "Median, s", "Longest, s", "Longest stall, drawing aside, ms")

    def timed(title: str, act: Callable[[], object], has_ended: Callable[[], object], times: int = 1) -> None:
        seconds, stalls = [], []
        for _ in range(times):
            ticks = [(time.perf_counter(), bench.app.drawing_s)]
            act()
            bench.run_until(lambda t=ticks: t.append((time.perf_counter(), bench.app.drawing_s)) or has_ended(), 5)
            bench.next_frame()
            seconds.append(time.perf_counter() - ticks[0][0])
            stalls.append(np.subtract(*np.diff(ticks, axis=0).T).max())
            bench.settle()
        row(title, f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}", round(1000 * max(stalls)))

    seen, calls = [None], count()

    def is_idle() -> bool:
        """Ask only at every 20th tick, since asking takes milliseconds from the work that is being timed."""
        return next(calls) % 20 == 0 and dock.is_idle

    def shows_another_slide() -> bool:
        state = workspace.shown.state
        return state.session is not seen[0] and bool(state.review) and all(each.loaded for each in bench.viewer.layers)

    def press(action: Action) -> None:
        seen[0] = workspace.shown.state.session
        workspace.actions.run(action)

    def has_arrived() -> bool:
        return np.allclose(workspace.camera.view.bounds_um, workspace.camera.goal.bounds_um, atol=1) and all(
            each.loaded for each in bench.viewer.layers
        )

    timed(f"A folder of {2 * size + 3} slides, to its table", partial(dock.open, folder), lambda: dock.intake.dialog)
    timed("Scanning and aligning them all, unopened", dock.intake.dialog.confirm.click, is_idle)
    dock.home.present(next(each.key for each in workspace.cases.rows if each.title == "S27-1"))
    bench.settle()
    timed(f"Opening the case of {2 * size} slides", partial(press, Action.GO_ON), shows_another_slide)
    timed("The next finding, with the flight to it", partial(press, Action.NEXT), has_arrived, 6)
    timed("A verdict, until all background work has ended", partial(press, Action.BENIGN), is_idle)
    timed("The next slide", partial(press, Action.NEXT_SLIDE), shows_another_slide, 10)
    steps = iter([Action.NEXT_CASE, Action.PREVIOUS_CASE] * 2)
    timed("The next case", lambda: press(next(steps)), shows_another_slide, 4)
    bench.viewer.close()


def commands(tissue: Tissue, folder: Path, size: int) -> None:
    """Time the first scans after installing, and a cohort of small slides."""
    table("On the command line", "Wait", "Seconds")
    with tissue.open("nodes/metastasis.tif") as slide:
        rgb = slide.read(Box(0, 0, *(int(um / MPP) for um in slide.size_um)), MPP).rgb
    corners = np.argwhere(rgb[:-1024:64, :-1024:64, 1] < 150) * 64
    (slides := folder / "slides").mkdir()
    for number, (y, x) in enumerate(np.random.default_rng(0).choice(corners, 10 * size, replace=False)):
        write_slide(slides / f"{number}.tif", rgb[y : y + 1024, x : x + 1024], 0)
    own = {"HISTO_ANOMALY_HOME": f"{folder}/home", "HISTO_ANOMALY_CACHE": f"{folder}/cache"}
    for title, source in (
        ("The first scan after installing, of 1 mm²", slides / "0.tif"),
        ("The next one", slides / "1.tif"),
        (f"A cohort of {10 * size} such slides", slides),
    ):
        row(title, measure(*COMMAND, "scan", source, "--out", folder / "out", "--device", "cpu", **own)[0])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, window)}
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--size", type=int, default=20, help="blocks in the case; the cohort has ten slides for each")
    args = parser.parse_args()
    for name in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Tissue(args.data, choosing=False), Path(scratch), args.size)
