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


def likelihoods_and_gradients(chart, scores):
    likelihoods = chart(*scores)
    return likelihoods, torch.autograd.grad(likelihoods.sum(), scores)


def test_the_plain_chart_gives_our_likelihoods_and_gradients():
    model = apn.Grammar(apn.grammar_config(members=2, inner=3, leaves=4, vocabulary=9)).double()
    batch = torch.arange(18).view(3, 6) % 9
    scores = [part.detach().requires_grad_() for part in model.scores(batch)]
    ours = likelihoods_and_gradients(grammar.ours, scores)
    plain = likelihoods_and_gradients(grammar.plain, scores)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-6)
