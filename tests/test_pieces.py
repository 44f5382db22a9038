"""Finding pieces in line drawings, drawing them again, and the tree that learns them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F

import apn_core as apn
from apn_core.tree.layers import claims
from apn_lab.data import kanji
from apn_lab.studies.kanji import pieces
from apn_lab.studies.kanji.objective import kin_loss
from apn_lab.studies.kanji.redrawing import redrawn
from apn_lab.train.tree_objective import matching_loss


def lines(*ends):
    pen = ImageDraw.Draw(picture := Image.new("F", (64, 64)))
    for line in ends:
        pen.line(line, 1, 2)
    return np.asarray(picture)


def small(**changes):
    config = apn.kanji_config(dim=16, epochs=2, batch_size=8)
    return replace(config, tree=replace(config.tree, **{"scales": 2, "depth": 1} | changes))


def lesson(picture):
    drawing = pieces.Drawing.of(picture)
    return torch.tensor(drawing.points), torch.tensor(pieces.found([drawing])[0])


PLUS = [(4, 32, 26, 32), (15, 8, 15, 56)]
BARS = [(38, 10, 60, 10), (38, 32, 60, 32), (38, 54, 60, 54)]


def test_strokes_go_through_a_crossing_and_the_cut_goes_between_the_halves():
    points, (strokes, _, components) = lesson(lines(*PLUS, *BARS))
    right = points[:, 1] > 0.5
    assert len(strokes[~right].unique()) == 2 and len(strokes[right].unique()) == 3
    assert torch.equal(components == components[right][0], right)


def test_a_box_is_cut_from_what_it_surrounds():
    points, levels = lesson(lines((6, 6, 58, 6, 58, 58, 6, 58, 6, 6), (22, 32, 42, 32), (32, 22, 32, 42)))
    inside = (points - 0.5).abs().amax(dim=1) < 0.25
    assert torch.equal(levels[2] == levels[2, inside][0], inside)


def test_recurrence_overrules_the_cleanest_cut():
    left, middle, right = (8, 8, 8, 56), (22, 8, 22, 56), [(30, 8, 30, 56), (30, 32, 58, 32)]
    others = [lines(left, middle, (42, y, 60, 64 - y)) for y in range(8, 26, 3)]
    others += [lines((4, y, 12, 64 - y), *right) for y in range(8, 26, 3)]
    drawings = [pieces.Drawing.of(picture) for picture in [*others, lines(left, middle, *right)]]

    def joins_the_two_bars(**options):
        components, across = pieces.found(drawings, **options)[-1][2], drawings[-1].points[:, 1]
        return len(set(components[across < 26 / 64])) == 1

    assert joins_the_two_bars() and not joins_the_two_bars(weight=0)


@pytest.mark.parametrize("picture", [lines((8, 32, 56, 32)), lines((30, 30, 31, 30)), np.ones((64, 64))])
def test_a_single_mark_stays_whole(picture):
    drawing = pieces.Drawing.of(picture)
    levels = pieces.found([drawing])
    assert not levels[0].any() and pieces.shapes_of([drawing], levels, 200).isfinite().all()


def test_a_blank_picture_is_refused():
    with pytest.raises(ValueError, match="light ink on black"):
        pieces.Drawing.of(np.zeros((64, 64)))


def test_with_nothing_moved_the_picture_comes_back_and_each_level_covers_its_ink():
    picture, config = lines(*PLUS, *BARS), small(stray=0, warp=0)
    images, levels = redrawn([lesson(picture)], config, torch.Generator().manual_seed(0))
    assert np.corrcoef(images.ravel(), picture.ravel())[0, 1] > 0.9
    assert all(torch.equal(level.any(dim=2), apn.patchify(images, config).any(dim=2)) for level in levels)
    assert [level.shape[2] for level in levels[::2]] == [5, 2]
    left = levels[2].unflatten(1, config.grid)[0, :, :16].sum(dim=(0, 1))
    assert left.min() == 0 < left.max()


@pytest.mark.parametrize("change", [{"stray": 0}, {"warp": 0}])
def test_straying_and_warping_each_change_the_picture(change):
    images = redrawn([lesson(lines(*PLUS, *BARS))] * 2, small(**change), torch.Generator().manual_seed(0))[0]
    assert (images[0] - images[1]).abs().max() > 0.9


def test_as_many_queries_claim_as_there_are_groups_and_each_takes_the_group_that_suits_it():
    kin = F.one_hot(torch.tensor([[0, 0, 1, 1, 2], [3, 3, 3, 3, 3]]), 16).float()
    content = torch.zeros(2, 4, 5)
    content[0, 3, :2], content[0, 1, 2:4], content[1, 2] = 5, 5, 5
    claimed = claims(content, kin, torch.tensor([[1, 1, 1, 1, 0.1], [1, 1, 1, 1, 1]]), 0.6)  # the 0.1 is a speck
    assert claimed.any(dim=2).tolist() == [[False, True, False, True], [False, False, True, False]]
    assert claimed[0, [3, 1]].argmax(dim=1).tolist() == [0, 1]


def test_one_parent_for_all_pieces_is_charged():
    ink = torch.eye(2)[None] / 2
    apart, together = torch.eye(2).flip(0)[None], torch.tensor([[[1.0, 1.0], [0.0, 0.0]]])
    assert matching_loss(apart, ink) < 0.01 and matching_loss(together, ink) > 3
    assert kin_loss(apart, ink) < 0.01 and kin_loss(together.mT, ink) > 3


def test_training_learns_and_resumes_to_the_same_weights(tmp_path):
    pixels = kanji.pictures(kanji.load("train", 32))
    whole, curves = apn.train(small(), pixels, pixels[:4])
    assert set(curves[0]) >= {"pieces", "shapes", "reconstruction", "edges"}
    assert curves[1]["edges"] < curves[0]["edges"]

    def interrupt(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apn.train(small(), pixels, pixels[:4], checkpoint=tmp_path / "state", progress=interrupt)
    apn.save(apn.train(small(), pixels, pixels[:4], checkpoint=tmp_path / "state")[0], tmp_path / "model")
    torch.testing.assert_close(apn.load(tmp_path / "model").state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("field", ["recurrence", "claim", "scales", "shapes"])
def test_every_ablation_can_take_a_step(field):
    model = apn.APN(small(**{field: 0}))
    terms = apn.TreeObjective(model, kanji.pictures(kanji.load("train", 8)))(torch.arange(2))
    sum(terms.values()).backward()
    assert model.layers.ups[0].kin.weight.grad.abs().sum() > 0


def test_a_tree_of_pieces_refuses_what_it_cannot_learn():
    for changes in ({"layers": (40, 4)}, {"channels": 3}):
        with pytest.raises(ValueError, match="tree of pieces"):
            apn.kanji_config(**changes)
    with pytest.raises(ValueError, match="cosine"):
        apn.Tree(claim=1)
