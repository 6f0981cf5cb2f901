import numpy as np
import pytest

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export_patches
from napari_histo_anomaly.findings import find
from napari_histo_anomaly.models import find_model, list_models
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.data.verdict_patches import MAX_PATCHES, gather_verdict_patches
from napari_histo_anomaly.training.fitting.second_look.verdicts import learn_from_verdicts
from napari_histo_anomaly.training.progress import run_silently, trained_model
from tests import tiny
from tests.looking import MIMIC, MIMICS, ORDINARY, TUMOUR, chain_detector, painted, plain
from tests.scanning import scanned
from tests.slides import write_tiff

pytestmark = pytest.mark.usefixtures("exporting_here")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chain_detector(tmp_path_factory.mktemp("model"))


def reviewed(path, model, *spots):
    """A slide on which whatever lies left of 320 um is confirmed, and the rest is called benign."""
    with open_slide(write_tiff(path, painted(*spots), 1.0, compression="zlib")) as slide:
        review = SlideReview(slide, [scanned(slide, model)])
        for item in review.state.items:
            review.verdicts.judge(item, "tumour" if item.x_um < 320 else "benign")
        export_patches(review, path.parent / "patches")
    return path


def folder_of(folder, benign, tumour=()):
    pixels = np.concatenate([benign, *([tumour] if len(tumour) else [])])
    return tiny.write_split(folder, Patches(pixels, (np.arange(len(pixels)) >= len(benign)).astype(int)))


@pytest.mark.parametrize("source", [None, "nœud.tif", ".", "patches"])
def test_the_command_learns_from_reviewed_slides_or_their_patches_and_nothing_else(tmp_path, command, model, source):
    path = reviewed(tmp_path / "nœud.tif", model, (160, 320, 90, TUMOUR), *MIMICS)
    sources = [tmp_path / source] if source else []
    printed = command("train", "verdicts", *sources, "--detector", model.path, "--name", "Our lab")

    assert "it lists 0 of" in printed and "it finds 1 of 1 confirmed" in printed
    with open_slide(path) as slide:
        assert [finding.x_um < 320 for finding in find(scanned(slide, find_model("our lab")))] == [True]
        assert len([item for item in SlideReview(slide).state.items if item.call]) == 7


def test_a_slide_that_has_moved_is_left_out_and_counted(tmp_path, model):
    reviewed(tmp_path / "gone.tif", model, *MIMICS[:2]).unlink()
    with pytest.raises(DataError, match=r"found 0\. 1 reviewed slide could not be opened"):
        trained_model(learn_from_verdicts(model, tmp_path / "ours.json"))
    reviewed(tmp_path / "here.tif", model, *MIMICS)
    *_, last = learn_from_verdicts(model, tmp_path / "ours.json")
    assert "0 of 6 benign" in last.message and "1 reviewed slide could not be opened" in last.message


@pytest.mark.parametrize(
    ("benign", "tumour", "reason"),
    [
        (plain(ORDINARY, 10), (), "forget ordinary tumour"),
        (plain(MIMIC, 30, spread=1), plain(MIMIC, 2, seed=1, spread=1), "lose tumour that you have confirmed"),
        (plain(TUMOUR, 10), (), "no better"),
        (plain(MIMIC, 3), (), "at least 4"),
    ],
)
def test_a_result_that_is_unsafe_or_useless_is_refused(tmp_path, home, model, benign, tumour, reason):
    with pytest.raises(DataError, match=reason):
        trained_model(learn_from_verdicts(model, home / "models" / "ours.json", [folder_of(tmp_path, benign, tumour)]))
    assert len(list_models("detector")) == 1


def test_learning_the_same_verdicts_again_cannot_drift_further(tmp_path, model):
    patches = folder_of(tmp_path / "patches", plain(MIMIC, 10))
    first = trained_model(learn_from_verdicts(model, tmp_path / "first.json", [patches]))
    with pytest.raises(DataError, match="No model was saved"):
        trained_model(learn_from_verdicts(first, tmp_path / "second.json", [patches]))


def test_many_verdicts_are_sampled_and_the_rarer_call_is_kept_whole(tmp_path, model):
    patches = folder_of(tmp_path, plain(MIMIC, MAX_PATCHES + 50), plain(TUMOUR, 7))
    judged = run_silently(gather_verdict_patches([patches], model.card))
    assert (len(judged.pixels), judged.is_tumour.sum()) == (MAX_PATCHES, 7)


def test_an_outline_that_is_far_wider_than_the_readers_size_is_not_learnt_as_tumour(tmp_path, model):
    path = reviewed(tmp_path / "node.tif", model, (160, 320, 90, TUMOUR), *MIMICS)
    with open_slide(path) as slide:
        review = SlideReview(slide)
        review.verdicts.set_size(next(item for item in review.state.items if item.call == "tumour"), 0.02)
    patches = run_silently(gather_verdict_patches([path], model.card))
    assert patches.verdict_count == len(MIMICS) and not patches.is_tumour.any()
