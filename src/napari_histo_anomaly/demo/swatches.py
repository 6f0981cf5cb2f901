"""Sheets of cells and collagen that repeat without a seam, as amounts of haematoxylin and eosin."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial import KDTree

from napari_histo_anomaly.demo.scale import MPP, PLAN_MARGIN, PLAN_PX, PLAN_WINDOW, TILE_PX, Field, ramp

_LENS_BLUR_PX = 0.65


@dataclass(frozen=True)
class CellKind:
    """How one kind of cell looks. Pairs are haematoxylin and eosin."""

    spacing_um: float
    body_um: float
    cytoplasm: tuple[float, float]
    nucleus_um: float
    chromatin: float
    pleomorphism: float = 0.1
    """The relative spread of nuclear size, which also makes outlines irregular."""
    elongation: float = 1.2
    vesicular: float = 0.0
    """How far the chromatin has cleared towards the nuclear membrane, which shows the nucleolus."""
    clearing: float = 0.3
    """How much of the cytoplasm is lost to vacuoles and shrinkage."""
    settling: int = 5
    """Rounds in which the cells push each other apart. Fewer leave them in disorder."""
    sheet_px: int = TILE_PX
    nuclear_eosin: float = 0.3


CELL_KINDS = {  # from the bottom layer to the top
    "histiocyte": CellKind(14, 14, (0.09, 0.32), 5.2, 1.0, 0.14, elongation=1.7, vesicular=0.4, clearing=0.55),
    "centrocyte": CellKind(7.6, 10, (0.28, 0.22), 5.9, 1.4, 0.16, elongation=1.3, vesicular=0.55, clearing=0.5),
    "lymphocyte": CellKind(6.3, 7.2, (0.22, 0.22), 5.1, 1.9, 0.12, vesicular=0.18, clearing=0.7, sheet_px=2 * TILE_PX),
    "macrophage": CellKind(20, 17, (0.06, 0.13), 4.5, 1.1, 0.2, elongation=1.4, vesicular=0.4, clearing=0.6),
    "carcinoma": CellKind(
        16, 32, (0.27, 0.36), 9.8, 1.08, 0.2, 1.4, vesicular=0.45, clearing=0.35, settling=3, sheet_px=2 * TILE_PX
    ),
    "red cell": CellKind(5.4, 5.4, (0.05, 1.15), 0, 0, clearing=0.15),
}
KERATIN_POSITIVE = replace(CELL_KINDS["carcinoma"], body_um=20, cytoplasm=(0.1, 1.1), clearing=0.1, nuclear_eosin=0.1)
"""Carcinoma as the immunostain shows it. The second of each pair is DAB, not eosin."""
_FIBROBLAST = CellKind(22, 0, (0, 0), 3.9, 1.6, 0.2, elongation=4)


@dataclass(frozen=True)
class Swatch:
    """A square sheet of one kind of cell or fibre, which repeats without a seam."""

    stain: Field
    """Haematoxylin and eosin, already multiplied by `cover`."""
    cover: Field
    """How much of each pixel hides what lies under it, from 0 to 1."""
    anchor: NDArray[np.intp]
    """For each pixel, the place of its cell's centre in the plan. That place decides if the whole cell is drawn."""


class SwatchMaker:
    """Draws swatches. They share their noise, which is slow to make."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._noises: dict[float, Field] = {}

    def ground(self) -> Field:
        """Draw the reticular matrix between the cells."""
        strands = ramp(np.abs(self._noise(2.4)), 0.45, 0)
        density = ramp(self._noise(1.5) + 0.6 * self._noise(0.5), -1.7, 0.6)
        return _blur(np.stack([0.05 + 0.26 * density, 0.1 + 0.26 * density + 0.2 * strands]))

    def fibres(self, angle: float) -> Swatch:
        """Draw wavy collagen, with the spindle nuclei of fibroblasts lying along it."""
        rows, cols = np.indices((TILE_PX, TILE_PX))
        sway = [np.round(2.6 * self._noise(3.5) + 0.9 * self._noise(0.8)).astype(int) for _ in range(2)]
        straight = 0.75 * self._streaks(3, 0.5, angle) + 0.6 * self._streaks(8, 1.5, angle)
        bundles = straight[(rows + sway[0]) % TILE_PX, (cols + sway[1]) % TILE_PX]
        density = ramp(bundles, -1.9, 0.4) + 0.35 * ramp(bundles, 0.3, 2) + 0.14 * self._noise(0.5)
        owner, offset_px = self._pack(_FIBROBLAST)
        nucleus, chromatin = self._nuclei(_FIBROBLAST, owner, offset_px, angle)
        stain = np.stack([_mix(0.03 + 0.14 * density, chromatin, nucleus), 0.06 + 0.48 * density])
        cover = np.ones_like(nucleus)
        return Swatch(_blur(stain), cover, _anchors(np.where(_blur(nucleus) > 0.05, offset_px, 1.5 * np.stack(sway))))

    def cells(self, kind: CellKind) -> Swatch:
        """Draw a sheet that is packed with cells of one kind."""
        side = kind.sheet_px
        owner, offset_px = self._pack(kind)
        wall = (owner != np.roll(owner, 1, 0)) | (owner != np.roll(owner, 1, 1))
        from_centre_um = MPP * np.hypot(*offset_px) * (1 + 0.1 * self._noise(1.5, side))
        cover = ramp(from_centre_um - kind.body_um / 2, 0.4, -0.4) * (1 - np.float32(0.35) * wall)

        vacuoles = self._noise(1.5, side) + 0.5 * self._noise(0.5, side) + 0.7 * self._each(owner)
        density = (1 + 0.11 * self._each(owner) + 0.13 * self._noise(0.5, side)) * (
            1 - 0.85 * ramp(vacuoles + 3.5 * kind.clearing, 1.4, 3.6)
        )
        haematoxylin, eosin = (amount * density for amount in kind.cytoplasm)
        if kind.nucleus_um:
            nucleus, chromatin = self._nuclei(kind, owner, offset_px)
            nucleus *= 1 - np.float32(0.75) * wall  # a thin line separates nuclei that touch
            haematoxylin, eosin = _mix(haematoxylin, chromatin, nucleus), _mix(eosin, kind.nuclear_eosin, nucleus)
        return Swatch(_blur(np.stack([haematoxylin, eosin]) * cover), _blur(cover), _anchors(offset_px))

    def _nuclei(
        self, kind: CellKind, owner: NDArray[np.intp], offset_px: Field, angle: float | None = None
    ) -> tuple[Field, Field]:
        """Draw each cell's nucleus. Return how much of each pixel is nucleus, and the haematoxylin there."""
        side, count = kind.sheet_px, owner.max() + 1
        size, stretch, uptake, tilt = self._rng.standard_normal((4, count), np.float32).clip(-2.3, 2.3)
        radius_px = kind.nucleus_um / MPP / 2 * np.exp(kind.pleomorphism * size)
        stretch = np.sqrt(1 + (kind.elongation - 1) * np.exp(0.55 * stretch))
        tilt = 3 * tilt if angle is None else angle + 0.15 * tilt
        cos, sin = np.cos(tilt)[owner], np.sin(tilt)[owner]
        down, right = offset_px
        along = (right * cos + down * sin) / (radius_px * stretch)[owner]
        across = (down * cos - right * sin) / (radius_px / stretch)[owner]
        radius = np.hypot(along, across) * (1 + 0.35 * kind.pleomorphism * self._noise(1.5, side))

        cleared = (kind.vesicular * (1 - 0.4 * uptake)).clip(0, 0.85)[owner]
        clumps = 0.8 * self._noise(0.5, side) + 0.4 * self._noise(0.8, side)
        nucleolus = ramp(np.hypot(along - 0.22 * self._each(owner), across - 0.15), 0.3, 0.14)
        pattern = (
            1 + cleared * (0.9 * ramp(radius, 0.65, 0.95) - 0.5 + 1.7 * nucleolus) + (0.1 + 0.25 * cleared) * clumps
        )
        return ramp(radius, 1.06, 0.94), (kind.chromatin * np.exp(0.17 * uptake))[owner] * pattern

    def _pack(self, kind: CellKind) -> tuple[NDArray[np.intp], Field]:
        """Pack cells onto a sheet. Return each pixel's cell, and its offset down and right from that cell's centre."""
        side, spacing_px = kind.sheet_px, kind.spacing_um / MPP
        # Starting from a shaken lattice keeps the density even, so that no patch shows where the sheet repeats.
        across = round(side / spacing_px)
        lattice = np.indices((across, across)).reshape(2, -1).T
        centres = (lattice + self._rng.uniform(-0.8, 0.8, lattice.shape)) * (side / across) % side
        for _ in range(kind.settling):
            first, second = KDTree(centres, boxsize=side).query_pairs(1.1 * spacing_px, output_type="ndarray").T
            apart = (centres[first] - centres[second] + side / 2) % side - side / 2
            push = 0.35 * apart * (1.1 * spacing_px / np.hypot(*apart.T)[:, None] - 1)
            np.add.at(centres, first, push)
            np.subtract.at(centres, second, push)
            centres %= side
        labels = np.full((side, side), -1)
        labels[tuple(centres.astype(int).T)] = np.arange(len(centres))
        pad = round(1.5 * spacing_px)
        labels = np.pad(labels, pad, "wrap")
        nearest = ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True)
        nearest = nearest[:, pad:-pad, pad:-pad]
        return labels[tuple(nearest)], (np.indices((side, side), np.int32) + pad - nearest).astype(np.float32)

    def _each(self, owner: NDArray[np.intp]) -> Field:
        """Draw one normal random number for each cell, and give it to all that cell's pixels."""
        return self._rng.standard_normal(owner.max() + 1, np.float32).clip(-2.3, 2.3)[owner]

    def _noise(self, scale_um: float, side: int = TILE_PX) -> Field:
        if scale_um not in self._noises:
            self._noises[scale_um] = self._streaks(scale_um, scale_um, 0)
        shifted = np.roll(self._noises[scale_um], self._rng.integers(TILE_PX, size=2), (0, 1))
        return np.tile(shifted, (side // TILE_PX, side // TILE_PX))

    def _streaks(self, length_um: float, width_um: float, angle: float) -> Field:
        """Make noise with a deviation of 1, drawn out in one direction."""
        down, right = fft.fftfreq(TILE_PX, MPP)[:, None], fft.rfftfreq(TILE_PX, MPP)
        along, across = right * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - right * np.sin(angle)
        spectrum = np.exp(-2 * np.pi**2 * ((length_um * along) ** 2 + (width_um * across) ** 2))
        noise = fft.irfft2(spectrum * fft.rfft2(self._rng.standard_normal((TILE_PX, TILE_PX), np.float32)))
        return (noise / noise.std()).astype(np.float32)


def _mix(under: Field, over: Field | float, share: Field) -> Field:
    return under + (over - under) * share


def _blur(field: Field) -> Field:
    return ndimage.gaussian_filter(field.astype(np.float32), _LENS_BLUR_PX, mode="wrap", axes=(-2, -1), radius=2)


def _anchors(offset_px: NDArray) -> NDArray[np.intp]:
    """Find the element of a tile's window on the plan that holds the centre of each pixel's cell."""
    in_tile = np.indices(offset_px.shape[1:], np.int32) % TILE_PX
    row, col = ((in_tile - offset_px.astype(np.int32)) // PLAN_PX + PLAN_MARGIN).clip(0, PLAN_WINDOW - 1)
    return (row * PLAN_WINDOW + col).astype(np.intp)
