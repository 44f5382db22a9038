"""Whether data survives being read as words, which merges cases, numbers and brackets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from apn_core.grammar.symbols import is_mark
from apn_core.grammar.words import spelling

MOST_ERASED = 0.4  # the share of tokens that may lose what tells them apart
# A spelling is wholly ambiguous once one in so many of its uses is not its commonest form.
AMBIGUOUS = 4


def without_conventions(tokens: Sequence[str]) -> Sequence[str]:
    """A sentence without the marks around it and its first capital, which tell nothing."""
    if all(is_mark(token) for token in tokens):  # no sentence: its marks are all that it has
        return tokens
    read = [place for place, token in enumerate(tokens) if spelling(token)]
    first, *rest = tokens[read[0] : read[-1] + 1]
    return [first.lower(), *rest]


def erased_tokens(inputs: Iterable[Sequence[str]]) -> tuple[float, list[str]]:
    """The share of tokens that are skipped or confused with others, and the worst examples."""
    counts = Counter[str]()
    for tokens in inputs:
        counts.update(without_conventions(tokens))
    forms: dict[str, Counter[str]] = defaultdict(Counter)  # as typed, by their spelling
    for token, count in counts.items():
        forms[spelling(token)][token] = count

    erased = Counter[str]()
    for name, typed in forms.items():
        in_other_forms = typed.total() - max(typed.values())
        erased[name] = min(typed.total(), AMBIGUOUS * in_other_forms) if name else typed.total()
    worst = max(erased, key=lambda name: erased[name])
    examples = [token for token, _ in forms[worst].most_common(3)]
    return erased.total() / counts.total(), examples


def refuse_if_erased(inputs: Sequence[Sequence[str]]) -> None:
    """Raise `ValueError` for inputs that are not text, such as notes or brackets."""
    share, examples = erased_tokens(inputs)
    if share > MOST_ERASED:
        raise ValueError(
            f"read as words, {share:.0%} of these tokens would be merged or skipped, such as "
            f'{examples!r:.80}. To read each exactly as it is given, set tokens="symbols"'
        )
