"""Finding picture files, and opening each as plain 8-bit grey or RGB."""

import importlib
import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from apn_lab.inputs.images import pixel_range
from apn_lab.inputs.images.pixel_range import Span

FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".gif",
    ".heic",
    ".heif",
    ".avif",
)
PLUGINS = {  # the brands in a file's header, the package, and its module
    "AVIF": ((b"avif", b"avis"), "pillow-avif-plugin", "pillow_avif"),
    "HEIF": ((b"hei", b"hev", b"mif1"), "pillow-heif", "pillow_heif.HeifImagePlugin"),
}
LITTER = ("thumbs.db", "desktop.ini", "__macosx")  # and every name that starts with a dot
OUTPUT_MARKER = "fit.json"  # in a folder with this file, those that `OUTPUTS` matches are our results and not data
OUTPUTS = re.compile(
    r"(fit\.json|(weights|checkpoint)\.safetensors|(curves|features|probes|errors|inputs)\.csv|(curves|reconstructions)\.png"
    r"|attention_\d+\.npy)(\.\w+\.partial)?"
)
TREE_SUFFIX = ".tree"  # what `make parse` puts before .png and .json
MAX_PIXELS = 250_000_000  # the largest phone sensors have 200 million
GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "I;16L", "I;16N", "F")

File = Path | bytes
Shape = tuple[int, int, int]  # channels, height, width
Survey = tuple[Shape, pixel_range.Extremes | None]  # an 8-bit picture needs no extremes


def listing(path: Path) -> tuple[list[Path], list[Path]]:
    """The picture files in a folder and its subfolders, and the other files, by name. A file stands for itself."""
    if path.is_file():
        return [path], []
    if not path.is_dir():
        raise ValueError(f"there is no file or folder called {path}")

    def fail(error: OSError) -> None:
        raise ValueError(f"{error.filename} cannot be read: {error.strerror}")

    def wanted(name: str) -> bool:
        return (
            not name.startswith(".")
            and name.lower() not in LITTER
            and not Path(name).stem.endswith(TREE_SUFFIX)
        )

    files: list[Path] = []
    for place, subfolders, names in os.walk(path, onerror=fail, followlinks=True):
        here = Path(place)
        above = {
            folder.resolve() for folder in (here, *here.parents)
        }  # a link to one of these would loop
        subfolders[:] = [
            name for name in filter(wanted, subfolders) if (here / name).resolve() not in above
        ]
        ours = set(filter(OUTPUTS.fullmatch, names)) if OUTPUT_MARKER in names else ()
        files += [here / name for name in filter(wanted, names) if name not in ours]
    pictures = sorted(file for file in files if file.suffix.lower() in SUFFIXES)
    return pictures, sorted(set(files) - set(pictures))


def strangers(others: list[Path]) -> str:
    return f"{len(others)} with another suffix, such as {others[0].name}"


def find(path: Path) -> list[Path]:
    """The pictures of `listing`, with a warning about any other files."""
    found, others = listing(path)
    if not found:
        only = f", only {strangers(others)}" if others else ""
        raise ValueError(f"{path} holds no {', '.join(FORMATS)} file{only}")
    if others:
        warnings.warn(
            f"of the files in {path}, these are left out: {strangers(others)}", stacklevel=2
        )
    return found


def formats_for(header: bytes) -> tuple[str, ...]:
    """The formats to try. A phone's HEIC or AVIF needs a plug-in, unless Pillow has come with it."""
    for kind, (brands, plugin, module) in PLUGINS.items():
        if header[4:8] == b"ftyp" and any(brand in header[8:] for brand in brands):
            with suppress(ImportError):
                importlib.import_module(module)  # which registers the format
            if kind not in Image.registered_extensions().values():
                raise ImportError(
                    f"is in the format {kind}, which needs a plug-in of Pillow: pip install {plugin}"
                )
            return (kind,)
    return FORMATS


@contextmanager
def opened(file: File, name: str) -> Iterator[Image.Image]:
    """A picture of which only the header has been read. Whatever goes wrong with it is a `ValueError`."""
    usual, Image.MAX_IMAGE_PIXELS = (
        Image.MAX_IMAGE_PIXELS,
        MAX_PIXELS,
    )  # Pillow takes its limit in no other way
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            # Given a path, Pillow would scramble an uncompressed TIFF that is stored on its side.
            stream = io.BytesIO(file) if isinstance(file, bytes) else file.open("rb")
            with stream, Image.open(stream, formats=formats_for(stream.read(32))) as picture:
                yield picture
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise ValueError(
                f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels"
            ) from None
        except ImportError as error:
            raise ValueError(f"{name} {error}") from None
        except Image.UnidentifiedImageError:
            raise ValueError(
                f"{name} is not a {', '.join(FORMATS)} image, or its header is damaged"
            ) from None
        except (FileNotFoundError, PermissionError) as error:
            raise ValueError(f"{name} cannot be read: {error.strerror}") from None
        except (EOFError, IndexError, OSError, SyntaxError, TypeError, ValueError) as error:
            raise ValueError(f"{name} is truncated or damaged ({error})") from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def is_deep(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def surveyed(part: Image.Image | np.ndarray, name: str = "it", by_exif: bool = True) -> Survey:
    """The shape of an image and the range of values, in a batch or a picture. 8 bits need only the header."""
    if isinstance(part, np.ndarray):
        return part.shape[1:], pixel_range.extremes(part, name)
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for its EXIF.
    exif = (
        part.getexif()
        if by_exif and "exif" in part.info and part.format != "TIFF"
        else Image.Exif()
    )
    width, height = part.size[:: -1 if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else 1]
    shape = 1 if part.mode in GREY_MODES else 3, height, width
    return shape, pixel_range.extremes(np.asarray(part), name) if is_deep(part) else None


def span_of(files: list[Path]) -> Span | None:
    """One range for all the files of more than 8 bits. None if there are no such files."""
    found: list[pixel_range.Extremes] = []
    for file in files:
        with opened(file, str(file)) as picture:
            found += filter(None, [surveyed(picture)[1]])
    return pixel_range.span_of(found, f"the folder of {files[0]}") if found else None


def decoded(picture: Image.Image, enough: int) -> Image.Image:
    """An open picture, loaded and upright. A JPEG may come smaller, but with `enough` pixels a side."""
    picture.draft(None, (enough, enough))
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def read(file: File, name: str, enough: int = 4096, span: Span | None = None) -> Image.Image:
    """The first frame of a file, `decoded` and `plain`."""
    with opened(file, name) as picture:
        return plain(decoded(picture, enough), span)


def plain(picture: Image.Image, span: Span | None = None) -> Image.Image:
    """A copy in mode L or RGB. Pillow's own conversion would clip 16 bits, and lose ink on a transparent ground.

    `span` is the range of a picture of more than 8 bits.
    """
    if is_deep(picture):
        return as_picture(
            values := np.asarray(picture), span or pixel_range.value_range(values, "it"), "it"
        )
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


def as_picture(values: np.ndarray, span: Span, name: str) -> Image.Image:
    """A picture from (height, width) values, or with 1, 3 or 4 channels first or last."""
    if values.ndim == 3 and values.shape[0] in (1, 3, 4) and values.shape[2] not in (1, 3):
        values = np.moveaxis(values, 0, 2)
    if values.ndim not in (2, 3) or np.atleast_3d(values).shape[2] not in (1, 3, 4):
        raise ValueError(
            f"{name} has shape {values.shape}: an image needs a height, a width and 1, 3 or 4 channels"
        )
    pixels = np.atleast_3d(pixel_range.as_bytes(values, span))
    return plain(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def within(shape: Shape, longest: float) -> Shape:
    """`shape`, scaled down in proportion until no side passes `longest`."""
    height, width = (max(1, round(side * min(1, longest / max(shape[1:])))) for side in shape[1:])
    return shape[0], height, width


def fitted(picture: Image.Image, channels: int, size: tuple[int, int]) -> np.ndarray:
    """uint8 (channels, height, width) pixels: the whole picture, scaled in proportion and padded with black."""
    if channels not in (1, 3):
        raise ValueError(f"pictures have 1 or 3 channels, not {channels}")
    scale = min(size[0] / picture.height, size[1] / picture.width)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    canvas = Image.new("L" if channels == 1 else "RGB", size[::-1])
    canvas.paste(
        picture.resize((width, height), reducing_gap=3),
        ((size[1] - width) // 2, (size[0] - height) // 2),
    )
    return np.atleast_3d(np.asarray(canvas)).transpose(2, 0, 1)
