"""Parsing many inputs at once, and the compiled chart against the plain one."""

import subprocess
import sys

import pytest
import torch

import apn_core as apn
from apn_core.contexts import one_thread
from apn_core.grammar import chart, fast_parse
from apn_core.grammar.decoding import best_tree

SENTENCES = [
    "The committee will publish its report in March.",
    "Stop!",
    ["New York", "is", "large"],
    "Die Kinder spielen heute hinter dem alten Haus.",
    *(f"“Prices rose by {count} percent,” said Ms. Lee." for count in ("two", "ten", "7")),
    *(f"We {verb} the {noun}." for verb in ("saw", "sold", "fed") for noun in ("oil", "yak", "US")),
]
CROSS = [[(0, 5), (10, 5)], [(5, 0), (5, 10)]]


@pytest.mark.parametrize("threads", [1, 2])
def test_sentences_get_the_trees_of_parse_tree_in_order(threads):
    with one_thread():  # which puts the number of threads back
        torch.set_num_threads(threads)
        together = [tree.to_json() for tree in apn.parse_trees(iter(SENTENCES), "english")]
        assert torch.get_num_threads() == threads
    assert together == [apn.parse_tree(sentence, "english").to_json() for sentence in SENTENCES]


def test_other_inputs_do_too():
    inputs = [CROSS, "M0 0h9"]
    together = [tree.to_json() for tree in apn.parse_trees(inputs, "pen")]
    assert together == [apn.parse_tree(strokes, "pen").to_json() for strokes in inputs]
    assert apn.parse_trees([], "english") == []


@pytest.mark.parametrize(
    ("inputs", "model", "cause"),
    [
        ("The dog ran.", "english", "list of sentences"),
        (["the", "dog", "ran"], "english", "tokens of one sentence"),
        (["It ran.", ""], "english", "no word in input 1"),
        ([CROSS, []], "pen", "no stroke in input 1"),
        ("photo.png", "tree", "list of inputs"),
    ],
)
def test_a_bad_input_is_named(inputs, model, cause):
    with pytest.raises(ValueError, match=cause):
        apn.parse_trees(inputs, model)


@pytest.mark.parametrize(
    ("length", "inner", "leaves", "spread"),
    [(1, 3, 2, 1), (2, 3, 2, 1), (9, 32, 48, 3), (7, 70, 5, 3), (64, 4, 33, 3), (64, 4, 4, 100)],
)
def test_the_compiled_loops_find_the_trees_of_the_plain_chart(length, inner, leaves, spread):
    torch.manual_seed(length)
    model = apn.Grammar(apn.grammar_config(members=2, inner=inner, leaves=leaves, vocabulary=2))
    root = (spread * torch.randn(2, inner + leaves)).softmax(-1) + 1e-12
    rules = (spread * torch.randn(2, 2, inner, inner + leaves)).softmax(-1) + 1e-12
    parts = (root, rules, spread * torch.randn(2, length, 2, leaves))
    posteriors = model.posteriors(chart.one_row(*(part.double() for part in parts)))
    trees = fast_parse.best_trees(chart.one_row(*parts), torch.arange(2 * (inner + leaves)))

    for tree, by_query in zip(trees, posteriors, strict=True):
        # Spans may tie, so the trees are compared by their scores.
        best = sum(node.confidence for node in best_tree(by_query))
        assert sum(node.confidence for node in tree) == pytest.approx(best, abs=1e-3)
        for node in tree:
            of_span = by_query[node.start, node.end]
            assert node.confidence == pytest.approx(float(of_span.sum()), abs=1e-4)
            assert of_span[node.query] >= 0.999 * of_span.max() - 1e-6
            assert [token for child in node.children for token in child.tokens] in ([], node.tokens)


def test_the_doubt_follows_a_change_of_vocabulary():
    config = apn.grammar_config(members=1, inner=2, leaves=2, dim=4, vocabulary=9, epochs=0)
    texts = [[["der", "hund"]], [["the", "dog"]]]
    model, other = (apn.train(config, text, text)[0] for text in texts)
    assert apn.parse_tree("the dog", model).unknown == [0, 1]
    model.load_state_dict(other.state_dict())
    assert apn.parse_tree("the dog", model).unknown == []


def test_a_sentence_loads_no_slow_library():
    code = (
        "import sys, apn_core as apn; apn.parse_tree('It ran.', 'english');"
        "assert not {'svgelements', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_for_a_sentence_loads_no_library_of_the_studies(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "apn_lab", "parse", "--model=english"]
    command += [f"--output={tmp_path}", "It ran."]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    loaded = set(report.split())
    assert "torch" in loaded
    assert not {"sklearn", "matplotlib", "pandas"} & loaded
