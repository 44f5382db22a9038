"""The shipped model "kanji" on pictures as people have them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

import apn_core as apn
from apn_lab.cli.parse import parse
from apn_lab.data import kanji
from apn_lab.extras.tracing import study as scoring
from apn_lab.parsing.trees import SURE
from apn_lab.widgets.upload import Uploader
from benchmarks import pages

MODEL = apn.load("kanji")
CHARACTERS = [one for one in kanji.load("validation")[::30] if one.is_scored]


def layers_of(character, side=200, pen=6):
    layers = [Image.new("L", (side, side)) for _ in character.strokes]
    for layer, stroke in zip(layers, character.strokes, strict=True):
        ImageDraw.Draw(layer).line([(z.real, z.imag) for z in side * stroke], 1, pen, joint="curve")
    return np.stack(layers).astype(np.float32)


def tight(layers):
    rows, columns = layers.max(axis=0).nonzero()
    return layers[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def photographed(ink):
    shade = np.linspace(0.9, 0.6, ink.shape[1]) + np.random.RandomState(0).normal(
        0, 0.02, ink.shape
    )
    return ((1 - 0.7 * ink) * shade).clip(0, 1)


def labels(nodes):
    return sum(number * node.mask for number, node in enumerate(nodes, 1))


WAYS = {
    "fine pen": (lambda one: layers_of(one, 300, 2), lambda ink: 1 - ink),
    "marker": (lambda one: layers_of(one, pen=12), lambda ink: 1 - ink),
    "no margin": (lambda one: tight(layers_of(one)), lambda ink: 1 - ink),
    "chalk": (layers_of, lambda ink: ink),
    "photo": (
        lambda one: np.pad(layers_of(one, 120, 4), ((0, 0), (20, 60), (150, 30))),
        photographed,
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_components_and_strokes_are_found_however_the_character_is_drawn(way):
    draw, paint = WAYS[way]
    rows = []
    for character in CHARACTERS:
        layers = draw(character)
        ink = layers.max(axis=0)
        root = apn.parse_tree(Image.fromarray(np.uint8(255 * paint(ink))), MODEL).root
        assert root.mask[ink > 0].mean() > 0.99
        leaves = [node for node in root if not node.children]
        levels = [labels(root.children), labels(leaves)]
        rows.append(scoring.score_parse(levels, character, layers))
    scores = pd.DataFrame(rows).mean()
    assert scores.components_ari > 0.8 and scores.strokes_ari > 0.9
    if way != "marker":  # a marker's share is near that, and needs more characters
        assert scores.right_strokes > 0.5


def test_a_marker_leaves_the_right_number_of_strokes_in_most_characters():
    many = [one for one in kanji.load("validation")[::5] if one.is_scored]
    roots = (apn.parse_tree(1 - layers_of(one, pen=12).max(axis=0), MODEL).root for one in many)
    counts = [sum(not node.children for node in root) for root in roots]
    assert np.equal(counts, [len(one.strokes) for one in many]).mean() > 0.5


@pytest.mark.parametrize("chalk", [False, True])
@pytest.mark.parametrize(("character", "pen"), [("鬟", 12), ("鬟", 16), ("鬱", 16)])
def test_the_gaps_in_a_dense_character_are_not_taken_for_its_ink(character, pen, chalk):
    ink = layers_of(kanji.find(character), pen=pen).max(axis=0)
    assert np.mean(apn.parse_tree(ink if chalk else 1 - ink, MODEL).root.mask == ink) > 0.97


def test_leaves_are_strokes_that_share_out_the_ink_and_no_node_has_an_only_child():
    tree = apn.parse_tree(1 - layers_of(CHARACTERS[5]).max(axis=0), "kanji")
    leaves = [node for node in tree.root if not node.children]
    assert {node.kind for node in leaves} == {"stroke"} and f"Strokes: {len(leaves)} " in str(tree)
    assert np.array_equal(sum(node.mask for node in leaves), tree.root.mask)
    assert all(len(node.children) != 1 for node in tree.root)
    assert json.loads(tree.to_json())["root"]["kind"] == "character" and tree.to_png().startswith(
        b"\x89PNG"
    )


def test_a_small_character_on_a_large_page_is_found_in_its_place():
    ink, page = layers_of(CHARACTERS[5], 150, 5).max(axis=0), np.zeros((2000, 3000), np.float32)
    page[300:450, 2100:2250] = ink
    assert np.array_equal(apn.parse_tree(1 - page, MODEL).root.mask, page > 0)


def test_one_line_is_one_stroke_and_a_blank_page_is_refused():
    page = Image.new("L", (100, 100), 255)
    with pytest.raises(ValueError, match="is blank"):
        apn.parse_tree(page, MODEL)
    ImageDraw.Draw(page).line((10, 50, 90, 48), 0, 3)
    assert [node.kind for node in apn.parse_tree(page, MODEL).root] == ["character", "stroke"]


def test_a_simple_character_has_strokes_and_no_components():
    woman = kanji.from_svg("女", kanji.files("train")["女"].read_bytes())
    tree = apn.parse_tree(1 - layers_of(woman, 400).max(axis=0), "kanji")
    assert [node.kind for node in tree.root] == ["character"] + [
        "stroke"
    ] * 3 and "Components: 0" in str(tree)


def test_pictures_and_pen_strokes_are_told_apart(tmp_path):
    picture = Image.fromarray(np.uint8(255 - 255 * layers_of(CHARACTERS[5]).max(axis=0)))
    content = io.BytesIO()
    picture.save(content, "png")
    (tmp_path / "scan").write_bytes(content.getvalue())
    for given in (content.getvalue(), tmp_path / "scan", np.array(picture.convert("RGB"))):
        assert apn.parse_tree(given, MODEL).root.mask.shape == (200, 200)
    file = kanji.files("validation")[CHARACTERS[5].text]
    for given in (file, file.read_bytes(), CHARACTERS[5].lines):
        assert len(apn.parse_tree(given, MODEL).root.tokens) == len(CHARACTERS[5].strokes)


@pytest.mark.filterwarnings("ignore:of the files")
def test_make_parse_and_the_uploader_take_a_picture(tmp_path):
    file = tmp_path / "one.png"
    Image.fromarray(np.uint8(255 - 255 * layers_of(CHARACTERS[5]).max(axis=0))).save(file)
    (tmp_path / "notes.txt").write_text("Written on Monday.")
    parse(str(tmp_path), str(tmp_path / "trees"), "kanji")
    (written,) = (tmp_path / "trees").glob("*.json")
    uploader = Uploader("kanji")
    uploader.show(file.read_bytes(), file.name)
    assert json.loads(written.read_text())["reading"] in uploader.status.value


def test_load_images_brings_a_character_to_the_form_of_the_scored_pictures(tmp_path):
    Image.fromarray(np.uint8(255 - 255 * tight(layers_of(CHARACTERS[5])).max(axis=0))).save(
        tmp_path / "one.png"
    )
    rows, columns = torch.nonzero(apn.load_images(tmp_path, MODEL)[0, 0] > 0.5).T
    assert max(rows.max() - rows.min(), columns.max() - columns.min()) + 1 == pytest.approx(
        0.8 * 64, abs=2
    )


@pytest.mark.parametrize("paper", ["ruled", "squared", "desk"])
def test_the_paper_is_no_part_of_a_character(paper):
    ink = np.pad(layers_of(CHARACTERS[5]).max(axis=0), 60)
    tree = apn.parse_tree(pages.photograph(ink, np.random.RandomState(1), paper), MODEL)
    left, top, right, bottom = tree.root.box
    assert (
        max(right - left, bottom - top) < 200
        and tree.root.mask.sum() < 1.6 * ink.sum()
        and tree.confidence > SURE
    )


def test_what_is_not_one_kanji_is_doubted(digits):
    three = np.hstack([layers_of(character).max(axis=0) for character in CHARACTERS[:3]])
    for picture in (1 - three, digits[1].pixels[0], load_sample_image("china.jpg")):
        assert str(apn.parse_tree(picture, MODEL)).startswith("Unsure")


def test_the_model_of_digits_doubts_a_kanji_and_points_to_this_one():
    for character in CHARACTERS[:5]:
        tree = apn.parse_tree(1 - layers_of(character).max(axis=0))
        assert tree.confidence < SURE and 'the model "kanji"' in str(tree)


CROSS = [(0, 0.5, 1, 0.5), (0.5, 0, 0.5, 1)]
GUIDES = {
    "口": [],
    "田": CROSS,
    "米": [*CROSS, (0, 0, 1, 1), (0, 1, 1, 0)],
    "井": [(0, 1 / 3, 1, 1 / 3), (0, 2 / 3, 1, 2 / 3), (1 / 3, 0, 1 / 3, 1), (2 / 3, 0, 2 / 3, 1)],
}
# The colour and the width of a cell's lines, and how much of each dash's room is inked.
PRINTS = {
    "black": ((40, 40, 40), 2, 1),
    "red": ((200, 40, 40), 2, 1),
    "pale red dashes": ((240, 160, 160), 3, 0.6),
    "green dashes": ((120, 200, 140), 4, 0.6),
}


def practice_cell(guides, printing):
    colour, width, inked = PRINTS[printing]
    picture = Image.new("RGB", (240, 240), "white")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((20, 20, 220, 220), outline=colour, width=width)
    for guide in GUIDES[guides]:
        start, end = 20 + 200 * np.reshape(guide, (2, 2))
        step = (end - start) / 15
        for dash in range(15):
            pen.line([*(start + dash * step), *(start + (dash + inked) * step)], colour, width - 1)
    return picture


@pytest.mark.parametrize("printing", PRINTS)
@pytest.mark.parametrize("guides", GUIDES)
def test_an_empty_practice_cell_is_doubted(guides, printing):
    tilt = 3 if "dashes" in printing else 0
    cell = practice_cell(guides, printing)
    tree = apn.parse_tree(cell.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white"), MODEL)
    assert tree.confidence < SURE and "printed cell" in tree.doubt
    assert tree.doubt in str(tree) and json.loads(tree.to_json())["doubt"] == tree.doubt


@pytest.mark.parametrize("printing", PRINTS)
@pytest.mark.parametrize("guides", ["口", "米"])
def test_a_character_in_a_practice_cell_is_right_or_doubted(guides, printing):
    picture = np.array(practice_cell(guides, printing))
    picture[np.pad(layers_of(kanji.find("村"), 180, 7).max(axis=0), 30) > 0] = 20
    tree = apn.parse_tree(picture, MODEL)
    assert tree.doubt or "Components: 2. Strokes: 7 " in str(tree)


@pytest.mark.parametrize("text", "田口回囲")
@pytest.mark.parametrize(("side", "pen"), [(300, 2), (200, 12)])
def test_a_written_box_is_no_practice_cell(text, side, pen):
    tree = apn.parse_tree(1 - layers_of(kanji.find(text), side, pen).max(axis=0), MODEL)
    assert tree.confidence > SURE and tree.doubt == ""


def test_strokes_too_bold_to_count_are_doubted():
    trees = [apn.parse_tree(1 - layers_of(one, pen=16).max(axis=0), MODEL) for one in CHARACTERS]
    counts = [sum(node.kind == "stroke" for node in tree.root) for tree in trees]
    is_wrong = np.not_equal(counts, [len(one.strokes) for one in CHARACTERS])
    is_sure = np.array([not tree.doubt for tree in trees])
    assert is_wrong.mean() > 0.5 and (is_wrong & is_sure).mean() < 0.15
