"""The chart against brute force over all trees, and the grammar around it."""

import itertools
from collections import Counter

import pytest
import torch

from apn_core.grammar.chart import Chart, Up
from apn_core.grammar.config import LONGEST, GrammarConfig, grammar_config
from apn_core.grammar.decoding import best_tree
from apn_core.grammar.model import Grammar
from apn_lab.train.grammar_objective import prepare

MEMBERS, INNER, LEAVES, BATCH = 2, 3, 2, 2


def scores(n, laid_out, spread=1.0):
    random = torch.Generator().manual_seed(n)
    shapes = [(INNER + LEAVES,), (2, INNER, INNER + LEAVES), (n, BATCH, LEAVES)]
    shapes += [(width - 1, n - width + 1, BATCH, INNER) for width in range(2, n + 1) if laid_out]
    root, rules, *logs = (
        torch.randn(shape, generator=random, dtype=torch.double) for shape in shapes
    )
    return [
        part.requires_grad_()
        for part in (root.softmax(-1), rules.softmax(-1), *(spread * x for x in logs))
    ]


def shapes(start, end):
    """Every binary tree over tokens[start:end], as its (start, split, end) from the top down."""
    if end - start == 1:
        yield []
    for split in range(start + 1, end):
        for left, right in itertools.product(shapes(start, split), shapes(split, end)):
            yield [(start, split, end), *left, *right]


def every_tree(root, rules, leaves, *layout):
    """Each tree with each choice of queries, as {span: query}, and its probability for each input."""
    n = len(leaves)
    for shape in shapes(0, n):
        spans = [(start, end) for start, _, end in shape] + [(i, i + 1) for i in range(n)]
        for chosen in itertools.product(
            *[range(INNER)] * (n - 1), *[range(INNER, INNER + LEAVES)] * n
        ):
            query = dict(zip(spans, chosen, strict=True))
            weight = (
                root[query[0, n]]
                * sum(leaves[i, :, query[i, i + 1] - INNER] for i in range(n)).exp()
            )
            for start, split, end in shape:
                parent = query[start, end]
                weight = (
                    weight
                    * rules[0, parent, query[start, split]]
                    * rules[1, parent, query[split, end]]
                )
                if layout:
                    weight = (
                        weight * layout[end - start - 2][split - start - 1, start, :, parent].exp()
                    )
            yield query, weight


def small():
    model = Grammar(
        grammar_config(members=MEMBERS, inner=INNER, leaves=LEAVES, dim=8, vocabulary=6)
    )
    prepare(model, [["a", "b", "c", "d", "e"]] * 9)
    return model


@pytest.mark.parametrize("laid_out", [False, True])
@pytest.mark.parametrize("n", [1, 2, 4])
def test_up_is_the_sum_over_every_tree(n, laid_out):
    given = [part.detach() for part in scores(n, laid_out)]
    assert torch.allclose(Up.apply(*given), sum(weight for _, weight in every_tree(*given)).log())


@pytest.mark.parametrize("laid_out", [False, True])
@pytest.mark.parametrize("n", [1, 2, 5])
def test_down_is_the_gradient_of_up(n, laid_out):
    assert torch.autograd.gradcheck(Up.apply, scores(n, laid_out), fast_mode=True)


def test_members_side_by_side_get_what_each_gets_alone():
    alone = scores(5, laid_out=True), scores(5, laid_out=True, spread=2.0)
    stacked = [
        torch.stack(pair, axis) for axis, *pair in zip((0, 1, 0, 1, 1, 1, 1), *alone, strict=True)
    ]
    together, apart = Up.apply(*stacked), torch.stack([Up.apply(*one) for one in alone])
    assert torch.allclose(together, apart)
    gradients = (
        torch.autograd.grad(found.square().sum(), alone[0] + alone[1])
        for found in (together, apart)
    )
    assert all(map(torch.allclose, *gradients))


@torch.no_grad()
def test_posteriors_are_each_querys_share_of_the_trees():
    model, batch = small().double(), torch.tensor([[1, 2, 3, 4], [5, 0, 1, 1]])
    (root, rules, leaves), shares = (
        model.scores(batch),
        torch.zeros(MEMBERS, BATCH, 4, 5, INNER + LEAVES).double(),
    )
    for member in range(MEMBERS):
        for queries, weight in every_tree(root[member], rules[:, member], leaves[member]):
            for (start, end), query in queries.items():
                shares[member, :, start, end, query] += weight
    totals = shares[:, :, 0, 4].sum(-1)
    assert torch.allclose(model.up(batch), totals.log().mean(0))
    assert torch.allclose(
        model.down(batch), torch.cat(list(shares / totals[..., None, None, None]), -1) / MEMBERS
    )


@pytest.mark.parametrize("n", [1, 7, LONGEST])
def test_posteriors_sum_as_a_binary_tree_must(n):
    spans = small().down(torch.arange(2 * n).view(2, n) % 6).sum(-1)
    assert torch.allclose(spans.diagonal(1, 1, 2), torch.ones(2, n), atol=1e-4)
    assert torch.allclose(spans[:, 0, n], torch.ones(2), atol=1e-4)
    assert torch.allclose(spans.sum((1, 2)), torch.full((2,), 2.0 * n - 1), rtol=1e-4)


def test_scores_far_outside_a_floats_range_keep_their_precision():
    exact = scores(30, laid_out=True, spread=300.0)
    rough = [part.detach().float().requires_grad_() for part in exact]
    assert torch.allclose(Up.apply(*rough).double(), Up.apply(*exact), rtol=1e-5)
    assert all(part.isfinite().all() for part in torch.autograd.grad(Up.apply(*rough).sum(), rough))
    assert Chart(*(part.detach() for part in rough)).log_likelihood.abs().min() > 1000


def test_the_best_tree_has_the_largest_sum_of_posteriors():
    posteriors = torch.rand(6, 7, 3, generator=torch.Generator().manual_seed(0)) / 3
    best = max(
        shapes(0, 6), key=lambda shape: sum(posteriors[start, end].sum() for start, _, end in shape)
    )
    nodes = list(best_tree(posteriors).walk())
    assert [(node.start, node.children[0].end, node.end) for node in nodes if node.children] == best
    assert all(node.query == posteriors[node.start, node.end].argmax() for node in nodes)


@pytest.mark.parametrize(("second", "query"), [(0.5 - 1e-6, 0), (0.5 + 1e-6, 0), (0.501, 2)])
def test_rounding_does_not_choose_between_members_that_are_equally_sure(second, query):
    assert best_tree(torch.tensor([[[0, 0, 0], [1 - second, 0, second]]])).query == query


@torch.no_grad()
def test_trees_are_drawn_as_often_as_up_says():
    model = Grammar(grammar_config(members=1, inner=2, leaves=6, dim=8, vocabulary=2))
    shares = [
        model.up(torch.tensor(list(itertools.product((0, 1), repeat=n)))).exp().sum()
        for n in (1, 2, 3)
    ]
    lengths = Counter(model.sample(seed=seed).end for seed in range(1500))
    assert [lengths[n] / 1500 for n in (1, 2, 3)] == pytest.approx(
        list(map(float, shares)), abs=0.03
    )
    assert max(lengths) <= LONGEST


def test_generation_starts_from_the_chosen_query_and_follows_its_seed():
    model = small()
    assert {model.sample([1], seed).query for seed in range(5)} == {1}
    assert min(node.query for node in model.sample([INNER + LEAVES]).walk()) == INNER + LEAVES
    assert model.generate([1], seed=3) == model.generate([1], seed=3)
    assert len(model.generate([INNER])) == 1
    with pytest.raises(ValueError, match="no node 99"):
        model.generate([99])


@pytest.mark.parametrize("shape", [(3,), (0, 3), (1, 0), (1, LONGEST + 1)])
def test_a_batch_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(ValueError, match="1 to 64 tokens"):
        small().up(torch.zeros(shape, dtype=torch.long))


@pytest.mark.parametrize(
    "bad", [{"tokens": "notes"}, {"inner": 0}, {"dim": 2.5}, {"learning_rate": 0}, {"heads": 2}]
)
def test_a_bad_setting_is_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        grammar_config(**bad)


def test_a_config_survives_its_dict():
    config = grammar_config(inner=7, seed=2)
    assert (
        GrammarConfig.from_dict(config.to_dict())
        == GrammarConfig.from_dict(config.changes())
        == config
    )
