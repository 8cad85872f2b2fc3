"""Successes and failures: Bernoulli columns, counts out of some trials, and a row of tosses of one coin."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Column, Schema
from emcli.domains import Probability, log, pseudo_likelihood, ratio
from emcli.errors import InputError, listing
from emcli.families.linear import for_each, gaps_as_zero, halves, paired, side_by_side, standardised
from emcli.families.rates import log_factorial, require_counts
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family

_MOST_TABULATED = 100_000  # With more trials, the counts are as good as a measurement.
_SIDES = (("t", "h"), ("tails", "heads"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"))


def two_sided(columns: Schema) -> Schema:
    """Columns of words, with their categories as failure and then success. Known pairs decide; else the spelling."""
    words = {word.casefold(): word for column in columns.values() for word in column.categories or ()}
    ordered = {}
    for name, column in columns.items():
        own = {word.casefold(): word for word in column.categories or ()}
        pairs = [pair for pair in _SIDES if own.keys() <= set(pair)]
        if pair := next((pair for pair in pairs if set(pair) <= words.keys()), pairs[0] if pairs else None):
            column = replace(column, categories=tuple(own.get(side) or words.get(side, side) for side in pair))
        ordered[name] = column
    return ordered


class Binomial(Family):
    """Without trials, the columns are tosses of one coin, and the likelihood is that of the tosses in their order."""

    name = "binomial"

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        self.columns, self.k, self.key = tuple(names), k, f"{self.name}.probabilities"
        self.trials = options.trials if self.name == "binomial" else 1
        self.given = (self.trials,) if isinstance(self.trials, str) else ()
        shown = list(names) if self.trials else ["tosses"]
        self.blocks = {self.key: Block.by_column("probabilities", Probability(), k, shown)}
        self.labels = {("columns", name, "family"): self.name for name in shown}
        for name in names:
            if (categories := schema[name].categories) and len(categories) != 2:
                raise InputError(f"'{name}' has {listing(categories)}, but needs a failure and a success. "
                                 f"Name them in the spec: categories: {{{name}: [failure, success]}}.")  # fmt: skip
            if categories and self.trials:
                self.labels["columns", name, "success"] = categories[1]
        trials = schema[self.trials].mean if isinstance(self.trials, str) else self.trials or 1
        overall = np.array([_mean(schema[name]) for name in names]) / (trials or 1)
        self.overall = np.clip(overall if self.trials else overall.mean(keepdims=True), 0, 1)
        if not isinstance(self.trials, str):
            self.outcomes = math.prod([self.trials + 1.0] * len(names)) if self.trials else len(names) + 1
            if self.trials and self.trials > _MOST_TABULATED:
                self.outcomes = np.inf
        self.coded = {name for name in names if schema[name].categories}
        self.fewest, self.width, self.cost = 2, 2 * len(shown) + 1, len(shown) * (1 + 0.4 * k)

    def _trials(self, rows: Rows) -> Array:
        return gaps_as_zero(rows.columns[self.trials]) if isinstance(self.trials, str) else np.array(self.trials or 1.0)

    def check(self, rows: Rows) -> None:
        require_counts(rows, self.given)
        for name in (name for name in self.columns if name not in self.coded):
            if self.name == "bernoulli" or not self.trials:
                remedy = "Give the number of trials with --trials" if not self.trials else "Use --family categorical"
                rows.require(name, np.isin(rows.columns[name], (0, 1)), f"is neither 0 nor 1. {remedy}, or correct it.")
            require_counts(rows, [name])
            rows.require(name, rows.columns[name] <= self._trials(rows), "is more than the trials. Check --trials.")

    def _outcomes(self, rows: Rows) -> tuple[Array, Array]:
        values = rows.matrix(self.columns).astype(float)
        observed = values >= 0
        successes = np.where(observed, values, 0)
        failures: Array = observed * self._trials(rows) - successes
        return (successes, failures) if self.trials else (successes.sum(0)[None], failures.sum(0)[None])

    def prepare(self, rows: Rows) -> Array:
        successes, failures = self._outcomes(rows)
        orders = np.zeros(rows.size)
        if self.trials not in (None, 1):
            orders = (log_factorial(successes + failures) - log_factorial(successes) - log_factorial(failures)).sum(0)
        return np.vstack([successes, failures, orders])

    def features(self, rows: Rows) -> Array:
        successes, failures = self._outcomes(rows)
        return standardised(ratio(successes, successes + failures, np.nan))

    def neutral(self) -> Params:
        return {self.key: for_each(self.overall, self.k)}

    def density(self, params: Params) -> Density:
        return paired(self.key, log(params[self.key]), log(1 - params[self.key]))

    def prior(self, params: Params, share: float) -> Stats:
        chances = params[self.key]
        successes = np.broadcast_to(share * self.overall, chances.shape)
        value = pseudo_likelihood(successes, chances) + pseudo_likelihood(share - successes, 1 - chances)
        return {"value": value, self.key: side_by_side(successes, share - successes)}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        successes, failures = halves(stats[self.key])
        # A probability must not round to 1 while failures still have a chance, for it could never come back.
        highest = np.where(failures > 0, 1 - 1e-15, 1)
        return {self.key: np.minimum(ratio(successes, successes + failures, params[self.key]), highest)}

    def gradient(self, params: Params, stats: Stats) -> Params:
        successes, failures = halves(stats[self.key])
        return {self.key: successes * (1 - params[self.key]) - failures * params[self.key]}

    def _encoded(self, counts: Array) -> dict[str, Array]:
        kinds = [np.int8 if name in self.coded else np.float64 for name in self.columns]
        return {name: values.astype(kind) for name, values, kind in zip(self.columns, counts, kinds, strict=True)}

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        means = params[self.key][0].T @ posteriors * self._trials(rows)
        return self._encoded(np.broadcast_to(np.rint(means), (len(self.columns), rows.size)))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        chances, shape = params[self.key][0].T[:, components], (len(self.columns), len(components))
        return self._encoded(rng.binomial(self._trials(template).astype(np.int64), chances, shape))


class Bernoulli(Binomial):
    name = "bernoulli"


def _mean(column: Column) -> float:
    return column.proportions[1] if column.categories else column.mean
