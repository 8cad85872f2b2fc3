"""The Poisson and the exponential: either likelihood is rate^events · exp(−rate · exposure)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.survey import distinct_numbers
from emcli.domains import Domain, Positive, Rate, log, pseudo_likelihood, ratio
from emcli.families.linear import expected, figures, filled, for_each, halves, paired, side_by_side, standardised
from emcli.families.soundness import rows_of, spikes, unseen_cautions
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws


def require_counts(rows: Rows, names: Sequence[str]) -> None:
    for name in names:
        values = rows.columns[name]
        allowed = (values >= 0) & (values == np.rint(values))
        rows.require(name, allowed, "is not a count (0, 1, 2, ...). Correct it, or choose another --family.")


def log_factorial(counts: Array) -> Array:
    """Without scipy, whose import takes longer than a small fit."""
    values = distinct_numbers(counts)
    return np.array([math.lgamma(value + 1) for value in values.tolist()])[np.searchsorted(values, counts)]


class Rates(Family):
    """Rates enter as multiples of the overall rate, which keeps large counts from cancelling."""

    def __init__(self, family: str, names: Sequence[str], k: int, overall: Array, domain: Domain) -> None:
        self.columns, self.k, self.overall, self.key = tuple(names), k, overall, f"{family}.rates"
        self.blocks = {self.key: Block.by_column("rates", domain, k, names)}
        self.labels = {("columns", name, "family"): family for name in names}
        self.width, self.cost = 2 * len(names) + 1, len(names) * (1 + 0.4 * k)

    def block(self, events: Array, exposure: Array, constants: Array | float) -> Array:
        overall = self.overall[:, None]
        return np.vstack([events, exposure, (events * np.log(overall) - exposure * overall + constants).sum(0)])

    def features(self, rows: Rows) -> Array:
        return standardised(np.sqrt(rows.matrix(self.columns)))

    def neutral(self) -> Params:
        return {self.key: for_each(self.overall, self.k)}

    def density(self, params: Params) -> Density:
        return paired(self.key, log(params[self.key] / self.overall), self.overall - params[self.key])

    def prior(self, params: Params, share: float) -> Stats:
        rates = params[self.key]
        events = np.full(rates.shape, share)
        value = pseudo_likelihood(events, rates) - share * (rates / self.overall).sum((1, 2))
        return {"value": value, self.key: side_by_side(events, events / self.overall)}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return {self.key: ratio(*halves(stats[self.key]), params[self.key])}

    def gradient(self, params: Params, stats: Stats) -> Params:
        events, exposure = halves(stats[self.key])
        return {self.key: events - params[self.key] * exposure}


def positive_means(schema: Schema, names: Sequence[str]) -> Array:
    means = figures(schema, names, "mean")
    return np.where(means > 0, means, 1.0)


class Poisson(Rates):
    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        means = positive_means(schema, names)
        super().__init__("poisson", names, k, means, Rate(means))

    def check(self, rows: Rows) -> None:
        require_counts(rows, self.columns)

    def prepare(self, rows: Rows) -> Array:
        counts, observed = filled(rows, self.columns)
        return self.block(counts, observed, -log_factorial(counts))

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return rounded(expected(self.columns, params[self.key][0], posteriors))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        return dict(zip(self.columns, rng.poisson(params[self.key][0].T[:, components]).astype(float), strict=True))


def rounded(columns: dict[str, Array]) -> dict[str, Array]:
    """An imputed count is whole, so that the completed table can be fitted again."""
    return {name: np.rint(values) for name, values in columns.items()}


class Exponential(Rates):
    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        super().__init__("exponential", names, k, 1 / positive_means(schema, names), Positive())
        self.schema = {name: schema[name] for name in names}

    def check(self, rows: Rows) -> None:
        for name in self.columns:
            rows.require(name, rows.columns[name] >= 0, "is negative. Correct it, or choose another --family.")

    def prepare(self, rows: Rows) -> Array:
        durations, observed = filled(rows, self.columns)
        return self.block(observed, durations, 0.0)

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        sizes = rows_of(halves(stats[self.key])[0], stats)
        return spikes(sizes, params[self.key] ** -2, self.schema, known=fixed.get(self.key))

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return unseen_cautions(self.columns, halves(stats[self.key])[0], stats)

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return expected(self.columns, 1 / params[self.key][0], posteriors)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        return dict(zip(self.columns, rng.exponential(1 / params[self.key][0].T[:, components]), strict=True))
