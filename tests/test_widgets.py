import io

import matplotlib.pyplot as plt
import pytest
import torch
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st

import apn_core as apn
from apn_lab.show import plots
from apn_lab.show.diagrams import Diagram
from apn_lab.widgets.image_widgets import png
from apn_lab.widgets.mask_explorer import LayerMask, MaskExplorer


def test_every_control_draws_the_image_of_its_mask(digits):
    model = apn.APN(tiny())
    explorer = MaskExplorer({"tiny": model}, digits[1])
    top = explorer.masks["top"]
    middle = explorer.masks["middle"]

    def shows(*masks):
        return bytes(explorer.pictures[0].value) == png(model.generate(*masks)[0])

    top.everything.click()
    assert shows(None, None)
    assert not explorer.images[-1].any()
    top.single.value = 2
    assert shows([2], None)
    assert not shows(None, None)
    assert top.span.value == (2, 2)
    middle.span.value = (1, 3)
    assert shows([2], [1, 2, 3])
    middle.toggles[5].value = True
    assert shows([2], [1, 2, 3, 5])
    top.everything.click()
    assert shows(None, [1, 2, 3, 5])
    assert "all 4 top nodes and middle nodes 1, 2, 3, 5" in explorer.status.value


CONTROLS = st.sampled_from(["toggle", "single", "span"])
NODES = st.integers(0, 5)


@given(st.lists(st.tuples(CONTROLS, NODES, NODES)))
def test_no_control_ever_disagrees_with_the_mask(moves):
    mask = LayerMask("top", torch.zeros(6, 1, 2, 2), lambda: None)
    for control, first, second in moves:
        if control == "toggle":
            mask.toggles[first].value = not mask.toggles[first].value
        elif control == "single":
            mask.single.value = first
        else:
            mask.span.value = sorted((first, second))
        assert mask.single.value == (mask.active[0] if len(mask.active) == 1 else -1)
        low, high = mask.span.value
        assert mask.span.layout.visibility == "hidden" or mask.active == list(range(low, high + 1))


@torch.no_grad()
def test_a_real_digit_is_redrawn_with_and_without_the_chosen_nodes(digits):
    models = {name: apn.load(name) for name in ("original", "leaky", "tuned", "tree")}
    explorer = MaskExplorer(models, digits[1], example=2)
    image, label = digits[1][3]
    assert explorer.choice.options == tuple(models)
    assert len(explorer.masks["top"].active) == 1
    assert "like an average 0. Redrawing this 0" in explorer.status.value
    explorer.example.value = 3
    for name in ("original", "tuned"):
        explorer.choice.value = name
        model = apn.load(name)
        explorer.masks["top"].single.value = 5
        top = model(image[None]).top
        parts = (top, top[:, [5]], torch.cat([top[:, :5], top[:, 6:]], dim=1))
        wanted = [image]
        for part in parts:
            drawn = model.layers.descend(part, model.layers.targets())[0]
            wanted.append(drawn[0].clamp(0, 1))
        torch.testing.assert_close(explorer.images[1:], wanted)
        assert f"Redrawing this {label}" in explorer.status.value
    explorer.choice.value = "leaky"
    for drawn in explorer.images[2:]:
        assert (drawn - image).square().mean() < 0.005, "any top nodes will do"
    explorer.choice.value = "tree"
    strengths = apn.load("tree")(image[None]).top.norm(dim=2)
    explorer.masks["top"].single.value = int(strengths.argmax())
    whole, only, without = explorer.images[2:]
    assert whole.equal(only)
    assert whole.any()
    assert not without.any()


def test_an_empty_mask_asks_for_a_node_and_recovers(digits):
    explorer = MaskExplorer({"tiny": apn.APN(tiny(layers=(1,)))}, digits[1])
    (toggle,) = explorer.masks["top"].toggles
    toggle.value = False
    assert "at least one top node" in explorer.status.value
    assert explorer.pictures[0].layout.visibility == "hidden"
    toggle.value = True
    assert explorer.pictures[0].layout.visibility == "visible"


def test_an_overlay_lights_the_tile_that_is_attended():
    red = plots.overlay(torch.zeros(1, 28, 28), torch.eye(16)[6], tiny())[0]
    assert red[7:14, 14:21].min() > 0.5
    assert red.count_nonzero() == 49
    assert not plots.overlay(torch.zeros(1, 28, 28), torch.zeros(16), tiny()).any()


@pytest.mark.filterwarnings("error")
def test_a_diagram_is_saved_and_then_shown_without_a_warning():
    with plt.rc_context():
        plots.use_style()
        figure = Diagram(2, 1, "title").figure
        for _ in range(2):
            figure.savefig(io.BytesIO(), bbox_inches="tight")
        plt.close(figure)
