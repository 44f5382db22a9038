"""Labelled ink for `teach.py`: digits in many hands, and the things that get mistaken for them.

Each label is that of the MNIST image, pen path or font's character that the ink was made from.
"""

import functools
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from skimage.morphology import skeletonize
from skimage.transform import rescale

from apn_lab.data.digits import Data, Digits
from apn_lab.extras.pages.proofreader import KANJI, MISCUT, SIGN

SIDE = 80  # pixels of the canvas
TALL = 48  # pixels of a glyph on it

# Ways to write each digit. Commas part the strokes. A stroke is a smooth curve through points xy,
# from 00 at the top left to 99 at the bottom right.
STYLES = {
    0: [
        "50 12 05 28 59 87 94 71 50",
        "60 21 05 18 49 87 93 71 40",
        "50 21 15 28 59 88 95 81 50 31",
        "40 13 17 49 87 83 60 23",
    ],
    1: [
        "50 59",
        "22 50, 50 59",
        "14 60, 60 69",
        "05 43 60, 60 59",
        "22 50, 50 59, 19 99",
        "31 50, 50 59, 29 89",
        "13 50, 50 59, 09 98",
        "50 59, 29 89",
        "06 70, 70 79",
        "17 44 60, 60 79",
        "33 60, 60 49",
        "70 39",
    ],
    2: [
        "12 40 71 73 46 09, 09 99",
        "11 40 71 64 38 19 07 26 58 99",
        "02 20 60 82 65 27 19, 19 58 99",
        "33 21 50 72 56 19, 19 38 69 98",
        "21 50 73 57 29 08 27 69 98",
    ],
    3: [
        "11 40 71 73 44, 44 75 87 59 08",
        "10 80, 80 34, 34 75 87 59 18",
        "01 40 82 34, 34 96 78 39 08",
        "21 50 72 44, 44 76 58 19",
    ],
    4: [
        "70 06, 06 96, 70 79",
        "60 05, 05 95, 60 69",
        "70 07, 07 97, 70 79",
        "10 15, 15 95, 70 79",
        "40 06, 06 96, 63 69",
        "10 04 35 75, 70 79",
        "20 16, 16 96, 60 69",
        "60 06, 06 86, 61 69",
        "50 16 37 96, 74 59",
        "30 14 25 54 72, 72 69",
    ],
    5: [
        "20 80, 20 14, 14 53 85 78 49 08",
        "20 90, 20 24, 24 65 77 49 18",
        "90 20, 20 13, 13 64 97 69 09",
        "41 90, 21 14, 14 54 67 39 08",
    ],
    6: [
        "70 31 15 28 59 87 65 35 16",
        "60 23 06 29 69 87 65 36 39",
        "81 50 12 06 39 78 86 54 15",
        "60 24 18 49 77 55 27",
    ],
    7: [
        "00 90, 90 39",
        "00 80, 80 49, 25 95",
        "02 00, 00 80, 80 49",
        "00 80, 80 79",
        "01 40 80, 80 54 49, 25 85",
        "00 80, 80 69, 45 95",
        "13 10, 10 80, 80 69",
        "01 20 51 80, 80 39, 25 94",
    ],
    8: [
        "71 40 12 44 77 49 17 44 71",
        "50 22 54 82 50, 54 16 28 59 88 86 54",
        "80 40 22 55 68 39 17 54 91",
    ],
    9: [
        "81 40 12 24 54 82, 81 79",
        "81 50 12 24 55 83, 81 85 78 49 18",
        "81 40 02 24 64 81, 81 86 69 29",
        "70 30 12 34 72, 70 49",
        "82 50 11 13 45 83, 82 86 68 39 07",
        "71 40 12 34 72, 71 76 59 28",
    ],
}

# Fonts from Debian's packages. No benchmark or test draws with these.
PACKAGES = (
    "fonts-breip fonts-bwht fonts-dancingscript fonts-dkg-handwriting fonts-ecolier-court "
    "fonts-humor-sans fonts-kaushanscript fonts-kiloji fonts-klee fonts-kristi fonts-liberation "
    "fonts-nanum-extra fonts-seto fonts-sil-andika fonts-sjfonts fonts-tlwg-purisa-ttf "
    "fonts-tomsontalks"
)
JAPANESE_FONTS = "KleeOne-Regular kiloji setofont"
LATIN_FONTS = (
    "KleeOne-Regular kiloji setofont Andika-Regular BecauseWeBuild-Regular "
    "BecauseWeConnect-Regular BecauseWeLearn-Regular Breip Delphine dkg DancingScript-Regular "
    "Ecolier-court Humor-Sans KaushanScript-Regular Kristi LiberationSans-Regular NanumBrush "
    "LiberationSerif-Regular LiberationSerif-Italic NanumBarunpenR NanumPen Purisa SteveHand "
    "TomsonTalks"
)
LIKE_DIGITS = "OolI"  # these letters are drawn as 0 and 1 are
LETTERS = [letter for letter in string.ascii_letters if letter not in LIKE_DIGITS]
SIGNS = "++++===-*%()[]<>$#&@?!^~"
SIMPLE_KANJI = (
    "人入八力刀丁七九了又下上三千口土士大女子小山川工己弓才之久丸"
    "万与中五六円天太少手文日月木水火犬王正生田白目石立"
)

random = np.random.RandomState(0)
Example = tuple[np.ndarray, int]  # ink from 0 to 1, and its class


@functools.cache
def mnist() -> Digits:
    training, _ = Data().load()
    return training


@functools.cache
def common_kanji() -> str:
    """The first 31 rows of kanji in the Japanese standard JIS X 0208."""
    codes = [bytes([row, cell]) for row in range(176, 207) for cell in range(161, 255)]
    return b"".join(codes).decode("euc_jp")


@functools.cache
def font(name: str) -> ImageFont.FreeTypeFont:
    for file in Path("/usr/share/fonts").rglob(f"{name}.[ot]tf"):
        return ImageFont.truetype(file, 96)
    raise FileNotFoundError(f"the font {name} is missing: apt-get install {PACKAGES}")


def pick(choices: Sequence[str]) -> str:
    return choices[random.randint(len(choices))]


def crop(ink: np.ndarray) -> np.ndarray:
    return ink[ndimage.find_objects((ink > 0.1).astype(np.uint8))[0]]


@functools.cache
def typeset(text: str, font_name: str) -> np.ndarray:
    page = Image.new("L", (150 * len(text) + 100, 250))
    ImageDraw.Draw(page).text((60, 50), text, 255, font(font_name))
    page = page.crop(page.getbbox())
    size = max(page.height, page.width / 2)
    width, height = (max(1, round(side * TALL / size)) for side in page.size)
    return np.asarray(page.resize((width, height)), np.float32) / 255


def in_another_hand(ink: np.ndarray) -> np.ndarray:
    """The ink on a bent page and, more often than not, traced again with another pen."""
    ink = np.pad(ink, 10)
    places = np.indices(ink.shape).astype(np.float32)
    for coordinate in places:
        bend = random.uniform(0.5, 2.8)
        knots = Image.fromarray(random.normal(0, bend, (4, 4)).astype(np.float32))
        coordinate += np.asarray(knots.resize(ink.shape[::-1], Image.Resampling.BICUBIC))
    ink = ndimage.map_coordinates(ink, places, order=1)
    ink = ink / ink.max()
    if random.rand() < 0.6:
        radius = random.uniform(1.2, 3.8)
        from_centre_line = ndimage.distance_transform_edt(~skeletonize(ink > 0.35))
        ink = (radius - from_centre_line).clip(0, 1)
    return crop(ink)


def mnist_digit() -> Example:
    digits = mnist()
    index = random.randint(len(digits))
    ink = rescale(digits.pixels[index, 0].numpy() / 255, TALL / 20, order=1)
    return crop(ink), int(digits.labels[index])


def drawn_digit() -> Example:
    """A digit in one of its styles, at a random width, slant and pen, with every point shaken."""
    digit = random.randint(10)
    style = pick(STYLES[digit])
    shake = random.normal(0, 0.25, (10, 10, 2))  # by point, so that strokes which meet still do
    width = random.uniform(0.4, 0.95)
    tilt = random.normal(0, 0.06)
    slant = random.uniform(-0.3, 0.12)
    warp = np.array([[width, tilt], [slant, 1]])
    pen = random.randint(3, 12)
    page = Image.new("L", (2 * SIDE, 2 * SIDE))
    for stroke in style.split(","):
        points = np.array([(int(point[0]), int(point[1])) for point in stroke.split()])
        points = points + shake[points[:, 0], points[:, 1]] + random.normal(0, 0.12, 2)
        along = np.cumsum([0, *np.linalg.norm(np.diff(points, axis=0), axis=1) ** 0.5])
        spline = make_interp_spline(along, points, min(len(points) - 1, 2))
        curve = spline(np.linspace(0, along[-1], 40))
        path = (curve - 4.5) @ warp * TALL / 4.5 + SIDE
        ImageDraw.Draw(page).line(path.ravel().tolist(), 255, pen, joint="curve")
    return crop(np.asarray(page.reduce(2)) / 255), digit


def typeset_digit() -> Example:
    digit = random.randint(10)
    return typeset(str(digit), pick(LATIN_FONTS.split())), digit


def sign() -> Example:
    return typeset(pick([*LETTERS, *SIGNS]), pick(LATIN_FONTS.split())), SIGN


def word() -> Example:
    letters = [pick("abcdefghiklmnoprstuy") for _ in range(random.randint(2, 5))]
    return typeset("".join(letters), pick(LATIN_FONTS.split())), SIGN


def kanji() -> Example:
    characters = common_kanji() if random.rand() < 0.65 else SIMPLE_KANJI
    return typeset(pick(characters), pick(JAPANESE_FONTS.split())), KANJI


def any_digit(excluded: tuple[int, ...] = ()) -> np.ndarray:
    while True:
        ink, label = mnist_digit() if random.rand() < 0.6 else drawn_digit()
        if label not in excluded:
            return ink


def sideways_digit() -> Example:
    return np.rot90(any_digit(excluded=(0,)), random.choice([1, 3])), SIGN


def two_digits() -> Example:
    left = any_digit()
    right = any_digit()
    right_start = max(left.shape[1] + random.randint(-7, 7), 4)
    height = max(len(left), len(right)) + 8
    page = np.zeros((height, right_start + left.shape[1] + right.shape[1]))
    for ink, column in ((left, 0), (right, right_start)):
        row = random.randint(8)
        place = page[row : row + len(ink), column : column + ink.shape[1]]
        np.maximum(place, ink, out=place)
    return crop(page), MISCUT


def part_of_a_digit() -> Example:
    """The left or the right part of a digit."""
    ink = any_digit(excluded=(1, 4, 7, 9))  # a part of these can be a whole 1
    width = max(1, round(ink.shape[1] * random.uniform(0.3, 0.52)))
    part = ink[:, :width] if random.rand() < 0.5 else ink[:, -width:]
    return crop(part), MISCUT


def smudge() -> Example:
    """Blots and tangles, as a photo of something else leaves them."""
    noise = random.normal(size=(TALL, random.randint(20, SIDE)))
    field = ndimage.gaussian_filter(noise, random.uniform(1.5, 9, 2))
    field = (field - np.quantile(field, random.uniform(0.2, 0.85))) / field.std()
    return crop((field / field.max() * random.uniform(1, 6)).clip(0, 1)), SIGN


# How many examples of each kind the APN names digits by, and how many teach the proofreader.
NAMING_COUNTS = {mnist_digit: 1_000, drawn_digit: 1_400}
PROOFREADER_COUNTS = {
    mnist_digit: 70_000,
    drawn_digit: 30_000,
    typeset_digit: 12_000,
    sign: 32_000,
    word: 3_000,
    smudge: 4_000,
    sideways_digit: 4_000,
    two_digits: 14_000,
    part_of_a_digit: 6_000,
    kanji: 9_000,
}
