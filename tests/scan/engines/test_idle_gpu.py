import re
import subprocess

import pytest
import torch

from napari_histo_anomaly.scan import idle_gpu_advice
from napari_histo_anomaly.scan.engines import idle_gpu
from napari_histo_anomaly.scan.engines.hardware import is_torch_built_for_cuda, may_have_gpu


@pytest.fixture
def with_card(monkeypatch):
    """Torch finds no GPU, while NVIDIA's own tool gives this answer."""

    def pretend(answer, built_for=None):
        monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, answer))
        monkeypatch.setattr(idle_gpu, "is_torch_built_for_cuda", lambda: bool(built_for))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(idle_gpu, "_nvidia_card", idle_gpu._nvidia_card.__wrapped__)
    for name in ("HISTO_ANOMALY_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    return pretend


@pytest.mark.parametrize(
    ("answer", "built_for", "advice"),
    [
        ("NVIDIA RTX A2000, 8.6\n", None, "RTX A2000 lies idle.* without CUDA.* pip install .*/cu126$"),
        ("NVIDIA GeForce RTX 5070, 12.0\n", None, "/cu130$"),
        ("NVIDIA GeForce GTX 1080, 6.1\n", "13.0", "does not suit this card.*/cu126$"),
        ("Quadro K2000, 3.0\n", "13.0", "too old for torch"),
        ("No devices were found\n", None, "^$"),
    ],
)
def test_an_idle_card_is_named_with_the_command_that_mends_it(with_card, answer, built_for, advice):
    with_card(answer, built_for)
    assert re.search(advice, idle_gpu_advice())


def test_torch_s_build_is_read_rightly_without_importing_it():
    assert is_torch_built_for_cuda() == bool(torch.version.cuda)
    assert may_have_gpu() or not (torch.cuda.is_available() or torch.backends.mps.is_available())


def test_a_user_who_chose_the_cpu_is_left_alone(with_card):
    with_card("NVIDIA RTX A2000, 8.6\n")
    assert idle_gpu_advice("CPU") == ""
