"""`apn.parse_tree` on pages: marks, spaces, lines, kinds of paper, and what is no number."""

import json
import string

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy.interpolate import make_interp_spline
from sklearn.datasets import load_sample_image

import apn_core as apn
from apn_lab.parsing.trees import SURE
from benchmarks import pages, reading

MODEL = apn.load("tree")
PAPER, PEN = (236, 232, 224), (25, 30, 100)
# Strokes between commas, through points xy from 00 at the top left to 99. The reader was taught
# with none of these.
HAND = {
    "0": "40 12 16 49 76 72 40",
    "1": "40 49",
    "2": "12 40 62 46 19, 19 79",
    "3": "11 40 62 34, 34 66 58 39 18",
    "4": "50 16, 16 86, 62 69",
    "5": "20 70, 20 24, 24 54 76 49 18",
    "6": "60 23 17 49 77 55 16",
    "7": "10 70, 70 39",
    "8": "61 40 22 44 67 49 17 44 61",
}
MARKS = {
    ".": [(20, 88, 22, 89)],
    ",": [(25, 80, 22, 94, 12, 110)],
    "-": [(10, 50, 55, 48)],
    "/": [(55, 0, 10, 92)],
    ":": [(20, 28, 22, 29), (20, 70, 22, 71)],
    "+": [(5, 48, 60, 46), (32, 18, 33, 76)],
    "=": [(5, 35, 60, 34), (5, 60, 60, 59)],
}


def page(text, pitch=140, size=None, advance=82):
    lines = text.split("\n")
    sheet = Image.new(
        "RGB", size or (advance * max(map(len, lines)) + 120, pitch * len(lines) + 80), PAPER
    )
    for row, line in enumerate(lines):
        corner = np.array([50, 50 + pitch * row])
        for character in line:
            paths = [np.reshape(stroke, (-1, 2)) for stroke in MARKS.get(character, [])]
            for stroke in HAND[character].split(",") if character in HAND else ():
                points = 10 * np.array([list(map(int, point)) for point in stroke.split()])
                along = np.linspace(0, 1, len(points))
                paths.append(
                    make_interp_spline(along, points, min(len(points) - 1, 2))(
                        np.linspace(0, 1, 50)
                    )
                )
            for path in paths:
                ImageDraw.Draw(sheet).line((path + corner).ravel().tolist(), PEN, 5, joint="curve")
                ImageDraw.Draw(sheet).circle((path[0] + corner).tolist(), 2.5, PEN)
            corner[0] += {".": 38, ",": 38, ":": 38, " ": 120}.get(character, advance)
    return sheet


def reads(picture, text):
    tree = apn.parse_tree(picture, MODEL)
    assert (str(tree.root.label), tree.confidence >= SURE, tree.doubt) == (text, True, "")
    return tree


def doubts(picture, cause):
    tree = apn.parse_tree(picture, MODEL)
    assert tree.confidence < SURE and cause in tree.doubt
    assert tree.doubt in str(tree) and json.loads(tree.to_json())["doubt"] == tree.doubt


@pytest.mark.parametrize(
    "text",
    [
        "3.75",
        "7.5",
        "12,5",
        "-42",
        "3/5/24",
        "10:45",
        "25 60",
        "7 2 1",
        "258\n36",
        "2\n  8\n7",
        "1234567801" * 3,
    ],
)
def test_the_label_is_the_text_as_written_and_the_tree_holds_all_the_ink(text):
    picture = page(text)
    tree = reads(picture, text.replace("\n  ", "\n"))
    assert tree.root.mask[np.asarray(picture.convert("L")) < 128].all() and not tree.left_out


def test_levels_go_from_page_to_tile_and_one_with_an_only_child_is_left_out():
    tree = reads(page("2.5 60\n7", pitch=112), "2.5 60\n7")
    line, seven = tree.root.children
    assert [node.kind for node in list(tree.root)[:6]] == [
        "page",
        "line",
        "number",
        "digit",
        "part",
        "tile",
    ]
    assert [(node.kind, node.label) for node in line.children[0].children] == [
        ("digit", 2),
        ("mark", "."),
        ("digit", 5),
    ]
    assert (seven.kind, seven.label) == ("digit", 7) and tree.to_png().startswith(b"\x89PNG")


@pytest.mark.parametrize("text", ["12+7", "4=4"])
def test_any_other_mark_is_a_question_mark_and_makes_the_tree_unsure(text):
    tree = apn.parse_tree(page(text), MODEL)
    assert tree.root.label == text.replace("+", "?").replace("=", "?") and tree.confidence < SURE


@pytest.mark.parametrize(
    ("colour", "width"), [((150, 170, 215), 2), ((70, 60, 50), 1), ((200, 60, 60), 3)]
)
@pytest.mark.parametrize("squared", [False, True])
def test_ruling_is_not_ink(colour, width, squared):
    picture = page("2580")
    ruled = Image.new("RGB", picture.size, PAPER)
    for y in range(20, 220, 40 if squared else 120):
        ImageDraw.Draw(ruled).line((0, y, 450, y + 9), colour, width)
    for x in range(25, 450, 40 if squared else 450):
        ImageDraw.Draw(ruled).line((x, 0, x - 4, 220), colour, width)
    reads(np.minimum(ruled, picture), "2580")
    with pytest.raises(ValueError, match="is blank"):
        apn.parse_tree(ruled, MODEL)


@pytest.mark.parametrize("paper", ["plain", "ruled", "squared", "desk"])
def test_a_photo_is_read_whatever_the_paper(paper):
    ink = np.asarray(page("472\n1638").convert("L")) < 128
    reads(pages.photograph(ink, np.random.RandomState(1), paper), "472\n1638")


def test_soft_focus_chalk_and_a_small_number_on_a_large_page_are_read():
    reads(page("2580").filter(ImageFilter.GaussianBlur(4)), "2580")
    reads(255 - np.asarray(page("2580")), "2580")
    reads(page("2580", size=(4000, 3000)), "2580")


def test_pencil_beside_ink_is_not_dropped():
    picture = np.array(page("25\n36"))
    picture[180:] = 0.45 * picture[180:] + 0.55 * np.array(PAPER)
    assert apn.parse_tree(picture, MODEL).root.label == "25\n36"


def test_a_speck_is_left_out_and_said_to_be():
    picture = page("47", size=(600, 400))
    ImageDraw.Draw(picture).circle((500, 330), 3, PEN)
    tree = reads(picture, "47")
    assert "left out as dirt: 1" in str(tree) and json.loads(tree.to_json())["left_out"] == [
        [497, 327, 504, 334]
    ]


@pytest.mark.parametrize(
    ("picture", "text"),
    [
        (page("1000", advance=62), "1000"),
        (page("5678").rotate(35, expand=True, fillcolor=PAPER), "5678"),
        (page("472").rotate(90, expand=True), "472"),
        (page("472").rotate(270, expand=True), "472"),
    ],
    ids=["touching", "tilted", "on its left side", "on its right side"],
)
def test_a_hard_number_is_right_or_doubted(picture, text):
    tree = apn.parse_tree(picture, MODEL)
    assert tree.root.label == text or tree.confidence < SURE


def test_letters_words_and_photos_are_doubted():
    letters = list(pages.typeset(list(string.ascii_letters)))[::3]
    assert reading.score(iter(letters), MODEL)["sure and wrong"] < 10
    assert reading.score(pages.typeset(["hello", "cat", "zoo"]), MODEL)["doubted"] == 100
    for picture in (load_sample_image("china.jpg"), load_sample_image("flower.jpg")):
        assert str(apn.parse_tree(picture, MODEL)).startswith("Unsure")


def test_most_numbers_in_other_hands_are_read_right(digits):
    scores = reading.score(pages.number_pages(digits[1], ("000", "0.0"), 16, "ruled"), MODEL)
    assert scores["right"] >= 80 and scores["sure and wrong"] < 10


def test_a_blank_page_and_a_picture_of_countless_blots_are_refused():
    with pytest.raises(ValueError, match="is blank"):
        apn.parse_tree(page(""), MODEL)
    dots = np.kron(np.ones((80, 80)), np.pad(np.zeros((3, 3)), 3, constant_values=1))
    with pytest.raises(ValueError, match="over 3,000 blots"):
        apn.parse_tree(dots, MODEL)


def test_a_short_dash_between_spaces_is_not_taken_for_dirt():
    picture = page("25  36")
    ImageDraw.Draw(picture).line((320, 98, 345, 98), PEN, 5)
    assert apn.parse_tree(picture, MODEL).root.label == "25 - 36"


def four_stroke_three(lean, gap):
    """A 4 and a 3, with a stroke as tall as they are between them."""
    picture = Image.new("RGB", (520, 220), PAPER)
    picture.paste(page("4").crop((40, 0, 135, 220)), (30, 0))
    width = 90 * abs(lean)
    middle = 122 + gap + width / 2
    ImageDraw.Draw(picture).line((middle + 45 * lean, 50, middle - 45 * lean, 140), PEN, 5)
    picture.paste(page("3").crop((54, 0, 135, 220)), (int(middle + width / 2 + gap), 0))
    return picture


@pytest.mark.parametrize("lean", [0.35, 0.5, -0.4])
@pytest.mark.parametrize("gap", [15, 55, 90])
def test_a_slash_as_short_as_the_digits_is_not_surely_a_1(lean, gap):
    doubts(four_stroke_three(lean, gap), "slash")


@pytest.mark.parametrize("text", ["4 / 3", "4/3", "1 / 1", "7/7", "12 / 25"])
def test_a_fraction_is_right_or_doubted(text):
    tree = apn.parse_tree(page(text), MODEL)
    assert tree.root.label == text or "slash" in tree.doubt


@pytest.mark.parametrize("text", ["413", "717", "2118", "4 1 8"])
@pytest.mark.parametrize("slant", [0, 0.4])
def test_a_1_that_leans_with_the_writing_is_sure(text, slant):
    upright = page(text)
    shear = (1, slant, -110 * slant, 0, 1, 0)
    reads(upright.transform(upright.size, Image.Transform.AFFINE, shear, fillcolor=PAPER), text)


STRAY_MARKS = {
    "a comma in front": ("47", (150, 130, 142, 152)),
    "a comma behind": ("47", (345, 130, 337, 152)),
    "a comma before the second number": ("25  60", (560, 130, 552, 152)),
    "a tick in front": ("47", (135, 95, 156, 96)),
    "a dash behind": ("47", (345, 95, 385, 96)),
    "a short stroke in front": ("47", (150, 75, 149, 115)),
}


@pytest.mark.parametrize("name", STRAY_MARKS)
def test_a_stray_mark_is_doubted(name):
    text, stroke = STRAY_MARKS[name]
    picture = page(f" {text} ")
    ImageDraw.Draw(picture).line(stroke, PEN, 5)
    doubts(picture, "short stroke" if "stroke" in name else "speck")


@pytest.mark.parametrize("text", ["12, 45", "-3.5", "25 -60"])
def test_punctuation_in_its_place_is_sure(text):
    reads(page(text), text)


def coat(side):
    """A light coat on black. The gaps under its arms are two dark strokes."""
    picture = Image.new("L", (28, 28))
    ImageDraw.Draw(picture).polygon([(11, 0), (16, 0), (25, 5), (26, 27), (1, 27), (2, 5)], 225)
    for x in (6, 20):
        ImageDraw.Draw(picture).rectangle((x, 14, x + 1, 27), 0)
    return picture.resize((side, side))


@pytest.mark.parametrize("side", [28, 112])
def test_the_gaps_in_a_filled_shape_are_no_digits(side):
    doubts(coat(side), "filled shape")


def test_the_bright_edges_of_a_dim_shape_are_no_digits():
    picture = Image.new("L", (200, 200))
    ImageDraw.Draw(picture).rectangle((60, 40, 140, 160), 90)
    for x in (63, 137):
        ImageDraw.Draw(picture).line((x, 40, x, 160), 230, 8)
    doubts(picture, "filled shape")


def test_two_discs_are_no_8():
    picture = Image.new("L", (200, 200), 240)
    for top in (30, 95):
        ImageDraw.Draw(picture).ellipse((50, top, 150, top + 75), 30)
    doubts(picture, "filled shape")


def test_a_shadow_over_a_digit_is_no_filled_shape():
    picture = np.array(page("0"))
    picture[70:, 70:] = 0.7 * picture[70:, 70:]
    reads(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(1)), "0")


@pytest.mark.parametrize("word", ["lol", "loo"])
def test_a_word_of_letters_that_look_like_digits_is_doubted(word):
    assert reading.score(pages.typeset([word]), MODEL)["doubted"] == 100
