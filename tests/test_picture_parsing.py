"""The grammar of pictures as people use it: on files, through `fit`, and in the explorer."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import apn_core as apn
from apn_core.node import Node
from apn_lab.cli.parse import parse
from apn_lab.data import kanji
from apn_lab.measure.grouping import ari, owners, straight_cut
from apn_lab.parsing.character_parts import Specks
from apn_lab.runs.profiles import profile
from apn_lab.studies.pictures import character_scores, tables
from apn_lab.system import weights
from apn_lab.widgets.mask_explorer import MaskExplorer

TILES = apn.grammar_config(tokens="tiles")


def on_paper(ink, side):
    """Dark ink on grey paper, at this size."""
    paper = Image.fromarray((230 - 200 * np.asarray(ink)).astype(np.uint8))
    return paper.resize((side, side), Image.Resampling.BICUBIC)


def quietly(data, config=TILES, **settings):
    return apn.fit(data, config, say=lambda line: None, **settings)


def check_masks(tree):
    """Children share their parent's ink out, and every node has its box and a query."""
    for node in tree.root:
        rows, columns = node.mask.nonzero()
        left, top, right, bottom = node.box
        assert left <= columns.min() and columns.max() < right
        assert top <= rows.min() and rows.max() < bottom
        assert node.query is not None
        if node.children:
            assert (sum(child.mask.astype(int) for child in node.children) == node.mask).all()


@pytest.mark.parametrize("zoom", [1, 6])
def test_components_are_found_in_files_better_than_by_the_cut_through_least_ink(zoom):
    ours = []
    rules = []
    for character in [each for each in kanji.load("validation") if each.is_scored][::25]:
        layers = character.draw()
        tree = apn.parse_tree(on_paper(layers.max(axis=0), 64 * zoom), "kanji-grammar")
        check_masks(tree)
        assert "Components: 2" in str(tree) or tree.doubt

        masks = [layers[list(part)].max(axis=0) > 0.5 for part in character.components]
        truth = owners(np.stack(masks))
        in_second = tree.root.children[1].mask[zoom // 2 :: zoom, zoom // 2 :: zoom]
        ours.append(ari(in_second.astype(int), truth))
        rules.append(ari(straight_cut(layers.max(axis=0) > 0.5), truth))
    assert np.mean(ours) > max(0.7, np.mean(rules))


@pytest.mark.parametrize("model", ["kanji-grammar", "digit-grammar"])
@pytest.mark.parametrize("box", [(30, 30, 34, 34), (10, 30, 54, 33), (30, 8, 33, 56)])
def test_a_dot_or_a_line_has_a_tree(model, box):
    picture = Image.new("L", (64, 64), 255)
    picture.paste(0, box)
    tree = apn.parse_tree(picture, model)
    assert tree.root.mask.any() and "<svg" in tree.to_svg()


@pytest.mark.parametrize("model", ["kanji-grammar", "digit-grammar"])
def test_a_blank_picture_is_refused(model):
    with pytest.raises(ValueError, match="blank"):
        apn.parse_tree(Image.new("L", (40, 40), 255), model)


def test_a_digit_has_a_binary_tree_down_to_its_tiles_and_a_number_is_doubted():
    images = apn.Data(32, 32).load()[1].images(4)[:, 0]
    tree = apn.parse_tree(on_paper(images[0], 280), "digit-grammar")
    check_masks(tree)
    assert not tree.doubt and tree.root.query in apn.load("digit-grammar").queries_of()
    assert all(len(node.children) == (0 if node.kind == "tile" else 2) for node in tree.root)
    assert json.loads(tree.to_json())["root"]["index"] == tree.root.query

    number = Image.fromarray((255 - 255 * torch.cat(list(images), 1)).byte().numpy())
    assert "one digit" in apn.parse_tree(number, "digit-grammar").doubt


@pytest.mark.parametrize(("model", "side"), [("kanji-grammar", 48), ("digit-grammar", 28)])
def test_files_go_through_make_parse_and_load_images(model, side, tmp_path):
    on_paper(kanji.find("休").draw().max(axis=0), 200).save(tmp_path / "rest.png")
    parse(str(tmp_path), output=str(tmp_path / "trees"), model=model)
    (result,) = (tmp_path / "trees").glob("*.json")
    assert len(json.loads(result.read_text())["root"]["children"]) == 2

    grammar = apn.load(model)
    images = apn.load_images(tmp_path / "rest.png", grammar)
    assert images.shape == (1, 1, side, side)
    assert grammar.log_prob(images) > grammar.log_prob(1 - images)


def coloured_bars(count):
    """Wide pictures with a red bar on the left or a blue one on the right, and which it is."""
    random = np.random.RandomState(0)
    labels = np.arange(count) % 2
    images = np.zeros((count, 10, 21, 3), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[:, 3 + 12 * label : 6 + 12 * label, 2 * label] = random.randint(200, 256)
    return images, labels


def test_fit_learns_colour_images_of_any_size(tmp_path):
    images, labels = coloured_bars(120)
    result = quietly((images, labels), output=tmp_path / "bars", epochs=8)
    config = result.model.config
    assert (config.channels, config.image_size, config.members) == (3, (8, 20), 1)
    assert result.errors["bits"] < result.errors["histogram_bits"]
    probes = pd.read_csv(result.folder / "probes.csv", index_col="features").linear
    assert probes["inner queries, trained"] == 100
    assert (result.folder / "drawings.png").exists()

    content = io.BytesIO()
    Image.fromarray(images[0]).save(content, "PNG")
    tree = apn.parse_tree(content.getvalue(), result.folder / "weights.safetensors")
    check_masks(tree)
    assert tree.root.mask[5, 4] and not tree.root.mask[5, 16]


def test_labels_do_not_change_what_fit_learns(tmp_path):
    images, labels = coloured_bars(30)
    models = [quietly(data, runs=tmp_path, epochs=1).model for data in (images, (images, labels))]
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"image_size": 400, "patch": 4}, "at most 16"),
        ({"dim": 8}, "no use for"),
        ({"lines": True}, "no use for lines"),
        ({"subject": "characters"}, "centre lines"),
        ({"members": 50}, "lower members"),
    ],
)
def test_fit_refuses_what_it_cannot_do(settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        quietly(coloured_bars(10)[0], runs=tmp_path, **settings)


def test_the_explorer_s_sliders_choose_a_member_and_its_nodes():
    model = apn.load("digit-grammar")
    explorer = MaskExplorer({"grammar": model}, apn.Data(32, 200).load()[1])
    controls = explorer.controls
    controls.member.value = (controls.member.value + 1) % model.config.members
    controls.open().single.value = 3
    node = controls.member.value * model.each + 3
    torch.testing.assert_close(explorer.images[0], model.drawings([node])[0])
    controls.sample.value = 7
    assert explorer.images[1].equal(model.generate([node], 7)[0])
    controls.open().select([])
    assert explorer.images[0] is None and "at least one" in explorer.status.value


def test_the_true_tree_scores_one_and_a_cut_across_it_does_not():
    character = kanji.find("休")
    example = character_scores.Example.of(character)
    stroke_of_pixel = example.layers.argmax(axis=0)

    def over_pixels(node):
        pixels = np.flatnonzero(np.isin(stroke_of_pixel, node.tokens)).tolist()
        return Node("part", pixels, [over_pixels(child) for child in node.children])

    assert example.scores(over_pixels(character.tree)) == (1, 1)
    upper, lower = np.array_split(np.arange(len(stroke_of_pixel)), 2)
    across = Node.join([Node("part", upper.tolist()), Node("part", lower.tolist())])
    assert max(example.scores(across)) < 0.1


def test_a_blot_goes_whole_to_the_half_that_has_most_of_it():
    picture = np.zeros((64, 64), np.float32)
    picture[10:13, 8:56] = 1
    picture[50:53, 8:56] = 1
    specks = Specks.of(picture)
    rows, columns = specks.lines.places[specks.firsts].T
    halves = ((rows > 30) | (columns > 48)).astype(int)  # with the end of the upper line
    assert (specks.with_whole_blots(np.arange(len(rows)), halves) == (rows > 30)).all()


def test_the_shipped_grammars_are_small_and_beat_every_rule_on_kanji():
    for name in ("kanji-grammar", "digit-grammar"):
        assert weights.find(name).stat().st_size < 10_000_000
    table = tables.kanji_table(profile("full").store)
    seeds = table[table.index.str.startswith("grammar, seed")]
    controls = table[table.index.str.startswith(("rule", "untrained"))]
    assert (seeds.min() > controls.max()).all()


def test_the_judge_is_sure_of_most_samples_and_of_little_noise():
    table = tables.digit_table(profile("full").store)
    sure = table[table.measure.str.contains("classifier is sure")].set_index("method").score
    assert sure.filter(like="seed").min() > 50 > 2 * sure["untrained"]
