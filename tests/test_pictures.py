"""`apn.load_images`."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
import torch
from disguises import DISGUISES, write
from helpers import tiny
from PIL import Image, ImageDraw
from scipy import ndimage

import apn_core as apn
from apn_lab.extras.pages import naming
from apn_lab.inputs.images import pictures

MODEL = apn.APN(tiny())


def loaded(folder, name, digits, count):
    return apn.load_images(write(folder / name, name, digits.pixels[:count, 0].numpy()), like=MODEL)


def encoded(picture, kind="PNG"):
    content = io.BytesIO()
    picture.save(content, kind)
    return content.getvalue()


def header_only(width, height):
    """A PNG that claims a size and holds no pixels."""
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def test_a_clean_file_comes_in_mnists_form(tmp_path, digits):
    clean = loaded(tmp_path, "clean.png", digits[1], 100)
    assert clean.shape == (100, 1, 28, 28) and clean.dtype == torch.float32
    assert (
        clean - digits[1].images(100)
    ).square().mean() < 0.01  # MNIST centres only to the nearest pixel
    for image in clean[:, 0].numpy():
        assert ndimage.center_of_mass(image) == pytest.approx((14, 14), abs=0.2)
        assert 19 <= max(np.ptp(places) + 1 for places in np.nonzero(image > 0.25)) <= 21


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_gives_nearly_the_clean_pixels(tmp_path, digits, name):
    clean, disguised = (loaded(tmp_path, kind, digits[1], 3) for kind in ("clean.png", name))
    assert (clean - disguised).square().mean() < 0.004


def test_a_fine_pen_gives_strokes_as_bright_as_mnists(tmp_path):
    page = Image.new("L", (900, 1200), 230)
    ImageDraw.Draw(page).line([(250, 300), (650, 300), (400, 900)], fill=40, width=5)
    page.save(tmp_path / "seven.png")
    ((image,),) = apn.load_images(tmp_path, like=MODEL)
    assert image.amax(dim=1).sort().values[-18] > 0.6 and 35 < image.sum() < 70


def label(images):
    scores = naming.digit_scores(apn.load("tree"), images.numpy())
    return torch.tensor(scores.argmax(axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("name", DISGUISES)
def test_disguised_digits_are_named_as_the_clean_ones_are(tmp_path, digits, name):
    clean, disguised = (loaded(tmp_path, kind, digits[1], 20) for kind in ("clean.png", name))
    errors, agreed = (
        (clean - disguised).square().mean(dim=(1, 2, 3)),
        (label(clean) == label(disguised)).sum(),
    )
    print(f"{name}: MSE {errors.mean():.4f}, worst {errors.max():.4f}; {agreed} labels agree")
    assert errors.mean() < 0.004 and agreed >= 19
    assert (label(clean) == digits[1].labels[:20]).sum() >= 18


NOISE = np.random.RandomState(0).normal(0, 1, (200, 200))
WHOLE = encoded(Image.fromarray((128 + 30 * NOISE).astype(np.uint8)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(Image.new("L", (50, 50), 255)), "is blank"),
        (encoded(Image.new("L", (1, 1))), "is blank"),
        (encoded(Image.new("RGBA", (50, 50))), "is blank"),
        (
            encoded(Image.fromarray((np.linspace(120, 220, 200) + 4 * NOISE).astype(np.uint8))),
            "is blank",
        ),
        (WHOLE[: len(WHOLE) // 2], "is truncated"),
        (b"", "is not a PNG"),
        (b"Dear reader", "is not a PNG"),
        (encoded(Image.fromarray(np.full((9, 9), np.nan, np.float32)), "TIFF"), "NaN"),
        (header_only(16_000, 16_000), "limit is 250 megapixels"),
        (header_only(10**6, 10**6), "limit is 250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, cause):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.png.*{cause}"):
        apn.load_images(tmp_path, like=MODEL)


def test_the_largest_phone_photo_is_within_the_limit(tmp_path):
    (tmp_path / "phone.png").write_bytes(header_only(16_320, 12_240))
    with pictures.opened(tmp_path / "phone.png", "") as picture:
        assert pictures.surveyed(picture) == ((1, 12_240, 16_320), None)


def test_bad_arguments_are_named(tmp_path):
    (tmp_path / ".DS_Store").touch()
    for path, like, cause in (
        (tmp_path, MODEL, "holds no PNG"),
        (tmp_path / "x", MODEL, "no file"),
        (tmp_path, 3, "like"),
    ):
        with pytest.raises(ValueError, match=cause):
            apn.load_images(path, like=like)
    (tmp_path / "photo.PDF").touch()
    with pytest.raises(ValueError, match="photo.PDF"):
        apn.load_images(tmp_path, like=MODEL)


def test_a_tiff_on_its_side_is_the_same_by_path_as_by_bytes(tmp_path, digits):
    picture, options = DISGUISES["EXIF rotation.tiff"](digits[1].pixels[0, 0].numpy())
    stored = picture.crop((0, 0, 140, 100))
    path = tmp_path / "turned.tif"
    stored.save(path, **options)
    for file in (path, path.read_bytes()):
        assert np.array_equal(pictures.read(file, ""), stored.transpose(Image.Transpose.ROTATE_270))


def test_a_heic_photo_is_read_by_its_plugin_or_the_plugin_is_named(tmp_path, monkeypatch):
    (tmp_path / "photo.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match="photo.HEIC.*pip install pillow-heif"):
        apn.load_images(tmp_path, like=MODEL)
    Image.init()
    monkeypatch.setitem(Image.EXTENSION, ".heic", "HEIF")  # what the plug-in registers
    monkeypatch.setitem(
        Image.OPEN, "HEIF", (lambda file, name: Image.open(io.BytesIO(WHOLE)), None)
    )
    assert pictures.read(tmp_path / "photo.HEIC", "").size == (200, 200)


def test_another_model_gets_the_whole_picture_in_proportion(tmp_path):
    Image.new("RGB", (100, 50), (255, 0, 0)).save(tmp_path / "red.png")
    colour = apn.APN(tiny(channels=3, image_size=(14, 14)))
    (image,) = apn.load_images(tmp_path / "red.png", like=colour)
    assert image.sum(dim=(1, 2)).tolist() == [7 * 14, 0, 0] and image[0, 3:10].all()
    assert apn.load_images(tmp_path, like=MODEL, digit=False).shape == (1, 1, 28, 28)
    with pytest.raises(ValueError, match="28x28"):
        apn.load_images(tmp_path, like=colour, digit=True)
