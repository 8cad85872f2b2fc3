"""The chances of the components as a multinomial logit: in covariates, or over a grid of discrete factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from emcli.data.batch import Array
from emcli.data.encode import one_for_each_unit
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.families.design import Design
from emcli.families.predictor import Contrasts, LinearPredictor, times
from emcli.families.softmax import softmax
from emcli.families.weights import Weights
from emcli.options import Options
from emcli.params import Fixed, Params, Path, Stats
from emcli.protocol import Density, Family, Tally


class Membership(Family):
    """Its rows are cases. Without covariates, one row stands for all of them."""

    columns = ()
    exact = False

    def __init__(self, contrasts: Contrasts, schema: Schema, options: Options) -> None:
        self.k, self.given, self.design = (
            len(contrasts.intercepts),
            options.covariates,
            Design(options.covariates, schema),
        )
        self.predictor = LinearPredictor(
            "membership", contrasts, 1, self.design.means, self.design.sds, absent=self.design.held(options)
        )
        size = self.predictor.size if self.given else 0
        self.width, self.cost = 2 * size, size * (4 + 0.05 * size) + 6 * self.k * bool(size)
        self.blocks, self.labels = self.predictor.block(self._fields()), {("weights",): None, **self._labels()}

    def _fields(self) -> dict[Path, Array]:
        return {("membership", "coefficients"): self.predictor.table[0]}

    def _labels(self) -> dict[Path, Any]:
        return {("membership", "terms"): self.design.with_intercept}

    def check(self, rows: Rows) -> None:
        self._cases(rows)

    def _cases(self, rows: Rows) -> Rows:
        columns = {name: one_for_each_unit(rows, name) for name in self.given}
        return Rows(columns, rows.n_units if self.given else 1, rows.origin)

    def prepare(self, rows: Rows) -> Array:
        return self.design.matrix(self._cases(rows))

    def neutral(self) -> Params:
        return self.predictor.neutral()

    def density(self, params: Params) -> Density:
        natural = self.predictor.natural(params)

        def density(design: Array) -> tuple[Array, Tally]:
            chances, logs = softmax(times(natural, design))

            def tally(posteriors: Array) -> Stats:
                counts = posteriors if self.given else posteriors.sum(-1, keepdims=True)
                sums = {"sizes": counts.sum(-1), "membership.sizes": np.vecdot(chances[:, 0], counts.sum(1)[:, None])}
                return sums | self.predictor.multinomial(design, counts[:, None], chances)

            return logs[:, 0], tally

        return density

    def prior(self, params: Params, share: float) -> Stats:
        design, shares = self.design.pseudo_rows()
        logs, tally = self.density(params)(design)
        return {"value": share * logs.sum(1) @ shares, **tally(np.broadcast_to(share * shares, logs.shape))}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return self.predictor.maximize(params, stats, fixed)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return self.predictor.gradient(stats)

    def permute(self, params: Params, order: Array) -> Params:
        return self.predictor.rearranged(params, np.eye(1 + len(self.design.terms)), lambda logits: logits[:, order])

    def weights(self, params: Params, stats: Stats) -> Array:
        """The chances of the components, averaged over the cases."""
        if not self.given:
            return softmax(self.predictor.natural(params))[0].ravel()
        return stats["membership.sizes"][0] / stats["membership.sizes"][0].sum()

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return {("weights",): self.weights(params, stats).tolist()}

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        runaways = self.predictor.runaways(params, stats, stats["n"][0])[0]
        own = [separation(f"class membership ({self.design.flagged(runaways)})")] if runaways.any() else []
        return self.design.cautions() + own


def separation(where: str) -> str:
    return (
        f"Separation in {where}: some outcomes are predicted with certainty, so coefficients grow without bound. "
        "Those shown are where the likelihood stopped rising. Give --prior 1 for moderate ones."
    )


def membership_of(schema: Schema, options: Options, k: int) -> Family:
    return Membership(Contrasts.categories(k, ordinal=False), schema, options) if options.covariates else Weights(k)
