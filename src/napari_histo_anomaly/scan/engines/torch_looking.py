"""The second look in torch, which a GPU runs in batches."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from napari_histo_anomaly.errors import is_out_of_memory
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.second_look.network import restore_look_network
from napari_histo_anomaly.models.second_look.weights import second_look_card, unpacking
from napari_histo_anomaly.scan.engines.devices import Device, DeviceError
from napari_histo_anomaly.scan.engines.gpu import USE_CPU
from napari_histo_anomaly.scan.engines.torch_engine import in_precision, on_device


class TorchLookEngine:
    """The second look on a GPU, which takes up to 64 patches at a time."""

    notice = ""

    def __init__(self, model: ModelFile, device: Device) -> None:
        self.device, self.batch = device, 64
        with unpacking(model) as weights:
            self._head = weights.head(second_look_card(model))
            encoder = restore_look_network(model.card, weights.network()).encoder
        terms = torch.tensor(self._head.terms, dtype=torch.float32)
        self._encoder, self._terms = on_device(device, lambda: (encoder.to(device.name), terms.to(device.name)))

    def run(self, patches: Sequence[np.ndarray], may_exit: Sequence[bool]) -> Sequence[np.ndarray]:
        """Give each patch's probabilities, never from an early exit. When memory runs out, the batch is halved."""
        answers: list[np.ndarray] = []
        while some := patches[len(answers) : len(answers) + self.batch]:
            try:
                answers.extend(expit(self.logits(np.stack(some))))
            except RuntimeError as error:
                if len(some) == 1 or not is_out_of_memory(error):
                    raise DeviceError(f"{self.device.title} cannot take a second look: {error}. {USE_CPU}") from error
                self.batch = min(self.batch, len(some) // 2)
        return answers

    def logits(self, patches: np.ndarray) -> np.ndarray:
        """Turn N x side x side x 3 bytes into N x outputs x rows x columns of logits."""
        terms = on_device(self.device, lambda: in_precision(self.device, lambda: self._terms_of(patches)))
        return self._head.logits_from(np.moveaxis(terms, -1, 0)).swapaxes(0, 1)

    @torch.inference_mode()
    def _terms_of(self, patches: np.ndarray) -> Tensor:
        tokens = self._encoder(as_pixels(patches, self.device.name).contiguous())
        with torch.autocast(tokens.device.type, enabled=False):
            return torch.nn.functional.linear(
                tokens.float(), self._terms[:, :-1].contiguous(), self._terms[:, -1].clone()
            )
