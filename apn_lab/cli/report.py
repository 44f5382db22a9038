"""The book: the article, the executed notebooks and the manual, laid out as in the repository for Sphinx to build."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jinja2
import nbformat
import pandas as pd

from apn_lab.cli.notebooks import sources
from apn_lab.cli.widget_screenshots import replace_widgets
from apn_lab.runs.profiles import Profile
from apn_lab.show.tables import GAP
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

SETTINGS = paths.ROOT / "report"
IN_BOOK = r"docs/|figures/|notebooks/|results/tables/\w+\.md"
LINK_OUT = re.compile(rf"\[([^\[\]]+)\]\(\.\./(?!{IN_BOOK})([^)#]+)[^)]*\)")


def article(tables: Path) -> str:
    """The article as Markdown. Its template has no source of numbers but these tables."""

    def rows(name: str, /, **where: object) -> pd.DataFrame:
        table = pd.read_csv(tables / f"{name}.csv", dtype={"table": str, "section": str})
        for column, wanted in where.items():
            table = table[table[column] == wanted]
        return table

    def number(value: float, style: str = ".1f") -> str:
        return f"[{GAP}]" if pd.isna(value) else format(value, style)

    def shown(name: str, without: Sequence[str] = ()) -> str:
        """A table as people read it. Its lines that have no run yet are counted beneath it."""
        text = re.sub(
            " ([±/]) ", "\xa0\\1\xa0", (tables / f"{name}.md").read_text("utf-8")
        )  # a score keeps to a line
        cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
        table = pd.DataFrame(cells[2:], columns=cells[0]).drop(columns=list(without))
        gaps = (table == GAP).any(axis=1)
        note = (
            f"\n\n*{gaps.sum()} of this table's {len(table)} lines are {GAP}.*"
            if gaps.any()
            else ""
        )
        return table[~gaps].to_markdown(index=False, disable_numparse=True) + note

    template = jinja2.Template(
        (SETTINGS / "article.md").read_text("utf-8"), undefined=jinja2.StrictUndefined
    )
    return template.render(rows=rows, number=number, shown=shown)


def unlinked(markdown: str) -> str:
    return LINK_OUT.sub(r"\1 (`\2` in the repository)", markdown)


def lesson(path: Path) -> nbformat.NotebookNode:
    """An executed notebook without the cells that set it up, and with a link to the one that a reader runs."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.source.startswith("# Set-up.") or "injected-parameters" in cell.metadata.get(
            "tags", []
        ):
            cell.metadata.tags = ["remove-cell"]
        elif cell.metadata.get("jupyter", {}).get("source_hidden"):
            cell.metadata.tags = ["hide-input"]
        elif cell.cell_type == "markdown":
            cell.source = unlinked(cell.source)
    links = f"{{download}}`Download this notebook <../to_run/{path.name}>`"
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        colab = f"https://colab.research.google.com/github/{repository}/blob/{os.environ['GITHUB_SHA']}/notebooks"
        links += f", or [open it on Colab]({colab}/{path.name})"
    notebook.cells[0].source += f"\n\n{links}. [Installing](../docs/install.md) says how to run it."
    return notebook


def write_report(profile: Profile, executed: Path, folder: Path) -> Path:
    """Build the book in `folder`, from the notebooks in `executed`. Returns its first page."""
    lessons = {path.name: lesson(executed / path.name) for path in sources()}
    replace_widgets(list(lessons.values()))
    pages = {f"notebooks/{name}": nbformat.writes(notebook) for name, notebook in lessons.items()}
    pages |= {f"to_run/{path.name}": path.read_text("utf-8") for path in sources()}
    pages |= {
        f"docs/{path.name}": unlinked(path.read_text("utf-8"))
        for path in paths.ROOT.glob("docs/*.md")
    }
    for name in set(re.findall(r"\.\./results/tables/(\w+)\.md", "".join(pages.values()))):
        table = (profile.tables / f"{name}.md").read_text("utf-8")
        pages[f"results/tables/{name}.md"] = (
            f"---\norphan: true\n---\n# The table `{name}`\n\n{table}"
        )
    with tempfile.TemporaryDirectory() as source:
        shutil.copytree(profile.figures, Path(source, "figures"))
        for name, text in (pages | {"index.md": article(profile.tables)}).items():
            write_atomically(Path(source, name), text)
        options = [
            "--quiet",
            "--fail-on-warning",
            f"--conf-dir={SETTINGS}",
            f"--doctree-dir={source}/.doctrees",
        ]
        if subprocess.call([sys.executable, "-m", "sphinx", *options, source, folder]):
            raise ValueError(f"the book in {folder} has the faults listed above")
    return folder / "index.html"
