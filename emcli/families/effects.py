"""Numeric columns whose means, or log rates, are linear in the components' scores.

The E-step is that of the unconstrained family. Its sums for each component are then the rows of a small regression.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Positive, ratio
from emcli.errors import listing
from emcli.families.diagonal import DiagonalGaussian
from emcli.families.linear import figures, halves
from emcli.families.loglinear import Scores
from emcli.families.membership import separation
from emcli.families.normal import remaining
from emcli.families.predictor import Contrasts, LinearPredictor, times
from emcli.families.rates import Poisson, positive_means
from emcli.families.soundness import spikes
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Path, Stats
from emcli.protocol import Density, Family, Flaws

_VARIANCES = "effects.variances"


class Effects(Family):
    shown: str  # the name under which a result gives the value of each component

    def __init__(self, key: str, free: Family, scores: Scores, center: Array, unit: Array | float) -> None:
        self.free, self.columns, self.design = free, free.columns, scores.design
        self.fewest, self.width, self.cost = free.fewest, free.width, free.cost
        count, absent = len(scores.values), np.array([[scores.absent[name]] for name in self.columns])
        self.predictor = predictor = LinearPredictor(
            key,
            Contrasts.single(1),
            len(absent),
            np.zeros(count),
            np.ones(count),
            absent=absent,
            center=center,
            unit=unit,
        )
        fields = dict[Path, Array]()
        for name, intercept, slopes in zip(self.columns, predictor.intercepts, predictor.slopes, strict=True):
            fields["columns", name, "intercept"], fields["columns", name, "effects"] = intercept.reshape(()), slopes[0]
        self.blocks = predictor.block(fields)
        self.labels = {**free.labels, **{("columns", name, self.shown): None for name in self.columns}}

    def _values(self, params: Params) -> Array:
        """(starts, k, columns): the linear predictor, in the user's units."""
        return times(params[self.predictor.key], self.design).mT

    def _means(self, params: Params) -> Array:
        return self._values(params)

    def _unconstrained(self, params: Params) -> Params:
        raise NotImplementedError

    def _regression(self, residuals: Array, variances: Array) -> Stats:
        return self.predictor.statistics(self.design, residuals.mT[:, :, None], variances.mT[:, :, None])

    def check(self, rows: Rows) -> None:
        self.free.check(rows)

    def prepare(self, rows: Rows) -> Any:
        return self.free.prepare(rows)

    def features(self, rows: Rows) -> Array:
        return self.free.features(rows)

    def neutral(self) -> Params:
        return self.predictor.neutral()

    def density(self, params: Params) -> Density:
        return self.free.density(self._unconstrained(params))

    def prior(self, params: Params, share: float) -> Stats:
        return self.free.prior(self._unconstrained(params), share)

    def permute(self, params: Params, order: Array) -> Params:
        own = {name: params[name] for name in self.blocks}
        return own | self.predictor.rearranged(params, self.design, lambda values: values[..., order])

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        by_column = zip(self.columns, self._means(params)[0].T.tolist(), strict=True)
        return {("columns", name, self.shown): means for name, means in by_column}

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return self.free.impute(self._unconstrained(params), rows, posteriors)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        return self.free.simulate(self._unconstrained(params), template, components, rng)


class GaussianEffects(Effects):
    """A column has one variance for all the components."""

    shown = "means"

    def __init__(self, names: Sequence[str], schema: Schema, scores: Scores, options: Options) -> None:
        self.sds, self.schema = figures(schema, names, "sd"), {name: schema[name] for name in names}
        free = DiagonalGaussian(names, schema, scores.values.shape[1], options)
        super().__init__("effects.means", free, scores, figures(schema, names, "mean"), self.sds)
        fields: dict[Path, Array] = {("columns", name, "variance"): np.array(j) for j, name in enumerate(names)}
        self.blocks = {**self.blocks, _VARIANCES: Block(Positive(), (len(names),), fields, ())}

    def _unconstrained(self, params: Params) -> Params:
        means = self._means(params)
        return {
            "gaussian.means": means,
            "gaussian.variances": np.broadcast_to(params[_VARIANCES][:, None], means.shape),
        }

    def neutral(self) -> Params:
        return super().neutral() | {_VARIANCES: self.sds[None] ** 2}

    def _statistics(self, stats: Stats) -> Stats:
        return self._regression(stats["gaussian.sums"] / self.sds, stats["gaussian.seen"])

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        variances = params[_VARIANCES]
        effects, fall = self.predictor.least_squares(params, self._statistics(stats), variances / self.sds**2, fixed)
        squares = remaining(stats["gaussian.squares"].sum(1), fall * self.sds**2)
        return effects | {_VARIANCES: ratio(squares, stats["gaussian.mass"].sum(1), variances)}

    def gradient(self, params: Params, stats: Stats) -> Params:
        key, precisions = self.predictor.key, self.sds**2 / params[_VARIANCES]
        return {
            key: self.predictor.gradient(self._statistics(stats))[key] * precisions[..., None],
            _VARIANCES: self.free.gradient(self._unconstrained(params), stats)["gaussian.variances"].sum(1),
        }

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        """No component can be a spike of its own, so each is judged as if it had all the rows."""
        variances = self._unconstrained(params)["gaussian.variances"]
        sizes = stats["gaussian.seen"].sum(1).max(-1, keepdims=True)
        return spikes(np.broadcast_to(sizes, variances.shape[:2]), variances, self.schema)


class PoissonEffects(Effects):
    shown = "rates"
    exact = False

    def __init__(self, names: Sequence[str], schema: Schema, scores: Scores, options: Options) -> None:
        free = Poisson(names, schema, scores.values.shape[1], options)
        super().__init__("effects.rates", free, scores, np.log(positive_means(schema, names)), 1.0)

    def _means(self, params: Params) -> Array:
        return np.exp(self._values(params))

    def _unconstrained(self, params: Params) -> Params:
        return {"poisson.rates": self._means(params)}

    def _statistics(self, params: Params, stats: Stats) -> Stats:
        events, exposure = halves(stats["poisson.rates"])
        expected = self._means(params) * exposure
        return self._regression(events - expected, expected)

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return self.predictor.maximize(params, self._statistics(params, stats), fixed)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return self.predictor.gradient(self._statistics(params, stats))

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        runaways = self.predictor.runaways(params, self._statistics(params, stats), stats["n"][0])
        names = [name for name, away in zip(self.columns, runaways, strict=True) if away.any()]
        return [separation(listing(names))] if names else []
