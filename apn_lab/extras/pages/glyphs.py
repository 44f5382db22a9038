"""Labelled ink for `teach_reader.py`: digits in many hands, and the things that get mistaken for them.

Each label is that of the MNIST image, the pen path or the font's character that the ink was made from.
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

import apn_core as apn
from apn_lab.extras.pages.proofreader import KANJI, MISCUT, SIGN

SIDE, TALL = 80, 48  # pixels of the canvas, and of a glyph on it
# A style is strokes between commas. A stroke is a smooth curve through points xy, from 00 at top left to 99.
STYLES = {
    0: "50 12 05 28 59 87 94 71 50; 60 21 05 18 49 87 93 71 40; 50 21 15 28 59 88 95 81 50 31; 40 13 17 49 87 83 60 23",
    1: "50 59; 22 50, 50 59; 14 60, 60 69; 05 43 60, 60 59; 22 50, 50 59, 19 99; 31 50, 50 59, 29 89; "
    "13 50, 50 59, 09 98; 50 59, 29 89; 06 70, 70 79; 17 44 60, 60 79; 33 60, 60 49; 70 39",
    2: "12 40 71 73 46 09, 09 99; 11 40 71 64 38 19 07 26 58 99; 02 20 60 82 65 27 19, 19 58 99; "
    "33 21 50 72 56 19, 19 38 69 98; 21 50 73 57 29 08 27 69 98",
    3: "11 40 71 73 44, 44 75 87 59 08; 10 80, 80 34, 34 75 87 59 18; 01 40 82 34, 34 96 78 39 08; "
    "21 50 72 44, 44 76 58 19",
    4: "70 06, 06 96, 70 79; 60 05, 05 95, 60 69; 70 07, 07 97, 70 79; 10 15, 15 95, 70 79; 40 06, 06 96, 63 69; "
    "10 04 35 75, 70 79; 20 16, 16 96, 60 69; 60 06, 06 86, 61 69; 50 16 37 96, 74 59; 30 14 25 54 72, 72 69",
    5: "20 80, 20 14, 14 53 85 78 49 08; 20 90, 20 24, 24 65 77 49 18; 90 20, 20 13, 13 64 97 69 09; "
    "41 90, 21 14, 14 54 67 39 08",
    6: "70 31 15 28 59 87 65 35 16; 60 23 06 29 69 87 65 36 39; 81 50 12 06 39 78 86 54 15; 60 24 18 49 77 55 27",
    7: "00 90, 90 39; 00 80, 80 49, 25 95; 02 00, 00 80, 80 49; 00 80, 80 79; 01 40 80, 80 54 49, 25 85; "
    "00 80, 80 69, 45 95; 13 10, 10 80, 80 69; 01 20 51 80, 80 39, 25 94",
    8: "71 40 12 44 77 49 17 44 71; 50 22 54 82 50, 54 16 28 59 88 86 54; 80 40 22 55 68 39 17 54 91",
    9: "81 40 12 24 54 82, 81 79; 81 50 12 24 55 83, 81 85 78 49 18; 81 40 02 24 64 81, 81 86 69 29; "
    "70 30 12 34 72, 70 49; 82 50 11 13 45 83, 82 86 68 39 07; 71 40 12 34 72, 71 76 59 28",
}
# Fonts from Debian's packages. No benchmark or test draws with these.
PACKAGES = (
    "fonts-breip fonts-bwht fonts-dancingscript fonts-dkg-handwriting fonts-ecolier-court fonts-humor-sans "
    "fonts-kaushanscript fonts-kiloji fonts-klee fonts-kristi fonts-liberation fonts-nanum-extra fonts-seto "
    "fonts-sil-andika fonts-sjfonts fonts-tlwg-purisa-ttf fonts-tomsontalks"
)
JAPANESE = "KleeOne-Regular kiloji setofont"
LATIN = JAPANESE + (
    " Andika-Regular BecauseWeBuild-Regular BecauseWeConnect-Regular BecauseWeLearn-Regular Breip Delphine dkg"
    " DancingScript-Regular Ecolier-court Humor-Sans KaushanScript-Regular Kristi LiberationSans-Regular NanumBrush"
    " LiberationSerif-Regular LiberationSerif-Italic NanumBarunpenR NanumPen Purisa SteveHand TomsonTalks"
)
LETTERS = [
    letter for letter in string.ascii_letters if letter not in "OolI"
]  # those four are drawn as 0 and 1 are
SIGNS = "++++===-*%()[]<>$#&@?!^~"
COMMON_KANJI = bytes(
    it for row in range(176, 207) for cell in range(161, 255) for it in (row, cell)
).decode("euc_jp")
SIMPLE_KANJI = "人入八力刀丁七九了又下上三千口土士大女子小山川工己弓才之久丸万与中五六円天太少手文日月木水火犬王正生田白目石立"
MNIST, random = apn.Data().load()[0], np.random.RandomState(0)
Example = tuple[np.ndarray, int]


def pick(choices: Sequence[str]) -> str:
    return choices[random.randint(len(choices))]


def cropped(ink: np.ndarray) -> np.ndarray:
    return ink[ndimage.find_objects((ink > 0.1).astype(np.uint8))[0]]


def real() -> Example:
    index = random.randint(len(MNIST))
    return cropped(rescale(MNIST.pixels[index, 0].numpy() / 255, TALL / 20, order=1)), int(
        MNIST.labels[index]
    )


def drawn() -> Example:
    """A digit in one of its styles, at a random width, slant and pen, with every point a little off."""
    style = pick(STYLES[digit := random.randint(10)].split(";"))
    shake = random.normal(0, 0.25, (10, 10, 2))
    shape = np.array(
        [[random.uniform(0.4, 0.95), random.normal(0, 0.06)], [random.uniform(-0.3, 0.12), 1]]
    )
    page, pen = Image.new("L", (2 * SIDE, 2 * SIDE)), random.randint(3, 12)
    for stroke in style.split(","):
        points = np.array([list(map(int, point)) for point in stroke.split()])
        points = points + shake[points[:, 0], points[:, 1]] + random.normal(0, 0.12, 2)
        along = np.cumsum([0, *np.linalg.norm(np.diff(points, axis=0), axis=1) ** 0.5])
        curve = make_interp_spline(along, points, min(len(points) - 1, 2))(
            np.linspace(0, along[-1], 40)
        )
        path = (curve - 4.5) @ shape * TALL / 4.5 + SIDE
        ImageDraw.Draw(page).line(path.ravel().tolist(), 255, pen, joint="curve")
    return cropped(np.asarray(page.reduce(2)) / 255), digit


@functools.cache
def font(name: str) -> ImageFont.FreeTypeFont:
    for file in Path("/usr/share/fonts").rglob(f"{name}.[ot]tf"):
        return ImageFont.truetype(file, 96)
    raise FileNotFoundError(f"the font {name} is missing: apt-get install {PACKAGES}")


@functools.cache
def typed(text: str, name: str) -> np.ndarray:
    page = Image.new("L", (150 * len(text) + 100, 250))
    ImageDraw.Draw(page).text((60, 50), text, 255, font(name))
    page = page.crop(page.getbbox())
    size = [max(1, round(side * TALL / max(page.height, page.width / 2))) for side in page.size]
    return np.asarray(page.resize((size[0], size[1])), np.float32) / 255


def by_hand(ink: np.ndarray) -> np.ndarray:
    """On a bent page and, more often than not, traced again with another pen."""
    ink = np.pad(ink, 10)
    places = np.indices(ink.shape).astype(np.float32)
    for axis in places:
        knots = Image.fromarray(
            random.normal(0, random.uniform(0.5, 2.8), (4, 4)).astype(np.float32)
        )
        axis += np.asarray(knots.resize(ink.shape[::-1], Image.Resampling.BICUBIC))
    ink = ndimage.map_coordinates(ink, places, order=1)
    ink = ink / ink.max()
    if random.rand() < 0.6:
        ink = (
            random.uniform(1.2, 3.8) - ndimage.distance_transform_edt(~skeletonize(ink > 0.35))
        ).clip(0, 1)
    return cropped(ink)


def typed_digit() -> Example:
    return typed(str(digit := random.randint(10)), pick(LATIN.split())), digit


def sign() -> Example:
    return typed(pick([*LETTERS, *SIGNS]), pick(LATIN.split())), SIGN


def word() -> Example:
    return typed(
        "".join(pick("abcdefghiklmnoprstuy") for _ in range(random.randint(2, 5))),
        pick(LATIN.split()),
    ), SIGN


def kanji() -> Example:
    return typed(
        pick(COMMON_KANJI if random.rand() < 0.65 else SIMPLE_KANJI), pick(JAPANESE.split())
    ), KANJI


def any_digit(but: tuple[int, ...] = ()) -> np.ndarray:
    ink, label = real() if random.rand() < 0.6 else drawn()
    return any_digit(but) if label in but else ink


def sideways() -> Example:
    return np.rot90(any_digit(but=(0,)), random.choice([1, 3])), SIGN


def pair() -> Example:
    left, right = any_digit(), any_digit()
    start = max(left.shape[1] + random.randint(-7, 7), 4)
    page = np.zeros((max(len(left), len(right)) + 8, start + left.shape[1] + right.shape[1]))
    for ink, column in ((left, 0), (right, start)):
        row = random.randint(8)
        place = page[row : row + len(ink), column : column + ink.shape[1]]
        np.maximum(place, ink, out=place)
    return cropped(page), MISCUT


def fragment() -> Example:
    """The left or the right part of a digit."""
    ink = any_digit(but=(1, 4, 7, 9))  # theirs can be a whole 1
    width = max(1, round(ink.shape[1] * random.uniform(0.3, 0.52)))
    return cropped(ink[:, :width] if random.rand() < 0.5 else ink[:, -width:]), MISCUT


def smudge() -> Example:
    """Blots and tangles, as a photo of something else leaves them."""
    field = ndimage.gaussian_filter(
        random.normal(size=(TALL, random.randint(20, SIDE))), random.uniform(1.5, 9, 2)
    )
    field = (field - np.quantile(field, random.uniform(0.2, 0.85))) / field.std()
    return cropped((field / field.max() * random.uniform(1, 6)).clip(0, 1)), SIGN


EXAMPLES = {real: 1_000, drawn: 1_400}  # how many of each kind name a root
LESSONS = {
    real: 70_000,
    drawn: 30_000,
    typed_digit: 12_000,
    sign: 32_000,
    word: 3_000,
}  # and teach the proofreader
LESSONS |= {smudge: 4_000, sideways: 4_000, pair: 14_000, fragment: 6_000, kanji: 9_000}
