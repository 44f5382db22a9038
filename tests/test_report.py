"""The book.

The slow tests read the one in APN_BOOK, else one built here from the notebooks' text and two
widgets.
"""

import base64
import io
import os
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pandas as pd
import pytest
from browser import chromium_page
from PIL import Image

from apn_lab.cli import notebooks, report, widget_screenshots
from apn_lab.runs import profiles
from apn_lab.system import paths

LESSONS = notebooks.sources()
RED_SQUARE = """
import io, ipywidgets, PIL.Image
content = io.BytesIO()
PIL.Image.new("RGB", (90, 90), "red").save(content, "PNG")
ipywidgets.VBox([ipywidgets.IntSlider(3), ipywidgets.Image(value=content.getvalue(), width=90)])
"""


def test_the_article_takes_its_numbers_from_the_tables(tmp_path):
    tables = shutil.copytree(paths.RESULTS / "tables", tmp_path / "tables")
    before = report.article(tables)
    for name, column in ("cells", "tuned_mean"), ("pen", "test_groups_f1"):
        table = pd.read_csv(tables / f"{name}.csv", dtype={"table": str})
        table.assign(**{column: 123.41}).to_csv(tables / f"{name}.csv", index=False)
    after = report.article(tables)
    assert "123.4" not in before and "123.4 to 123.4" in after and "123.41" in after
    assert "[not yet run]" not in before and not re.search(r"\bnan\b", before)


def test_a_link_out_of_the_book_becomes_a_path():
    text = (
        "[a](../docs/trees.md), ![b](../figures/digits.png), [c](02_training.ipynb), "
        "[d](../apn_core/model.py#L3)"
    )
    assert report.unlinked(text) == text.replace(
        "[d](../apn_core/model.py#L3)", "d (`apn_core/model.py` in the repository)"
    )


def test_on_github_a_lesson_links_to_colab(monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    monkeypatch.setenv("GITHUB_SHA", "abc")
    assert (
        f"/github/owner/name/blob/abc/notebooks/{LESSONS[0].name})"
        in report.lesson(LESSONS[0]).cells[0].source
    )


def test_without_a_browser_a_widget_gives_way_to_a_note(monkeypatch, capsys):
    monkeypatch.delenv("CHROMIUM", raising=False)
    monkeypatch.setattr(widget_screenshots, "BROWSERS", ())
    output = nbformat.v4.new_output(
        "display_data", {widget_screenshots.VIEW: {"model_id": "a"}, "text/plain": "VBox(children="}
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("view", outputs=[output])])
    with pytest.raises(ValueError, match="did not save the state"):
        widget_screenshots.replace_widgets([notebook])
    notebook.metadata.widgets = {widget_screenshots.STATE: {"state": {"a": {}}}}
    widget_screenshots.replace_widgets([notebook])
    assert (
        output.data == {"text/html": f"<em>{widget_screenshots.NO_STILL}</em>"}
        and "CHROMIUM" in capsys.readouterr().out
    )


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    if "APN_BOOK" in os.environ:
        return Path(os.environ["APN_BOOK"]).resolve()
    folder = tmp_path_factory.mktemp("book")
    first = nbformat.read(LESSONS[0], 4)
    first.cells = [cell for cell in first.cells if cell.cell_type == "markdown"]
    first.cells += [nbformat.v4.new_code_cell(RED_SQUARE) for _ in range(2)]
    executed = shutil.copytree(paths.NOTEBOOKS, folder / "executed")
    nbformat.write(first, executed / LESSONS[0].name)
    notebooks.execute(executed / LESSONS[0].name, executed / LESSONS[0].name, {})
    profile = profiles.Profile("test", None, paths.RESULTS / "tables", paths.FIGURES)
    return report.write_report(profile, executed, folder / "report").parent


class Page(HTMLParser):
    """The anchors of a page, the addresses that it links to, and those that it loads."""

    def __init__(self, path):
        super().__init__()
        self.anchors, self.links, self.loads = {""}, [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.anchors.add(attributes.get("id"))
        address = attributes.get("href") or attributes.get("src")
        if address:
            (self.links if tag == "a" else self.loads).append(address)


@pytest.mark.slow
def test_no_link_is_broken_and_nothing_comes_from_outside(book):
    pages = {path: Page(path) for path in book.rglob("*.html") if "_static" not in path.parts}
    assert {
        book / "index.html",
        *(book / "notebooks" / f"{path.stem}.html" for path in LESSONS),
    } <= set(pages)
    for path, page in pages.items():
        assert [it for it in page.loads if urlsplit(it).netloc or it.startswith("/")] == [], path
        for address in (it for it in map(urlsplit, page.links + page.loads) if not it.scheme):
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file() and target.is_relative_to(book), (path, address)
            assert target not in pages or unquote(address.fragment) in pages[target].anchors, (
                path,
                address,
            )


@pytest.mark.slow
def test_every_widget_is_a_picture(book):
    text = "".join(path.read_text(encoding="utf-8") for path in book.glob("notebooks/*.html"))
    found = re.findall(r'class="still"><div><img [^>]*base64,([^"]+)"', text)
    assert (
        len(found) >= 2 and widget_screenshots.NO_STILL not in text and "jupyter.widget" not in text
    )
    for picture in (np.array(Image.open(io.BytesIO(base64.b64decode(it)))) for it in found):
        assert min(picture.shape[:2]) > 40 and picture.min() < 100
        if "APN_BOOK" not in os.environ:
            assert (picture == (255, 0, 0)).all(axis=2).sum() == pytest.approx(
                (90 * widget_screenshots.SCALE) ** 2, rel=0.05
            )


@pytest.mark.slow
def test_a_browser_reads_and_searches_the_book_offline_at_a_desktops_and_a_phones_width(book):
    with chromium_page() as page:
        requests, errors, formulas = [], [], 0
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.context.set_offline(True)
        for path in [
            book / "index.html",
            *book.glob("notebooks/*.html"),
            *book.glob("docs/*.html"),
        ]:
            page.goto(path.as_uri())
            for width in (1280, 375):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            assert all(page.locator("img").evaluate_all("all => all.map(it => it.naturalWidth)")), (
                path
            )
            text = page.locator("article").inner_text()
            assert "$$" not in text and "# Set-up." not in text and "```" not in text, path
            formulas += page.locator("math[display=block]").count()
        assert formulas and not errors

        for path in LESSONS:
            page.goto((book / "notebooks" / f"{path.stem}.html").as_uri())
            solutions = page.locator("article details:has(> summary:text-is('Solution'))")
            assert solutions.count() == path.read_text(encoding="utf-8").count(
                "<summary>Solution"
            ), path
            for solution in solutions.all():
                assert not solution.locator("pre").first.is_visible()
                solution.locator("summary").dispatch_event("click")
                assert solution.locator("pre").first.is_visible()

        page.locator(".nav-overlay-icon").click()  # the phone's menu
        page.get_by_placeholder("Search").fill("stroke grammar")
        page.keyboard.press("Enter")
        page.locator("ul.search a[href*='11_pen.html']").first.click()
        page.wait_for_url(re.compile("notebooks/11_pen.html"))
    assert [url for url in requests if not url.startswith((book.as_uri(), "data:"))] == []
