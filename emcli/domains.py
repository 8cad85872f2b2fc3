"""The sets that parameters live in, and unconstrained coordinates for each.

Probabilities and rates use square roots, not logarithms. An optimum at zero is then an ordinary, quadratic one,
where with logarithms it would be infinitely far away.
"""

from functools import cache
from typing import Protocol

import numpy as np

from emcli.data.batch import Array
from emcli.frozen import frozen

# A leap stops short of zero, from where EM could never return. The last, plain step restores exact zeros.
_SMALLEST_ROOT = 1e-12
_TYPING_ERROR = 2e-3  # .333 three times sums to 1


class Domain(Protocol):
    """Every array has a leading axis of starts, and coordinates have the shape of the values."""

    @property
    def rooted(self) -> bool:
        """Whether coordinate 0 is a boundary."""
        return False

    def encode(self, values: Array) -> Array: ...

    def decode(self, coordinates: Array) -> Array: ...

    def pull(self, values: Array, gradient: Array) -> Array:
        """A model's gradient, in coordinates. Each domain says what a model differentiates by."""
        return gradient

    def used(self, shape: tuple[int, ...]) -> Array:
        """Which coordinates mean anything."""
        return np.ones(shape, bool)

    def count(self, free: Array) -> int:
        """The number of parameters in the entries that are not fixed."""
        return int(free.sum())

    def tidy(self, values: Array) -> Array:
        """Values that are nearly in the domain, brought into it."""
        return values

    def objection(self, values: Array) -> str | None:
        """Why these finite values, one field of a block as a user gave it, cannot be used."""
        return None


@frozen
class Real(Domain):
    """`scale` is a typical distance, so that coordinates have no units."""

    center: Array | float = 0.0
    scale: Array | float = 1.0

    def encode(self, values: Array) -> Array:
        return (values - self.center) / self.scale

    def decode(self, coordinates: Array) -> Array:
        return coordinates * self.scale + self.center

    def pull(self, values: Array, gradient: Array) -> Array:
        return gradient * self.scale


@frozen
class Positive(Domain):
    """Gradients are by the logarithm."""

    lowest: Array | float = 0.0
    highest: float = np.inf

    def encode(self, values: Array) -> Array:
        return np.log(values)

    def decode(self, coordinates: Array) -> Array:
        return np.clip(np.exp(coordinates), self.lowest, self.highest)

    def objection(self, values: Array) -> str | None:
        return None if (values > 0).all() else "must be above 0"


@frozen
class Rate(Domain):
    """Zero or more. Gradients are by the logarithm."""

    scale: Array | float = 1.0
    rooted = True

    def encode(self, values: Array) -> Array:
        return np.sqrt(values / self.scale)

    def decode(self, coordinates: Array) -> Array:
        return (coordinates**2 + _SMALLEST_ROOT**2) * self.scale

    def pull(self, values: Array, gradient: Array) -> Array:
        return 2 * ratio(gradient, self.encode(values))

    def objection(self, values: Array) -> str | None:
        return None if (values >= 0).all() else "cannot be negative"


class Probability(Domain):
    """From 0 to 1, as an angle. Gradients are by the logit."""

    rooted = True

    def encode(self, values: Array) -> Array:
        return np.arcsin(np.sqrt(values))

    def decode(self, coordinates: Array) -> Array:
        return np.clip(np.sin(coordinates) ** 2, _SMALLEST_ROOT**2, 1 - 1e-15)

    def pull(self, values: Array, gradient: Array) -> Array:
        return 2 * ratio(gradient, np.sqrt(values * (1 - values)))

    def objection(self, values: Array) -> str | None:
        return None if ((values >= 0) & (values <= 1)).all() else "must lie between 0 and 1"


class Simplex(Domain):
    """Distributions laid end to end along the last axis. Gradients are by the logarithms: expected counts."""

    rooted = True

    def __init__(self, *sizes: int) -> None:
        self.sizes = np.array(sizes)
        self.offsets = np.cumsum(self.sizes) - self.sizes

    def totals(self, values: Array) -> Array:
        """For each entry, the sum over its distribution."""
        sums = np.add.reduceat(values, self.offsets, axis=-1)
        return sums if len(self.sizes) == 1 else sums.repeat(self.sizes, axis=-1)

    def proportions(self, counts: Array, otherwise: Array) -> Array:
        """The M-step. A distribution with no counts keeps the values `otherwise`, so it stays valid."""
        return ratio(counts, self.totals(counts), otherwise)

    def encode(self, values: Array) -> Array:
        return np.sqrt(values)

    def decode(self, coordinates: Array) -> Array:
        return self.tidy(coordinates**2 + _SMALLEST_ROOT**2)

    def pull(self, values: Array, gradient: Array) -> Array:
        return 2 * ratio(gradient - values * self.totals(gradient), np.sqrt(values))

    def count(self, free: Array) -> int:
        return int(np.maximum(np.add.reduceat(free.astype(int), self.offsets, axis=-1) - 1, 0).sum())

    def tidy(self, values: Array) -> Array:
        return values / self.totals(values)

    def objection(self, values: Array) -> str | None:
        sums = values.sum(-1).ravel()
        if (values < 0).any():
            return "cannot be negative"
        if (wrong := np.flatnonzero(abs(sums - 1) > _TYPING_ERROR)).size:
            which = "they sum" if values.ndim == 1 else f"row {wrong[0] + 1} sums"
            return f"must sum to 1, but {which} to {sums[wrong[0]]:.6g}"
        return None


def ratio(top: Array, bottom: Array, otherwise: Array | float = 0.0) -> Array:
    """top / bottom, and `otherwise` where there is nothing to divide by."""
    if np.count_nonzero(bottom) == bottom.size:
        return top / bottom
    nothing = bottom == 0
    return np.where(nothing, otherwise, top / (bottom + nothing))


@cache
def triangle(size: int) -> Array:
    """The lower one, with the diagonal."""
    return np.tri(size, dtype=bool)


LOG_ZERO = -1e30  # finite, so that 0 · log 0 = 0 in a matrix product
IMPOSSIBLE = LOG_ZERO * 1e-10  # a log-likelihood below this contains log 0


def log(values: Array) -> Array:
    """The logarithm of probabilities or rates, which may be zero."""
    if np.count_nonzero(values) == values.size:
        return np.log(values)
    zero = values == 0
    return np.log(values + zero) + LOG_ZERO * zero


def pseudo_likelihood(counts: Array, values: Array) -> Array:
    """Σ counts · log values for each start. Only a fixed zero survives a prior, and it does not count."""
    return (counts * np.log(values + (values == 0))).reshape(len(values), -1).sum(1)
