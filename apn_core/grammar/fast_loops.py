"""chart.py and decoding.py again, as loops that Numba compiles. fast_parse.py calls them.

A member's queries are padded with zeros to whole blocks. A table is indexed by a span's first and
last token. A span's scale is a power of 2, of which only the exponent is kept. The arrays are:

    emissions        (batch, members, tokens, leaves)   each token's probabilities, up to a factor
    root             (members, queries)                 of the queries that can cover the input
    *_up             (members, queries, 2 × inner)      the rules of the left side, then the right
    *_down           (members, 2 × inner, queries)      the same, transposed
    inside, outside  (first, last, queries)             of one member
    as_child         (first, last, 2 × inner)           as_left, and then as_right
    gradients        (first, last, 2 × inner)           of log P(input), by as_child
    factors          (first, last)                      a weight for each span: 1 in a parse
    posteriors       (members, first, last, queries)
    lanes            (first, last, LANES)               whose sum is a span's summed posterior
"""

from numpy import float32, ndarray

from apn_core.compiling import compiled, helper, inlined
from apn_core.grammar.decoding import TIE
from apn_core.grammar.fast_rows import BLOCK, multiply, power, rescale
from apn_core.vectors import LANES, full, load, store


@inlined
def sum_over_cuts(result: ndarray, weights: ndarray, firsts: ndarray, seconds: ndarray) -> None:
    """result = Σ_cut weights[cut] · firsts[cut] · seconds[cut]."""
    for block in range(len(result) // BLOCK):
        low = block * BLOCK
        high = low + LANES
        total_low = total_high = full(0)
        for cut in range(len(firsts)):
            weight = full(weights[cut])
            total_low += weight * load(firsts[cut, low:]) * load(seconds[cut, low:])
            total_high += weight * load(firsts[cut, high:]) * load(seconds[cut, high:])
        store(result[low:], total_low)
        store(result[high:], total_high)


@inlined
def weigh(
    weights: ndarray, own: int, siblings: ndarray, parents: ndarray, factors: ndarray
) -> None:
    """Weigh each parent of a span by its factor, and by the exponents of the three spans."""
    for parent in range(len(parents)):
        weights[parent] = power(own + siblings[parent] - parents[parent]) * factors[parent]


@helper
def up(
    emissions: ndarray,
    leaf_up: ndarray,
    inner_up: ndarray,
    inside: ndarray,
    as_child: ndarray,
    exponents: ndarray,
    weights: ndarray,
    factors: ndarray,
) -> None:
    """Fill in one member's `inside`, `as_child` and `exponents`. `weights` is room to work in."""
    length, leaves = emissions.shape
    inner = len(inner_up)
    for last in range(length):
        for leaf in range(leaves):
            inside[last, last, leaf] = emissions[last, leaf]
        exponents[last, last] = rescale(inside[last, last, :leaves])
        multiply(as_child[last, last], inside[last, last], leaf_up)

        for first in range(last - 1, -1, -1):
            of_lefts = exponents[first, first:last]
            of_rights = exponents[first + 1 : last + 1, last]
            largest = of_lefts[0] + of_rights[0]
            for cut in range(len(of_lefts)):
                largest = max(largest, of_lefts[cut] + of_rights[cut])
            factor = factors[first, last]
            for cut in range(len(of_lefts)):
                weights[cut] = power(of_lefts[cut] + of_rights[cut] - largest) * factor
            lefts = as_child[first, first:last]
            rights = as_child[first + 1 : last + 1, last, inner:]
            values = inside[first, last, :inner]
            sum_over_cuts(values, weights, lefts, rights)
            exponents[first, last] = largest + rescale(values)
            multiply(as_child[first, last], values, inner_up)


@helper
def down(
    root: ndarray,
    leaf_down: ndarray,
    inner_down: ndarray,
    inside: ndarray,
    as_child: ndarray,
    exponents: ndarray,
    weights: ndarray,
    factors: ndarray,
    outside: ndarray,
    gradients: ndarray,
) -> None:
    """Fill in one member's `outside`, over P(input), and its `gradients`."""
    length = len(inside)
    inner = inner_down.shape[1]
    probability = float32(0)
    for query in range(len(root)):
        probability += root[query] * inside[0, length - 1, query]
    for query in range(len(root)):
        outside[0, length - 1, query] = root[query] / probability

    for first in range(length):
        for last in range(length - 1, first - 1, -1):
            if last - first + 1 == length:
                continue
            own = exponents[first, last]
            gradient = gradients[first, last]

            # The parents whose left child this is. A span that ends the input has none.
            parents = (first, slice(last + 1, length))
            siblings = (min(last + 1, length - 1), slice(last + 1, length))
            weigh(weights, own, exponents[siblings], exponents[parents], factors[parents])
            rights = as_child[siblings][:, inner:]
            sum_over_cuts(gradient[:inner], weights, outside[parents], rights)

            # The parents whose right child this is.
            above = (slice(0, first), last)
            before = (slice(0, first), max(first - 1, 0))
            weigh(weights, own, exponents[before], exponents[above], factors[above])
            sum_over_cuts(gradient[inner:], weights, outside[above], as_child[before])
            multiply(outside[first, last], gradient, leaf_down if first == last else inner_down)


@helper
def add_posteriors(
    posteriors: ndarray, lanes: ndarray, inside: ndarray, outside: ndarray, inner: int, leaves: int
) -> None:
    """Write one member's posteriors, and add them to each span's `lanes`."""
    for first in range(len(inside)):
        for last in range(first, len(inside)):
            total = load(lanes[first, last])
            for part in range((leaves if first == last else inner) // LANES):
                at = part * LANES
                product = load(inside[first, last, at:]) * load(outside[first, last, at:])
                store(posteriors[first, last, at:], product)
                total += product
            store(lanes[first, last], total)


@helper
def decode(
    spans: ndarray, totals: ndarray, lanes: ndarray, best: ndarray, splits: ndarray, members: int
) -> None:
    """List the best tree's (first, last) in `spans`, each parent before its children."""
    length = len(lanes)
    for last in range(length):
        for first in range(last, -1, -1):
            total = 0.0
            for lane in range(LANES):
                total += lanes[first, last, lane]
                lanes[first, last, lane] = 0  # for the next input
            totals[first, last] = total / members
            children = 0.0
            splits[first, last] = first  # so that even NaNs give a tree
            for cut in range(first, last):
                choice = best[first, cut] + best[cut + 1, last]
                if choice >= children:
                    children = choice
                    splits[first, last] = cut
            best[first, last] = totals[first, last] + children

    spans[0, 0] = 0
    spans[0, 1] = length - 1
    for node in range(len(spans)):
        first = spans[node, 0]
        last = spans[node, 1]
        if first < last:
            cut = splits[first, last]
            right = node + 2 * (cut - first + 1)  # past the left child's nodes
            spans[node + 1, 0] = first
            spans[node + 1, 1] = cut
            spans[right, 0] = cut + 1
            spans[right, 1] = last


@helper
def likeliest_label(posteriors: ndarray, ranks: ndarray, pooled: ndarray) -> int:
    """Add up a span's `posteriors` by their labels' `ranks`, and pick as decoding.py does."""
    members, queries = ranks.shape
    for rank in range(len(pooled)):
        pooled[rank] = 0
    for member in range(members):
        for query in range(queries):
            pooled[ranks[member, query]] += posteriors[member, query]
    peak = float32(0)
    for rank in range(len(pooled)):
        peak = max(peak, pooled[rank])
    for rank in range(len(pooled)):
        if pooled[rank] >= (1 - TIE) * peak:
            return rank
    return 0


@compiled(
    "float32[:, :, :, ::1]",
    "float32[:, ::1]",
    "UniTuple(float32[:, :, ::1], 4)",
    "UniTuple(int64[:, ::1], 2)",
    "float32[:, :, :, ::1]",
    "UniTuple(float32[:, :, ::1], 5)",
    "UniTuple(float32[::1], 3)",
    "float32[:, ::1]",
    "int64[:, :, ::1]",
    "float64[:, :, ::1]",
    "int64[:, :, ::1]",
    "float64[:, ::1]",
)
def parse(
    emissions: ndarray,
    root: ndarray,
    rules: tuple[ndarray, ...],
    ranks: tuple[ndarray, ...],
    posteriors: ndarray,
    tables: tuple[ndarray, ...],
    rows: tuple[ndarray, ...],
    factors: ndarray,
    whole_numbers: ndarray,
    sums: ndarray,
    nodes: ndarray,
    confidences: ndarray,
) -> None:
    """Write each input's `nodes`, as (first, last, its label's rank), and their `confidences`."""
    leaf_up, inner_up, leaf_down, inner_down = rules
    leaf_ranks, inner_ranks = ranks
    inside, outside, as_child, gradients, lanes = tables
    weights, leaf_pool, inner_pool = rows
    exponents = whole_numbers[0]
    totals = sums[0]
    batch, members, _, leaves = emissions.shape
    inner = inner_up.shape[1]
    for item in range(batch):
        for member in range(members):
            chart = (inside, as_child, exponents, weights, factors)
            up(emissions[item, member], leaf_up[member], inner_up[member], *chart)
            rules_down = (root[member], leaf_down[member], inner_down[member])
            down(*rules_down, *chart, outside, gradients)
            add_posteriors(posteriors[member], lanes, inside, outside, inner, leaves)

        decode(nodes[item], totals, lanes, sums[1], whole_numbers[1], members)
        for node in range(nodes.shape[1]):
            first = nodes[item, node, 0]
            last = nodes[item, node, 1]
            own_ranks = leaf_ranks if first == last else inner_ranks
            pool = leaf_pool if first == last else inner_pool
            nodes[item, node, 2] = likeliest_label(posteriors[:, first, last], own_ranks, pool)
            confidences[item, node] = min(totals[first, last], 1.0)
