import json

import pytest
import torch
from helpers import tiny_run

import apn_core as apn
from apn_lab.system import paths
from benchmarks import __main__ as speed
from benchmarks import gpu, grammar


@pytest.mark.slow
def test_both_sides_run_and_learn_alike(monkeypatch):
    monkeypatch.setattr(speed.devices, "cores", lambda: 1)
    row, recorded = (
        speed.measure(tiny_run(train=1024)),
        json.loads((paths.RESULTS / "bench.json").read_bytes()),
    )
    assert row["ours"]["loss"] == pytest.approx(row["plain"]["loss"], rel=0.05)
    assert (
        row.keys() == recorded["rows"][0].keys()
        and row["ours"].keys() == recorded["rows"][0]["ours"].keys()
    )


@pytest.mark.parametrize("name", gpu.MODELS)
def test_the_gpu_benchmark_trains_each_model_that_it_has_recorded(monkeypatch, name):
    monkeypatch.setattr(gpu, "SECONDS", 0.05)
    recorded = json.loads((paths.RESULTS / "gpu_speed.json").read_bytes())["rates"]
    assert gpu.rate(name, start=0) > 0 and all(name in row for row in recorded)


@pytest.mark.parametrize("name", ["plain", "torch-struct"])
def test_the_other_charts_give_our_likelihoods_and_gradients(name):
    pytest.importorskip("torch" if name == "plain" else "torch_struct")
    model = apn.Grammar(apn.grammar_config(members=2, inner=3, leaves=4, vocabulary=9)).double()
    scores = [
        part.detach().requires_grad_() for part in model.scores(torch.arange(18).view(3, 6) % 9)
    ]
    results = (grammar.PASSES[chart](*scores).double() for chart in ("ours", name))
    ours, theirs = ((result, *torch.autograd.grad(result.sum(), scores)) for result in results)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-6)
