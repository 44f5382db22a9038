"""Cutting a sentence into words and marks.

Words end at Unicode's word boundaries (Standard Annex 29). On top of those come the conventions of
the Penn Treebank, which the grammar "english" learned.
"""

from collections.abc import Sequence

import regex

# White space, and the invisible characters that only part words or set the direction of writing.
BLANKS = regex.compile(r"[\s\u200b\ufeff\p{Bidi_Control}\p{Control}]+")

# With the flag WORD, \b is a word boundary of Unicode's. Chinese and Thai have one after every
# letter, so a word is a run of such pieces.
WORD = r"(?: [\p{L}\p{N}_] .*? \b )++"
TITLES = "mr|mrs|ms|dr|st|prof|inc|corp|co|ltd|jr|vs|gov|gen|sen|rep"
TOKEN = regex.compile(
    rf"""
    (?: https?:// | www\. ) .* [\w/]                 # a web address
    | [\w.+-]{{1,64}} @ [\w-]+ (?: \.[\w-]+ )+       # an address for mail
    | </?\w+> | -[LR][RCS]B- | @[-,.]@               # what corpora write for a word or a mark
    | (?: \p{{L}}\. ){{2,}} | Ph\.D\.                # U.S.
    | (?: {TITLES} ) \.                              # Mr.
    | ['’] (?: s|re|ve|ll|d|m ) \b                   # an ending that is already cut off
    | {WORD} (?: (?: [-‐‑&/] | \\/ | (?<=\d):(?=\d) ) {WORD} )*   # co-owner, AT&T, 1/2, 10:30
    | \.\.\. | -- | `` | '' | \p{{Regional_Indicator}}{{2}}
    | \X                                             # any other character, with its accents
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.WORD,
)
ENDING = regex.compile(r"(?<=\w)(n['’]t|['’](?:s|re|ve|ll|d|m))(?=$|['’])", regex.IGNORECASE)
TITLE = regex.compile(rf"({TITLES})\.", regex.IGNORECASE)


def split(sentence: str) -> list[str]:
    """The words and marks of one sentence, cut as treebanks cut them: "can't" is "ca" and "n't"."""
    tokens = []
    for chunk in BLANKS.split(sentence):
        if chunk.isalpha():  # most are, and need no pattern
            tokens.append(chunk)
            continue
        for token in TOKEN.findall(chunk):
            tokens += [part for part in ENDING.split(token) if part]
    if tokens and TITLE.fullmatch(tokens[-1]):  # this full stop also ends the sentence
        tokens[-1:] = [tokens[-1][:-1], "."]
    return tokens


def single_quotes(tokens: Sequence[str]) -> set[int]:
    """The places of the tokens ' and ’ that are quotation marks, and not as in "the dogs' bowl"."""
    places = set()
    opening = None
    for place, token in enumerate(tokens):
        follows_s = place > 0 and tokens[place - 1].lower().endswith("s")
        if token in ("'", "’") and opening is not None:
            places |= {opening, place}
            opening = None
        elif token == "‘" or (token == "'" and not follows_s):
            opening = place
        elif token == "’" and not follows_s:  # it closes a speech that began in an earlier sentence
            places.add(place)
    return places
