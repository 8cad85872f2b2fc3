"""A regression in each component: what every scale of response shares, and the continuous one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells
from emcli.data.rows import Rows, present
from emcli.data.schema import Schema
from emcli.domains import Positive, ratio
from emcli.errors import listing
from emcli.families.design import Design
from emcli.families.gaussian import LOG_2PI
from emcli.families.linear import standardised
from emcli.families.membership import separation
from emcli.families.predictor import Contrasts, LinearPredictor, times
from emcli.families.soundness import spikes
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Path, Stats
from emcli.protocol import Density, Family, Flaws, Tally

_VARIANCES = "regression.variances"
_MOST_FEATURES = 64


class Responses(NamedTuple):
    """A block of rows. One without a response has zeros throughout."""

    design: Array
    outcomes: Array  # (outcomes, rows)
    sizes: Array  # the trials or the exposure, and otherwise 1
    constants: Array | float = 0.0  # the part of the log density that no parameter touches


class Regression(Family):
    """A scale of response adds `_outcomes`, `_linearised`, `_means`, `density` and `simulate`."""

    exact = False
    fewest: int
    typical: tuple[Array, float]  # the outcomes and the size of one of the prior's cases

    def __init__(
        self, schema: Schema, k: int, options: Options, contrasts: Contrasts, center: float = 0.0, unit: float = 1.0
    ) -> None:
        assert options.response
        self.response, self.column, self.k = options.response, schema[options.response], k
        self.design = design = Design(options.predictors or (), schema)
        self.columns = (self.response,)
        self.given = (*design.columns, *(name for name in (options.trials, options.exposure) if isinstance(name, str)))
        shared = np.array([source in options.shared for source in design.sources], bool)
        # Centring moves the intercepts with the slopes, which fixed intercepts must not do.
        self.centred = "intercepts" not in options.fixed
        self.predictor = LinearPredictor(
            "regression", contrasts, k, design.means * self.centred, design.sds, shared=shared, center=center, unit=unit
        )
        self.labels: dict[Path, Any] = {("terms",): design.with_intercept}
        self.blocks = self.predictor.block(self._fields(), (0,))
        size, outcomes = self.predictor.size, len(contrasts.intercepts)
        self.fewest = 2 + int((~shared).sum())
        self.width = len(design.terms) + k * (size + 2 * outcomes)
        self.cost = k * (8 * outcomes + size * (min(outcomes - 1, 1) * 2 + 0.5 + 0.05 * size))

    def _fields(self) -> dict[Path, Array]:
        return {("coefficients",): self.predictor.table[:, 0]}

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, Array | float]:
        """As in `Responses`."""
        raise NotImplementedError

    def _linearised(self, block: Responses) -> Array:
        """(lines, rows): the response, roughly on the scale of the predictor."""
        raise NotImplementedError

    def _means(self, params: Params, rows: Rows) -> Array:
        """(k, rows): the expected response."""
        raise NotImplementedError

    def _matrix(self, design: Array) -> Array:
        return design if self.centred else design + np.r_[0, self.design.means / self.design.sds][:, None]

    def _predictor(self, params: Params, rows: Rows) -> Array:
        """(k, outcomes, rows)"""
        return self.predictor.natural(params)[0] @ self._matrix(self.design.matrix(rows))

    def prepare(self, rows: Rows) -> Responses:
        observed = present(rows.columns[self.response])
        return Responses(self._matrix(self.design.matrix(rows)) * observed, *self._outcomes(rows, observed))

    def features(self, rows: Rows) -> Array:
        """Residuals from one line for all tell intercepts apart, and their products with the predictors slopes."""
        block = self.prepare(rows)
        design, lines = block.design, self._linearised(block)[:_MOST_FEATURES] * block.design[0]
        residuals = standardised(lines - np.linalg.lstsq(design.T, lines.T)[0].T @ design)
        terms = standardised(design[1:]) / np.sqrt(2 * len(design))
        return np.vstack([residuals, terms, *(terms * line for line in residuals[: _MOST_FEATURES // len(design)])])

    def neutral(self) -> Params:
        return self.predictor.neutral()

    def prior(self, params: Params, share: float) -> Stats:
        (design, shares), (outcomes, size) = self.design.pseudo_rows(), self.typical
        logs, tally = self.density(params)(Responses(self._matrix(design), outcomes[:, None], np.array([size])))
        return {"value": share * logs.sum(1) @ shares, **tally(np.broadcast_to(share * shares, logs.shape))}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return self.predictor.maximize(params, stats, fixed)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return self.predictor.gradient(stats)

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        runaways, places = self.predictor.runaways(params, stats, stats["n"][0]), []
        for component in np.flatnonzero(runaways.any(1)):
            terms = [term for term, away in zip(self.design.with_intercept, runaways[component], strict=True) if away]
            places.append(listing(terms) + (f" in component {component}" if self.k > 1 else ""))
        return [separation(f"the regression of '{self.response}' ({'; '.join(places)})")] if places else []

    def _usable(self, rows: Rows) -> Array:
        return np.logical_and.reduce([np.ones(rows.size, bool), *(present(rows.columns[n]) for n in self.given)])

    def _where_usable(self, rows: Rows, values: Array) -> Array:
        """Nothing is said about a row that lacks a predictor."""
        return np.where(self._usable(rows), values, np.nan if values.dtype.kind == "f" else -1)

    def _encoded(self, rows: Rows, values: Array) -> dict[str, Array]:
        return {self.response: self._where_usable(rows, values.astype(int if self.column.categories else float))}

    def _expected(self, params: Params, rows: Rows, posteriors: Array) -> Array:
        return (self._means(params, rows) * posteriors).sum(0)

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return self._encoded(rows, np.rint(self._expected(params, rows, posteriors)))

    def predict(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Cells]:
        means = self._where_usable(rows, self._means(params, rows))
        return predictions((means * posteriors).sum(0), list(means))


def predictions(overall: Cells, by_component: Sequence[Cells]) -> dict[str, Cells]:
    return {"prediction": overall} | {f"prediction_{number}": each for number, each in enumerate(by_component)}


def of_each_row(by_component: Array, components: Array) -> Array:
    """From (k, ..., rows), each row's own component: (rows, ...)."""
    return by_component[components, ..., np.arange(len(components))]


class Normal(Regression):
    """It works on the standardised response, and sums the residuals themselves, so a tight line loses no digits."""

    exact = True

    def __init__(self, schema: Schema, k: int, options: Options) -> None:
        column = schema[options.response or ""]
        super().__init__(schema, k, options, Contrasts.single(1), column.mean, column.sd)
        self.blocks = {**self.blocks, _VARIANCES: Block.named("variances", Positive(), k)}

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, float]:
        return np.nan_to_num((rows.matrix(self.columns) - self.column.mean) / self.column.sd), observed, 0.0

    def _linearised(self, block: Responses) -> Array:
        return block.outcomes

    def neutral(self) -> Params:
        return super().neutral() | {_VARIANCES: np.full((1, self.k), self.column.sd**2)}

    def _relative(self, params: Params) -> Array:
        return params[_VARIANCES] / self.column.sd**2

    def density(self, params: Params) -> Density:
        natural, factors = self.predictor.natural(params)[:, :, 0], -0.5 / self._relative(params)[..., None]
        constants = -(np.log(params[_VARIANCES]) + LOG_2PI)[..., None] / 2

        def density(block: Responses) -> tuple[Array, Tally]:
            residuals = block.outcomes - times(natural, block.design)
            logs = np.square(residuals)
            logs *= factors
            logs += constants if block.sizes.all() else constants * block.sizes

            def tally(posteriors: Array) -> Stats:
                weighted = posteriors * residuals
                stats = self.predictor.statistics(block.design, weighted[:, :, None], posteriors[:, :, None])
                mass = self.predictor.information(stats)[..., 0, 0]
                return stats | {"regression.mass": mass, "regression.squares": np.vecdot(weighted, residuals)}

            return logs, tally

        return density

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

    def flaws(self, params: Params, stats: Stats) -> Flaws:
        sizes, variances = stats["regression.mass"], params[_VARIANCES][..., None]
        return spikes(sizes, variances, {self.response: self.column}, self.fewest - 1)

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return []

    def _means(self, params: Params, rows: Rows) -> Array:
        return self._predictor(params, rows)[:, 0] * self.column.sd + self.column.mean

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return self._encoded(rows, self._expected(params, rows, posteriors))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        means = of_each_row(self._means(params, template), components)
        return self._encoded(template, rng.normal(means, np.sqrt(params[_VARIANCES][0])[components]))


def remaining(squares: Array, fall: Array) -> Array:
    """A sum of squares after a step. Where nearly all of it goes, the rest is rounding, and the next pass finds it."""
    return np.maximum(squares - fall, 1e-14 * squares)
