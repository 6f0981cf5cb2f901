"""Write one of the slides that speed.py times, unless it exists; or time the bare decoding of a slide's tissue."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tifffile

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.scan import choose_device
from napari_histo_anomaly.slide import open_slide, tissue_mask

# Width and height, how many of the pages to keep (level 0, thumbnail, level 1, ...), and the pixel size to state.
SLIDES = {
    "default": (65536, 43008, None, None),
    "tenfold": (204800, 139264, None, None),
    "only-40x": (65536, 43008, 2, 0.243),
    "20x-and-5x": (32768, 22528, 3, 0.486),
}


def write(name: str, path: Path, shared: Path) -> None:
    width, height, pages, mpp = SLIDES[name]
    path.parent.mkdir(parents=True, exist_ok=True)
    full, cut = path.with_suffix(".full.svs"), path.with_suffix(".cut.svs")
    tool = shared / "tools" / "make_slide.py"
    subprocess.run([sys.executable, tool, full, "--size", str(width), str(height)], check=True)
    if pages is None:
        full.rename(path)
        return
    with tifffile.TiffFile(full) as source, tifffile.TiffWriter(cut, bigtiff=True) as target:
        for page in source.pages[:pages]:
            description = re.sub(r"MPP = [\d.]+", f"MPP = {mpp}", page.description)
            options = {"compression": "jpeg", "photometric": "rgb", "description": description, "metadata": None}
            if page.is_tiled:
                target.write(encoded_tiles(page), shape=page.shape, dtype=page.dtype, tile=page.tile, **options)
            else:
                target.write(page.asarray(), **options)
    full.unlink()
    cut.rename(path)


def encoded_tiles(page: tifffile.TiffPage, indices: list[int] | None = None) -> Iterator[bytes]:
    with Path(page.parent.filehandle.path).open("rb") as file:
        for index in range(len(page.dataoffsets)) if indices is None else indices:
            file.seek(page.dataoffsets[index])
            yield file.read(page.databytecounts[index])


def decoding_seconds(path: Path) -> float:
    """The time that tifffile takes, on as many threads as a scan has, for the level-0 tiles that hold tissue."""
    threads = choose_device("cpu").threads
    with open_slide(path) as slide, tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        tiles = Grid.covering(*slide.size_um, page.tilewidth * slide.require_pixel_size().mpp)
        indices = np.flatnonzero(tissue_mask(slide).on(tiles)).tolist()

        def decode(share: list[int]) -> None:
            for index, data in zip(share, encoded_tiles(page, share), strict=True):
                page.decode(data, index, jpegtables=page.jpegtables)

        started = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(decode, [indices[thread::threads] for thread in range(threads)]))
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*SLIDES, "decode"])
    parser.add_argument("slide", type=Path)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    args = parser.parse_args()
    if args.what == "decode":
        print(decoding_seconds(args.slide))
    elif not args.slide.exists():
        write(args.what, args.slide, args.shared)
