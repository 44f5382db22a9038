"""Where sentences end within a paragraph. The library sentencex decides."""

from itertools import pairwise

import regex
import sentencex

from apn_lab.inputs.text.abbreviations import Usage

# sentencex never cuts inside quotation marks or brackets, so a speech of ten sentences would be
# one. It gets the text with blanks in their place. So it does for the <s> and </s> that corpora
# put around a sentence. An apostrophe within a word stays.
ENCLOSING = regex.compile(r"""</?s>|["`“”„‘‚«»‹›()\[\]{}「」『』（）]|(?<!\w)['’]|['’](?!\w)""")
# The marks after a full stop that still belong to its sentence: those that touch it, and those
# that can only close something.
CLOSING = regex.compile(r"""\S*(?:\s+(?:''|</s>|[)\]}”’»」』）])(?!\S))*""")
STOP_AT_END = regex.compile(r"""(?r)[\p{Sentence_Terminal}…][\s"'’”“«»)\]}」』）_*]*(</s>)?$""")
GREEK_QUESTION_MARK = regex.compile(r"(?<=\p{Greek}{2} ?)[;\u037e]")  # it is typed as a semicolon
TITLE_AT_END = regex.compile(r"(?r)\b(Mr|Mrs|Ms|Dr|Prof)\. ")  # sentencex lacks some of these
LETTER = regex.compile(r"\p{L}")
MANY = 0.3  # of the sentences of a text


def ends_with_stop(text: str) -> bool:
    """Whether `text` ends in a full stop or the like, of any script, and perhaps closing marks."""
    return STOP_AT_END.match(GREEK_QUESTION_MARK.sub("?", text)) is not None


def first_letter(text: str) -> str:
    return next((character for character in text if character.isalpha()), "")


def start_with_capitals(sentences: list[str]) -> bool:
    """Whether these are from a text that starts its sentences with capitals."""
    capitals = sum(first_letter(sentence).isupper() for sentence in sentences)
    return capitals > MANY * len(sentences)


def cut(paragraph: str, usage: Usage | None = None) -> list[str]:
    """The sentences of a paragraph, which together hold all of its characters but white space.

    `usage` is that of the whole text, if that is not English.
    """
    paragraph = " ".join(paragraph.split())
    masked = ENCLOSING.sub(lambda mark: " " * len(mark[0]), paragraph)
    masked = GREEK_QUESTION_MARK.sub("?", masked)
    pieces = sentencex.segment("en", masked)
    has_capitals = first_letter(paragraph).isupper() or start_with_capitals(pieces)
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
        opening = following.lstrip("—– ")  # some languages set speech off with dashes
        if has_capitals and opening[0].islower():  # "Why?" she asked; an unknown abbreviation
            continue
        if TITLE_AT_END.match(piece):
            continue
        if usage and gap == " " and usage.goes_on(piece.rstrip(), following):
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
