"""What a slide needs of the screen and of the viewer."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari.components import ViewerModel


_SCANNER_PATTERNS = ("*.svs", "*.ndpi", "*.scn", "*.bif", "*.mrxs")
_PROBE = """
import sys
from qtpy import QtGui, QtWidgets
application = QtWidgets.QApplication([])
sys.exit(0 if QtGui.QOpenGLContext().create() else "OpenGL is not available")
"""


def why_no_window() -> str | None:
    """None if napari can open a window here."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display."
    # Qt aborts the whole program when it cannot start, so another one tries first.
    probe = subprocess.run(
        [sys.executable, "-P", "-c", _PROBE], capture_output=True, encoding="utf-8", errors="replace"
    )
    if probe.returncode == 0:
        return None
    if "QtBindingsNotFoundError" in probe.stderr:
        return 'Qt is not installed or cannot load: `pip install "napari[pyqt6]"` adds it.'
    return f"Qt cannot open a window here ({probe.stderr.strip().partition(os.linesep)[0]})."


def prepare_viewer(viewer: ViewerModel) -> None:
    """Show the scale bar, and read tiles in the background so that panning never waits for the disk."""
    from napari.settings import get_settings

    get_settings().experimental.async_ = True
    viewer.canvas.overlays.scale_bar.visible = True
    viewer.canvas.overlays.scale_bar.box = True


def claim_scanner_files() -> None:
    """napari's own reader lists some scanners' suffixes too, so a drop would ask. A user's own choice stands."""
    from napari.settings import get_settings

    plugins = get_settings().plugins
    plugins.extension2reader = dict.fromkeys(_SCANNER_PATTERNS, "napari-histo-anomaly") | plugins.extension2reader


def keep_triton_out() -> None:
    """On Linux, Mesa's OpenGL brings an LLVM that crashes the program as soon as Triton loads its own.

    Torch imports Triton just to see whether it is there, and nothing here uses it.
    """
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
