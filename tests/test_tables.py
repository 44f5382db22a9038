import copy

import pandas as pd
import pytest
from helpers import tiny_run

from apn_lab.runs import profiles
from apn_lab.show.tables import write
from apn_lab.studies.thesis import tables
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths


@pytest.fixture
def profile(store, tmp_path):
    """Three seeds of one row, made by giving a real record other keys and scores."""
    profile = Plan("test", store, tmp_path / "tables", tmp_path / "figures")

    def add(run, like, collapsed=(), **scores):
        record = copy.deepcopy(store.record(like)) | run.to_dict() | {"collapsed": list(collapsed)}
        record["curves"] = record["curves"][:1] * run.config.epochs
        record["scores"] |= scores
        store.save(run, record, b"")

    for seed, accuracy in enumerate((90.0, 92.0, 10.0)):
        run = profile.run(64, (28, 10), "symmetry", seed)
        add(run, tiny_run(), ["a sign"] if seed == 2 else [], attention_mlp=accuracy)
        add(run.twin, tiny_run().twin, attention_mlp=80.0 + seed)
        add(run.controls[1], tiny_run().controls[1], pixels_mlp=97.0)
    return profile


def test_a_table_counts_every_seed_and_shows_its_gaps(profile):
    table = tables.beside_published(tables.scores(profile), "6.1", "attention_mlp")
    write(profile, "table", table, tables.readable(table))
    written = pd.read_csv(profile.tables / "table.csv")
    assert list(written)[:8] == [
        "dim",
        "layers",
        "constraints",
        "mean",
        "std",
        "n",
        "published_mean",
        "published_std",
    ]
    (row,) = written[written.n > 0].itertuples()
    assert (row.dim, row.layers, row.constraints, row.n, row.collapsed) == (
        64,
        "28x10",
        "symmetry",
        3,
        1,
    )
    assert (row.mean, row.std, row.untrained_mean, row.pixels_mean) == pytest.approx(
        (64, 46.7761, 81, 97)
    )
    assert len(written) == 24 and written["mean"].isna().sum() == 23
    markdown, latex = (
        (profile.tables / f"table.{suffix}").read_text(encoding="utf-8") for suffix in ("md", "tex")
    )
    assert markdown.count("not yet run") == 23 and "64.0 ± 46.8 (1 collapsed)" in markdown
    assert r"64.0 $\pm$ 46.8" in latex


def test_records_of_another_recipe_are_not_shown(profile):
    longer = Plan("test", profile.store, profile.tables, profile.figures, epochs=6)
    assert len(tables.scores(profile)) == 3 and tables.scores(longer).empty


def test_recorded_rows_join_the_required_ones(profile):
    extra = set(profile.current()) - set(profile.required())
    assert {run.config.seed for run in extra if run.config.epochs} == {0, 1, 2}
    assert all(profile.store.find(run) for run in extra)


def test_the_grid_is_the_published_table():
    published = set(tables.published("6.1")[tables.ROW].itertuples(index=False, name=None))
    trained = [run.config for run in Plan.of(profiles.profile("full")).grid() if run.config.epochs]
    assert {(config.dim, config.layers_name, config.constraints) for config in trained} == published
    assert len(trained) == 72 and len(tables.published("6.2")) == 6


def test_only_a_command_on_the_full_profile_writes_to_results(monkeypatch):
    def written(profile):
        return [profile.store.kept, profile.store.scratch, profile.tables, profile.figures]

    assert all(folder.is_relative_to(paths.build()) for folder in written(profiles.profile("full")))
    monkeypatch.delenv("APN_OUTPUT")
    assert all(
        folder.is_relative_to(paths.ROOT / "build") for folder in written(profiles.profile("quick"))
    )
    assert profiles.profile("quick").store.shipped is None
    assert all(
        folder.is_relative_to(paths.ROOT / "build") for folder in written(profiles.profile("full"))
    )
    assert profiles.profile("full", publish=True).figures == paths.FIGURES
    with pytest.raises(ValueError, match="'fast'"):
        profiles.profile("fast")
