import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.evaluation.patches import score_patches
from napari_histo_anomaly.findings import find
from napari_histo_anomaly.models import find_model, list_models
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.second_look import load_second_look
from napari_histo_anomaly.models.second_look.network import Encoder, timm_options
from napari_histo_anomaly.slide import array_slide
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.pretrained import as_encoder, open_timm
from napari_histo_anomaly.training.fitting.second_look.making import add_second_look
from napari_histo_anomaly.training.fitting.teacher import SecondLookTeacher, TimmTeacher
from napari_histo_anomaly.training.progress import run_silently
from tests import tiny
from tests.looking import DECOY, STROMA, TUMOUR, chain_detector, painted, plain
from tests.scanning import green_detector, scanned

pytestmark = pytest.mark.usefixtures("exporting_here")

SMALL_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 16, "depth": 1, "num_heads": 2}
REGISTERS_AND_SWIGLU = {"reg_tokens": 4, "mlp_layer": "SwiGLUPacked", "act_layer": "silu", "global_pool": "avg"}
ENCODERS = {
    "class token": ("vit_small_patch16_224", SMALL_VIT, 4),
    "registers, SwiGLU and mean pooling": ("vit_small_patch16_224", SMALL_VIT | REGISTERS_AND_SWIGLU, 4),
    "ResNet": ("test_resnet", {}, 1),
    "Swin": (
        "swin_tiny_patch4_window7_224",
        {"img_size": 32, "embed_dim": 6, "depths": [1, 1], "num_heads": [1, 2]},
        4,
    ),
}


def encoder_folder(folder, architecture, options):
    """Like a foundation model's: random weights, and a configuration that lacks what JSON cannot say."""
    torch.manual_seed(0)
    folder.mkdir()
    net = timm.create_model(architecture, num_classes=0, **timm_options(options))
    save_file(net.state_dict(), folder / "model.safetensors")
    stated = {name: value for name, value in options.items() if name != "mlp_layer"}
    pretrained = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.5] * 3, "num_classes": 0}
    config = {"architecture": architecture, "num_classes": 0, "model_args": stated, "pretrained_cfg": pretrained}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder, net.eval()


def colours(folder, side=48):
    """Patches that are tumour if they are green, and normal if they are blue or purple."""
    for seed, split in enumerate(("train", "valid")):
        pixels = np.concatenate([plain(each, 12, seed, side=side) for each in (TUMOUR, DECOY, (170, 120, 180))])
        tiny.write_split(folder / split, Patches(pixels, (np.arange(36) < 12).astype(int)))
    return folder


def test_a_teacher_keeps_the_options_of_the_folder_that_it_was_tuned_from(tmp_path, command):
    start = tiny.timm_folder(tmp_path / "start", model_args={"act_layer": "gelu"})
    data, quick = (
        tiny.write_data_set(tmp_path / "data", count=32),
        ["--set", "input_px=48", "--runs", tmp_path / "runs"],
    )
    command("train", "teacher", data, "--out", tmp_path / "t", "--model", start, *quick)
    assert type(TimmTeacher(tmp_path / "t").net.act1) is type(TimmTeacher(start).net.act1) is not torch.nn.ReLU


def test_the_commands_make_a_teacher_then_a_second_look_and_distil_from_that(tmp_path, command):
    data, first = tiny.write_data_set(tmp_path / "données", count=32), green_detector(tmp_path, mpp=0.972, pool=2)
    start = tiny.timm_folder(tmp_path / "start", architecture="test_vit", side=160)
    quick = ["--set", "schedule.epochs=2", "--set", "schedule.batch=16", "--runs", tmp_path / "runs"]
    teaching = ["--recipe", "second-look-teacher", "--model", start, "--set", "input_px=48", "--extra", data / "valid"]
    command("train", "teacher", data, "--out", tmp_path / "t", *teaching, *quick)
    command("train", "second-look", data, "--teacher", tmp_path / "t", "--detector", first.path, "--name", "Looking")

    pixels = as_pixels(tiny.patches(8, seed=5).pixels)
    with torch.no_grad():
        exact, rounded = TimmTeacher(tmp_path / "t")(pixels), SecondLookTeacher(find_model("looking"))(pixels)
    for ours, theirs in zip(rounded, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.15)

    student = ["--recipe", "detector-distil", "--teacher", "looking", "--set", f"network.layers={tiny.LAYERS}", *quick]
    command("train", "detector", data, "--out", tmp_path / "own" / "pupil.json", *student)
    command("train", "detector", data, "--name", "Alone", "--no-second-look", *student)
    pupil = find_model(tmp_path / "own" / "pupil.json")
    assert pupil.card.recipe["views"] == 1
    assert pupil.card.second_look == find_model("looking").card.second_look
    assert len(list(pupil.path.parent.glob("second-look-*.safetensors"))) == 1
    assert find_model("alone").card.second_look is None


@pytest.mark.parametrize("kind", ENCODERS)
def test_an_encoder_of_any_kind_gives_a_grid_of_tokens_and_pools_as_its_model_does(tmp_path, kind):
    architecture, options, side = ENCODERS[kind]
    folder, net = encoder_folder(tmp_path / "model", architecture, options)
    unstated = {name: value for name, value in options.items() if name == "mlp_layer"}
    encoder, pixels = as_encoder(open_timm(folder, None, **unstated), 0.5, 32, 32), as_pixels(tiny.patches(2).pixels)

    with torch.no_grad():
        grid, pooled = encoder.describe(pixels)
        torch.testing.assert_close(pooled[:, 0, 0], net(pixels / 127.5 - 1), atol=1e-4, rtol=1e-4)
    assert grid.shape == (2, side, side, Encoder(encoder.card, pooled=False).width)


def test_a_frozen_encoder_at_20x_outlines_after_its_head_is_fitted(tmp_path, command):
    folder, _ = encoder_folder(tmp_path / "modèle", *ENCODERS["registers, SwiGLU and mean pooling"][:2])
    first = green_detector(tmp_path, outline_level=0.4)
    settings = ["mpp=1", "scenes=256", "steps=300", "encoder.mpp=0.5", "encoder.options.mlp_layer=SwiGLUPacked"]
    options = ["--encoder", folder, "--detector", first.path, *(f"--set={each}" for each in settings)]
    printed = command("train", "second-look", colours(tmp_path / "data"), *options, "--name", "Frozen")

    card = find_model("frozen").card
    assert (card.look_mpp, card.look_px, card.second_look.outlines) == (0.5, 96, True)
    assert "enlarged" in printed
    score = scanned(
        array_slide(painted((160, 320, 90, TUMOUR), (480, 320, 60, DECOY)), 1.0), find_model("frozen")
    ).score()
    assert score[20, 10] > 0.8 > 0.3 > score[20, 30]


def test_exits_end_the_looks_at_benign_tissue_early_and_change_no_finding(tmp_path, command):
    whole = chain_detector(tmp_path, outlines=True, depth=2)
    settings = [f"--set={each}" for each in ("mpp=1", "blocks=[1]", "scenes=256", "checks=128", "steps=300")]
    data, out = colours(tmp_path / "data", side=96), tmp_path / "own" / "quick.json"
    command("train", "second-look", data, "--exits", "--detector", whole.path, *settings, "--out", out)

    look = load_second_look(quick := find_model(out))
    decoy, tumour = (plain(colour, side=96)[0] for colour in (DECOY, TUMOUR))
    assert look.encode.tokens_or_logits(decoy, may_exit=True)[1]
    assert not look.encode.tokens_or_logits(decoy, may_exit=False)[1]
    assert not look.encode.tokens_or_logits(tumour, may_exit=True)[1]
    slide = array_slide(painted((160, 320, 90, TUMOUR), (480, 320, 60, DECOY), (800, 160, 20, TUMOUR)), 1.0)
    assert sorted(each.size_mm for each in find(scanned(slide, quick))) == pytest.approx([0.04, 0.18], abs=0.03)


def test_a_wsinfer_model_judges_as_it_is_at_its_own_resolution(tmp_path):
    folder = tiny.timm_folder(tmp_path / "zoo")
    standard = {"mean": [0.7, 0.5, 0.7], "std": [0.2, 0.25, 0.15]}
    steps = [{"name": "Resize", "arguments": {"size": 32}}, {"name": "ToTensor"}]
    config = {"spec_version": "1.0", "architecture": "test_resnet", "num_classes": 2, "class_names": ["Tumor", "Other"]}
    config |= {
        "patch_size_pixels": 32,
        "spacing_um_px": 0.5,
        "transform": [*steps, {"name": "Normalize", "arguments": standard}],
    }
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    *_, saved = add_second_look(green_detector(tmp_path), TimmTeacher(folder), tiny.patches(8), tmp_path / "out.json")

    net, patch = timm.create_model("test_resnet", num_classes=2).eval(), tiny.patches(1).pixels[0]
    net.load_state_dict(load_file(folder / "model.safetensors"))
    image = torch.tensor((patch / 255 - standard["mean"]) / standard["std"]).float().permute(2, 0, 1)
    assert (saved.model.card.look_mpp, saved.model.card.look_px) == (0.5, 32)
    expected = net(image[None]).softmax(1)[0, 0].item()
    assert load_second_look(saved.model).probabilities(patch).item() == pytest.approx(expected, abs=1e-4)


def test_a_second_look_whose_weights_are_no_numbers_is_not_saved(tmp_path, home):
    teacher = TimmTeacher(tiny.timm_folder(tmp_path / "t"))
    teacher.net.conv1[0].weight.data[0] = torch.nan
    with pytest.raises(ModelError, match="no numbers"):
        list(add_second_look(green_detector(tmp_path), teacher, tiny.patches(8), home / "models" / "out.json"))
    assert len(list_models("detector")) == 1 and not list(home.glob("models/*"))


def test_the_commands_teach_a_second_look_to_outline_and_distil_a_first_pass_from_scenes(tmp_path, command):
    data, tiles = colours(tmp_path / "data"), tmp_path / "tiles"
    for kind, colour in (("Benign", DECOY), ("malignant", TUMOUR), ("stroma", STROMA)):
        tiny.write_split(tiles, Patches(plain(colour, 4, side=100), np.zeros(4, int)), names=[kind])
    quick = ["--tiles", tiles, "--runs", tmp_path / "runs", "--set=mpp=1", "--set=schedule.batch=32"]
    quick += ["--set=schedule.epochs=60", "--set=schedule.bfloat16=false", "--set=augmentation.stain=0.3"]
    teaching = [
        "--fine-tune",
        "--detector",
        chain_detector(tmp_path).path,
        "--set=schedule.learning_rate=0.02",
        "--set=shifts=[0,0]",
    ]
    command("train", "second-look", data, *teaching, "--name", "Outlining", *quick)
    student = ["--recipe", "detector-scenes", "--teacher", "outlining", "--set", f"network.layers={tiny.LAYERS}"]
    command("train", "detector", data, "--name", "Pupil", "--set=then={}", *student, *quick)

    pupil, half = find_model("pupil"), np.concatenate([plain(DECOY)[0, :, :32], plain(TUMOUR)[0, :, :16]], axis=1)
    tumour = load_second_look(pupil).probabilities(half)[0]
    assert tumour[:, 2].min() > tumour[:, :2].max() + 0.1
    assert "4 benign tiles" in pupil.card.data
    unseen = Patches(np.concatenate([plain(each, 8, seed=9) for each in (TUMOUR, DECOY)]), (np.arange(16) < 8) * 1)
    assert auroc(unseen.labels, run_silently(score_patches(pupil, unseen))["tumor"]) == 1


def test_one_command_trains_the_first_pass_then_the_second_look_then_its_exits(tmp_path, command):
    start = chain_detector(tmp_path, outlines=True, depth=2)
    (tmp_path / "tune.toml").write_text("mpp = 1\nschedule = { epochs = 2, batch = 8, learning_rate = 1e-3 }")
    (tmp_path / "exits.toml").write_text("mpp=1\nblocks=[1]\nscenes=32\nchecks=32\nsteps=5\nlost_share=0\nmargin=0")
    changes = ["mpp=1", "schedule.epochs=1", f"network.layers={tiny.LAYERS}"]
    changes += [f"then.fine_tune={tmp_path / 'tune.toml'}", f"then.exits={tmp_path / 'exits.toml'}"]
    options = ["--recipe", "detector-scenes", "--teacher", start.path, *(f"--set={each}" for each in changes)]
    command("train", "detector", colours(tmp_path / "data", 96), "--name", "All", "--runs", tmp_path / "runs", *options)

    (made,) = list_models("detector")[1:]
    assert (made.card.name, made.card.patch_px, list(made.card.second_look.exits.levels)) == ("All", 32, [1])
    assert made.card.second_look.weights_sha256 != start.card.second_look.weights_sha256
    assert load_second_look(made).probabilities(plain(TUMOUR, side=96)[0])[0].min() > 0.5


@pytest.mark.parametrize(
    ("options", "offset_um"),
    [
        ([], find_model("detector").card.outline_offset_um),
        (["--no-second-look"], 20),
        (["--set=card.outline_offset_um=7"], 7),
    ],
)
def test_a_second_look_that_outlines_keeps_its_outline_offset(tmp_path, command, options, offset_um):
    data = tiny.write_data_set(tmp_path / "data", count=4, side=96)
    gentle = ["--start-from", "detector", "--recipe", "detector-finish", "--set=schedule.epochs=0", *options]
    command("train", "detector", data, "--out", tmp_path / "own.json", "--runs", tmp_path / "runs", *gentle)
    assert find_model(tmp_path / "own.json").card.outline_offset_um == offset_um
