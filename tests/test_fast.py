"""The tuned path against the plain one, on outputs and gradients."""

import copy
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import finish, tiny
from hypothesis import given
from hypothesis import strategies as st

import apn_core as apn
from apn_core import layers
from apn_core.base import seeded
from apn_lab.cli import device_check
from apn_lab.speed import fast, kernel, linear
from apn_lab.system import devices
from benchmarks.plain import in_torch_names, plain_model

needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="the kernel needs a C++ compiler")


def error(found, wanted):
    return ((found.double() - wanted).norm() / wanted.norm().clamp(min=1e-3)).item()


@needs_compiler
@given(
    st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 20), st.integers(1, 60)),
    st.sampled_from([8, 16, 24, 32, 56]),
    st.booleans(),
    st.sampled_from([(torch.float32, 1e-4), (torch.bfloat16, 1e-2)]),
    st.sampled_from([1, 10]),
)
def test_the_kernel_computes_attention(sizes, width, shared_queries, precision, sharpness):
    (batch, heads, targets, sources), (dtype, tolerance) = sizes, precision
    torch.manual_seed(0)
    queries = (sharpness * torch.randn(1 if shared_queries else batch, targets, heads * width)).to(dtype)
    packed = torch.randn(batch, sources, 2 * heads * width).to(dtype)
    pulls = torch.randn(batch, targets, heads * width), torch.randn(batch, heads, targets, sources)

    def through(attend, *inputs):
        q, kv = (x.clone().requires_grad_() for x in inputs)
        outputs = attend(q, *kv.chunk(2, dim=2), heads)
        loss = sum((output * pull).sum() for output, pull in zip(outputs, pulls, strict=True))
        return *outputs, *torch.autograd.grad(loss, (q, kv))

    found, wanted = through(kernel.attend, queries, packed), through(layers.attend, queries.double(), packed.double())
    assert type(found[0].grad_fn).__name__ == "AttentionBackward"
    assert max(map(error, found, wanted)) < tolerance


@needs_compiler
@pytest.mark.parametrize("width", [4, 16])
def test_the_kernel_drops_the_weights_that_its_mask_says(width):
    dropout, pull = kernel.BankDropout(0.3), torch.randn(3, 5, 2 * width)
    inputs = [torch.randn(3, count, 2 * width, requires_grad=True) for count in (5, 11, 11)]
    with seeded(0):
        found = kernel.attend(*inputs, 2, dropout)[0]
    with seeded(0):
        mask = dropout.masks(torch.empty(3, 2, 5, 16))[..., :11]
    wanted = layers.attend(*inputs, 2, lambda weights: weights * mask)[0]
    assert type(found.grad_fn).__name__ == "AttentionBackward" and 0.2 < (mask == 0).float().mean() < 0.4
    found, wanted = ((y, *torch.autograd.grad((y * pull).sum(), inputs)) for y in (found, wanted))
    assert max(map(error, found, wanted)) < 1e-4


def test_the_original_recipes_layer_is_torchs_post_norm_layer(images):
    model = apn.APN(apn.original_config(dim=32, layers=(28, 10), by_head=False)).eval()
    wanted = plain_model(model).eval()(images)
    for found in (model(images), fast.tuned(model)(images)):
        torch.testing.assert_close(found.reconstruction, wanted.reconstruction, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(found.attention, wanted.attention, atol=1e-4, rtol=1e-4)


@needs_compiler
@pytest.mark.parametrize("dtype", kernel.TYPES)
def test_the_kernel_does_not_hide_nan(dtype):
    tokens = torch.ones(2, 5, 8, dtype=dtype)
    queries = tokens.clone()
    queries[1, 2, 3] = torch.nan
    mixed, _ = kernel.attend(queries.requires_grad_(), tokens, tokens, 1)
    assert type(mixed.grad_fn).__name__ == "AttentionBackward"
    assert mixed.isnan().any(dim=2).nonzero().tolist() == [[1, 2]]


def test_without_a_compiler_attention_runs_in_torch(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    monkeypatch.setenv("APN_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel, "library", kernel.library.__wrapped__)
    tokens = torch.randn(2, 5, 16)
    with pytest.warns(UserWarning, match="no working C.. compiler"):
        found = kernel.attend(tokens, tokens, tokens, 2)
    torch.testing.assert_close(found, layers.attend(tokens, tokens, tokens, 2), rtol=0, atol=0)


def step(model, images, bfloat16=False):
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        parse = model(images)
        sum(apn.training_losses(parse, images.to(model.embedding), model.config).values()).backward()
    outputs = [parse.reconstruction, parse.top, *parse.attention, *parse.attention_down]
    return outputs, {name: parameter.grad for name, parameter in model.named_parameters()}


@pytest.mark.parametrize(
    ("settings", "instructions", "bfloat16"),
    [
        ({"dim": 32, "layers": (28, 10)}, None, False),
        ({"dim": 32, "shared_weights": False, "leaky": True}, None, False),
        ({"dim": 128}, None, False),
        ({"dim": 128}, "AVX2", False),  # products go through NumPy
        ({"dim": 128}, None, True),
    ],
)
def test_the_tuned_model_is_the_plain_model(images, monkeypatch, settings, instructions, bfloat16):
    model = apn.APN(apn.Config(constraints="all", **settings))
    wanted, wanted_gradients = step(plain_model(model).double(), images)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 1)
        if instructions:
            patch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
        fast.tuned(model)
    assert model.translations[0].cross_attention.attend is kernel.attend
    assert not instructions or type(model.translations[0].cross_attention.out) is linear.NumpyLinear
    found, gradients = step(model, images, bfloat16)
    gradients = in_torch_names(gradients)
    assert gradients.keys() == wanted_gradients.keys()
    assert max(map(error, found, wanted)) < (0.05 if bfloat16 else 1e-4)
    assert max(error(gradients[name], wanted_gradients[name]) for name in gradients) < (0.15 if bfloat16 else 5e-3)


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
    assert devices.worker_devices(workers) == expected


@pytest.mark.skipif(torch.cuda.is_available(), reason="it claims a GPU that cannot compute")
def test_a_gpu_that_cannot_compute_is_passed_over_unless_it_was_asked_for(monkeypatch):
    monkeypatch.delenv("APN_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(UserWarning, match="cannot use it.*so the CPU is used"):
        assert devices.best_device().type == "cpu"
    monkeypatch.setenv("APN_DEVICE", "cuda")
    with pytest.raises(ValueError, match="cannot use it"):
        devices.best_device()


def test_everything_works_on_a_second_device():
    status, output = finish([sys.executable, Path(__file__).with_name("second_device.py")])
    assert status == 0 and output.endswith("Passed.\n"), output


@pytest.mark.parametrize(("name", "value"), [("APN_DEVICE", "tpu"), ("APN_DEVICE", "cuda:99"), ("APN_PRECISION", "8")])
def test_a_bad_hardware_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        fast.precision(tiny(), devices.best_device())
