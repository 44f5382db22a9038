import errno
import json
import os
from dataclasses import replace

import pytest
import torch
from helpers import store_in, tiny_run

import apn_core as apn
from apn_core.files import write_atomically
from apn_lab.cli.commands import from_nothing
from apn_lab.measure import measures
from apn_lab.plans import trees
from apn_lab.plans.profiles import profile
from apn_lab.runs.store import DamagedRecordError
from apn_lab.sweep import executors
from apn_lab.sweep.audit import audit
from apn_lab.sweep.dispatch import SweepError, sweep
from apn_lab.sweep.progress import Progress

RUN = tiny_run(keep_as="tiny")


def edit(store, change):
    record = store.record(RUN)
    change(record)
    store.record_path(RUN).write_text(json.dumps(record))


def test_a_record_describes_its_weights(store):
    record = store.record(RUN)
    assert record["format"] == 1 and apn.Config.from_dict(record["config"]) == RUN.config
    assert record["versions"]["torch"].startswith(torch.__version__.partition("+")[0])
    error = measures.reconstruction_error(store.model(RUN), RUN.data.load()[1].pixels)
    assert record["scores"]["mse"] == pytest.approx(error, rel=1e-3)
    assert record["collapsed"] == ["reconstructs no better than the mean image"]  # after only 16 steps
    assert not list((store.scratch / "checkpoints").iterdir())


def test_finished_runs_are_reused(store):
    assert str(sweep([RUN, *RUN.controls, RUN], store)) == "3 runs reused, 0 trained"


def test_a_store_reads_the_shipped_one_and_never_writes_it(store, tmp_path):
    own, other = replace(store_in(tmp_path / "own"), shipped=store), tiny_run(seed=1)
    assert str(sweep([RUN, other], own)) == "1 runs reused, 1 trained"
    assert own.model(RUN).config == RUN.config and own.find(other) and not store.find(other)


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["config"].update(learning_rate=1.0),
        lambda record: record.update(tiny_run(seed=1).to_dict()),
        lambda record: record.pop("hardware"),
        lambda record: record["scores"].pop("mse"),
        lambda record: record["scores"].update(mse="low"),
        lambda record: record["scores"].update(mse=float("nan")),
        lambda record: record["curves"].pop(),
        lambda record: record.clear(),
    ],
)
def test_a_damaged_record_is_named(store, change):
    edit(store, change)
    with pytest.raises(DamagedRecordError, match=RUN.key):
        store.find(RUN)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda it: it["scores"].pop("root_classes"), "root_classes"), (lambda it: it["curves"].clear(), "curves")],
)
def test_a_studys_record_is_held_to_what_that_study_writes(tmp_path, change, cause):
    run, store = trees.finals()[1], store_in(tmp_path)
    record = profile("full").store.record(run)
    change(record)
    write_atomically(store.record_path(run), json.dumps(record))
    with pytest.raises(DamagedRecordError, match=cause):
        store.find(run)


def test_a_damaged_record_is_kept_aside_and_redone(store):
    before, said = store.weights_path(RUN).read_bytes(), []
    store.record_path(RUN).write_text('{"format": 1, "rec')
    assert sweep([RUN], store, say=said.append).trained == [RUN.key]
    assert f"{RUN.key}.json is damaged" in said[0] and "COLLAPSED" in said[-1]
    assert (store.scratch / "damaged" / f"{RUN.key}.json").read_text() == '{"format": 1, "rec'
    assert store.weights_path(RUN).read_bytes() == before


def test_truncated_weights_are_named_and_trained_again(store):
    before, said = store.weights_path(RUN).read_bytes(), []
    store.weights_path(RUN).write_bytes(before[:-100])
    assert sweep([RUN], store, say=said.append).trained == [RUN.key]
    assert "is truncated" in said[0] and store.weights_path(RUN).read_bytes() == before


def test_a_record_from_a_later_release_is_left_alone(store):
    edit(store, lambda record: record.update(format=2))
    with pytest.raises(ValueError, match="record format 2"):
        sweep([RUN], store)
    assert json.loads(store.record_path(RUN).read_text())["format"] == 2


def test_a_run_whose_kept_weights_are_gone_is_not_done(store):
    store.weights_path(RUN).unlink()
    assert store.find(RUN) is None


def test_one_failing_run_does_not_stop_the_others(tmp_path):
    store, bad, good = store_in(tmp_path), tiny_run(learning_rate=1e30), tiny_run(seed=1)
    with pytest.raises(SweepError, match=f"{bad.key}: the reconstruction loss became NaN"):
        sweep([bad, good], store, executors.LocalExecutor(1))
    assert store.find(good) and not store.find(bad)


def test_the_audit_passes_sound_weights(store):
    said = []
    audit([RUN], store, said.append)
    assert said[-1] == "tiny: agrees with its record"


def test_the_audit_fails_an_edited_record(store):
    edit(store, lambda record: record["scores"].update(attention_mlp=99.9, mse=record["scores"]["mse"] * 0.98))
    with pytest.raises(ValueError, match=r"(?s)tiny.safetensors.*mse is.*attention_mlp is .* says 99.9"):
        audit([RUN], store, print)


def test_the_audit_fails_other_weights(store):
    apn.save(apn.APN(RUN.config), store.weights_path(RUN))
    with pytest.raises(ValueError, match="weights disagree with their records"):
        audit([RUN], store, print)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomically(path := tmp_path / "record", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="could not write .*record: No space"):
        write_atomically(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_from_nothing_clears_finished_work_and_resumes_unfinished_work(tmp_path):
    work = tmp_path / "folder" / "work"
    with pytest.raises(KeyboardInterrupt), from_nothing(work.parent):
        work.touch()
        raise KeyboardInterrupt
    with from_nothing(work.parent):
        assert work.exists()
    with from_nothing(work.parent):
        assert not work.exists()


def test_time_left_counts_only_this_commands_work(monkeypatch):
    now, said = [0.0], []
    monkeypatch.setattr("apn_lab.sweep.progress.time.monotonic", lambda: now[0])
    progress = Progress([RUN], said.append)
    progress.hear(RUN.key, {"progress": 0.5, "first": True})
    now[0] = 10.0
    progress.hear(RUN.key, {"progress": 0.6})
    assert said == [f"{RUN.key}: resumed from its checkpoint at 50%"]
    assert progress.line() == "0 of 1 runs finished, 60% of the work, about 40 s left"


def test_a_worker_uses_a_checkpoint_only_on_a_disk_that_it_shares(store):
    path, token = str(store.checkpoint_path(RUN)), store.prepare(RUN)
    assert executors.Job({}, path, token).visible_checkpoint() == path
    assert executors.Job({}, path, "another machine's").visible_checkpoint() is None


@pytest.mark.parametrize("workers", ["0", "two", "-1"])
def test_a_bad_worker_count_is_named(monkeypatch, workers):
    monkeypatch.setenv("APN_WORKERS", workers)
    with pytest.raises(ValueError, match="WORKERS"):
        executors.default_executor()
