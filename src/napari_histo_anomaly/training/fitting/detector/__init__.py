"""Trains a detector's first pass: a small student that learns from labels and from teachers."""

from napari_histo_anomaly.training.fitting.detector.recipe import DetectorRecipe
from napari_histo_anomaly.training.fitting.detector.training import train_detector
