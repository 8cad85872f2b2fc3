"""The multivariate Student t: a Gaussian whose rows each have a precision of their own, so outliers count less."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.schema import Schema
from emcli.domains import Positive
from emcli.families.ellipsoids import Points, Residuals
from emcli.families.gaussian import Gaussian
from emcli.families.overdispersion import mixed_over_gamma, scores, scoring_step
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Tally

_FREEDOM = "degrees_of_freedom"
_FEWEST, _MOST = 0.1, 1e9  # With the most, it is a Gaussian to every digit that matters.


class Student(Gaussian):
    spread = "scales"
    exact = False

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        super().__init__(names, schema, k, options)
        self.blocks = {**self.blocks, _FREEDOM: Block.named(_FREEDOM, Positive(_FEWEST, _MOST), k)}
        self.labels = {("columns", name, "family"): "student" for name in names}
        self.width, self.cost = 6 * k, self.cost + 25 * k

    def neutral(self) -> Params:
        return {**super().neutral(), _FREEDOM: np.full((1, self.k), 10.0)}

    def density(self, params: Params) -> Density:
        ellipsoids, freedom = self.ellipsoids(params), params[_FREEDOM][..., None]

        def density(points: Points) -> tuple[Array, Tally]:
            residuals = Residuals(ellipsoids, points)
            distances = -2 * residuals.below(np.zeros_like(ellipsoids.peaks))
            mixed, score = mixed_over_gamma(points.observed / 2, distances / 2, freedom / 2)

            def tally(posteriors: Array) -> Stats:
                precisions = (freedom + points.observed) / (freedom + distances)
                moments = residuals.moments(posteriors * precisions, posteriors)
                return {"moments": moments, "mass": posteriors.sum(-1), "student.scores": scores(posteriors, score)}

            return mixed + ellipsoids.peaks[..., None] + residuals.lift, tally

        return density

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        freedom = 2 / scoring_step(2 / params[_FREEDOM], stats["student.scores"])
        return {**super().maximize(params, stats, fixed), _FREEDOM: np.clip(freedom, _FEWEST, _MOST)}

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {**super().gradient(params, stats), _FREEDOM: -2 / params[_FREEDOM] * stats["student.scores"][..., 0]}

    def deviations(self, params: Params, components: Array, rng: Generator) -> Array:
        freedom = params[_FREEDOM][0, components, None]
        return super().deviations(params, components, rng) * np.sqrt(freedom / rng.chisquare(freedom))
