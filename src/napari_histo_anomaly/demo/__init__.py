"""A synthetic H&E lymph node with tumour nests of known place and size, drawn from no real pixels.

`anatomy` outlines the node, `plan` says which cells live where, `swatches` draws repeating sheets of each kind of cell,
and `painter` picks cells from those sheets, tile by tile. `levels` cuts deeper sections of the same node.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from napari_histo_anomaly.demo.anatomy import Anatomy, Nest, grow_anatomy
from napari_histo_anomaly.demo.levels import LEVELS, cut_level
from napari_histo_anomaly.demo.painter import Painter
from napari_histo_anomaly.demo.scale import MPP, TILE_PX
from napari_histo_anomaly.storage import data_folder, replacing

_DRAWING_VERSION = 1  # raise it when the drawing changes, so that a stored slide is drawn again
_FILE_NAMES = {
    1: "synthetic-lymph-node.tif",
    2: "synthetic-lymph-node-level-2.tif",
    3: "synthetic-lymph-node-level-3-keratin.tif",
}
_DESCRIPTION = "Synthetic lymph node drawn by napari-histo-anomaly. Not a patient's tissue."


def demo_slide(level: int = 1) -> Path:
    """Return the path of a synthetic demo slide, which is drawn into the data folder on first use.

    Parameters
    ----------
    level : {1, 2, 3}
        Which section of the demo's block. Levels 1 and 2 are H&E, and 3 is a keratin immunostain.

    Returns
    -------
    Path
        A pyramidal TIFF at 0.486 µm per pixel.

    Examples
    --------
    >>> histo.demo_slide().name
    'synthetic-lymph-node.tif'
    """
    if not (path := demo_path(level)).is_file():
        write_demo_slide(path, level=level)
    return path


def demo_path(level: int = 1) -> Path:
    """Return the path at which a demo slide is kept, whether or not it has been drawn."""
    return data_folder().absolute() / "demo" / f"v{_DRAWING_VERSION}" / _FILE_NAMES[level]


def demo_anatomy(seed: int = 0, small: bool = False, level: int = 1) -> Anatomy:
    """Make the outlines from which a demo slide is painted. It takes the arguments of `write_demo_slide`."""
    size_px, nests_mm = ((4096, 3072), (0.6, 0.3)) if small else ((12288, 8192), (2.3, 0.9, 0.3))
    first = grow_anatomy(size_px, nests_mm, np.random.default_rng(seed))
    return first if level == 1 else cut_level(first, LEVELS[level])


def write_demo_slide(path: Path | str, seed: int = 0, small: bool = False, level: int = 1) -> tuple[Nest, ...]:
    """Draw a synthetic lymph node with nests of tumour, and write it as a pyramidal TIFF.

    Parameters
    ----------
    path : Path or str
        The file to write. One that exists is replaced.
    seed : int
        Decides the anatomy. The same seed gives the same slide.
    small : bool
        Whether to draw 2.0 x 1.5 mm with nests of 0.6 and 0.3 mm, in place of 6 x 4 mm with 2.3, 0.9 and 0.3 mm.
    level : {1, 2, 3}
        Which section of the block, as for `demo_slide`. The nests are smaller on the deeper ones.

    Returns
    -------
    tuple of Nest
        The nests, largest first. Each has a point inside it (`x_um`, `y_um`), its `size_mm` and its `outline`.

    Examples
    --------
    >>> from napari_histo_anomaly.slide.demo import write_demo_slide
    >>> [nest.size_mm for nest in write_demo_slide("another.tif", seed=1, small=True)]
    [0.6, 0.3]
    """
    anatomy = demo_anatomy(seed, small, level)
    if level == 1:
        painter = Painter(anatomy, np.random.default_rng(seed))
    else:
        painter = Painter(anatomy, np.random.default_rng((seed, level)), LEVELS[level].stain)
    width_px, height_px = anatomy.size_px
    half = Image.new("RGB", (width_px // 2, height_px // 2))

    def tiles() -> Iterator[NDArray[np.uint8]]:
        for y in range(0, height_px, TILE_PX):
            for x in range(0, width_px, TILE_PX):
                tile = painter.paint(x, y)
                half.paste(tile.reduce(2), (x // 2, y // 2))
                yield np.asarray(tile)

    with replacing(Path(path)) as scratch, tifffile.TiffWriter(scratch) as tiff:
        _write_level(tiff, tiles(), anatomy.size_px, MPP)
        while half.width > TILE_PX:
            _write_level(tiff, np.asarray(half), half.size, MPP * width_px / half.width)
            half = half.reduce(2)
    return anatomy.nests


def _write_level(
    tiff: tifffile.TiffWriter,
    pixels: NDArray[np.uint8] | Iterator[NDArray[np.uint8]],
    size_px: tuple[int, int],
    mpp: float,
) -> None:
    tiff.write(
        pixels,
        shape=(size_px[1], size_px[0], 3),
        dtype=np.uint8,
        tile=(TILE_PX, TILE_PX),
        photometric="rgb",
        compression="jpeg",
        compressionargs={"level": 88},
        resolution=(1e4 / mpp, 1e4 / mpp),
        resolutionunit="centimeter",
        subfiletype=int(mpp > MPP),
        description=_DESCRIPTION,
        metadata=None,
    )
