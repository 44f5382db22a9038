"""Finding picture files, and opening each as plain 8-bit grey or RGB."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif")
LITTER = ("thumbs.db", "desktop.ini", "__macosx")  # and every name that starts with a dot
OUTPUT_MARKER = "fit.json"  # a folder with this file holds our own figures, not data
MAX_PIXELS = 250_000_000  # the largest phone sensors have 200 million
GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "I;16L", "I;16N", "F")

File = Path | bytes


def find(path: Path) -> list[Path]:
    """The picture files in a folder and its subfolders, sorted by name. A file stands for itself."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError(f"there is no file or folder called {path}")

    def fail(error: OSError) -> None:
        raise ValueError(f"{error.filename} cannot be read: {error.strerror}")

    def wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in LITTER

    files: list[Path] = []
    for place, subfolders, names in os.walk(path, onerror=fail, followlinks=True):
        here = Path(place)
        above = {folder.resolve() for folder in (here, *here.parents)}  # a link to one of these would loop
        subfolders[:] = [
            name
            for name in filter(wanted, subfolders)
            if (here / name).resolve() not in above and not (here / name / OUTPUT_MARKER).exists()
        ]
        files += [here / name for name in filter(wanted, names)]
    pictures = sorted(file for file in files if file.suffix.lower() in SUFFIXES)
    others = sorted(set(files) - set(pictures))
    ignored = f"{len(others)} with another suffix, such as {others[0].name}" if others else ""
    if not pictures:
        raise ValueError(f"{path} holds no {', '.join(FORMATS)} file" + (f", only {ignored}" if others else ""))
    if others:
        warnings.warn(f"of the files in {path}, these are left out: {ignored}", stacklevel=2)
    return pictures


@contextmanager
def _opened(file: File, name: str) -> Iterator[Image.Image]:
    """A picture of which only the header has been read. Whatever goes wrong with it is a `ValueError`."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS  # Pillow takes its limit in no other way
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS) as picture:
                yield picture
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise ValueError(f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels") from None
        except Image.UnidentifiedImageError:
            raise ValueError(f"{name} is not a {', '.join(FORMATS)} image, or its header is damaged") from None
        except (FileNotFoundError, PermissionError) as error:
            raise ValueError(f"{name} cannot be read: {error.strerror}") from None
        except (EOFError, IndexError, OSError, SyntaxError, TypeError, ValueError) as error:
            raise ValueError(f"{name} is truncated or damaged ({error})") from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def shape_of(file: Path) -> tuple[int, int, int]:
    """The (channels, height, width) that `read` would give, from the header alone."""
    with _opened(file, str(file)) as picture:
        # Pillow turns a TIFF itself, and would decode a whole PNG to look for its EXIF.
        exif = picture.getexif() if "exif" in picture.info and picture.format != "TIFF" else Image.Exif()
        width, height = picture.size[:: -1 if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else 1]
        return 1 if picture.mode in GREY_MODES else 3, height, width


def read(file: File, name: str, enough: int = 4096) -> Image.Image:
    """The first frame of a file, upright and opaque. A JPEG may come smaller, but with `enough` pixels a side."""
    with _opened(file, name) as picture:
        picture.draft(None, (enough, enough))
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return plain(picture)


def plain(picture: Image.Image) -> Image.Image:
    """A copy in mode L or RGB. Pillow's own conversion would clip 16 bits, and lose ink on a transparent ground."""
    if picture.mode.startswith(("I", "F")):
        return Image.fromarray(as_bytes(values := np.asarray(picture), full_scale(values, "it")))
    mode = "L" if picture.mode in GREY_MODES else "RGB"
    if not picture.has_transparency_data:
        return picture.convert(mode)
    layered = picture.convert("RGBA")
    step = max(1, max(layered.size) // 2048)
    sample = np.asarray(layered.reduce(step)).reshape(-1, 4)
    seen = sample[sample[:, 3] > sample[:, 3].max() // 2, :3]
    if len(seen) > len(sample) / 2:  # paper with transparent margins: carry the paper on
        ground = tuple(int(value) for value in np.median(seen, axis=0))
    else:  # ink alone: put it on the ground that it shows against
        ground = (0, 0, 0) if len(seen) and seen.mean() > 127 else (255, 255, 255)
    return Image.alpha_composite(Image.new("RGBA", layered.size, ground), layered).convert(mode)


def full_scale(values: np.ndarray, name: str) -> int:
    """The value that stands for white: 1 for fractions, 255 for bytes, and 65,535 for 16-bit integers."""
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {values.dtype}, not numbers")
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError(f"{name} holds NaN or infinite values")
    if values.dtype.kind in "bf" and low >= -1e-4 and high <= 1 + 1e-4:
        return 1
    whole = values.dtype.kind != "f" or all((part == part.round()).all() for part in np.array_split(values, 256))
    if low >= 0 and high <= 255 and whole:
        return 255
    if low >= 0 and high <= 65535 and values.dtype.kind != "f":
        return 65535
    raise ValueError(
        f"{name} spans [{low:g}, {high:g}], but pixels must be fractions in [0, 1], "
        "whole numbers up to 255, or 16-bit integers"
    )


def as_bytes(values: np.ndarray, scale: int) -> np.ndarray:
    return (values.astype(np.float32) * (255 / scale)).round().clip(0, 255).astype(np.uint8)


def fitted(picture: Image.Image, channels: int, size: tuple[int, int]) -> np.ndarray:
    """uint8 (channels, height, width) pixels: the whole picture, scaled in proportion and padded with black."""
    if channels not in (1, 3):
        raise ValueError(f"pictures have 1 or 3 channels, not {channels}")
    scale = min(size[0] / picture.height, size[1] / picture.width)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    canvas = Image.new("L" if channels == 1 else "RGB", size[::-1])
    canvas.paste(picture.resize((width, height), reducing_gap=3), ((size[1] - width) // 2, (size[0] - height) // 2))
    return np.atleast_3d(np.asarray(canvas)).transpose(2, 0, 1)
