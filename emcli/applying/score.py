"""How well saved fits explain some data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from emcli.applying.application import Application, Part
from emcli.data.batch import Batch, Source
from emcli.data.dataset import without_weightless
from emcli.data.schema import having
from emcli.domains import IMPOSSIBLE
from emcli.errors import InputError
from emcli.params import Stats, add
from emcli.result.possible import require_possible
from emcli.result.saved import Saved, shown_count
from emcli.result.strict_json import dumps


def scores(application: Application, sources: Sequence[Source]) -> dict[Any, dict[str, Any]]:
    """For each fit that has rows in the data, under its name and in the order of the result file."""
    results, totals = application.results, dict[Any, Stats]()
    for weight in set(having(results.first.schema, "weight")) - application.ignored:
        application = replace(application, screen=partial(_weighted_rows, weight))
    for index, source in enumerate(sources):
        for parts in application.map(_expect, source, index):
            for name, stats in parts.items():
                totals[name] = add([totals.get(name, {}), stats])
    if not totals:
        raise InputError("The data has no row with a weight above 0, so there is nothing to score.")
    names: Iterator[Any] = (document[results.key] if results.key else None for document in results.documents)
    return {
        name: _figures(results.fits[name], totals[name]) if name in results.fits else {"error": results.failures[name]}
        for name in names
        if name in totals
    }


def score_chunks(application: Application, sources: Sequence[Source]) -> Iterator[bytes]:
    """JSON, or JSON Lines for the fits of --by or --each."""
    key = application.results.key
    for name, figures in scores(application, sources).items():
        yield dumps({key: name, **figures}, one_line=True) if key else dumps(figures)


def _weighted_rows(weight: str, batch: Batch) -> Batch:
    return without_weightless(weight, batch) if weight.casefold() in map(str.casefold, batch.columns) else batch


def _expect(parts: list[Part]) -> dict[Any, Stats]:
    return {part.name: _statistics(part, part.saved) if part.saved else {} for part in parts if part.rows.size}


def _statistics(part: Part, saved: Saved) -> Stats:
    model, params, rows = saved.model, saved.params, part.rows
    stats = model.assess(params, rows)
    if not stats["value"][0] > IMPOSSIBLE * model.plan.unit:
        require_possible(model, params, rows)
    return stats | {"score.rows": np.array(rows.size), "score.weight": rows.unit_weights @ np.diff(rows.offsets)}


@np.errstate(all="ignore")
def _figures(saved: Saved, stats: Stats) -> dict[str, Any]:
    if saved.options.sampling_weight:
        stats = {name: array * (stats["score.rows"] / stats["score.weight"]) for name, array in stats.items()}
    figures, n = saved.model.figures(saved.params, stats), float(stats["n"][0])
    figures.pop("bic", None)  # It judges a fit by the data that it was made from.
    if not all(math.isfinite(figure) for figure in figures.values() if isinstance(figure, float)):
        raise InputError(f"{saved.source} gives this data no finite score. Check that the two belong together.")
    return figures | {"n": shown_count(n)}
