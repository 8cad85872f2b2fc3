"""How the fit came about: the objective by iteration, and the criteria across the candidates."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from emcli.options import CRITERIA
from emcli.plots.style import INK, label, palette, panels
from emcli.plots.view import View

_OTHER_MEASURES = ("inertia", "perplexity", "mean_coherence")  # each on a scale of its own


def trace(view: View) -> Figure:
    saved = view.saved
    objective = saved.model.plan.sign * np.array(saved.document["fit"]["trace"], float)
    figure, (ax,) = panels(1, 1, 5.2, 3.3)
    ax.plot(objective, "o-" if len(objective) <= 60 else "-", color=palette(1)[0], ms=4)
    measure = "log_posterior" if saved.options.prior else saved.model.plan.measure
    ax.set(xlabel="iteration", ylabel=measure.replace("_", "-"))
    ax.locator_params("x", integer=True)
    ax.grid(True)
    return figure


def criteria(view: View) -> Figure:
    """Unsound candidates are left out, for their criteria mean nothing. A ring marks the chosen one."""
    options, everything = view.saved.options, view.saved.document["selection"]
    entries = [entry for entry in everything if entry["status"] != "degenerate"] or everything
    structures, deciding = list(dict.fromkeys(entry.get("covariance") for entry in entries)), options.criterion or "bic"
    if len(structures) > 1:
        lines = {label(each): (deciding, [e for e in entries if e.get("covariance") == each]) for each in structures}
        parts = {deciding.upper(): lines}
    else:
        lines = {key.upper(): (key, entries) for key in CRITERIA if key in entries[0]}
        # With overlapping classes, ICL climbs so steeply that it would flatten the others.
        apart = {"ICL": lines.pop("ICL")} if "ICL" in lines and deciding != "icl" else {}
        parts = {"criterion": lines, "ICL": apart}
    parts |= {key.replace("_", " "): {key: (key, entries)} for key in _OTHER_MEASURES if key in entries[0]}
    parts = {title: lines for title, lines in parts.items() if lines}
    figure, axes = panels(len(parts), 3, 5.6 if len(parts) == 1 else 4.2, 3.6)
    for ax, (title, lines) in zip(axes, parts.items(), strict=True):
        _curves(ax, lines)
        ax.set(xlabel="k", ylabel=title if len(lines) > 1 or title != "criterion" else next(iter(lines)))
    chosen = (options.components, next(iter(options.covariance or ()), None))
    for entry in entries:
        if (entry["k"], entry.get("covariance")) == chosen:
            height = entry.get(deciding, entry.get("perplexity"))
            axes[0].plot(entry["k"], height, "o", ms=14, markerfacecolor="none", markeredgecolor=INK)
    return figure


def _curves(ax: Any, lines: dict[str, tuple[str, list[dict[str, Any]]]]) -> None:
    for (name, (key, entries)), colour in zip(lines.items(), palette(len(lines)), strict=True):
        points = np.array(sorted((entry["k"], entry.get(key)) for entry in entries), float)
        ax.plot(*points.T, "o-", color=colour, ms=4, label=name)
    if len(lines) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    ax.locator_params("x", integer=True)
    ax.grid(True)
