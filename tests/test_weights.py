import itertools
import json
import threading
import tracemalloc

import pytest
import safetensors.torch
import torch
from helpers import tiny

import apn_core as apn
from apn_lab.measure import measures
from apn_lab.runs import profiles
from apn_lab.runs.store import read_record
from apn_lab.studies import catalogue
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths, weights


def test_a_saved_model_comes_back_whole(tmp_path, images):
    model = apn.APN(tiny(layers=(5, 4, 2), shared_weights=False))
    with torch.no_grad():
        model.layers.output_bias += 1
    path = tmp_path / "new folder" / "modèle.safetensors"
    apn.save(model, path)
    loaded = apn.load(str(path))
    assert loaded.config == model.config and not loaded.training
    assert torch.equal(loaded(images).reconstruction, model(images).reconstruction)


def file_with(tensors=None, **header):
    header = {"format": 1, "config": tiny().to_dict()} | header
    return safetensors.torch.save(
        apn.APN(tiny()).layers.state_dict() | (tensors or {}), {"apn": json.dumps(header)}
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: file_with()[:-100], "truncated"),
        (lambda: b"", "truncated"),
        (lambda: safetensors.torch.save({"x": torch.zeros(1)}), "does not hold an APN"),
        (lambda: file_with(format=3), "weights format 3"),
        (lambda: file_with(config=tiny(dim=32).to_dict()), "does not match its own config"),
        (lambda: file_with(config={"dim": 0}), "has a bad config"),
        (lambda: file_with({"output_bias": torch.full((49,), torch.nan)}), "NaN"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    path = tmp_path / "model.safetensors"
    path.write_bytes(content())
    with pytest.raises(ValueError, match=f"model.safetensors.*{cause}"):
        apn.load(path)


@pytest.mark.parametrize("name", ["small", "tree"])
def test_changed_bytes_are_refused(tmp_path, name):
    content = weights.find(name).read_bytes()
    last_bit = content[:-4] + bytes([content[-4] ^ 1]) + content[-3:]
    for changed in (last_bit, content.replace(b"0.1307", b"0.1308", 1)):
        path = tmp_path / "model"
        path.write_bytes(changed)
        with pytest.raises(ValueError, match="model is damaged"):
            apn.load(path)


def test_shipped_files_are_what_save_writes_and_so_have_a_digest():
    for path in weights.SHIPPED.rglob("*.*"):
        assert weights.to_bytes(apn.load(path)) == path.read_bytes(), path.name


@pytest.mark.parametrize(
    ("part", "given"),
    [
        ("the routing mine", {"routing": torch.tanh}),
        ("changed parts of APN", {"into": apn.APN(tiny())}),
    ],
)
def test_files_without_a_digest_open_in_both_formats(tmp_path, part, given):
    path = tmp_path / "model"
    path.write_bytes(file_with({"output_bias": torch.ones(49)}))
    assert apn.load(path).layers.output_bias.all()
    path.write_bytes(
        file_with(
            {"output_bias": torch.ones(49)}, format=2, custom={"parts": [part], "behaviour": [0.5]}
        )
    )
    assert apn.load(path, **given).layers.output_bias.all()
    with pytest.raises(ValueError, match=f"needs {part}"):
        apn.load(path)


def test_a_file_that_is_replaced_meanwhile_is_read_as_one_version(tmp_path):
    path, spare, done = tmp_path / "file", tmp_path / "spare", threading.Event()
    versions = [safetensors.torch.save({"x": torch.tensor([n])}, {"x": str(n)}) for n in range(3)]
    path.write_bytes(versions[0])

    def keep_replacing():
        for content in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(versions)):
            spare.write_bytes(content)
            spare.replace(path)

    writer = threading.Thread(target=keep_replacing)
    writer.start()
    try:
        found = [weights.read_safetensors(path) for _ in range(2000)]
    finally:
        done.set()
        writer.join()
    assert all(tensors["x"].item() == int(metadata["x"]) for tensors, metadata in found)


def test_a_large_foreign_file_is_refused_unread(tmp_path):
    path = tmp_path / "film.mp4"
    path.write_bytes(bytes(20 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="not a safetensors file"):
            apn.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_pickle_is_refused(tmp_path):
    torch.save(apn.APN(tiny()).state_dict(), tmp_path / "model.pt")
    with pytest.raises(ValueError, match="not a safetensors file"):
        apn.load(tmp_path / "model.pt")


def test_an_unknown_name_lists_the_shipped_models():
    with pytest.raises(ValueError, match="'thesis' is neither.*'original'.*'tuned'"):
        apn.load("thesis")


def test_the_shipped_tuned_model_has_learned():
    model, (_, validation) = apn.load("tuned"), apn.Data(32, 512).load()
    assert (
        model.config == Plan.of(profiles.profile("full")).showcase.config and not model.config.leaky
    )
    assert measures.reconstruction_error(model, validation.pixels) <= 0.010
    assert measures.swapped_error(model, validation.pixels[:64]) > 0.067
    assert measures.generation_measures(model)["top_difference"] > 0.05


def test_every_shipped_record_opens_and_every_required_run_has_one():
    keys = {read_record(path)["key"] for path in (paths.RESULTS / "runs").glob("*.json")}
    profile = profiles.profile("full")
    full = Plan.of(profile)
    required = {run.key for run in full.required() + full.original.required()}
    assert keys >= required > {full.showcase.key, full.original.showcase.key}
    files = [path.relative_to(weights.SHIPPED) for path in weights.SHIPPED.rglob("*.*")]
    shipped = {
        file.with_suffix("").as_posix(): apn.load(weights.SHIPPED / file).config for file in files
    }
    assert shipped == {run.keep_as: run.config for run in catalogue.runs(profile) if run.keep_as}
