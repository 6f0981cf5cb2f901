from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pytest
import torch

from napari_histo_anomaly.findings import find
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.models.detector.classifier import Detector
from napari_histo_anomaly.models.second_look.network import Encoder
from napari_histo_anomaly.scan import Device, DeviceError, choose_device, empty_map, engine_for, scan_blocks, warm_up
from napari_histo_anomaly.scan.engines.torch_engine import TorchEngine
from napari_histo_anomaly.scan.engines.torch_looking import TorchLookEngine
from napari_histo_anomaly.slide import array_slide, open_slide
from tests.looking import DECOY, TUMOUR, chain_detector, painted
from tests.scanning import cpu, green_detector, node, node_file, scanned
from tests.slides import damage_tile, tissue

GPUS = [
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs an Apple GPU")),
]


def batching_cpu(threads=2):
    return replace(cpu(threads), batch_blocks=4)


def patch_forward(monkeypatch, wrapper):
    forward = Detector.forward
    monkeypatch.setattr(Detector, "forward", lambda self, pixels: wrapper(pixels, forward(self, pixels)))


@pytest.mark.parametrize("slide_mpp", [0.37, 0.65, 1.0, 1.5])
def test_batches_resized_by_torch_give_the_cpu_s_map(green, slide_mpp):
    slide = array_slide(node((300, 300, 100), width=700, height=600, margin=120, mpp=slide_mpp), slide_mpp)
    expected, batched = (scanned(slide, green, device=device, block_px=128) for device in (cpu(), batching_cpu()))
    np.testing.assert_array_equal(batched.state, expected.state)
    np.testing.assert_allclose(batched.channels, expected.channels, atol=2e-3)
    assert np.nanmax(expected.score()) > 0.5


def test_batches_mark_the_same_damage(green, tmp_path):
    with open_slide(damage_tile(node_file(tmp_path / "node.tif", mpp=0.7), col=2, row=1)) as slide:
        expected, batched = (scanned(slide, green, device=device, block_px=128) for device in (cpu(), batching_cpu()))
    assert expected.unreadable_mm2 > 0
    np.testing.assert_array_equal(batched.state, expected.state)


def test_running_out_of_memory_shrinks_the_batch(green, slide, monkeypatch):
    expected, sizes = scanned(slide, green), []
    warm_up([green], batching_cpu(threads=1))

    def room_for_one(pixels, channels):
        assert pixels.is_contiguous(memory_format=torch.channels_last)
        sizes.append(len(pixels))
        if len(pixels) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return channels

    patch_forward(monkeypatch, room_for_one)
    slide_map = scanned(slide, green, device=batching_cpu(threads=1), block_px=160)
    assert sizes == [4, 2] + [1] * 12
    np.testing.assert_allclose(slide_map.channels, expected.channels, atol=1e-5)


@pytest.mark.parametrize(
    ("message", "cause"), [("MPS backend out of memory", "too little free memory"), ("launch failure",) * 2]
)
def test_a_failing_gpu_gets_its_cause_and_a_way_out(green, slide, monkeypatch, message, cause):
    def fail(*_):
        raise RuntimeError(message)

    warm_up([green], batching_cpu())
    patch_forward(monkeypatch, fail)
    with pytest.raises(DeviceError, match=f"{cause}.*--device cpu"):
        scanned(slide, green, device=batching_cpu(), block_px=160)


def test_a_model_that_the_device_cannot_run_goes_to_the_cpu(green, caplog):
    device = Device("meta", "A GPU without kernels", "float16", 1, batch_blocks=4)
    assert warm_up([green], device).startswith("CPU, 1 core")
    assert 'cannot run "green", so the CPU does' in caplog.text


@pytest.mark.parametrize(("faulty_in", "runs_on"), [("half", "A GPU, float32"), ("all", "CPU, 2 cores")])
def test_a_gpu_that_gives_wrong_answers_is_not_trusted(slide, tmp_path, monkeypatch, faulty_in, runs_on):
    def mirrored(_, channels):
        return channels.flip(0, -1) if faulty_in == "all" or torch.is_autocast_enabled("cpu") else channels

    model, device = green_detector(tmp_path, faulty_in, stride_px=8), Device("cpu", "A GPU", "bfloat16", 2, 4)
    slide_map, expected = empty_map(slide, model), scanned(slide, model).score()
    patch_forward(monkeypatch, mirrored)
    *_, last = scan_blocks(slide, [slide_map], device)
    assert warm_up([model], device).startswith(runs_on)
    assert ["its answers differ" in each for each in last.notices] == [True] * (faulty_in == "all")
    np.testing.assert_allclose(slide_map.score(), expected, atol=0.03)


@pytest.mark.parametrize("name", ["detector", "anomaly", "quality", "immunostain", "quality-immunostain"])
def test_every_bundled_network_passes_its_trial_in_half_precision_and_would_fail_with_a_fault(name, monkeypatch):
    model, device = find_model(name), replace(batching_cpu(), precision="float16")
    engine, run = engine_for(model, device), TorchEngine.run
    assert engine.notice == "" and (engine.device.precision == "float16") == model.load().tolerates_half

    def in_the_wrong_order(self, rgb):
        return run(self, rgb)[:: -1 if self.device.is_batched else 1]

    monkeypatch.setattr(TorchEngine, "run", in_the_wrong_order)
    assert "answers differ" in engine_for(model, replace(device, title="A faulty GPU")).notice


@pytest.mark.parametrize("outlines", [False, True])
@pytest.mark.usefixtures("exporting_here")
def test_the_second_look_gives_the_same_map_in_batches_and_when_memory_runs_out(tmp_path, monkeypatch, outlines):
    places = product((100, 480, 860), (110, 530))
    spots = [(*place, 50, colour) for place, colour in zip(places, cycle((TUMOUR, DECOY)))]
    model, slide = chain_detector(tmp_path, outlines=outlines), array_slide(painted(*spots), 1.0)
    expected, forward, sizes = scanned(slide, model, device=cpu(fp32=True)), Encoder.forward, []
    warm_up([model], batching_cpu(1))

    def room_for_two(self, pixels):
        sizes.append(len(pixels))
        if len(pixels) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, pixels)

    monkeypatch.setattr(Encoder, "forward", room_for_two)
    np.testing.assert_allclose(scanned(slide, model, device=batching_cpu(1)).score(), expected.score(), atol=5e-3)
    assert max(sizes) > 2 and sizes[-1] <= 2


@pytest.mark.usefixtures("exporting_here")
def test_a_second_look_that_fails_its_trial_runs_on_the_cpu(tmp_path, monkeypatch):
    model, slide = chain_detector(tmp_path, "tried", outlines=True), array_slide(painted((300, 300, 80, TUMOUR)), 1.0)
    monkeypatch.setattr(
        TorchLookEngine, "logits", lambda self, patches: np.full((4, 2, 12, 12), self.device.is_batched)
    )
    *_, last = scan_blocks(slide, [slide_map := empty_map(slide, model)], batching_cpu())
    assert "cannot run the second look" in last.notices[0] and len(find(slide_map)) == 1


def test_the_stain_reader_gives_the_same_map_in_batches(small_demo):
    with open_slide(small_demo(3)) as slide:
        expected, batched = (scanned(slide, find_model("immunostain"), device=each) for each in (cpu(), batching_cpu()))
    assert [each.size_mm for each in find(batched)] == pytest.approx(
        [each.size_mm for each in find(expected)], abs=0.01
    )
    assert find(expected)


def test_an_overflow_in_half_precision_is_redone_in_float32(green, slide, monkeypatch):
    expected = scanned(slide, green, device=batching_cpu())
    warm_up([green], replace(batching_cpu(), precision="bfloat16"))
    patch_forward(
        monkeypatch, lambda _, channels: channels * torch.inf if torch.is_autocast_enabled("cpu") else channels
    )
    slide_map = scanned(slide, green, device=replace(batching_cpu(), precision="bfloat16"))
    np.testing.assert_array_equal(slide_map.channels, expected.channels)


@pytest.mark.parametrize(("setting", "threads"), [("3", 3), (" 1 ", 1), ("64", 12), ("", 8), ("0", 8), ("many", 8)])
def test_a_scan_takes_the_physical_cores_or_what_it_is_told_within_its_share(monkeypatch, setting, threads):
    monkeypatch.setattr("dask.system.CPU_COUNT", 12)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 16 if logical else 8)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert choose_device("CPU").threads == threads


def test_workers_on_one_machine_take_a_gpu_each(monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.scan.engines.devices.may_have_gpu", lambda: True)
    monkeypatch.setattr("napari_histo_anomaly.scan.engines.devices._computes", lambda _: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda name: f"card {name}")
    monkeypatch.setattr(torch.cuda, "get_device_capability", {"cuda:0": (8, 0), "cuda:1": (6, 1)}.get)
    chosen = [str(choose_device(gpu_slot=slot)) for slot in range(3)]
    assert chosen == ["card cuda:0, float16", "card cuda:1, float32", "card cuda:0, float16"]
    assert choose_device(fp32=True).precision == "float32"
    monkeypatch.setenv("HISTO_ANOMALY_FP32", "1")
    assert choose_device().precision == "float32"
    monkeypatch.setenv("HISTO_ANOMALY_DEVICE", "cpu")
    assert (choose_device().name, choose_device("cuda:1").name) == ("cpu", "cuda:1")


@pytest.mark.parametrize("name", ["gpu0", "cuda:99", "cuda:-1"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(DeviceError, match=name):
        choose_device(name)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("name", ["detector", "anomaly", "quality", "immunostain"])
@pytest.mark.parametrize(("fp32", "tolerance"), [(True, 0.002), (False, 0.01)])
def test_a_gpu_gives_the_cpu_s_map(gpu, name, fp32, tolerance):
    slide, model = array_slide(tissue(1500, 1100, 0.65), 0.65), find_model(name)
    on_gpu = scanned(slide, model, device=choose_device(gpu, fp32=fp32), block_px=256)
    assert on_gpu.complete and "CPU" not in warm_up([model], choose_device(gpu, fp32=fp32))
    assert np.abs(on_gpu.score() - scanned(slide, model, device=cpu(fp32=True)).score()).mean() < tolerance
