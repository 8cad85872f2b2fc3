"""Rows seen from each component of an elliptical family: exact however tight it is, and with gaps summed out."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from emcli.compiled import kernel
from emcli.data.batch import Array
from emcli.families.linalg import whiten

_WIDE = 24  # From here on, it pays to skip a triangle's zeros and the rows that a component has no share in.
_NEGLIGIBLE = 1e-15
_complete = kernel("emcli.families.gaps_kernel", "complete")
_add_uncertainty = kernel("emcli.families.gaps_kernel", "add_uncertainty")


@dataclass(frozen=True)
class Points:
    """A block of rows."""

    values: Array  # (d, rows), centred, with 0 in the gaps
    observed: Array | int  # the number of cells in each row
    gaps: tuple[Array, Array, Array] | None  # the patterns of missing cells, and their rows, as the kernel takes them

    @classmethod
    def of(cls, values: Array, observed: Array) -> "Points":
        if observed.all():
            return cls(values, len(values), None)
        rows = np.flatnonzero(~observed.all(0))
        order = rows[np.lexsort(np.packbits(observed[:, rows], axis=0))]
        missing = ~observed[:, order].T
        firsts = np.flatnonzero(np.r_[True, (missing[1:] != missing[:-1]).any(1)])
        return cls(values, observed.sum(0), (np.ascontiguousarray(missing[firsts]), np.r_[firsts, len(order)], order))


class Ellipsoids:
    def __init__(self, means: Array, covariances: Array) -> None:
        self.means = means  # (starts, k, d), centred like the points
        self.whiteners, self.log_dets = whiten(covariances)

    @cached_property
    def precisions(self) -> Array:
        return self.whiteners.mT @ self.whiteners


class Residuals:
    """Arrays are (starts, k, ..., rows)."""

    def __init__(self, ellipsoids: Ellipsoids, points: Points) -> None:
        self.ellipsoids, self.points = ellipsoids, points
        d, n = points.values.shape
        self.values = np.subtract(points.values, ellipsoids.means[..., None], order="C")  # gaps: conditional means
        self.log_dets = ellipsoids.log_dets[..., None]  # of the covariance of the observed cells
        if points.gaps:
            self.log_dets = self.log_dets.repeat(n, axis=-1)
            _complete(*self._kernel_arguments(), self.values.reshape(-1, d, n), self.log_dets.reshape(-1, n))

    def _kernel_arguments(self) -> tuple[Array, ...]:
        assert self.points.gaps
        d = len(self.points.values)
        return (
            *self.points.gaps,
            np.empty(d, np.intp),
            np.empty((d + 1, d)),
            self.ellipsoids.precisions.reshape(-1, d, d),
        )

    def distances(self) -> Array:
        """Squared Mahalanobis distances. With the gaps at their conditional means, it is that of the observed cells."""
        d = self.values.shape[2]
        total = np.zeros(self.values[:, :, 0].shape)
        for low, high in pairwise(np.linspace(0, d, 1 + max(1, d // _WIDE), dtype=int)):
            white = self.ellipsoids.whiteners[..., low:high, :high] @ self.values[:, :, :high]
            total += np.einsum("skdn,skdn->skn", white, white)
        return total

    def moments(self, weights: Array, posteriors: Array) -> Array:
        """Σ weight · (1, e)(1, e)ᵀ, plus Σ posterior · the conditional covariance of the gaps."""
        starts, k, d, n = self.values.shape
        moments = np.empty((starts, k, d + 1, d + 1))
        moments[..., 0, 0] = weights.sum(-1)
        moments[..., 0, 1:] = moments[..., 1:, 0] = (self.values @ weights[..., None])[..., 0]
        if d < _WIDE:
            moments[..., 1:, 1:] = (self.values * weights[:, :, None]) @ self.values.mT
        else:
            for component in np.ndindex(starts, k):
                rows = np.flatnonzero(weights[component] > _NEGLIGIBLE)
                rows = rows if 2 * len(rows) < n else slice(None)  # type: ignore[assignment]
                scaled = self.values[component][:, rows] * np.sqrt(weights[component][rows])
                moments[component][1:, 1:] = scaled @ scaled.T
        if self.points.gaps:
            flat = np.ascontiguousarray(posteriors).reshape(-1, n)
            _add_uncertainty(*self._kernel_arguments(), flat, moments.reshape(-1, d + 1, d + 1))
        return moments
