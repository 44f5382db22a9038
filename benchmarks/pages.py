"""Imitations of photographed pages, each with its text, and pictures that hold no number."""

import io
from collections.abc import Iterable, Iterator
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
Cases = Iterable[tuple[Image.Image, str]]


def skeletons(digits: Digits, text: str, random: RandomState) -> Iterator[np.ndarray]:
    """The path of a pen for each character, with a margin above and below."""
    for character in text:
        if character in MARKS:
            room, strokes = MARKS[character]
            page = Image.new("1", (int((room + 0.08) * TALL), 2 * TALL))
            for stroke in strokes:
                ImageDraw.Draw(page).line([(TALL * x, TALL * (y + 0.5)) for x, y in stroke], 1)
            yield np.asarray(page)
            continue
        pixels = digits.pixels[
            random.choice(np.flatnonzero(digits.labels == int(character))), 0
        ].numpy()
        path = skeletonize(
            ndimage.zoom(pixels, TALL / 18 * random.uniform(0.9, 1.1), order=1) > 110
        )
        path = path[ndimage.find_objects(path.astype(np.uint8))[0]]
        above = TALL - len(path) // 2 + random.randint(-4, 5)
        yield np.pad(path, ((above, 2 * TALL - len(path) - above), (0, 0)))


def written(
    digits: Digits, text: str, random: RandomState, gaps: tuple[float, float] = (0.12, 0.45)
) -> np.ndarray:
    """Ink from 0 to 1: MNIST's digits, traced with one pen. `gaps` are in digits' heights."""
    lines, pen = text.split("\n"), random.uniform(1.6, 3.6)
    page = np.zeros(
        (int(TALL * (1.6 * len(lines) + 2)), 2 * TALL * (max(map(len, lines)) + 2)), bool
    )
    for number, line in enumerate(lines):
        top, left = int(TALL * (1.6 * number + 0.8)), TALL + random.randint(20)
        for path in skeletons(digits, line, random):
            page[top : top + 2 * TALL, left : left + path.shape[1]] |= path
            left += path.shape[1] + int(TALL * random.uniform(*gaps) + 2 * pen)
    return (pen - ndimage.distance_transform_edt(~page[:, : page.nonzero()[1].max() + TALL])).clip(
        0, 1
    )


def photographed(ink: np.ndarray, random: RandomState, paper: str = "plain") -> Image.Image:
    """On "plain", "ruled" or "squared" paper, or on a "desk": tilted, unevenly lit, blurred, grainy and compressed."""

    def field(cells: int) -> np.ndarray:
        knots = Image.fromarray(random.normal(size=(cells, cells)).astype(np.float32))
        return np.asarray(knots.resize(ink.shape[::-1], Image.Resampling.BICUBIC))

    rows, columns = np.indices(ink.shape)
    pitch, start = (
        TALL * (1.6 if paper == "ruled" else random.uniform(0.5, 1.1)),
        random.uniform(0, 100),
    )
    printed = (paper in ("ruled", "squared")) * ((rows + start + field(3)) % pitch < 2)
    printed |= (paper == "squared") * ((columns + start) % pitch < 2) | (paper == "ruled") * (
        abs(columns - 25) < 2
    )
    pen = np.array(
        [(0.9, 0.85, 0.5), (0.85, 0.85, 0.85), (0.5, 0.5, 0.5), (0.3, 0.8, 0.8)][random.randint(4)]
    )
    page = 1 - (ink * (0.88 + 0.1 * field(25)).clip(0.5, 1))[..., None] * pen
    page *= 1 - printed[..., None] * np.array([1, 0.9, 0.6]) * random.uniform(0.15, 0.45)
    shadow = 1 - random.uniform(0, 0.4) / (1 + np.exp(-8 * field(2)))
    picture = Image.fromarray(np.uint8(255 * page * (0.92, 0.9, 0.85) * shadow[..., None]))
    turn = random.normal(0, 2.5)
    if paper == "desk":
        grain = ndimage.gaussian_filter(
            random.normal(0, 90, (picture.height + 260, picture.width + 260)), (1, 12)
        )
        wood = random.uniform(0.4, 1.2) * np.array([130, 90, 55])
        desk = Image.fromarray(np.uint8((grain[..., None] + wood).clip(0)))
        sheet = picture.convert("RGBA").rotate(turn, Image.Resampling.BICUBIC, expand=True)
        desk.paste(sheet, (random.randint(110), random.randint(110)), sheet)
        picture = desk
    else:
        picture = Image.fromarray(
            ndimage.rotate(np.asarray(picture), turn, reshape=False, order=1, mode="mirror")
        )
    values = np.asarray(picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.2))))
    noisy = values + random.normal(0, random.uniform(1, 5), values.shape[:2])[..., None]
    Image.fromarray(np.uint8(noisy.clip(0, 255))).save(file := io.BytesIO(), "JPEG", quality=80)
    return Image.open(file)


def pages(
    digits: Digits, patterns: tuple[str, ...], count: int, paper: str = "plain", **style: tuple
) -> Cases:
    """Each 0 of a pattern stands for any digit."""
    random = RandomState(0)
    for number in range(count):
        text = "".join(
            str(random.randint(10)) if it == "0" else it for it in patterns[number % len(patterns)]
        )
        yield photographed(written(digits, text, random, **style), random, paper), text


def typeset(texts: list[str]) -> Cases:
    """In fonts that come with matplotlib, and that the proofreader has not seen."""
    random, folder = RandomState(0), Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in ("DejaVuSans", "DejaVuSans-Oblique", "STIXGeneralItalic"):
        for text in texts:
            page = Image.new("L", (80 * len(text) + 160, 240))
            ImageDraw.Draw(page).text(
                (80, 60), text, 255, ImageFont.truetype(folder / f"{name}.ttf", 100)
            )
            yield photographed(np.asarray(page) / 255, random), ""
