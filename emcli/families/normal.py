"""The regression of a continuous response, with a variance for each component."""

from functools import partial

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Positive, ratio
from emcli.families.ellipsoids import LOG_2PI
from emcli.families.linear import gaps_as_zero
from emcli.families.predictor import Contrasts, times
from emcli.families.regression import Regression, Responses, of_each_row
from emcli.families.soundness import spikes
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Flaws, Tally
from emcli.runtime.compiled import kernel

_VARIANCES = "regression.variances"
_MANY = 20  # rows, or steps between values
_MOST_TERMS = 24  # beyond this, BLAS is faster
_log_densities, _moments = (kernel("emcli.families.normal_kernel", name) for name in ("log_densities", "moments"))


class Normal(Regression):
    """Its statistics are those of the standardised response, around the present line."""

    exact = True

    def __init__(self, schema: Schema, k: int, options: Options) -> None:
        column = schema[options.response or ""]
        super().__init__(schema, k, options, Contrasts.single(1), column.mean, column.sd)
        self.blocks = {**self.blocks, _VARIANCES: Block.named("variances", Positive(), k)}
        if self.predictor.size < _MOST_TERMS:
            self.width = self.predictor.size

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, float]:
        return gaps_as_zero((rows.matrix(self.columns) - self.column.mean) / self.column.sd), observed, 0.0

    def _linearised(self, block: Responses) -> Array:
        return block.outcomes

    def neutral(self) -> Params:
        return super().neutral() | {_VARIANCES: np.full((1, self.k), self.column.sd**2)}

    def _relative(self, params: Params) -> Array:
        return params[_VARIANCES] / self.column.sd**2

    def density(self, params: Params) -> Density:
        natural = np.ascontiguousarray(self.predictor.natural(params)[:, :, 0])
        factors, constants = -0.5 / self._relative(params), -0.5 * (np.log(params[_VARIANCES]) + LOG_2PI)
        return partial(_by_kernels if natural.shape[-1] < _MOST_TERMS else self._by_blas, natural, factors, constants)

    def _by_blas(self, natural: Array, factors: Array, constants: Array, block: Responses) -> tuple[Array, Tally]:
        residuals = block.outcomes - times(natural, block.design)

        def tally(posteriors: Array) -> Stats:
            weighted = posteriors * residuals
            stats = self.predictor.statistics(block.design, weighted[:, :, None], posteriors[:, :, None])
            return _with_squares(stats, np.vecdot(weighted, residuals))

        return residuals**2 * factors[..., None] + constants[..., None] * block.sizes, tally

    def prior(self, params: Params, share: float) -> Stats:
        """Pseudo-cases around each component's own line, with the variance of the response."""
        mass = np.full(params[_VARIANCES].shape, share)
        value = -share / 2 * (np.log(params[_VARIANCES]) + 1 / self._relative(params)).sum(1)
        return {"value": value, "regression.mass": mass, "regression.squares": mass}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        coefficients, fall = self.predictor.least_squares(params, stats, self._relative(params), fixed)
        squares = remaining(stats["regression.squares"], fall) * self.column.sd**2
        return coefficients | {_VARIANCES: ratio(squares, stats["regression.mass"], params[_VARIANCES])}

    def gradient(self, params: Params, stats: Stats) -> Params:
        variances = self._relative(params)
        return {
            "regression": self.predictor.gradient(stats)["regression"] / variances[..., None],
            _VARIANCES: (stats["regression.squares"] / variances - stats["regression.mass"]) / 2,
        }

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        """A line that runs through many rows and many values does not sit on ties, unless it fits them exactly."""
        sizes, variances, column = stats["regression.mass"], params[_VARIANCES], self.column
        line = self.predictor.natural(params)[:, :, 0]
        moments = ratio((self.predictor.information(stats) @ line[..., None])[..., 0], sizes[..., None])
        spread = (np.vecdot(moments, line) - moments[..., 0] ** 2) * column.sd**2
        exact = variances < max(1e-6 * column.gap, 1e-13 * max(column.high, -column.low)) ** 2
        long = (sizes > _MANY + 2 * self.fewest) & (spread > (_MANY * column.gap) ** 2)
        judged = np.where(exact, 0, np.maximum(variances, long * column.gap**2))
        known = fixed[_VARIANCES][..., None] if _VARIANCES in fixed else None
        return spikes(sizes, judged[..., None], {self.response: column}, self.fewest - 1, known=known)

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return self.design.cautions()

    def _means(self, params: Params, rows: Rows) -> Array:
        return self._predictor(params, rows)[:, 0] * self.column.sd + self.column.mean

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return self._encoded(rows, self._expected(params, rows, posteriors))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        means = of_each_row(self._means(params, template), components)
        return self._encoded(template, rng.normal(means, np.sqrt(params[_VARIANCES][0])[components]))


def _by_kernels(natural: Array, factors: Array, constants: Array, block: Responses) -> tuple[Array, Tally]:
    starts, k, terms = natural.shape
    common, logs = (block.design, block.outcomes, natural.reshape(-1, terms)), np.empty((starts, k, len(block.sizes)))
    _log_densities(*common, factors.ravel(), constants.ravel(), logs)

    def tally(posteriors: Array) -> Stats:
        _moments(*common, posteriors.ravel(), sums := np.zeros((starts * k, terms + 1, terms + 1)))
        sums = sums.reshape(starts, k, terms + 1, terms + 1)
        stats = {"regression.gradient": sums[..., -1, :-1], "regression.information": sums[..., :-1, :-1]}
        return _with_squares(stats, sums[..., -1, -1])

    return logs, tally


def remaining(squares: Array, fall: Array) -> Array:
    """A sum of squares after a step. Where nearly all of it goes, the rest is rounding, and the next pass finds it."""
    return np.maximum(squares - fall, 1e-14 * squares)


def _with_squares(stats: Stats, squares: Array) -> Stats:
    return stats | {"regression.mass": stats["regression.information"][..., 0, 0], "regression.squares": squares}
