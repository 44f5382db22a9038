"""The tree network is a tree, nothing goes around it, and the shipped one meets its targets."""

import copy
import json
import math
from itertools import pairwise

import pytest
import torch
from helpers import tiny_tree
from torch.nn import functional as F

import apn_core as apn
from apn_lab.extras.digit_trees import scores as scoring
from apn_lab.extras.digit_trees.config import TreeConfig
from apn_lab.extras.digit_trees.network import geometry
from apn_lab.extras.digit_trees.network.claims import claims
from apn_lab.extras.digit_trees.network.model import TreeLayers
from apn_lab.extras.digit_trees.network.tokens import GROUND
from apn_lab.measure import shape
from apn_lab.measure.scoring import matched_accuracy


@pytest.fixture(scope="module")
def shipped():
    return apn.load("tree").requires_grad_(False)


def test_the_config_selects_the_tree_and_survives_json_and_a_file(tmp_path, images):
    config = tiny_tree(tree=apn.Tree(rounds=1))
    assert TreeConfig.from_dict(json.loads(json.dumps(config.to_dict()))) == config
    assert "tree" not in apn.Config().to_dict()

    model = apn.APN(config)
    assert type(model) is type(copy.deepcopy(model)) is apn.APN
    assert type(model.layers) is TreeLayers
    apn.save(model, tmp_path / "model")
    loaded = apn.load(tmp_path / "model")
    assert loaded.config == config
    assert torch.equal(loaded(images).reconstruction, model(images).reconstruction)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"tree": True}, "tree must be"),
        ({"tree": {"stroke": 1}}, "stroke"),
        ({"tree": {"strokes": -1}}, "strokes"),
        ({"tree": {"smudge": 2}}, "chance"),
        ({"tree": {"objects": 11}}, "a root for each object"),
        ({"layers": (10,)}, "layers"),
        ({"constraints": "all", "stride": 2}, "no use for .'constraints', 'stride'"),
    ],
)
def test_a_bad_setting_is_named(changes, named):
    with pytest.raises(ValueError, match=named):
        apn.tree_config(**changes)


@pytest.mark.parametrize(
    "changes", [{}, {"layers": (8, 5, 3), "channels": 3, "image_size": (12, 20), "patch": (3, 4)}]
)
def test_each_child_has_one_parent_and_the_top_alone_gives_the_reconstruction(changes):
    config = tiny_tree(**changes)
    random = torch.Generator().manual_seed(0)
    images = torch.rand(3, config.channels, *config.image_size, generator=random)
    images[..., :8] = 0
    model = apn.APN(config)
    parse = model(images)

    assert len(parse.attention) == len(parse.attention_down) == len(config.layers)
    for level, (children, nodes) in enumerate(pairwise([config.patches, *config.layers])):
        up = parse.attention[level]
        assert up.shape == parse.attention_down[level].mT.shape == (3, nodes, children)
        assert parse.parents[level].shape == (3, children)
        torch.testing.assert_close(up.sum(dim=1), torch.ones(3, children))
    is_blank = ~apn.patchify(images, config).any(dim=2)
    assert torch.equal(parse.parents[0] == GROUND, is_blank)
    assert torch.equal(model.down(parse.top), parse.reconstruction)
    assert model.draw(parse.top, parse.parents).shape == images.shape
    assert model.generate(top=[1]).shape == images[:1].shape


def test_the_roots_in_use_are_the_ancestors_of_the_tiles(shipped, images):
    parse = shipped(images)
    roots = shape.ancestors(parse.parents)[-1]
    sizes = shape.tiles_under(roots, parse.parents[0] != GROUND, 10)
    assert torch.equal(sizes > 0, parse.top.any(dim=2))


def test_a_parse_does_not_depend_on_the_rest_of_the_batch(shipped, images):
    batch = shipped(torch.cat([images, torch.ones_like(images[:1]), torch.zeros_like(images[:1])]))
    torch.testing.assert_close(batch.top[:1], shipped(images[:1]).top, atol=1e-3, rtol=1e-3)
    assert batch.reconstruction.isfinite().all()


def test_a_routing_sees_no_padding_so_its_parse_does_not_depend_on_the_batch_either(images):
    # This softmax runs over the children, so padding would count.
    model = apn.load("tree", routing=lambda scores: scores.softmax(dim=-2))
    image = images[:1]
    alone = model(image)
    batch = model(torch.cat([image, torch.ones_like(image), torch.zeros_like(image)]))
    in_batch = [level[:1] for level in batch.attention]
    torch.testing.assert_close(in_batch, alone.attention, atol=1e-4, rtol=1e-3)
    assert not model(torch.zeros_like(image)).top.any()


def test_a_blank_image_has_no_tree_and_comes_back_blank(shipped):
    parse = shipped(torch.zeros(1, 1, 28, 28))
    assert not parse.top.any() and not parse.reconstruction.any() and not parse.parents[0].any()


def test_a_tile_hears_only_its_own_ancestors(shipped, images):
    parse = shipped(images[:2])
    lowest, upper = (edges[:1].clone() for edges in parse.parents)
    part = lowest.max()
    spare_root = int(parse.top[0].any(dim=1).byte().argmin())

    # Hang one part of the first image from the second image's root.
    upper[0, part] = spare_root
    top = parse.top[:1].clone()
    top[0, spare_root] = parse.top[1].sum(dim=0)

    change = shipped.draw(top, [lowest, upper]) - shipped.draw(parse.top, parse.parents)[:1]
    has_changed = apn.patchify(change, shipped.config).abs().amax(dim=2) > 1e-4
    assert torch.equal(has_changed, lowest == part)


def test_bad_edges_and_masks_are_named(shipped, images):
    parse = shipped(images)
    lowest, upper = parse.parents
    for parents, named in (
        ([lowest], "each of the 2"),
        ([lowest[:1], upper], "shape"),
        ([lowest, upper + 10], "0 to 9"),
    ):
        with pytest.raises(ValueError, match=named):
            shipped.draw(parse.top, parents)
    with pytest.raises(ValueError, match="empty"):
        shipped.generate(top=[])


def test_each_root_generates_a_digit_that_goes_back_to_it_and_masked_parts_draw_nothing(shipped):
    drawn = torch.cat([shipped.generate(top=[root]) for root in range(10)]).clamp(0, 1)
    assert shipped(drawn).top.norm(dim=2).argmax(dim=1).tolist() == list(range(10))
    assert not shipped.generate(top=[3], middle=[GROUND]).any()


def test_the_geometry_is_that_of_a_gaussian():
    config = apn.tree_config()
    diagonal_band = torch.ones(28, 28).tril(3).triu(-6)
    image = torch.rand(1, 1, 28, 28, generator=torch.Generator().manual_seed(0)) * diagonal_band

    points = (torch.cartesian_prod(torch.arange(28.0), torch.arange(28.0)) - 13.5) / 4
    ink = image.flatten()
    covariance = points.T.cov(correction=0, aweights=ink) + geometry.SLACK * torch.eye(2)
    gaussian = torch.distributions.MultivariateNormal(ink @ points / ink.sum(), covariance)
    expected = ink @ gaussian.log_prob(points) / ink.sum() + math.log(2 * math.pi)

    patches = apn.patchify(image, config)
    tiles = torch.einsum("btv,tvm->btm", patches, geometry.pixel_moments(config))
    whole = tiles.sum(dim=1, keepdim=True)
    assert geometry.likelihood(whole, whole).item() == pytest.approx(expected.item(), abs=1e-3)


def test_the_shipped_tree_meets_its_targets_and_the_thesis_s_model_does_not(shipped):
    _, validation = apn.Data(32, 1000).load()
    tree, _ = scoring.parse_scores(shipped, validation.pixels)
    assert shape.misses(tree) == []
    assert 3 * tree["faithful_mse"] < 0.06 < tree["faithful_swapped_mse"]
    roots = shipped(validation.images()).top.norm(dim=2).argmax(dim=1)
    assert matched_accuracy(roots.numpy(), validation.labels.numpy()) > 95

    thesis, _ = scoring.parse_scores(apn.load("tuned"), validation.pixels[:64])
    assert "level1_depends" in shape.misses(thesis)
    assert thesis["faithful_mse"] > 0.02 > thesis["mse"]


def test_as_many_queries_claim_as_there_are_groups_and_each_takes_the_group_that_suits_it():
    kin = F.one_hot(torch.tensor([[0, 0, 1, 1, 2], [3, 3, 3, 3, 3]]), 16).float()
    ink = torch.tensor([[1, 1, 1, 1, 0.1], [1, 1, 1, 1, 1]])  # the 0.1 is a speck
    content = torch.zeros(2, 4, 5)  # (images, queries, children)
    content[0, 3, :2] = 5
    content[0, 1, 2:4] = 5
    content[1, 2] = 5
    claimed = claims(content, kin, ink, alike=0.6)
    assert claimed.any(dim=2).tolist() == [[False, True, False, True], [False, False, True, False]]
    assert claimed[0, [3, 1]].argmax(dim=1).tolist() == [0, 1]
