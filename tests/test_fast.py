"""The model against torch's own layers, on outputs and gradients; and the choice of hardware."""

import copy
import ctypes
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import finish, tiny

import apn_core as apn
from apn_lab.cli import device_check
from apn_lab.system import devices
from benchmarks.plain import in_torch_names, plain_model


def error(found, wanted):
    return ((found.double() - wanted).norm() / wanted.norm().clamp(min=1e-3)).item()


def test_the_original_recipes_layer_is_torchs_post_norm_layer(images):
    model = apn.APN(apn.original_config(dim=32, layers=(28, 10), by_head=False)).eval()
    found = model(images)
    wanted = plain_model(model).eval()(images)
    torch.testing.assert_close(found.reconstruction, wanted.reconstruction, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(found.attention, wanted.attention, atol=1e-4, rtol=1e-4)


def step(model, images, bfloat16=False):
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        parse = model(images)
        losses = apn.training_losses(parse, images.to(model.embedding), model.config)
        sum(losses.values()).backward()
    outputs = [parse.reconstruction, parse.top, *parse.attention, *parse.attention_down]
    return outputs, {name: parameter.grad for name, parameter in model.named_parameters()}


@pytest.mark.parametrize(
    ("settings", "bfloat16"),
    [
        ({"dim": 32, "layers": (28, 10)}, False),
        ({"dim": 32, "shared_weights": False, "leaky": True}, False),
        ({"dim": 128}, False),
        ({"dim": 128}, True),
    ],
)
def test_the_model_is_the_plain_model(images, settings, bfloat16):
    model = apn.APN(apn.Config(constraints="all", **settings))
    wanted, wanted_gradients = step(plain_model(model).double(), images)
    found, gradients = step(model, images, bfloat16)
    gradients = in_torch_names(gradients)
    assert gradients.keys() == wanted_gradients.keys()
    assert max(map(error, found, wanted)) < (0.05 if bfloat16 else 1e-4)
    assert max(error(gradients[name], wanted_gradients[name]) for name in gradients) < (
        0.15 if bfloat16 else 5e-3
    )


def test_the_device_check_sees_a_wrong_device(images):
    model = apn.APN(tiny(constraints="all"))
    reference = copy.deepcopy(model).double()
    assert max(device_check.compare(model, reference, images).values()) < device_check.TOLERANCE
    model.embedding.register_hook(lambda gradient: 0.9 * gradient)
    errors = device_check.compare(model, reference, images)
    assert [name for name in errors if errors[name] > device_check.TOLERANCE] == ["gradients"]


@pytest.mark.parametrize(
    ("gpus", "mps", "workers", "expected"),
    [
        (3, False, None, ["cuda:0", "cuda:1", "cuda:2"]),
        (2, False, None, ["cuda:0", "cuda:1"] * 2),
        (2, False, 3, ["cuda:0", "cuda:1", "cuda:0"]),
        (0, True, None, ["mps"]),
        (0, False, None, ["cpu"] * 5),
        (0, False, 2, ["cpu"] * 2),
    ],
)
def test_workers_are_spread_over_the_hardware(monkeypatch, gpus, mps, workers, expected):
    monkeypatch.delenv("APN_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "cores", lambda: 5)
    monkeypatch.setattr(devices, "fault", lambda device: "")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (80 << 30, 80 << 30))
    assert devices.worker_devices(workers) == expected


@pytest.mark.parametrize(
    ("cores", "free", "expected"), [(16, 80, 8), (1, 80, 1), (16, 15, 3), (16, 2, 1)]
)
def test_a_gpu_gets_the_workers_that_its_free_gigabytes_and_the_cores_allow(
    monkeypatch, cores, free, expected
):
    monkeypatch.setattr(devices, "best_device", lambda: torch.device("cuda:1"))
    monkeypatch.setattr(devices, "cores", lambda: cores)
    monkeypatch.setattr(devices, "fault", lambda device: "")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (free << 30, 80 << 30))
    assert devices.worker_devices() == ["cuda:1"] * expected


@pytest.mark.skipif(torch.cuda.is_available(), reason="it claims a GPU that cannot compute")
def test_a_gpu_that_cannot_compute_is_passed_over_unless_it_was_asked_for(monkeypatch):
    monkeypatch.delenv("APN_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(UserWarning, match="cannot use it.*so the CPU is used"):
        assert devices.best_device().type == "cpu"
    monkeypatch.setenv("APN_DEVICE", "cuda")
    with pytest.raises(ValueError, match="cannot use it"):
        devices.best_device()


@pytest.mark.parametrize(
    ("driver", "remedy"),
    [(12, "-m pip install .*/whl/cu126$"), (11, "Update the driver$"), (13, None), (0, None)],
)
def test_a_driver_that_is_too_old_for_torch_is_named_with_its_remedy(monkeypatch, driver, remedy):
    monkeypatch.delenv("APN_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(devices, "driver_cuda", lambda: driver)
    if remedy is None:
        with warnings.catch_warnings(action="error"):
            assert devices.best_device().type == "cpu"
        return
    with pytest.warns(UserWarning, match=f"runs CUDA {driver}, .* needs CUDA 13.*{remedy}"):
        assert devices.best_device().type == "cpu"
    monkeypatch.setenv("APN_DEVICE", "cuda")
    with pytest.raises(ValueError, match=remedy):
        devices.best_device()


def test_the_drivers_version_is_read_as_nvidia_writes_it(monkeypatch):
    def write_12_4(version):
        ctypes.cast(version, ctypes.POINTER(ctypes.c_int))[0] = 12040

    monkeypatch.setattr(ctypes, "CDLL", lambda name: SimpleNamespace(cuDriverGetVersion=write_12_4))
    assert devices.driver_cuda() == 12


def test_everything_works_on_a_second_device():
    status, output = finish([sys.executable, Path(__file__).with_name("second_device.py")])
    assert status == 0 and output.endswith("Passed.\n"), output


def test_of_the_wide_recipes_only_the_tuned_one_trains_in_bfloat16(monkeypatch):
    monkeypatch.delenv("APN_PRECISION", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    configs = apn.Config(dim=64), apn.Config(dim=32), apn.original_config(dim=64)
    assert [devices.precision(config, torch.device("cpu")) for config in configs] == [
        "bfloat16",
        "float32",
        "float32",
    ]


@pytest.mark.parametrize(
    ("name", "value"), [("APN_DEVICE", "tpu"), ("APN_DEVICE", "cuda:99"), ("APN_PRECISION", "8")]
)
def test_a_bad_hardware_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        devices.precision(tiny(), devices.best_device())
