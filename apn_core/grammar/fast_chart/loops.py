"""One member's way up and down one grid, as loops that Numba compiles.

For a parent, and each of its cuts into a first and a second child:

    weight    = 2 ^ (exponents[first] + exponents[second] - exponents[parent])
    inside[A] = Σ_cuts weight · layout[A] · as_child[role, first, A] · as_child[role + 1, second, A]

The last axis of each array of floats is a padded row, as in fast_rows.py. The arrays are:

    cuts, starts, cut_starts, has_role     as addresses.py has them
    layouts          (layouts, inner)                 probabilities
    tiles            (tiles, leaves)                  the inside values of single tiles
    inside, outside  (rectangles, inner)              those of all other rectangles
    as_child         (roles, rectangles, inner)       and `child_gradients` likewise
    *_up             (roles, child's queries, inner)  the rules. Inner ones start with a shape
    *_down           (roles, inner, child's queries)  the same transposed, and `*_gradient` likewise
"""

from numpy import float32, ndarray

from apn_core.compiling import compiled, inlined
from apn_core.grammar.fast_rows import BLOCK, WIDEST, multiply, power, rescale
from apn_core.grammar.splits import ROLES
from apn_core.vectors import LANES, full, load, store, sum_of_lanes

# A choice with a smaller posterior passes no gradient down. It would be lost in float32's rounding.
NEGLIGIBLE = 1e-7

# The types of arguments. `::1` promises that an array is contiguous.
FLOATS = "float32[::1]"
ROWS = "float32[:, ::1]"
BY_ROLE = "float32[:, :, ::1]"
RULES = (BY_ROLE, "float32[:, :, :, ::1]")  # those of leaves, and those of inner queries
WHOLE = "int64[::1]"
INDICES = "uint32[::1]"  # with no sign, so that Numba does not check for one
FLAGS = "boolean[:, ::1]"
SHARED = ("int64[:, ::1]", WHOLE, WHOLE, ROWS, ROWS, ROWS, BY_ROLE, WHOLE)


@inlined
def cuts_of(parent: int, shape: int, starts: ndarray, cut_starts: ndarray) -> tuple[int, int]:
    """The start and the end of a rectangle's cuts."""
    each = (cut_starts[shape + 1] - cut_starts[shape]) // (starts[shape + 1] - starts[shape])
    start = cut_starts[shape] + each * (parent - starts[shape])
    return start, start + each


@inlined
def join(
    result: ndarray, cuts: ndarray, layouts: ndarray, as_child: ndarray, exponents: ndarray
) -> int:
    """Sum over one rectangle's cuts, for its inside values. Return their exponent."""
    largest = exponents[cuts[0, 0]] + exponents[cuts[0, 1]]
    for cut in range(1, len(cuts)):
        largest = max(largest, exponents[cuts[cut, 0]] + exponents[cuts[cut, 1]])
    for block in range(len(result) // BLOCK):
        low = block * BLOCK
        high = low + LANES
        total_low = total_high = full(0)
        for cut in range(len(cuts)):
            first, second, role, layout = cuts[cut, 0], cuts[cut, 1], cuts[cut, 2], cuts[cut, 3]
            exponent = exponents[first] + exponents[second] - largest
            if exponent < -WIDEST:
                continue
            weight = full(power(exponent))
            firsts = as_child[role, first]
            seconds = as_child[role + 1, second]
            pairs_low = load(firsts[low:]) * load(seconds[low:])
            pairs_high = load(firsts[high:]) * load(seconds[high:])
            total_low += weight * load(layouts[layout, low:]) * pairs_low
            total_high += weight * load(layouts[layout, high:]) * pairs_high
        store(result[low:], total_low)
        store(result[high:], total_high)
    return largest + rescale(result)


@inlined
def apply_rules(
    as_child: ndarray, inside: ndarray, rules: ndarray, has_role: ndarray, start: int, end: int
) -> None:
    """Fill in `as_child` for one shape. Role by role, its rules stay in the nearest cache."""
    for role in range(ROLES):
        for rectangle in range(start, end):
            if has_role[role, rectangle]:
                multiply(as_child[role, rectangle], inside[rectangle], rules[role])


@compiled(*SHARED, FLAGS, *RULES)
def up(
    cuts: ndarray,
    starts: ndarray,
    cut_starts: ndarray,
    layouts: ndarray,
    tiles: ndarray,
    inside: ndarray,
    as_child: ndarray,
    exponents: ndarray,
    has_role: ndarray,
    leaf_up: ndarray,
    inner_up: ndarray,
) -> None:
    """Fill in `inside`, `as_child` and `exponents`. Those of single tiles stay 0."""
    apply_rules(as_child, tiles, leaf_up, has_role, 0, len(tiles))
    for shape in range(1, len(starts) - 1):
        for parent in range(starts[shape], starts[shape + 1]):
            start, end = cuts_of(parent, shape, starts, cut_starts)
            exponents[parent] = join(inside[parent], cuts[start:end], layouts, as_child, exponents)
        if shape <= len(inner_up):
            rules = inner_up[shape - 1]
            apply_rules(as_child, inside, rules, has_role, starts[shape], starts[shape + 1])


@inlined
def clear(row: ndarray) -> None:
    for part in range(len(row) // LANES):
        store(row[part * LANES :], full(0))


@inlined
def add(row: ndarray, lane: int, values: float32) -> None:
    store(row[lane:], load(row[lane:]) + values)


@inlined
def through_rules(
    outside: ndarray,
    inside: ndarray,
    as_child: ndarray,
    child_gradients: ndarray,
    is_reached: ndarray,
    listed: ndarray,
    rules: ndarray,
    rule_gradient: ndarray,
    rectangle: int,
) -> bool:
    """Find a rectangle's outside values from its gradients as a child. Say whether it has any."""
    clear(outside)
    has_any = False
    for role in range(ROLES):
        if not is_reached[role, rectangle]:
            continue
        is_reached[role, rectangle] = False  # for the next grid
        gradients = child_gradients[role, rectangle]
        # List the parents' queries that matter. A branch here would be hard for a CPU to predict.
        count = 0
        for query in range(rules.shape[1]):
            listed[count] = query
            count += gradients[query] * as_child[role, rectangle, query] >= NEGLIGIBLE
        has_any |= count > 0
        for block in range(len(outside) // BLOCK):
            low = block * BLOCK
            high = low + LANES
            inside_low = load(inside[low:])
            inside_high = load(inside[high:])
            total_low = load(outside[low:])
            total_high = load(outside[high:])
            for number in range(count):
                query = listed[number]
                gradient = full(gradients[query])
                total_low += gradient * load(rules[role, query, low:])
                total_high += gradient * load(rules[role, query, high:])
                add(rule_gradient[role, query], low, gradient * inside_low)
                add(rule_gradient[role, query], high, gradient * inside_high)
            store(outside[low:], total_low)
            store(outside[high:], total_high)
        clear(child_gradients[role, rectangle])
    return has_any


@inlined
def share_out(
    outside: ndarray,
    exponent: int,
    cuts: ndarray,
    layouts: ndarray,
    as_child: ndarray,
    exponents: ndarray,
    child_gradients: ndarray,
    is_reached: ndarray,
    layout_gradient: ndarray,
    shares: ndarray,
) -> None:
    """Pass one parent's `outside` on to its children. Each cut's posterior goes to `shares`."""
    for cut in range(len(cuts)):
        first, second, role, layout = cuts[cut, 0], cuts[cut, 1], cuts[cut, 2], cuts[cut, 3]
        weight = full(power(exponents[first] + exponents[second] - exponent))
        firsts = as_child[role, first]
        seconds = as_child[role + 1, second]
        total = full(0)
        for part in range(len(outside) // LANES):
            lane = part * LANES
            above = weight * load(outside[lane:]) * load(layouts[layout, lane:])
            total += above * (load(firsts[lane:]) * load(seconds[lane:]))
        share = sum_of_lanes(total)
        if share < NEGLIGIBLE:
            continue
        shares[cut] = share
        is_reached[role, first] = True
        is_reached[role + 1, second] = True

        # Each factor's gradient is the parent's times the other factors.
        for part in range(len(outside) // LANES):
            lane = part * LANES
            above = weight * load(outside[lane:])
            of_first = load(firsts[lane:])
            of_second = load(seconds[lane:])
            of_layout = load(layouts[layout, lane:])
            add(layout_gradient[layout], lane, above * (of_first * of_second))
            add(child_gradients[role, first], lane, above * of_layout * of_second)
            add(child_gradients[role + 1, second], lane, above * of_layout * of_first)


@compiled(*SHARED, *RULES, ROWS, ROWS, BY_ROLE, FLAGS, INDICES, ROWS, *RULES, FLOATS)
def down(
    cuts: ndarray,
    starts: ndarray,
    cut_starts: ndarray,
    layouts: ndarray,
    tiles: ndarray,
    inside: ndarray,
    as_child: ndarray,
    exponents: ndarray,
    leaf_down: ndarray,
    inner_down: ndarray,
    tiles_outside: ndarray,
    outside: ndarray,
    child_gradients: ndarray,
    is_reached: ndarray,
    listed: ndarray,
    layout_gradient: ndarray,
    leaf_gradient: ndarray,
    inner_gradient: ndarray,
    shares: ndarray,
) -> None:
    """Fill in all outside values from those of the whole grid, and add to the three gradients.

    `child_gradients`, `is_reached` and `listed` are room to work in.
    The first two hold zeros before and after.
    """
    shares[:] = 0
    children = (as_child, child_gradients, is_reached, listed)
    for shape in range(len(starts) - 2, 0, -1):
        for parent in range(starts[shape], starts[shape + 1]):
            if shape <= len(inner_down):
                rules = (inner_down[shape - 1], inner_gradient[shape - 1])
                if not through_rules(outside[parent], inside[parent], *children, *rules, parent):
                    continue
            start, end = cuts_of(parent, shape, starts, cut_starts)
            share_out(
                outside[parent],
                exponents[parent],
                cuts[start:end],
                layouts,
                as_child,
                exponents,
                child_gradients,
                is_reached,
                layout_gradient,
                shares[start:end],
            )
    for tile in range(len(tiles)):
        through_rules(tiles_outside[tile], tiles[tile], *children, leaf_down, leaf_gradient, tile)
