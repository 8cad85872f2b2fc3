"""What sets the components apart, item by item: class profiles, factor loadings and a topic's top words."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from emcli.data.batch import Array
from emcli.errors import InputError
from emcli.plots.style import GREY, label, legend, palette, panels
from emcli.plots.view import View

_MOST_LINES = 80
_MOST_TOPICS = 50
_WORDS = 10
_LINE_HEIGHT = 0.26  # inches

_Item = tuple[str, str, Array]  # the points of one group are joined; its label; its value in each component


def profiles(view: View) -> Figure:
    """Probabilities in one panel; means in another, in standard deviations, as the columns' units differ."""
    parts = {"probability": _probabilities(view), "mean, in standard deviations from the overall mean": _means(view)}
    parts = {title: view.at_most(items, _MOST_LINES, "line") for title, items in parts.items() if items}
    if not parts:
        raise InputError("These columns have no profile. Choose another --kind.")
    heights = [len(items) * _LINE_HEIGHT + 0.9 for items in parts.values()]
    figure, axes = panels(len(parts), 1, 6.4, max(sum(heights), 2.2) / len(parts), height_ratios=heights)
    for ax, (title, items) in zip(axes, parts.items(), strict=True):
        _profile(view, ax, items)
        ax.set(xlabel=title, xlim=(-0.02, 1.02) if title == "probability" else None)
    legend(figure, view.captions, view.noun)
    return figure


def _probabilities(view: View) -> list[_Item]:
    items, shown = list[_Item](), view.parameters.get("columns", {})
    for name in view.columns if view.asked else shown:
        if "probabilities" not in shown.get(name, {}):
            continue
        chances = np.array(shown[name]["probabilities"], float)
        categories = shown[name].get("categories") or [shown[name].get("success")]
        if len(categories) <= 2:  # One line says all, and such lines are joined across the columns.
            text = label(name) if categories[-1] is None else f"{label(name, 28)}: {label(categories[-1], 24)}"
            items.append(("", text, chances.reshape(view.k, -1)[:, -1]))
        else:
            lines = zip(categories, chances.T, strict=True)
            items += [(name, f"{label(name, 28)}: {label(each, 24)}", line) for each, line in lines]
    return items


def _means(view: View) -> list[_Item]:
    means = {name: _mean(view, name) for name in view.columns}
    return [
        ("", label(name), (mean - view.schema[name].mean) / view.schema[name].sd)
        for name, mean in means.items()
        if mean is not None
    ]


def _mean(view: View, name: str) -> Array | None:
    if (rates := view.by_component(name, "rates")) is None:
        return view.by_component(name, "centers" if "centers" in view.parameters else "means")
    shapes = view.by_component(name, "shapes")
    return rates if view.support(name) == "counts" else (1 if shapes is None else shapes) / rates


def _profile(view: View, ax: Any, items: list[_Item]) -> None:
    groups, texts, values = zip(*items, strict=True)
    breaks = np.flatnonzero([a != b for a, b in pairwise(groups)]) + 1
    places = np.arange(len(items)) + 0.6 * np.searchsorted(breaks, np.arange(len(items)), side="right")
    sizes = np.linspace(9, 5, view.k)  # so that a point does not hide an equal one
    for line, colour, ms in zip(np.transpose(values), view.colours, sizes, strict=True):
        ax.plot(np.insert(line, breaks, np.nan), np.insert(places, breaks, np.nan), "o-", color=colour, ms=ms, lw=1.3)
    _name_lines(ax, places, texts)
    ax.grid(True)


def _name_lines(ax: Any, places: Array, texts: Any) -> None:
    ax.set_yticks(places, texts)
    ax.set_ylim(places[-1] + 0.7, -0.7)
    ax.tick_params("y", length=0)


def loadings(view: View) -> Figure:
    names, factors = view.at_most(view.columns, _MOST_LINES, "column"), list(view.parameters["factors"])
    table, places = np.array([view.parameters["loadings"][name] for name in names], float), np.arange(len(names))
    figure, axes = panels(len(factors), 6, 2.6, len(names) * _LINE_HEIGHT + 1, sharey=True)
    for ax, factor, line, colour in zip(axes, factors, table.T, palette(len(factors)), strict=True):
        ax.bar_label(
            ax.barh(places, line, color=colour), [f"{each:.2f}" if round(each, 2) else "" for each in line], padding=3
        )
        ax.axvline(0, color=GREY, lw=1)
        ax.set(title=label(factor), xlabel="loading", xlim=(min(0, table.min() - 0.35 * (table.min() < -0.005)), 1.15))
        _name_lines(ax, places, [label(name) for name in names])
    return figure


def words(view: View) -> Figure:
    topics, vocabulary = np.array(view.parameters["topics"]), view.parameters["vocabulary"]
    shown = view.at_most(range(len(topics)), _MOST_TOPICS, "topic", "")
    figure, axes = panels(len(shown), 5 if len(shown) > 8 else 4, 2.5, 2.4)
    for ax, topic, caption, colour in zip(axes, topics, view.captions, view.colours, strict=False):
        top = np.argsort(-topic, kind="stable")[:_WORDS]
        ax.barh(np.arange(len(top)), topic[top], color=colour)
        _name_lines(ax, np.arange(len(top)), [label(vocabulary[word], 18) for word in top])
        ax.set_title(caption if view.saved.options.names else f"topic {caption}", loc="left")
        ax.locator_params("x", nbins=3)
    figure.supxlabel("probability of the word in the topic", fontsize="medium")
    return figure
