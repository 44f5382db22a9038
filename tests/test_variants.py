"""A researcher's own routing, class, loss and images: in sweeps, in `fit` and beside the thesis."""

import json
import os
import pickle
import sys
import threading
from dataclasses import replace
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import finish, store_in, tiny, tiny_tree
from torch import nn

import apn_core as apn
from apn_lab.runs.run import Run
from apn_lab.runs.store import read_record
from apn_lab.sweep import sweep
from apn_lab.system import paths
from apn_lab.train import reporting

CONFIG = tiny(epochs=1)
DATA = apn.Data(64, 32)
QUIET = {"say": lambda text: None}

SOURCE = """
import dataclasses, functools, torch, apn_core as apn
HEAT = 2.0
SHIFT = torch.ones(1)

@functools.cache
def heat():
    return HEAT

@dataclasses.dataclass
class Options:
    power: int = 2

@torch.enable_grad()
def routing(scores, axis=-1):
    assert "up" in {"up", "down", "across"}
    return torch.softmax(scores / heat(), axis)

def loss(parse, images):
    return (parse.top - SHIFT).pow(Options().power).mean()

class Mine(apn.APN):
    gain = 3

    def up(self, images, detail=False):
        return super().up(self.gain * images, detail)

config = apn.Config(dim=16, heads=2, layers=(6, 4), patch=7, epochs=1)
run = apn.Run(config, apn.Data(64, 32), routing=routing, model_class=Mine, extra_loss=loss)
"""


def cell(source):
    """What a notebook holds after it has run `source`."""
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope


def heated(scores, heat):
    return (scores / heat).softmax(dim=-1)


def small_top(parse, images):
    return parse.top.square().mean()


class Gained(apn.APN):
    def __init__(self, config, routing=None):
        super().__init__(config, routing)
        self.gain = nn.Parameter(1 + torch.rand(()))

    def up(self, images, detail=False):
        return super().up(self.gain * images, detail)


def bars(number=60):
    """Colour images with a row or a column lit, and which it is."""
    pixels = np.random.RandomState(0).randint(40, size=(number, 3, 8, 8), dtype=np.uint8)
    pixels[0::2, :, 3] = 255
    pixels[1::2, :, :, 3] = 255
    return pixels, np.array(["row", "column"] * (number // 2))


@pytest.mark.parametrize(
    "edit",
    [
        ("scores / heat()", "scores * heat()"),
        ("HEAT = 2.0", "HEAT = 3.0"),
        ("axis=-1", "axis=-2"),
        ("torch.softmax", "torch.log_softmax"),
        ("ones(1)", "zeros(1)"),
        ("int = 2", "int = 4"),
        ("gain = 3", "gain = 4"),
        ("self.gain * images", "self.gain + images"),
    ],
)
def test_a_key_follows_the_code_and_every_value_that_it_reads(edit):
    assert cell(SOURCE.replace(*edit))["run"].key != cell(SOURCE)["run"].key


def test_a_key_follows_closures_partials_and_objects():
    def keys():
        routings = []
        for heat in (1, 2):
            routings.append(partial(heated, heat=heat))
            routings.append((lambda kept: lambda scores: heated(scores, kept))(heat))
            routings.append(nn.Softmax(dim=-heat))
            routings.append(torch.vmap(nn.functional.softmax, in_dims=heat))
        return [Run(CONFIG, routing=routing).key for routing in routings]

    assert len(set(keys())) == 8 and keys() == keys()


def test_a_class_counts_by_its_code_whatever_module_it_claims():
    def run_with(factor):
        scope = {}  # here a class takes "builtins" for its module
        source = f"""
import torch
class Scaled(torch.autograd.Function):
    forward = staticmethod(lambda context, scores: {factor} * scores)
    backward = staticmethod(lambda context, gradient: {factor} * gradient)
"""
        exec(source, scope)
        return Run(CONFIG, routing=scope["Scaled"].apply)

    assert run_with(2) == run_with(2) != run_with(3)
    scores = torch.ones((), requires_grad=True)
    pickle.loads(pickle.dumps(run_with(2))).variant.code()["routing"](scores).backward()
    assert scores.grad == 2


def test_a_new_process_finds_the_run_that_a_worker_made_of_a_notebooks_code(tmp_path, images):
    scope = cell(SOURCE)
    run = scope["run"]
    store = store_in(tmp_path)
    assert sweep([run], store, workers=1, **QUIET).trained == [run.key]
    assert sweep([cell(SOURCE)["run"]], store, **QUIET).reused == [run.key]
    model = store.model(run)
    assert type(model) is scope["Mine"] and model.routing is scope["routing"]
    here, _ = apn.train(
        scope["Mine"](CONFIG, scope["routing"]), *DATA.load(), extra_loss=scope["loss"]
    )
    torch.testing.assert_close(model(images).top, here.cpu()(images).top, atol=1e-3, rtol=0)

    script = tmp_path / "script.py"
    script.write_text(f"# Other lines, in another file\n\n{SOURCE}\nprint(run.key)")
    variables = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(paths.ROOT)}
    assert finish([sys.executable, script], env=variables) == (0, run.key + "\n")

    recorded = Run.from_dict(read_record(store.record_path(run)))
    assert recorded == run and store.record(recorded)["variant"]["model_class"]["name"] == "Mine"
    assert sweep([recorded], store, **QUIET).reused == [run.key]
    with pytest.raises(ValueError, match="holds no code.*routing=routing"):
        store.model(recorded)


def test_a_run_keeps_the_values_that_its_code_read_when_it_was_made(images):
    scope = cell(SOURCE.replace("self.gain", "HEAT"))
    before = scope["Mine"](CONFIG)(images).top
    run = Run(CONFIG, model_class=scope["Mine"])
    scope["HEAT"] = 5.0
    assert run.changed(seed=0).key == run.key
    assert run.variant.network(CONFIG)(images).top.equal(before)
    assert not scope["Mine"](CONFIG)(images).top.equal(before)  # the user's class is left alone


def test_a_users_module_travels_with_the_run_and_counts_in_its_key(tmp_path, monkeypatch):
    (tmp_path / "my_heat.py").write_text("HEAT = 2\ndef cool(scores): return scores / HEAT")
    monkeypatch.syspath_prepend(tmp_path)
    scope = cell("import my_heat\ndef routing(scores): return my_heat.cool(scores)")
    run = Run(CONFIG, routing=scope["routing"])
    scope["my_heat"].HEAT = 4
    assert Run(CONFIG, routing=scope["routing"]).key != run.key
    del sys.modules["my_heat"]
    (tmp_path / "my_heat.py").unlink()
    assert pickle.loads(pickle.dumps(run)).variant.code()["routing"](8) == 4


def test_a_twin_has_the_same_network_and_start_but_no_loss(tmp_path):
    routing = partial(heated, heat=2)
    run = Run(CONFIG, routing=routing, model_class=Gained, extra_loss=small_top)
    assert run.twin == Run(tiny(epochs=0), routing=routing, model_class=Gained)
    assert Run(CONFIG, extra_loss=small_top).controls == Run(CONFIG).controls
    twin = store_in(tmp_path).model(run.twin)
    assert twin.routing.keywords == {"heat": 2} and twin.gain == run.variant.network(CONFIG).gain


def test_the_original_recipe_and_its_controls_get_one_probe():
    config = apn.original_config(batch_size=64)
    run = Run(config, extra_loss=small_top)
    probes = {(each.study, each.config.batch_size) for each in (run, *run.controls)}
    assert probes == {("original", 64)}
    assert Run(config).study == ""  # on which the keys of plain runs depend


def test_variants_stand_beside_their_controls_and_the_thesis(tmp_path, no_processes):
    config = apn.original_config(dim=32, layers=(28, 10), patch=14, epochs=1)
    plain = Run(config, DATA)
    mine = Run(config, DATA, extra_loss=small_top)
    store = store_in(tmp_path)
    table = apn.compare([plain, mine, mine.changed(seed=1)], store, **QUIET)
    assert list(table.n) == [1, 2, 1, 2] and set(table.probe) == {"original"}
    assert table.name[1] == "original, extra_loss=small_top, patch=(14, 14)"

    seeds = [(each, *each.controls) for each in (mine, mine.changed(seed=1))]
    for number, row, score in (("1", 1, "attention_mlp"), ("2", 3, "top_mlp")):
        columns = {"mean": score, "untrained_mean": score, "pixels_mean": "pixels_mlp"}
        for runs, (column, name) in zip(zip(*seeds, strict=True), columns.items(), strict=True):
            scores = [store.record(each)["scores"][name] for each in runs]
            assert table[column][row] == pytest.approx(np.mean(scores))
        shipped = pd.read_csv(paths.RESULTS / "tables" / f"table_6_{number}.csv").iloc[0]
        assert table.published_mean[row] == shipped.published_mean
        assert table.stored_mean[row] == pytest.approx(shipped["mean"], abs=1e-3)


def test_own_images_are_trained_and_scored_as_fit_does_it(tmp_path, no_processes):
    pixels, labels = bars()
    labels[:4] = ""
    images = apn.read_images((pixels, labels), **QUIET)
    config = apn.Config(dim=32, layers=(28, 10), patch=4, epochs=1)
    code = {"routing": partial(heated, heat=2), "model_class": Gained, "extra_loss": small_top}
    run = Run(config, images, **code)
    table = apn.compare({"mine": run}, tmp_path, **QUIET)
    assert list(table.name) == ["mine", "mine"] and list(table.pixels_mean) == [100, 100]
    assert table[["published_mean", "stored_mean"]].isna().all(axis=None)

    fit = apn.fit(images, config, runs=tmp_path, **code, **QUIET)
    record = read_record(tmp_path / "runs" / f"{run.key}.json")
    twin = json.loads((tmp_path / "runs" / f"{run.twin.key}.json").read_text())
    assert type(fit.model) is Gained and fit.curves[0]["extra"] > 0
    assert fit.errors["mse"] == pytest.approx(record["scores"]["mse"])
    assert fit.errors["untrained_mse"] == pytest.approx(twin["scores"]["mse"])
    assert Run.from_dict(record) == run == Run(config, (pixels, labels), **code)

    assert Run(config, (pixels, np.roll(labels, 1)), **code).key != run.key
    pixels[0, 0, 0, 0] += 1
    assert Run(run.config, (pixels, labels), **code).key != run.key
    with pytest.raises(ValueError, match="from other data or settings"):
        other = code | {"routing": partial(heated, heat=3)}
        apn.fit(images, config, output=fit.folder, **other, **QUIET)


def test_a_size_that_the_thesis_lacks_has_no_published_cell(tmp_path, no_processes):
    runs = [Run(CONFIG, DATA), Run(tiny_tree(epochs=1), DATA, extra_loss=small_top)]
    table = apn.compare(runs, tmp_path, **QUIET)
    assert list(table.features) == ["attention", "top", "top"]
    assert table.published_mean.isna().all() and table.pixels_mean.notna().all()


def test_what_cannot_be_used_is_refused(tmp_path):
    grammar = apn.grammar_config()
    lock = threading.Lock()
    refusals = [
        ("grammar takes no routing", lambda: Run(grammar, routing=heated)),
        ("grammar takes no extra_loss", lambda: apn.fit(["a b"], grammar, extra_loss=small_top)),
        ("subclass of Grammar", lambda: Run(grammar, model_class=Gained)),
        ("only its study's data", lambda: Run(grammar, bars())),
        ("subclass of APN", lambda: Run(CONFIG, model_class=Gained(CONFIG))),
        ("called as Gained", lambda: Run(CONFIG, model_class=partial(Gained, width=2))),
        ("cannot be copied", lambda: Run(CONFIG, routing=lambda scores: lock)),
        ("leave keep_as out", lambda: Run(CONFIG, keep_as="mine", routing=heated)),
        ("need labels", lambda: Run(apn.Config(), bars()[0])),
        ("shape", lambda: replace(Run(apn.Config(), bars()), config=CONFIG)),
        ("no probes", lambda: apn.compare([Run(grammar)], tmp_path)),
        ("is a control", lambda: apn.compare([Run(CONFIG).twin], tmp_path)),
        ("list of Run", lambda: apn.compare([CONFIG], tmp_path)),
        ("no runs", lambda: apn.compare([], tmp_path)),
    ]
    for cause, call in refusals:
        with pytest.raises(ValueError, match=cause):
            call()


def test_fit_takes_a_grammars_subclass(tmp_path):
    class Mine(apn.Grammar):
        pass

    config = apn.grammar_config(inner=2, leaves=2, dim=4, epochs=1)
    sentences = ["the cat sat", "the dog sat", "a cat ran", "a dog ran", "the cat ran"]
    assert type(apn.fit(sentences, config, runs=tmp_path, model_class=Mine, **QUIET).model) is Mine


def test_fit_soon_says_the_time_left_and_then_the_losses(tmp_path, monkeypatch):
    # 1 s a step.
    monkeypatch.setattr(reporting, "time", SimpleNamespace(monotonic=count().__next__))
    said = []
    config = apn.Config(dim=16, layers=(6, 4), patch=4, batch_size=4, epochs=2)
    fit = apn.fit(bars()[0], config, runs=tmp_path, say=said.append)
    first, *later, last = [line for line in said if "loss" in line]
    # After 4 of 24 steps, three of which were timed. Reading the clock took one more second.
    assert first.startswith("  0.33 of 2 epochs") and first.endswith("about 27 s of training left")
    assert len(later) == 1
    assert last.endswith(f"reconstruction {fit.curves[-1]['reconstruction']:.4g}")
