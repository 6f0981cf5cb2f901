"""Whether a deposit can hide under a fault, and how much work the quality map makes on ordinary slides.

python benchmarks/quality.py [--choosing] [--deposits N] [--model MODEL] [--quality MODEL]
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np
from faults import FAULTS
from planting import Planted, sized_deposits
from tables import row, table
from tissue import MPP, Tissue, empty_store, parser_for, scanned

from napari_histo_anomaly.findings import Doubts, find
from napari_histo_anomaly.findings.doubts import TRUSTED
from napari_histo_anomaly.models import ModelFile, find_model
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.schemes.sizes import size_class
from napari_histo_anomaly.slide import open_slide

SIZES_MM = (0.3, 0.5, 1.0)
REAL_SLIDES = ("nodes/metastasis.tif", "nodes/benign.tif", "pair/he.tif")
REAL_FAULTS = {"dried-coverslip.tif": None, "green-pen.jpg": 1.0, "red-pen.jpg": 1.0}
FAULT_MARGIN_UM = 120


def spoilt(planted: Planted, spoil: Callable[[np.ndarray, float], np.ndarray], strength: float) -> np.ndarray:
    """The fault is a disc that reaches only a little beyond the deposit."""
    axis = (np.arange(len(planted.rgb)) + 0.5 - len(planted.rgb) / 2) * MPP
    covered = np.hypot(axis[:, None], axis) < 500 * planted.size_mm + FAULT_MARGIN_UM
    return np.where(covered[..., None], spoil(planted.rgb, strength), planted.rgb)


def trials(deposits: list[Planted], count: int) -> Iterator[tuple[str, float, Planted, np.ndarray]]:
    """`count` deposits for each strength of each fault. The deposits take turns."""
    turns = cycle(np.random.default_rng(0).permutation(len(deposits)))
    for title, (spoil, strengths) in FAULTS.items():
        for strength in strengths:
            for planted in (deposits[next(turns)] for _ in range(count)):
                yield title, strength, planted, spoilt(planted, spoil, strength)


def lies_in_doubt(planted: Planted, doubts: Doubts) -> bool:
    """At least half of it lies in a region that the user has to clear."""
    return any(2 * (each.outline & planted.outline).area >= planted.outline.area for each in doubts.regions)


def is_found(planted: Planted, rgb: np.ndarray, detector: ModelFile) -> bool:
    sizes_mm = [each.size_mm for each in find(scanned(rgb, detector)) if each.outline.intersects(planted.outline)]
    return bool(sizes_mm) and size_class(max(sizes_mm)) == size_class(planted.size_mm)


def hidden_deposits(tissue: Tissue, detector: ModelFile, quality: ModelFile, count: int) -> None:
    outcomes: Counter[tuple[str, float, str]] = Counter()
    lost_anyway = 0
    for title, strength, planted, rgb in trials(list(sized_deposits(tissue, SIZES_MM)), count):
        is_doubtful = lies_in_doubt(planted, Doubts.of(scanned(rgb, quality)))
        outcome = "doubtful" if is_doubtful else "found" if is_found(planted, rgb, detector) else "lost"
        outcomes[title, strength, outcome] += 1
        lost_anyway += outcome == "lost" and not is_found(planted, planted.rgb, detector)
    table("Planted deposits: doubtful / else found in their class / lost", "Fault", "Slight", "", "", "", "Severe")
    for title, (_, strengths) in FAULTS.items():
        counts = ([outcomes[title, strength, each] for each in ("doubtful", "found", "lost")] for strength in strengths)
        row(
            title,
            *("{}: {} / {} / {}".format(strength, *each) for strength, each in zip(strengths, counts, strict=True)),
        )
    total, lost = outcomes.total(), sum(number for key, number in outcomes.items() if key[2] == "lost")
    print(f"\nFound or doubtful: {total - lost} of {total} ({1 - lost / total:.1%}).")
    print(f"Of the {lost} lost, {lost_anyway} are also lost without a fault.")


def real_slides(tissue: Tissue, quality: ModelFile) -> None:
    table("Real slides", "Slide", "Doubtful, mm2", "Of the tissue", "Of the solid tissue", "Regions to clear", "Causes")
    files = dict.fromkeys(REAL_SLIDES) | {f"artefacts/{name}": mpp for name, mpp in REAL_FAULTS.items()}
    for name, mpp in files.items():
        with open_slide(tissue.data / name, mpp) as slide:
            state = SlideReview(slide, [quality_map := scanned(slide, quality)]).state
        doubts = Doubts.of(quality_map)
        solid_mm2 = np.count_nonzero(doubts.cells >= TRUSTED) * doubts.grid.cell_mm2
        shares = (f"{doubts.area_mm2 / whole_mm2:.1%}" for whole_mm2 in (quality_map.tissue_mm2, solid_mm2))
        row(
            name,
            f"{doubts.area_mm2:.2f}",
            *shares,
            f"{len(state.regions_to_clear)}",
            ", ".join(dict.fromkeys(each.cause_text for each in doubts.regions)),
        )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--model", default="detector")
    parser.add_argument("--quality", default="quality")
    parser.add_argument("--deposits", type=int, default=2, help="how many for each strength of each fault")
    args = parser.parse_args()
    with empty_store():
        real_slides(Tissue(args.data, args.choosing), find_model(args.quality))
        hidden_deposits(
            Tissue(args.data, args.choosing), find_model(args.model), find_model(args.quality), args.deposits
        )
