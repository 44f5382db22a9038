"""Files that a release wrote must open whole in every later one. Never write the fixtures again: add new ones."""

from pathlib import Path

import numpy as np
import pytest
import torch

import apn_core as apn
from apn_lab.measure import measures
from apn_lab.runs.run import Run
from apn_lab.runs.store import Store, read_record
from apn_lab.system import paths

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"  # written by commit f734024


def test_weights_and_a_record_of_format_1_open_and_still_agree():
    (path,) = (FORMAT_1 / "runs").iterdir()
    record, model = read_record(path), apn.load(FORMAT_1 / "weights" / "tiny.safetensors")
    run = Run.from_dict(record)
    assert record["format"] == 1 and len(record["curves"]) == 20 and model.config == run.config
    Store(FORMAT_1, FORMAT_1).check_seals([run])
    pixels = run.data.load()[1].pixels
    measured = {
        "mse": measures.reconstruction_error(model, pixels),
        **measures.attention_measures(model, pixels),
    }
    assert measured == pytest.approx({name: record["scores"][name] for name in measured}, rel=1e-3)


def test_a_tree_of_kanji_opens_and_parses_but_is_not_trained(tmp_path):
    (path,) = (folder := FORMAT_1.with_name("kanji_tree")).glob(
        "runs/*"
    )  # released in commit 597dfa4
    run = Run.from_dict(read_record(path))
    Store(folder, folder).check_seals([run])
    apn.save(apn.APN(run.config), tmp_path / "kanji.safetensors")
    model = apn.load(tmp_path / "kanji.safetensors")
    assert (
        model.config == run.config
        and apn.parse_tree(1 - np.eye(40), model).root.kind == "character"
    )
    with pytest.raises(ValueError, match="cannot be trained"):
        apn.train(model, *[torch.zeros(2, 1, 64, 64, dtype=torch.uint8)] * 2)


def test_a_record_of_a_study_that_has_gone_still_opens():
    (path,) = (folder := FORMAT_1.with_name("search")).glob("runs/*")  # released in commit 3315eba
    run = Run.from_dict(record := read_record(path))
    Store(folder, folder).check_seals([run])
    assert run.study == "search" and "fast5_attention_mlp" in record["scores"]


def test_every_shipped_record_opens_under_its_key_and_fits_its_seal():
    runs = [Run.from_dict(read_record(path)) for path in (paths.RESULTS / "runs").glob("*.json")]
    assert len(runs) >= 500
    Store(paths.RESULTS, paths.RESULTS).check_seals(runs)
