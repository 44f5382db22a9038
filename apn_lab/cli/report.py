"""The replication article and the executed notebooks as HTML that needs no network and no kernel."""

import base64
import html
import io
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import mistune
import nbformat
import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbconvert import HTMLExporter

from apn_lab.cli.notebooks import sources
from apn_lab.runs.profiles import Profile
from apn_lab.show.tables import GAP
from apn_lab.system import paths
from apn_lab.system.files import write_atomically

TEMPLATES = paths.ROOT / "report"
WIDGET = "application/vnd.jupyter.widget-view+json"
markdown = mistune.create_markdown(escape=False)


def formulas_as_pictures(text: str) -> str:
    """Markdown with each formula drawn as an SVG, since MathJax would come from the network."""

    def draw(match: re.Match[str]) -> str:
        content = io.BytesIO()
        depth = math_to_image(f"${match[2]}$", content, FontProperties(size=12, math_fontfamily="cm"), format="svg")
        style = "display:block;margin:1em auto" if match[1] == "$$" else f"vertical-align:-{depth}pt;margin:0"
        source = base64.b64encode(content.getvalue()).decode()
        return f'<img alt="{html.escape(match[2])}" style="{style}" src="data:image/svg+xml;base64,{source}">'

    return re.sub(r"(\$\$?)([^$\n]+)\1", draw, text)


def relinked(text: str) -> str:
    """Markdown whose links lead to the report's own pages. One to any other file of the repository becomes text."""

    def link(match: re.Match[str]) -> str:
        words, target = match.groups()
        if target.endswith(".ipynb"):
            return f"[{words}]({Path(target).stem}.html)"
        if "figures/" in target:
            return f"[{words}](figures/{Path(target).name})"
        return f"{words} (`{target.removeprefix('../')}` in the repository)"

    return re.sub(r"\[([^\]]+)\]\((?!https?:|#)([^)]+)\)", link, text)


def notebook_page(path: Path) -> str:
    """An executed notebook without its set-up cell, its scripts and its live widgets."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.pop("widgets", None)
    notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith("# Set-up.")]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = formulas_as_pictures(relinked(cell.source))
        for output in cell.get("outputs", []):
            if WIDGET in output.get("data", {}):
                output.data = {"text/html": "<em>This widget needs a kernel: <code>make lab</code> opens it.</em>"}
    exporter = HTMLExporter(template_name="lab", raw_template=(TEMPLATES / "notebook.html").read_text("utf-8"))
    return exporter.from_notebook_node(notebook, {"metadata": {"name": path.stem}})[0]


def table_readers(folder: Path) -> dict[str, Callable]:
    """What the article's template may ask of the tables. It has no other source of numbers."""

    def rows(name: str, /, **where: object) -> pd.DataFrame:
        table = pd.read_csv(folder / f"{name}.csv", dtype={"table": str, "section": str})
        for column, wanted in where.items():
            table = table[table[column] == wanted]
        return table

    def number(value: float, style: str = ".1f") -> str:
        return "[not yet run]" if pd.isna(value) else format(value, style)

    def shown(name: str, without: Sequence[str] = ()) -> str:
        """A table as people read it. Its lines that have no run yet are counted beneath it."""
        text = (folder / f"{name}.md").read_text("utf-8").splitlines()
        cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text if line.startswith("|")]
        table = pd.DataFrame(cells[2:], columns=cells[0]).drop(columns=list(without))
        gaps = (table == GAP).any(axis=1)
        lines = table[~gaps].to_html(index=False, border=0, justify="left") if not gaps.all() else ""
        note = f"<p><em>{gaps.sum()} of this table's {len(table)} lines are {GAP}.</em></p>" if gaps.any() else ""
        return f'<div class="table {name}">{lines}{note}</div>'

    return {"rows": rows, "number": number, "shown": shown}


def write_report(profile: Profile, executed: Path, folder: Path) -> Path:
    """Write the article, the notebooks in `executed` and the figures into `folder`. Returns the first page."""
    notebooks = [executed / path.name for path in sources()]
    pages = {f"{path.stem}.html": notebook_page(path) for path in notebooks}
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), undefined=jinja2.StrictUndefined)
    article = templates.get_template("article.md").render(
        notebooks=[path.stem for path in notebooks], **table_readers(profile.tables)
    )
    pages["index.html"] = templates.get_template("article.html").render(body=markdown(article))
    shutil.copytree(profile.figures, folder / "figures", dirs_exist_ok=True)
    for name, page in pages.items():
        write_atomically(folder / name, page)
    return folder / "index.html"
