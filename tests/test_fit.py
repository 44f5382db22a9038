"""`apn.fit` and `make train`."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import finish
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import apn_core as apn
from apn_lab.cli import parse as parse_command
from apn_lab.cli import train as commands
from apn_lab.cli.train import settings
from apn_lab.fitting import images as fitted_images
from apn_lab.fitting import job, outputs
from apn_lab.inputs.images import pictures
from apn_lab.system import paths

SMALL = {"dim": 16, "layers": (6, 4), "epochs": 2, "say": lambda text: None}
NAMES = ["=1+1", '@a,"b"', "plain é"]


def bars(count, height=10, width=18):
    """Colour noise with a white bar whose place is the label."""
    images = np.random.RandomState(0).randint(0, 90, (count, height, width, 3), np.uint8)
    labels = np.arange(count) % 3
    for image, label in zip(images, labels, strict=True):
        image[:, 6 * label : 6 * label + 3] = 255
    return images, labels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my 'pictures' $HOME")
    for index, (image, label) in enumerate(zip(*bars(90), strict=True)):
        (folder / NAMES[label]).mkdir(exist_ok=True)
        picture = Image.fromarray(image)
        if index == 7:
            picture = picture.resize((90, 50)).convert("L")
        picture.save(folder / NAMES[label] / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def fitted(folder, tmp_path_factory):
    return apn.fit(folder, output=tmp_path_factory.mktemp("out"), **SMALL | {"epochs": 30})


@pytest.fixture(autouse=True)
def brief_probes(monkeypatch):
    """`fitted` is made before this, and has the real ones."""
    monkeypatch.setattr(outputs, "LEAST_STEPS", 1)


def test_it_learns_and_probes_beside_controls(fitted):
    files = [file for file in fitted.folder.glob("[!.]*") if file.stat().st_size]
    assert len(files) == 11
    assert all(pictures.OUTPUTS.fullmatch(file.name) for file in files)
    assert fitted.errors["mse"] < 0.7 * fitted.errors["untrained_mse"]
    assert len(fitted.curves) == 30
    mlp = pd.read_csv(fitted.folder / "probes.csv").set_index("features").mlp
    assert mlp["attention, trained"] > 90
    assert mlp["raw pixels"] > 90
    assert mlp["none: the commonest class"] < 50


def test_features_and_parses_are_those_of_the_saved_model_on_the_named_files(fitted, folder):
    model = apn.load(fitted.folder / "weights.safetensors")
    table = pd.read_csv(fitted.folder / "features.csv")
    assert set(table.label) == {"'=1+1", '\'@a,"b"', "plain é"}
    assert (table.split == "held out").sum() == 18
    assert table.file[0] == "'=1+1/0.png"
    files = [folder / name.removeprefix("'") for name in table.file]
    parse = model(torch.cat([apn.load_images(file, like=model) for file in files]))
    np.testing.assert_allclose(table.iloc[:, 3:], parse.top.detach().flatten(1), atol=1e-3)
    for level, attention in enumerate(parse.attention, start=1):
        np.testing.assert_allclose(
            np.load(fitted.folder / f"attention_{level}.npy"), attention.detach(), atol=1e-3
        )


def test_labels_do_not_reach_the_model_and_the_disk_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, labels = bars(20)
    np.savez("bars.npz", images=images, labels=labels)
    with_labels = apn.fit("bars.npz", **SMALL)
    without = apn.fit(images, **SMALL)
    assert with_labels.probes
    assert not without.probes
    assert not (without.folder / "probes.csv").exists()
    order = np.random.RandomState(0).permutation(20)
    seen = torch.from_numpy(images[order[4:]]).permute(0, 3, 1, 2)
    in_memory, _ = apn.train(without.model.config, seen, seen)
    for fit in (with_labels, without):
        torch.testing.assert_close(
            fit.model.state_dict(), in_memory.cpu().state_dict(), rtol=0, atol=0
        )


def test_the_same_call_resumes_and_another_overwrites_nothing(tmp_path, monkeypatch):
    images, _ = bars(8)
    first = apn.fit(images, output=tmp_path, **SMALL)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert apn.fit(images, output=tmp_path, **SMALL).curves == first.curves  # even the seconds
    for other, changes in ((images[1:], {}), (images, {"seed": 1})):
        with pytest.raises(ValueError, match="choose another output"):
            apn.fit(other, output=tmp_path, **SMALL | changes)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_results_among_the_pictures_hide_no_class_and_are_no_data(folder, tmp_path):
    data = shutil.copytree(folder, tmp_path / "data")
    lines = []
    for _ in range(2):
        apn.fit(data, output=data / NAMES[2], **SMALL | {"say": lines.append, "epochs": 1})
    read = [
        line
        for line in lines
        if line.startswith("Read 90 colour images of 10x18") and "3 classes" in line
    ]
    assert len(read) == 2
    assert "left out" not in read[1]


def test_a_file_of_the_users_is_kept_and_a_failed_fit_blocks_nothing(tmp_path):
    (tmp_path / "attention_2.npy").write_text("mine")
    with pytest.raises(ValueError, match="already has attention_2.npy"):
        apn.fit(bars(8)[0], output=tmp_path, **SMALL)
    (tmp_path / "attention_2.npy").rename(tmp_path / "features.csv.0a1b2c3d.partial")
    with pytest.raises(ArithmeticError, match="lower learning_rate"):
        apn.fit(bars(8)[0], output=tmp_path, learning_rate=1e30, **SMALL)
    assert apn.fit(bars(8)[0], output=tmp_path, **SMALL).curves
    assert not list(tmp_path.glob("*.partial"))


def test_what_a_killed_writer_left_is_cleared(tmp_path):
    dying = (
        "import os, sys, pathlib, apn_lab.system.files as files\n"
        "with files.writing(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    finish([sys.executable, "-c", dying, tmp_path / "model"])
    assert list(tmp_path.glob("*.partial"))
    apn.save(apn.load("small"), tmp_path / "model")
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


def test_a_config_keeps_what_it_changes_and_the_data_decides_the_rest(tmp_path):
    config = apn.fit(bars(4)[0], apn.Config(dim=8, epochs=1), output=tmp_path, seed=3).model.config
    assert (config.dim, config.layers, config.epochs, config.seed) == (8, (40, 28), 1, 3)
    assert (config.channels, config.image_size) == (3, (10, 18))
    assert config.pixel_mean != apn.Config().pixel_mean


def test_a_setting_wins_even_at_its_default(tmp_path):
    given = apn.Config(dim=8, layers=(2,), epochs=5, channels=1, image_size=28, patch=4)
    made = apn.fit(bars(4)[0], given, output=tmp_path)
    config = made.model.config
    assert len(made.curves) == 5
    assert (config.channels, config.image_size, config.patch) == (1, (28, 28), (4, 4))


@pytest.fixture
def photo(tmp_path, digits):
    """A dark digit in a corner of white paper, which a model of ink must get light and centred."""
    paper = Image.new("L", (84, 84), 255)
    paper.paste(Image.fromarray(255 - digits[0].pixels[0, 0].numpy()), (4, 4))
    paper.save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


MNIST_SCALE = {"pixel_mean": apn.Config().pixel_mean, "pixel_std": apn.Config().pixel_std}


@pytest.mark.parametrize("scale", [{}, MNIST_SCALE])
@pytest.mark.parametrize("ink", [{}, {"ink": True}])
def test_a_fitted_model_gets_whole_pictures_unless_it_is_of_ink(photo, digits, scale, ink):
    options = SMALL | {"epochs": 0} | scale | ink
    made = apn.fit(digits[0].pixels[:8], output=photo.parent / "out", **options)
    loaded = apn.load(made.folder / "weights.safetensors")

    whole = apn.load_images(photo, like=loaded, digit=False)
    digit = apn.load_images(photo, like=loaded, digit=True)
    assert whole.median() == 1  # the paper
    assert digit.median() == 0
    for model in (made.model, loaded):
        assert model.config.ink is bool(ink)
        assert apn.load_images(photo, like=model).equal(digit if ink else whole)


def test_a_shipped_models_config_does_not_make_a_fit_one_of_ink(tmp_path, digits):
    config = apn.load("small").config
    assert config.ink
    made = apn.fit(digits[0].pixels[:8], config, output=tmp_path, **SMALL | {"epochs": 0})
    assert not made.model.config.ink


def test_a_pair_of_images_and_labels_is_fitted_and_probed(tmp_path):
    images, labels = bars(12)
    made = apn.fit((images, labels), output=tmp_path, **SMALL | {"epochs": 0})
    assert made.probes
    assert pd.read_csv(tmp_path / "features.csv").label.tolist() == labels.tolist()


def test_two_fits_never_share_a_folder(tmp_path):
    def intrude(line):
        if line.startswith("Training"):  # the first has stored nothing yet
            with pytest.raises(ValueError, match="another fit is writing"):
                apn.fit(bars(9)[0], output=tmp_path, **SMALL)
            tried.append(line)

    tried = []
    apn.fit(bars(8)[0], output=tmp_path, **SMALL | {"say": intrude})
    assert tried
    assert len(pd.read_csv(tmp_path / "features.csv")) == 8


def stated_splits(folder):
    """Twelve images, of which the last five are for testing, in each way that data says so."""
    images, labels = bars(12)
    for n, (image, label) in enumerate(zip(images, labels, strict=True)):
        place = folder / "pictures" / ("val" if n > 6 else "train") / str(label)
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{n}.png")
    table = pd.DataFrame(images[:, :4, :4, 0].reshape(12, 16)).add_prefix("p")
    (folder / "tables").mkdir()
    table[:7].to_csv(folder / "tables" / "train.csv")
    table[7:].to_csv(folder / "tables" / "test.csv")
    yield apn.read_images(folder / "pictures")
    yield folder / "pictures"
    yield folder / "tables"
    yield table.assign(Usage=["Training"] * 7 + ["PublicTest"] * 5)
    yield {"x_train": images[:7], "y_train": labels[:7], "x_test": images[7:], "y_test": labels[7:]}


def test_a_stated_split_is_held_out(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "probe_table", lambda *arguments: [])
    for data in stated_splits(tmp_path):
        made = apn.fit(data, runs=tmp_path / "runs", **SMALL | {"epochs": 0})
        table = pd.read_csv(made.folder / "features.csv")
        assert list(table.split) == ["training"] * 7 + ["held out"] * 5


def test_test_images_without_labels_leave_some_labelled_ones_to_score_on():
    rows = pd.DataFrame({"split": [""] * 10 + ["held out"] * 5, "label": ["a"] * 10 + [""] * 5})
    seen, held_out = job.divided(rows)
    assert len(seen) == 8
    assert seen.max() < 10
    assert sorted([*seen, *held_out]) == list(range(15))


def test_clusters_are_named_on_the_training_images(tmp_path):
    images, labels = bars(18)
    data = {
        "x": images[:12],
        "y": labels[:12],
        "x_test": images[12:],
        "y_test": (labels[12:] + 1) % 3,
    }
    lines = {line["features"]: line for line in apn.fit(data, output=tmp_path, **SMALL).probes}
    assert lines["raw pixels"]["kmeans"] == 0  # matching on the held-out images would give 100


@pytest.mark.parametrize("library", [torch, np])
def test_running_out_of_memory_names_the_setting_and_blocks_nothing(tmp_path, monkeypatch, library):
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="batch_size"):
        patch.setattr(
            job, "train", lambda *arguments, **options: library.empty(2**60, dtype=library.uint8)
        )
        apn.fit(bars(4)[0], output=tmp_path, **SMALL)
    assert apn.fit(bars(4)[0], output=tmp_path, batch_size=2, **SMALL).curves


def test_the_command_trains_a_tree(tmp_path, digits):
    np.save(tmp_path / "a.npy", digits[0].pixels[:20].numpy())
    commands.train(str(tmp_path / "a.npy"), str(tmp_path), "recipe=tree dim=16 epochs=1")
    config = apn.load(tmp_path / "weights.safetensors").config
    assert config.tree
    assert (config.dim, config.learning_rate) == (
        16,
        apn.tree_config().learning_rate,
    )


def test_parsing_again_loses_no_result_and_leaves_no_old_one_as_current(tmp_path, digits):
    def parse(index):
        Image.fromarray(255 - digits[0].pixels[index, 0].numpy()).save(picture)
        parse_command.parse(str(picture), str(out), "")
        return results()["a.png.tree.json"]

    def results():
        return {file.relative_to(out).as_posix(): file.read_text() for file in out.rglob("*.json")}

    picture = tmp_path / "a.png"
    out = tmp_path / "out"
    first = parse(0)
    assert parse(0) == first
    assert len(list(out.iterdir())) == 2
    second = parse(1)
    assert first != second
    assert results() == {
        "a.png.tree.json": second,
        "earlier-1/a.png.tree.json": first,
    }
    picture.write_text("no picture")
    with pytest.raises(ValueError, match="1 of 1 pictures"):
        parse_command.parse(str(picture), str(out), "")
    assert results() == {"earlier-1/a.png.tree.json": first, "earlier-2/a.png.tree.json": second}


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_any_size_gets_patches_that_cover_it(height, width):
    config = fitted_images.choose_config((3, height, width), {})
    assert config.patches <= 64
    assert max(config.image_size) <= 128
    assert max(height, width) > 128 or config.image_size == (height, width)


@pytest.mark.parametrize(
    ("images", "changes", "cause"),
    [
        (bars(1)[0], {}, "at least 2 images"),
        (0 * bars(5)[0], {}, "blank"),
        (bars(5)[0], {"dim": 30}, "multiple of heads"),
        (bars(5)[0], {"patch": 4}, "does not cover"),
        (bars(5)[0], {"epoch": 1}, "unknown config fields"),
        (bars(5)[0], {"config": "out"}, "output="),
    ],
)
def test_impossible_requests_are_named(tmp_path, images, changes, cause):
    with pytest.raises(ValueError, match=cause):
        apn.fit(images, output=tmp_path, **SMALL | changes)
    assert list(tmp_path.iterdir()) == []


def test_settings_from_words():
    found = settings("dim=32 layers=8 patch=4,7 leaky=True positions=row-column")
    assert found == {
        "dim": 32,
        "layers": (8,),
        "patch": (4, 7),
        "leaky": True,
        "positions": "row-column",
    }
    with pytest.raises(ValueError, match="'dims=3'"):
        settings("dims=3")


@pytest.mark.slow
def test_make_train(folder, tmp_path):
    make = ["make", "train", f"PYTHON={sys.executable}"]
    status, output = finish(
        [*make, f"DATA={folder}", f"OUT={tmp_path}", "SET=dim=16 epochs=1"], cwd=paths.ROOT
    )
    assert status == 0 and apn.load(tmp_path / "weights.safetensors").config.dim == 16, output
    status, output = finish(make, cwd=paths.ROOT)
    assert status != 0
    assert "make train DATA=path" in output
    assert "Traceback" not in output


PEAK = """
import sys, apn_core as apn
from apn_lab.runs.worker import peak_megabytes
apn.fit(sys.argv[1], output=sys.argv[2], dim=8, layers=(4,), patch=64, epochs=1)
print(peak_megabytes())
"""


@pytest.mark.slow
def test_memory_does_not_grow_with_the_folder(tmp_path):
    Image.fromarray(bars(1, 128, 128)[0][0]).save(tmp_path / "one.bmp")
    # Without this, gaps in the heap add 0 to 100 MB.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "1048576"}
    peaks = []
    for count in (1400, 4400):  # 147 MB more of pixels
        data = tmp_path / str(count)
        data.mkdir()
        for index in range(count):
            (data / f"{index}.bmp").symlink_to(tmp_path / "one.bmp")
        status, output = finish([sys.executable, "-c", PEAK, data, data / "out"], env=environment)
        assert status == 0, output
        peaks.append(int(output.split()[-1]))
    assert peaks[1] - peaks[0] < 75, peaks
