"""`make reproduce`, `retrain`, `quick` and `verify`, on one tiny run and one notebook."""

import json

import pytest
from helpers import store_in, tiny_run
from test_notebooks import notebook_of

from apn_lab.cli import commands
from apn_lab.cli import main as command_line
from apn_lab.plans import profiles
from apn_lab.system import paths

RUN = tiny_run(keep_as="tiny")


class OneRun(profiles.Profile):
    def required(self):
        return self.with_controls([RUN])

    lessons = required


@pytest.fixture
def make(store, tmp_path, monkeypatch, capsys):
    stores = {"full": store, "quick": store_in(tmp_path / "build" / "quick")}
    notebook_of(tmp_path, "print(PROFILE)").rename(tmp_path / "01_only.ipynb")
    monkeypatch.setenv("APN_OUTPUT", str(tmp_path / "build"))
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(commands, "profile", lambda name: OneRun(name, stores[name], tmp_path, tmp_path))

    def make(command):
        monkeypatch.setattr("sys.argv", ["apn", command])
        return command_line.main(), "".join(capsys.readouterr())

    return make


def forge(store):
    """A false score under a checksum that fits it."""
    record = store.record(RUN)
    record["scores"]["top_mlp"] = 99.9
    store.save(RUN, record, store.weights_path(RUN).read_bytes())


@pytest.mark.parametrize("command", ["reproduce", "verify", "report"])
def test_the_smallest_edit_to_a_record_is_named_at_once(make, store, command):
    record = store.record(RUN)
    record["curves"][0]["reconstruction"] *= 1.000001
    store.record_path(RUN).write_text(json.dumps(record))
    status, output = make(command)
    assert status == 1 and f"edited after they were written: {RUN.key}" in output and "started" not in output


def test_verify_trains_again_and_leaves_the_results_alone(make, store, monkeypatch):
    before = {path: path.read_bytes() for path in store.kept.rglob("*.*")}
    monkeypatch.setenv("APN_RUN", "tiny")
    status, output = make("verify")
    assert status == 0 and f"{RUN.key}: started" in output and "agrees with its record" in output
    assert {path: path.read_bytes() for path in store.kept.rglob("*.*")} == before
    monkeypatch.setenv("APN_RUN", "huge")
    status, output = make("verify")
    assert status == 1 and "no recorded run is called 'huge'" in output


@pytest.mark.slow
def test_verify_sees_through_a_new_checksum_and_trains_every_time(make, store):
    assert make("verify")[0] == 0
    forge(store)
    status, output = make("verify")
    assert status == 1 and f"{RUN.key}: started" in output and "but its record says 99.9" in output


def test_reproduce_trains_only_what_is_missing(make, store, tmp_path):
    store.record_path(RUN.twin).unlink()
    status, output = make("reproduce")
    assert status == 0 and "tiny: agrees" in output and output.endswith("2 runs reused, 1 trained\n")
    assert (tmp_path / "build/full/notebooks/01_only.ipynb").exists()


@pytest.mark.slow
def test_reproduce_stops_at_a_forged_record_and_retrain_replaces_it(make, store):
    honest = store.record(RUN)["scores"]
    forge(store)
    status, output = make("reproduce")
    assert status == 1 and "top_mlp" in output and "Running" not in output
    status, output = make("retrain")
    assert status == 0 and output.endswith("0 runs reused, 3 trained\n")
    assert store.record(RUN)["scores"] == honest


@pytest.mark.slow
def test_quick_trains_from_nothing_and_leaves_the_results_alone(make, store, tmp_path):
    before = {path: path.read_bytes() for path in store.kept.rglob("*.*")}
    store_in(tmp_path / "build" / "quick").save(RUN, store.record(RUN), store.weights_path(RUN).read_bytes())
    status, output = make("quick")
    assert status == 0 and output.endswith("0 runs reused, 3 trained\n")
    assert {path: path.read_bytes() for path in store.kept.rglob("*.*")} == before
