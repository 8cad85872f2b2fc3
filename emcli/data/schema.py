"""What is known of each column that a fit uses. A model is built from this, and a result keeps it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows, present
from emcli.data.survey import count_codes
from emcli.frozen import frozen

Role: TypeAlias = Literal["modelled", "given", "label", "weight"]  # given: trials, exposure, predictors, covariates


@frozen
class Column:
    role: Role = "modelled"
    categories: tuple[str, ...] | None = None  # None: numbers
    open: bool = False  # an unknown category is missing rather than an error, as a new word is

    # The rest is weighted, and filled in by `summarise`.
    observed: float = 0.0
    missing: float = 0.0
    counts: tuple[float, ...] = ()  # of each category
    mean: float = 0.0
    variance: float = 0.0
    low: float = 0.0
    high: float = 0.0
    gap: float = 0.0  # the smallest between two values; 0 if there is one value

    @property
    def sd(self) -> float:
        """A scale, so never zero."""
        return self.variance**0.5 or 1.0

    @property
    def proportions(self) -> tuple[float, ...]:
        return tuple(count / self.observed if self.observed else 1 / len(self.counts) for count in self.counts)


Schema: TypeAlias = Mapping[str, Column]


def having(schema: Schema, role: Role) -> list[str]:
    return [name for name, column in schema.items() if column.role == role]


def summarise(schema: Schema, rows: Rows) -> Schema:
    """The schema with the figures of one shard."""
    weights = None if rows.weights is None else rows.row_weights
    summary = dict(schema)
    for name, values in rows.columns.items():
        seen = present(values)
        missing = len(seen) - np.count_nonzero(seen) if weights is None else weights[~seen].sum()
        summary[name] = column = replace(schema[name], missing=float(missing))
        values, weight = (values, weights) if seen.all() else (values[seen], None if weights is None else weights[seen])
        observed = float(len(values) if weight is None else weight.sum())
        if column.categories is not None:
            counts = count_codes(values, len(column.categories), weight)
            summary[name] = replace(column, observed=observed, counts=tuple(counts.tolist()))
        elif observed:
            summary[name] = replace(column, observed=observed, **_figures(values, weight, observed))
    return summary


def _figures(values: Array, weights: Array | None, observed: float) -> dict[str, Any]:
    ordered = np.sort(values)
    low, high, steps = float(ordered[0]), float(ordered[-1]), ordered[1:] - ordered[:-1]
    steps[steps == 0] = high - low
    residuals = values - low
    rise = float(residuals.sum() if weights is None else residuals @ weights) / observed
    residuals -= rise
    variance = float(residuals @ (residuals if weights is None else residuals * weights)) / observed
    return {
        "mean": low + rise,
        "variance": variance,
        "low": low,
        "high": high,
        "gap": float(steps.min(initial=high - low)),
    }


def combine(first: Schema, second: Schema) -> Schema:
    return {name: _combine(first[name], second[name]) for name in first}


def _combine(a: Column, b: Column) -> Column:
    if not (a.observed and b.observed):
        return replace(a if a.observed else b, missing=a.missing + b.missing)
    observed, apart = a.observed + b.observed, b.mean - a.mean
    share = b.observed / observed
    gaps = [gap for gap in (a.gap, b.gap, abs(a.low - b.low), abs(a.high - b.high)) if gap]
    return replace(
        a,
        observed=observed,
        missing=a.missing + b.missing,
        counts=tuple(x + y for x, y in zip(a.counts, b.counts, strict=True)),
        mean=a.mean + share * apart,
        variance=(1 - share) * a.variance + share * b.variance + share * (1 - share) * apart**2,
        low=min(a.low, b.low),
        high=max(a.high, b.high),
        gap=min(gaps, default=0.0),
    )
