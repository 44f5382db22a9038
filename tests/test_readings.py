"""The search among readings of the text."""

from dataclasses import replace

import pytest
import torch

import apn_core as apn
from apn_lab.data.digits import Data
from apn_lab.measure import scoring
from apn_lab.runs import profiles
from apn_lab.runs.run import Run
from apn_lab.studies import catalogue
from apn_lab.studies.thesis import pictures, readings
from apn_lab.studies.thesis.runs import Plan


@pytest.fixture(scope="module")
def model():
    return apn.APN(replace(readings.run("full leak", (28, 10)).config, layers=(4, 3))).eval()


def test_drawings_from_learned_queries_are_what_generate_draws_and_the_others_differ(model):
    drawn = [pictures.drawings(model, way) for way in pictures.QUERIES]
    torch.testing.assert_close(
        drawn[0], torch.cat([model.generate(top=[node]) for node in range(3)])
    )
    assert torch.pdist(torch.stack(drawn).flatten(1)).min() > 0.01


@pytest.mark.parametrize(("dropout", "different"), [(False, 1), (True, 10)])
def test_only_the_dropout_probe_sees_new_features_in_each_epoch(
    model, monkeypatch, dropout, different
):
    train, held = Data(48, 32).load()
    seen = []
    extract = scoring.raw_features

    def watched(model, name, pixels):
        features = extract(model, name, pixels)
        seen.append((len(pixels), model.training, features.clone()))
        return features

    monkeypatch.setattr(scoring, "raw_features", watched)
    assert len(readings.accuracy_by_epoch(model, "attention", train, held, dropout)) == 10
    training_features = torch.stack([features for count, _, features in seen if count == 48])
    assert len(training_features.unique(dim=0)) == different
    assert [training for count, training, _ in seen if count == 32] == [False]
    assert not model.training


def test_the_second_recipe_is_the_best_reading_and_all_its_rows_share_their_settings():
    plan = Plan.of(profiles.profile("full")).second
    rows = [run.config for run in plan.grid() if run.config.epochs]
    shared = {
        replace(config, dim=32, layers=(40, 28), constraints="all", seed=0) for config in rows
    }
    assert len(rows) == 72 and shared == {readings.run(readings.BEST, constraints="all").config}


def test_the_second_recipe_stays_as_it_was_frozen():
    plan = Plan.of(profiles.profile("full")).second
    assert plan.run(32, (40, 28), "all").key == "second-d32-40x28-all-s0-9b0d74e52e"


@pytest.mark.parametrize(
    ("constraints", "names"),
    [("none", {"attention", "top"}), ("symmetry", {"attention"}), (None, {"pixels"})],
)
def test_the_second_recipe_scores_the_mean_of_its_probes_last_five_epochs(constraints, names):
    data = Data(64, 32)
    if constraints:
        config = readings.second_config(dim=32, layers=(4, 3), patch=14, constraints=constraints)
        run = Run(config, data, study="second")
        model = apn.APN(config).eval()
    else:
        run = Run.on_pixels(data, study="second")
        model = None
    scores = catalogue.study_of(run).score(model, torch.device("cpu"))
    assert {name for name in ("attention", "top", "pixels") if f"{name}_mlp" in scores} == names
    for name in names:
        history = [scores[f"dropout{epoch}_{name}_mlp"] for epoch in range(1, 11)]
        assert scores[f"{name}_mlp"] == pytest.approx(sum(history[5:]) / 5)
        assert f"scaled_{name}_mlp" in scores
