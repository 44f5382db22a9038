"""Classes found by matching pictures, and the sizes of a tree's parts."""

import pytest
import torch
from helpers import tiny_tree

import apn_core as apn
from apn_lab.extras.digit_trees import clusters, matching, scores
from apn_lab.measure.scoring import matched_accuracy


def test_a_slanted_shifted_stroke_is_set_upright():
    straight, slanted = torch.zeros(2, 1, 1, 28, 28)
    for row in range(4, 24):
        left = 3 + row // 2
        straight[..., row, 12:16] = 1
        slanted[..., row, left : left + 4] = 1
    before = (straight - slanted).square().mean()
    after = (matching.upright(straight) - matching.upright(slanted)).square().mean()
    assert after < 0.1 * before


def test_elastic_matching_forgives_one_pixel_and_not_three():
    outline = torch.zeros(1, 2, matching.MATCHED, matching.MATCHED)
    outline[:, :, 6:12, 8] = 1
    near, far = (matching.elastic_distance(outline, outline.roll(step, dims=3)) for step in (1, 3))
    assert near == 0 < far


def test_the_best_match_of_a_moved_digit_is_that_digit_and_never_the_image_itself(digits):
    pixels = digits[0].pixels[:100]
    found = matching.best_matches(pixels[:20].roll(2, dims=3), 1, among=pixels)
    assert found[:, 0].tolist() == list(range(20))
    assert not (matching.best_matches(pixels, 6) == torch.arange(100)[:, None]).any()


def test_matching_finds_classes_better_than_pixels_do():
    train, _ = apn.Data(2000, 32).load()
    labels = train.labels.numpy()
    by_pixels = clusters.cut_graph(clusters.neighbours_of(train.images().flatten(1)), 10, seed=0)
    by_matching = matching.classes(train.pixels, 10, matches=6, seed=0)
    control = matched_accuracy(by_pixels.numpy(), labels)
    assert matched_accuracy(by_matching.numpy(), labels) > control + 10


def test_smoothing_returns_a_stray_point_to_its_clique():
    clique = torch.tensor([[1, 2, 3, 4], [0, 2, 3, 4], [0, 1, 3, 4], [0, 1, 2, 4], [0, 1, 2, 3]])
    neighbours = torch.cat([clique, clique + 5])
    with_strays = torch.tensor([0, 1, 0, 0, 0, 1, 1, 1, 0, 1])
    assert clusters.smooth(neighbours, with_strays).tolist() == [0] * 5 + [1] * 5


@pytest.mark.parametrize("kind", ["few", "blank", "copies", "colour"])
def test_awkward_pictures_train_to_finite_losses(digits, kind):
    pixels = digits[0].pixels[:33]
    pixels = {
        "few": pixels[:7],
        "blank": pixels * (torch.arange(33) % 2).byte()[:, None, None, None],
        "copies": pixels[:1].expand_as(pixels),
        "colour": pixels[:, :, 4:25].expand(-1, 3, -1, -1),
    }[kind].contiguous()
    shape = {"channels": pixels.shape[1], "image_size": pixels.shape[2:]}
    config = tiny_tree(epochs=1, batch_size=16, tree=apn.Tree(matches=6), **shape)
    curves = apn.train(config, pixels, pixels, torch.device("cpu"))[1]
    assert torch.tensor(list(curves[0].values())).isfinite().all()


def test_part_sizes_count_tiles_off_the_ground():
    owners = torch.zeros(2, 49, dtype=torch.long)
    owners[0, :5] = torch.tensor([1, 1, 1, 2, 2])
    owners[1, :5] = torch.tensor([1, 1, 1, 2, 3])
    assert scores.part_sizes(owners, torch.ones(2)) == {
        "parts": 2.5,
        "single_tiles": 0.4,
        "plain_ones": 0.5,
    }
