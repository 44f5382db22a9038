import torch
from helpers import tiny

import apn_core as apn
from apn_lab.show import plots
from apn_lab.show.widgets import AttentionExplorer, MaskExplorer, png


def test_every_control_draws_the_image_of_its_mask():
    model = apn.APN(tiny())
    explorer = MaskExplorer(model)
    top, middle = explorer.masks["top"], explorer.masks["middle"]

    def shows(*masks):
        return bytes(explorer.picture.value) == png(model.generate(*masks)[0])

    assert shows(None, None)
    top.one.value = 2
    assert shows([2], None) and not shows(None, None) and top.span.value == (2, 2)
    middle.span.value = (1, 3)
    assert shows([2], [1, 2, 3])
    middle.toggles[5].value = True
    assert shows([2], [1, 2, 3, 5])
    top.everything.click()
    assert shows(None, [1, 2, 3, 5]) and explorer.status.value == "Active nodes: 4 top, 4 middle"


def test_an_empty_mask_asks_for_a_node_and_recovers():
    explorer = MaskExplorer(apn.APN(tiny(layers=(1,))))
    (toggle,) = explorer.masks["top"].toggles
    toggle.value = False
    assert "at least one top node" in explorer.status.value and explorer.picture.layout.visibility == "hidden"
    toggle.value = True
    assert explorer.picture.layout.visibility == "visible"


@torch.no_grad()
def test_the_attention_explorer_follows_its_controls(images):
    model = apn.APN(tiny())
    explorer, (lower, upper) = AttentionExplorer(model, images), model(images).attention
    explorer.digit.value, explorer.node.value = 2, 5
    assert bytes(explorer.picture.value) == png(plots.overlay(images[2], lower[2, 5], model.config))
    explorer.layer.value = 1  # it has no node 5
    assert explorer.node.value == 3
    assert bytes(explorer.picture.value) == png(plots.overlay(images[2], (upper @ lower)[2, 3], model.config))


def test_an_overlay_lights_the_tile_that_is_attended():
    red = plots.overlay(torch.zeros(1, 28, 28), torch.eye(16)[6], tiny())[0]
    assert red[7:14, 14:21].min() > 0.5 and red.count_nonzero() == 49
