"""Positive amounts, with a shape and a rate."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import digamma, gammaln, zeta

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Positive
from emcli.errors import InputError
from emcli.families.linear import expected, figures, filled, for_each, linear, standardised
from emcli.families.rates import positive_means
from emcli.families.soundness import rows_of, spikes, unseen, unseen_cautions
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws

_SHAPES, _RATES, _SUMS = "gamma.shapes", "gamma.rates", "gamma.sums"


class Gamma(Family):
    """Its features are 1, y and log y for each column, where y is the value over the column's mean."""

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        self.columns, self.schema, self.k = tuple(names), {name: schema[name] for name in names}, k
        self.means = positive_means(schema, names)
        self.shapes = (self.means / figures(schema, names, "sd")) ** 2  # of the whole data, by moments
        self.blocks = {f"gamma.{key}": Block.by_column(key, Positive(), k, names) for key in ("shapes", "rates")}
        self.labels = {("columns", name, "family"): "gamma" for name in names}
        self.fewest, self.width, self.cost = 2, 3 * len(names), len(names) * (1 + 0.6 * k)

    def check(self, rows: Rows) -> None:
        for name in self.columns:
            rows.require(name, rows.columns[name] > 0, "is not above 0. Correct it, or choose another --family.")

    def prepare(self, rows: Rows) -> Array:
        values, observed = filled(rows, self.columns)
        values = values / self.means[:, None]
        return np.vstack([observed, values, np.log(values + ~observed)])

    def features(self, rows: Rows) -> Array:
        for name, shape in zip(self.columns, self.shapes, strict=True):
            if shape > 1e10:  # The density would have no digits left.
                raise InputError(f"'{name}' varies too little beside its mean for a gamma. Use --family gaussian.")
        return standardised(np.log(rows.matrix(self.columns)))

    def neutral(self) -> Params:
        return {_SHAPES: for_each(self.shapes, self.k), _RATES: for_each(self.shapes / self.means, self.k)}

    def _natural(self, params: Params) -> Array:
        shapes, rates = params[_SHAPES], params[_RATES] * self.means
        return np.concatenate([shapes * np.log(rates) - gammaln(shapes) - np.log(self.means), -rates, shapes - 1], -1)

    def density(self, params: Params) -> Density:
        return linear(_SUMS, self._natural(params))

    def prior(self, params: Params, share: float) -> Stats:
        natural = self._natural(params)
        typical = np.r_[np.ones(2 * len(self.columns)), digamma(self.shapes) - np.log(self.shapes)]
        return {"value": share * (natural @ typical).sum(1), _SUMS: np.broadcast_to(share * typical, natural.shape)}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        counts, sums, logs = np.split(stats[_SUMS], 3, axis=-1)
        means, logs, rates = sums / counts, logs / counts, params[_RATES] * self.means
        held = fixed.get(_RATES, np.False_)
        # Newton's method on the log of the shape, for digamma(shape) − log(rate) = the mean of log y.
        skew = np.maximum(np.log(means) - logs, 1e-15)  # zeta never returns from the shape of a negative one.
        shapes = np.where(
            held, rates * np.exp(logs) + 0.5, (3 - skew + np.sqrt((skew - 3) ** 2 + 24 * skew)) / (12 * skew)
        )
        for _ in range(12 if held.any() else 4):
            excess = digamma(shapes) - np.log(np.where(held, rates, shapes / means)) - logs
            shapes = shapes * np.exp(-np.clip(excess / (shapes * zeta(2, shapes) - ~held), -2, 2))
        idle = unseen(counts, stats)
        shapes = np.where(fixed.get(_SHAPES, False) | idle, params[_SHAPES], shapes)
        return {_SHAPES: shapes, _RATES: np.where(idle, rates, shapes / means) / self.means}

    def gradient(self, params: Params, stats: Stats) -> Params:
        counts, sums, logs = np.split(stats[_SUMS], 3, axis=-1)
        shapes, rates = params[_SHAPES], params[_RATES] * self.means
        by_shape = shapes * (counts * (np.log(rates) - digamma(shapes)) + logs)
        return {_SHAPES: by_shape, _RATES: counts * shapes - rates * sums}

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        sizes = rows_of(stats[_SUMS][..., : len(self.columns)], stats)
        return spikes(sizes, params[_SHAPES] / params[_RATES] ** 2, self.schema, known=fixed.get(_SHAPES))

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return unseen_cautions(self.columns, stats[_SUMS][..., : len(self.columns)], stats)

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return expected(self.columns, params[_SHAPES][0] / params[_RATES][0], posteriors)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        shapes, rates = (params[key][0].T[:, components] for key in (_SHAPES, _RATES))
        return dict(zip(self.columns, np.maximum(rng.gamma(shapes, 1 / rates), 1e-300), strict=True))
