"""Whether a window can open on this computer."""

import os
import subprocess
import sys

_PROBE = """
import sys
from qtpy import QtCore, QtGui, QtWidgets
# On Windows, Qt would send its reasons to a debugger.
QtCore.qInstallMessageHandler(lambda kind, context, text: print(text, file=sys.stderr, flush=True))
application = QtWidgets.QApplication([])
sys.exit(0 if QtGui.QOpenGLContext().create() else "OpenGL is not available")
"""


def why_no_window() -> str | None:
    """Say why napari cannot open a window on this computer, or return None if it can."""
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
    lines = probe.stderr.strip().splitlines() or [f"it stopped with code {probe.returncode} and gave no reason"]
    return f"Qt cannot open a window here ({lines[-1] if lines[0].startswith('Traceback') else lines[0]})."
