"""Imitations of photographed pages, each with its text, and pictures that hold no number."""

import io
from collections.abc import Iterable
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import RandomState
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage
from skimage.morphology import skeletonize

from apn_lab.data.digits import Digits

TALL = 60  # pixels of a digit
MARKS = {  # the room that each takes, and its strokes, in digits' heights
    ".": (0.1, [[(0.03, 0.94), (0.06, 0.96)]]),
    ",": (0.15, [[(0.14, 0.88), (0.12, 1.05), (0, 1.2)]]),
    "-": (0.45, [[(0, 0.55), (0.45, 0.52)]]),
    "/": (0.5, [[(0.55, -0.1), (0, 1.12)]]),
    ":": (0.1, [[(0.05, 0.3), (0.07, 0.32)], [(0.02, 0.78), (0.04, 0.8)]]),
    "?": (0.6, [[(0, 0.52), (0.6, 0.5)], [(0.3, 0.2), (0.28, 0.8)]]),  # a plus
    " ": (1.2, []),
}
PATTERNS = ("00.00", "0,000", "-000", "00/00/00", "00:00", "000-0000", "00?00", "000 00")
GAPS = (0.12, 0.45)  # the least and the most room between glyphs, in digits' heights
# The shares of red, green and blue light that blue, black, grey and red ink take away.
PENS = np.array([(0.9, 0.85, 0.5), (0.85, 0.85, 0.85), (0.5, 0.5, 0.5), (0.3, 0.8, 0.8)])
FONTS = ("DejaVuSans", "DejaVuSans-Oblique", "STIXGeneralItalic")

Cases = Iterable[tuple[Image.Image, str]]  # pictures, each with its true text


def mark_path(mark: str) -> np.ndarray:
    """The path of a pen for a mark, in a strip of twice a digit's height."""
    room, strokes = MARKS[mark]
    strip = Image.new("1", (int((room + 0.08) * TALL), 2 * TALL))
    for stroke in strokes:
        ImageDraw.Draw(strip).line([(TALL * x, TALL * (y + 0.5)) for x, y in stroke], 1)
    return np.asarray(strip)


def digit_path(digits: Digits, digit: int, random: RandomState) -> np.ndarray:
    """The same for the centre line of a random image of this digit."""
    pixels = digits.pixels[random.choice(np.flatnonzero(digits.labels == digit)), 0].numpy()
    zoom = TALL / 18 * random.uniform(0.9, 1.1)
    path = skeletonize(ndimage.zoom(pixels, zoom, order=1) > 110)
    path = path[ndimage.find_objects(path.astype(np.uint8))[0]]
    above = TALL - len(path) // 2 + random.randint(-4, 5)
    below = 2 * TALL - len(path) - above
    return np.pad(path, ((above, below), (0, 0)))


def write_text(
    digits: Digits, text: str, random: RandomState, gaps: tuple[float, float] = GAPS
) -> np.ndarray:
    """Ink from 0 to 1: MNIST's digits, traced with one pen."""
    lines = text.split("\n")
    radius = random.uniform(1.6, 3.6)
    height = int(TALL * (1.6 * len(lines) + 2))
    width = 2 * TALL * (max(len(line) for line in lines) + 2)
    paths = np.zeros((height, width), bool)
    for number, line in enumerate(lines):
        top = int(TALL * (1.6 * number + 0.8))
        left = TALL + random.randint(20)
        for character in line:
            if character in MARKS:
                path = mark_path(character)
            else:
                path = digit_path(digits, int(character), random)
            paths[top : top + 2 * TALL, left : left + path.shape[1]] |= path
            left += path.shape[1] + int(TALL * random.uniform(*gaps) + 2 * radius)
    right = paths.nonzero()[1].max() + TALL
    return (radius - ndimage.distance_transform_edt(~paths[:, :right])).clip(0, 1)


def smooth_noise(shape: tuple[int, ...], cells: int, random: RandomState) -> np.ndarray:
    """Noise that changes about `cells` times across an image."""
    knots = Image.fromarray(random.normal(size=(cells, cells)).astype(np.float32))
    return np.asarray(knots.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def ruling_of(paper: str, shape: tuple[int, ...], random: RandomState) -> np.ndarray:
    """Where this kind of paper has printed lines."""
    rows, columns = np.indices(shape)
    pitch = TALL * (1.6 if paper == "ruled" else random.uniform(0.5, 1.1))
    start = random.uniform(0, 100)
    level_lines = (rows + start + smooth_noise(shape, 3, random)) % pitch < 2
    if paper == "ruled":
        return level_lines | (abs(columns - 25) < 2)  # with a margin
    if paper == "squared":
        return level_lines | ((columns + start) % pitch < 2)
    return np.zeros(shape, bool)


def on_desk(picture: Image.Image, degrees: float, random: RandomState) -> Image.Image:
    noise = random.normal(0, 90, (picture.height + 260, picture.width + 260))
    grain = ndimage.gaussian_filter(noise, (1, 12))
    wood = random.uniform(0.4, 1.2) * np.array([130, 90, 55])
    desk = Image.fromarray(np.uint8((grain[..., None] + wood).clip(0)))
    sheet = picture.convert("RGBA").rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    desk.paste(sheet, (random.randint(110), random.randint(110)), sheet)
    return desk


def through_camera(picture: Image.Image, random: RandomState) -> Image.Image:
    """Blurred, grainy and compressed."""
    values = np.asarray(picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.2))))
    noisy = values + random.normal(0, random.uniform(1, 5), values.shape[:2])[..., None]
    file = io.BytesIO()
    Image.fromarray(np.uint8(noisy.clip(0, 255))).save(file, "JPEG", quality=80)
    return Image.open(file)


def photograph(ink: np.ndarray, random: RandomState, paper: str = "plain") -> Image.Image:
    """Ink on "plain", "ruled" or "squared" paper, or on a "desk", tilted and unevenly lit."""
    ruling = ruling_of(paper, ink.shape, random)
    pen = PENS[random.randint(len(PENS))]
    pressure = (0.88 + 0.1 * smooth_noise(ink.shape, 25, random)).clip(0.5, 1)
    page = 1 - (ink * pressure)[..., None] * pen
    page *= 1 - ruling[..., None] * np.array([1, 0.9, 0.6]) * random.uniform(0.15, 0.45)
    shadow_depth = random.uniform(0, 0.4)
    light = 1 - shadow_depth / (1 + np.exp(-8 * smooth_noise(ink.shape, 2, random)))
    colours = (255 * page * (0.92, 0.9, 0.85) * light[..., None]).astype(np.uint8)

    degrees = random.normal(0, 2.5)
    if paper == "desk":
        picture = on_desk(Image.fromarray(colours), degrees, random)
    else:
        tilted = ndimage.rotate(colours, degrees, reshape=False, order=1, mode="mirror")
        picture = Image.fromarray(tilted)
    return through_camera(picture, random)


def number_pages(
    digits: Digits,
    patterns: tuple[str, ...],
    count: int,
    paper: str = "plain",
    gaps: tuple[float, float] = GAPS,
) -> Cases:
    """Photos of random numbers. Each 0 of a pattern stands for any digit."""
    random = RandomState(0)
    for number in range(count):
        pattern = patterns[number % len(patterns)]
        text = "".join(str(random.randint(10)) if sign == "0" else sign for sign in pattern)
        yield photograph(write_text(digits, text, random, gaps), random, paper), text


def typeset(texts: list[str]) -> Cases:
    """Photos of texts in fonts that come with matplotlib, and that the proofreader has not seen."""
    random = RandomState(0)
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in FONTS:
        font = ImageFont.truetype(folder / f"{name}.ttf", 100)
        for text in texts:
            page = Image.new("L", (80 * len(text) + 160, 240))
            ImageDraw.Draw(page).text((80, 60), text, 255, font)
            yield photograph(np.asarray(page) / 255, random), ""
