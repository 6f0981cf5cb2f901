"""Learning from verdicts: a copy of a detector whose second look is adapted to one laboratory."""

from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models import ModelFile, save_model
from napari_histo_anomaly.models.second_look import copy_second_look, load_second_look
from napari_histo_anomaly.review import count
from napari_histo_anomaly.training.data.verdict_patches import VerdictPatches, gather_verdict_patches
from napari_histo_anomaly.training.fitting.second_look.adaptation import Adaptation, Described, adapt
from napari_histo_anomaly.training.inference import second_look_tokens
from napari_histo_anomaly.training.progress import TaskProgress

_ADAPTED = " Its second look is adapted to"
_LISTING_SHARE = 1 / 8
"""The share of the tokens in the middle of a patch that describe it: about as few as make a finding."""
LEAST_VERDICTS = 4
"""The fewest verdicts to learn from. With fewer, too few can be left out to tell whether anything was learnt."""


def learn_from_verdicts(
    detector: ModelFile, out: Path, sources: Sequence[Path] = ()
) -> Generator[TaskProgress, None, None]:
    """Adapt a detector to verdicts, and write it to `out`. The last report says what improved on those left out.

    `sources` are reviewed slides, or folders of exported patches. Without any, the slides reviewed last serve. Raises
    DataError, and saves nothing, if the result would be unsafe or no better.
    """
    card, second_look = detector.card, load_second_look(detector)
    assert card.second_look
    judged = yield from gather_verdict_patches(sources, card)
    if judged.verdict_count < LEAST_VERDICTS:
        raise DataError(
            f"Learning needs at least {LEAST_VERDICTS} tumour or benign verdicts, and found {judged.verdict_count}. "
            f"{_missing_text(judged)}Review more findings first."
        )
    tokens = yield from second_look_tokens(second_look, judged.pixels, np.arange(len(judged.pixels)), _LISTING_SHARE)
    yield TaskProgress(0, "Learning")
    result = adapt(card, second_look, Described(tokens, judged.is_tumour, judged.verdicts, judged.slides))

    assert result.head.adaptation is not None
    adaptation = tuple(result.head.adaptation.round(6).tolist())
    changes = {
        "name": out.stem,
        "second_look": card.second_look.model_copy(update={"adaptation": adaptation}),
        "data": f"{card.data.partition(_ADAPTED)[0]}{_ADAPTED} {count(judged.verdict_count, 'verdict')}.",
        "figures": {},
    }
    copy_second_look(detector, out.parent)
    model = save_model(card.model_copy(update=changes), detector.load_trainable(), out)
    yield TaskProgress(1, f'Saved "{out.stem}". {_gain_text(result, judged)} {_missing_text(judged)}'.strip(), model)


def _gain_text(result: Adaptation, judged: VerdictPatches) -> str:
    before, after = result.before, result.after
    tumour = len(before.tumour_listed)
    lines = []
    if benign := judged.verdict_count - tumour:
        lines.append(f"it lists {after.benign_listed} of {benign} benign findings (before: {before.benign_listed})")
    if tumour:
        found, found_before = after.tumour_listed.sum(), before.tumour_listed.sum()
        lines.append(f"it finds {found} of {tumour} confirmed deposits (before: {found_before})")
    return f"Tried on verdicts that it had not seen, {', and '.join(lines)}."


def _missing_text(judged: VerdictPatches) -> str:
    return f"{count(judged.missing_slides, 'reviewed slide')} could not be opened. " if judged.missing_slides else ""
