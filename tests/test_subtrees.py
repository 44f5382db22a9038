"""Removing and swapping subtrees, and the widget that does it."""

import pytest
import torch

import apn_core as apn
from apn_lab.extras.digit_trees.editor import SubtreeEditor
from apn_lab.extras.digit_trees.subtrees import ImageTree
from apn_lab.widgets.image_widgets import png


@pytest.fixture(scope="module")
def model():
    return apn.load("tree")


def by_tile(image, model):
    return apn.patchify(image[None], model.config)[0]


def shows(side, image):
    return bytes(side.redrawn.value) == png(image)


def test_removing_a_subtree_blanks_its_tiles_and_no_others(model, images):
    tree = ImageTree(model, images[0])
    whole = by_tile(tree.drawn(), model)
    for part in tree.nodes(0):
        tiles = tree.tiles((0, part))
        cut = by_tile(tree.without((0, part)), model)
        assert not cut[tiles].any()
        torch.testing.assert_close(cut[~tiles], whole[~tiles], atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="does not use node 0"):
        tree.without((0, 0))
    with pytest.raises(ValueError, match="a model with a tree"):
        ImageTree(apn.load("small"), images[0])


def test_swapping_the_roots_swaps_the_digits(model, images):
    first = ImageTree(model, images[0])
    second = ImageTree(model, images[1])
    (ours,) = first.nodes(1)
    (theirs,) = second.nodes(1)
    assert torch.equal(first.grafted((1, ours), second, (1, theirs)), second.drawn())


def test_every_control_redraws_and_a_blank_image_is_explained(model, images):
    editor = SubtreeEditor(model, torch.cat([images, torch.zeros_like(images[:1])]))
    upper, lower = editor.sides
    assert editor.action.value == "Keep"
    assert shows(upper, ImageTree(model, images[0]).drawn())

    first = ImageTree(model, images[3])
    second = ImageTree(model, images[1])
    upper.digit.value = 3
    upper.subtree.index = 1
    editor.action.value = "Remove"
    assert shows(upper, first.without(upper.subtree.value))
    assert not shows(upper, first.drawn())

    editor.action.value = "Swap"
    assert shows(lower, second.grafted(lower.subtree.value, first, upper.subtree.value))

    lower.digit.value = len(images)
    assert "blank" in editor.status.value
    assert shows(upper, first.drawn())

    lower.digit.value = 1
    editor.action.value = "Keep"
    assert "blank" not in editor.status.value
    assert shows(lower, second.drawn())
