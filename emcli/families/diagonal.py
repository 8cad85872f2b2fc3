"""Gaussian columns that are independent within a component."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Real, ratio
from emcli.families.ellipsoids import LOG_2PI
from emcli.families.linear import TIGHT, expected, figures, filled, for_each, halves, linear, standardised
from emcli.families.soundness import rows_of, spikes, unseen, unseen_cautions
from emcli.families.structures import Structure, Variances
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws, Tally

_Block = tuple[Array, Array | None]  # centred values (d, rows), and which are observed unless all are


class DiagonalGaussian(Family):
    """With a covariance among the options it is shown as a gmm is, and otherwise column by column.

    Its statistics are, for each column, the observed weight and the sums of e = x − mean and of e².
    """

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        d = len(names)
        self.columns, self.schema, self.k = tuple(names), schema, k
        self.center, self.sds = figures(schema, names, "mean"), figures(schema, names, "sd")
        self.structure = Structure.named(options.covariance[0] if options.covariance else "diag")
        domains = {"means": Real(self.center, self.sds), "variances": Variances(structure=self.structure)}
        self.blocks = {
            f"gaussian.{key}": Block.named(key, domain, k, d)
            if options.covariance
            else Block.by_column(key, domain, k, names)
            for key, domain in domains.items()
        }
        self.labels = {} if options.covariance else {("columns", name, "family"): "gaussian" for name in names}
        self.fewest, self.width, self.cost = 2, 2 * d + 1, d * (1.5 + 0.4 * k)

    def prepare(self, rows: Rows) -> _Block:
        values, observed = filled(rows, self.columns, self.center)
        return values, None if observed.all() else observed

    def features(self, rows: Rows) -> Array:
        return standardised(rows.matrix(self.columns))

    def neutral(self) -> Params:
        return {"gaussian.means": for_each(self.center, self.k), "gaussian.variances": for_each(self.sds**2, self.k)}

    def density(self, params: Params) -> Density:
        means, precisions = params["gaussian.means"] - self.center, 1 / params["gaussian.variances"]
        constants = (np.log(precisions) - LOG_2PI) / 2

        def by_residuals(block: _Block) -> tuple[Array, Tally]:
            values, observed = block
            seen = np.ones_like(values) if observed is None else observed.astype(float)
            residuals = (values - means[..., None]) * seen
            squares = residuals**2

            def tally(posteriors: Array) -> Stats:
                sums, sums_of_squares = ((each @ posteriors[..., None])[..., 0] for each in (residuals, squares))
                return _statistics(posteriors @ seen.T, sums, sums_of_squares)

            return constants @ seen - (precisions[:, :, None] @ squares)[:, :, 0] / 2, tally

        if (precisions * means**2 > TIGHT).any():
            return by_residuals
        at_zero, d = constants - precisions * means**2 / 2, len(self.columns)
        complete, incomplete = (
            linear("sums", np.concatenate([precisions * means, -precisions / 2, last], axis=-1))
            for last in (at_zero.sum(-1, keepdims=True), at_zero)
        )

        def by_polynomial(block: _Block) -> tuple[Array, Tally]:
            values, observed = block
            features = np.empty((2 * d + (1 if observed is None else d), values.shape[1]))
            features[:d], features[2 * d :] = values, 1 if observed is None else observed
            np.square(values, out=features[d : 2 * d])
            log_density, tally = (complete if observed is None else incomplete)(features)

            def centred(posteriors: Array) -> Stats:
                raw = tally(posteriors)["sums"]
                (first, second), seen = halves(raw[..., : 2 * d]), np.broadcast_to(raw[..., 2 * d :], means.shape)
                sums = first - seen * means
                return _statistics(seen, sums, second - means * (first + sums))

            return log_density, centred

        return by_polynomial

    def prior(self, params: Params, share: float) -> Stats:
        """Pseudo-cases around each component's own mean, with the data's variances."""
        variances = params["gaussian.variances"]
        mass = np.full(variances.shape, share)
        value = -share / 2 * (np.log(variances) + self.sds**2 / variances).sum((1, 2))
        return {"value": value, "gaussian.mass": mass, "gaussian.squares": mass * self.sds**2}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        idle = unseen(stats["gaussian.mass"], stats)
        still = idle | fixed.get("gaussian.means", False)
        shift = np.where(still, 0, ratio(stats["gaussian.sums"], stats["gaussian.seen"]))
        spread, mass = stats["gaussian.squares"] - shift * stats["gaussian.sums"], stats["gaussian.mass"]
        variances, sizes = params["gaussian.variances"], mass.max(-1)
        if self.structure.volume == self.structure.shape == "V":
            variances = np.where(idle, variances, ratio(spread, mass, variances))
        else:  # Columns with gaps are brought up to one size, by the squares that their missing cells would have.
            variances = self.structure.variances(spread + (sizes[..., None] - mass) * variances, sizes, variances)
            variances = np.where((sizes == 0)[..., None] & np.isnan(variances), params["gaussian.variances"], variances)
        return {"gaussian.means": params["gaussian.means"] + shift, "gaussian.variances": variances}

    def gradient(self, params: Params, stats: Stats) -> Params:
        variances = params["gaussian.variances"]
        return {
            "gaussian.means": stats["gaussian.sums"] / variances,
            "gaussian.variances": (stats["gaussian.squares"] / variances - stats["gaussian.mass"]) / 2,
        }

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        columns = {name: self.schema[name] for name in self.columns}
        sizes, known = rows_of(stats["gaussian.seen"], stats), fixed.get("gaussian.variances")
        return spikes(sizes, params["gaussian.variances"], columns, means=params["gaussian.means"], known=known)

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return unseen_cautions(self.columns, stats["gaussian.mass"], stats)

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return expected(self.columns, params["gaussian.means"][0], posteriors)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        means, sds = params["gaussian.means"][0].T, np.sqrt(params["gaussian.variances"][0].T)
        return dict(zip(self.columns, rng.normal(means[:, components], sds[:, components]), strict=True))


def _statistics(seen: Array, sums: Array, squares: Array) -> Stats:
    return {"gaussian.seen": seen, "gaussian.mass": seen, "gaussian.sums": sums, "gaussian.squares": squares}
