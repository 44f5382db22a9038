import re
import shutil

import nbformat
import pandas as pd
import pytest
from browser import chromium_page

from apn_lab.cli import report
from apn_lab.runs import profiles
from apn_lab.system import paths


@pytest.fixture
def build(tmp_path):
    """Builds the report from a copy of the committed tables, and the notebooks' text."""
    profile = profiles.Profile(
        "test", None, shutil.copytree(paths.RESULTS / "tables", tmp_path / "tables"), paths.FIGURES
    )
    return lambda: report.write_report(profile, paths.NOTEBOOKS, tmp_path / "report")


def test_the_report_is_whole_and_takes_its_numbers_from_the_tables(build, tmp_path):
    table = pd.read_csv(tmp_path / "tables" / "cells.csv", dtype={"table": str})
    table.assign(tuned_mean=12.34).to_csv(tmp_path / "tables" / "cells.csv", index=False)
    index = build()
    assert "12.3" in index.read_text(encoding="utf-8")
    pages = list(index.parent.glob("*.html"))
    assert len(pages) == 1 + len(list(paths.NOTEBOOKS.glob("*.ipynb")))
    for page in pages:
        text = page.read_text(encoding="utf-8")
        assert "<script" not in text and "<link" not in text and "$$" not in text
        targets = re.findall(r'(?:src="|href="(?!https?:))(?!data:|#)([^"]+)"', text)
        assert [target for target in targets if not (index.parent / target).exists()] == []


def test_a_live_widget_gives_way_to_a_note(tmp_path):
    output = nbformat.v4.new_output("display_data", {report.WIDGET: {"model_id": "a"}, "text/plain": "VBox(children="})
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("view", outputs=[output])]), tmp_path / "n"
    )
    page = report.notebook_page(tmp_path / "n")
    assert "needs a kernel" in page and "VBox" not in page


@pytest.mark.slow
def test_a_browser_shows_every_picture_without_a_network(build):
    with chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.context.set_offline(True)
        page.goto(build().as_uri())
        for _ in ("the article", "a notebook with formulas"):
            widths = page.locator("img").evaluate_all("pictures => pictures.map(picture => picture.naturalWidth)")
            assert widths and all(widths)
            page.locator("a[href='02_training.html'], nav a").first.click()
            page.wait_for_load_state()
    assert all(url.startswith(("file:", "data:")) for url in requests)
