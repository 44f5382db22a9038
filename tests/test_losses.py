import pytest
import torch
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st

import apn_core as apn

sizes, seeds = st.integers(2, 12), st.integers(0, 999)


def scores(parents, children, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(
        2, parents, children, generator=generator, dtype=torch.float64, requires_grad=True
    )


@given(sizes, sizes, seeds)
def test_literal_symmetry_has_a_floor_that_uniform_attention_reaches(m, n, seed):
    floor = (1 / m - 1 / n) ** 2
    assert (
        apn.symmetry_loss(scores(m, n, seed).softmax(2), scores(n, m, seed + 1).softmax(2)) > floor
    )
    up, down = torch.full((1, m, n), 1 / n), torch.full((1, n, m), 1 / m)
    assert apn.symmetry_loss(up, down).item() == pytest.approx(floor, abs=1e-7)
    assert apn.symmetry_loss(up, down, "normalised").item() == pytest.approx(0, abs=1e-12)


def test_normalised_symmetry_is_zero_for_a_balanced_tree_and_not_for_another_tree():
    down = torch.eye(2).repeat_interleave(3, dim=0)[None]
    assert apn.symmetry_loss(down.mT / 3, down, "normalised") < 1e-12
    assert apn.symmetry_loss(down.mT / 3, down.flip(2), "normalised") > 0.1


@given(sizes, sizes, seeds)
def test_literal_l1_has_no_gradient_and_reweighted_l1_sharpens(m, n, seed):
    start = scores(m, n, seed)
    (literal,) = torch.autograd.grad(apn.sparsity_loss(start.softmax(2), "literal"), start)
    (reweighted,) = torch.autograd.grad(apn.sparsity_loss(start.softmax(2)), start)
    assert literal.abs().max() < 1e-15
    assert ((start - reweighted).softmax(2).amax(2) > start.softmax(2).amax(2)).all()


@pytest.mark.parametrize(
    ("constraints", "extra"),
    [
        ("none", set()),
        ("sparsity", {"sparsity"}),
        ("symmetry", {"symmetry"}),
        ("all", {"sparsity", "symmetry"}),
    ],
)
def test_constraints_choose_the_terms(images, constraints, extra):
    config = tiny(constraints=constraints)
    assert (
        set(apn.training_losses(apn.APN(config)(images), images, config))
        == {"reconstruction"} | extra
    )


def test_terms_are_weighted_sums_over_layers(images):
    config = tiny(constraints="all", sparsity_weight=0.5, symmetry_weight=3, symmetry="normalised")
    parse = apn.APN(config)(images)
    pairs = zip(parse.attention, parse.attention_down, strict=True)
    expected = {
        "reconstruction": ((parse.reconstruction - images) / config.pixel_std).square().mean(),
        "symmetry": 3 * sum(apn.symmetry_loss(up, down, "normalised") for up, down in pairs),
        "sparsity": 0.5 * sum((up / (up + 0.1)).mean() for up in parse.attention),
    }
    torch.testing.assert_close(apn.training_losses(parse, images, config), expected)


def test_a_misspelt_reading_is_refused():
    attention = torch.full((1, 2, 2), 0.5)
    with pytest.raises(ValueError, match="normalised"):
        apn.symmetry_loss(attention, attention, "normalized")
    with pytest.raises(ValueError, match="literal"):
        apn.sparsity_loss(attention, "l1")


@pytest.mark.parametrize("reading", [{"sparsity": "literal"}, {"symmetry": "normalised"}])
def test_a_reading_of_a_constraint_that_is_off_is_not_trained(images, reading):
    config = tiny(**reading)
    with pytest.raises(ValueError, match="no effect under constraints='none'"):
        apn.training_losses(apn.APN(config)(images), images, config)


def test_a_tree_has_only_the_terms_of_its_objective():
    config = apn.tree_config(image_size=8, dim=16, layers=(8, 4, 2), tree=apn.Tree(pieces=1))
    images = torch.eye(8).expand(2, 1, 8, 8)
    assert set(apn.training_losses(apn.APN(config)(images), images, config)) == {
        "reconstruction",
        "edges",
    }
