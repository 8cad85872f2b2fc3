"""The grid of a DFactor model: its cells, their chances, and the loadings of the columns on its factors."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from emcli.data.batch import Array
from emcli.data.schema import Schema
from emcli.domains import ratio
from emcli.errors import InputError
from emcli.families.membership import Membership
from emcli.families.predictor import Contrasts
from emcli.options import Options
from emcli.params import Params, Path, Stats

MOST_CELLS = 1024


def factors_of(options: Options) -> dict[str, int]:
    """Each factor's name and number of levels."""
    levels = options.levels or (2,)
    count = options.factors or (len(options.names) if options.names else len(levels))
    for key, given in (("--levels", levels if len(levels) > 1 else None), ("names", options.names)):
        if given and len(given) != count:
            raise InputError(f"{key} has {len(given)} entries, but --factors is {count}. Make the two agree.")
    if count > math.log2(MOST_CELLS) or math.prod(levels := levels * (count // len(levels))) > MOST_CELLS:
        raise InputError(
            f"These factors and levels make a grid of more than {MOST_CELLS:,} cells, which is the limit. "
            "Give fewer --factors or --levels."
        )
    return dict(zip(options.names or [f"F{number + 1}" for number in range(count)], levels, strict=True))


class Grid(Membership):
    """ln P(cell) = Σ g(level) + Σ c · s · s' + Σ s · (covariates' effect) + const. The last factor runs fastest."""

    def __init__(self, schema: Schema, options: Options) -> None:
        self.factors = factors_of(options)
        self.shape = tuple(self.factors.values())
        self.levels = np.indices(self.shape).reshape(len(self.shape), -1)  # (factors, cells)
        self.scores = self.levels / (np.array(self.shape)[:, None] - 1)
        self.pairs = list(combinations(range(len(self.shape)), 2)) if options.correlated else []
        self.owners = np.repeat(np.arange(len(self.shape)), self.shape)  # the factor of each level
        super().__init__(self._contrasts(), schema, options)

    def _contrasts(self) -> Contrasts:
        dummies = [np.eye(size)[line] for size, line in zip(self.shape, self.levels, strict=True)]
        intercepts = np.column_stack([*dummies, *(self.scores[i] * self.scores[j] for i, j in self.pairs)])
        scores = np.concatenate([np.linspace(0, 1, size) for size in self.shape])
        slopes = np.zeros((intercepts.shape[1], len(self.shape)))
        slopes[np.arange(len(scores)), self.owners] = scores
        return Contrasts(intercepts, slopes, np.r_[scores == 0, np.zeros(len(self.pairs), bool)])

    def _fields(self) -> dict[Path, Array]:
        names, intercepts, fields = list(self.factors), self.predictor.intercepts[0], dict[Path, Array]()
        for factor, name in enumerate(names):
            fields["factors", name, "intercepts"] = intercepts[np.flatnonzero(self.owners == factor)]
        for (i, j), place in zip(self.pairs, intercepts[len(self.owners) :], strict=True):
            fields["associations", names[i], names[j]] = np.array(place)
        if self.given:
            fields["membership", "coefficients"] = self.predictor.slopes[0]
        return fields

    def _labels(self) -> dict[Path, Any]:
        labels: dict[Path, Any] = {("cells",): self.levels.T.tolist()}
        labels |= {("factors", name, "sizes"): None for name in self.factors}
        if self.pairs:
            labels["correlations",] = None
        if self.given:
            labels["membership", "terms"] = self.design.terms
        return labels

    def centred(self, params: Params, stats: Stats) -> tuple[Array, Array]:
        """The scores less their means, and their covariance."""
        weights = self.weights(params, stats)
        centred = self.scores - (self.scores @ weights)[:, None]
        return centred, (centred * weights) @ centred.T

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        derived, covariance = dict(super().derive(params, stats)), self.centred(params, stats)[1]
        for name, levels in zip(self.factors, self.levels, strict=True):
            derived["factors", name, "sizes"] = np.bincount(levels, self.weights(params, stats)).tolist()
        if self.pairs:
            variances = covariance.diagonal()
            derived["correlations",] = ratio(covariance, np.sqrt(np.outer(variances, variances))).tolist()
        return derived

    def loadings(self, means: Array, variance: float, params: Params, stats: Stats) -> Array:
        """Standardised slopes (factors, lines) of a column's means (cells, lines) on the scores."""
        centred, covariance = self.centred(params, stats)
        weights = self.weights(params, stats)
        slopes = np.linalg.lstsq(covariance, (centred * weights) @ (means - weights @ means))[0]
        return slopes * np.sqrt(ratio(covariance.diagonal(), np.array(variance)))[:, None]
