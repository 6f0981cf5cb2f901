"""The large networks that a student learns from: any timm model in timm's own folder format, or a second look."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.map_kinds import DETECTOR
from napari_histo_anomaly.models import ModelFile, find_model, list_models
from napari_histo_anomaly.models.second_look import TUMOUR
from napari_histo_anomaly.models.second_look.network import middle_mean, restore_look_network
from napari_histo_anomaly.models.second_look.weights import second_look_card, unpacking
from napari_histo_anomaly.training.data.augment import middle
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.pretrained import digest_of, open_timm, provenance, timm_input
from napari_histo_anomaly.training.fitting.run import mixed_precision
from napari_histo_anomaly.training.inference import infer_several
from napari_histo_anomaly.training.progress import Task

TEMPERATURE = 2.0
_TUMOUR_NAMES = ("tumor", "tumour", "cancer", "metastasis", "mets")


class Teacher(nn.Module):
    """A large network that takes a batch of patches, and gives the features and the tumour logit of each."""

    width: int
    """The number of features."""
    origin: str
    """Where its weights came from, with their licence."""

    @property
    def digest(self) -> Hashable:
        """A key that changes with anything that decides the teacher's answers."""
        raise NotImplementedError

    def require(self, patches: Patches, mpp: float) -> None:
        """Refuse patches, at this resolution, that the teacher would misread."""

    def answers(
        self, patches: Patches, turns: int, message: str, device: torch.device | str = "cpu"
    ) -> Task[list[Tensor]]:
        """Compute every patch's features and logit, averaged over up to eight flips and turns."""

        def averaged(pixels: Tensor) -> list[Tensor]:
            sides = pixels, pixels.flip(3)
            views = (self(sides[turn % 2].rot90((turn + 1) // 2, (2, 3))) for turn in range(turns))
            features, logits = (torch.stack(outputs).mean(dim=0) for outputs in zip(*views, strict=True))
            return [features.half(), logits]

        self.eval()
        return infer_several(averaged, patches.pixels, device, message)


class TimmTeacher(Teacher):
    """A timm classifier with one or two classes. It sees the whole patch, resized to its own input."""

    def __init__(self, name_or_folder: str | Path, input_px: int | None = None, **options: Any) -> None:
        """Load the classifier with timm's `options`. With `num_classes` among them, its last layer is a new one."""
        super().__init__()
        self.net = open_timm(name_or_folder, input_px, **options)
        self.input_px = input_px or self.net.pretrained_cfg["input_size"][-1]
        if self.net.num_classes not in (1, 2):
            raise ModelError(
                f"{name_or_folder} tells {self.net.num_classes} classes apart, not tumour from normal. "
                "Fine-tune it with `histo-anomaly train teacher`."
            )
        names = None if "num_classes" in options else self.net.pretrained_cfg.get("label_names")
        self.tumour_first = str(next(iter(names or ()), "")).lower() in _TUMOUR_NAMES
        self.width, self.origin = self.net.head_hidden_size, provenance(self.net)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        spots = self.net.forward_features(timm_input(self.net, pixels, self.input_px))
        features = self.net.forward_head(spots, pre_logits=True)
        return features, self.tumour_logit(self.net.get_classifier()(features))

    def tumour_logit(self, logits: Tensor) -> Tensor:
        """Turn the classifier's one or two logits for each patch into one logit of tumour."""
        if logits.shape[1] == 1:
            return logits[:, 0]
        return (logits[:, 1] - logits[:, 0]) * (-1 if self.tumour_first else 1)

    @property
    def digest(self) -> Hashable:
        return digest_of(self.net), self.input_px, self.tumour_first


class SecondLookTeacher(Teacher):
    """A detector's second look. It sees the middle of each patch."""

    def __init__(self, model: ModelFile) -> None:
        super().__init__()
        self.model, self._card = model, second_look_card(model)
        with unpacking(model) as weights:
            self.network, self._head = restore_look_network(model.card, weights.network()), weights.head(self._card)
        self.width, self.origin = self.network.encoder.width, self._card.origin

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with mixed_precision(pixels.device, wanted=True):  # still finer than the 8 bits in which a scan runs it
            tokens = self.network.encoder(middle(pixels, self.model.card.look_px)).float()
        features = middle_mean(tokens, self.network.logits(tokens))
        return features, pixels.new_tensor(self._head.logits(features.cpu().numpy())[TUMOUR])

    def require(self, patches: Patches, mpp: float) -> None:
        replace(patches, mpp=mpp).require(self.model.card.look_px, self.model.card.look_mpp)

    @property
    def digest(self) -> Hashable:
        return self._card.weights_sha256, self._card.adaptation


def open_teacher(name_or_path: str) -> Teacher:
    """Load a teacher: a timm folder or name, or the second look of a detector that is given by its name or file."""
    path = Path(name_or_path)
    detectors = {model.path.stem.casefold() for model in list_models(DETECTOR.source)}
    if not path.is_dir() and (path.is_file() or name_or_path.casefold() in detectors):
        return SecondLookTeacher(find_model(name_or_path, DETECTOR.source))
    return TimmTeacher(name_or_path)


def pooled(answers: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """Join several teachers' answers: their features side by side, and their mean logit. Empty without teachers."""
    if not answers:
        return []
    features, logits = zip(*answers, strict=True)
    return [torch.cat(features, dim=1), torch.stack(logits).mean(dim=0)]
