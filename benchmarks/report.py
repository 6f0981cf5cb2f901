"""How long a report takes to write and to sign, for a small case and a large one. Times are core-seconds."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from tables import row, table
from tissue import empty_store

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.case.signing.versions import signed_document
from napari_histo_anomaly.exports import export, sign_report
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.slide import array_slide, open_slide

SIDE_PX = 1200


def read_case(accession: str, rgb: np.ndarray, mpp: float, slides: int) -> Case:
    """A finished colon case of copies of one picture, each in its own block. Every fourth has a drawn deposit."""
    reviews = [
        SlideReview(array_slide(np.roll(rgb, (slides, n), (0, 1)), mpp, name=f"{accession}_A{n}_HE.svs"))
        for n in range(1, slides + 1)
    ]
    for review in reviews[::4]:
        review.verdicts.draw(review.state.sections[0].outline.point_on_surface().buffer(400))
    for review in reviews:
        for section in review.state.sections:
            review.nodes.mark_examined(section)
    place = partial(Placement, case=accession, part="A", site="sigmoid colon", scheme="colorectal")
    place_slides(
        place(block=f"A{n}", path=each.info.path, fingerprint=each.info.fingerprint)
        for n, each in enumerate(reviews, 1)
    )
    case = Case.named(accession, reviews)
    case.set_procedure(tumour_deposits=False)
    return case


def seconds(job: Callable[[], object]) -> str:
    began = time.process_time()
    job()
    return f"{time.process_time() - began:.1f}"


def measure(case: Case, folder: Path) -> list[str]:
    name = case.accession
    return [
        seconds(lambda: export(case, folder / f"{name}.pdf")),
        seconds(lambda: export(case, folder / f"{name}-audit.pdf", audit=True)),
        seconds(lambda: sign_report(case, case.signable(), "A. Reader")),
        f"{len(signed_document(case.key, 1, 'forms.tar.xz')) / 1e6:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path, help="a slide with lymph nodes, whose thumbnail each slide is a copy of")
    parser.add_argument("--out", type=Path, help="a folder in which to keep the drafts")
    args = parser.parse_args()
    with open_slide(args.slide) as slide:
        rgb, mpp = slide.thumbnail(SIDE_PX), max(slide.size_um) / SIDE_PX
    with empty_store(), tempfile.TemporaryDirectory() as scratch:
        table("The report", "Slides", "Nodes", "Draft PDF", "With its appendix", "Signing", "Stored, MB")
        for slides in (3, 40):
            case = read_case(f"S24-{slides:04}", rgb, mpp, slides)
            row(slides, case.summary().stage.nodes, *measure(case, args.out or Path(scratch)))


if __name__ == "__main__":
    main()
