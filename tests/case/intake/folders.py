"""Folders of tiny slides, and short forms of what is proposed or stored for them."""

import zlib
from itertools import takewhile

import numpy as np

from napari_histo_anomaly.case import place_slides
from napari_histo_anomaly.case.intake import propose
from tests.slides import write_tiff


def pixels(path):
    """Noise that is seeded by the path below the test's `tmp_path`, since the rest differs from run to run."""
    below = takewhile(lambda part: not part.startswith("test_"), reversed(path.parts))
    return np.random.default_rng(zlib.crc32("/".join(below).encode())).integers(0, 255, (32, 32, 3), np.uint8)


def write(folder, *names):
    """Each path gets pixels of its own."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_tiff(folder / name, pixels(folder / name), downsamples=(1,), tile=32)
    return folder


def places(proposal):
    """Such as {"a.tif": "S24-1|A|A1|2|H&E"}."""
    rows = (each.placement for each in proposal.slides)
    return {row.path.name: "|".join((row.case, row.part, row.block, row.level, row.stain)).rstrip("|") for row in rows}


def add(*sources):
    proposal = propose(sources)
    place_slides(proposal.changes, may_move=True)
    return proposal
