"""Where sentences end within a paragraph. The library sentencex decides."""

from itertools import pairwise

import regex
import sentencex

# sentencex never cuts inside quotation marks or brackets, so a speech of ten sentences would be
# one. It gets the text with blanks in their place. An apostrophe within a word stays.
ENCLOSING = regex.compile(r"""["`“”„‘‚«»‹›()\[\]{}「」『』（）]|(?<!\w)['’]|['’](?!\w)""")
# The marks after a full stop that still belong to its sentence: those that touch it, and those
# that can only close something.
CLOSING = regex.compile(r"""\S*(?:\s+(?:''|[)\]}”’」』）])(?!\S))*""")
STOP_AT_END = regex.compile(r"""(?r)[\p{Sentence_Terminal}…][\s"'’”“«»)\]}」』）_*]*$""")
TITLE_AT_END = regex.compile(r"(?r)\b(Mr|Mrs|Ms|Dr|Prof)\. ")  # sentencex lacks some of these
LETTER = regex.compile(r"\p{L}")


def ends_with_stop(text: str) -> bool:
    """Whether `text` ends in a full stop or the like, of any script, and perhaps closing marks."""
    return STOP_AT_END.match(text) is not None


def cut(paragraph: str) -> list[str]:
    """The sentences of a paragraph, which together hold all of its characters but white space."""
    paragraph = " ".join(paragraph.split())
    has_capitals = not paragraph.islower()
    pieces = sentencex.segment("en", ENCLOSING.sub(" ", paragraph))
    sentences = []
    start = 0  # of the sentence that is being collected
    has_letters = False  # whether it has any so far
    next_piece = 0
    for piece, following in pairwise(pieces):
        stop = next_piece + len(piece.rstrip())
        next_piece += len(piece)
        gap = paragraph[stop:next_piece]
        has_letters = has_letters or bool(LETTER.search(piece))
        if not has_letters or not regex.search(r"\w", following):  # "1." in a list; spaced dots
            continue
        if has_capitals and following[0].islower():  # "Why?" she asked; an unknown abbreviation
            continue
        if TITLE_AT_END.match(piece):
            continue
        if " " not in gap and paragraph[stop - 1].isascii():  # inside an address or a formula
            continue
        end = stop + closing_length(gap, paragraph[start:stop])
        sentences.append(paragraph[start:end].strip())
        start = end
        has_letters = False
    sentences.append(paragraph[start:].strip())
    return [sentence for sentence in sentences if sentence]


def closing_length(gap: str, sentence: str) -> int:
    """How many characters of the `gap` between two sentences belong to the first, `sentence`."""
    if gap.startswith(' " ') and sentence.count('"') % 2:
        return 2
    return len(CLOSING.findall(gap)[0])
