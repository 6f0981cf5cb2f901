"""The last steps of a detector's training: calibrating its probabilities, and fitting its domain check."""

import numpy as np
import torch
from scipy.optimize import minimize

from napari_histo_anomaly.models.detector.classifier import Detector, Student
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.augment import Augmentation, augment
from napari_histo_anomaly.training.data.patches import Patches, centre
from napari_histo_anomaly.training.inference import infer
from napari_histo_anomaly.training.progress import Task, TaskProgress

_DOMAIN_SAMPLE = 4096


def calibrate(student: Student, valid: Patches, patch_px: int) -> Task[np.ndarray]:
    """Calibrate the dense layer by Platt scaling, and return the calibrated validation logits."""
    patches, device = centre(valid.pixels, patch_px), student.dense.weight.device
    logits = (yield from infer(lambda pixels: student(pixels)[1], patches, device, "Calibrating")).double().numpy()
    slope, intercept = platt_line(logits, valid.labels)
    with torch.no_grad():
        student.dense.weight.mul_(slope)
        student.dense.bias.mul_(slope).add_(intercept)
    return slope * logits + intercept


def platt_line(logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Fit the slope and the intercept that turn logits into calibrated ones."""
    # Platt's softened targets keep the slope finite where the classes separate perfectly.
    normal, tumour = np.bincount(labels, minlength=2)
    targets = np.where(labels == 1, (tumour + 1) / (tumour + 2), 1 / (normal + 2))

    def log_loss(line: np.ndarray) -> float:
        scaled = line[0] * logits + line[1]
        return float(np.mean(np.logaddexp(0, scaled) - targets * scaled))

    return tuple(minimize(log_loss, (1, 0), bounds=((0.01, 100), (None, None))).x)


def fit_domain_check(detector: Detector, train: Patches, patch_px: int, seed: int) -> Task[None]:
    """Teach the domain check what is familiar: both classes of training patches, under varied stains."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(train))[:_DOMAIN_SAMPLE]
    textures, colours = [], []
    for start in range(0, len(rows), 64):
        torch.manual_seed(int(rng.integers(1 << 62)))
        pixels = as_pixels(centre(train.pixels[rows[start : start + 64]], patch_px), detector.head.weight.device)
        with torch.no_grad():
            _, texture, colour = detector.describe(augment(pixels, Augmentation(stain=0.7)))
        textures.append(texture.flatten(1))
        colours.append(colour.flatten(1))
        yield TaskProgress(start / len(rows), "Describing the training tissue")
    detector.domain.cpu().fit(torch.cat(textures).cpu(), torch.cat(colours).cpu())
