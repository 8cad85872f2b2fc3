"""The 14 covariance structures, from their three constraints (Celeux and Govaert 1995).

In Σ = λ D A Dᵀ, the volume λ, the shape A and the orientation D are each Equal across components, Variable, or the
Identity. Arrays are (starts, k, ...).
"""

from dataclasses import field
from typing import NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.domains import Domain, Positive, ratio, triangle
from emcli.families.linalg import compose, correlations, diagonal, eigen, is_positive, outer
from emcli.frozen import frozen
from emcli.options import COVARIANCE_NAMES
from emcli.runtime.compiled import kernel

_encode, _decode, _pull = (kernel("emcli.families.cholesky_kernel", name) for name in ("encode", "decode", "pull"))


def _mean(values: Array, axis: int) -> Array:
    """As np.mean with keepdims, without its overhead on small arrays."""
    return np.add.reduce(values, axis, keepdims=True) / values.shape[axis]


def _for_all(values: Array, like: Array) -> Array:
    """Pooled values, for each component."""
    return values if values.shape[1] == like.shape[1] else values.repeat(like.shape[1], axis=1)


def _pooled(values: Array, constraint: str) -> Array:
    return _mean(values, 1) if constraint == "E" else values


class Structure(NamedTuple):
    volume: str
    shape: str
    orientation: str

    @classmethod
    def named(cls, name: str) -> "Structure":
        return cls(*COVARIANCE_NAMES.get(name, name))

    @property
    def rotates(self) -> bool:
        """Whether it treats shape and orientation differently, so that eigenvectors matter."""
        return self.orientation not in ("I", self.shape)

    def n_parameters(self, k: int, d: int) -> int:
        copies = {"I": 0, "E": 1, "V": k}
        return copies[self.volume] + copies[self.shape] * (d - 1) + copies[self.orientation] * d * (d - 1) // 2

    def tie(self, logs: Array) -> Array:
        """The nearest log variances that obey the constraints on volume and shape."""
        if self.volume == self.shape == "V":
            return logs
        volume = _mean(logs, -1)
        shape = _pooled(logs - volume, self.shape) * (self.shape != "I")
        return _for_all(_pooled(volume, self.volume) + shape, logs)

    def variances(self, spread: Array, sizes: Array, previous: Array) -> Array:
        """The M-step along fixed axes, from each component's sums of squares along them."""
        sizes = _pooled(sizes[..., None], self.volume)
        if self.volume == self.shape:
            return _for_all(_pooled(spread, self.volume) / sizes, spread)
        volume = previous.sum(-1, keepdims=True)
        # One shape for unequal volumes has no closed form, but each has one given the other.
        for _ in range(3 if self.shape == "E" else 1):
            shape = np.ones_like(spread) if self.shape == "I" else _pooled(spread / volume, self.shape)
            shape = shape / np.exp(_mean(np.log(shape), -1))
            volume = _pooled(_mean(spread / shape, -1), self.volume) / sizes
        return _for_all(volume * shape, spread)

    def covariances(self, scatter: Array, sizes: Array, previous: Array) -> Array:
        """The M-step. Where it has no closed form, it improves on `previous`."""
        if self.volume == self.shape == self.orientation:
            pooled = _pooled(scatter, self.volume) / _pooled(sizes, self.volume)[..., None, None]
            return _for_all(pooled, scatter)
        # Where the columns' units make no difference, equal ones keep the eigenvalues accurate.
        sds = np.sqrt(_mean(diagonal(previous), 1)) if not self.rotates else np.ones(scatter.shape[-1])
        scatter = scatter / outer(sds, sds)
        if self.orientation == "V":
            axes = eigen(scatter)[1]
        elif self.shape == "E":
            axes = eigen(_pooled(scatter / previous[..., :1, :1] * previous[:, :1, :1, :1], "E"))[1]
        else:
            axes = self._turned(self.axes(previous), scatter, sizes)
        return compose(self.variances(_along(axes, scatter), sizes, diagonal(previous)), axes) * outer(sds, sds)

    def axes(self, covariances: Array) -> Array:
        """The eigenvectors. Matrices that share them also share them with any blend."""
        if self.orientation == "E":
            blend = np.sqrt(np.arange(2, covariances.shape[1] + 2))[:, None, None]
            covariances = _pooled(blend * covariances, "E")
        return eigen(covariances)[1]

    def _turned(self, axes: Array, scatter: Array, sizes: Array) -> Array:
        """Better common axes: each pair is turned by its best angle, several disjoint pairs at a time."""
        each = np.arange(axes.shape[-1])
        for turn in each:
            partner = (turn - each) % len(each)
            rotated = axes.mT @ scatter @ axes
            spread = diagonal(rotated)
            precision = 1 / self.variances(spread, sizes, spread)
            contrast = precision[..., partner] - precision
            across = (contrast * (rotated[..., each, partner] + rotated[..., partner, each])).sum(1, keepdims=True)
            along = (contrast * (spread - spread[..., partner])).sum(1, keepdims=True)
            angle = np.arctan2(across, along + 0.0)[..., None, :] / 2
            axes = np.cos(angle) * axes + np.sin(angle) * axes[..., partner]
        return axes


_FREE = Structure.named("full")


def _along(axes: Array, matrices: Array) -> Array:
    return (axes * (matrices @ axes)).sum(-2)


@frozen
class Variances(Positive):
    """(k, d) under a diagonal structure."""

    structure: Structure = field(kw_only=True)

    def decode(self, coordinates: Array) -> Array:
        return np.exp(self.structure.tie(coordinates))

    def pull(self, values: Array, gradient: Array) -> Array:
        return self.structure.tie(gradient)

    def count(self, free: Array) -> int:
        return self.structure.n_parameters(*free.shape) if free.all() else int(free.sum())


@frozen
class Covariances(Domain):
    """(k, d, d). Gradients are by the matrix.

    Ten structures are flat in the coordinates of cholesky_kernel.py. For the four that rotate, a point is moved back
    onto the structure, and a gradient keeps only its part along it.
    """

    structure: Structure
    sds: Array  # of the columns

    def used(self, shape: tuple[int, ...]) -> Array:
        return np.ones(shape, bool) & triangle(shape[-1])

    def count(self, free: Array) -> int:
        return self.structure.n_parameters(*free.shape[:2]) if free.any() else 0

    def objection(self, values: Array) -> str | None:
        with np.errstate(all="ignore"):
            scaled = correlations(values)
            if not np.allclose(scaled, scaled.mT) or not is_positive(values).all():
                return "must be symmetric and positive definite"
        return None

    def encode(self, values: Array) -> Array:
        coordinates = np.zeros(values.shape)
        _encode(self.sds, values.ravel(), coordinates.ravel())
        return coordinates

    def decode(self, coordinates: Array) -> Array:
        structure, values = self.structure, np.empty(coordinates.shape)
        coordinates = coordinates if structure.rotates else self._tie(coordinates)
        _decode(self.sds, coordinates.ravel(), np.empty(values.shape[2:]), values.ravel())
        if not structure.rotates:
            return values
        axes = structure.axes(values)
        return compose(np.exp(structure.tie(np.log(_along(axes, values)))), axes)

    def pull(self, values: Array, gradient: Array) -> Array:
        rotates, pulled = self.structure.rotates, np.zeros(values.shape)
        gradient = self._along_structure(values, gradient) if rotates else gradient
        _pull(self.sds, values.ravel(), gradient.ravel(), np.empty(values.shape[2:]), pulled.ravel())
        return pulled if rotates else self._tie(pulled)

    def _tie(self, coordinates: Array) -> Array:
        if self.structure == _FREE:
            return coordinates
        below = _for_all(_pooled(coordinates, self.structure.orientation), coordinates)
        return _with_diagonal(below, self.structure.tie(diagonal(coordinates)))

    def _along_structure(self, values: Array, gradient: Array) -> Array:
        axes = self.structure.axes(values)
        variances, rotated = _along(axes, values), axes.mT @ gradient @ axes
        by_variance = self.structure.tie(variances * diagonal(rotated)) / variances
        if self.structure.orientation == "E":
            gaps = variances[..., :, None] - variances[..., None, :]
            turn = gaps / outer(variances, variances)
            rotated = turn * ratio(_pooled(rotated * gaps, "E"), _pooled(turn * gaps, "E"))
        return axes @ _with_diagonal(rotated, by_variance) @ axes.mT


def _with_diagonal(matrices: Array, values: Array | float) -> Array:
    result = matrices.copy()
    result.reshape(*result.shape[:-2], -1)[..., :: result.shape[-1] + 1] = values
    return result
