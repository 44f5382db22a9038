"""Pen strokes as a grammar's tokens, and the choice of real parts."""

import math
from functools import cache
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
import torch
from torch.distributions import Normal

import apn_core as apn
from apn_core.grammar import strokes
from apn_core.grammar.decoding import best_tree, without_fragments
from apn_core.grammar.variety import sibling_entropy
from apn_lab.system import paths
from apn_lab.train.batching import code_length
from apn_lab.train.grammar_objective import augment

SMALL = apn.grammar_config(tokens="strokes", members=2, inner=6, leaves=4, dim=8, epochs=0)
CROSS = [np.array([[0, 5], [10, 5]]), np.array([[5, 0], [5, 10]])]
BOX = [
    np.array([[0, 0], [0, 10]]),
    np.array([[0, 0], [10, 0], [10, 10]]),
    np.array([[0, 10], [10, 10]]),
]
BESIDE = [*CROSS, *(stroke + (14, 0) for stroke in BOX)]


@pytest.fixture(scope="module")
def model():
    return apn.Grammar(SMALL).eval()


def test_up_is_the_sum_over_all_trees_of_the_densities_as_defined(model):
    points, (root, rules), plug = model.tokens.encode(BESIDE), model.attention(), model.tokens
    shapes, layouts = (
        Normal(one.means.double(), one.deviations().double()) for one in (plug.shapes, plug.layouts)
    )
    rules = rules.double()

    def box(start, end):
        return torch.cat(points[start:end].flatten(0, 1).aminmax(dim=0))

    @cache
    def inside(member, start, end):
        if end - start == 1:
            density = shapes.log_prob(strokes.shapes_of(points[start]))[member].sum(1).exp()
            return torch.cat([torch.zeros(6), density])
        (width, height), total = (
            box(start, end)[2:] - box(start, end)[:2] + 2 * plug.pads[member],
            0,
        )
        for split in range(start + 1, end):
            gaps = (box(start, split) - box(split, end)) / torch.stack(
                [width, height, -width, -height]
            )
            density = layouts.log_prob(gaps)[member].sum(1).exp() / (width * height) ** 2
            left, right = (
                rules[0, member] @ inside(member, start, split),
                rules[1, member] @ inside(member, split, end),
            )
            total = total + density * left * right
        return torch.cat([total, torch.zeros(4)])

    each = [(root[member].double() @ inside(member, 0, 5)).log().item() for member in (0, 1)]
    assert model.up(points[None]).item() == pytest.approx(np.mean(each), abs=1e-3)


def test_the_sum_that_the_notebook_writes_out_is_the_packages():
    cells = nbformat.read(paths.NOTEBOOKS / "11_pen.ipynb", 4).cells
    (source,) = (cell.source for cell in cells if cell.source.startswith("def up("))
    exec(
        source,
        names := {
            "apn": apn,
            "pad": torch.nn.functional.pad,
            "character": SimpleNamespace(lines=BESIDE),
        },
    )
    assert names["ours"] == pytest.approx(names["theirs"], abs=1e-3)


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 7, 1e300])
def test_scale_place_and_sampling_change_nothing(model, scale):
    dense = [
        np.vstack([np.linspace(*pair, 30) for pair in zip(one, one[1:], strict=False)])
        for one in BESIDE
    ]
    moved = [(stroke - 40) * scale for stroke in dense]
    torch.testing.assert_close(
        model.tokens.encode(moved), model.tokens.encode(BESIDE), atol=1e-5, rtol=0
    )


@pytest.mark.parametrize(
    "character",
    [
        [[[3, 3]]],
        [[[3, 3], [3, 3]]] * 4,
        [[[0, 0], [9, 0]]] * 3,
        [*BOX, [[5, 5]]],
        list(np.random.RandomState(0).rand(64, 5, 2)),
    ],
    ids=["a dot", "dots in one place", "flat lines", "a dot in a box", "64 scribbles"],
)
def test_odd_characters_have_a_tree_even_under_the_narrowest_gaussians(character):
    model = apn.Grammar(SMALL).eval()
    model.tokens.layouts.spreads.data.fill_(-20), model.tokens.shapes.spreads.data.fill_(-20)
    batch = model.tokens.encode(character)[None]
    assert math.isfinite(model.up(batch).item())
    assert model.down(batch).sum().item() == pytest.approx(2 * len(character) - 1, rel=1e-3)
    leaves = [node.start for node in model.parse(batch)[0] if not node.children]
    assert leaves == list(range(len(character)))


@pytest.mark.parametrize(
    "character", [[], [[]], [[1, 2]], [[[1, 2, 3]]], [[[0, math.nan]]], [np.empty((0, 2))]]
)
def test_what_is_no_character_is_refused(model, character):
    with pytest.raises(ValueError, match=r"each a \(points, 2\) array"):
        model.tokens.encode(character)


def test_a_setting_of_strokes_is_refused_for_words_and_may_be_zero():
    with pytest.raises(ValueError, match="no use for .*jitter"):
        apn.grammar_config(jitter=0.1)
    plug = apn.Grammar(apn.grammar_config(tokens="strokes", inner=2, jitter=0, anneal=0)).tokens
    assert torch.equal(augment(batch := plug.encode(BOX)[None], 0, torch.Generator()), batch)


def test_a_grammar_learns_to_draw_what_it_saw():
    config = apn.grammar_config(
        tokens="strokes",
        members=1,
        inner=8,
        leaves=6,
        dim=8,
        epochs=8,
        batch_size=2,
        learning_rate=0.1,
    )
    model = apn.train(config, [CROSS] * 40, [CROSS], "cpu")[0]
    assert code_length(model, [CROSS]) < code_length(model, [CROSS[::-1]]) - 3
    drawn = model.generate(seed=0)
    assert (
        len(drawn) == 2
        and (model.tokens.encode(drawn) - model.tokens.encode(CROSS)).abs().max() < 0.15
    )
    assert len(model.generate(top=[9])) == 1


def test_a_query_with_one_sibling_is_no_part_and_one_with_many_is():
    # 0 is 1 beside any leaf; 1 is 2 beside leaf 3; 2 is two of leaf 4.
    rules = torch.full((2, 3, 12), 1e-9)
    rules[0, 0, 1] = rules[0, 1, 2] = rules[1, 1, 3] = rules[:, 2, 4] = 1
    rules[1, 0, 3:] = 1 / 9
    variety = sibling_entropy(torch.eye(12)[0], rules)
    assert (
        variety[1] - variety[2] == pytest.approx(math.log(9), abs=1e-3)
        and variety[1] > 0 > variety[2]
    )
    posteriors = torch.zeros(4, 5, 12)
    for query, start, end in [
        (0, 0, 4),
        (1, 0, 3),
        (2, 0, 2),
        (4, 0, 1),
        (4, 1, 2),
        (3, 2, 3),
        (7, 3, 4),
    ]:
        posteriors[start, end, query] = 1
    tree = best_tree(posteriors, variety)
    assert tree.to_tuples() == (((0, 1), 2), 3)
    assert without_fragments(tree).to_tuples() == ((0, 1, 2), 3)
    posteriors[0, 3] /= 2  # a doubtful span is no part, however varied its query
    assert without_fragments(best_tree(posteriors, variety)).to_tuples() == (0, 1, 2, 3)
