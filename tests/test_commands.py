"""`make reproduce`, `retrain`, `quick` and `verify`, on one tiny run and one notebook."""

import json
import shutil
import sys

import pytest
from helpers import finish, store_in, tiny_run
from test_notebooks import notebook_of

from apn_lab.cli import commands
from apn_lab.cli import main as command_line
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

pytestmark = pytest.mark.usefixtures("no_processes")
RUN = tiny_run(keep_as="tiny")


class OneRun(Plan):
    def required(self):
        return [RUN, *RUN.controls]

    lessons = required


@pytest.fixture
def make(store, tmp_path, monkeypatch, capsys):
    stores = {"full": store, "quick": store_in(tmp_path / "build" / "quick")}
    notebook_of(tmp_path, "print(PROFILE)").rename(tmp_path / "01_only.ipynb")
    monkeypatch.setenv("APN_OUTPUT", str(tmp_path / "build"))
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(commands.catalogue, "runs", OneRun.required)
    monkeypatch.setattr(
        commands, "profile", lambda name="full": OneRun(name, stores[name], tmp_path, tmp_path)
    )

    def make(command):
        monkeypatch.setattr("sys.argv", ["apn", command])
        return command_line.main(), "".join(capsys.readouterr())

    return make


def forge(store):
    """A false score under a checksum that fits it."""
    record = store.record(RUN)
    record["scores"]["top_mlp"] = 99.9
    store.save(RUN, record, store.weights_path(RUN).read_bytes())


@pytest.mark.parametrize("command", ["reproduce", "audit", "verify", "report"])
def test_the_smallest_edit_to_a_record_is_named_at_once(make, store, command):
    record = store.record(RUN)
    record["curves"][0]["reconstruction"] *= 1.000001
    store.record_path(RUN).write_text(json.dumps(record))
    status, output = make(command)
    assert (
        status == 1
        and f"edited after they were written: {RUN.key}" in output
        and "Making" not in output
    )


def test_verify_trains_again_and_leaves_the_results_alone(make, store, monkeypatch):
    before = {path: path.read_bytes() for path in store.kept.rglob("*.*")}
    monkeypatch.setenv("APN_RUN", "tiny")
    status, output = make("verify")
    assert status == 0 and f"{RUN.key}: finished" in output and "agrees with its record" in output
    assert {path: path.read_bytes() for path in store.kept.rglob("*.*")} == before
    monkeypatch.setenv("APN_RUN", "huge")
    status, output = make("verify")
    assert status == 1 and "no recorded run is called 'huge'" in output


def test_verify_sees_through_a_new_checksum_and_trains_every_time(make, store):
    assert make("verify")[0] == 0
    forge(store)
    status, output = make("verify")
    assert status == 1 and f"{RUN.key}: finished" in output and "but its record says 99.9" in output


def test_reproduce_trains_only_what_is_missing(make, store, tmp_path):
    store.record_path(RUN.twin).unlink()
    status, output = make("reproduce")
    assert status == 0 and "tiny: agrees" in output and "2 runs reused, 1 trained\n" in output
    assert "of 1 shipped models" in output and "Read from the records of 2 runs" in output
    assert (tmp_path / "build/full/notebooks/01_only.ipynb").exists()


def test_reproduce_stops_at_a_forged_record_and_retrain_replaces_it(make, store):
    honest = store.record(RUN)["scores"]
    forge(store)
    status, output = make("reproduce")
    assert status == 1 and "top_mlp" in output and "Running" not in output
    status, output = make("retrain")
    assert status == 0 and output.endswith("0 runs reused, 3 trained\n")
    assert store.record(RUN)["scores"] == honest


def test_quick_trains_from_nothing_and_leaves_the_results_alone(make, store, tmp_path):
    before = {path: path.read_bytes() for path in store.kept.rglob("*.*")}
    store_in(tmp_path / "build" / "quick").save(
        RUN, store.record(RUN), store.weights_path(RUN).read_bytes()
    )
    status, output = make("quick")
    assert status == 0 and output.endswith("0 runs reused, 3 trained\n")
    assert {path: path.read_bytes() for path in store.kept.rglob("*.*")} == before


@pytest.mark.parametrize("command", ["quick", "retrain", "verify"])
def test_a_command_that_starts_from_nothing_deletes_no_file_of_the_users(
    make, tmp_path, monkeypatch, command
):
    monkeypatch.setattr(commands, "run_notebooks", lambda *_: None)
    monkeypatch.setattr(OneRun, "lessons", lambda self: [RUN])
    monkeypatch.setattr(commands, "trainable", lambda runs: [RUN])
    places = ("notes.txt", "unfinished", "results/runs/mine.json", f"{RUN.key}/notes.txt")
    mine = [tmp_path / "build" / command / place for place in places]
    for _ in range(2):  # before the command first ran, and beside what it then wrote
        for path in mine:
            write_atomically(path, "mine")
        status, output = make(command)
        assert status == 0 and f"{RUN.key}: finished" in output
        assert all(path.read_text() == "mine" for path in mine)


def test_from_nothing_clears_finished_work_and_resumes_unfinished_work(tmp_path):
    work = tmp_path / "folder" / "work"
    with pytest.raises(KeyboardInterrupt), commands.from_nothing(work.parent, [work]):
        work.touch()
        raise KeyboardInterrupt
    with commands.from_nothing(work.parent, [work]):
        assert work.exists()
    with commands.from_nothing(work.parent, [work]):
        assert not work.exists()


def test_audit_scores_in_full_what_reproduce_finds_too_long(make, store, monkeypatch):
    monkeypatch.setattr(commands, "run_notebooks", lambda *_: None)
    monkeypatch.setattr(commands, "SHORT_SCORING", 0)
    forge(store)
    status, output = make("reproduce")
    assert status == 0 and output.startswith("tiny: agrees with its record (1 compared)\n")
    status, output = make("audit")
    assert status == 1 and "but its record says 99.9" in output


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_hands_on_a_path_whatever_characters_it_holds(tmp_path):
    odd = '-it\'s $(HOME) $x `y` "#z"'
    (tmp_path / "echo.py").write_text("import sys; print(sys.argv[-5:])")
    command = [
        "make",
        "-s",
        "parse",
        f"PYTHON={sys.executable} {tmp_path / 'echo.py'}",
        f"DATA={odd}",
        f"OUT={odd}",
    ]
    assert finish(command, cwd=paths.ROOT) == (
        0,
        f"{['parse', f'--output={odd}', '--model=', '--', odd]}\n",
    )
