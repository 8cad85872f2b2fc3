"""Gaussian columns that are independent within a component."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Real, ratio
from emcli.families.ellipsoids import LOG_2PI
from emcli.families.linear import expected, figures, filled, for_each, standardised
from emcli.families.soundness import rows_of, spikes, unseen, unseen_cautions
from emcli.families.structures import Structure, Variances
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws, Tally
from emcli.runtime.compiled import kernel
from emcli.runtime.tiles import CHUNK, tiled

_KERNELS = "emcli.families.diagonal_kernel"


class _Block(NamedTuple):
    tiles: Array
    seen: Array  # like the tiles; empty if there are no gaps
    size: int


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
        self.fewest, self.width, self.cost = 2, 0, d * (0.5 + 0.25 * k)

    def prepare(self, rows: Rows) -> _Block:
        values, observed = filled(rows, self.columns)
        return _Block(tiled(values), tiled(observed[:, : 0 if observed.all() else None]), rows.size)

    def features(self, rows: Rows) -> Array:
        return standardised(rows.matrix(self.columns))

    def neutral(self) -> Params:
        return {"gaussian.means": for_each(self.center, self.k), "gaussian.variances": for_each(self.sds**2, self.k)}

    def density(self, params: Params) -> Density:
        starts, k, d = params["gaussian.means"].shape
        means, variances = (np.ascontiguousarray(params[name]).reshape(-1, d) for name in self.blocks)
        factors, constants = -0.5 / variances, (np.log(variances) + LOG_2PI) * -0.5
        summed = constants.sum(1, keepdims=True)

        def density(block: _Block) -> tuple[Array, Tally]:
            gaps, logs = len(block.seen) > 0, np.empty((starts * k, block.size))
            common = block.tiles, block.seen, means
            kernel(_KERNELS, "log_densities", gaps)(*common, factors, constants if gaps else summed, logs)

            def tally(posteriors: Array) -> Stats:
                sums, weights = np.zeros((3, starts * k, d)), np.ascontiguousarray(posteriors).reshape(logs.shape)
                kernel(_KERNELS, "moments", gaps)(*common, weights, np.empty((starts * k, CHUNK)), sums)
                seen, first, second = sums.reshape(3, starts, k, d)
                return {
                    "gaussian.seen": seen,
                    "gaussian.mass": seen,
                    "gaussian.sums": first,
                    "gaussian.squares": second,
                }

            return logs.reshape(starts, k, -1), tally

        return density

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
