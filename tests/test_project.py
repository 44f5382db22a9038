"""The environment scripts, the docs, and the copies that must agree with their sources."""

import json
import re
import runpy
import shutil
import sys
import tomllib

import pandas as pd
import pytest
from helpers import finish
from PIL import Image

from apn_lab.data.digits import Data
from apn_lab.extras.digit_trees import tables as tree_tables
from apn_lab.measure.verdicts import Finding
from apn_lab.runs import profiles
from apn_lab.studies import catalogue
from apn_lab.studies.thesis import claims, readings, tables
from apn_lab.studies.thesis.runs import Plan
from apn_lab.system import paths

FULL = Plan.of(profiles.profile("full"))
DOCS = sorted((paths.ROOT / "docs").glob("*.md"))
PAGES = [paths.ROOT / "README.md", paths.ROOT / "CHANGELOG.md", *DOCS]
launcher = runpy.run_path(str(paths.ROOT / "scripts" / "run.py"))


def text(name):
    return (paths.ROOT / name).read_text(encoding="utf-8")


def table(name, index=None):
    return pd.read_csv(paths.RESULTS / "tables" / f"{name}.csv", index_col=index)


def measured(name):
    return json.loads(text(f"results/{name}.json"))


def unquoted(page, *phrases):
    """Those of `phrases` that `page` lacks, wherever its lines break."""
    return [phrase for phrase in phrases if phrase not in " ".join(text(page).split())]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_conda_gets_what_pip_gets():
    renamed = {"pytorch": "torch", "matplotlib-base": "matplotlib"}
    listed = re.findall(r"- (\S+)>=(\S+)", text("environment.yml"))
    assert {renamed.get(name, name): least for name, least in listed} == launcher["requirements"](
        ["test"]
    )


def test_every_requirement_is_pinned():
    pinned = {line.partition("==")[0].lower() for line in text("constraints.txt").splitlines()}
    assert set(launcher["requirements"](["dev"])) <= pinned


def test_an_active_environment_is_used_only_if_it_fits():
    assert launcher["unmet"]({"torch": "2.9", "numpy": "99", "absent": "1"}) == ["absent", "numpy"]
    command = [
        sys.executable,
        paths.ROOT / "scripts" / "run.py",
        "test",
        "-c",
        "import sys; print(sys.prefix)",
    ]
    assert finish(command) == (0, f"{sys.prefix}\n")


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_help_lists_every_target_and_passes_settings_on():
    targets = re.search(r"\.PHONY: (.*)", text("Makefile"))[1].split()
    assert (
        re.findall(r"^make (\S+)", finish(["make", "-s", "help"], cwd=paths.ROOT)[1], re.M)
        == targets
    )
    status, output = finish(
        ["make", "grid", "WORKERS=none", f"PYTHON={sys.executable}"], cwd=paths.ROOT
    )
    assert status != 0 and "Error: WORKERS (APN_WORKERS) must be a whole number" in output


@pytest.mark.parametrize("number", tables.SCORES)
def test_the_committed_tables_are_those_of_the_records(number):
    computed = tables.both_recipes(FULL, number)
    committed = pd.read_csv(paths.RESULTS / "tables" / f"table_{number.replace('.', '_')}.csv")
    pd.testing.assert_frame_equal(committed, computed, check_dtype=False, rtol=1e-4)


def test_every_shipped_record_belongs_to_a_planned_run():
    assert {path.stem for path in (paths.RESULTS / "runs").glob("*.json")} == {
        run.key for run in catalogue.runs(FULL)
    }


@pytest.mark.parametrize("prefix", ["", "tuned_"])
def test_the_committed_verdicts_are_those_of_the_records(prefix):
    full = FULL if prefix else FULL.original
    findings = claims.on_the_grid(tables.scores(full)) | claims.on_the_experiments(
        tables.experiment_scores(full)
    )
    committed = pd.read_csv(paths.RESULTS / "tables" / "claims.csv").set_index("claim")
    assert {
        claim: Finding(*committed.loc[claim, [prefix + "measured", prefix + "verdict"]])
        for claim in findings
    } == findings
    cells = pd.read_csv(paths.RESULTS / "tables" / "cells.csv")
    assert list(cells[prefix + "verdict"]) == list(claims.cells(tables.scores(full)).verdict)


def test_the_second_recipe_is_the_reading_that_agrees_with_most_observations():
    assert tuple(table("agreement").loc[0, ["reading", "probe"]]) == (readings.BEST, "dropout")


def test_a_wheel_gets_every_package():
    listed = tomllib.loads(text("pyproject.toml"))["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(paths.ROOT).parts)
        for path in paths.ROOT.glob("apn_*/**/__init__.py")
    }
    assert found <= set(listed)


def test_the_committed_tree_table_is_that_of_the_records():
    computed = tree_tables.main_table(FULL.store).set_index("measure").select_dtypes("number")
    committed = pd.read_csv(paths.RESULTS / "tables" / "parse_trees.csv", index_col="measure")[
        computed.columns
    ]
    pd.testing.assert_frame_equal(committed, computed.astype(float), check_dtype=False, rtol=1e-4)


def test_a_seed_that_misses_a_target_is_counted_as_a_miss():
    objects = next(
        measure for measure in tree_tables.measures() if measure.name.startswith("Finds objects")
    )
    assert (
        objects.is_met(0.91, 0.8)
        and not objects.is_met(0.89, 0.8)
        and not objects.is_met(0.91, 0.95)
    )
    faithful = next(
        measure for measure in tree_tables.measures() if measure.score == "faithful_mse"
    )
    assert faithful.is_met(0.01, 0.067) and not faithful.is_met(0.03, 0.067)


def test_the_readme_and_the_docs_are_short():
    assert len(text("README.md").split()) <= 800
    assert sum(len(text(page).split()) for page in DOCS) <= 7000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


@pytest.mark.parametrize(
    "notebook", sorted(paths.NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem
)
def test_no_notebook_has_an_output_widget_on_which_papermill_can_hang(notebook):
    assert not re.findall(r"\binteract\w*\(|@[\w.]*interact|\bOutput\(", text(notebook))


def test_the_readme_links_every_notebook_and_page():
    files = [*DOCS, *(paths.ROOT / "notebooks").glob("*.ipynb")]
    assert not unquoted("README.md", *(f"({file.parent.name}/{file.name})" for file in files))


def test_the_pages_that_code_and_notebooks_name_exist():
    patterns = ("Makefile", "apn_*/**/*.py", "benchmarks/*.py", "scripts/*.py", "notebooks/*.ipynb")
    for file in (file for pattern in patterns for file in paths.ROOT.glob(pattern)):
        for name, anchor in re.findall(r"(docs/\w+\.md)#?([\w-]*)", text(file)):
            assert paths.ROOT / name in DOCS and (not anchor or anchor in anchors(name)), (
                f"{file}: {name}#{anchor}"
            )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in text(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    digits, _ = Data(40, 32).load()
    Image.fromarray(255 - digits.pixels[0, 0].numpy()).resize((112, 112)).save("photo.jpg")
    rows = pd.DataFrame(digits.pixels.flatten(1).numpy()).add_prefix("pixel")
    rows.assign(label=digits.labels.numpy()).to_csv("digits.csv")
    code = "".join(re.findall(r"```python\n(.*?)```", text(page), re.S))
    exec(code, {})


def test_the_readme_says_how_far_the_original_recipe_is_from_the_thesis():
    cells = table("cells")
    attention, top = cells[cells.table == 6.1], cells[cells.table == 6.2]
    gaps = top["mean"] - top.published_mean
    assert not unquoted(
        "README.md",
        f"reads up to {attention.published_mean.max():.0f}% of MNIST digits",
        f"at most {top.published_mean.max():.0f}% from its top nodes",
        f"matches {(cells.verdict == 'reproduced').sum()} of the [{len(cells)} published scores]",
        f"score {gaps.min():.0f} to {gaps.max():.0f} points too high",
    )


def test_the_readme_quotes_the_controls():
    probe = table("headline", ["recipe", "features"])["MLP probe"]["original"]
    assert not unquoted(
        "README.md",
        f"{probe['attention, trained']:.1f}% of digits from our trained network's attention",
        f"{probe['attention, untrained']:.1f}% from the same network untrained",
        f"{probe['raw pixels']:.1f}% from raw pixels",
    )


def test_the_readme_quotes_the_grammars_tables():
    for scores in table("pen", "parser").tomoe_groups_f1, table("sentences", "parser").f1:
        grammar, untrained, rules = (
            scores.filter(regex=f"^{kind}") for kind in ("grammar, seed", "untrained", "rule")
        )
        assert len(grammar) == 3
        assert not unquoted(
            "README.md", f"| {grammar.mean():.2f} | {untrained.max():.2f} | {rules.max():.2f} |"
        )


def test_the_page_of_the_grammar_quotes_its_tables():
    english, pictures = (
        100 * table("sentences", "parser").f1,
        table("kanji", ["style", "parser"]).groups_f1,
    )
    shipped, rule = (
        pictures["handwritten"].filter(like=name).item() for name in ("shipped", "least area")
    )
    assert not unquoted(
        "docs/grammar.md",
        f"falls from {english['grammar, seed 0']:.1f} to {english['seed 0 without the lean']:.1f}",
        f"F1 is {shipped:.2f}, against {rule:.2f} for a rule",
    )


def test_the_page_of_trees_quotes_its_tables():
    kmeans = table("parse_trees_test", "measure").loc["Finds classes: k-means"]
    classes = table("tree_strokes_test", "model").classes
    assert not unquoted(
        "docs/trees.md",
        f"{kmeans['mean']:.2f}% of digits, against {kmeans.untrained:.2f}% untrained",
        f"{kmeans.control_value:.2f}% on pixels",
        f"{classes['mean of the seeds']:.2f}% of test digits",
        f"the rule scores {classes['its teacher: elastic matching']:.2f}%",
    )
    assert all(
        set(table(name).seeds_that_meet_it.dropna()) == {3}
        for name in ("parse_trees", "parse_trees_test")
    )


def test_the_page_of_recipes_quotes_the_verdicts():
    higher = table("cells").tuned_verdict.str.endswith("higher")
    assert not unquoted(
        "docs/recipe.md", f"too high to match {higher.sum()} of the [{len(higher)} published"
    )


def test_the_page_of_images_quotes_the_benchmark_of_reading():
    record, photos = measured("reading"), "real photos of one digit"
    shown = re.findall(
        r"^\| (.+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", text("docs/your_images.md"), re.M
    )
    assert shown
    for pictures, *scores in shown:
        assert scores == [
            f"{record['rows'][pictures][name]:.1f}"
            for name in ("right", "sure and wrong", "doubted")
        ]
    alone = "names {APN:.1f}%, an untrained tree {untrained:.1f}% and raw pixels {pixels:.1f}%"
    assert not unquoted(
        "docs/your_images.md",
        alone.format(**record["alone"][photos]),
        f"The {record['rows'][photos]['n']} photos",
    )


def test_the_page_of_speed_quotes_the_benchmarks():
    bench, grammar = measured("bench"), measured("grammar_speed")
    ours, plain, theirs = (row["rate"] for row in grammar["training"][:3])
    row = "| {size} | {images:,} | {plain[seconds]:.0f} | {ours[seconds]:.0f} |"
    assert not unquoted(
        "docs/speed.md",
        bench["device"],
        *(row.format(**one) for one in bench["rows"]),
        f"{ours:.0f} sentences a second, a plain chart in log space {plain:.0f}, and torch-struct {theirs:.1f}",
        f"25 words takes {grammar['parsing_ms']['25 words']:.0f} ms",
        f"100 digits in {measured('reading_speed')['later']:.1f} s",
        f"redraw takes {measured('redraw')['original']['median_ms']:.0f} ms",
    )
