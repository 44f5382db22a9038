"""The grammar of pictures against brute force, and its fast chart against the plain one."""

import copy
import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch

import apn_core as apn
from apn_core.grammar import chart, fast_chart
from apn_core.grammar.pictures.rules import cuts_of
from apn_core.grammar.pictures.tiles import distinct_rows
from apn_lab.measure.picture_grammars import histogram_bits


def tiny(**changes):
    """A random grammar of 2x3 tiles of one pixel."""
    settings = {
        "image_size": (2, 3),
        "patch": 1,
        "members": 1,
        "inner": 2,
        "leaves": 2,
        "levels": 2,
        "patterns": 3,
    }
    model = apn.Grammar(apn.grammar_config(tokens="tiles", **settings | changes))
    random = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(torch.randn(weight.shape, generator=random))
    return model.eval()


def all_black_and_white(height, width):
    bits = itertools.product([0.0, 1.0], repeat=height * width)
    return torch.tensor(list(bits)).view(-1, 1, height, width)


def with_two_values(model):
    """Leave white as the only shade that is not black, so that all images can be listed."""
    with torch.no_grad():
        model.tokens.shade_scores[:, 1:255] = -40
    return model


def all_trees(model, image, member, box):
    """Each tree over a box of tiles: its rectangles, and its probability under each top query."""
    left, top, right, bottom = box
    size = (bottom - top, right - left)
    if size == (1, 1):
        level = int(image[0, top, left] > 0)
        by_pattern = model.tokens.level_scores[0].softmax(0)[level]
        return [([box], by_pattern @ model.tokens.pattern_scores[member, 0].softmax(0))]
    tables = model.rules()
    trees = []
    weights = model.rules.cut_weights(tables, size)[member]
    for weight, children in zip(weights, cuts_of(size), strict=True):
        below = []
        for child in children:
            x = left + child.left
            y = top + child.top
            own = all_trees(model, image, member, (x, y, x + child.size[1], y + child.size[0]))
            attention = model.rules.attention(tables, child)[member]
            below.append([(boxes, attention @ inside) for boxes, inside in own])
        for (first_boxes, first), (second_boxes, second) in itertools.product(*below):
            trees.append(([box, *first_boxes, *second_boxes], weight * first * second))
    return trees


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("size", [(2, 3), (3, 3), (1, 4), (2, 1)])
def test_the_probabilities_of_all_images_sum_to_one(size, members):
    model = with_two_values(tiny(image_size=size, members=members))
    total = model.log_prob(all_black_and_white(*size)).exp().sum()
    assert total.item() == pytest.approx(1, abs=1e-5)


def test_the_probabilities_of_all_8_bit_images_sum_to_one():
    model = tiny(image_size=(1, 2), levels=5)
    images = torch.cartesian_prod(torch.arange(256), torch.arange(256)).view(-1, 1, 1, 2) / 255
    assert model.log_prob(images).double().exp().sum().item() == pytest.approx(1, abs=1e-5)


@torch.no_grad()
def test_the_posteriors_and_the_tree_agree_with_brute_force():
    model = tiny(members=2)
    image = torch.tensor([[[1.0, 0, 1], [1, 1, 0]]])
    expected = Counter()
    for member in range(2):
        trees = all_trees(model, image, member, (0, 0, 3, 2))
        chances = torch.stack([model.rules().root[member] @ inside for _, inside in trees])
        for (boxes, _), chance in zip(trees, chances, strict=True):
            expected.update(dict.fromkeys(boxes, chance.item()))
    total = expected[0, 0, 3, 2]
    expected = {box: chance / total for box, chance in expected.items()}

    posteriors = model.down(image[None])
    boxes = [tuple(box) for box in posteriors.grid.boxes.tolist()]
    wanted = [expected[box] for box in boxes]
    assert posteriors.rectangles[0].tolist() == pytest.approx(wanted, abs=1e-5)
    by_cuts = np.bincount(posteriors.grid.parents, posteriors.cuts[0])
    assert by_cuts[6:] == pytest.approx(wanted[6:], abs=1e-5)

    best = max(sum(expected[box] for box in own) for own, _ in trees)
    (root,) = model.parse(image[None])
    assert sum(node.confidence for node in root) == pytest.approx(best, abs=1e-4)
    assert sorted(node.start for node in root if not node.children) == list(range(6))


@pytest.mark.parametrize("counting", [False, True])
@pytest.mark.parametrize(("inner", "leaves"), [(5, 7), (32, 64), (37, 33)])  # a block holds 32
def test_the_fast_chart_has_the_plain_one_s_values_and_gradients(counting, inner, leaves):
    model = tiny(image_size=(8, 6), patch=2, inner=inner, leaves=leaves, levels=4, members=2)
    random = torch.Generator().manual_seed(0)
    batches = torch.randint(256, (2, 3, 1, 8, 6), generator=random).byte()
    allowed = torch.rand(2, 3, inner, generator=random)
    scores = model.scores_of(model.tokens.leaf_log_probs(batches, counting), allowed, counting)
    values = chart.log_likelihoods(scores)
    torch.testing.assert_close(fast_chart.log_likelihoods(scores), values, atol=0, rtol=1e-5)

    tables = [*model.rules.parameters(), model.tokens.pattern_scores, model.tokens.level_scores]
    found = []
    for mean in (values.mean(), fast_chart.mean_log_likelihood(scores)):
        found.append([mean, *torch.autograd.grad(-3 * mean, tables, retain_graph=True)])
    for plain, fast in zip(*found, strict=True):
        largest = plain.abs().max().item()
        assert largest > 1e-4
        torch.testing.assert_close(fast, plain, atol=1e-3 * largest, rtol=1e-4)


def test_tiles_score_the_same_when_their_repeats_are_scored_once():
    plugin = tiny(image_size=(4, 6), patch=2, channels=3, levels=3, members=2).tokens
    random = torch.Generator().manual_seed(0)
    batches = 127 * torch.randint(3, (2, 9, 3, 4, 6), generator=random).byte()
    batches[0, 1:] = 0  # the first member has far fewer distinct quarters
    levels = torch.stack([plugin.levels(batch) for batch in batches]).flatten(2, 4)
    distinct, _ = distinct_rows(levels)
    assert distinct.shape[2] == max(len(table.unique(dim=0)) for table in levels.flatten(0, 1))

    one_by_one = plugin.quarter_log_probs(plugin.pattern_log_probs(levels, False), False).sum(1)
    torch.testing.assert_close(plugin.leaf_log_probs(batches, False).flatten(1, 3), one_by_one)


def test_a_model_of_doubles_takes_the_plain_chart_and_agrees():
    model = tiny()
    images = all_black_and_white(2, 3)
    doubles = copy.deepcopy(model).double().log_prob(images)
    torch.testing.assert_close(doubles.float(), model.log_prob(images))


def test_fill_is_the_mean_over_all_that_could_be_hidden():
    model = tiny(image_size=(2, 4), patch=(1, 4), levels=4, members=2)
    image = torch.tensor([[[[200, 0, 30, 255], [7, 90, 0, 140]]]]) / 255
    hidden = torch.zeros(2, 4, dtype=torch.bool)
    hidden[1, 2] = True  # half of a quarter
    greys = torch.arange(256) / 255
    candidates = image.repeat(256, 1, 1, 1)
    candidates[:, 0, 1, 2] = greys
    expected = model.log_prob(candidates).softmax(0) @ greys

    filled = model.fill(image.masked_fill(hidden, math.nan), hidden)
    assert filled[0, 0, 1, 2].item() == pytest.approx(expected.item(), abs=1e-4)
    assert filled[..., ~hidden].equal(image[..., ~hidden])


def test_fill_keeps_to_the_chosen_nodes_though_another_member_fits_far_better():
    model = tiny(image_size=(4, 4), members=2, patterns=2)
    with torch.no_grad():  # the first member draws black, and the second white
        model.tokens.level_scores[0] = 30 * torch.eye(2)
        model.tokens.pattern_scores[:, 0] = 30 * torch.eye(2)[..., None]
    black = torch.zeros(1, 1, 4, 4)
    corner = torch.arange(16).view(4, 4) == 0
    assert model.fill(black, corner).max() < 0.01
    assert model.fill(black, corner, top=[model.each]).max() > 0.3


def test_samples_and_drawings_follow_the_probabilities():
    model = with_two_values(tiny(image_size=(2, 2), members=2))
    images = all_black_and_white(2, 2)
    chances = model.log_prob(images).exp()
    mean = torch.tensordot(chances, images, 1)
    torch.testing.assert_close(torch.tensordot(model.shares(), model.drawings(), 1), mean)
    everything = torch.ones(2, 2, dtype=torch.bool)
    torch.testing.assert_close(model.fill(images[:1], everything, top=[1]), model.drawings([1]))

    samples = torch.cat([model.generate(seed=2 * seed, noisy=True) for seed in range(600)])
    counts = (samples[:, None] == images).flatten(2).all(-1).sum(0)
    assert counts.sum() == 600
    assert ((counts - 600 * chances).abs() < 4 * (600 * chances).sqrt() + 1).all()


def test_any_query_generates_its_own_rectangle():
    model = tiny(image_size=(4, 9), patch=(2, 3), channels=3, members=2)
    (root,) = model.parse(torch.rand(1, 3, 4, 9, generator=torch.Generator().manual_seed(0)))
    assert root.query in model.queries_of()
    for node in root:
        left, top, right, bottom = node.box
        shape = (1, 3, bottom - top, right - left)
        assert model.generate(top=[node.query]).shape == shape
        assert model.drawings([node.query]).shape == shape
        assert model.sample(top=[node.query]).query == node.query


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"image_size": 4000}, "at most 16"),
        ({"image_size": 4}, "2 or more"),
        ({"image_size": 30}, "do not fill"),
        ({"levels": 1}, "levels"),
        ({"levels": 300}, "256 levels"),
        ({"learning_rate": 2}, "below 1"),
        ({"prior": 0}, "prior"),
        ({"dim": 16}, "no use for"),
        ({"lean": 0.3}, "no use for"),
        ({"tokens": "words", "patch": 2}, "no use for"),
        ({"subject": "digits", "image_size": 32}, "must be 28"),
    ],
)
def test_bad_settings_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        apn.grammar_config(**{"tokens": "tiles"} | changes)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model, images: model.log_prob(images[0]), "must have shape"),
        (lambda model, images: model.log_prob(255 * images), r"lie in \[0, 1\]"),
        (lambda model, images: model.log_prob(images * math.nan), "NaN"),
        (lambda model, images: model.log_prob("picture.png"), "Tensor"),
        (lambda model, images: model.fill(images), "boolean mask"),
        (lambda model, images: model.fill(images, images), "boolean mask"),
        (lambda model, images: model.fill(images, images[..., :2] > 0), "not of shape"),
        (lambda model, images: model.fill(images, images > 0, top=[2]), "top nodes"),
        (lambda model, images: model.generate(top=[0, 2]), "one size"),
        (lambda model, images: model.generate(top=[999]), "no node"),
        (lambda model, images: model.queries_of((9, 9)), "size must be"),
        (lambda model, images: model.surprisal(images), "in a row"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(tiny(), all_black_and_white(2, 3))


def bars(count, seed):
    """Images with one upright bar, in one of three colours and places."""
    random = torch.Generator().manual_seed(seed)
    pixels = torch.zeros(count, 3, 6, 6, dtype=torch.uint8)
    for image, kind in zip(pixels, torch.randint(3, (count,), generator=random), strict=True):
        image[kind, :, 2 * kind] = 255
    return pixels


BARS = {"image_size": 6, "channels": 3, "patch": 2, "inner": 8, "leaves": 8, "batch_size": 8}


@pytest.mark.parametrize("start", [{"members": 1}, {"members": 2}])
def test_training_learns_the_code_and_fills_a_bar_in(start):
    config = apn.grammar_config(tokens="tiles", **BARS, **start, patterns=8, learning_rate=0.5)
    model, curves = apn.train(config, bars(200, 0), bars(20, 1))
    assert curves[-1]["validation_bits"] < histogram_bits(bars(200, 0), bars(20, 1)) / 3
    images = bars(9, 2) / 255
    lower_rows = (torch.arange(6) >= 2)[:, None]
    assert (model.fill(images, lower_rows) - images).abs().max() < 0.3


def test_a_larger_prior_leaves_more_for_images_unlike_any_that_were_seen():
    unlike = bars(5, 2).mT
    log_probs = []
    for prior in (0.01, 10):
        config = apn.grammar_config(tokens="tiles", **BARS, members=1, patterns=8, prior=prior)
        model, _ = apn.train(config, bars(200, 0), bars(8, 1))
        log_probs.append(model.log_prob(unlike))
    assert (log_probs[1] > log_probs[0] + 5).all()


def test_a_resumed_training_ends_as_an_unbroken_one_and_its_file_opens(tmp_path):
    config = apn.grammar_config(tokens="tiles", **BARS, members=2, epochs=2)
    whole, _ = apn.train(config, bars(40, 0), bars(8, 1))

    def stop(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "checkpoint.safetensors"
    with pytest.raises(KeyboardInterrupt):
        apn.train(config, bars(40, 0), bars(8, 1), checkpoint=checkpoint, progress=stop)
    resumed, _ = apn.train(config, bars(40, 0), bars(8, 1), checkpoint=checkpoint)
    apn.save(resumed, tmp_path / "bars.safetensors")
    opened = apn.load(tmp_path / "bars.safetensors")
    assert opened.config == config
    torch.testing.assert_close(opened.state_dict(), whole.state_dict(), rtol=0, atol=0)
