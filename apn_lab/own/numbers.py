"""Cutting a line of ink into digits. Geometry proposes the cuts, and the best reading chooses among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from apn_lab.own.digit_form import framed
from apn_lab.own.ink import AROUND, EDGE

MOST_PIECES, MOST_IN_A_DIGIT = 60, 6
CUT = JOIN = 3.0  # in nats, the cost of cutting through ink, and of joining two blots that are each as tall as a digit


@dataclass(frozen=True)
class Digit:
    mask: np.ndarray  # its ink
    image: np.ndarray  # in MNIST's form
    frame: tuple[float, float, float]  # see `framed`
    label: int
    confidence: float


def pieces_of(ink: np.ndarray) -> tuple[np.ndarray, list[int], int]:
    """Numbers from 1, left to right, of pieces that each lie in one digit. Also their blots, and the line's height."""
    blots, count = ndimage.label(ink > EDGE, AROUND)
    places, weights = ndimage.find_objects(blots), np.bincount(blots.ravel(), ink.ravel())[1:]
    height = max(y.stop - y.start for y, _ in places)
    found = []
    for number in (1 + np.flatnonzero(weights > 0.04 * weights.max())).tolist():
        blot, (_, across) = blots == number, places[number - 1]
        profile, columns = (ink * blot).sum(axis=0), np.arange(ink.shape[1])
        cuts, reach = [across.start, across.stop], max(1, round(height / 5))
        for column in np.argsort(profile, kind="stable") if across.stop - across.start > 0.9 * height else ():
            if across.start < column < across.stop and min(abs(column - cut) for cut in cuts) >= reach:
                cuts.append(int(column))  # digits may touch where a wide blot is thin
        cuts.sort()
        found += [(blot & (columns >= a) & (columns < b), number) for a, b in zip(cuts, cuts[1:], strict=False)]
    found.sort(key=lambda piece: piece[0].nonzero()[1].mean())
    pieces = np.zeros_like(blots)
    for number, (mask, _) in enumerate(found, start=1):
        pieces[mask] = number
    nearest = ndimage.distance_transform_edt(pieces == 0, return_distances=False, return_indices=True)
    return pieces[tuple(nearest)] * (ink > 0), [blot for _, blot in found], height


def oddness(mask: np.ndarray, height: int) -> float:
    """In nats, how unlike one digit of this line a shape is: too low, too wide, or with a gap from top to bottom."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    tall, wide, gap = (np.ptp(rows) + 1) / height, np.ptp(columns) + 1, np.diff(columns).max(initial=1) - 1
    tall_blots = [
        y for y, _ in ndimage.find_objects(ndimage.label(mask, AROUND)[0]) if y.stop - y.start > 0.75 * height
    ]
    return (
        JOIN * len(tall_blots[1:])
        + 25 * max(0.65 - tall, 0)
        + 5 * max(wide / max(height, int(np.ptp(rows))) - 1.1, 0)
        + 25 * gap / height
    )


def digits_of(ink: np.ndarray, read: Callable[[Tensor], tuple[Tensor, Tensor]], name: str) -> list[Digit]:
    """In reading order. `read` gives labels and confidences."""
    pieces, blots, height = pieces_of(ink)
    if (count := len(blots)) > MOST_PIECES:
        raise ValueError(
            f"{name} does not look like a number: it has {count} pieces of ink, and the limit is {MOST_PIECES}"
        )
    masks, odd = {}, {}
    for start in range(count):
        for stop in range(start + 1, count + 1):
            mask, is_all = (pieces > start) & (pieces <= stop), stop - start == count
            if is_all or stop - start <= MOST_IN_A_DIGIT:
                cost = oddness(mask & (ink > EDGE), height)
                if cost < 10 or is_all or stop == start + 1:
                    masks[start, stop], odd[start, stop] = mask, cost
    forms = {}
    for span, mask in masks.items():
        ((rows, columns),) = ndimage.find_objects(mask.astype(np.uint8))
        image, (left, top, pixel) = framed((ink * mask)[rows, columns])
        forms[span] = image, (left + columns.start, top + rows.start, pixel)
    labels, confidences = read(torch.from_numpy(np.stack([image for image, _ in forms.values()]))[:, None])
    best: dict[int, tuple[float, list[Digit]]] = {0: (0.0, [])}
    for (start, stop), label, sure in zip(masks, labels.tolist(), confidences.tolist(), strict=True):
        cut = CUT * bool(set(blots[:start]) & set(blots[start:]))
        cost = best[start][0] + 0.5 + cut + odd[start, stop] - math.log(sure + 1e-3)
        if stop not in best or cost < best[stop][0]:
            digit = Digit(masks[start, stop] & (ink > EDGE), *forms[start, stop], label, sure)
            best[stop] = cost, [*best[start][1], digit]
    return best[count][1]
