"""A linear predictor with one value for each outcome, and its gradient and information from weighted rows.

Regressions, covariates, ordinal items, direct effects and discrete factors differ only in their contrasts and in
what a row of the design is: a row of the data, or a component. A design is (terms, rows), and its first term is 1.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from emcli.data.batch import Array
from emcli.errors import InputError
from emcli.families.coefficients import Coefficients
from emcli.frozen import frozen
from emcli.params import Block, Fixed, Params, Path, Stats, positions

MOST_COEFFICIENTS = 1000  # of one group; a Newton step takes the cube of this


@frozen
class Contrasts:
    """How coefficients act on the outcomes."""

    intercepts: Array  # (outcomes, a): what each intercept adds to each outcome
    slopes: Array  # (a, b): a term has b slopes, and each acts as this combination of the intercepts
    references: Array  # (a,): the intercepts that are 0, so that the others are identified

    @classmethod
    def single(cls, *effects: float) -> "Contrasts":
        return cls(np.array(effects)[:, None], np.ones((1, 1)), np.zeros(1, bool))

    @classmethod
    def categories(cls, count: int, *, ordinal: bool) -> "Contrasts":
        """Against the first category. An ordinal term has one slope, on the scores 0, 1, 2, ..."""
        require_few(count)
        scores = np.arange(count, dtype=float)
        return cls(np.eye(count), scores[:, None] if ordinal else np.eye(count), scores == 0)


def require_few(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise InputError(
            f"One equation of this model has {coefficients:,} coefficients or more, and the limit is "
            f"{MOST_COEFFICIENTS:,}. Merge categories, or use fewer predictors, covariates or direct effects."
        )


class LinearPredictor:
    """One block of coefficients (groups, q): the intercepts, and then the slopes.

    The design comes centred by `means` and scaled by `sds`, and the outcome less `center` and in units of `unit`.
    `absent` marks the slopes that a group lacks, and `shared` the terms whose slopes all the groups have in common.
    """

    def __init__(
        self,
        key: str,
        contrasts: Contrasts,
        groups: int,
        means: Array,
        sds: Array,
        *,
        absent: Array | bool = False,
        shared: Array | bool = False,
        center: Array | float = 0.0,
        unit: Array | float = 1.0,
    ) -> None:
        (a, b), p = contrasts.slopes.shape, len(means)
        self.key, self.size = key, a + b * p
        require_few(self.size)
        places = positions(groups, self.size)
        self.intercepts, self.slopes = places[:, :a], places[:, a:].reshape(groups, b, p)
        self.terms = np.r_[np.zeros(a, int), np.tile(np.arange(1, p + 1), b)]  # of each coefficient
        combinations = contrasts.slopes.repeat(p, axis=1)
        self.effects = np.hstack([contrasts.intercepts, contrasts.intercepts @ combinations])  # (outcomes, q)
        self.of_term = self.terms[:, None] == np.arange(p + 1)

        centring = np.zeros((self.size, self.size))
        centring[a:, :a] = (combinations * np.tile(means, b)).T
        zero = np.tile(np.r_[contrasts.references, ~combinations[~contrasts.references].any(0)], (groups, 1))
        zero[:, a:] |= np.broadcast_to(absent, self.slopes.shape).reshape(groups, -1)
        self.domain = Coefficients(
            zero,
            np.r_[False, np.broadcast_to(shared, p)][self.terms],
            centring,
            np.reshape(center, (-1, 1)) * (self.terms == 0),
            np.r_[1, sds][self.terms] / np.reshape(unit, (-1, 1)),
        )

    def block(self, fields: Mapping[Path, Array], component_axes: tuple[int, ...] = ()) -> dict[str, Block]:
        zero = self.domain.zero
        return {self.key: Block(self.domain, zero.shape, fields, component_axes, zero if zero.any() else None)}

    @property
    def table(self) -> Array:
        """The places (groups, b, terms) of all the coefficients, where each slope has an intercept of its own."""
        return np.concatenate([self.intercepts[..., None], self.slopes], axis=-1)

    def neutral(self, intercepts: Array | float = 0.0) -> Params:
        coordinates = np.zeros((1, *self.domain.zero.shape))
        coordinates[..., self.terms == 0] = intercepts
        return {self.key: self.domain.decode(coordinates)}

    def natural(self, params: Params) -> Array:
        """(starts, groups, outcomes, terms), which times a design is the predictor."""
        return self._natural(self.domain.encode(params[self.key]))

    def _natural(self, coordinates: Array) -> Array:
        return (coordinates[..., None, :] * self.effects) @ self.of_term

    def statistics(self, design: Array, residuals: Array, variances: Array) -> Stats:
        """For outcomes that are independent. Both arrays are weighted, and (starts, groups, outcomes, rows)."""
        gradient = (times(residuals, design.T)[..., self.terms] * self.effects).sum(-2)
        moments = _weighted_products(variances, design)
        if len(self.effects) == 1:
            information = moments[:, :, 0]
        else:
            information = np.empty((*gradient.shape, self.size))
            for term, own in enumerate(self.of_term.T):
                information[:, :, own] = self.effects[:, own].T @ (moments[..., term, self.terms] * self.effects)
        return {f"{self.key}.gradient": gradient, f"{self.key}.information": information}

    def multinomial(self, design: Array, counts: Array, chances: Array) -> Stats:
        """For outcomes that exclude each other."""
        totals = counts.sum(-2, keepdims=True)
        expected = totals * chances
        stats = self.statistics(design, counts - expected, expected)
        means = self.effects.T @ chances * design[self.terms]
        stats[f"{self.key}.information"] -= (means * totals) @ means.mT
        return stats

    def gradient(self, stats: Stats) -> Params:
        return {self.key: stats[f"{self.key}.gradient"]}

    def information(self, stats: Stats) -> Array:
        return stats[f"{self.key}.information"]

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        gradient, free = self.gradient(stats)[self.key], self._free(fixed)
        step = self.domain.step(params[self.key], gradient, self.information(stats), free, quadratic=False)
        return {self.key: self.domain.decode(step)}

    def least_squares(self, params: Params, stats: Stats, variances: Array, fixed: Fixed) -> tuple[Params, Array]:
        """The best coefficients for a normal outcome, and by how much each group's sum of squares falls.

        The statistics are not yet divided by the variances (starts, groups), which weigh the groups in a shared term.
        """
        gradient, information, weights = self.gradient(stats)[self.key], self.information(stats), 1 / variances
        scaled = gradient * weights[..., None], information * weights[..., None, None]
        values = self.domain.decode(self.domain.step(params[self.key], *scaled, self._free(fixed), quadratic=True))
        step = self.domain.encode(values) - self.domain.encode(params[self.key])
        return {self.key: values}, np.vecdot(step, 2 * gradient - (information @ step[..., None])[..., 0])

    def _free(self, fixed: Fixed) -> Array:
        return ~(self.domain.zero | fixed.get(self.key, False))

    def runaways(self, params: Params, stats: Stats, n: float) -> Array:
        """(groups, terms): where separation leaves a coefficient without a finite estimate."""
        return self.domain.runaways(params[self.key], self.information(stats), self._free({}), n) @ self.of_term

    def rearranged(self, params: Params, design: Array, change: Callable[[Array], Array]) -> Params:
        """The coefficients of one start whose predictor (..., outcomes, rows) is a rearrangement of this one's."""
        units, targets = self._natural(np.eye(self.size)) @ design, change(self.natural(params)[0] @ design)
        if len(self.effects) > 1:  # Only the differences between outcomes matter.
            units, targets = (each - each[:, :1] for each in (units, targets))
        coordinates = np.zeros(params[self.key].shape)
        for group, free in enumerate(self._free({})):
            matrix = units.reshape(self.size, -1)[free].T
            coordinates[0, group, free] = np.linalg.lstsq(matrix, targets[group].ravel())[0]
        return {self.key: self.domain.decode(coordinates)}


def times(stacked: Array, matrix: Array) -> Array:
    """stacked @ matrix as one product, where NumPy would make one for each of the stack."""
    return (stacked.reshape(math.prod(stacked.shape[:-1]), -1) @ matrix).reshape(*stacked.shape[:-1], matrix.shape[1])


def logits_of(proportions: Array) -> Array:
    """Against the first, and finite."""
    logs = np.log(np.maximum(proportions, 1e-8))
    return logs - logs[..., :1]


def _weighted_products(weights: Array, design: Array) -> Array:
    """X W Xᵀ for each line of weights. Many lines share the products of the terms; few are cheaper one by one."""
    p, rows = design.shape
    if math.prod(weights.shape[:-1]) < p:
        return times(weights[..., None, :] * design, design.T)
    return times(weights, (design[:, None] * design).reshape(p * p, rows).T).reshape(*weights.shape[:-1], p, p)
