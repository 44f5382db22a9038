"""Every kind of data that `apn.fit` takes must give the same pixels and labels."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torchvision import datasets, transforms

from apn_lab.data import mnist
from apn_lab.own import pictures
from apn_lab.own.sources import open_source

COLOUR = np.random.RandomState(0).randint(0, 256, (4, 6, 10, 3), dtype=np.uint8)
GREY = COLOUR[:, :, :6, 0].copy()
LABELS = ["0", "0", "1", "1"]


def read(data):
    source = open_source(data)
    names, labels, found = zip(*source.items(100), strict=True)
    assert source.shape == pictures.fitted(found[0], source.shape[0], found[0].size[::-1]).shape
    return np.stack(found).tolist(), list(labels), list(names)


@pytest.fixture
def folder(tmp_path):
    for index, (image, label) in enumerate(zip(COLOUR, LABELS, strict=True)):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "data" / label / f"é {index}.PNG")
    return tmp_path / "data"


def test_a_folder_takes_labels_from_its_subfolders(folder):
    (folder / "0" / "loop").symlink_to(folder)
    (folder / "results").mkdir()
    for name in ("fit.json", "curves.png"):
        (folder / "results" / name).touch()
    assert read(folder) == (COLOUR.tolist(), LABELS, ["0/é 0.PNG", "0/é 1.PNG", "1/é 2.PNG", "1/é 3.PNG"])
    assert read(str(folder / "1"))[:2] == (COLOUR[2:].tolist(), ["", ""])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_turned_picture_has_its_upright_shape(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(COLOUR[0]).save(tmp_path / f"turned.{suffix}", exif=exif)
    assert np.shape(read(tmp_path)[0]) == (1, 10, 6, 3)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (COLOUR, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2) / 255, COLOUR),
        (GREY.astype(np.int64), GREY),
        (GREY[:, None].astype(np.float32), GREY),
        (GREY[..., None].astype(np.uint16) * 257, GREY),
        (GREY.reshape(4, 36), GREY),
        (GREY > 99, 255 * (GREY > 99)),
    ],
)
def test_arrays_in_any_layout(tmp_path, array, expected):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", X=array, y=np.array([[0.0], [0], [1], [1]]))
    assert read(array)[0] == read(torch.from_numpy(array))[0] == read(tmp_path / "a.npy")[0] == expected.tolist()
    assert read(tmp_path / "a.npz")[:2] == (expected.tolist(), LABELS)


@pytest.mark.parametrize("name", ["a.csv", "a.CSV.gz"])
@pytest.mark.parametrize(("header", "place"), [(True, 0), (True, 36), (True, None), (False, 0), (False, None)])
def test_csv_with_or_without_header_and_labels(tmp_path, name, header, place):
    table = pd.DataFrame(GREY.reshape(4, 36)).add_prefix("pixel")
    if place is not None:
        table.insert(place, "Label", LABELS)
    table.to_csv(tmp_path / name, header=header, index=False, encoding="utf-8-sig")
    assert read(tmp_path / name)[:2] == (GREY.tolist(), [""] * 4 if place is None else LABELS)


@pytest.mark.parametrize("transform", [None, transforms.ToTensor()])
def test_a_torchvision_dataset(folder, transform):
    pixels, labels, names = read(datasets.ImageFolder(folder, transform))
    assert (pixels, labels) == (COLOUR.tolist(), LABELS) and names[3].endswith("é 3.PNG")


def test_a_torchvision_dataset_by_name_from_the_cache(tmp_path, monkeypatch):
    raw = tmp_path / "torchvision" / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for name in mnist.MD5:
        (raw / name).write_bytes(mnist.read(name))
    monkeypatch.setenv("APN_CACHE", str(tmp_path))
    monkeypatch.setattr(datasets.MNIST, "mirrors", [])
    source = open_source("torchvision:MNIST")
    assert source.shape == (1, 28, 28) and next(source.items(28))[1] == "5 - five"
    shutil.rmtree(raw)
    with pytest.raises(ValueError, match="could not be downloaded"):
        open_source("torchvision:MNIST")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros(9), "has shape"),
        (np.zeros((0, 4, 4)), "has shape"),
        (np.zeros((4, 5, 6, 7)), "1, 3 or 4 channels"),
        (GREY - 0.5, "spans"),
        (GREY / 100, "spans"),
        (GREY * np.nan, "NaN"),
        ([], "is empty"),
        (["a.png"], "not an image"),
        (None, "data must be"),
        ("", "data must be"),
        ("absent.npy", "no file or folder"),
        ("torchvision:Absent", "no dataset called"),
    ],
)
def test_bad_data_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.npy", lambda path: np.save(path, np.array([{}])), "plain arrays"),
        ("a.npz", lambda path: path.write_bytes(b"PK\3\4"), "damaged"),
        ("a.npz", lambda path: np.savez(path, a=GREY, b=GREY), "must be called"),
        ("a.npz", lambda path: np.savez(path, x=GREY, y=[1]), "4 images, but labels"),
        ("a.csv", lambda path: path.write_text(""), "0 columns"),
        ("a.csv", lambda path: path.write_text("1,2,3,4\n1,2,3\n"), "line 2 .* 3 columns"),
        ("a.csv", lambda path: path.write_text("1,2,3,4\n1,,3,4\n"), "line 2 .* not a number"),
        ("a.csv", lambda path: path.write_text("1,2,nan,4\n1,2,3,4\n"), "line 1 .* NaN"),
        ("a.csv.gz", lambda path: path.write_bytes(gzip.compress(b"1,2,3,4\n" * 99)[:-9]), "cannot be read"),
        ("a.txt", lambda path: path.touch(), "data must be"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / name)
