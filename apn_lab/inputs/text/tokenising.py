"""Plain text, cut into sentences and those into tokens."""

import re
from pathlib import Path

from charset_normalizer import from_path

LETTER = (
    r"[\w\u0300-\u036f\u0900-\u0963]"  # with the combining accents and vowel signs that \w lacks
)
TOKEN = re.compile(
    rf"""(?:[a-z]\.){{2,}} | (?:mr|mrs|ms|dr|st|prof|inc|corp|co|ltd|jr|vs)\.(?!\s*$)  # abbreviations
    | \w+(?=n['’]t\b) | n['’]t\b | ['’](?:s|re|ve|ll|d|m)\b
    | {LETTER}+ (?: (?: [-&/] | (?<=\d)[.,:](?=\d) | (?<=\b[od])['’](?=\w{{3}}) ) {LETTER}+ )*
    | \.\.\. | -- | `` | '' | \S""",
    re.IGNORECASE | re.VERBOSE,
)
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
NOT_PROSE = (".csv", ".tsv", ".json", ".jsonl", ".html", ".rtf", ".pdf", ".conllu")
SENTENCE_END = re.compile(
    r"""(?<!\bMrs)(?<!\bProf)(?<=[^\WA-Z]{2})([.!?]["”’')]?)\s+(?=["“‘'(]?[A-Z])"""
)
PROSE = (
    0.2  # the share of lines with a sentence's end inside them, above which a file is running text
)


def split(sentence: str) -> list[str]:
    """Words and punctuation marks, cut as treebanks cut them: "can't" is "ca" and "n't"."""
    return TOKEN.findall(sentence)


def sentences_in(file: Path) -> tuple[dict[int, str], bool]:
    """A file's lines by number or, if it is running text, its sentences. Also whether it is."""
    if (
        file.suffix.lower() in NOT_PROSE
        or (text := from_path(file, cp_isolation=ENCODINGS).best()) is None
    ):
        raise ValueError(
            f"{file} is not plain text: save it as UTF-8 in a .txt file, with one sentence a line"
        )
    lines = str(text).splitlines()
    is_prose = sum(bool(SENTENCE_END.search(line)) for line in lines) > PROSE * sum(
        map(bool, map(str.strip, lines))
    )
    if is_prose:
        paragraphs = (" ".join(one.split()) for one in re.split(r"\n\s*\n", "\n".join(lines)))
        lines = [
            one
            for paragraph in paragraphs
            for one in SENTENCE_END.sub("\\1\n", paragraph).splitlines()
        ]
    return {number: line for number, line in enumerate(lines, start=1) if line.strip()}, is_prose
