"""Every kind of data that `apn.fit` takes must give the same pixels and labels."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from sklearn.datasets import load_digits
from torchvision import datasets, transforms

import apn_core as apn
from apn_lab.data.digits import load_mnist
from apn_lab.inputs.images import sources
from apn_lab.system import paths

COLOUR = np.random.RandomState(0).randint(0, 256, (4, 6, 10, 3), dtype=np.uint8)
GREY = COLOUR[:, :, :6, 0].copy()
LABELS = ["0", "0", "1", "1"]


def write_idx(path, values):
    header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
    content = header + values.astype("u1").tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def quietly(data, *arguments, **options):
    return apn.read_images(data, *arguments, **options, say=lambda text: None)


def read(data):
    found = quietly(data)
    labels = [""] * len(found) if found.labels is None else list(map(str, found.labels))
    return found.pixels.permute(0, 2, 3, 1).squeeze(3).tolist(), labels, found.names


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
    assert read(folder) == (
        COLOUR.tolist(),
        LABELS,
        ["0/é 0.PNG", "0/é 1.PNG", "1/é 2.PNG", "1/é 3.PNG"],
    )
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
    for data in (array, torch.from_numpy(array), tmp_path / "a.npy"):
        assert read(data)[0] == expected.tolist()
    assert read(tmp_path / "a.npz")[:2] == (expected.tolist(), LABELS)


@pytest.mark.parametrize("name", ["a.csv", "a.CSV.gz"])
@pytest.mark.parametrize(
    ("header", "place"), [(True, 0), (True, 36), (True, None), (False, 0), (False, None)]
)
def test_csv_with_or_without_header_and_labels(tmp_path, name, header, place):
    table = pd.DataFrame(GREY.reshape(4, 36)).add_prefix("pixel")
    if place is not None:
        table.insert(place, "Label", LABELS)
    table.to_csv(tmp_path / name, header=header, index=False, encoding="utf-8-sig")
    assert read(tmp_path / name)[:2] == (GREY.tolist(), [""] * 4 if place is None else LABELS)


@pytest.fixture(scope="module")
def table(digits):
    frame = pd.DataFrame(digits[0].pixels[:20].flatten(1).numpy()).add_prefix("pixel")
    return pd.concat([pd.DataFrame({"label": digits[0].labels[:20]}), frame], axis=1)


def last(table):
    return table[[*table.columns[1:], "label"]]


def hot(table):
    return pd.DataFrame(np.eye(10, dtype=int)[table.label])


def packed(table, spell=lambda row: " ".join(map(str, row))):
    rows = table.iloc[:, 1:].to_numpy().tolist()
    return pd.DataFrame({"emotion": table.label, "pixels": [spell(row) for row in rows]})


def saved(table, **options):
    return table.to_csv(**{"index": False} | options)


SAVED = {
    "semicolons": lambda table: saved(table, sep=";"),
    "tabs and CRLF": lambda table: saved(table, sep="\t", lineterminator="\r\n"),
    "aligned by spaces": lambda table: table.to_string(index=False),
    "quoted": lambda table: saved(table, quoting=1),
    "pandas' index": lambda table: table.to_csv(),
    "an index and no header": lambda table: table.to_csv(header=False),
    "R's row names": lambda table: table.to_csv(index_label=False),
    "ids": lambda table: saved(table.assign(ImageId=[f"{n}.png" for n in range(20)])),
    "digit, last": lambda table: saved(last(table).rename(columns={"label": " Digit"})),
    "another name": lambda table: saved(last(table).rename(columns={"label": "Ziffer"})),
    "last, with no header": lambda table: saved(last(table), header=False),
    "columns in reverse": lambda table: saved(table.iloc[:, ::-1]),
    "columns numbered from 1": lambda table: saved(table.set_axis(range(1, 786), axis=1)),
    "columns numbered as floats": lambda table: saved(
        table.set_axis(["label", *np.arange(784.0)], axis=1)
    ),
    "a title": lambda table: "My digits, 2024\n\n" + saved(table),
    "a spreadsheet's title": lambda table: (
        "Digits" + "," * 784 + "\n" + "," * 784 + "\n" + saved(table)
    ),
    "empty rows": lambda table: saved(table).replace("\n", "\n\n" + "," * 784 + "\n", 3),
    "a last separator": lambda table: saved(table).replace("\n", ",\n"),
    "decimal commas": lambda table: saved(
        (table / 255).assign(label=table.label), sep=";", decimal=","
    ),
    "one-hot columns": lambda table: saved(pd.get_dummies(table, columns=["label"], dtype=int)),
    "one-hot, last": lambda table: saved(
        pd.concat([table.iloc[:, 1:], hot(table)], axis=1), header=False, sep=" "
    ),
    "one-hot, first": lambda table: saved(
        pd.concat([hot(table), table.iloc[:, 1:]], axis=1), header=False
    ),
    "pixels in one cell": lambda table: saved(packed(table)),
    "a list in one cell": lambda table: saved(packed(table, str), header=False),
    "one cell and a title": lambda table: "My digits, 2024\n" + saved(packed(table), sep=";"),
    "one cell, a title and no header": lambda table: (
        "My digits\n" + saved(packed(table), sep="\t", header=False)
    ),
    "savetxt": lambda table: (
        "# " + saved((table / 127.5 - 1).assign(label=1.0 * table.label), sep=" ")
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(tmp_path, digits, table, way):
    (tmp_path / "DIGITS.TXT").write_bytes(SAVED[way](table).encode())
    found = quietly(tmp_path / "DIGITS.TXT")
    assert found.pixels.equal(digits[0].pixels[:20])
    assert found.labels.tolist() == table.label.tolist()


def test_the_label_can_be_chosen_or_given(tmp_path, table):
    labels = table.label.tolist()
    both = table.assign(target=["NA", "007"] * 10)
    both.to_csv(tmp_path / "both.csv", index=False)
    assert quietly(tmp_path / "both.csv", "TARGET").labels.tolist() == ["NA", "007"] * 10
    assert quietly(both, 0).labels.tolist() == quietly(both, "first").labels.tolist() == labels
    assert quietly(table, False).labels is None
    assert quietly(table.rename(columns={"label": "id"})).labels is None
    table[["label"]].to_csv(tmp_path / "y.csv")
    np.save(tmp_path / "hot.npy", np.eye(10)[labels])
    for given in (tmp_path / "y.csv", str(tmp_path / "hot.npy"), labels):
        assert quietly(table.iloc[:, 1:], given).labels.tolist() == labels
    with pytest.raises(ValueError, match="neither a file nor a column"):
        quietly(table, "colour")


def test_a_label_called_y_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("y,0,0,0,255\nn,0,9,0,0\n")
    assert quietly(tmp_path / "a.csv").labels.tolist() == ["y", "n"]


@pytest.mark.parametrize(
    ("black", "white"), [(0, 16), (-1, 1), (0, 256), (0, 1023), (0, 4095), (0, 65535)]
)
def test_one_scale_serves_the_whole_set(tmp_path, black, white):
    values = np.full((2, 2, 2), black)
    values[:, 0, 0] = white, black + (white - black) // 2
    pd.DataFrame(values.reshape(2, 4)).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "files").mkdir()
    for index, image in enumerate(values):
        Image.fromarray(image.astype(np.float32)).save(tmp_path / "files" / f"{index}.tif")
    for data in (values, list(values), tmp_path / "a.csv", tmp_path / "files"):
        np.testing.assert_allclose(
            quietly(data).pixels.flatten(), [255, 0, 0, 0, 128, 0, 0, 0], atol=1
        )
    assert quietly(values, scale=(black, 2 * white - black)).pixels.max() == 128


def test_it_says_what_it_read_and_what_it_left_out(tmp_path, capsys):
    np.savez(
        tmp_path / "keras.npz", x_train=GREY, y_train=LABELS, x_test=GREY[:2], y_test=LABELS[:2]
    )
    assert len(apn.read_images(tmp_path / "keras.npz")) == 4
    assert capsys.readouterr().out == (
        "Read 4 grey images of 6x6 from keras; values from 0 (black) to 255 (white); "
        "2 classes from 'y_train'; left out: x_test, y_test\n"
    )
    bunch = load_digits()
    np.savez(tmp_path / "sk.npz", **bunch)
    for data in (bunch, tmp_path / "sk.npz"):
        assert quietly(data).pixels.max() == 255
        assert (quietly(data).labels == bunch.target).all()


def test_labels_beside_the_images_are_found(tmp_path, folder):
    found = quietly(paths.SHIPPED_MNIST / "t10k-images-idx3-ubyte.gz")
    test = load_mnist(test=True)
    assert found.pixels.equal(test.pixels)
    assert (found.labels == test.labels.numpy()).all()
    np.save(tmp_path / "X_train.npy", GREY)
    np.save(tmp_path / "y_train.npy", [3, 1, 4, 1])
    assert quietly(tmp_path / "X_train.npy").labels.tolist() == [3, 1, 4, 1]
    (folder / "1" / "labels.csv").write_text("file;class\né 3.PNG;cat\né 2.PNG;dog\n", "utf-8")
    assert quietly(folder / "1").labels.tolist() == ["dog", "cat"]


def test_train_and_test_folders_are_no_classes(tmp_path, folder):
    for split in ("Train", "test"):
        shutil.copytree(folder, tmp_path / "split" / "pets" / split)
    assert quietly(tmp_path / "split").labels.tolist() == [0, 0, 1, 1] * 2
    (folder / "1").rename(folder / "train")
    assert quietly(folder).labels.tolist() == ["0", "0", "train", "train"]


@pytest.mark.parametrize("transform", [None, transforms.ToTensor()])
def test_a_torchvision_dataset(folder, transform):
    pixels, labels, names = read(datasets.ImageFolder(folder, transform))
    assert (pixels, labels) == (COLOUR.tolist(), LABELS)
    assert names[3].endswith("é 3.PNG")


def test_a_torchvision_dataset_by_name_from_the_cache(tmp_path, monkeypatch):
    raw = tmp_path / "torchvision" / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for split in ("train", "t10k"):
        write_idx(raw / f"{split}-images-idx3-ubyte", GREY)
        write_idx(raw / f"{split}-labels-idx1-ubyte", np.array([5, 0, 4, 1]))
    monkeypatch.setenv("APN_CACHE", str(tmp_path))
    monkeypatch.setattr(datasets.MNIST, "mirrors", [])
    assert read("torchvision:MNIST")[:2] == (
        GREY.tolist(),
        ["5 - five", "0 - zero", "4 - four", "1 - one"],
    )
    shutil.rmtree(raw)
    with pytest.raises(ValueError, match="could not be downloaded"):
        read("torchvision:MNIST")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros(9), "has shape"),
        (np.zeros((0, 4, 4)), "has shape"),
        (np.zeros((4, 5, 6, 7)), "1, 3 or 4 channels"),
        (GREY - 99.5, "spans .* scale="),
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
        ("a.csv", lambda path: path.write_text("1,2,3,4\n1,2,3\n"), "line 2 .* column 4 is empty"),
        ("a.csv", lambda path: path.write_text("1,2,3,4\n1,,3,4\n"), "line 2 .* not a number"),
        (
            "a.csv",
            lambda path: path.write_text("1,2,nan,4\n1,2,3,4\n"),
            "line 1 .* column 3 holds 'nan'",
        ),
        (
            "a.csv.gz",
            lambda path: path.write_bytes(gzip.compress(b"1,2,3,4\n" * 99)[:-9]),
            "cannot be read",
        ),
        ("a.doc", lambda path: path.touch(), "data must be"),
        ("a.csv", lambda path: path.write_text("1,2,3,4\n5,6,7,8\n", "utf-16"), "not UTF-8"),
        (
            "a.csv",
            lambda path: path.write_text("1,0,0,0,2\n2,0,0,0,1\n"),
            'label="first" or "last"',
        ),
        (
            "a.csv",
            lambda path: path.write_text("label,class,p1,p2,p3,p4\n1,2,0,0,0,9\n"),
            "give one as label=",
        ),
        ("a.npy", lambda path: np.save(path, COLOUR[0]), "needs at least 2 images"),
        ("a-idx3-ubyte", lambda path: path.write_bytes(b"\0\0\x08\3\0"), "damaged"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        *((["1", gap, "2"], ["1", "", "2"]) for gap in ("NaN", "n/a", "#DIV/0!", "inf")),
        (["1", "２", "2"], [1, 2, 2]),
        (["EU", "NA", "none"], ["EU", "NA", "none"]),
    ],
)
def test_a_gap_among_numbered_classes_is_no_class(tmp_path, labels, wanted):
    rows = ["label,p1,p2,p3,p4", *(f"{label},0,90,255,7" for label in labels)]
    path = tmp_path / "set.csv"
    path.write_text("\n".join(rows), encoding="utf-8")
    images = apn.read_images(path)
    assert images.labels.tolist() == wanted
    assert ("have no label" in images.summary) == ("" in wanted)


@pytest.fixture(scope="module")
def twenty(digits):
    return digits[0].pixels[:20, 0].numpy(), digits[0].labels[:20].numpy()


def in_idx(folder, images, labels, stem="train", suffixes=("", ".gz")):
    for suffix in suffixes:
        write_idx(folder / f"{stem}-images-idx3-ubyte{suffix}", images)
        write_idx(folder / f"{stem}-labels-idx1-ubyte{suffix}", labels)


def in_stacks(folder, images, labels):
    for name, pages in (("a1.tif", images[:12]), ("a2.tif", images[12:])):
        first, *rest = map(Image.fromarray, pages)
        first.save(folder / name, save_all=True, append_images=rest)
    np.savetxt(folder / "labels.txt", labels)


def in_zip(folder, images, labels):
    np.savez(folder.parent / "x.npz", x=images, y=labels)
    shutil.make_archive(folder / "a", "zip", folder.parent, "x.npz")


def in_tables(folder, images, labels):
    pixels = pd.DataFrame(images.reshape(20, -1)).add_prefix("p")
    pixels.assign(id=range(20)).to_csv(folder / "x.csv", index=False)
    pd.DataFrame({"id": range(20), "label": labels})[::-1].to_csv(folder / "y.csv", index=False)


# Each writes images and labels into a folder.
# The key ends with the file to read, or else the folder is read.
KINDS = {
    "IDX with its gzipped copy: ": in_idx,
    "EMNIST: ": lambda to, x, y: in_idx(to, x.swapaxes(1, 2), y, "emnist-digits-train", [".gz"]),
    "stacks: ": in_stacks,
    "an archive: a.zip": in_zip,
    "tables with ids: x.csv": in_tables,
    "rows: a.mat": lambda to, x, y: savemat(to / "a.mat", {"X": x.reshape(20, -1), "y": y}),
    "columns: a.mat": lambda to, x, y: savemat(
        to / "a.mat", {"data": x.reshape(20, -1).T, "label": y[:, None]}
    ),
    "SVHN's order: a.mat": lambda to, x, y: savemat(
        to / "a.mat", {"X": x.transpose(1, 2, 0)[:, :, None], "y": y}
    ),
    "a struct: a.mat": lambda to, x, y: savemat(
        to / "a.mat", {"set": {"images": x, "labels": np.eye(10)[y].T}}
    ),
    "labels in a column: a.npy": lambda to, x, y: np.save(
        to / "a.npy", np.c_[y, x.reshape(20, -1)]
    ),
    "test keys: a.npz": lambda to, x, y: np.savez(to / "a.npz", X_test=x, y_test=y),
    "other keys: a.npz": lambda to, x, y: np.savez(
        to / "a.npz", trainX=x, trainY=y, testX=x[:2], testY=y[:2]
    ),
    "one-hot: a.npz": lambda to, x, y: np.savez(
        to / "a.npz", faces=x, labels=np.eye(10, dtype=bool)[y]
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_file_gives_the_same_images_and_labels(tmp_path, twenty, kind):
    images, labels = twenty
    folder = tmp_path / "set"
    folder.mkdir()
    KINDS[kind](folder, images, labels)
    _, _, file = kind.partition(": ")
    assert read(folder / file)[:2] == (images.tolist(), [str(label) for label in labels])


def test_the_axes_are_those_that_give_smooth_images_or_it_asks(twenty):
    images = twenty[0]
    colour = np.stack([images, images // 2, 255 - images], axis=3)
    for stored in (colour, colour.transpose(0, 3, 1, 2)):
        assert read(stored.reshape(20, -1))[0] == colour.tolist()
    assert read(images.transpose(1, 2, 0))[0] == images.tolist()
    for usual in (
        np.tile(images, (2, 1, 1))[:28, :, 4:24],
        images[:1].repeat(30, axis=0),
        images[:, :, 4:24],
    ):
        assert read(usual)[0] == usual.tolist()
    noise = np.random.RandomState(0).rand(20, 3 * 64)
    for unclear in (images[:, 4:].transpose(1, 2, 0), np.tile(images.reshape(20, -1).T, 5), noise):
        with pytest.raises(ValueError, match="bring it to four axes"):
            quietly(unclear)


@pytest.mark.parametrize(("white", "hot"), [(255, 300), (255, 65535), (1, 200.0)])
def test_a_hot_pixel_darkens_nothing(twenty, white, hot):
    values = twenty[0] * (white / 255)
    values[:, 0, 0] = hot
    with pytest.raises(ValueError, match=f"scale={white} "):
        quietly(values)
    assert (quietly(values, scale=white).pixels[:, 0, 1:].numpy() == twenty[0][:, 1:]).all()


CLASSES = [7, 2, 1, 0, 4, 1, 4, 9, 5, 9, 0, 6]


def scatter(folder, pattern, sheets):
    """Write twelve pictures, each as bright as its class, and sheets with a line for each.

    The paths and the sheets' last lines are patterns, with the fields below.
    """
    for n, label in enumerate(CLASSES):
        is_test = n >= 8
        fields = {
            "n": n,
            "m": n + 1,
            "k": n % 8,  # the number within its split
            "c": label,
            "b": "AB"[n % 2],  # a batch, which says nothing of the class
            "a": "zyxwvutsrqpo"[n],  # a name that sorts backwards
            "s": "test" if is_test else "train",
            "e": "eval" if is_test else "Train",
            "t": "test/" if is_test else "",
            "x": "more/" if n >= 5 else "",
        }
        file = folder / pattern.format(**fields)
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), label).save(file)
        for name, text in sheets.items():
            *head, line = text.format(**fields).split("\n")
            sheet = folder / name.format(**fields)
            lines = sheet.read_text("utf-8").splitlines() if sheet.exists() else head
            if lines[-1:] != [line]:
                lines.append(line)
            sheet.write_text("\n".join(lines), "utf-8")
    return folder


def assert_labels_are_brightnesses(images):
    assert images.labels.tolist() == images.pixels[:, 0, 0, 0].tolist()


@pytest.mark.parametrize(
    ("pattern", "sheets", "held_out"),
    [
        ("{n}.png", {"labels.csv": "label\n{c}"}, 0),
        ("img_{m}.png", {"labels.txt": "{c}"}, 0),
        ("{m}.png", {"labels.csv": ",label\n{n},{c}"}, 0),
        ("{n:03}.png", {"Labels.CSV": "\ufeffMy labels, 2024\n\nID;Ziffer\n{n};{c}.0"}, 0),
        ("{b}/i{n}.png", {"labels.csv": "file,label\n{b}\\I{n}.PNG,{c}"}, 0),
        ("{b}/{a}.png", {"index.tsv": "class\tpath\n{c}\t/home/me/{b}/{a}.png"}, 0),
        ("{a}.png", {"list.txt": "{a}.png {c}"}, 0),
        ("{m}.png", {"labels.txt": "{m} {c}"}, 0),
        ("{n}.png", {"labels.csv": "My labels, 2024\n{c}"}, 0),
        ("{n}.png", {"labels.csv": "0\n{c}"}, 0),
        ("train/{n}.png", {"train.csv": "filename,label\n{n}.png,{c}"}, 0),
        (
            "{s}/{k}.png",
            {"{s}.csv": "id,digit\n{k},{c}", "sample_submission.csv": "id,digit\n{k},0"},
            4,
        ),
        ("{s}/{k}.png", {"{s}/labels.csv": "{c}"}, 4),
        ("images/{a}.png", {"meta.csv": "image,split,label\n{a},{s},{c}"}, 4),
        ("{c}/{a}.png", {"{s}.txt": "{c}/{a}.png", "README.txt": "Digits"}, 4),
        ("digits/{e}/{c}/{n}.png", {}, 4),
        ("{c}/{s}/{n}.png", {}, 4),
        ("{c}/{s}_{n}.png", {}, 4),
        ("{c}/of {c}/{n}.png", {}, 0),
        ("{t}{c}/{n}.png", {}, 4),
        ("{c}/{n}.png", {"classes.csv": "id,class\n0,nought\n1,one\n2,two"}, 0),
    ],
)
def test_labels_attach_by_name_or_by_a_stated_order(tmp_path, pattern, sheets, held_out):
    found = quietly(scatter(tmp_path, pattern, sheets))
    assert_labels_are_brightnesses(found)
    assert len(found) == 12
    assert sorted(found.labels[found.held_out]) == sorted(CLASSES[12 - held_out :])


@pytest.mark.parametrize(
    ("pattern", "sheets", "cause", "answer"),
    [
        ("{b}/{c}/{n}.png", {}, "which level of folders .* label=2", 2),
        ("{x}{c}/{n}.png", {}, "which level of folders", 2),
        ("{a}.png", {"labels.csv": "label\n{c}"}, "add a column of file names", None),
        ("{n}.png", {"labels.csv": "label\n3\n{c}"}, "12 images, but labels for 13", None),
        ("{n}.png", {"labels.csv": "file,label\n{a}.png,{c}"}, "do not name the images", None),
        (
            "{s}/{k}.png",
            {"labels.csv": "file,label\n{k}.png,{c}"},
            "could mean test/0.png or train/0.png",
            None,
        ),
        (
            "{n}.png",
            {"a.csv": "file,label\n{n}.png,{c}", "b.csv": "file,label\n{n}.png,0"},
            "two labels",
            None,
        ),
        ("{n}.png", {"labels.csv": "file,age,kind\n{n}.png,{k},{c}"}, "give one as label=", "Kind"),
        ("{m}.png", {"labels.csv": "kind,width\n{c},44"}, "give one as label=", "kind"),
        ("{c}/{n}.png", {"credits.csv": "file,author\n{n}.png,{b}"}, "label=1 for the folders", 1),
        ("{b}/{n}.png", {"labels.xlsx": "{c}"}, "save them as CSV", None),
    ],
)
def test_where_two_readings_remain_it_asks(tmp_path, pattern, sheets, cause, answer):
    with pytest.raises(ValueError, match=cause):
        quietly(scatter(tmp_path, pattern, sheets))
    assert quietly(tmp_path, False).labels is None
    if answer:
        assert_labels_are_brightnesses(quietly(tmp_path, answer))


def test_a_list_of_labels_needs_pictures_in_one_plain_order(tmp_path):
    padded = scatter(tmp_path / "padded", "{n:02}.png", {})
    assert quietly(padded, CLASSES).labels.tolist() == CLASSES
    with pytest.raises(ValueError, match="more than one order"):
        quietly(scatter(tmp_path / "bare", "{n}.png", {}), CLASSES)
    by_name = pd.Series({f"{n}.png": label for n, label in enumerate(CLASSES)})[::-1]
    by_name.to_json(tmp_path / "bare" / "labels.json")
    for label in (None, by_name, dict(enumerate(CLASSES))):
        assert_labels_are_brightnesses(quietly(tmp_path / "bare", label))


def test_a_sheet_may_begin_with_a_gap(tmp_path):
    scatter(tmp_path, "{n}.png", {})
    (tmp_path / "labels.csv").write_text("label\n#DIV/0!\n" + "1\n2\n" * 5 + "1\n")
    assert quietly(tmp_path).labels.tolist()[:2] == ["", "1"]


def test_the_frames_that_a_gif_loses_are_reported(tmp_path):
    first, second = (Image.fromarray(image) for image in GREY[:2])
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    found = quietly(tmp_path)
    assert len(found) == 1
    assert "all but the first frame" in found.summary


def test_an_archive_is_its_folder_up_to_a_limit(tmp_path, folder, monkeypatch):
    (folder / "labels.txt").write_text("zero\none\n")  # it lists the classes, and labels no picture
    archive = shutil.make_archive(tmp_path / "pets", "zip", tmp_path, "data")
    assert read(archive)[:2] == (COLOUR.tolist(), LABELS)
    monkeypatch.setattr(sources, "MOST_UNPACKED", 100)
    with pytest.raises(ValueError, match="unpack it"):
        read(archive)


def netpbm(magic, values, white):
    """Spell one picture as its format's manual does, so that Pillow is not checked by Pillow."""
    height, width = values.shape[:2]
    header = f"{magic}\n# a comment\n{width} {height}\n"
    if magic not in ("P1", "P4"):
        header += f"{white}\n"
    if magic in ("P1", "P2", "P3"):
        body = " ".join(str(value) for value in values.ravel()).encode()
    elif magic == "P4":
        body = np.packbits(values, axis=1).tobytes()
    else:
        body = values.astype(">u2" if white > 255 else "u1").tobytes()
    return header.encode() + body


@pytest.mark.parametrize("white", [15, 255, 4095, 65535])
@pytest.mark.parametrize(
    ("magic", "suffix"), [("P2", "pgm"), ("P5", "PGM"), ("P5", "pnm"), ("P3", "ppm"), ("P6", "ppm")]
)
def test_pgm_and_ppm_files_of_any_depth(tmp_path, magic, suffix, white):
    levels = (GREY if magic in ("P2", "P5") else COLOUR).astype(int) // 16  # 0 to 15
    for index, (image, label) in enumerate(zip(levels, LABELS, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        content = netpbm(magic, image * (white // 15), white)
        (tmp_path / label / f"{index}.{suffix}").write_bytes(content)
    assert read(tmp_path)[:2] == ((17 * levels).tolist(), LABELS)


@pytest.mark.parametrize("magic", ["P1", "P4"])
def test_a_one_in_a_pbm_file_is_black(tmp_path, magic):
    ink = (GREY[0] > 99).astype(int)
    (tmp_path / "a.pbm").write_bytes(netpbm(magic, ink, 1))
    assert read(tmp_path / "a.pbm")[0] == [(255 - 255 * ink).tolist()]


@pytest.mark.parametrize(("magic", "white"), [("P2", 255), ("P5", 255), ("P5", 4095)])
def test_a_truncated_pgm_file_is_named(tmp_path, magic, white):
    (tmp_path / "a.pgm").write_bytes(netpbm(magic, GREY[0], white)[:-20])
    with pytest.raises(ValueError, match="a.pgm is truncated"):
        read(tmp_path)


PAIRS = {
    "arrays": lambda x, y: (x, y),
    "tensors": lambda x, y: (torch.tensor(x)[:, None] / 255, torch.tensor(y)),
    "a DataLoader's batch": lambda x, y: [torch.tensor(x), torch.tensor(y)],
    "lists": lambda x, y: (list(x), list(y)),
    "lists of tensors": lambda x, y: (list(torch.tensor(x)), list(torch.tensor(y))),
    "nested lists": lambda x, y: (x.tolist(), y.tolist()),
    "flat lists": lambda x, y: (x.reshape(len(x), -1).tolist(), y.tolist()),
    "pictures and text": lambda x, y: ([Image.fromarray(image) for image in x], y.astype(str)),
    "frames": lambda x, y: (pd.DataFrame(x.reshape(len(x), -1)), pd.Series(y)),
    "a column of labels": lambda x, y: (x, y[:, None]),
    "one-hot labels": lambda x, y: (x, np.eye(10)[y]),
    "flat and one-hot": lambda x, y: (x.reshape(len(x), -1), np.eye(10)[y]),
}


@pytest.mark.parametrize("count", [2, 3, 20])
@pytest.mark.parametrize("way", PAIRS)
def test_a_pair_of_images_and_labels(twenty, way, count):
    images, labels = (values[:count] for values in twenty)
    found = quietly(PAIRS[way](images, labels))
    assert found.pixels[:, 0].tolist() == images.tolist()
    assert found.labels.tolist() == labels.tolist()


def test_the_labels_of_a_pair_can_be_dropped_or_replaced():
    assert quietly((GREY, LABELS), False).labels is None
    assert quietly((GREY, LABELS), list("abcd")).labels.tolist() == list("abcd")


@pytest.mark.parametrize(
    "images",
    [
        (GREY[0], GREY[1]),
        (COLOUR[0], COLOUR[1]),
        (torch.tensor(GREY[:1]), torch.tensor(GREY[1:2])),
        (Image.fromarray(GREY[0]), Image.fromarray(GREY[1])),
        (GREY[0].ravel(), GREY[1].ravel()),
        (GREY[0], COLOUR[1, :, :, 0]),
        (GREY[0] > 99, np.eye(6)),  # a diagonal line is one-hot too
        (COLOUR[0, :, :6] / 255, np.eye(6)),
    ],
)
def test_two_images_are_not_a_pair(images):
    found = quietly(images)
    assert len(found) == 2
    assert found.labels is None


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, Image.fromarray])
def test_two_labelled_images_are_not_a_pair(form):
    items = ((form(GREY[0]), 7), (form(GREY[1]), 3))
    assert read(items)[:2] == (GREY[:2].tolist(), ["7", "3"])


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((GREY, [0, 1, 2]), "4 images, but labels for 3"),
        ((list(GREY), [0, 1, 2]), "4 images, but labels for 3"),
        ((GREY, []), "has no labels"),
        ((np.arange(4), GREY.reshape(4, 36)), "put the images first"),
        ((GREY.reshape(4, 36), np.full((4, 2), 0.5)), "two pictures, or flat images"),
        (([[[0, 1], [2]]], [7]), "rows of different lengths"),
    ],
)
def test_a_bad_pair_is_named(pair, cause):
    with pytest.raises(ValueError, match=cause):
        quietly(pair)
