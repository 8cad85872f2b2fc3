"""Student's t and the negative binomial both mix over a gamma variable with mean 1 and shape r. This is their
common term, kept accurate as r grows and they become the Gaussian and the Poisson."""

import numpy as np
from scipy.special import digamma, gammaln

from emcli.data.batch import Array
from emcli.domains import ratio

_STIRLING = 1e4  # Past this r, differences of log Γ lose more digits than Stirling's series does.


def mixed_over_gamma(x: Array | float, q: Array, r: Array) -> tuple[Array, Array]:
    """log E[uˣ exp(−q u)], and its derivative by 1/r, the variance of u."""
    growth, decay = np.log1p(x / r), np.log1p(q / r)
    value = np.where(
        r > _STIRLING,
        (x + r - 0.5) * growth - x - x / (12 * r * (x + r)),
        gammaln(x + r) - gammaln(r) - x * np.log(r),
    )
    rise = np.where(
        r > _STIRLING,
        growth + x / (2 * r * (x + r)) + (r**-2 - (x + r) ** -2) / 12,
        digamma(x + r) - digamma(r),
    )
    return value - (x + r) * decay, -(r**2) * (rise - decay + (q - x) / (r + q))


def scores(posteriors: Array, score: Array) -> Array:
    """The weighted sums of a score and of its square, along a new last axis."""
    weighted = posteriors * score
    return np.stack([weighted.sum(-1), np.vecdot(weighted, score)], axis=-1)


def scoring_step(variance: Array, sums: Array) -> Array:
    """One step for 1/r, with the squared scores for its information. It changes by a bounded factor."""
    return np.clip(variance + ratio(sums[..., 0], sums[..., 1]), variance / 10, 2 * variance + 0.1)
