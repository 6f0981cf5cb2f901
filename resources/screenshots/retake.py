"""Retake the screenshots in this folder, from a day's folder of synthetic slides.

xvfb-run -a -s "-screen 0 1600x1000x24" python resources/screenshots/retake.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

SCRATCH = tempfile.TemporaryDirectory()
os.environ["HISTO_ANOMALY_HOME"] = f"{SCRATCH.name}/data"

from PIL import Image  # noqa: E402
from qtpy.QtWidgets import QApplication, QWidget  # noqa: E402

from napari_histo_anomaly.demo import Nest, write_demo_slide  # noqa: E402
from napari_histo_anomaly.review import Item  # noqa: E402
from napari_histo_anomaly.scan.engines.engine import OnnxEngine  # noqa: E402
from napari_histo_anomaly.ui.actions import Action  # noqa: E402
from napari_histo_anomaly.ui.cases.table.cells import COLUMNS  # noqa: E402
from napari_histo_anomaly.ui.launch import open_window  # noqa: E402

HERE, FOLDER = Path(__file__).parent, Path(SCRATCH.name, "slides")
SLIDES = {  # the seed and the level of each
    "SYN27-101_A1_L1_HE": (0, 1),
    "SYN27-101_A1_L2_HE": (0, 2),
    "SYN27-101_A1_L3_AE1AE3": (0, 3),
    "SYN27-102_A1_L1_HE": (1, 1),
    "SYN27-102_B1_L1_HE": (2, 1),
    "SYN27-103_A1_L1_HE": (3, 1),
    "SYN27-103_A2_L1_HE": (4, 1),
    "SYN27-104_A1_L1_HE": (5, 1),
}
FOLDER.mkdir()
NESTS: dict[str, tuple[Nest, ...]] = {
    name: write_demo_slide(FOLDER / f"{name}.tif", seed, small=True, level=level)
    for name, (seed, level) in SLIDES.items()
}
viewer, dock = open_window()
workspace, window = dock.workspace, dock.window()


def wait(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents()
        time.sleep(0.005)


def is_at_rest() -> bool:
    return dock.is_idle and all(layer.loaded for layer in viewer.layers)


def press(action: Action) -> None:
    workspace.pressing(action)()
    for _ in range(3):  # one event may queue the next
        QApplication.processEvents()
        wait(is_at_rest)


def shoot(name: str, widget: QWidget = window, until: Callable[[], object] = is_at_rest) -> None:
    for _ in range(2):  # drawing asks for new tiles
        widget.grab()
        wait(until)
    path = HERE / f"{name}.png"
    viewer.status = viewer.help = ""
    widget.grab().save(str(path))
    # A palette makes the file a third of the size.
    with Image.open(path) as picture:
        small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    small.save(path, optimize=True)


def is_tumour(item: Item) -> bool:
    state = workspace.shown.state
    return state.stain == "immunostain" or any(
        each.outline.intersects(item.outline) for each in NESTS[state.slide.path.stem]
    )


def read_case(verdict: Action = Action.TUMOUR) -> None:
    """Press what the guide asks for, until the case is ready to sign or waits for its stain."""
    while not (words := dock.guide.text.text()).startswith("Ready to sign") and "Back to the list" not in words:
        if dock.guide.question.isVisible():
            press(Action.ACCEPT_SIZE)
        elif words.startswith(("Next", "On ", "This slide is")):
            press(Action.GO_ON)
        elif "give a verdict." in words:
            press(verdict if is_tumour(dock.commands.item) else Action.BENIGN)
        else:
            answers = (Action.EXAMINED, Action.ACCEPT_SIZE, Action.CLEAR, Action.LOOKED)
            press(next((action for action in answers if f"({action.key}" in words), Action.GO_ON))
    if dock.sign_off.dialog:
        dock.sign_off.dialog.reject()


workspace.reader.rename("Dr Example")
window.showNormal()
window.resize(1366, 760)
workspace.scans.pause(True)
dock.open(FOLDER)
wait(lambda: dock.intake.dialog)
table, fields = dock.intake.dialog, [each.field for each in COLUMNS]
table.resize(1280, 380)
table.cells.type_into([4], fields.index("role"), "not a node")
table.view.setCurrentIndex(table.cells.index(4, fields.index("role")))
shoot("confirm", table)
table.confirm.click()
wait(lambda: dock.home.table.current and is_at_rest())
press(Action.GO_ON)

run = OnnxEngine.run
with patch.object(OnnxEngine, "run", lambda *args: time.sleep(0.3) or run(*args)):  # or it is over too soon
    workspace.scans.pause(False)
    shoot("scanning", until=lambda: (now := workspace.shown.state.progress) and now.done > 0.5 * now.total > 0)
press(Action.WHOLE)
shoot("overview")
press(Action.GO_ON)
shoot("finding")

read_case()
dock.commands.go_to(None)
press(Action.WHOLE)
shoot("report")
press(Action.GO_ON)
shoot("sign", dock.sign_off.dialog)
dock.sign_off.dialog.sign.click()
wait(lambda: workspace.case.summary.signing.standing and is_at_rest())

for verdict in (Action.TUMOUR, Action.TUMOUR, Action.IMMUNOSTAIN):
    press(Action.NEXT_CASE)
    read_case(verdict)
press(Action.CASES)
shoot("cases")
viewer.close()
