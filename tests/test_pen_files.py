"""Pen strokes as devices, data sets and drawing programs write them."""

import numpy as np
import pytest
import torch

from apn_lab.data import kanji
from apn_lab.inputs.ink.kinds import is_picture
from apn_lab.inputs.ink.pen_files import read

STROKES = [[[10, 20], [30, 25], [55, 20]], [[40, 5], [40, 60]]]
TRACES = "<trace>10 20, 30 25, 55 20</trace><trace>40 5, 40 60</trace>"
INKML = 'xmlns="http://www.w3.org/2003/InkML"'


def channels(names, **attributes):
    listed = "".join(f'<channel name="{name}" {attributes.get(name, "")}/>' for name in names)
    return f"<traceFormat>{listed}</traceFormat>"


def mapped(mapping, traces=TRACES):
    return f"<ink><context><canvasTransform>{mapping}</canvasTransform></context>{traces}</ink>"


OFFICE_FORMAT = channels("XYF").replace("<", "<i:").replace("<i:/", "</i:")
OFFICE = f"""<i:ink xmlns:i="http://www.w3.org/2003/InkML"><i:definitions><i:context xml:id="c">
<i:inkSource>{OFFICE_FORMAT}<i:channelProperties>
<i:channelProperty channel="X" name="resolution" value="100"/>
<i:channelProperty channel="Y" name="resolution" value="200"/></i:channelProperties>
</i:inkSource></i:context></i:definitions>
<i:traceGroup><i:annotationXML><ink>a guess</ink></i:annotationXML>
<i:trace contextRef="#c">10 40 9,'20'10'0,"5"-20"0</i:trace>
<i:trace contextRef="#c">40 10 9,*'110 0</i:trace>
</i:traceGroup></i:ink>"""
SAME = {
    "plain": f"<ink {INKML}>{TRACES}</ink>",
    "no namespace, in groups": f"""<ink><traceGroup><traceGroup>{TRACES}</traceGroup>
        </traceGroup></ink>""",
    "with views": f'<ink>{TRACES}<traceGroup><traceView traceDataRef="0"/></traceGroup></ink>',
    "undeclared time": """<ink><trace>10 20 1, 30 25 2,\n55.0 2e1 3,</trace><trace/>
        <trace>40 5 4, 40 60 5</trace></ink>""",
    "time first": f"""<ink>{channels("TYX")}<trace>1 20 10,2 25 30,3 20 55</trace>
        <trace>? 5 40,? 60 40</trace></ink>""",
    "y up": f"""<ink>{channels("XY", Y='orientation="-ve"')}<trace>10-20,30-25,55-20</trace>
        <trace>40-5,40-60</trace></ink>""",
    "two formats": f"""<ink><definitions><context xml:id="a">{channels("YX")}</context>
        <context xml:id="b">{channels("XY")}</context></definitions>
        <traceGroup contextRef="#a"><trace>20 10, 25 30, 20 55</trace></traceGroup>
        <trace contextRef="#b">40 5, 40 60</trace></ink>""",
    "hovering and continued": """<ink><trace continuation="begin">10 20, 30 25</trace>
        <trace continuation="end">55 20</trace><trace type="penUp">55 20, 40 5</trace>
        <trace>40 5, 40 60</trace></ink>""",
    "continued after another": """<ink><trace xml:id="a" continuation="begin">10 20, '20 '5</trace>
        <trace>40 5, 40 60</trace><trace continuation="end" priorRef="#a">55 20</trace></ink>""",
    "an unused definition": f"""<ink><definitions><trace>0 0, 9 9</trace></definitions>
        {TRACES}</ink>""",
    "definitions in the order of their views": """<ink><definitions>
        <traceGroup xml:id="b"><trace>40 5, 40 60</trace></traceGroup><trace>0 0, 9 9</trace>
        <trace xml:id="a">10 20, 30 25, 55 20</trace></definitions><traceView traceDataRef="#a"/>
        <traceGroup><traceView traceDataRef="#b"/><traceView traceDataRef="#a"/></traceGroup>
        </ink>""",
    "an identity mapping": mapped('<mapping type="identity"/>'),
    "an affine mapping": mapped(
        '<mapping type="affine"><affine>1 0 0, 0 -1 100</affine></mapping>',
        "<trace>10 80, 30 75, 55 80</trace><trace>40 95, 40 40</trace>",
    ),
    "a bound mapping for one trace": """<ink><definitions><mapping xml:id="m" type="affine">
        <bind source="Y"/><bind source="X"/><bind target="X"/><bind target="Y"/>
        <affine>2 0 0, 0 1 5</affine></mapping>
        <canvasTransform xml:id="t"><mapping mappingRef="#m"/></canvasTransform>
        <context xml:id="a" canvasTransformRef="#t"/><context xml:id="b" contextRef="#a"/>
        </definitions><trace>10 20, 30 25, 55 20</trace>
        <trace contextRef="#b">0 20, 55 20</trace></ink>""",
    "the canvas's own format": f"""<ink><context><canvas>{channels("YX")}</canvas></context>
        {TRACES}</ink>""",
    "office": OFFICE,
    "subpaths": """<svg xmlns="http://www.w3.org/2000/svg">
        <path d="m10 20 20 5 25-5m-15-15v55"/></svg>""",
    "shapes on a background": """<svg><rect width="99" height="99" fill="white"/>
        <g stroke="black" fill="none">
        <defs><path d="M0 0L9 9"/></defs><path d="M0 0L9 9" style="display:none"/>
        <polyline points="10,20 30,25 55,20"/>
        <g transform="translate(40 5)"><line x2="11" transform="rotate(90) scale(5)"/></g>
        </g></svg>""",
}


def ends(strokes):
    return np.array([[stroke[0], stroke[len(stroke) // 2], stroke[-1]] for stroke in strokes])


@pytest.mark.parametrize("name", SAME)
def test_each_way_of_writing_gives_the_same_strokes(tmp_path, name):
    (tmp_path / "saved").write_text(
        f'<?xml version="1.0" encoding="UTF-16"?>\r\n{SAME[name]}', "utf-16"
    )
    for given in (
        SAME[name],
        SAME[name].encode("utf-8-sig"),
        tmp_path / "saved",
        str(tmp_path / "saved"),
    ):
        np.testing.assert_allclose(ends(read(given, name)), ends(STROKES), atol=1e-6)


@pytest.mark.parametrize(
    "given",
    [
        STROKES,
        tuple(map(torch.tensor, STROKES)),
        "M10,20L30,25 55,20M40 5V60",
        ["M10 20l20 5 25-5", "m40 5v55"],
    ],
)
def test_arrays_and_path_data_are_strokes(given):
    np.testing.assert_allclose(ends(read(given, "it")), ends(STROKES))


def test_a_file_of_kanjivg_gives_its_strokes():
    strokes = read(kanji.folder() / "08b0e.svg", "it")
    wanted = [line[[0, -1]] * kanji.CANVAS for line in kanji.find("謎").lines]
    np.testing.assert_allclose([stroke[[0, -1]] for stroke in strokes], wanted, atol=1e-4)


def test_a_dot_may_have_the_undeclared_channels_of_the_other_traces():
    strokes = read("<ink><trace>1 2 0 9, 3 4 1 9</trace><trace>5 6 2 9</trace></ink>", "it")
    assert [stroke.tolist() for stroke in strokes] == [[[1, 2], [3, 4]], [[5, 6]]]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([], "no stroke"),
        ("<ink/>", "no stroke"),
        ([[[0, 0], [1, np.nan]]], "stroke 0 of it has NaN"),
        ([[[0, 0]], []], "stroke 1 of it must be"),
        (np.ones((28, 28)), "a picture needs"),
        ("The dog chased a cat.", 'needs "english"'),
        (["The", "dog"], 'need "english"'),
        (b"\x89PNG", "A picture needs"),
        ("<ink><trace>1,5 2,5</trace></ink>", "commas go between points"),
        ("<ink><trace>1 2, x y</trace></ink>", "cannot be read"),
        (f"<ink>{channels('AB')}{TRACES}</ink>", "needs X and Y"),
        (f"<ink>{TRACES}", "cannot be read"),
        ("<ink><trace>0 5\n5 5\n10 5</trace></ink>", "commas are missing"),
        ("<ink><trace>0 5, 5 5 7 5, 10 5</trace></ink>", "commas are missing"),
        (mapped('<mapping type="table"/>'), "only identity and <affine>"),
        (mapped('<mapping type="affine"><affine>1 0, 0 1</affine></mapping>'), "row of 3 numbers"),
        (f'<ink><context canvasTransformRef="#t"/>{TRACES}</ink>', "not in the file"),
        ('<ink><trace continuation="end" priorRef="#a">1 2</trace></ink>', "an earlier trace"),
        (f'<ink><context xml:id="a" contextRef="#a"/>{TRACES}</ink>', "in a loop"),
        (f"<ink>{2000 * '<traceGroup>'}{TRACES}{2000 * '</traceGroup>'}</ink>", "nested over"),
        (b"<ink><annotation>\xd7</annotation></ink>", "not sound InkML"),
        ([np.ones((2, 7))], r"not shape \(2, 7\).*Transpose"),
        ([np.ones((7, 3))], r"not shape \(7, 3\).*stroke\[:, :2\]"),
        ("M0 0L1", "cannot be read"),
        (33 * STROKES, "at most 64 strokes"),
        (f"<ink>{600 * TRACES}<trace>never read</trace></ink>", "at most 64 strokes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_strokes_is_refused_with_its_cause(given, cause):
    with pytest.raises(ValueError, match=cause):
        read(given, "it")


@pytest.mark.parametrize("name", ["strokes.json", "strokes.ndjson", "strokes.npy"])
def test_a_file_of_arrays_is_refused_with_the_shapes_that_are_read(tmp_path, name):
    path = tmp_path / name
    if name.endswith(".npy"):
        np.save(path, np.ones((8, 20, 3)))
    else:
        path.write_text(f'{{"drawing": {STROKES}}}')
    assert not is_picture(path)
    with pytest.raises(ValueError, match=r"list of \(points, 2\) arrays"):
        read(path, name)


@pytest.mark.parametrize(
    "shape", [(8, 20, 2), (8, 20, 3), (30, 30, 4), (8, 2, 20), (2, 50), (50, 3)]
)
def test_tables_of_points_are_no_pictures(shape):
    points = 255 * np.random.RandomState(0).rand(*shape)
    assert not is_picture(points)
    assert not is_picture(torch.tensor(points))


def test_small_pictures_in_colour_are_pictures():
    grey = kanji.find("謎").draw().max(axis=0)
    red_ink = np.stack([np.ones_like(grey), 1 - grey, 1 - grey], axis=-1)
    for picture in (grey, grey[None], red_ink, red_ink[::2, ::2], torch.tensor(red_ink)):
        assert is_picture(picture)
    assert is_picture(np.random.RandomState(0).randint(256, size=(28, 28, 3), dtype=np.uint8))
