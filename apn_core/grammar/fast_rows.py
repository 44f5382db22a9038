"""What the compiled charts of sentences and of pictures do to one row of queries.

A row is padded with zeros to whole blocks. Its scale is a power of 2, kept as the exponent.
Numba compiles again only when a file of loops changes, so touch those after changing this one.
"""

import math

import numpy as np
from numpy import float32, ndarray

from apn_core.compiling import inlined
from apn_core.vectors import LANES, full, largest_lane, load, maximum, store

BLOCK = 2 * LANES
WIDEST = 115  # exponent of a cut's weight. A smaller weight is rounded up, as in chart.py
POWERS = (2.0 ** np.arange(-WIDEST, WIDEST + 1)).astype(float32)
SMALLEST = 1e-20  # inside value. A smaller one is lost beside the rules' floor, and may be slow


@inlined
def power(exponent: int) -> float32:
    return POWERS[min(max(exponent, -WIDEST), WIDEST) + WIDEST]


@inlined
def multiply(result: ndarray, row: ndarray, matrix: ndarray) -> None:
    """result = row @ matrix. Four sums at a time keep the CPU busy."""
    for block in range(matrix.shape[1] // BLOCK):
        low = block * BLOCK
        high = low + LANES
        even_low = even_high = odd_low = odd_high = full(0)
        for pair in range(len(matrix) // 2):
            even = 2 * pair
            odd = even + 1
            even_low += full(row[even]) * load(matrix[even, low:])
            even_high += full(row[even]) * load(matrix[even, high:])
            odd_low += full(row[odd]) * load(matrix[odd, low:])
            odd_high += full(row[odd]) * load(matrix[odd, high:])
        store(result[low:], even_low + odd_low)
        store(result[high:], even_high + odd_high)


@inlined
def rescale(values: ndarray) -> int:
    """Divide values by the power of 2 that brings the largest near 1, and return its exponent."""
    peaks = full(0)
    for part in range(len(values) // LANES):
        peaks = maximum(peaks, load(values[part * LANES :]))
    _, exponent = math.frexp(largest_lane(peaks))
    for part in range(len(values) // LANES):
        scaled = full(power(-exponent)) * load(values[part * LANES :])
        store(values[part * LANES :], maximum(scaled, full(SMALLEST)))
    return exponent
