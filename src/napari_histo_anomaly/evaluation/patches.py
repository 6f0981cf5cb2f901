"""Scoring labelled patches, exactly as a scan scores the same pixels."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from napari_histo_anomaly.models import ModelFile, derive_score
from napari_histo_anomaly.models.network import BATCH
from napari_histo_anomaly.models.second_look import TUMOUR, chain_probability, load_second_look
from napari_histo_anomaly.scan import Device, choose_device, engine_for
from napari_histo_anomaly.tables import write_csv
from napari_histo_anomaly.training.auroc import auroc, auroc_interval
from napari_histo_anomaly.training.data.patches import Patches, centre
from napari_histo_anomaly.training.inference import second_look_tokens
from napari_histo_anomaly.training.progress import Task, TaskProgress


def score_patches(
    model: ModelFile, patches: Patches, device: Device | str | None = "cpu"
) -> Task[dict[str, np.ndarray]]:
    """Compute each of a model's scores for the patches, the default first. A second look judges every candidate."""
    card = model.card
    patches.require(card.patch_px, card.mpp)
    engine, pixels = engine_for(model, choose_device(device)), centre(patches.pixels, card.patch_px)
    batches = []
    for start in range(0, len(pixels), BATCH):
        batches.append(engine.run(pixels[start : start + BATCH].copy())[:, :, 0, 0])
        yield TaskProgress(min(1, (start + BATCH) / len(pixels)), f"Scoring with {card.name}")
    channels = np.concatenate(batches).T
    scores = {score: derive_score(card, channels, score) for score in card.scores}
    if card.second_look:
        tumour, second_look = scores[card.scores[0]], load_second_look(model, engine.device.allows_integers)
        rows = np.flatnonzero(tumour > card.second_look.candidate_threshold)
        seen = patches.resampled(card.mpp, card.look_px, card.look_mpp).pixels
        tokens = yield from second_look_tokens(second_look, seen, rows)
        tumour[rows] = chain_probability(card.second_look, tumour[rows], expit(second_look.head.logits(tokens)[TUMOUR]))
    return scores


def describe_auroc(labels: np.ndarray, scores: np.ndarray) -> str:
    """Write the AUROC with its interval, or say why there is none."""
    if len(np.unique(labels)) < 2:
        return "no AUROC, since the patches are all of one class"
    low, high = auroc_interval(labels, scores)
    return f"AUROC {auroc(labels, scores):.3f} ({low:.3f} to {high:.3f})"


def write_scores(path: Path, patches: Patches, columns: dict[str, np.ndarray]) -> None:
    """Write a CSV file with each patch's path, label and scores."""
    rows = zip(patches.names, patches.labels.tolist(), *(values.tolist() for values in columns.values()), strict=True)
    write_csv(path, ["path", "label", *columns], rows)
