"""Time the napari window, and print its table for docs/reference/speed.md.

    xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/window.py SLIDE

SLIDE is the default slide of speed.py. The window starts with an empty data folder; the machine should be idle.
"""

import argparse
import gc
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

SCRATCH = tempfile.TemporaryDirectory()
os.environ["HISTO_ANOMALY_HOME"] = SCRATCH.name

import numpy as np  # noqa: E402
import psutil  # noqa: E402
import tifffile  # noqa: E402
from qtpy.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer  # noqa: E402
from qtpy.QtWidgets import QApplication, QOpenGLWidget  # noqa: E402
from tables import row, table  # noqa: E402

from napari_histo_anomaly.demo import write_demo_slide  # noqa: E402
from napari_histo_anomaly.scan import CellState, empty_map, store_map  # noqa: E402
from napari_histo_anomaly.slide import open_slide  # noqa: E402
from napari_histo_anomaly.ui.launch import open_window  # noqa: E402

FINDINGS = 5000


class Application(QApplication):
    """Adds up the time that OpenGL takes, which in software is many times what a graphics card needs.

    That is the canvas's painting, and the window's update, in which the commands run and the frame is put together.
    The painting of every other widget is not counted as drawing.
    """

    def __init__(self) -> None:
        super().__init__([])
        self.drawing_s = 0.0
        self.frames = 0
        self._nested_s: list[float] = []

    def notify(self, receiver: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.Paint, QEvent.Type.UpdateRequest):
            return super().notify(receiver, event)
        is_canvas = isinstance(receiver, QOpenGLWidget)
        self._nested_s.append(0)
        started = time.perf_counter()
        handled = super().notify(receiver, event)
        took_s = time.perf_counter() - started
        own_s = took_s - self._nested_s.pop()
        if self._nested_s:
            self._nested_s[-1] += took_s
        if is_canvas or event.type() == QEvent.Type.UpdateRequest:
            self.drawing_s += own_s
        self.frames += is_canvas
        return handled


class Bench:
    """The window at a laptop's size, driven through its real event loop."""

    def __init__(self) -> None:
        self.app = Application()
        self.viewer, self.dock = open_window()
        self.dock.workspace.reader.name = "Benchmark"
        self.workspace = self.dock.workspace
        self.dock.window().showNormal()
        self.dock.window().resize(1366, 740)
        self.canvas = self.dock.window().findChild(QOpenGLWidget)
        self.run_until(lambda: self.app.frames)

    def run_until(self, condition: Callable[[], object], every_ms: int = 2) -> None:
        loop, timer = QEventLoop(), QTimer()
        timer.setTimerType(Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: condition() and loop.quit())
        timer.start(every_ms)
        loop.exec()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def settle(self) -> None:
        self.run_until(lambda: self.dock.is_idle and all(layer.loaded for layer in self.viewer.layers), 20)

    def next_frame(self) -> None:
        frames = self.app.frames
        self.canvas.update()
        self.run_until(lambda: self.app.frames > frames)

    def open(self, path: Path) -> float:
        """Drop a slide on napari, and give the seconds until it is on screen."""
        started = time.perf_counter()
        (layer,) = self.viewer.open(path, plugin="napari-histo-anomaly")
        self.next_frame()
        self.run_until(lambda: layer.loaded)
        self.next_frame()
        return time.perf_counter() - started

    def close(self) -> None:
        self.viewer.layers.remove(self.workspace.shown.state.layer)
        self.settle()

    def scan_and_pan(self) -> tuple[float, float, float]:
        """Scan and pan. Give the seconds to the first heat in view, and the longest stall without and with drawing."""
        shown, camera = self.workspace.shown, self.viewer.scene.camera
        grid, heat = shown.state.maps["detector"].grid, self.viewer.layers["Tumour heatmap"]
        tissue = (np.argwhere(shown.state.maps["detector"].state == CellState.WAITING) + 0.5) * grid.cell_um
        camera.center, camera.zoom = tuple(tissue[len(tissue) // 2]), 0.3
        self.settle()
        in_view = grid.cells_over(*self.workspace.camera.view.bounds_um).slices

        seen = []
        look = heat.events.set_data.connect(lambda: seen.append(np.isfinite(heat.data[0][in_view]).any()))
        started = time.perf_counter()
        self.dock.scan_tab.scan.click()
        self.run_until(lambda: any(seen))
        heat.events.set_data.disconnect(look)
        self.next_frame()
        first_heat_s = time.perf_counter() - started

        ticks = [(time.perf_counter(), self.app.drawing_s)]
        y_um, x_um = camera.center[-2:]

        def pan() -> bool:
            ticks.append((time.perf_counter(), self.app.drawing_s))
            angle = time.perf_counter() - started
            camera.center = y_um + 1500 * np.sin(angle), x_um + 1500 * np.cos(angle)
            return shown.state.progress is None

        self.run_until(pan, 16)
        pan()
        gaps_s, drawing_s = np.diff(ticks, axis=0).T
        return first_heat_s, float((gaps_s - drawing_s).max()), float(gaps_s.max())

    def change_threshold(self) -> tuple[int, list[float], list[float]]:
        """Move the slider. Give the number of findings, and the seconds from each move to new points and rows.

        The last list runs on until the frame that shows them is drawn. Neither sets any drawing aside.
        """
        slider, table_model = (
            self.dock.review_tab.thresholds.sliders["detector"],
            self.dock.review_tab.findings.table.model(),
        )
        updated_s, drawn_s, updates = [], [], []
        self.workspace.shown.watch(lambda _: updates.append((time.perf_counter(), self.app.frames)), "review")
        for pause_s in np.linspace(0, 1.4, 15):  # the program's own chores fall at every point between two moves
            due = time.perf_counter() + pause_s
            self.run_until(lambda due=due: time.perf_counter() > due, 20)
            updates.clear()
            started = time.perf_counter()
            slider.setValue(slider.value() - 1)
            self.run_until(lambda: updates and self.app.frames > updates[0][1], 10)
            updated_s.append(updates[0][0] - started)
            drawn_s.append(time.perf_counter() - started)
        self.settle()
        findings = len(self.viewer.layers["Tumour findings"].data)
        if len(table_model.rows) < findings:
            raise RuntimeError("the table has not followed the slider")
        return findings, updated_s, drawn_s


def store_specks(path: Path, model: object) -> None:
    """Store a map of many small findings whose scores differ, so that each move of the slider changes the list."""
    rng = np.random.default_rng(0)
    with open_slide(path) as slide:
        slide_map = empty_map(slide, model)
    rows, cols = np.nonzero(slide_map.state[3::10, 3::10])
    values = np.zeros_like(slide_map.channels)
    for index in rng.permutation(len(rows))[:FINDINGS]:
        values[0, 10 * rows[index] + 1 :, 10 * cols[index] + 1 :][:5, :5] = rng.uniform(0.62, 1)
    slide_map.put(slide_map.grid.box, values)
    slide_map.end_second_look()
    store_map(slide_map)


def leaks(bench: Bench, slides: int) -> tuple[str, str, str]:
    """Open, scan and close slides. Give what the program holds after the first fifth, and after the last."""
    write_demo_slide(demo := Path(SCRATCH.name, "demo.tif"), small=True)
    pixels, process, held = tifffile.imread(demo, key=1)[:1024, :1536], psutil.Process(), []
    for number in range(slides):
        path = Path(SCRATCH.name, f"slide-{number}.tif")
        options = {"tile": (256, 256), "compression": "jpeg", "resolution": (1e4, 1e4), "resolutionunit": "centimeter"}
        tifffile.imwrite(path, np.roll(pixels, number, 1), **options)
        bench.dock.open(path)
        bench.settle()
        for step in (bench.dock.pages.start_scan, lambda: bench.dock.commands.step(1), bench.close):
            step()
            bench.settle()
        if number + 1 in (slides // 5, slides):
            time.sleep(1)
            gc.collect()
            held.append((threading.active_count(), process.num_fds(), process.memory_info().rss // 2**20))
    threads, handles, memory = (f"{before} to {after}" for before, after in zip(*held, strict=True))
    return threads, handles, f"{memory} MB"


def spread_of(seconds: list[float]) -> str:
    return f"{1000 * statistics.median(seconds):.0f} ms median, {1000 * max(seconds):.0f} ms at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--slides", type=int, default=50, help="how many slides to open, scan and close")
    arguments = parser.parse_args()

    bench = Bench()
    table("The window", "Measure", "Result", "Target")
    row("Opening to the slide on screen", f"{bench.open(arguments.slide):.2f} s", "under 2 s")
    bench.settle()
    started = time.perf_counter()
    first_heat_s, stall_s, with_drawing_s = bench.scan_and_pan()
    row("Scan to the first heat in view", f"{first_heat_s:.2f} s", "under 1 s")
    row("Longest stall while scanning and panning, drawing aside", f"{1000 * stall_s:.0f} ms", "under 100 ms")
    row("The same, with the drawing", f"{1000 * with_drawing_s:.0f} ms", "")
    row("That scan, beside a pan that never stops", f"{time.perf_counter() - started:.0f} s", "")

    bench.settle()
    store_specks(arguments.slide, bench.workspace.shown.state.maps["detector"].model)
    bench.close()
    bench.open(arguments.slide)
    bench.settle()
    findings, updated_s, drawn_s = bench.change_threshold()
    row(f"Threshold change to points and table, {findings:,} findings", spread_of(updated_s), "under 100 ms")
    row("The same, until they are drawn", spread_of(drawn_s), "")
    bench.close()

    if arguments.slides >= 5:
        span = f"from slide {arguments.slides // 5} to slide {arguments.slides}"
        for what, change in zip(("Threads", "Open handles", "Memory"), leaks(bench, arguments.slides), strict=True):
            row(f"{what}, {span}", change, "no growth")
    bench.viewer.close()


if __name__ == "__main__":
    main()
