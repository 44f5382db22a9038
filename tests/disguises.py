"""One MNIST digit as people's files hold it.

A disguise turns (28, 28) bytes into a picture, perhaps with options for saving it.
"""

import numpy as np
from PIL import Image, ImageOps


def enlarged(digit, side=140):
    return Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)


def on_paper(digit):
    return ImageOps.invert(enlarged(digit))


def placed(digit, side, size, at):
    """Ink from 0 to 1 on a page of `size`."""
    page = Image.new("L", size)
    page.paste(enlarged(digit, side), at)
    return np.asarray(page, dtype=np.float32) / 255


def grey(values):
    return Image.fromarray((255 * values.clip(0, 1)).round().astype(np.uint8))


def unevenly_lit(digit):
    y, x = np.mgrid[0:1:180j, 0:1:240j]
    light = (0.45 + 0.5 * x) * (1 - 0.5 * (y - 0.4) ** 2)
    grain = np.random.RandomState(int(digit.sum())).normal(0, 0.012, light.shape)
    return grey(light * (1 - 0.85 * placed(digit, 130, (240, 180), (40, 30))) + grain)


def in_shadow(digit):
    y, x = np.mgrid[0:1:180j, 0:1:240j]
    light = 0.5 + 0.4 / (1 + np.exp(-60 * (x + 0.3 * y - 0.6)))
    return grey(light * (1 - 0.85 * placed(digit, 130, (240, 180), (40, 30))))


def photo(digit, size=(2000, 1500), side=700):
    page = Image.new("L", size)
    page.paste(enlarged(digit, side), (size[0] // 2, size[1] // 5))
    return ImageOps.colorize(page, (226, 214, 190), (25, 35, 110))


def speckled(digit):
    ink = placed(digit, 112, (300, 200), (150, 60))
    ink[10:13, 20:23] = ink[180:182, 40:43] = 1
    return grey(1 - ink)


def transparent(digit, colour):
    picture = Image.new("RGBA", (140, 140), colour)
    picture.putalpha(enlarged(digit))
    return picture


def turned(digit):
    exif = Image.Exif()
    exif[0x0112] = 6
    return on_paper(digit).transpose(Image.Transpose.ROTATE_90), {"exif": exif}


DISGUISES = {
    "dark on light.png": lambda digit: ImageOps.invert(Image.fromarray(digit)),
    "grey paper.png": lambda digit: grey(0.55 - 0.3 * placed(digit, 140, (140, 140), (0, 0))),
    "uneven light.jpg": unevenly_lit,
    "shadow.png": in_shadow,
    "small and off-centre.png": lambda digit: grey(1 - placed(digit, 42, (320, 240), (260, 15))),
    "cropped tightly.png": lambda digit: ImageOps.invert(
        enlarged(digit).crop(enlarged(digit).getbbox())
    ),
    "specks.png": speckled,
    "large photo.JPG": photo,
    "small in a large photo.jpeg": lambda digit: photo(digit, side=84),
    "RGB.bmp": lambda digit: ImageOps.colorize(enlarged(digit), "white", "red"),
    "CMYK.jpg": lambda digit: on_paper(digit).convert("CMYK"),
    "CMYK.TIFF": lambda digit: on_paper(digit).convert("CMYK"),
    "palette.gif": lambda digit: ImageOps.colorize(enlarged(digit), "ivory", "navy").quantize(32),
    "1-bit.png": lambda digit: on_paper(digit).convert("1", dither=Image.Dither.NONE),
    "16-bit.png": lambda digit: Image.fromarray(
        np.asarray(on_paper(digit)).astype(np.uint16) * 257
    ),
    "16-bit.tif": lambda digit: Image.fromarray(
        np.asarray(enlarged(digit)).astype(np.uint16) * 257
    ),
    "black on transparent.PNG": lambda digit: transparent(digit, "black"),
    "white on transparent.webp": lambda digit: transparent(digit, "white"),
    "EXIF rotation.jpg": turned,
    "EXIF rotation.tiff": turned,
    "numéro écrit.WebP": on_paper,
}
if ".avif" in Image.registered_extensions():  # an older Pillow needs a plug-in
    DISGUISES["phone.avif"] = on_paper


def write(folder, name, digits):
    """A folder of `digits` in one disguise, with the litter of a real one."""
    folder.mkdir()
    for index, digit in enumerate(digits):
        made = Image.fromarray(digit) if name == "clean.png" else DISGUISES[name](digit)
        picture, options = made if isinstance(made, tuple) else (made, {})
        picture.save(folder / f"{index:03} {name}", **options)
    for litter in (".DS_Store", "._x.png", "Thumbs.db"):
        (folder / litter).write_bytes(b"\0\5\26\7")
    return folder
