"""Numeric columns: a histogram under the components' densities, and a scatter with their ellipses."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from emcli.data.batch import Array
from emcli.plots.style import GREY, INK, label, legend, panels
from emcli.plots.view import Observed, View

_MOST_BARS = 100
_MASS = 0.95  # inside an ellipse
_FAINT = (1, 1, 1, 0.07)


def with_density(view: View) -> list[str]:
    """The chosen columns that have a distribution of their own along an axis."""
    if "centers" not in view.parameters and (view.family is None or view.family.given):
        return []
    tosses = [name for name in view.columns if view.families[name] == "binomial" and not view.saved.options.trials]
    return [name for name in view.columns if view.support(name) != "labels" and name not in tosses]


def with_ellipses(view: View) -> list[str]:
    names = [name for name in with_density(view) if view.support(name) == "reals"]
    return names if len(names) > 1 else []


def density(view: View) -> Figure:
    names = view.at_most(with_density(view), 12, "column")
    figure, axes = panels(len(names), 3, *((6, 3.7) if len(names) == 1 else (3.4, 2.6)))
    for name, ax in zip(names, axes, strict=True):
        _density(view, name, ax)
    legend(figure, view.captions, view.noun)
    return figure


def _density(view: View, name: str, ax: Any) -> None:
    counts = view.support(name) == "counts"
    values, weights = _present(view.observed, name)
    low, high = _reach(view, name, values)
    stepwise = counts and high - low <= _MOST_BARS
    if len(values):
        edges = np.arange(low - 0.5, high + 1) if stepwise else _edges(values, low, high)
        heights = np.histogram(values, edges, weights=weights)[0] / np.diff(edges) / weights.sum()
        ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color=GREY, edgecolor="white", linewidth=0.4)
    if view.family is None:
        ax.vlines(view.by_component(name, "centers"), 0, 1, view.colours, lw=2, transform=ax.get_xaxis_transform())
    else:
        grid = _grid(view, name, low, high)
        grid = np.unique(grid.round()) if counts else grid
        logs = view.family.density(view.saved.params)(view.family.prepare(view.rows_at(name, grid, {})))[0][0]
        curves, marks = np.exp(logs) * view.weights[:, None], {"marker": "o", "ms": 4} if stepwise else {}
        for curve, colour in zip(curves, view.colours, strict=True):
            ax.plot(grid, curve, color=colour, lw=1.8, **marks)
            ax.fill_between(grid, curve, color=colour, alpha=0.12, lw=0)
        ax.plot(grid, curves.sum(0), color=INK, lw=1.1, ls="--")
    ax.set(xlabel=label(name), ylabel="probability" if counts else "density", ylim=(0, None))
    ax.locator_params("x", integer=counts)


def _present(observed: Observed | None, name: str) -> tuple[Array, Array]:
    if observed is None:
        return np.empty(0), np.empty(0)
    values = observed.rows.columns[name]
    return values[~np.isnan(values)], observed.rows.unit_weights[~np.isnan(values)]


def _reach(view: View, name: str, values: Array) -> tuple[float, float]:
    column, support = view.schema[name], view.support(name)
    low, high = (values.min(), values.max()) if len(values) else (column.low, column.high)
    margin = 0.08 * ((high - low) or column.sd)
    if support == "counts":
        return low, high
    return (max(low, margin / 20) if support == "positives" else low - margin), high + margin


def _edges(values: Array, low: float, high: float) -> Array:
    """Rounded data gets bins of equally many possible values, or else the histogram would be a comb."""
    width = (high - low) / np.clip(2 * len(values) ** 0.45, 10, _MOST_BARS)
    step = np.diff(np.unique(values)).min(initial=high - low)
    width = max(1, round(width / step)) * step
    first = values.min() - step / 2
    return first + width * np.arange(np.ceil((values.max() - first) / width) + 2)


def _grid(view: View, name: str, low: float, high: float) -> Array:
    """Even, and finer around each mean, where a tight component would fall between the points."""
    grid = np.linspace(low, high, 500)
    if view.support(name) != "reals":
        return grid
    means, spreads = _moments(view, [name])
    near = (means + np.sqrt(spreads[:, 0]) * np.linspace(-5, 5, 101)).ravel()
    return np.union1d(grid, near[(near > low) & (near < high)])


def _moments(view: View, names: list[str]) -> tuple[Array, Array]:
    """(k, columns) and (k, columns, columns). k-means has no spread."""
    key = "centers" if "centers" in view.parameters else "means"
    means = np.array([view.by_component(name, key) for name in names]).T
    matrices = view.parameters.get("covariances") or view.parameters.get("scales")
    spreads = np.zeros((view.k, len(names), len(names)))
    for a, b in np.ndindex(spreads.shape[1:]):
        if matrices and names[a] in view.joint and names[b] in view.joint:
            spreads[:, a, b] = [each[view.joint.index(names[a])][view.joint.index(names[b])] for each in matrices]
        elif a == b and (variances := view.by_component(names[a], "variances")) is not None:
            spreads[:, a, b] = variances
    return means, spreads


def scatter(view: View) -> Figure:
    """Each pair of columns, as the lower half of a matrix."""
    names = view.at_most(with_ellipses(view), 6 if view.asked else 4, "column")
    side = len(names) - 1
    size = (5.6, 3.9) if side == 1 else (2.7, 2.4)
    figure, axes = panels(side * side, side, *size, sharex="col", sharey="row")
    for across, down in combinations(range(len(names)), 2):
        ax = axes[(down - 1) * side + across]
        _pair(view, [names[across], names[down]], ax)
        ax.set(xlabel=label(names[across]), ylabel=label(names[down]))
        ax.label_outer()
    for down, across in combinations(range(side), 2):
        axes[down * side + across].remove()
    legend(figure, view.captions, view.noun)
    return figure


def _pair(view: View, names: list[str], ax: Any) -> None:
    if view.observed:
        draw_points(view, ax, *view.observed.points().rows.matrix(names))
    angles, (means, spreads) = np.linspace(0, 2 * np.pi, 200), _moments(view, names)
    lengths, directions = np.linalg.eigh(spreads)
    axes = directions * np.sqrt(np.maximum(lengths, 0))[:, None] * _radii(view, names)[:, None, None]
    outlines = (axes @ [np.cos(angles), np.sin(angles)]).mT + means[:, None]
    ax.add_collection(PolyCollection(outlines, edgecolors=view.colours, facecolors=view.colours * _FAINT, lw=1.6))
    ax.scatter(*means.T, marker="X", s=81, c=view.colours, edgecolors=INK, linewidths=0.8, zorder=5)


def _radii(view: View, names: list[str]) -> Array:
    """Mahalanobis distances within which a bivariate Gaussian or t has that mass."""
    if all(view.families[name] == "student" for name in names):
        freedom = np.maximum(view.parameters["degrees_of_freedom"], 1)
        return np.sqrt(freedom * np.expm1(-2 / freedom * np.log(1 - _MASS)))
    return np.full(view.k, np.sqrt(-2 * np.log(1 - _MASS)))


def draw_points(view: View, ax: Any, x: Array, y: Array) -> None:
    """Of the rows of `view.observed.points()`, coloured by their components."""
    assert view.observed
    colours, many = view.colours[view.observed.points().labels], len(x) > 1000
    ax.scatter(x, y, s=6 if many else 16, c=colours, alpha=0.35 if many else 0.65, linewidths=0, rasterized=many)
