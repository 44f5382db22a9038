"""Whether data survives being read as words, which merges cases, numbers and brackets."""

from collections import Counter
from collections.abc import Iterable, Sequence

from apn_core.grammar.symbols import is_mark
from apn_core.grammar.words import spelling
from apn_lab.fitting.direction import entropy

# The share of tokens that may lose what tells them apart. It grows with each bit a token that is
# left, so a report full of numbers, whose words still say much, may lose about 60%.
MOST_ERASED = 0.3
MORE_A_BIT = 0.05
# A spelling is wholly ambiguous once one in so many of its uses is not its commonest form.
AMBIGUOUS = 4


def without_conventions(tokens: Sequence[str]) -> Sequence[str]:
    """A sentence without the marks around it and its first capital, which tell nothing."""
    if all(is_mark(token) for token in tokens):  # no sentence: its marks are all that it has
        return tokens
    read = [place for place, token in enumerate(tokens) if spelling(token)]
    first, *rest = tokens[read[0] : read[-1] + 1]
    return [first.lower(), *rest]


def erased_tokens(typed: Counter[str], read: Counter[str]) -> Counter[str]:
    """For each spelling, how many of its tokens are skipped or confused with others."""
    commonest_form = Counter[str]()
    for token, count in typed.items():
        commonest_form[spelling(token)] = max(commonest_form[spelling(token)], count)
    erased = Counter[str]()
    for name, count in read.items():
        in_other_forms = count - commonest_form[name]
        erased[name] = min(count, AMBIGUOUS * in_other_forms) if name else count
    return erased


def refuse_if_erased(inputs: Iterable[Sequence[str]]) -> None:
    """Raise `ValueError` for inputs that are not text, such as notes or brackets."""
    typed = Counter[str]()
    for tokens in inputs:
        typed.update(without_conventions(tokens))
    read = Counter[str]()
    for token, count in typed.items():
        read[spelling(token)] += count

    erased = erased_tokens(typed, read)
    share = erased.total() / typed.total()
    if share > MOST_ERASED + MORE_A_BIT * entropy(read):
        worst = max(erased, key=lambda name: erased[name])
        examples = [token for token, _ in typed.most_common() if spelling(token) == worst]
        raise ValueError(
            f"read as words, {share:.0%} of these tokens would be merged or skipped, such as "
            f'{examples[:3]!r:.80}. To read each exactly as it is given, set tokens="symbols"'
        )
