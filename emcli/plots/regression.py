"""Each class's expected response along one predictor, with the others at their mean or commonest category."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from emcli.data.batch import Array, Labels
from emcli.data.schema import Column
from emcli.plots.distributions import draw_points
from emcli.plots.style import INK, label, legend, panels
from emcli.plots.view import View

_MOST_PANELS = 9
_MOST_TICKS = 30


def regression(view: View) -> Figure:
    """A panel for each predictor, and with a response of several categories, for each of those too."""
    response, predictors = str(view.saved.options.response), view.chosen(view.saved.options.predictors or ())
    curves = {name: _curves(view, name) for name in predictors[:_MOST_PANELS] or [""]}
    pairs = [(name, outcome) for name in predictors or [""] for outcome in next(iter(curves.values()))]
    pairs = view.at_most(pairs, _MOST_PANELS, "panel")
    figure, axes = panels(len(pairs), 3, *((5.6, 3.9) if len(pairs) == 1 else (3.3, 2.9)))
    for ax, (name, outcome) in zip(axes, pairs, strict=True):
        if view.observed and name and outcome == "prediction":
            _points(view, ax, name, response)
        _lines(view, ax, name, curves[name][outcome])
        ax.set(xlabel=label(name), ylabel=_axis_title(view, response, outcome))
    legend(figure, view.captions, view.noun)
    return figure


def _size_column(view: View) -> str | None:
    """Trials or exposure. The curves are for one of them, and the points are divided by it."""
    options = view.saved.options
    return options.trials if isinstance(options.trials, str) else options.exposure


def _grid(view: View, name: str) -> Array:
    if not name:
        return np.zeros(1)
    column = view.schema[name]
    if column.categories:
        return np.arange(min(len(column.categories), _MOST_TICKS))
    return np.linspace(column.low, column.high, 200)


def _typical(column: Column) -> float:
    return float(np.argmax(column.counts)) if column.categories else column.mean


def _curves(view: View, name: str) -> dict[str, Array]:
    """(k, points) of the expected response, or of each category's probability."""
    assert view.family
    others = {each: _typical(view.schema[each]) for each in view.saved.options.predictors or ()}
    rows = view.rows_at(name, _grid(view, name), others | {str(_size_column(view)): 1})
    tables = [
        view.family.predict(view.saved.params, rows, sure[:, None].repeat(rows.size, 1)) for sure in np.eye(view.k)
    ]
    numeric = [key for key, cells in tables[0].items() if not isinstance(cells, Labels)]
    keys = ["prediction"] if "prediction" in numeric else numeric
    return {key: np.array([table[key] for table in tables]) for key in keys}


def _lines(view: View, ax: Any, name: str, curves: Array) -> None:
    grid, categories = _grid(view, name), view.schema[name].categories if name else [""]
    for curve, colour in zip(curves, view.colours, strict=True):
        ax.plot(grid, curve, "o:" if categories else "-", color=colour, lw=2.2, ms=9, markeredgecolor=INK)
    if categories:
        ticks = [label(each, 14) for each in categories[: len(grid)]]
        ax.set_xticks(grid, ticks, rotation=90 * (sum(map(len, ticks)) > 30))
        ax.set_xlim(-0.5, len(grid) - 0.5)


def _points(view: View, ax: Any, name: str, response: str) -> None:
    assert view.observed
    rows, size = view.observed.points().rows, _size_column(view)
    x, y = (
        np.where(rows.columns[each] < 0, np.nan, rows.columns[each])
        if view.schema[each].categories
        else rows.columns[each]
        for each in (name, response)
    )
    if len(values := np.unique(x[~np.isnan(x)])) <= 10:  # Points on a few values would hide each other.
        gap = np.diff(values).min() if len(values) > 1 else 1
        x = x + gap * np.random.default_rng(0).uniform(-0.12, 0.12, len(x))
    draw_points(view, ax, x, y / rows.columns[size] if size else y)


def _axis_title(view: View, response: str, outcome: str) -> str:
    if outcome != "prediction":
        return f"P({label(response, 16)} = {label(outcome.removeprefix('probability_'), 16)})"
    if categories := view.schema[response].categories:
        return f"P({label(response, 16)} = {label(categories[1], 16)})"
    return label(f"{response} / {size}" if (size := _size_column(view)) else response)
