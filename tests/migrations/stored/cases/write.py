"""Writes the verdict stores beside it, and the stages that they had, with the code of an earlier release.

From a checkout of 0.1.0 or 0.2.0: PYTHONPATH=src:. python path/to/write.py 0.1.0
"""

import json
import lzma
import os
import sys
import tempfile
from itertools import count
from pathlib import Path

RELEASE, HERE = sys.argv[1], Path(__file__).resolve().parent
os.environ["HISTO_ANOMALY_HOME"] = tempfile.mkdtemp()

from napari_histo_anomaly.review import SlideReview, verdicts_path  # noqa: E402
from napari_histo_anomaly.slide import array_slide  # noqa: E402
from tests.review.bench import ITC, MACRO, MICRO, RIGHT_MICRO, Case, disc, finish, review_of  # noqa: E402

IS_FIRST = RELEASE == "0.1.0"
os.chdir("/")
seeds, stages = count(), {}


def case(name, *spots, **procedure):
    reviews = [finish(review_of(*each, seed=next(seeds), name=f"{'abc'[i]}.svs")) for i, each in enumerate(spots)]
    for review in reviews:
        Case.named(name).add(review)
    Case.named(name).set_procedure(**procedure)
    return reviews


def sections(review):
    return list(review.nodes if IS_FIRST else review.state.sections)


def levels(name, is_same):
    from tests.sections import MPP, drawn_node

    rgb = drawn_node(next(seeds))
    reviews = [SlideReview(array_slide(each, MPP, f"L{i}.svs")) for i, each in enumerate((rgb, rgb[::-1].copy()), 1)]
    for review in reviews:
        review.verdicts.draw(disc(1740, 1740, 300))
        Case.named(name).add(finish(review))
    its_case = Case.named(name, reviews)
    its_case.levels.decide(*its_case.summary().proposals, is_same)


both = (MACRO, RIGHT_MICRO)
case("Four nodes", both, both, extranodal_extension=True)
for review in case("One name", both, both):
    review.nodes.rename(sections(review)[0], "SN 1")
case("Sentinel", [ITC], sentinel=True, prior_treatment=True)
case("Another site", [MICRO], breast_axilla=False)
if not IS_FIRST:
    _, second = case("Named after another slide", both, both)
    second.nodes.rename(sections(second)[1], "Node 2 of a.svs")
    for review in case("Unclear name", both, both):
        review.nodes.rename(sections(review)[1], "Node 1")
    (only,) = case("One sentinel node", [MICRO])
    only.nodes.set_sentinel(sections(only)[1], True)
    levels("Same node", True)
    levels("Different nodes", False)

for name in sys.modules[Case.__module__].list_cases():
    stage = Case.named(name).stage() if IS_FIRST else Case.named(name).summary().stage
    stages[name] = [stage.text.split(";")[0], stage.positive, stage.nodes]
(HERE / f"{RELEASE}.sqlite.xz").write_bytes(lzma.compress(verdicts_path().read_bytes()))
(HERE / f"{RELEASE}.json").write_text(json.dumps(stages).replace("], ", "],\n ") + "\n", encoding="utf-8")
