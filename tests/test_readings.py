"""The search among readings of the text."""

from dataclasses import replace

import pandas as pd
import pytest
import torch

import apn_core as apn
from apn_core.layers import FeedForward
from apn_lab.data.digits import Data
from apn_lab.measure import measures, scoring, verdicts
from apn_lab.runs import profiles
from apn_lab.studies.thesis import observations, pictures, readings, search
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths

FULL = Plan.of(profiles.profile("full"))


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


def test_a_probes_score_is_the_mean_of_its_last_five_epochs():
    scores = readings.epoch_scores("still", "attention", list(range(10)))
    scores |= readings.epoch_scores("dropout", "top", [50] * 10)
    assert readings.late_accuracies(scores, "still") == {"attention_mlp": 7}


def test_the_wider_records_of_a_reading_open_and_are_counted():
    runs = readings.wider_runs()
    assert "second-d32-40x28-all-s0-9b0d74e52e" in {run.key for run in runs}
    FULL.store.check_seals(runs)
    assert observations.cells_reproduced(FULL.store, runs) == "13 of 30"
    first_seed = [run for run in runs if run.config.seed == 0 and run.config.dim == 32]
    counted = observations.cells_reproduced(FULL.store, first_seed)
    assert counted.endswith("of 10, with 1 of 3 seeds")


def test_attention_is_judged_sparse_below_and_diffuse_above():
    scores = FULL.store.record(readings.run("no leak"))["scores"]

    def agreement(lower, upper, share):
        by_row = {
            ("40x28", "none"): scores | {"level1_spread": lower, "level2_spread": upper},
            ("40x28", "sparsity"): {"level2_winners_share": share},
        }
        judged = observations.judge(observations.Reading("", "", by_row, []))
        return [finding["agrees"] for finding in judged][-3:]

    assert agreement(0.2, 0.6, 0.6) == [True, True, True]
    assert agreement(0.3, 0.4, 0.4) == [False, False, False]


def test_pytorchs_start_has_unit_queries_and_its_own_linear_layers():
    layers = apn.APN(apn.Config(**search.ONE_HEAD)).layers
    for table in layers.learned():
        assert table.std().item() == pytest.approx(1, abs=0.1)
    query = layers.translations[0].cross_attention.query
    for values in (query.weight, query.bias):
        assert 0.8 * 32**-0.5 < values.abs().max() <= 32**-0.5


def test_every_layer_of_a_deep_translation_learns_and_is_saved(tmp_path):
    model = apn.APN(apn.Config(dim=8, layers=(4, 3), patch=14, depth=3))
    images = torch.rand(2, 1, 28, 28)
    model(images).reconstruction.square().mean().backward()
    blocks = [layer for layer in model.modules() if isinstance(layer, FeedForward)]
    assert len(blocks) == 2 * 3 * 2  # levels, depth, and source or target
    assert all(block.out.weight.grad.any() for block in blocks)

    apn.save(model, tmp_path / "deep.safetensors")
    loaded = apn.load(tmp_path / "deep.safetensors")
    torch.testing.assert_close(loaded(images).reconstruction, model(images).reconstruction)


def test_entropy_is_taken_in_each_head():
    def each_head_picks_another(scores):
        return torch.eye(4)[:, None].expand_as(scores)

    config = apn.Config(dim=8, layers=(4, 4), patch=14, heads=4)
    sharp = apn.APN(config, each_head_picks_another)
    uniform = apn.APN(config, lambda scores: (0 * scores).softmax(dim=-1))
    pixels = torch.zeros(2, 1, 28, 28, dtype=torch.uint8)
    assert measures.attention_measures(sharp, pixels)["level1_spread"] == pytest.approx(1)
    assert measures.head_entropies(sharp, pixels)["level1_entropy"] == 0
    assert measures.head_entropies(uniform, pixels)["level1_entropy"] == pytest.approx(1)


def test_the_search_fits_at_dim_32_and_then_widens_the_frozen_leader(monkeypatch):
    fitted = {run for line in search.runs_by_reading().values() for run in line}
    assert len(fitted) == len(search.readings()) + 13
    assert {run.config.dim for run in fitted} == {32}

    monkeypatch.setattr(search, "FROZEN", {"sparsity": 0.01, "symmetry": 10.0})
    rows = [run.config for run in search.wider_runs(search.LEADER)]
    assert len(set(rows)) == 24 and all(row.heads == 1 and row.epochs == 6 for row in rows)
    weights = {(row.constraints, row.sparsity_weight, row.symmetry_weight) for row in rows}
    assert weights == {
        ("none", 1, 1),
        ("sparsity", 0.01, 1),
        ("symmetry", 1, 10),
        ("all", 0.01, 10),
    }
    assert set(search.wider_runs(search.LEADER)) < set(search.runs())


def test_readings_rank_by_their_ticks_and_then_by_their_distance():
    far, near, most = list(search.readings())[:3]
    rows = [
        (far, "40x28 none", True, 1.0),
        (near, "40x28 none", True, 0.5),
        (near, "28x10 none", False, 30.0),  # which only a leader has, and so must not count
        (most, "40x28 none", True, 1.5),
        (most, "classes drawn", True, None),
    ]
    found = pd.DataFrame(rows, columns=["reading", "observation", "agrees", "gap"])
    assert list(observations.ranking(found).index) == [most, near, far]


def test_the_manual_and_the_table_give_the_search_as_its_records_have_it():
    found = observations.findings(FULL)
    table = observations.table(found)
    committed = pd.read_csv(paths.RESULTS / "tables" / "observations.csv", dtype=str).fillna("")
    assert list(committed["agrees with"]) == list(table["agrees with"])

    page = (paths.ROOT / "docs" / "original.md").read_text("utf-8")
    ranking = observations.ranking(found)
    assert f"All {len(ranking)} readings have a record" in page
    columns = ["40x28 none", "40x28 top", "digits kept, %", "spread, lower", "classes drawn"]
    for reading in (observations.ORIGINAL, ranking.index[0], "1 head, no leak, 10 epochs"):
        rows = found[found.reading == reading].set_index("observation")
        at_one_size = ["40x28 none", "40x28 top", *list(observations.IN_WORDS)[:-1]]
        line = [reading, *rows.ours[columns], str(rows.agrees[at_one_size].sum())]
        assert " | ".join(line) in page
    assert len(ranking) == len(search.readings()) and ranking.index[0] == search.LEADER


def test_the_frozen_weights_are_those_that_the_rule_picks():
    cells = observations.findings(FULL).dropna(subset="gap")
    for loss, weights in search.WEIGHTS.items():
        merits = {}
        for weight in weights:
            rows = cells[cells.reading == f"{search.LEADER}, {loss} × {weight:g}"]
            assert len(rows) == 2
            merits[weight] = (rows.agrees.sum(), -rows.gap.mean())
        assert search.FROZEN[loss] == max(merits, key=merits.get)


def leaders_line(dim, layers):
    """One size of the manual's table: five cells, and then the untrained network's two scores."""
    published = observations.published_cells().set_index(["dim", "layers", "constraints", "score"])
    of_size = {
        run.config.constraints: run
        for run in search.wider_runs(search.LEADER)
        if (run.config.dim, run.config.layers_name) == (dim, layers)
    }
    columns = [(kind, "attention_mlp") for kind in ("none", "sparsity", "symmetry", "all")]
    line = [f"{dim}/{layers}"]
    for constraints, score in [*columns, ("none", "top_mlp")]:
        ours = FULL.store.record(of_size[constraints])["scores"][score]
        cell = published.loc[dim, layers, constraints, score]
        verdict = verdicts.cell(ours, cell.published_mean, cell.published_std)
        tick = " ✓" if verdict == verdicts.REPRODUCED else ""
        line.append(f"{ours:.1f}{tick} ({cell.published_mean:.1f})")
    untrained = FULL.store.record(of_size["none"].twin)["scores"]
    line.append(f"{untrained['attention_mlp']:.1f}, {untrained['top_mlp']:.1f}")
    return f"| {' | '.join(line)} |"


@pytest.mark.parametrize("layers", ["28x10", "40x28"])
@pytest.mark.parametrize("dim", readings.DIMS)
def test_the_manual_gives_the_leaders_cells_as_their_records_have_them(dim, layers):
    assert leaders_line(dim, layers) in (paths.ROOT / "docs" / "original.md").read_text("utf-8")


def test_the_leader_stopped_at_one_seed_because_it_missed_the_rules_mark():
    def reproduced(runs, seed):
        of_seed = [run for run in runs if run.config.seed == seed]
        count, _, cells = observations.cells_reproduced(FULL.store, of_seed).split()[:3]
        assert cells == "30,"
        return int(count)

    originals = [reproduced(FULL.original.grid(), seed) for seed in range(3)]
    leaders = reproduced(search.wider_runs(search.LEADER), 0)
    assert leaders < min(originals) == 10
    page = (paths.ROOT / "docs" / "original.md").read_text("utf-8")
    assert f"reproduces {leaders} of the 30 cells" in page
    assert f"matches only {leaders} of" in (paths.ROOT / "README.md").read_text("utf-8")
