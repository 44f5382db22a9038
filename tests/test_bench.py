import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import pandas as pd
import pytest
import torch
from helpers import tiny_run

import apn_core as apn
from apn_lab.system import paths
from benchmarks import __main__ as speed
from benchmarks import gpu, grammar, page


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
def test_the_gpu_benchmark_trains_each_model_that_it_has_recorded(name):
    recorded = json.loads((paths.RESULTS / "gpu_speed.json").read_bytes())["rates"]
    assert gpu.alone(name, gpu.TINY, start=0)["rate"] > 0
    assert all(name in row for row in recorded)


def test_the_gpu_benchmark_fills_its_table_for_every_path(monkeypatch):
    def pool_of(workers, device, mode):
        monkeypatch.setenv("APN_FAST", mode)
        return ThreadPoolExecutor(1)

    monkeypatch.setattr(gpu, "pool_of", pool_of)
    monkeypatch.setattr(gpu, "SEEDS", (0,))
    monkeypatch.setattr(gpu, "gc", Mock())
    monkeypatch.setattr(gpu.launch, "tuned", lambda job: job())
    record = gpu.measure(replace(gpu.TINY, models=()), workers=1)
    table = pd.DataFrame(record["paths"])
    assert list(table) == ["off", "stack", "streams"]
    assert not table.isna().any(axis=None)
    assert not table.map(lambda cell: "failed" in cell).any(axis=None)
    differences = table.loc["dim 8: weights' difference from plain"][1:]
    assert all(float(cell.rstrip("%")) < 1 for cell in differences)
    assert "| both tables, projected minutes |" in page.fast_path(record | {"cuda": "none"})


def test_the_page_of_speed_has_the_tables_that_the_records_give():
    text = page.PAGE.read_text("utf-8")
    assert page.rewritten(text) == text, "run: python -m benchmarks.page"
    assert page.rewritten(text.replace(" | 42,000 | ", " | 1 | ")) == text
    with pytest.raises(ValueError, match="must mark each"):
        page.rewritten(text.replace("<!-- usage -->", ""))


def likelihoods_and_gradients(chart, scores):
    likelihoods = chart(*scores)
    return likelihoods, torch.autograd.grad(likelihoods.sum(), scores)


def small_scores(dtype):
    model = apn.Grammar(apn.grammar_config(members=2, inner=3, leaves=4, vocabulary=9)).to(dtype)
    batch = torch.arange(18).view(3, 6) % 9
    return [part.detach().requires_grad_() for part in model.scores(batch)]


def test_the_plain_chart_gives_our_likelihoods_and_gradients():
    scores = small_scores(torch.float64)
    ours = likelihoods_and_gradients(grammar.by_chart, scores)
    plain = likelihoods_and_gradients(grammar.plain, scores)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["ours", "chart.py"])
def test_the_timed_charts_give_the_same_mean_and_gradients(name):
    scores = small_scores(torch.float32)  # the compiled chart takes no other type
    ours = likelihoods_and_gradients(grammar.PASSES[name], scores)
    plain = likelihoods_and_gradients(grammar.PASSES["plain"], scores)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-6)
