import csv
import math
from itertools import count, islice

import numpy as np
import pytest
import torch

from napari_histo_anomaly.errors import DataError, ModelError
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.augment import turned
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector import DetectorRecipe, train_detector
from napari_histo_anomaly.training.fitting.detector.recipe import LossWeights
from napari_histo_anomaly.training.fitting.detector.training import distillation_loss
from napari_histo_anomaly.training.fitting.recipes import read_recipe
from napari_histo_anomaly.training.fitting.teacher import TimmTeacher
from napari_histo_anomaly.training.progress import run_silently, trained_model
from tests import tiny

TRAIN, VALID = tiny.patches(64), tiny.patches(32, seed=1)


def recipe(**changes):
    return read_recipe(
        DetectorRecipe, "detector", tiny.DETECTOR | {k.replace("__", "."): v for k, v in changes.items()}
    )


def probabilities(model, patches=VALID):
    return model.load()(as_pixels(patches.pixels))[:, 0].flatten().numpy()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("hard", math.log(2)),
        ("soft", 2 * (0.75 - 0.5) ** 2),  # at temperature 2 a logit of 2 ln 3 is 0.75
        ("guide", 1 / 2),  # a squared gap of 1, against features of variance 2
        ("penalty", 4),
    ],
)
def test_each_loss_has_the_value_worked_out_by_hand(term, expected):
    answers = [torch.tensor([[-1.0], [1.0]]), torch.full((2,), 2 * math.log(3))]

    def loss(**terms):
        weights = [torch.ones(2, 2), torch.ones(9)]
        return distillation_loss(
            LossWeights(**terms), torch.zeros(2), torch.ones(2), torch.zeros(2, 1), answers, weights
        )

    assert (loss(**{"hard": 1, term: 1 + (term == "hard")}) - loss(hard=1)).item() == pytest.approx(expected, rel=1e-4)


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("time.monotonic", count(step=100).__next__)  # every step is due to be saved
    whole = trained_model(train_detector(recipe(), TRAIN, VALID, tmp_path / "a" / "d.json"))

    def training(**changes):
        return train_detector(recipe(**changes), TRAIN, VALID, tmp_path / "d.json", runs=tmp_path / "runs")

    killed_at = list(islice(training(), 10))[-1].fraction
    resumed = list(training())
    assert resumed[0].fraction > killed_at
    assert resumed[-1].model.identity == whole.identity
    assert auroc(VALID.labels, probabilities(whole)) > 0.9
    assert next(training(seed=1)).fraction < killed_at, "another recipe starts afresh"
    assert next(training(card__threshold=0.6)).message == "Calibrating"
    for state in (tmp_path / "runs").glob("*.state"):
        state.write_bytes(state.read_bytes()[:1000])
    with pytest.raises(DataError, match=r"\.state cannot be read"):
        next(training())


@pytest.mark.parametrize("row", [1, 1999])
def test_a_change_to_any_one_patch_starts_a_run_afresh(tmp_path, row):
    def first_message(pixels):
        train = Patches(pixels, np.resize(TRAIN.labels, len(pixels)))
        steps = train_detector(recipe(schedule__epochs=0.01), train, VALID, tmp_path / "d.json", runs=tmp_path)
        return next(steps).message

    pixels = np.resize(TRAIN.pixels, (2000, 32, 32, 3))
    assert [first_message(pixels), first_message(pixels)] == ["Training the detector", "Calibrating"]
    pixels[row, 5, 5, 0] += 1
    assert first_message(pixels) == "Training the detector"


@pytest.mark.parametrize("sees", ["original", "augmented"])
def test_a_student_learns_from_an_ensemble_that_sees_larger_patches(tmp_path, sees):
    teachers = [TimmTeacher(tiny.timm_folder(tmp_path / f"t{classes}", classes, side=48)) for classes in (1, 2)]
    train, valid = tiny.patches(32, 48), tiny.patches(16, 48, seed=1)
    settings = {"teacher_sees": sees, "teacher_turns": 2, "schedule__epochs": 2}
    alone, taught = (
        trained_model(
            train_detector(recipe(**settings, **losses), train, valid, tmp_path / f"{name}.json", teachers=teachers)
        )
        for name, losses in (("alone", {}), ("taught", {"losses__soft": 2, "losses__guide": 1}))
    )
    assert taught.card.patch_px == 32
    assert taught.card.weights_sha256 != alone.card.weights_sha256
    assert (alone.card.starting_weights, taught.card.starting_weights.count("apache-2.0")) == ("none", 2)


def test_a_classifier_that_lists_tumour_first_is_read_that_way(tmp_path):
    usual = TimmTeacher(tiny.timm_folder(tmp_path / "a", label_names=["normal", "tumor"]))
    swapped = TimmTeacher(tiny.timm_folder(tmp_path / "b", label_names=["Tumour", "Normal"]))
    pixels = as_pixels(VALID.pixels)
    torch.testing.assert_close(swapped(pixels)[1], -usual(pixels)[1])
    with pytest.raises(ModelError, match="5 classes"):
        TimmTeacher(tiny.timm_folder(tmp_path / "c", classes=5))


def test_answers_are_not_reused_once_the_teachers_classes_are_corrected(tmp_path):
    def first_stage(folder, names):
        teachers = [TimmTeacher(tiny.timm_folder(tmp_path / folder, label_names=names))]
        settings = recipe(losses__soft=1)
        training = train_detector(settings, TRAIN, VALID, tmp_path / "d.json", teachers=teachers, runs=tmp_path)
        first, _ = islice(training, 2)
        return first.message

    assert first_stage("a", ["normal", "tumor"]) == "Asking the teacher"
    assert first_stage("b", ["normal", "tumor"]) == "Training the detector"
    assert first_stage("c", ["tumor", "normal"]) == "Asking the teacher"


def test_answers_are_not_reused_for_the_same_weights_in_other_layers(tmp_path):
    usual, other = (
        TimmTeacher(tiny.timm_folder(tmp_path / name, model_args={"act_layer": name})) for name in ("relu", "gelu")
    )
    assert all(map(torch.equal, usual.parameters(), other.parameters()))
    assert usual.digest != other.digest


def test_a_teacher_s_answer_is_the_mean_over_its_turns(tmp_path):
    teacher = TimmTeacher(tiny.timm_folder(tmp_path / "teacher"))
    _, logits = run_silently(teacher.answers(VALID, 5, ""))
    expected = torch.stack([teacher(as_pixels(turned(VALID.pixels, turn)))[1] for turn in range(5)]).mean(dim=0)
    torch.testing.assert_close(logits, expected)


@pytest.mark.parametrize("architecture", ["eva02_tiny_patch14_224", "efficientvit_b0"])
def test_a_teacher_takes_another_input_size_whatever_its_name(tmp_path, architecture):
    folder = tiny.timm_folder(tmp_path / "teacher", architecture=architecture)
    _, logits = TimmTeacher(folder, input_px=56)(as_pixels(VALID.pixels[:2]))
    assert logits.shape == (2,)


def test_the_commands_train_a_teacher_and_a_detector_and_measure_it(tmp_path, command):
    data, runs = tiny.write_data_set(tmp_path / "données", side=96), ["--runs", tmp_path / "runs"]
    start = tiny.timm_folder(tmp_path / "start", classes=10)
    quick = ["--set", "schedule.epochs=6", "--set", "schedule.batch=16", *runs]
    assert "AUROC" in command(
        "train", "teacher", data, "--model", start, "--out", tmp_path / "t", "--set", "input_px=32", *quick
    )
    student = [
        "--set",
        "losses.soft=1",
        "--set",
        f"network.layers={tiny.LAYERS}",
        "--extra",
        data / "valid",
        "--about",
        "Textures.",
        *quick,
    ]
    command("train", "detector", data, "--teacher", tmp_path / "t", "--name", "Ours", *student)
    command(
        "train", "detector", data, "--start-from", "ours", "--name", "Tuned", *student[2:], "--set", "schedule.epochs=0"
    )
    card = find_model("ours").card
    assert card.data.startswith("Textures. Trained on 32 normal and 32 tumour patches")
    assert "fine-tuned" in card.starting_weights
    np.testing.assert_allclose(probabilities(find_model("tuned")), probabilities(find_model("ours")), atol=0.02)

    printed = command("evaluate", "patches", data / "test", "--detector", "ours", "--scores", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["path", "label", "detector", "anomaly"]
    assert (rows[-1]["path"], rows[-1]["label"]) == (str(data / "test" / "tumor" / "0063.png"), "1")
    measured = auroc(*np.array([(int(row["label"]), float(row["detector"])) for row in rows]).T)
    assert measured > 0.9
    assert f"AUROC {measured:.3f}" in printed


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"schedule__epoch": 3}, "schedule.epoch"),
        ({"losses__hard": 0}, "hard or the soft loss"),
        ({"losses__soft": 1}, "need a teacher"),
        ({"network__layers": [["full", 8, 16, 8], ["full", 8, 8, 2]]}, "32 px wide and the model needs 72"),
        ({"network__layers": [["full", 8, 3, 2]]}, "even number"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_training(tmp_path, changes, cause):
    with pytest.raises(DataError, match=cause):
        next(train_detector(recipe(**changes), TRAIN, VALID, tmp_path / "d.json"))
