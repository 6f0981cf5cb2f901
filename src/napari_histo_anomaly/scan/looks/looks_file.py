"""The second look's answers on disk, beside the first pass's map. docs/reference/scans/results.md describes it."""

import io
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.scan.looks.reading import Answers
from napari_histo_anomaly.storage import read_limited, write_file

_NAME = "looks.npz"
_MAX_BYTES = 1 << 30


def write_looks(looks: Answers, grid: Grid, folder: Path) -> None:
    """Store the answers, each with the centre of its patch in micrometres."""
    centres_um = np.reshape([grid.centre_um(*cell) for cell in looks], (-1, 2))
    np.savez(content := io.BytesIO(), centres_um=centres_um, probabilities=np.array([*looks.values()]))
    write_file(folder / _NAME, content.getvalue())


def read_stored_looks(folder: Path, grid: Grid, card: Card) -> Answers:
    """Read the answers back. Raises OSError, KeyError or ValueError if they are missing or damaged."""
    try:
        with np.load(io.BytesIO(read_limited(folder / _NAME, _MAX_BYTES))) as stored:
            centres_um, answers = stored["centres_um"], stored["probabilities"]
    except (BadZipFile, EOFError) as error:
        raise ValueError("the looks are damaged") from error
    side = answers.shape[-1]
    shape = (2, side, side) if card.second_look and card.second_look.outlines else (1, 1, 1)
    if len(answers) and (answers.shape[1:] != shape or not ((answers >= 0) & (answers <= 1)).all()):
        raise ValueError("the looks are not this model's")
    cells = (centres_um[:, ::-1] // grid.cell_um).astype(int).tolist()
    return {(row, col): answer for (row, col), answer in zip(cells, answers, strict=True)}
