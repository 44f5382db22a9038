"""Which shapes of an SVG file are ink. Each case stands for what some kind of program writes."""

import io
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

from apn_lab.data import kanji
from apn_lab.inputs.ink.pen_files import LengthError, read

STROKES = [
    [(10, 30), (50, 28), (90, 30)],
    [(50, 10), (52, 50), (50, 90)],
    [(46, 34), (34, 60), (12, 80)],
]
ENDS = [[stroke[0], stroke[-1]] for stroke in STROKES]
PEN = 'fill="none" stroke="black"'


def data(points):
    return "M" + "L".join(f"{x} {y}" for x, y in points)


def paths(attributes=PEN, strokes=STROKES):
    return "".join(f'<path d="{data(stroke)}" {attributes}/>' for stroke in strokes)


def around(stroke):
    """The data of an outline of a stroke."""
    one_side = [(x - 2, y - 2) for x, y in stroke]
    other_side = [(x + 2, y + 2) for x, y in reversed(stroke)]
    return data(one_side + other_side) + "Z"


def outlines(attributes=""):
    return "".join(f'<path d="{around(stroke)}" {attributes}/>' for stroke in STROKES)


def svg(body, size='viewBox="0 0 100 100"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'


def ends(given):
    return np.array([stroke[[0, -1]] for stroke in read(given, "it")])


def segments():
    """A path for each piece of a stroke, whose width follows the pen's speed."""
    pieces = []
    for stroke in STROKES:
        pieces += pairwise(stroke)
    widths = (5, 1, 2, 1.5, 1, 3)
    return "".join(
        paths(f'{PEN} stroke-width="{width}"', [piece])
        for piece, width in zip(pieces, widths, strict=True)
    )


def chunks():
    """Polylines of a few points each, which share their ends."""
    pieces = []
    for start, end in ENDS:
        points = np.linspace(start, end, 8)
        pieces += [points[:4], points[3:7], points[6:]]
    return paths(strokes=pieces)


def drawn_twice():
    body = ""
    for stroke in STROKES:
        passes = [data(piece) + data(np.add(piece, (1.5, -1))) for piece in pairwise(stroke)]
        body += f'<path d="{"".join(passes)}" {PEN}/>'
    return body


INK = paths()
STRAY = 'd="M5 5L20 95"'
CROSS = '<path d="M0 50H100M50 0V100"/>'
CLIPPED = 'clip-path="url(#brush)"'
SAME = {
    "dashed guides": f'<g stroke="black" stroke-dasharray="1,1">{CROSS}</g>{INK}',
    "a faint grid": f'<rect width="100%" height="100%" {PEN}/><g stroke="pink">{CROSS}</g>{INK}',
    "a thin frame": f'<rect x="4" y="4" width="92" height="92" {PEN} stroke-width=".2"/>{INK}',
    "outlines under centre lines": outlines('fill="#ccc"') + INK,
    "stroke from keyframes": "<style>@keyframes ink {from {stroke: blue} to {stroke: black}}"
    ".pen {animation: ink 1s both}</style>"
    + outlines()
    + paths(f'class="pen" fill="none" stroke-dasharray="200 400" {CLIPPED}'),
    "stroke from a selector": "<style>svg path[clip-path] {stroke: #000; fill: none;"
    "stroke-dasharray: 1001} path[id] {fill: #ccc}</style>"
    + outlines('id="brush"')
    + paths(f'pathLength="1000" {CLIPPED}'),
    "a stroke that is clipped in two parts": paths(
        f"{PEN} {CLIPPED}", [*STROKES, [(-40, 34), *STROKES[2][1:]]]
    ),
    "shown by <set>": INK.replace(
        "/>", ' opacity="0"><set attributeName="opacity" to="1"/></path>'
    ),
    "an animation over its template": paths('fill="none" stroke="#ccc"') + INK,
    "classes": "<defs><style>.a,.b{fill:none}.a{stroke:#231f20}.b{stroke:red!important}"
    '.c{display:none}</style></defs><g class="c"><path class="a" d="M1 1L9 9"/></g>'
    + paths('class="b" style="stroke:none"'),
    "a path for each segment": segments(),
    "polylines in chunks": chunks(),
    "lines drawn twice": drawn_twice(),
    "transparent": f'<g opacity="0"><path {STRAY} {PEN} opacity="1"/></g>{INK}',
    "a transparent stroke": f'<path {STRAY} {PEN} style="stroke-opacity:0"/>{INK}',
    "a transparent colour": f'<path {STRAY} stroke="rgba(0,0,0,0)"/>{INK}',
    "no width": f'<path {STRAY} {PEN} stroke-width="0"/>{INK}',
    "hidden": f'<g visibility="hidden"><path {STRAY} {PEN}/></g>{INK}',
    "the colour of the paper": f'<path {STRAY} stroke="#fff"/>{INK}',
    "off the page": f'<path {STRAY} {PEN} transform="translate(200)"/>{INK}',
    "white on black": '<rect width="100" height="100"/>' + paths('fill="none" stroke="white"'),
    "white on nothing": paths('fill="none" stroke="currentColor" color="white"'),
    "no style": paths(""),
    "numbers and markers": f'{INK}<text stroke="red">1</text><circle cx="10" cy="30" r="2"/>',
    "a used symbol": f'<symbol id="a" viewBox="0 0 200 200"><g transform="scale(4)">{INK}</g>'
    '</symbol><g transform="translate(-5 0)"><use href="#a" x="5" width="50" height="50"/></g>',
} | {
    f"in a {tag}": f"<{tag}><path {STRAY} {PEN}/></{tag}>{INK}"
    for tag in ("symbol", "defs", "marker", "mask", "pattern", "clipPath")
}


@pytest.mark.parametrize("name", SAME)
def test_only_the_visible_centre_lines_are_read(name):
    np.testing.assert_allclose(ends(svg(SAME[name])), ENDS, atol=1e-6)


@pytest.mark.parametrize(("side", "pixels"), [("1em", 16), ("100%", 100), ("1in", 96)])
def test_a_page_may_be_sized_in_any_unit(side, pixels):
    given = svg(INK, f'width="{side}" height="{side}" viewBox="0 0 100 100"')
    np.testing.assert_allclose(ends(given), np.multiply(ENDS, pixels / 100), rtol=1e-5)


def test_transforms_apply_from_the_inside_out():
    y_up = paths(strokes=[[(x, 90 - y) for x, y in stroke] for stroke in STROKES])
    body = f'<g transform="scale(1, -1)"><g style="transform: translate(0, -90px)">{y_up}</g></g>'
    np.testing.assert_allclose(ends(svg(body)), ENDS, atol=1e-6)


@pytest.mark.parametrize("dot", ['<circle cx="70" cy="9" r="1.5"/>', f'<path d="M70 9h0" {PEN}/>'])
def test_a_dot_is_a_stroke_in_its_place(dot):
    np.testing.assert_allclose(ends(svg(dot + segments())), [2 * [(70, 9)], *ENDS], atol=1e-3)


def test_a_round_loop_is_a_stroke():
    assert len(read(svg(f'{INK}<circle cx="75" cy="70" r="15" {PEN}/>'), "it")) == 4


@pytest.mark.parametrize("text", ",;・")
def test_a_blot_is_a_dot(text):
    assert len(read(kanji.folder() / f"{ord(text):05x}.svg", "it")) == len(kanji.find(text).strokes)


@pytest.mark.parametrize("text", "防院除郵")
def test_whole_strokes_that_touch_stay_apart(text):
    strokes = read(kanji.folder() / f"{ord(text):05x}.svg", "it")
    assert any(np.allclose(before[-1], after[0]) for before, after in pairwise(strokes))
    assert len(strokes) == len(kanji.find(text).strokes)


@pytest.mark.parametrize("look", ["bare", "axes", "grid and markers"])
def test_a_plot_gives_its_lines(look):
    figure = Figure()
    axes = figure.subplots()
    for stroke in STROKES:
        axes.plot(*np.transpose(stroke), marker="o" if look == "grid and markers" else "")
    axes.set(aspect="equal", title="a character")
    axes.invert_yaxis()
    axes.grid(look == "grid and markers")
    axes.axis(look != "bare")
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    found = ends(file.getvalue())
    scale = np.ptp(ENDS, axis=(0, 1)) / np.ptp(found, axis=(0, 1))
    np.testing.assert_allclose((found - found[0, 0]) * scale + ENDS[0][0], ENDS, atol=1e-3)


def copies_of_copies(levels):
    groups = [f'<g id="g{n + 1}">' + 9 * f'<use href="#g{n}"/>' + "</g>" for n in range(levels)]
    return f'<defs><path id="g0" {STRAY} {PEN}/>{"".join(groups)}</defs><use href="#g{levels}"/>'


GLYPH = f'<path d="M1 1h3v3h-3zM96 96h3v3h-3z{around(STROKES[0])}"/>'
REFUSED = {
    "outlines": (outlines(), "filled outlines"),
    "stroked outlines": (outlines('stroke="red"'), "filled outlines"),
    "hollow outlines": (outlines(PEN), "filled outlines"),
    "outlines in a frame": (f'<rect width="99" height="99" {PEN}/>{outlines()}', "filled outlines"),
    "a glyph on a grid": (f'<g stroke="#ccc">{CROSS}</g>{GLYPH}', "filled outlines"),
    "one stroke as an outline": (
        f'{paths(strokes=STROKES[:2])}<path d="{around(STROKES[2])}"/>',
        "unclear",
    ),
    "one faint line": (f'<path d="M0 95H100" stroke="#ccc"/>{INK}', "a guide or a stroke"),
    "a box in ink": (f'<path d="M7 7H93V93H7Z" {PEN}/>{INK}', "a guide or a stroke"),
    "partly clipped": (f"<path {STRAY} {PEN} {CLIPPED}/>{INK}", "unclear"),
    "guides alone": (f'<g stroke="black" stroke-dasharray="2">{CROSS}</g>', "no stroke"),
    "text alone": ("<text>林</text>", "no stroke"),
    "an origin": (f'<g transform="rotate(9)" transform-origin="center">{INK}</g>', "origin"),
    "deep": (2000 * "<g>" + INK + 2000 * "</g>", "nested over 100 deep"),
    "a loop": (f'<g id="a">{INK}<use href="#a"/></g>', "in a loop"),
    "a loop that branches": ('<g id="a"><use href="#a"/><use href="#a"/></g>', "in a loop"),
    "copies of copies": (copies_of_copies(12), "at most 64 strokes"),
    "countless subpaths": (f'<path d="{20_000 * "M0 0h1"}L" {PEN}/>', "at most 64 strokes"),
    "overflow": (f'<path d="M0 0L1e999 1" {PEN}/>', "cannot be read"),
    "a broken path": (f'<path d="L1" {PEN}/>', "cannot be read"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_drawing_without_clear_centre_lines_is_refused(name):
    body, cause = REFUSED[name]
    with pytest.raises(ValueError, match=cause):
        read(svg(body), "it")


def test_the_data_of_outlines_is_refused_too():
    with pytest.raises(ValueError, match="filled outlines"):
        read([around(stroke) for stroke in STROKES], "it")


def test_the_limit_counts_strokes_and_not_their_pieces():
    def zigzag(y):
        return list(pairwise((x, y + x % 2) for x in range(20)))

    rows = [paths(strokes=zigzag(y)) for y in range(65)]
    assert len(read(svg("".join(rows[:64])), "it")) == 64
    with pytest.raises(LengthError, match="at most 64 strokes"):
        read(svg("".join(rows)), "it")
