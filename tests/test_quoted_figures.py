"""The figures in the README and the manual are those of the records. The wording is free."""

import json
import re

import pandas as pd

from apn_lab.cli import commands, retrain_tables
from apn_lab.studies import catalogue
from apn_lab.studies.thesis import search
from apn_lab.sweep.estimate import usual_seconds
from apn_lab.system import paths


def table(name, index=None):
    return pd.read_csv(paths.RESULTS / "tables" / f"{name}.csv", index_col=index)


def record(name):
    return json.loads((paths.RESULTS / f"{name}.json").read_bytes())


def passages(page):
    """The numbers in each paragraph and in each table row of a page."""
    text = (paths.ROOT / page).read_text("utf-8")
    blocks = re.split(r"\n\n|\n(?=\|)", text)
    return [re.findall(r"\d+(?:\.\d+)?", block.replace(",", "")) for block in blocks]


def quotes(page, *figures, decimals=0):
    """Whether one passage of the page has all these figures, in this order."""
    wanted = [f"{figure:.{decimals}f}" for figure in figures]
    for numbers in passages(page):
        remaining = iter(numbers)  # each search goes on from where the last one ended
        if all(figure in remaining for figure in wanted):
            return True
    return False


def test_a_figure_that_is_wrong_or_out_of_order_is_not_quoted(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("It has 1,200 and 3.5.\n\n| a | 7.0 |\n| b | 8.0 |")
    assert quotes(page, 1200) and quotes(page, 3.5, decimals=1) and quotes(page, 8, decimals=1)
    assert not quotes(page, 3) and not quotes(page, 200) and not quotes(page, 7, 8, decimals=1)


def test_how_far_the_original_recipe_is_from_the_thesis():
    cells = table("cells")
    attention = cells[cells.table == 6.1]
    top = cells[cells.table == 6.2]
    assert quotes("README.md", attention.published_mean.max(), top.published_mean.max())
    gaps = top["mean"] - top.published_mean
    assert quotes("README.md", gaps.min(), gaps.max())

    matches = cells[cells.verdict == "reproduced"]
    collapsed = [attention.collapsed.sum(), attention.n.sum()]
    assert quotes("README.md", len(matches), len(cells), *collapsed)
    for _, some in matches.groupby(matches.constraints == "none"):
        assert quotes("README.md", len(some), some.collapsed.sum(), some.n.sum())


def test_what_the_leader_of_the_search_falls_short_in():
    store = commands.profile().store
    records = {run.config: store.record(run) for run in search.wider_runs(search.LEADER)}
    cells = table("cells")
    top = cells[cells.table == 6.2]
    unconstrained = [record for config, record in records.items() if config.constraints == "none"]
    ours = pd.DataFrame(record["scores"] for record in unconstrained).top_mlp
    gaps = [mean - top.published_mean.mean() for mean in (ours.mean(), top["mean"].mean())]
    assert quotes("docs/original.md", *gaps, decimals=1)

    collapsed = sum(bool(record["collapsed"]) for record in records.values())
    scaled = min(record["scores"]["scaled_attention_mlp"] for record in records.values())
    assert quotes("docs/original.md", len(records), collapsed, int(scaled))


def test_the_controls_of_the_probe():
    rows = table("table_6_1", ["dim", "layers", "constraints"])
    shipped = rows.loc[32, "40x28", "none"]
    assert quotes("README.md", *shipped[["mean", "untrained_mean", "pixels_mean"]], decimals=1)
    assert (rows["mean"] < rows.untrained_mean).all()


def test_the_grammars_beside_their_controls():
    for scores in (table("pen", "parser").tomoe_groups_f1, table("sentences", "parser").f1):
        seeds = scores.filter(regex="^grammar, seed")
        untrained = scores.filter(regex="^untrained").max()
        rule = scores.filter(regex="^rule").max()
        assert len(seeds) == 3
        assert quotes("README.md", seeds.mean(), untrained, rule, decimals=2)


def test_english_and_pictures_of_kanji():
    english = 100 * table("sentences", "parser").f1
    beside_rule = english[["mean of 3 seeds", "rule: punctuation first"]]
    assert quotes("docs/treebanks.md", *beside_rule, decimals=1)
    written = table("kanji", ["style", "parser"]).groups_f1["handwritten"]
    shipped = written.filter(like="shipped").item()
    rule = written.filter(like="least area").item()
    assert quotes("docs/grammar.md", shipped, rule, decimals=2)


def test_what_fit_scores_in_each_language():
    for language, entry in record("languages").items():
        scored = entry["runs"] | entry.get("controls", {})
        row = [scores["f1"] for scores in scored.values()]
        assert quotes("docs/treebanks.md", *row, decimals=1), language


def test_the_grammar_of_kanji():
    scores = table("kanji_grammar", "parser")
    seeds = scores.filter(like="grammar, seed", axis=0)
    assert len(seeds) == 3
    others = scores.filter(regex="untrained|least ink|with blots", axis=0)
    for row in [seeds.mean(), *others.to_numpy()]:
        assert quotes("docs/pictures.md", *row, decimals=2)
    assert quotes(
        "docs/pictures.md", *scores.filter(like="without", axis=0).max().dropna(), decimals=2
    )
    written = scores["written: components"]
    controls = [written["untrained grammar"], written.filter(like="rule").max()]
    assert quotes("README.md", seeds["written: components"].mean(), *controls, decimals=2)


def test_the_grammar_of_digits():
    decimals = {"bits a pixel": 2, "error in a hidden half": 3}
    left_out = "random pixels"
    scores = table("digit_grammar", "method")
    for measure, lines in scores[~scores.measure.str.contains(left_out)].groupby("measure"):
        seeds = lines.score.filter(like="seed")
        others = lines.score.drop(seeds.index)
        row = [seeds.mean(), *others]
        assert quotes("docs/pictures.md", *row, decimals=decimals.get(measure, 0)), measure


def test_the_trees_of_digits():
    kmeans = table("parse_trees_test", "measure").loc["Finds classes: k-means"]
    assert quotes("docs/trees.md", *kmeans[["mean", "untrained", "control_value"]], decimals=2)
    classes = table("tree_strokes_test", "model").classes
    beside_teacher = classes[["mean of the seeds", "its teacher: elastic matching"]]
    assert quotes("docs/trees.md", *beside_teacher, decimals=2)
    for name in ("parse_trees", "parse_trees_test"):
        assert set(table(name).seeds_that_meet_it.dropna()) == {3}


def test_the_cells_that_the_tuned_recipe_exceeds():
    higher = table("cells").tuned_verdict.str.endswith("higher")
    assert quotes("docs/recipe.md", higher.sum(), len(higher))


def test_how_well_pages_are_read():
    reading = record("reading")
    photos = "real photos of one digit"
    for pictures in (photos, "3 to 7 digits, plain", "3 to 7 digits that touch"):
        row = reading["rows"][pictures]
        scores = [row["right"], row["sure and wrong"], row["doubted"]]
        assert quotes("docs/your_images.md", *scores, decimals=1), pictures
    alone = reading["alone"][photos]
    scores = [alone["APN"], alone["untrained"], alone["pixels"]]
    assert quotes("docs/your_images.md", *scores, decimals=1)


def test_how_often_sentences_and_strokes_are_doubted():
    sentences = record("doubt_sentences")
    for name, row in (sentences["english"] | sentences["not_english"]).items():
        assert quotes("docs/text.md", row["doubted"], decimals=1), name
    for name, rows in sentences["own_grammars"].items():
        assert quotes("docs/text.md", *(row["doubted"] for row in rows.values()), decimals=1), name
    for name, row in record("doubt_strokes")["rows"].items():
        assert quotes("docs/strokes.md", row["n"], row["doubted"]), name


def test_the_hours_of_retraining():
    full = commands.profile()
    for seeds, dims in (("1", "32"), ("1", ""), ("", "")):
        chosen = (retrain_tables.chosen_seeds(seeds), retrain_tables.chosen_dims(dims))
        runs = retrain_tables.chosen_runs(full.original, *chosen)
        assert quotes("docs/records.md", sum(usual_seconds(runs)) / 3600, decimals=1)
    assert quotes("docs/records.md", sum(usual_seconds(catalogue.runs(full))) / 3600)
