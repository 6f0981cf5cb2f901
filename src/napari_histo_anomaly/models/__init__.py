"""Model files, their cards and their scores. Torch is imported only when a network is loaded."""

from napari_histo_anomaly.models.card import Card, HealthyScale
from napari_histo_anomaly.models.files import ModelFile, find_model, list_models, save_model, user_model_path
from napari_histo_anomaly.models.scores import COMPARISON_SCORES, SCORE_TITLES, derive_score, foreign_share
