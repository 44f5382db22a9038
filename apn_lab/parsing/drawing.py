"""What the figures of all trees share: their colours and their edges."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from apn_core.node import Node

HUES = (0, 1, 2, 3, 4, 5, 6, 8, 9)  # of the palette "tab20", but for its grey
DARK_COLOURS = [colormaps["tab20"](2 * hue)[:3] for hue in HUES]
LIGHT_COLOURS = [colormaps["tab20"](2 * hue + 1)[:3] for hue in HUES]
COLOURS = np.array(DARK_COLOURS + LIGHT_COLOURS)


def draw_edges(
    axes: Axes, root: Node, leaves: dict[Node, float], gap: float
) -> dict[Node, tuple[float, int]]:
    """Draw the edges above `leaves`, each at its x, stopping `gap` short of every node.

    Returns the x and y of each node that is drawn.
    """
    places = {leaf: (x, 0) for leaf, x in leaves.items()}
    lines = []
    for node in reversed(list(root)):  # children first
        below = [places[child] for child in node.children if child in places]
        if not below:
            continue
        xs, ys = zip(*below, strict=True)
        x = (min(xs) + max(xs)) / 2
        y = 1 + max(ys)
        places[node] = (x, y)
        for child_x, child_y in below:
            bar = [(x, y - 0.5), (child_x, y - 0.5)]
            lines.append([(x, y - gap), *bar, (child_x, child_y + gap)])
    axes.add_collection(LineCollection(lines, colors="0.6", linewidths=1, zorder=0))
    axes.set(ylim=(-0.6, places[root][1] + 0.6), xticks=[], yticks=[], frame_on=False)
    return places
