"""A grammar in the training loop, in a weights file, and as a run."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from helpers import store_in

import apn_core as apn
from apn_lab.cli import commands
from apn_lab.data.mnist import DataError
from apn_lab.runs.run import Run, Study
from apn_lab.studies import catalogue
from apn_lab.studies.thesis import scores as thesis_scores
from apn_lab.sweep import audit, sweep
from apn_lab.train.batching import code_length
from apn_lab.train.grammar_objective import CodeLength

PHRASES = [["the", "dog"], ["a", "cat"], ["the", "old", "bird"], ["she"]]
SENTENCES = [
    [*first, verb, *second] for first in PHRASES for verb in ("saw", "fed") for second in PHRASES
]
CONFIG = apn.grammar_config(
    inner=6, leaves=8, dim=8, vocabulary=16, epochs=3, batch_size=4, learning_rate=0.05
)
SEEDS = [Run(replace(CONFIG, seed=seed), study="toy") for seed in (0, 1, 2)]


def absent(*arguments):
    raise DataError("the toy corpus is not here")


@pytest.fixture
def toy(monkeypatch, tmp_path, no_processes):
    """A store in which the seeds of a study have been run, and the best shipped."""

    def score(model, device):
        return {"bits": code_length(model, SENTENCES) if model else 4.0}

    study = SimpleNamespace(
        finals=lambda: SEEDS, runs=lambda: [*SEEDS, *SEEDS[0].controls], check_data=lambda: None
    )
    monkeypatch.setitem(
        thesis_scores.STUDIES, "toy", lambda run: Study(SENTENCES, SENTENCES[::3], score)
    )
    monkeypatch.setattr(catalogue, "grammars", lambda: {"toy": study})
    store = store_in(tmp_path)
    sweep(study.runs(), store)
    commands.ship("toy", store)
    return store


def test_an_epoch_has_every_input_once_in_batches_of_one_length():
    batches = CodeLength(apn.Grammar(CONFIG), SENTENCES).batches(torch.Generator())
    assert sorted(torch.cat(batches).tolist()) == list(range(len(SENTENCES)))
    for batch in batches:
        assert len(batch) <= 4 and len({len(SENTENCES[number]) for number in batch}) == 1


def test_training_shortens_the_code_and_a_resumed_run_ends_the_same(tmp_path):
    def stop(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    whole, curves = apn.train(CONFIG, SENTENCES, SENTENCES, "cpu")
    untrained = apn.train(replace(CONFIG, epochs=0), SENTENCES, SENTENCES)[0]
    assert curves[-1]["validation_bits"] < code_length(untrained, SENTENCES) - 0.2
    with pytest.raises(KeyboardInterrupt):
        apn.train(CONFIG, SENTENCES, SENTENCES, "cpu", tmp_path / "state", stop)
    resumed = apn.train(CONFIG, SENTENCES, SENTENCES, "cpu", tmp_path / "state")[0]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match="other images or tokens"):
        apn.train(CONFIG, SENTENCES[1:], SENTENCES, "cpu", tmp_path / "state")


def test_a_file_holds_the_vocabulary_and_more_training_keeps_it(tmp_path):
    model = apn.train(CONFIG, SENTENCES, SENTENCES, "cpu")[0]
    apn.save(model, tmp_path / "model")
    loaded = apn.load(tmp_path / "model")
    assert loaded.config == CONFIG and loaded.generate(seed=1) == model.generate(seed=1)
    apn.train(loaded, [["new", "words"]], SENTENCES)
    assert loaded.tokens.vocabulary == model.tokens.vocabulary and "dog" in model.tokens.vocabulary
    with pytest.raises(ValueError, match="not a grammar"):
        apn.Features(tmp_path / "model").transform(torch.zeros(1, 1, 28, 28))


@pytest.mark.parametrize(
    "inputs", [[], [[]], ["a plain sentence"], [["word"] * 65], [[torch.zeros(3, 2)]], None]
)
def test_training_refuses_what_is_not_lists_of_words(inputs):
    with pytest.raises(ValueError, match="lists of 1 to 64 words"):
        apn.train(CONFIG, inputs, SENTENCES)


def test_the_seed_with_the_least_held_out_code_length_is_shipped_and_checked(toy):
    bits = [code_length(toy.model(run), SENTENCES[::3]) for run in SEEDS]
    (best,) = toy.best(SEEDS, "toy")
    assert apn.load(toy.kept / "weights" / "toy.safetensors").config.seed == bits.index(min(bits))
    assert all(Run.from_dict(toy.record(run)) == run for run in SEEDS[0].controls) and toy.model(
        SEEDS[0].twin
    )
    said = []
    audit.audit([best], toy, said.append)
    audit.verify(best, toy, store_in(toy.scratch / "again"), said.append)
    assert said[0] == "toy: agrees with its record (2 compared)"
    spoilt = toy.model(best)
    spoilt.queries.data.mul_(0.5)
    apn.save(spoilt, toy.weights_path(best))
    with pytest.raises(ValueError, match="validation_bits is"):
        audit.audit([best], toy, said.append)


def test_without_its_corpus_a_grammar_is_neither_called_sound_nor_trained_again(toy, monkeypatch):
    monkeypatch.setitem(thesis_scores.STUDIES, "toy", absent)
    monkeypatch.setattr(catalogue.grammars()["toy"], "check_data", absent)
    said = []
    audit.audit(toy.best(SEEDS, "toy"), toy, said.append)
    assert said == ["toy: NOT scored again: the toy corpus is not here"]
    assert commands.trainable(SEEDS) == []
