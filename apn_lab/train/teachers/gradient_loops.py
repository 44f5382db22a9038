"""The gradient of a weighted chart, from the loops of apn_core/grammar/fast_loops.py."""

import math

from numpy import float32, ndarray

from apn_core.compiling import compiled, inlined
from apn_core.grammar.fast_loops import down, up
from apn_core.grammar.fast_rows import BLOCK
from apn_core.vectors import LANES, full, load, store


@inlined
def add_outer_products(total: ndarray, columns: ndarray, rows: ndarray) -> None:
    """total += columns.T @ rows. Four sums at a time stay in the CPU's registers."""
    for block in range(total.shape[1] // BLOCK):
        low = block * BLOCK
        high = low + LANES
        for pair in range(len(total) // 2):
            even = 2 * pair
            odd = even + 1
            even_low, even_high = load(total[even, low:]), load(total[even, high:])
            odd_low, odd_high = load(total[odd, low:]), load(total[odd, high:])
            for span in range(len(rows)):
                row_low, row_high = load(rows[span, low:]), load(rows[span, high:])
                even_low += full(columns[span, even]) * row_low
                even_high += full(columns[span, even]) * row_high
                odd_low += full(columns[span, odd]) * row_low
                odd_high += full(columns[span, odd]) * row_high
            store(total[even, low:], even_low)
            store(total[even, high:], even_high)
            store(total[odd, low:], odd_low)
            store(total[odd, high:], odd_high)


@compiled(
    "float32[:, :, :, ::1]",
    "float32[:, ::1]",
    "UniTuple(float32[:, :, ::1], 4)",
    "float32[:, :, ::1]",
    "UniTuple(float32[:, :, ::1], 4)",
    "int64[:, ::1]",
    "float32[::1]",
    "float64[:, ::1]",
    "float32[:, ::1]",
    "UniTuple(float32[:, :, ::1], 2)",
    "float32[:, :, :, ::1]",
)
def differentiate(
    emissions: ndarray,
    root: ndarray,
    rules: tuple[ndarray, ...],
    factors: ndarray,
    tables: tuple[ndarray, ...],
    exponents: ndarray,
    weights: ndarray,
    log_sums: ndarray,
    by_root: ndarray,
    by_rules: tuple[ndarray, ...],
    by_leaves: ndarray,
) -> None:
    """Write the `log_sums` over trees, and add up their gradients.

    `by_rules` are shaped as the rules that go up. `by_leaves` is by the logs of the `emissions`.
    """
    leaf_up, inner_up, leaf_down, inner_down = rules
    by_leaf_rules, by_inner_rules = by_rules
    inside, outside, as_child, gradients = tables
    batch, members, length, leaves = emissions.shape
    inner = inner_up.shape[1]
    # The tables' diagonals, which hold the spans of one token.
    tokens = inside.reshape(length * length, -1)[:: length + 1]
    by_tokens = gradients.reshape(length * length, -1)[:: length + 1]
    for member in range(members):
        for item in range(batch):
            chart = (inside, as_child, exponents, weights, factors[item])
            up(emissions[item, member], leaf_up[member], inner_up[member], *chart)
            rules_down = (root[member], leaf_down[member], inner_down[member])
            down(*rules_down, *chart, outside, gradients)

            whole = inside[0, length - 1]
            total = float32(0)
            for query in range(inner):
                total += root[member, query] * whole[query]
            log_sums[item, member] = math.log(total) + math.log(2) * exponents[0, length - 1]
            for query in range(inner):
                by_root[member, query] += whole[query] / total

            for first in range(length):
                token = inside[first, first]
                for leaf in range(leaves):
                    by_leaves[item, member, first, leaf] = token[leaf] * outside[first, first, leaf]
                # The whole input is no child, and its gradients stay 0.
                phrases = inside[first, first + 1 :]
                add_outer_products(by_inner_rules[member], phrases, gradients[first, first + 1 :])
            add_outer_products(by_leaf_rules[member], tokens, by_tokens)
