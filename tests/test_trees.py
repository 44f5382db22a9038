"""The measures of a parse tree must pass a real one and reject each cheat."""

import pytest
import torch
from sklearn.cluster import KMeans
from torch.nn import functional as F

import apn_core as apn
from apn_lab.extras.digit_trees import scenes
from apn_lab.measure import grouping, shape

CONFIG = apn.Config(dim=32, layers=(16, 6))
PLACES = torch.cartesian_prod(torch.arange(7), torch.arange(7))
FIXED_TOP = torch.arange(16) % 6


@pytest.fixture(scope="module")
def sample(digits):
    return digits[1].images()


def hard(*parents):
    return [
        F.one_hot(level.expand(128, -1), size).mT.float()
        for level, size in zip(parents, CONFIG.layers, strict=True)
    ]


def shuffled(size):
    """For each image, another order of a layer's nodes."""
    return torch.rand(128, size, generator=torch.Generator().manual_seed(size)).argsort(dim=1)


def missed(attention, images):
    return {
        name.split("_", 1)[-1]
        for name in shape.misses(shape.measure(attention, shape.inked(images, CONFIG), (7, 7)))
    }


def test_a_real_tree_passes(sample):
    """Each digit's ink in three clusters under one root, on nodes that change with the image."""
    clusters = [
        KMeans(3, n_init=1, random_state=0).fit(PLACES[ink]).predict(PLACES)
        for ink in shape.inked(sample, CONFIG)
    ]
    parts = shuffled(16).gather(
        1, torch.stack([torch.from_numpy(found).long() for found in clusters])
    )
    assert missed(hard(parts, shuffled(6)[:, :1].expand(-1, 16)), sample) == set()


def test_uniform_attention_is_not_crisp(sample):
    assert "crisp" in missed(
        [torch.full((128, 16, 49), 1 / 49), torch.full((128, 6, 16), 1 / 16)], sample
    )


def test_a_fixed_grid_does_not_depend_on_the_image(sample):
    found = missed(hard(PLACES[:, 0] // 2 * 4 + PLACES[:, 1] // 2, FIXED_TOP), sample)
    assert "depends" in found and not found & {"crisp", "coherent"}


def test_a_random_network_is_not_coherent_even_when_it_is_made_crisp(sample):
    parse = apn.APN(CONFIG)(sample)
    assert {"crisp", "coherent"} <= missed(parse.attention, sample)
    assert "coherent" in missed(hard(*parse.parents), sample)


def test_a_stick_fails_only_by_not_branching(sample):
    assert missed(hard(shuffled(16)[:, :1].expand(-1, 49), FIXED_TOP), sample) == {"branches"}


def test_a_codebook_is_not_coherent(sample):
    tiles = apn.patchify(sample, CONFIG).flatten(0, 1)
    codes = (
        torch.from_numpy(KMeans(16, n_init=1, random_state=0).fit_predict(tiles))
        .long()
        .view(128, 49)
    )
    found = missed(hard(codes, FIXED_TOP), sample)
    assert "coherent" in found and not found & {"crisp", "depends"}


def test_the_measures_of_a_tree_worked_by_hand():
    ink = torch.tensor(
        [[1, 1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 0, 0]]
    ).bool()  # one row of seven tiles
    lower = F.one_hot(torch.tensor([[0, 0, 1, 1, 2, 2, 3], [0, 1, 0, 1, 3, 3, 3]]), 4).mT.float()
    lower[:, :, 6] = 0.25  # blank tiles, and nodes with no ink, count for nothing
    upper = torch.tensor([[0.8, 0.8, 0.8, 0.5], [0.2, 0.2, 0.2, 0.5]]).expand(2, -1, -1)
    assert shape.measure([lower, upper], ink, (1, 7)) == pytest.approx(
        {"branches": 1 / 2, "coherent": 3 / 5}
        | {
            "level1_crisp": 1,
            "level1_depends": 2 / 4,
            "level1_in_use": 5 / 8,
            "level1_ever_used": 3 / 4,
        }
        | {
            "level2_crisp": 0.8,
            "level2_depends": 0,
            "level2_in_use": 1 / 2,
            "level2_ever_used": 1 / 2,
        }
    )


def test_parents_name_each_childs_strongest_parent(sample):
    parse = apn.APN(CONFIG)(sample)
    assert [tuple(level.shape) for level in parse.parents] == [(128, 49), (128, 16)]
    assert torch.equal(
        parse.attention[1].gather(1, parse.parents[1][:, None])[:, 0],
        parse.attention[1].amax(dim=1),
    )
    pixels = grouping.on_pixels(shape.ancestors(parse.parents)[1], CONFIG)
    assert pixels[5, 9, 14] == parse.parents[1][5, parse.parents[0][5, 2 * 7 + 3]]


@pytest.mark.parametrize("kind", ["digits", "shapes"])
def test_scenes_know_their_objects_and_touching_ones_defeat_the_controls(digits, kind):
    made = scenes.two_digits(digits[0].pixels, 80) if kind == "digits" else scenes.two_shapes(80)
    assert 0.1 < made.touching.float().mean() < 0.7
    assert (made.pixels[:, 0][made.objects != grouping.NOBODY] > 60).all()
    assert grouping.foreground_ari(1 - made.objects, made.objects).min() == 1
    blots = grouping.foreground_ari(grouping.connected_components(made.pixels), made.objects)
    assert blots[~made.touching].mean() > 0.95 and blots[made.touching].mean() < 0.1
    split, kmeans = (
        grouping.foreground_ari(control(made.pixels), made.objects).mean()
        for control in (grouping.fixed_split, grouping.kmeans_on_ink)
    )
    assert 0.2 < split < kmeans < 1


def test_every_stroke_lies_in_one_shape():
    made = scenes.two_shapes(20, seed=1)
    assert torch.equal(made.pixels, scenes.two_shapes(20, seed=1).pixels)
    for parts, objects in zip(made.parts, made.objects, strict=True):
        strokes = parts[parts != grouping.NOBODY].unique()
        assert 6 <= len(strokes) <= 8 and all(
            len(objects[parts == stroke].unique()) == 1 for stroke in strokes
        )
