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


def test_removing_a_subtree_blanks_its_tiles_and_no_others(model, images):
    tree = ImageTree(model, images[0])
    for part in tree.nodes(0):
        tiles, cut = tree.tiles((0, part)), by_tile(tree.without((0, part)), model)
        assert not cut[tiles].any()
        torch.testing.assert_close(
            cut[~tiles], by_tile(tree.drawn(), model)[~tiles], atol=1e-4, rtol=0
        )
    with pytest.raises(ValueError, match="does not use node 0"):
        tree.without((0, 0))
    with pytest.raises(ValueError, match="a model with a tree"):
        ImageTree(apn.load("small"), images[0])


def test_swapping_the_roots_swaps_the_digits(model, images):
    first, second = ImageTree(model, images[0]), ImageTree(model, images[1])
    (ours,), (theirs,) = first.nodes(1), second.nodes(1)
    assert torch.equal(first.grafted((1, ours), second, (1, theirs)), second.drawn())


def test_every_control_redraws_and_a_blank_image_is_explained(model, images):
    editor = SubtreeEditor(model, torch.cat([images, torch.zeros_like(images[:1])]))
    upper, lower = editor.sides
    assert editor.action.value == "Keep" and bytes(upper.redrawn.value) == png(
        ImageTree(model, images[0]).drawn()
    )
    upper.digit.value, upper.subtree.index, editor.action.value = 3, 1, "Remove"
    first, second = ImageTree(model, images[3]), ImageTree(model, images[1])
    assert (
        bytes(upper.redrawn.value) == png(first.without(upper.subtree.value)) != png(first.drawn())
    )
    editor.action.value = "Swap"
    assert bytes(lower.redrawn.value) == png(
        second.grafted(lower.subtree.value, first, upper.subtree.value)
    )
    lower.digit.value = len(images)
    assert "blank" in editor.status.value and bytes(upper.redrawn.value) == png(first.drawn())
    lower.digit.value, editor.action.value = 1, "Keep"
    assert "blank" not in editor.status.value and bytes(lower.redrawn.value) == png(second.drawn())
