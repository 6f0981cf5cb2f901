"""Tells when a cell is unlike all of the detector's training tissue, healthy and tumour alike."""

import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.detector.shape import BLANK_ABOVE, GLASS
from napari_histo_anomaly.models.network import average

# A cell is foreign if it is further out than these shares of the training patches. The limit for texture is stricter,
# because other organs in H&E differ only a little, and a slide counts as foreign only when most of its cells do.
_FAMILIAR_TEXTURE, _FAMILIAR_HUE = 0.87, 0.96


class DomainCheck(nn.Module):
    """Gives each cell a distance from the training tissue. Above 1 it is foreign; -1 means too blank to tell.

    It looks at early features and at hue, since the detector's last layers have learnt to ignore both.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.texture = nn.Linear(width, width)
        self.hue = nn.Linear(2, 2)

    def forward(self, textures: Tensor, colours: Tensor) -> Tensor:
        """Give each cell's distance. Both arguments have their channels on the last axis."""
        distance = torch.maximum(self._texture_distance(textures), self._hue_distance(colours))
        return distance.masked_fill(_is_blank(colours), -1)

    @torch.no_grad()
    def fit(self, textures: Tensor, colours: Tensor) -> None:
        """Learn from the training patches what is familiar."""
        if (stained := ~_is_blank(colours)).sum() > 2:
            textures, colours = textures[stained], colours[stained]
        for layer, values, distance, share in (
            (self.texture, textures, lambda: self._texture_distance(textures), _FAMILIAR_TEXTURE),
            (self.hue, _hues(colours), lambda: self._hue_distance(colours), _FAMILIAR_HUE),
        ):
            variances, axes = torch.linalg.eigh(torch.atleast_2d(values.T.cov()))
            weight = (axes / (variances + 0.02 * variances.mean() + 1e-12).sqrt()).T
            layer.load_state_dict({"weight": weight, "bias": -weight @ values.mean(dim=0)})
            edge = distance().quantile(share).clamp_min(1e-12).sqrt()
            layer.weight.div_(edge), layer.bias.div_(edge)

    def _texture_distance(self, textures: Tensor) -> Tensor:
        # Relative to the features' strength, so that crisp, dense tissue is not foreign for that alone.
        return self.texture(textures).square().sum(dim=-1) / (textures.square().sum(dim=-1) + 1e-6)

    def _hue_distance(self, colours: Tensor) -> Tensor:
        return self.hue(_hues(colours)).square().sum(dim=-1)


def patch_means(values: Tensor, step: int, rows: int, cols: int) -> Tensor:
    """Average a map over each cell's patch, as N x rows x cols x C. Cells are `step` apart."""
    coarse = average(values, step)
    window = (coarse.shape[2] - rows + 1, coarse.shape[3] - cols + 1)
    return average(coarse, window, stride=1).permute(0, 2, 3, 1).float()


def _is_blank(colours: Tensor) -> Tensor:
    return colours.amin(dim=-1) > BLANK_ABOVE


def _hues(colours: Tensor) -> Tensor:
    """Give the shares of red and of green in the light that the tissue absorbs."""
    density = -(colours.clamp(1, GLASS - 1) / GLASS).log()
    return (density / density.sum(dim=-1, keepdim=True))[..., :2]
