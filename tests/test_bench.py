import pytest
import torch
from helpers import tiny_run

import apn_core as apn
from benchmarks import grammar, speed


def test_the_table_gives_both_ratios_and_replaces_only_itself():
    plain = {"seconds": 30, "rate": 100, "loss": 0.5, "probe": 90, "megabytes": 900, "precision": "float32"}
    row = {"size": "any", "images": 1000, "plain": plain, "ours": plain | {"seconds": 10, "rate": 450}}
    record = {"device": "CPU", "cores": 2, "torch": "2", "rows": [row]}
    page = speed.with_report(f"above\n{speed.START}stale\n{speed.END}below\n", record)
    assert "30 → 10 (3.0×)" in page and "100 → 450 (4.5×)" in page and "stale" not in page
    assert page.startswith("above") and page.endswith("below\n") and speed.with_report(page, record) == page


@pytest.mark.slow
def test_both_sides_run_and_learn_alike(monkeypatch):
    monkeypatch.setattr(speed.devices, "cores", lambda: 1)
    (row,) = speed.measure((tiny_run(train=1024),))["rows"]
    assert row["ours"]["loss"] == pytest.approx(row["plain"]["loss"], rel=0.05)
    assert "×" in speed.table_row(**row)["seconds a run"]


@pytest.mark.parametrize("name", ["plain", "torch-struct"])
def test_the_other_charts_give_our_likelihoods_and_gradients(name):
    pytest.importorskip("torch" if name == "plain" else "torch_struct")
    model = apn.Grammar(apn.grammar_config(members=2, inner=3, leaves=4, vocabulary=9)).double()
    scores = [part.detach().requires_grad_() for part in model.scores(torch.arange(18).view(3, 6) % 9)]
    results = (grammar.PASSES[chart](*scores).double() for chart in ("ours", name))
    ours, theirs = ((result, *torch.autograd.grad(result.sum(), scores)) for result in results)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-6)
