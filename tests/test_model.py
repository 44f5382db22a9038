import sys

import pytest
import torch
from helpers import finish, tiny
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

import apn_core as apn
from apn_core.contexts import seeded
from apn_core.layers import CrossAttention, Dropout, SelfAttention
from apn_lab.measure import measures


@st.composite
def configs(draw):
    """Any image size, patch shape, overlap, depth and reading."""
    sides = []
    for _ in range(2):
        patch = draw(st.integers(1, 5))
        stride = draw(st.integers(1, patch))
        sides.append((patch + stride * draw(st.integers(0, 3)), patch, stride))
    image_size, patch, stride = zip(*sides, strict=True)
    heads = draw(st.integers(1, 3))
    return apn.Config(
        dim=heads * draw(st.integers(2, 8)),
        heads=heads,
        layers=draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)),
        image_size=image_size,
        patch=patch,
        stride=stride,
        channels=draw(st.sampled_from([1, 3])),
        positions=draw(st.sampled_from(["index", "row-column"])),
        shared_weights=draw(st.booleans()),
        seed=draw(st.integers(0, 99)),
    )


def noise(config):
    return torch.rand(
        3, config.channels, *config.image_size, generator=torch.Generator().manual_seed(0)
    )


@given(configs())
def test_patches_are_those_of_unfold_and_lose_nothing(config):
    images = noise(config)
    patches = apn.patchify(images, config)
    assert torch.equal(patches, F.unfold(images, config.patch, stride=config.step).mT)
    torch.testing.assert_close(apn.unpatchify(patches, config), images)


@given(configs())
def test_a_parse_has_the_promised_shapes_and_rows_that_sum_to_one(config):
    model, images = apn.APN(config), noise(config)
    parse, sizes = model(images), [config.patches, *config.layers]
    assert [up.shape for up in parse.attention] == [
        (3, m, n) for n, m in zip(sizes, sizes[1:], strict=False)
    ]
    assert [down.mT.shape for down in parse.attention_down] == [up.shape for up in parse.attention]
    assert parse.top.shape == (3, config.layers[-1], config.dim)
    assert parse.reconstruction.shape == images.shape
    assert model.generate(top=[0]).shape == images[:1].shape
    for attention in parse.attention + parse.attention_down:
        torch.testing.assert_close(attention.sum(dim=2), torch.ones(attention.shape[:2]))


@given(configs())
def test_only_the_top_layer_goes_down_and_images_do_not_mix(config):
    model, images = apn.APN(config).double(), noise(config)
    parse = model(images)
    torch.testing.assert_close(model.down(parse.top), parse.reconstruction)
    torch.testing.assert_close(model(images[1:2]).reconstruction, parse.reconstruction[1:2])


@given(configs(), st.data())
def test_a_masked_node_has_no_effect(config, data):
    model = apn.APN(config)
    active = [
        sorted(data.draw(st.sets(st.integers(0, size - 1), min_size=1))) for size in config.layers
    ]
    masks = {
        "top": active[-1],
        "middle": active[-2] if len(active) > 1 else None,
        "lower": active[:-2],
    }
    before = model.generate(**masks)
    with torch.no_grad():
        for queries, nodes in zip(model.layers.queries, active, strict=True):
            queries[[node for node in range(len(queries)) if node not in nodes]] = float("nan")
    assert torch.equal(model.generate(**masks), before)


def test_every_active_node_has_an_effect():
    model = apn.APN(tiny())
    assert torch.equal(model.generate(), model.generate(range(4), torch.arange(6)))
    assert measures.differences(measures.node_images(model, "top")).min() > 1e-3
    assert measures.differences(measures.node_images(model, "middle")).min() > 1e-3


def test_the_leaky_reading_bypasses_the_top(images):
    model = apn.APN(tiny(leaky=True))
    parse = model(images)
    assert (model.down(parse.top) - parse.reconstruction).abs().max() > 0.01


@pytest.mark.parametrize(
    ("leak", "seen"),
    [("leaky", [True, True]), ("leaky_bottom", [True, False]), ("leaky_middle", [False, True])],
)
def test_each_leak_shows_the_image_to_its_own_levels(images, leak, seen):
    model = apn.APN(tiny(**{leak: True}))
    activations, _ = model.up(images)
    assert [
        target is layer
        for target, layer in zip(model.layers.targets(activations), activations[:-1], strict=True)
    ] == seen


def test_sparse_top_leaves_the_lower_attention_alone(images):
    model = apn.APN(tiny(constraints="sparsity", sparse_top=True))
    parse = model(images)
    assert apn.training_losses(parse, images, model.config)["sparsity"] == apn.sparsity_loss(
        parse.attention[-1]
    )


@pytest.mark.parametrize("settings", [{}, {"shared_weights": False}, {"positions": "row-column"}])
def test_reconstruction_reaches_every_parameter(images, settings):
    model = apn.APN(tiny(**settings))
    apn.reconstruction_loss(model(images).reconstruction, images, model.config).backward()
    assert [
        name
        for name, value in model.named_parameters()
        if value.grad is None or not value.grad.any()
    ] == []


@pytest.mark.parametrize("heads", [1, 4])
@pytest.mark.parametrize("kind", ["self", "cross"])
def test_attention_is_torchs_multihead_attention(kind, heads):
    torch.manual_seed(0)
    ours = (SelfAttention if kind == "self" else CrossAttention)(apn.Config(dim=32, heads=heads))
    packed = [ours.query_key_value] if kind == "self" else [ours.query, ours.key_value]
    theirs = nn.MultiheadAttention(32, heads, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([linear.weight for linear in packed])
    theirs.in_proj_bias.data = torch.cat([linear.bias for linear in packed])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    target = torch.randn(3, 5, 32)
    source = target if kind == "self" else torch.randn(3, 7, 32)
    mixed, weights = theirs(
        *(F.layer_norm(tokens, (32,)) for tokens in (target, source, source)),
        average_attn_weights=False,
    )
    if kind == "self":
        torch.testing.assert_close(ours(target), target + mixed)
    else:
        torch.testing.assert_close(ours(target, source), (target + mixed, weights))


def test_dropout_drops_its_share_anew_each_time_and_only_in_training():
    dropout, ones = Dropout(0.2), torch.ones(400, 49)
    with seeded(0):
        first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == [0, 1.25] and first.mean().item() == pytest.approx(
        1, abs=0.02
    )
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.2**2, abs=0.01)
    assert dropout.eval()(ones).equal(ones)


def test_the_original_recipe_draws_the_dropout_masks_of_its_records():
    config = apn.original_config(dim=32, layers=(28, 10), constraints="all", epochs=1)
    _, (epoch,) = apn.train(config, *apn.Data(128, 32).load())
    assert epoch["reconstruction"] == pytest.approx(1.112847, rel=1e-4)


def test_the_seed_alone_decides_the_weights():
    state = torch.get_rng_state()
    first, other = apn.APN(tiny(seed=1)), apn.APN(tiny(seed=2))
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    torch.testing.assert_close(
        apn.APN(tiny(seed=1)).state_dict(), first.state_dict(), rtol=0, atol=0
    )
    assert not torch.equal(first.embedding, other.embedding)


def test_mps_is_seeded_and_then_put_back(monkeypatch):
    """A generator on the CPU stands in for Apple's."""
    generator = torch.Generator().manual_seed(99)
    monkeypatch.setattr(torch.mps, "_get_default_mps_generator", lambda: generator)
    monkeypatch.setattr(torch.mps, "manual_seed", generator.manual_seed)
    before = generator.get_state()
    with seeded(3, torch.device("mps")):
        assert generator.initial_seed() == 3
    assert generator.get_state().equal(before)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model(torch.zeros(1, 28, 28)), r"shape \(batch, 1, 28, 28\)"),
        (lambda model: model(torch.zeros(0, 1, 28, 28)), "batch of 1 or more"),
        (lambda model: model(torch.zeros(1, 1, 28, 28).numpy()), "type Tensor"),
        (lambda model: model(torch.zeros(1, 1, 28, 28, dtype=torch.uint8)), "floats"),
        (lambda model: model(torch.full((1, 1, 28, 28), 255.0)), r"\[0, 1\]"),
        (lambda model: model(torch.full((1, 1, 28, 28), torch.nan)), "NaN"),
        (lambda model: model.down(torch.zeros(1, 3, 16)), "top must have shape"),
        (lambda model: model.generate(top=[]), "top is empty"),
        (lambda model: model.generate(middle=[6]), "no node 6"),
        (lambda model: model.generate(top=[-1]), "each node in top"),
        (lambda model: model.generate(top=[True, False]), "each node in top"),
        (lambda model: model.generate(top=3), r"such as \[3\]"),
        (lambda model: model.generate(lower=[[0]]), "lower must list a mask for each of the 0"),
        (lambda _: apn.APN(tiny(layers=(4,))).generate(middle=[0]), "only a top layer"),
        (lambda model: model.draw(torch.zeros(1, 4, 16), []), "cannot draw along edges"),
        (lambda _: apn.APN({"dim": 32}), "Config"),
    ],
)
def test_bad_input_is_explained(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(apn.APN(tiny()))


def test_importing_the_package_loads_no_lab_and_no_plotting():
    status, loaded = finish([sys.executable, "-c", "import sys, apn_core; print(*sys.modules)"])
    assert status == 0 and "apn_core.model" in loaded.split()
    assert not {"apn_lab", "matplotlib", "pandas", "seaborn", "ipywidgets", "sklearn"} & set(
        loaded.split()
    )
