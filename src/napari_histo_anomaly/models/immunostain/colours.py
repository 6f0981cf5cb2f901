"""The colours of a block of an immunostain, in pixels of about 4 um.

They are absorbances: the base-10 logarithm of how much darker than glass a pixel is in red, green or blue.
"""

from functools import cached_property

from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.immunostain.filters import grown, halved, mean_over, ramp, smoothed

_GLASS = 243.0
_DARKEST_GLASS = 0.9
_WHITE_PX = 16


class Colours:
    """The absorbances of a block, and the hues that follow from them."""

    def __init__(self, pixels: Tensor) -> None:
        self.red, self.green, self.blue = _absorbance(pixels).split(1, dim=1)

    @cached_property
    def tan(self) -> Tensor:
        """The blue light that haematoxylin does not account for, so that DAB reads the same on any counterstain."""
        return self.blue - 0.5 * self.red

    @cached_property
    def rose(self) -> Tensor:
        """The green light that haematoxylin does not account for."""
        return self.green - self.red

    @cached_property
    def is_blue(self) -> Tensor:
        """The hue of a counterstain, however pale. The nuclei of H&E are purple, and do not have it."""
        return (self.red > 1.2 * self.blue + 0.005) & (self.rose < 0.25 * self.red)

    @cached_property
    def is_red(self) -> Tensor:
        """The hue of Fast Red or AEC. Eosin, blood and some pens have it too, and only their context tells."""
        return (self.rose > 0.35 * self.green) & (self.blue > 1.1 * self.red) & (self.blue < 1.15 * self.green)

    @cached_property
    def is_brown_or_grey(self) -> Tensor:
        """A hue between that of DAB and that of a nucleus under DAB. Black, yellow and orange inks lie outside."""
        warmth = self.blue - self.red
        is_no_ink = (self.rose > 0.28 * warmth) & (self.red > 0.12 * self.blue) & (self.rose > -0.1 * self.red)
        is_pink = (self.blue < 0.85 * self.green) & (self.rose > 0.15 * self.green)
        return is_no_ink & ~is_pink & ~self.is_red

    @cached_property
    def is_dark(self) -> Tensor:
        """Marks what is dense, and not blue."""
        return (self.green > 0.3) & (self.blue > 0.85 * self.red)

    @cached_property
    def warmth(self) -> Tensor:
        """How brown each pixel is, from 0 for grey and blue to 1."""
        return ramp((self.blue - self.red) / self.blue.clamp(min=0.1), 0.04, 0.12)

    @cached_property
    def is_smooth_red(self) -> Tensor:
        """Marks even red, at half the size. A pen covers everything, while a chromogen spares the nuclei."""
        rose = halved(self.rose)
        roughness = mean_over(halved((self.rose - smoothed(self.rose)).abs_()), 5) / mean_over(rose, 5).clamp(min=0.05)
        is_scarlet = halved(self.blue) > 0.7 * halved(self.green)  # as most red pens are, and Fast Red is not
        return (rose > 0.1) & (roughness < 0.11 + 0.03 * is_scarlet)


def _absorbance(pixels: Tensor) -> Tensor:
    """Measure absorbance at half the size, against the brightest spot nearby, which takes out a scanner's tint."""
    # The mean of four logarithms is taken as the logarithm of a product, which is quicker.
    light = pixels.clamp(min=8).div_(_GLASS)
    light = light[..., ::2, :] * light[..., 1::2, :]
    light = light[..., ::2] * light[..., 1::2]
    brightest = grown(functional.max_pool2d(light, _WHITE_PX, ceil_mode=True), 1).clamp(min=_DARKEST_GLASS**4)
    white = functional.interpolate(brightest.contiguous(), scale_factor=_WHITE_PX)
    return (white[..., : light.shape[2], : light.shape[3]] / light.contiguous()).log10_().mul_(0.25)
