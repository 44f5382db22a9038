"""Sphinx's settings for the book, which must need no network. `make report` gathers its pages."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "Attentional Parsing Networks"
extensions = ["myst_nb"]
exclude_patterns = ["to_run"]
suppress_warnings = ["myst.header"]  # an exercise's heading may skip a level

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_merge_streams = True
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide the code"
nb_render_markdown_format = "myst"  # which has tables

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_copy_source = html_show_copyright = html_use_index = False
html_math_renderer = (
    "mathml"  # which browsers draw themselves, where MathJax would come from the network
)


def formula(writer: HTML5Translator, node: nodes.Element) -> None:
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (formula, None), (formula, None))
