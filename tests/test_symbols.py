"""Symbols as tokens, and vocabularies of any strings."""

import pytest
import torch

import apn_core as apn
from apn_core.grammar import spellings
from apn_lab.train.vocabulary import prepare

SMALL = {"members": 1, "inner": 4, "leaves": 4, "dim": 4, "vocabulary": 40, "epochs": 2}
NOTES = ["60", "62", "C", "c", "(", "[", ".", "?", "<word>", "<unknown>", "é", "e\u0301"]
ODD = ["\0", "a\0", "a", " ", "\udc80", "\xff", 23 * "x", 24 * "x", 25 * "x", 47 * "x", 500 * "த"]


def test_any_strings_come_back_from_their_rows():
    names = ["", *NOTES, *ODD, ""]
    assert spellings.unpack(spellings.pack(names).numpy().tobytes()) == names


def test_one_long_name_does_not_widen_the_others():
    assert spellings.pack([10**5 * "x", *1000 * ["a"]]).numel() < 2 * 10**5


def test_every_symbol_has_its_own_number_and_the_unknown_one_has_no_name():
    model = apn.Grammar(apn.grammar_config(tokens="symbols", **SMALL))
    prepare(model, [NOTES + ODD])
    assert model.tokens.encode(NOTES + ODD).tolist() == list(range(1, len(NOTES + ODD) + 1))
    assert model.tokens.encode(["61", "D"]).tolist() == [0, 0]
    assert 0 not in model.tokens.vocabulary.values()
    assert set(model.generate(seed=0)) <= set(NOTES + ODD)


def test_rare_symbols_share_the_unknown_one():
    model = apn.Grammar(apn.grammar_config(tokens="symbols", **SMALL | {"vocabulary": 3}))
    prepare(model, [["x", "a", "a", "a", "b", "b", "y"]])
    assert model.tokens.encode(["a", "b", "x", "y"]).tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize("tokens", ["words", "symbols"])
def test_long_words_are_kept_through_a_checkpoint_and_a_file(tmp_path, tokens):
    long = "достопримечательность"
    sentences = [[who, "видели", long] for who in ("мы", "вы", "они", "<word>")]
    config = apn.grammar_config(tokens=tokens, **SMALL)
    model, curves = apn.train(config, sentences, sentences, "cpu", tmp_path / "state")
    resumed, same_curves = apn.train(config, sentences, sentences, "cpu", tmp_path / "state")
    assert same_curves == curves
    apn.save(resumed, tmp_path / "model")
    loaded = apn.load(tmp_path / "model")
    assert long in loaded.tokens.vocabulary
    assert loaded.generate(seed=1) == model.generate(seed=1)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("tokens", ["words", "symbols"])
@pytest.mark.parametrize(("given", "cause"), [("the dog", "list of tokens"), ([60], "a string")])
def test_encode_refuses_what_is_no_list_of_strings(tokens, given, cause):
    with pytest.raises(ValueError, match=cause):
        apn.Grammar(apn.grammar_config(tokens=tokens, **SMALL)).tokens.encode(given)


def test_an_empty_symbol_is_refused_and_not_skipped():
    with pytest.raises(ValueError, match="empty string"):
        apn.train(apn.grammar_config(tokens="symbols", **SMALL), [["a", ""]], [["a"]])
