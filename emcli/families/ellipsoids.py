"""Rows seen from each component of an elliptical family: exact however tight it is, and with gaps summed out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.families.linalg import whiten
from emcli.runtime.compiled import kernel
from emcli.runtime.tiles import CHUNK, aligned, tiled

LOG_2PI = float(np.log(2 * np.pi))
_NARROW = 2  # columns, for which the kernels are specialised
_KERNELS = "emcli.families.ellipsoid_kernel"
_complete = kernel("emcli.families.gaps_kernel", "complete")
_add_uncertainty = kernel("emcli.families.gaps_kernel", "add_uncertainty")


class Points(NamedTuple):
    """A block of rows, as the kernels take them."""

    tiles: Array
    size: int
    observed: Array | int  # the number of cells in each row
    cell_offsets: Array
    cells: Array
    gaps: tuple[Array, Array, Array] | None = None  # the patterns of missing cells, and their rows
    incomplete: Array | None = None  # those rows' values

    @classmethod
    def of(cls, values: Array, observed: Array) -> "Points":
        """From (d, rows), with any number in the gaps."""
        d, n = values.shape
        tiles = tiled(values)
        if observed.all():
            return cls(tiles, n, d, np.zeros(0, np.intp), np.zeros((0, 3), np.intp))
        counts = observed.sum(0)
        rows = np.flatnonzero(counts < d)
        order = rows[np.lexsort(np.packbits(observed[:, rows], axis=0))]
        missing = ~observed[:, order].T
        opens = np.r_[True, (missing[1:] != missing[:-1]).any(1)]
        gaps = np.ascontiguousarray(missing[opens]), np.r_[np.flatnonzero(opens), len(order)], order
        places, columns = np.nonzero(missing)
        cells = np.c_[order[places], columns, np.arange(len(places))]
        cells = cells.take(np.argsort(cells[:, 0], kind="stable"), axis=0)
        return cls(tiles, n, counts, np.r_[0, np.cumsum(d - counts)], cells, gaps, values.T.take(order, axis=0))


class Ellipsoids:
    def __init__(self, means: Array, covariances: Array) -> None:
        self.starts, self.k, self.d = means.shape
        self.means = np.ascontiguousarray(means).reshape(-1, self.d)
        self.whiteners, self.log_dets = whiten(covariances)
        self.peaks = (self.log_dets + self.d * LOG_2PI) * -0.5  # the Gaussian log density at each mean

    @cached_property
    def precisions(self) -> Array:
        return self.whiteners.mT @ self.whiteners


class Residuals:
    """Results are (starts, k, ...)."""

    def __init__(self, ellipsoids: Ellipsoids, points: Points) -> None:
        self.ellipsoids, self.points = ellipsoids, points
        self.shape = ellipsoids.starts, ellipsoids.k, points.size
        components = len(ellipsoids.means)
        self.fills = np.zeros((components, len(points.cells)))  # conditional residuals of the missing cells
        self._common = points.tiles, points.cell_offsets, points.cells, self.fills, ellipsoids.means
        self._fixed = ellipsoids.d if ellipsoids.d <= _NARROW and not points.gaps else 0
        self.lift: Array | float = 0.0  # how much higher the peak of a row's observed cells is
        if points.gaps:
            lift = np.zeros((components, points.size))
            _complete(*self._gaps(), points.incomplete, ellipsoids.means, self.fills, lift)
            self.lift = lift.reshape(self.shape)

    def _gaps(self) -> tuple[Array, ...]:
        assert self.points.gaps
        d = self.ellipsoids.d
        precisions = self.ellipsoids.precisions.reshape(-1, d, d)
        return *self.points.gaps, np.empty(d, np.intp), np.empty((d, d)), precisions

    def below(self, peaks: Array) -> Array:
        """`peaks` less half the squared Mahalanobis distance. With the gaps at their conditional means, that is the
        distance of the observed cells."""
        out = np.empty((len(self.fills), self.points.size))
        kernel(_KERNELS, "log_densities", self._fixed)(*self._common, self.ellipsoids.whiteners, peaks.ravel(), out)
        return out.reshape(self.shape)

    def moments(self, weights: Array, posteriors: Array) -> Array:
        """Σ weight · (1, e)(1, e)ᵀ, plus Σ posterior · the conditional covariance of the gaps."""
        d, flat = self.ellipsoids.d, (len(self.fills), self.points.size)
        sums, weights = np.zeros((flat[0], d + 1, d + 1)), np.ascontiguousarray(weights).reshape(flat)
        if self._fixed:
            kernel(_KERNELS, "narrow_moments", d)(self.points.tiles, self.ellipsoids.means, weights, sums)
        else:
            work = np.empty(flat[1], np.intp), aligned(d + 6, CHUNK), aligned(d + 4, d + 4, 4)
            kernel(_KERNELS, "moments")(*self._common, weights, *work, sums)
        if self.points.gaps:
            _add_uncertainty(*self._gaps(), np.ascontiguousarray(posteriors).reshape(flat), sums)
        return sums.reshape(*self.shape[:2], d + 1, d + 1)
