"""Sequences on a background coloured by state, and the transitions between the states."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from emcli.data.batch import Array
from emcli.plots.style import INK, label, legend, panels
from emcli.plots.view import Observed, View

_MOST_PANELS = 6
_RESOLUTION = 3000  # points across the figure
_STEP_BY_STEP = 300  # Longer sequences of symbols are shown by the symbols' running shares.
_WINDOWS = 60
_MOST_SYMBOLS = 30
_DASHES = ("-", "--", ":", "-.")


def sequence(view: View) -> Figure:
    names = view.at_most(view.columns, 3, "column")
    sequences = view.sequences(_MOST_PANELS // len(names))
    pairs = [(title, observed, name) for title, observed in sequences for name in names]
    figure, axes = panels(len(pairs), 1, 8.5, 2.8 if len(pairs) == 1 else 1.7)
    for ax, (title, observed, name) in zip(axes, pairs, strict=True):
        (_symbols if view.schema[name].categories else _numbers)(view, ax, observed, name)
        _background(view, ax, observed.labels)
        ax.set_title(label(f"sequence {title}" if title.isdecimal() else title, 70) * (name == names[0]), loc="left")
    axes[-1].set_xlabel("position")
    legend(figure, view.names, view.noun)
    return figure


def _edges(length: int, count: int) -> Array:
    return np.linspace(0, length, min(length, count) + 1).round().astype(int)


def _background(view: View, ax: Any, path: Array) -> None:
    """Where a point of the figure spans several steps, their colours blend."""
    edges, limits = _edges(len(path), _RESOLUTION), ax.get_ylim()
    shares = [np.bincount(steps, minlength=view.k) / len(steps) for steps in np.split(path, edges[1:-1])]
    colours = np.clip(shares @ view.colours, 0, 1)[None]
    ax.imshow(colours, extent=(-0.5, len(path) - 0.5, *limits), aspect="auto", alpha=0.3, interpolation="nearest")


def _numbers(view: View, ax: Any, observed: Observed, name: str) -> None:
    values = observed.rows.columns[name]
    if len(values) <= _RESOLUTION:
        ax.plot(values, color=INK, lw=0.6, zorder=1)
        ax.scatter(
            np.arange(len(values)), values, s=np.clip(3000 / len(values), 3, 20), c=view.colours[observed.labels]
        )
    else:
        firsts = _edges(len(values), _RESOLUTION)[:-1]
        ax.fill_between(
            firsts, np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts), color=INK, alpha=0.6, lw=0
        )
    ax.set_ylabel(label(name, 20))


def _symbols(view: View, ax: Any, observed: Observed, name: str) -> None:
    codes, column = observed.rows.columns[name], view.schema[name]
    symbols = [label(each, 14) for each in column.categories or ()]
    if len(codes) > _STEP_BY_STEP:
        return _shares(ax, codes, symbols, np.sort(np.argsort(column.counts)[-len(_DASHES) :]))
    seen = np.flatnonzero(codes >= 0)
    ax.scatter(seen, codes[seen], s=np.clip(3000 / len(codes), 8, 40), c=view.colours[observed.labels[seen]])
    ax.set_ylim(len(symbols) - 0.5, -0.5)
    ax.set_yticks(*([range(len(symbols)), symbols] if len(symbols) <= _MOST_SYMBOLS else [[]]))
    return None


def _shares(ax: Any, codes: Array, symbols: list[str], commonest: Array) -> None:
    edges = _edges(len(codes), min(_WINDOWS, len(codes) // 20))
    counts = np.array(
        [np.bincount(steps[steps >= 0], minlength=len(symbols)) for steps in np.split(codes, edges[1:-1])]
    )
    shares, middles = counts / counts.sum(1, keepdims=True), (edges[:-1] + edges[1:]) / 2
    lines = [
        ax.plot(middles, shares[:, code], dashes, color=INK, lw=1.2)[0]
        for code, dashes in zip(commonest, _DASHES, strict=False)
    ]
    ax.legend(
        lines,
        [symbols[code] for code in commonest],
        ncols=4,
        loc="lower right",
        bbox_to_anchor=(1, 0.98),
        borderaxespad=0,
    )
    ax.set_ylabel(f"share in {edges[1]:,} steps")


def transitions(view: View) -> Figure:
    moves, side = np.array(view.parameters["transitions"]), float(np.clip(0.6 * view.k + 1, 3.2, 10))
    figure, (ax,) = panels(1, 1, side, side - 0.5)
    figure.colorbar(ax.imshow(moves, cmap="Blues", vmin=0, vmax=1), label="probability")
    if view.k <= _MOST_SYMBOLS:
        ax.set_xticks(range(view.k), view.names, rotation=90 * (max(map(len, view.names)) > 8))
        ax.set_yticks(range(view.k), view.names)
    for (source, target), chance in np.ndenumerate(moves if view.k <= 15 else []):
        text = f"{chance:.0e}" if 1e-9 < chance < 0.0005 else f"{chance:.3f}"
        ax.text(target, source, text, ha="center", va="center", color="white" if chance > 0.55 else INK)
    ax.set(xlabel="to state", ylabel="from state")
    return figure
