"""A Bayesian network in layers, every parent above its children."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from emcli.plots.style import INK, label
from emcli.plots.view import View

_MOST_NODES = 200
_SWEEPS = 12
_OBSERVED = {"facecolor": "#dcebf5", "edgecolor": "#0072B2"}
_HIDDEN = {"facecolor": "white", "edgecolor": "#D55E00", "linestyle": "--"}

_Parents = Mapping[str, Sequence[str]]


def network(view: View) -> Figure:
    nodes = view.parameters["nodes"]
    names = view.at_most(view.chosen(list(nodes)), _MOST_NODES, "node")
    parents = {name: [parent for parent in nodes[name]["parents"] if parent in names] for name in names}
    layers = _untangled(_layers(parents), parents)
    places = _places(layers)
    texts = {name: label(name, 20) + ("" if name in view.schema else "\n(hidden)") for name in names}
    widest, spacing = max(map(len, layers)), 0.45 + 0.085 * max(len(label(name, 20)) for name in names)
    figure = Figure((max(3.0, widest * max(spacing, 1.1)), max(2.4, 0.95 * len(layers))))
    ax = figure.add_subplot(xlim=(-widest / 2, widest / 2), ylim=(len(layers) - 0.5, -0.5))
    ax.set_axis_off()
    boxes = {}
    for name, text in texts.items():
        look = {"boxstyle": "round,pad=0.45", **(_OBSERVED if name in view.schema else _HIDDEN)}
        boxes[name] = ax.text(*places[name], text, ha="center", va="center", bbox=look, in_layout=False)
    arrows = [(parent, child) for child in names for parent in parents[child]]
    for parent, child in arrows:
        bend = 0.22 * (places[child][1] - places[parent][1] > 1)  # around the layers between
        ends: Any = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[child].get_bbox_patch()}
        shape: Any = {"arrowstyle": "-|>", "mutation_scale": 12, "connectionstyle": f"arc3,rad={bend}"}
        # Arrows come after the boxes, whose size is known only once they are drawn.
        ax.add_patch(FancyArrowPatch(places[parent], places[child], color=INK, lw=0.9, zorder=4, **ends, **shape))
    return figure


def _layers(parents: _Parents) -> list[list[str]]:
    """Each root stands as low as it can, and each other node just below its parents, which keeps arrows short."""
    order, depths = list(TopologicalSorter(parents).static_order()), dict[str, int]()
    for name in reversed(order):
        depths[name] = min((depths[child] - 1 for child in parents if name in parents[child]), default=0)
    for name in order:
        depths[name] = max((depths[parent] + 1 for parent in parents[name]), default=depths[name])
    return [[name for name in parents if depths[name] == depth] for depth in sorted(set(depths.values()))]


def _places(layers: list[list[str]]) -> dict[str, tuple[float, float]]:
    return {
        name: (place - (len(layer) - 1) / 2, depth)
        for depth, layer in enumerate(layers)
        for place, name in enumerate(layer)
    }


def _untangled(layers: list[list[str]], parents: _Parents) -> list[list[str]]:
    """Each layer in turn is sorted by where its nodes' neighbours are, which undoes most crossings."""
    neighbours = {name: [*parents[name], *(child for child in parents if name in parents[child])] for name in parents}
    for layer in (layers + layers[::-1]) * _SWEEPS:
        places = _places(layers)
        pulls = {name: np.mean([places[each][0] for each in neighbours[name] or [name]]) for name in layer}
        layer.sort(key=pulls.__getitem__)
    return layers
