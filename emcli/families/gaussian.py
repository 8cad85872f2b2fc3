"""The multivariate Gaussian, under any structure that is not diagonal."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Real, ratio
from emcli.errors import InputError, counted, listing
from emcli.families.linalg import SINGULAR, cholesky, diagonal, eigen, outer
from emcli.families.linear import figures, filled, for_each, linear, standardised
from emcli.families.residuals import Ellipsoids, Points, Residuals
from emcli.families.soundness import spikes
from emcli.families.structures import Covariances, Structure
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Flaws, Tally

LOG_2PI = float(np.log(2 * np.pi))
# Sums about the data's centre lose (distance / sd)² of their precision. Past this, sum about the component's mean.
TIGHT = 1e5
_WIDEST_POLYNOMIAL = 48


class Gaussian(Family):
    """Its statistics are "moments", Σ r (1, e)(1, e)ᵀ with e = x − mean, and "mass", by which a scatter is divided."""

    spread = "covariances"

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        d = len(names)
        self.columns, self.schema, self.k, self.regularised = tuple(names), schema, k, options.prior > 0
        self.center, self.sds = figures(schema, names, "mean"), figures(schema, names, "sd")
        self.structure = Structure.named(options.covariance[0] if options.covariance else "full")
        self.blocks = {
            "means": Block.named("means", Real(self.center, self.sds), k, d),
            self.spread: Block.named(self.spread, Covariances(self.structure, self.sds), k, d, d),
        }
        self.labels = {}
        self.fewest = d + 1
        self.width = (d + 1) * (d + 2) // 2 if d <= _WIDEST_POLYNOMIAL else k * d
        self.cost = (d + 1) * (d + 2) / 2 * (0.4 + 0.15 * k)

    def prepare(self, rows: Rows) -> Points:
        return Points.of(*filled(rows, self.columns, self.center))

    def features(self, rows: Rows) -> Array:
        values = rows.matrix(self.columns)
        if not self.regularised and not np.isnan(values).any():
            _refuse_collinear(self.columns, standardised(values))
        return standardised(values)

    def neutral(self) -> Params:
        return {"means": for_each(self.center, self.k), self.spread: for_each(np.diag(self.sds**2), self.k)}

    def ellipsoids(self, params: Params) -> Ellipsoids:
        return Ellipsoids(params["means"] - self.center, params[self.spread])

    def density(self, params: Params) -> Density:
        ellipsoids = self.ellipsoids(params)

        def by_residuals(points: Points) -> tuple[Array, Tally]:
            residuals = Residuals(ellipsoids, points)
            log_density = residuals.distances()
            log_density += residuals.log_dets + LOG_2PI * points.observed
            log_density *= -0.5
            return log_density, lambda posteriors: _statistics(residuals.moments(posteriors, posteriors))

        if len(self.columns) > _WIDEST_POLYNOMIAL:
            return by_residuals
        reach = diagonal(ellipsoids.precisions) * (ellipsoids.means**2 + diagonal(params[self.spread]))
        if (reach > TIGHT).any():
            return by_residuals
        by_polynomial = _polynomial(ellipsoids)
        return lambda points: by_residuals(points) if points.gaps else by_polynomial(points)

    def prior(self, params: Params, share: float) -> Stats:
        """Pseudo-cases around each component's own mean, with the data's variances."""
        ellipsoids = self.ellipsoids(params)
        value = -share / 2 * (ellipsoids.log_dets + diagonal(ellipsoids.precisions) @ self.sds**2)
        mass = np.full(value.shape, share)
        return {"value": value.sum(1), "mass": mass, "moments": mass[..., None, None] * np.diag(np.r_[0, self.sds**2])}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        moments = stats["moments"]
        shift = ratio(moments[..., 0, 1:], moments[..., 0, :1]) * ("means" not in fixed)
        scatter = moments[..., 1:, 1:] - outer(shift, moments[..., 0, 1:])
        spread = self.structure.covariances(scatter, stats["mass"], params[self.spread])
        return {"means": params["means"] + shift, self.spread: spread}

    def gradient(self, params: Params, stats: Stats) -> Params:
        precisions, moments = self.ellipsoids(params).precisions, stats["moments"]
        excess = moments[..., 1:, 1:] - stats["mass"][..., None, None] * params[self.spread]
        return {"means": (precisions @ moments[..., 1:, :1])[..., 0], self.spread: precisions @ excess @ precisions / 2}

    def flaws(self, params: Params, stats: Stats) -> Flaws:
        columns = {name: self.schema[name] for name in self.columns}
        return spikes(stats["mass"], params[self.spread], columns, means=params["means"])

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        completed = Residuals(self.ellipsoids(params), self.prepare(rows)).values[0] + params["means"][0, :, :, None]
        return dict(zip(self.columns, np.einsum("kdn,kn->dn", completed, posteriors), strict=True))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        values = params["means"][0, components] + self.deviations(params, components, rng)
        return dict(zip(self.columns, values.T.copy(), strict=True))

    def deviations(self, params: Params, components: Array, rng: Generator) -> Array:
        noise = rng.standard_normal((len(components), len(self.columns)))
        for component, factor in enumerate(cholesky(params[self.spread][0])):
            noise[components == component] @= factor.T
        return noise


def _statistics(moments: Array) -> Stats:
    return {"moments": moments, "mass": moments[..., 0, 0]}


def _polynomial(ellipsoids: Ellipsoids) -> Density:
    """The log density as a polynomial in x: a pass is two matrix products with the products of (1, x) in pairs."""
    d = ellipsoids.means.shape[-1]
    shift = np.tile(np.eye(d + 1), (*ellipsoids.means.shape[:2], 1, 1))  # from (1, x) to (1, x − mean)
    shift[..., 1:, 0] = -ellipsoids.means
    white = ellipsoids.whiteners @ shift[..., 1:, :]
    form = white.mT @ white
    form[..., 0, 0] += ellipsoids.log_dets + d * LOG_2PI
    a, b = np.ogrid[: d + 1, : d + 1]
    lower = a >= b
    pair = np.maximum(a, b) * (np.maximum(a, b) + 1) // 2 + np.minimum(a, b)
    by_products = linear("sums", (form * np.where(a == b, -0.5, -1.0))[..., lower])

    def density(points: Points) -> tuple[Array, Tally]:
        x = points.values
        products = np.empty((pair[-1, -1] + 1, x.shape[1]))
        products[0] = 1
        for row, at in enumerate(pair[1:, 0].tolist()):
            products[at] = x[row]
            np.multiply(x[: row + 1], x[row], out=products[at + 1 : at + row + 2])
        log_density, tally = by_products(products)
        return log_density, lambda posteriors: _statistics(shift @ tally(posteriors)["sums"][..., pair] @ shift.mT)

    return density


def _refuse_collinear(names: Sequence[str], values: Array) -> None:
    d, n = values.shape
    remedy = "or use --covariance diag, or --prior 1."
    if n <= d:
        raise InputError(
            f"A full covariance of {counted(d, 'column')} needs more than {counted(n, 'distinct row')}. "
            f"Choose fewer with --columns, {remedy}"
        )
    eigenvalues, vectors = eigen(values @ values.T / n)
    if eigenvalues[0] < 10 * SINGULAR:
        involved = [name for name, loading in zip(names, vectors[:, 0], strict=True) if abs(loading) > 1e-4]
        raise InputError(
            f"The columns {listing(involved)} are collinear, so no full covariance exists. "
            f"Leave one out with --exclude {involved[-1]}, {remedy}"
        )
