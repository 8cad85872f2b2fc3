"""The multivariate Gaussian, under any structure that is not diagonal."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Column, Schema
from emcli.domains import Real
from emcli.errors import InputError, counted, listing
from emcli.families.ellipsoids import Ellipsoids, Points, Residuals
from emcli.families.linalg import SINGULAR, cholesky, diagonal, eigen, whiten
from emcli.families.linear import figures, filled, for_each, standardised
from emcli.families.soundness import spikes
from emcli.families.structures import Covariances, Structure
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws, Tally
from emcli.runtime.compiled import kernel

_recentre = kernel("emcli.families.ellipsoid_kernel", "recentre")


class Gaussian(Family):
    """Its statistics are "moments", Σ r (1, e)(1, e)ᵀ with e = x − mean, and "mass", by which a scatter is divided."""

    spread = "covariances"

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        d = len(names)
        self.columns, self.schema, self.k = tuple(names), schema, k
        self.bounded = options.prior > 0 or self.spread in options.fixed
        self.center, self.sds = figures(schema, names, "mean"), figures(schema, names, "sd")
        self.structure = Structure.named(options.covariance[0] if options.covariance else "full")
        self.blocks = {
            "means": Block.named("means", Real(self.center, self.sds), k, d),
            self.spread: Block.named(self.spread, Covariances(self.structure, self.sds), k, d, d),
        }
        self.labels = {}
        self.fewest = d + 1
        self.width, self.cost = 0, k * (1 + 0.45 * d + 0.045 * d * d + _cost_of_gaps([schema[name] for name in names]))

    def prepare(self, rows: Rows) -> Points:
        return Points.of(*filled(rows, self.columns))

    def features(self, rows: Rows) -> Array:
        values = rows.matrix(self.columns)
        if not self.bounded:
            _refuse_collinear(self.columns, values)
        return standardised(values)

    def neutral(self) -> Params:
        return {"means": for_each(self.center, self.k), self.spread: for_each(np.diag(self.sds**2), self.k)}

    def ellipsoids(self, params: Params) -> Ellipsoids:
        return Ellipsoids(params["means"], params[self.spread])

    def density(self, params: Params) -> Density:
        ellipsoids = self.ellipsoids(params)

        def density(points: Points) -> tuple[Array, Tally]:
            residuals = Residuals(ellipsoids, points)
            log_density = residuals.below(ellipsoids.peaks)
            if points.gaps:
                log_density += residuals.lift

            def tally(posteriors: Array) -> Stats:
                moments = residuals.moments(posteriors, posteriors)
                return {"moments": moments, "mass": moments[..., 0, 0]}

            return log_density, tally

        return density

    def prior(self, params: Params, share: float) -> Stats:
        """Pseudo-cases around each component's own mean, with the data's variances."""
        ellipsoids = self.ellipsoids(params)
        value = -share / 2 * (ellipsoids.log_dets + diagonal(ellipsoids.precisions) @ self.sds**2)
        mass, moments = np.full(value.shape, share), np.diag([0, *self.sds**2])
        return {"value": value.sum(1), "mass": mass, "moments": mass[..., None, None] * moments}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        moments, mass, means = stats["moments"], stats["mass"], params["means"]
        scatter = moments[..., 1:, 1:]
        if "means" not in fixed:
            means, scatter = means.copy(), np.empty(scatter.shape)
            _recentre(means.shape[-1], moments.ravel(), means.ravel(), scatter.ravel())
        spread = self.structure.covariances(scatter, mass, params[self.spread])
        if np.count_nonzero(mass) < mass.size:
            spread = np.where((mass == 0)[..., None, None] & np.isnan(spread), params[self.spread], spread)
        return {"means": means, self.spread: spread}

    def gradient(self, params: Params, stats: Stats) -> Params:
        whiteners, moments = whiten(spread := params[self.spread])[0], stats["moments"]
        precisions, excess = whiteners.mT @ whiteners, moments[..., 1:, 1:] - stats["mass"][..., None, None] * spread
        return {"means": np.vecdot(precisions, moments[..., :1, 1:]), self.spread: precisions @ excess @ precisions / 2}

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        columns = {name: self.schema[name] for name in self.columns}
        return spikes(stats["mass"], params[self.spread], columns, means=params["means"], known=fixed.get(self.spread))

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        values, points = rows.matrix(self.columns), self.prepare(rows)
        where, columns, slots = points.cells.T
        guesses = Residuals(self.ellipsoids(params), points).fills[:, slots] + params["means"][0][:, columns]
        values[columns, where] = (guesses * posteriors[:, where]).sum(0)
        return dict(zip(self.columns, values, strict=True))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        values = params["means"][0, components] + self.deviations(params, components, rng)
        return dict(zip(self.columns, values.T.copy(), strict=True))

    def deviations(self, params: Params, components: Array, rng: Generator) -> Array:
        noise = rng.standard_normal((len(components), len(self.columns)))
        for component, factor in enumerate(cholesky(params[self.spread][0])):
            noise[components == component] @= factor.T
        return noise


def _cost_of_gaps(columns: list[Column]) -> float:
    """Rough nanoseconds for a row and a component. With many gaps among many columns, rows share few patterns."""
    gaps, d = sum(column.missing / (column.missing + column.observed or 1) for column in columns), len(columns)
    patterns = min(1.0, (1 + gaps) ** math.log2(1 + d) / 1000)
    return gaps * (8 + d + patterns * (40 + 3 * gaps**2))


def _refuse_collinear(names: Sequence[str], values: Array) -> None:
    d, n = values.shape
    remedy = "or use --covariance diag, or --prior 1."
    if n <= d and not np.isnan(values).any():
        raise InputError(
            f"A full covariance of {counted(d, 'column')} needs more than {counted(n, 'distinct row')}. "
            f"Choose fewer with --columns, {remedy}"
        )
    # A relation among the complete rows must also hold in the others that have its columns.
    if (related := _related(values)).any() and _related(values[related]).all():
        involved = [name for name, is_related in zip(names, related, strict=True) if is_related]
        raise InputError(
            f"The columns {listing(involved)} are collinear, so no full covariance exists. "
            f"Leave one out with --exclude {involved[-1]}, {remedy}"
        )


def _related(values: Array) -> Array:
    """Which columns are in an exact linear relation, in the rows without gaps if those are enough to tell."""
    gaps = np.isnan(values).any(0)
    complete = values[:, ~gaps] if gaps.any() else values
    d, n = complete.shape
    if n <= d:
        return np.zeros(d, bool)
    scaled = standardised(complete)
    eigenvalues, vectors = eigen(scaled @ scaled.T / n)
    return (abs(vectors[:, 0]) > 1e-4) & (eigenvalues[0] < 10 * SINGULAR)
