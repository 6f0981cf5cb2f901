"""The compressed detector: a patch classifier whose dense layer becomes a convolution (Kong et al. 2018)."""

import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.detector.domain import DomainCheck, patch_means
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.separable.shape import TrunkShape
from napari_histo_anomaly.models.separable.trunk import Trunk, dense_to_conv


class Student(nn.Module):
    """The detector in the form that is trained. It gives each patch's features and tumour logit."""

    def __init__(self, shape: TrunkShape) -> None:
        super().__init__()
        self.trunk = Trunk(shape)
        self.dense = nn.Linear(shape.width, 1)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(patches).flatten(1)
        return features, self.dense(features)[:, 0]

    def copy_from(self, detector: nn.Module) -> None:
        weights = detector.state_dict()
        dense = {"dense.weight": weights["head.weight"].flatten(1), "dense.bias": weights["head.bias"]}
        self.load_state_dict({name: (weights | dense)[name] for name in self.state_dict()})


class Detector(Network):
    """The detector in the form that scans. It gives each cell's tumour probability, and how foreign the cell is."""

    def __init__(self, shape: DetectorShape, student: Student | None = None) -> None:
        super().__init__()
        student = student or Student(shape)
        self.trunk = student.trunk
        self.head = dense_to_conv(student.dense)
        self.domain = DomainCheck(shape.early_width)
        self._shape = shape

    def forward(self, pixels: Tensor) -> Tensor:
        features, textures, colours = self.describe(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            return torch.cat([self.head(features.float()).sigmoid(), self.domain(textures, colours)[:, None]], dim=1)

    def describe(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each cell's final features, its mean early features and its mean colour."""
        early = self.trunk.early(pixels)
        features = self.trunk.late(early)
        rows, cols = features.shape[2:]
        skip = self._shape.colour_skip_px
        colours = patch_means(pixels[:, :, ::skip, ::skip], self._shape.stride_px // skip, rows, cols)
        return features, patch_means(early, self._shape.early_step, rows, cols), colours

    def prepare_for_scanning(self) -> None:
        self.trunk.fuse()
        super().prepare_for_scanning()
