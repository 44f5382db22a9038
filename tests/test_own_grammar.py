"""`parse_tree`, `fit` and their commands, with a grammar."""

import json

import nltk
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from test_grammar_runs import SENTENCES

import apn_core as apn
from apn_core.grammar import words
from apn_lab.cli.main import main
from apn_lab.inputs.corpus import Corpus
from apn_lab.inputs.text.tokenising import split
from apn_lab.widgets.live_trees import PenPad, SentenceBox

LINES = [" ".join(sentence).capitalize() + "." for sentence in SENTENCES]
CROSS = [[(0, 5), (10, 5)], [(5, 0), (5, 10)], [(9, 9)]]
QUIET = {"say": lambda text: None}


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return apn.fit(
        LINES, apn.grammar_config(epochs=2, dim=8), output=tmp_path_factory.mktemp("fit"), **QUIET
    ).model


def inkml(strokes):
    traces = (", ".join(f"{x} {y}" for x, y in stroke) for stroke in strokes)
    return f"<ink><trace>{'</trace><trace>'.join(traces)}</trace></ink>"


@pytest.fixture(scope="module")
def pen(tmp_path_factory):
    """What `fit` makes of a folder of InkML, and what it says."""
    folder, random, said = tmp_path_factory.mktemp("ink"), np.random.RandomState(0), []
    for number, part in enumerate(12 * ["train"] + 2 * ["test"]):
        (folder / part).mkdir(exist_ok=True)
        (folder / part / f"{number}.InkML").write_text(
            inkml(one + random.rand(len(one), 2) for one in CROSS)
        )
    (folder / "README.txt").write_text("Crosses")
    return apn.fit(
        folder, apn.grammar_config(dim=8), runs=tmp_path_factory.mktemp("fit"), say=said.append
    ), said


@pytest.mark.parametrize(
    "sentence",
    [
        "Dog",
        "“She can’t see Zoë’s 3.5 cats (or $5)!”",
        r"a \ b $x^$ <b>&amp; :-)",
        ["New York", "saw", "(", "it"],
    ],
)
def test_a_tree_keeps_the_words_as_typed_and_nltk_reads_it(english, sentence):
    tree = apn.parse_tree(sentence, english)
    assert "".join(tree.tokens).replace(" ", "") == "".join(sentence).replace(" ", "")
    leaves = [
        leaf.replace("-LRB-", "(").replace("-RRB-", ")")
        for leaf in nltk.Tree.fromstring(str(tree)).leaves()
    ]
    assert leaves == [word.replace(" ", "_") for word in tree.tokens]
    assert tree.root.kind == "sentence" and tree.root.tokens == list(range(len(leaves)))
    for node in tree.root:
        assert not node.children or node.tokens == [
            token for child in node.children for token in child.tokens
        ]
        assert node.kind == "mark" or 0 <= node.query < len(english.queries)
    assert json.loads(tree.to_json())["root"][
        "query"
    ] == tree.root.query and tree.to_png().startswith(b"\x89PNG")
    assert len(tree.to_networkx()) == len(list(tree.root))


def test_the_tree_is_the_grammars_and_skipped_marks_hang_where_they_stood(english, monkeypatch):
    monkeypatch.setattr(words, "spelling", lambda word: word.lower() * word.isalpha())
    monkeypatch.setattr(
        english.tokens,
        "encode",
        lambda it, plain=english.tokens.encode: plain(filter(str.isalpha, it)),
    )
    tree = apn.parse_tree('"The dog, saw a yak."', english)
    (wanted,) = english.parse(english.tokens.encode(["The", "dog", "saw", "a", "yak"])[None])
    found = [
        (node.query, sum(tree.tokens[token].isalpha() for token in node.tokens))
        for node in tree.root
    ]
    assert [it for it in found if it[1]] == [
        (node.query, node.end - node.start) for node in wanted.walk()
    ]
    assert [node.label for node in tree.root if node.kind == "mark"] == ['"', ",", ".", '"']
    assert [tree.tokens[place] for place in tree.unknown] == ["yak"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (" ", "no word"),
        ([], "no word"),
        (["a", ""], "blank"),
        (["a", float("nan")], "list of words"),
        (65 * "word ", "at most 64 words"),
        (10**6 * "word ", "at most 64 words"),
        ("seven.png", "not a file"),
        (Image.new("L", (9, 9)), 'pictures "tree"'),
        ([np.ones((3, 2))], 'Strokes need the model "pen"'),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_no_sentence_is_refused_with_its_cause(english, given, cause):
    with pytest.raises(ValueError, match=cause):
        apn.parse_tree(given, english)
    assert len(apn.parse_tree(64 * "word ", english).tokens) == 64


def test_fit_learns_from_a_folder_of_inkml_and_holds_out_its_test_split(pen):
    fit, said = pen
    assert (
        "README.txt" in said[0] and "on 12 inputs" in said[1] and "2 more are held out" in said[1]
    )
    assert fit.errors["bits"] < fit.errors["untrained_bits"] and fit.model.config.dim == 8
    assert apn.parse_tree(fit.model.generate(seed=0), fit.model).root.kind == "character"


@pytest.mark.parametrize("count", [1, 3])
def test_a_tree_of_strokes_ignores_their_scale_and_exports_itself(pen, count):
    tree, moved = (
        apn.parse_tree(CROSS[:count], pen[0].model),
        [1000 * np.array(it) - 7 for it in CROSS[:count]],
    )
    assert str(apn.parse_tree(inkml(moved), pen[0].model)) == str(tree)
    assert nltk.Tree.fromstring(str(tree)).leaves() == list(map(str, range(count)))
    assert [node.tokens for node in tree.root if node.kind == "stroke"] == [
        [number] for number in range(count)
    ]
    assert json.loads(tree.to_json())["root"]["children"][0]["box"][
        0
    ] == 0 and tree.to_png().startswith(b"\x89PNG")


def test_the_widgets_follow_their_controls_and_show_what_is_wrong(pen, english):
    pad, box = PenPad(pen[0].model, CROSS), SentenceBox(english)
    pad.undo.click()
    assert pad.tree.root.tokens == [0, 1] and pad.picture.value == pad.tree.to_png()
    pad.canvas.strokes = 22 * CROSS
    assert pad.tree is None and "at most 64 strokes" in pad.status.value
    pad.clear.click()
    assert pad.status.value == pad.prompt
    box.text.value = "She saw <b>it</b>"
    assert "saw" in box.status.value and "<" not in box.status.value
    with pytest.raises(ValueError, match="needs a grammar of strokes"):
        PenPad(english)


@pytest.mark.parametrize("given", ["The dog chased a cat.", [np.ones((3, 2))]])
def test_a_model_of_pictures_points_to_the_grammars(given):
    with pytest.raises(ValueError, match='Strokes need the model "pen", and a sentence "english"'):
        apn.parse_tree(given)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_text_is_read_as_people_save_it(tmp_path, encoding, wrapped):
    sentences = ["Mrs. Lee’s café shut.", "“Why?”", "Mr. Ng paid 3.50 for it.", "Nobody knows."]
    text = (
        " ".join(sentences).replace(" for ", " for\r\n") if wrapped else " \r\n\r\n".join(sentences)
    )
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    corpus = Corpus.of(tmp_path)
    assert [one for _, one in corpus.read()] == list(map(split, sentences)) and bool(
        corpus.notes
    ) == wrapped


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", bytes(range(256))), ("a.csv", b"id,text\n1,A cat sat.\n")]
)
def test_what_is_not_plain_text_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="not plain text"):
        Corpus.of(tmp_path / name)


def test_fit_learns_from_a_file_and_accounts_for_every_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sentences.txt").write_text("\n".join([*LINES, "", 70 * "long "]))
    fit = apn.fit("sentences.txt", apn.grammar_config(), say=(said := []).append)
    assert (
        fit.errors["bits"] < fit.errors["untrained_bits"] - 1 and "1 of 33 are left out" in said[0]
    )
    splits = pd.read_csv(fit.folder / "inputs.csv", index_col="input").split
    assert (
        len(splits) == 33
        and "too long" in splits["sentences.txt-34"]
        and sum(splits == "held out") == 6
    )
    assert apn.parse_tree("She saw a cat.", fit.folder / "weights.safetensors").unknown == []
    assert set(fit.model.generate(seed=0)) <= set(fit.model.tokens.vocabulary)
    assert (
        apn.fit("sentences.txt", apn.grammar_config(), **QUIET).curves == fit.curves
    )  # the seconds too


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("absent.txt", {}, "no file or folder"),
        ([], {}, "found no sentences"),
        (LINES[:1], {}, "at least 2"),
        (["A cat.", [np.ones((3, 2))]], {}, "one kind of input"),
        (LINES, {"layers": (3,)}, "layers"),
        (LINES, {"label": "y"}, "no use for label"),
    ],
)
def test_fit_refuses_with_the_cause(tmp_path, data, options, cause):
    with pytest.raises(ValueError, match=cause):
        apn.fit(data, apn.grammar_config(), output=tmp_path, **options)


def test_the_commands_train_on_sentences_and_parse_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("\n".join(LINES[:3]))
    assert main(["train", "a.txt", "--output=out", "--set=recipe=grammar epochs=1 inner=5"]) == 0
    assert apn.load("out/weights.safetensors").config.inner == 5
    for data in ("a.txt", "She/he fed it."):
        assert main(["parse", data, "--output=trees", "--model=out/weights.safetensors"]) == 0
    assert (
        len(list(tmp_path.glob("trees/*.tree.png"))) == 4 and "typed: (q" in capsys.readouterr().out
    )


def test_the_shipped_grammars_find_plain_phrases_and_components():
    tree = apn.parse_tree("The dog chased a cat.", "english")
    assert {"The dog", "a cat"} <= {node.label for node in tree.root if node.kind == "phrase"}
    tree = apn.parse_tree(
        "M30 90h90M75 30v220M72 95l-47 95M80 115l35 35M150 80v140M150 80h95v140M150 210h95", "pen"
    )
    assert [node.tokens for node in tree.root if node.kind == "component"] == [
        [0, 1, 2, 3],
        [4, 5, 6],
    ]
    woman = apn.parse_tree("M44 12q-2 28-18 47q30 9 52 27M66 34q-6 44-48 54M10 38l80-4", "pen")
    assert [node.kind for node in woman.root.children] == 3 * ["stroke"]
