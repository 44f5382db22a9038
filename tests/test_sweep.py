import errno
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from helpers import store_in, tiny_run

import apn_core as apn
from apn_lab.measure import measures
from apn_lab.sweep import estimate, launch, sweep
from apn_lab.sweep.audit import audit
from apn_lab.sweep.dispatch import SweepError, announcement
from apn_lab.sweep.progress import Progress
from apn_lab.system.files import write_atomically

pytestmark = pytest.mark.usefixtures("no_processes")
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
    assert record["collapsed"] == [
        "reconstructs no better than the mean image"
    ]  # after only 16 steps


def test_finished_runs_are_reused(store):
    assert str(sweep([RUN, *RUN.controls, RUN], store)) == "3 runs reused, 0 trained"


def test_a_store_reads_the_shipped_one_and_never_writes_it(store, tmp_path):
    own, other = replace(store_in(tmp_path / "own"), shipped=store), tiny_run(seed=1)
    assert str(sweep([RUN, other], own)) == "1 runs reused, 1 trained"
    assert own.model(RUN).config == RUN.config and own.find(other) and not store.find(other)
    assert not list((own.scratch / "checkpoints").iterdir())


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["config"].update(learning_rate=1.0),
        lambda record: record.update(tiny_run(seed=1).to_dict()),
        lambda record: record.pop("hardware"),
        lambda record: record["scores"].clear(),
        lambda record: record["scores"].update(mse="low"),
        lambda record: record["scores"].update(mse=float("nan")),
        lambda record: record["curves"].pop(),
        lambda record: record.clear(),
    ],
)
def test_a_damaged_record_is_named(store, change):
    edit(store, change)
    with pytest.raises(ValueError, match=f"{RUN.key}.json is damaged"):
        store.find(RUN)


@pytest.mark.parametrize(
    "change", [lambda it: it["scores"].pop("mse"), lambda it: it["curves"].clear()]
)
def test_a_record_that_has_lost_a_score_or_its_curves_breaks_its_seal(store, change):
    edit(store, change)
    with pytest.raises(ValueError, match=f"edited after they were written: {RUN.key}"):
        store.check_seals([RUN])


def test_a_damaged_record_is_kept_aside_and_redone(store):
    before, said = store.weights_path(RUN).read_bytes(), []
    store.record_path(RUN).write_text('{"format": 1, "rec')
    assert sweep([RUN], store, say=said.append).trained == [RUN.key]
    assert f"{RUN.key}.json is damaged" in said[0] and "COLLAPSED" in said[-1]
    assert (store.scratch / "damaged" / f"{RUN.key}.json").read_text() == '{"format": 1, "rec'
    assert store.weights_path(RUN).read_bytes() == before


@pytest.mark.parametrize(("ending", "cause"), [(b"", "is truncated"), (bytes(100), "is damaged")])
def test_damaged_weights_are_named_and_trained_again(store, ending, cause):
    before, said = store.weights_path(RUN).read_bytes(), []
    store.weights_path(RUN).write_bytes(before[:-100] + ending)
    assert sweep([RUN], store, say=said.append).trained == [RUN.key]
    assert cause in said[0] and store.weights_path(RUN).read_bytes() == before


def test_a_record_from_a_later_release_is_left_alone(store):
    edit(store, lambda record: record.update(format=2))
    with pytest.raises(ValueError, match="record format 2"):
        sweep([RUN], store)
    assert json.loads(store.record_path(RUN).read_text())["format"] == 2


def test_weights_from_a_later_release_are_left_alone(store):
    later = store.weights_path(RUN).read_bytes().replace(rb"format\": 1", rb"format\": 3", 1)
    store.weights_path(RUN).write_bytes(later)
    with pytest.raises(ValueError, match="weights format 3"):
        sweep([RUN], store)
    assert store.weights_path(RUN).read_bytes() == later and store.find(RUN)


def test_a_run_whose_kept_weights_are_gone_is_not_done(store):
    store.weights_path(RUN).unlink()
    assert store.find(RUN) is None


def test_one_failing_run_does_not_stop_the_others(tmp_path):
    store, bad, good = store_in(tmp_path), tiny_run(learning_rate=1e30), tiny_run(seed=1)
    with pytest.raises(SweepError, match=f"{bad.key}: the reconstruction loss became NaN"):
        sweep([bad, good], store)
    assert store.find(good) and not store.find(bad)


def test_the_audit_passes_sound_weights(store):
    said = []
    audit([RUN], store, said.append)
    assert said[-1].startswith("tiny: agrees with its record")


def test_the_audit_fails_an_edited_record(store):
    edit(
        store,
        lambda record: record["scores"].update(
            attention_mlp=99.9, mse=record["scores"]["mse"] * 0.98
        ),
    )
    with pytest.raises(
        ValueError, match=r"(?s)tiny.safetensors.*mse is.*attention_mlp is .* says 99.9"
    ):
        audit([RUN], store, print)


@pytest.mark.parametrize("seconds", [0, 1e6])
def test_the_audit_fails_other_weights_even_where_scoring_takes_too_long(store, seconds):
    apn.save(apn.APN(RUN.config), store.weights_path(RUN))
    with pytest.raises(ValueError, match="weights disagree with their records"):
        audit([RUN], store, print, seconds)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "record"
    write_atomically(path, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="could not write .*record: No space"):
        write_atomically(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_time_left_counts_only_this_commands_work(store, monkeypatch):
    now, epochs, said, run = [0.0], [4], [], tiny_run(epochs=9)
    monkeypatch.setattr("apn_lab.sweep.progress.time.monotonic", lambda: now[0])
    monkeypatch.setattr(Progress, "epochs_done", lambda self, run: epochs[0])
    progress = Progress([run], store, said.append)
    now[0], epochs[0] = 30.0, 6
    progress.tick([run])
    assert said == [
        f"{run.key}: resumed from its checkpoint after epoch 4",
        "0 of 1 runs finished, 60% of the work, about 60 s left",
    ]


def test_progress_counts_the_epochs_in_a_checkpoint_and_none_in_a_damaged_one(store, digits):
    said = []
    progress = Progress([RUN], store, said.append)
    assert progress.epochs_done(RUN) == 0
    _, curves = apn.train(RUN.config, *digits, checkpoint=store.checkpoint_path(RUN))
    assert progress.epochs_done(RUN) == 2
    progress.say_losses([RUN])
    progress.say_losses([RUN])  # an epoch is told once
    (line,) = said
    assert f"epoch 2 of 2: reconstruction {curves[1]['reconstruction']:.4g}" in line
    for content in (b"damaged", store.weights_path(RUN).read_bytes()):
        store.checkpoint_path(RUN).write_bytes(content)
        assert progress.epochs_done(RUN) == 0


def test_a_worker_that_lacks_the_commands_disk_makes_the_same_run_without_a_checkpoint(
    store, tmp_path
):
    _, content = launch.make(RUN, tmp_path / "elsewhere" / "checkpoint")
    assert content == store.weights_path(RUN).read_bytes() and not (tmp_path / "elsewhere").exists()


def test_two_sweeps_at_once_make_a_run_once(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        summaries = threads.map(lambda _: str(sweep([RUN], store_in(tmp_path))), range(2))
    assert sorted(summaries) == ["0 runs reused, 1 trained", "1 runs reused, 0 trained"]


def test_runs_go_seed_by_seed_and_the_longest_first(tmp_path):
    runs = [tiny_run(epochs=1), tiny_run(epochs=0), tiny_run(epochs=2, seed=1)]
    assert sweep(runs[::-1], store_in(tmp_path)).trained == [run.key for run in runs]


def test_each_slot_keeps_its_gpu_and_takes_one_run_at_a_time(monkeypatch):
    together = threading.Barrier(2, timeout=60)

    def in_slot(job, cancelled, APN_DEVICE):
        together.wait()
        return APN_DEVICE

    monkeypatch.setattr(launch.devices, "worker_devices", lambda workers: ["cuda:0", "cuda:1"])
    monkeypatch.setattr(launch, "in_slot", in_slot)
    with launch.here() as submit:
        for _ in range(2):
            assert {future.result() for future in [submit(None), submit(None)]} == {
                "cuda:0",
                "cuda:1",
            }


@pytest.mark.parametrize("workers", ["0", "two", "-1"])
def test_a_bad_worker_count_is_named(monkeypatch, workers):
    monkeypatch.setenv("APN_WORKERS", workers)
    with pytest.raises(ValueError, match="WORKERS"):
        launch.requested_workers()


def test_a_long_sweep_first_says_how_long_it_will_take_on_this_machine(monkeypatch):
    assert estimate.step_seconds() > 0
    monkeypatch.setattr(estimate, "step_seconds", lambda: 3 * estimate.recorded_step_seconds())
    assert "about 20 min here, 2 at a time" in estimate.expectation([200] * 4, workers=2)
    assert "about 10 min here, 1 at a time" in estimate.expectation([200], workers=2)
    assert announcement([RUN], 2) == "Making 1 runs"

    recorded = estimate.YARDSTICKS[0]
    longer = recorded.changed(epochs=30)
    usual, guessed = estimate.usual_seconds([recorded, longer])
    assert usual == sum(estimate.SHIPPED.record(recorded)["seconds"].values())
    assert guessed > 3 * usual
    assert "That should take about" in announcement([longer], 2)


@pytest.mark.parametrize("larger", [{"expansion": 16}, {"depth": 3}])
def test_a_wider_or_deeper_network_is_expected_to_take_longer(larger):
    plain = estimate.YARDSTICKS[0].changed(dim=128, epochs=6)
    usual, guessed = estimate.usual_seconds([plain, plain.changed(**larger)])
    assert guessed > 2 * usual
