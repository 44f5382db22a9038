"""What the line breaks of a text file mean.

A break after a full stop or a heading ends a sentence however the file is read. The other breaks
are *open*, and they tell a file's layout:

    wrapped text         many open breaks, each where the next word would not have fitted
    a sentence a line    few open breaks, or no full stops at all; few lines hold two sentences
    a paragraph a line   the same, but lines of several sentences are not rare

A file that fits none of these gets a question.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import regex

from apn_lab.inputs.text.abbreviations import Usage
from apn_lab.inputs.text.boundaries import cut, ends_with_stop, start_with_capitals
from apn_lab.inputs.text.plain_text import QuestionError

WRAPPED_WIDTHS = range(40, 133)  # in characters: where people and programs wrap text
FULL = 0.75  # of the width. Text that was wrapped by eye or in a proportional font is ragged
# A long word, or a stop that no abbreviation has. It is matched backwards from the end.
PLAIN_END = regex.compile(r"(?r)[\p{L}\p{M}]{4}\W+|[^.\P{Sentence_Terminal}]\W*")

# Shares of a file's lines, breaks or characters.
RARE = 0.04
FEW = 0.1
MANY = 0.3
MOST = 0.6


@dataclass(frozen=True)
class Break:
    """The place between two lines that have text."""

    before: str
    after: str
    number: int  # of the line before it, from 1
    is_open: bool  # a sentence may run on across it
    needed: int  # the width that the line before would need to hold the next word too
    runs_on: bool  # a small letter follows, though the file's sentences start with capitals


def width_of(lines: dict[int, str]) -> int:
    """The length that all but a twentieth of the lines stay within."""
    lengths = sorted(len(line) for line in lines.values())
    return lengths[int(0.95 * len(lengths))]


def find_breaks(lines: dict[int, str]) -> list[Break]:
    """Each break between the `lines`, which are given by number and without the blank ones."""
    width = width_of(lines)
    texts = list(lines.values())
    starts = [texts[0]] + [after for before, after in pairwise(texts) if ends_with_stop(before)]
    has_capitals = start_with_capitals(starts)

    breaks = []
    for (number, before), (next_number, after) in pairwise(lines.items()):
        runs_on = has_capitals and after[0].islower()
        needed = len(before) + 1 + len(after.split()[0])
        is_heading = len(before) < width / 2 and before[-1] not in ",;" and not after[0].islower()
        is_blank_between = next_number > number + 1
        # A blank line in the middle of a sentence is double spacing, or the end of a page.
        ends_paragraph = is_blank_between and not (runs_on and needed > FULL * width)
        is_open = not (ends_with_stop(before) or is_heading or ends_paragraph)
        breaks.append(Break(before, after, number, is_open, needed, runs_on))
    return breaks


def paragraphs(lines: dict[int, str]) -> list[str]:
    """The lines of running text, joined wherever a sentence may go on."""
    parts = [next(iter(lines.values()))]
    for line_break in find_breaks(lines):
        before = line_break.before
        is_adjacent = line_break.number + 1 in lines
        if before.endswith("-") and before[-2:-1].isalpha() and line_break.is_open:
            joint = ""
        elif line_break.is_open or (is_adjacent and ends_with_stop(before)):
            joint = " "  # `cut` tells whether that stop ends a sentence, or is that of "Mr."
        else:
            joint = "\n"
        parts += [joint, line_break.after]
    return "".join(parts).split("\n")


def layout_of(lines: dict[int, str], usage: Usage | None, name: str) -> str:
    """Whether the lines are "wrapped", "sentences" or "paragraphs". Raises if that is unclear."""
    pieces = {number: cut(line, usage) for number, line in lines.items()}
    crowded = [number for number in lines if len(pieces[number]) > 1]
    # In a list of sentences, most cuts within a line are mistakes at an abbreviation.
    plainly_crowded = [number for number in crowded if has_plain_end(pieces[number])]
    with_stops = {*plainly_crowded, *(number for number in lines if ends_with_stop(lines[number]))}
    if is_wrapped(lines, len(with_stops) > RARE * len(lines), name):
        return "wrapped"

    crowded_length = sum(len(lines[number]) for number in plainly_crowded)
    length = sum(len(line) for line in lines.values())
    if len(plainly_crowded) > RARE * len(lines) or crowded_length > MANY * length:
        return "paragraphs"
    if len(crowded) <= FEW * len(lines):
        return "sentences"
    if len(lines) == 1:  # which is no list of sentences
        return "paragraphs"
    raise question(name, f"line {crowded[0]} seems to hold more than one sentence")


def is_wrapped(lines: dict[int, str], has_stops: bool, name: str) -> bool:
    """Whether sentences run on from line to line. Raises if that is unclear."""
    breaks = find_breaks(lines)
    open_breaks = [line_break for line_break in breaks if line_break.is_open]
    if len(open_breaks) <= FEW * len(breaks):
        return False
    width = width_of(lines)
    are_many = len(open_breaks) > MANY * len(breaks)
    full = fmean(line_break.needed > FULL * width for line_break in open_breaks)
    running_on = fmean(line_break.runs_on for line_break in open_breaks)

    if has_stops:
        if running_on > MOST or (are_many and full > MOST and width in WRAPPED_WIDTHS):
            return True
        is_unclear = running_on > MANY or (are_many and width <= WRAPPED_WIDTHS[-1])
    else:  # only lines that are filled to the brim suggest wrapping
        brimming = fmean(line_break.needed > width for line_break in open_breaks)
        is_unclear = brimming > 1 - FEW and width in WRAPPED_WIDTHS and len(open_breaks) > 2
    if is_unclear:
        raise question(name, f"line {open_breaks[0].number} ends without a full stop")
    return False


def has_plain_end(sentences: list[str]) -> bool:
    """Whether any cut between these is at a stop that cannot be an abbreviation's."""
    for sentence, following in pairwise(sentences):
        if PLAIN_END.match(sentence) and not following[0].islower():
            return True
    return False


def question(name: str, example: str) -> QuestionError:
    return QuestionError(
        f"{name} could be running text or a sentence a line, and the two differ: {example}. Say "
        "lines=True if each line is one sentence, or lines=False if it is running text "
        "(for make parse, LINES=True; for make train, lines=True in SET)"
    )
