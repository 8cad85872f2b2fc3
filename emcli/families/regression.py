"""A regression in each component: what every scale of response shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from emcli.data.batch import Array, Cells
from emcli.data.rows import Rows, present
from emcli.data.schema import Schema
from emcli.families.design import Design
from emcli.families.linear import standardised
from emcli.families.membership import separation
from emcli.families.predictor import Contrasts, LinearPredictor
from emcli.options import Options
from emcli.params import Fixed, Params, Path, Stats
from emcli.protocol import Family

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
            "regression", contrasts, k, design.means * self.centred, design.sds,
            absent=design.held(options), shared=shared, center=center, unit=unit,
        )  # fmt: skip
        self.labels: dict[Path, Any] = {("terms",): design.with_intercept}
        self.blocks = self.predictor.block(self._fields(), (0,))
        size, outcomes = self.predictor.size, len(contrasts.intercepts)
        self.fewest = 2 + int((~shared).sum())
        self.width = len(design.terms) + k * (size + 2 * outcomes)
        self.cost = k * (8 * outcomes + size * (min(outcomes - 1, 1) * 2 + 0.5 + 0.05 * size))

    def other_terms(self, name: str) -> Array:
        """Which coefficients are neither an intercept nor one of this predictor's."""
        return np.array([False, *(source != name for source in self.design.sources)])[self.predictor.terms]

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
        places = [
            self.design.flagged(runaways) + (f" in component {component}" if self.k > 1 else "")
            for component, runaways in enumerate(self.predictor.runaways(params, stats, stats["n"][0]))
            if runaways.any()
        ]
        own = [separation(f"the regression of '{self.response}' ({'; '.join(places)})")] if places else []
        return self.design.cautions() + own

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
