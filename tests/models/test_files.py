import json
import shutil
import subprocess
import sys

import pytest
import torch

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models import ModelFile, find_model, list_models, save_model, user_model_path
from napari_histo_anomaly.scan.engines.engine import engine_for
from tests.scanning import cpu


@pytest.fixture
def card_path(tmp_path):
    source = find_model("detector").path
    for suffix in (".json", ".safetensors"):
        shutil.copy(source.with_suffix(suffix), tmp_path / f"modèle{suffix}")
    return tmp_path / "modèle.json"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


def change_layers(path, change):
    network = json.loads(path.read_bytes())["network"]
    edit(path, network=network | {"layers": change(network["layers"])})


def test_the_default_leads_each_list_and_the_users_models_follow():
    bundled = find_model("anomaly")
    save_model(bundled.card.model_copy(update={"name": "Aa"}), bundled.load_trainable(), user_model_path("Aa"))
    user_model_path("broken").write_text("{")
    assert [model.card.name for model in list_models("anomaly")] == ["anomaly", "anomaly-pixels", "Aa"]
    assert find_model("aA").identity != bundled.identity


def test_all_bundled_weights_stay_small():
    assert sum(path.stat().st_size for path in find_model("detector").path.parent.iterdir()) < 35e6


def test_a_model_is_the_same_by_either_file_and_after_an_editor_resaves_its_card(card_path):
    card_path.write_bytes(b"\xef\xbb\xbf" + card_path.read_bytes().replace(b"\n", b"\r\n"))
    assert find_model(card_path.with_suffix(".safetensors")).identity == find_model("detector").identity
    edit(card_path, threshold=0.123)
    assert find_model(card_path).identity != find_model("detector").identity


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "damaged or not a model card"),
        (lambda path: path.write_bytes(b"\xff\x00" * 50), "damaged or not a model card"),
        (lambda path: path.write_bytes(b"[" * 100_000), "damaged or not a model card"),
        (lambda path: path.write_bytes(b" " * 2_000_000), "larger than"),
        (lambda path: path.write_text('{"architecture": "resnet18"}'), "not a model card"),
        (lambda path: edit(path, format_version=4, novelty=1), "newer release"),
        (lambda path: edit(path, scores=["variance"]), "scores cannot be derived"),
        (lambda path: edit(path, stride_px=32), "stride"),
        (lambda path: edit(path, network={"kind": "transformer"}), "transformer"),
        (lambda path: edit(path, network={"kind": "detector", "layers": [["full", 10**9, 3, 1]]}), "does not describe"),
        (lambda path: change_layers(path, lambda layers: [*layers[:-1], ["separable", 96, 3, 1]]), "not those of"),
        (lambda path: change_layers(path, lambda layers: [*layers, ["full", 192, 1, 1]]), "not those of"),
        (lambda path: path.with_suffix(".safetensors").unlink(), "side by side"),
        (lambda path: path.with_suffix(".safetensors").write_bytes(b"half"), "damaged"),
    ],
)
@pytest.mark.parametrize("load", [ModelFile.load, lambda model: engine_for(model, cpu())], ids=["torch", "scan"])
def test_a_damaged_or_foreign_model_is_refused_by_name(card_path, damage, cause, load):
    damage(card_path)
    with pytest.raises(ModelError, match=cause) as refusal:
        load(find_model(card_path))
    assert "modèle" in str(refusal.value)


def test_a_pickle_or_the_wrong_kind_of_model_is_refused(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(ModelError, match="not a model of ours"):
        find_model(tmp_path / "model.pt")
    with pytest.raises(ModelError, match="no detector model"):
        find_model("anomaly", "detector")


@pytest.mark.parametrize("name", ["", "../up", "a/b", "a:b", "CON", "dot.", "x.json", "Detector", "x" * 81])
def test_a_name_that_is_taken_or_unfit_for_a_file_is_refused(name):
    with pytest.raises(ModelError):
        user_model_path(name)


def test_a_name_may_have_a_comma():
    assert user_model_path("ours, looking twice").name == "ours, looking twice.json"


def test_reading_cards_needs_no_torch():
    code = "import sys, napari_histo_anomaly.models as m; m.list_models('anomaly'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "False"
