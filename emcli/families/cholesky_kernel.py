"""Cholesky factors of a stack of matrices, and the coordinates that they give a covariance.

Stacks are flat, and results go into zeros. A matrix that is not positive definite gives NaN. With S the diagonal
matrix of the columns' `sds`, the coordinates of Σ = S L V Lᵀ S are L below the diagonal and log V on it.
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, past


@njit(**JIT)
def _factor(d: int, matrix: Any, factor: Any) -> None:
    for a in range(d):
        for b in range(a + 1):
            rest = matrix[a * d + b]
            for j in range(b):
                rest -= factor[a * d + j] * factor[b * d + j]
            factor[a * d + b] = rest / factor[b * d + b] if b < a else np.sqrt(rest) if rest > 0 else np.nan


def factorise() -> Any:
    @njit(**JIT)
    def run(d: int, matrices: Any, factors: Any, inverses: Any, log_dets: Any) -> float:
        """`inverses` may be empty."""
        for m in range(len(log_dets)):
            factor, inverse = past(flat(factors), m * d * d), past(flat(inverses), m * d * d)
            _factor(d, past(flat(matrices), m * d * d), factor)
            for a in range(d):
                log_dets[m] += 2 * np.log(factor[a * d + a])
            for a in range(d if len(inverses) else 0):
                inverse[a * d + a] = 1 / factor[a * d + a]
                for j in range(a):
                    share = factor[a * d + j] / factor[a * d + a]
                    for b in range(j + 1):
                        inverse[a * d + b] -= share * inverse[j * d + b]
        return 0.0

    return run


def encode() -> Any:
    @njit(**JIT)
    def run(sds: Any, matrices: Any, coordinates: Any) -> float:
        d = len(sds)
        for m in range(len(matrices) // d**2):
            out = past(flat(coordinates), m * d * d)
            _factor(d, past(flat(matrices), m * d * d), out)
            for b in range(d):
                pivot = out[b * d + b] / sds[b]
                out[b * d + b] = 2 * np.log(pivot)
                for a in range(b + 1, d):
                    out[a * d + b] /= sds[a] * pivot
        return 0.0

    return run


def decode() -> Any:
    @njit(**JIT)
    def run(sds: Any, coordinates: Any, factor: Any, matrices: Any) -> float:
        """`factor` has room for one matrix."""
        d, f = len(sds), flat(factor)
        for m in range(len(matrices) // d**2):
            given, out = past(flat(coordinates), m * d * d), past(flat(matrices), m * d * d)
            for a in range(d):
                f[a * d + a] = sds[a] * np.exp(given[a * d + a] / 2)
                for b in range(a + 1):
                    if b < a:
                        f[a * d + b] = given[a * d + b] * sds[a] * (f[b * d + b] / sds[b])
                    entry = 0.0
                    for j in range(b + 1):
                        entry += f[a * d + j] * f[b * d + j]
                    out[a * d + b] = out[b * d + a] = entry
        return 0.0

    return run


def pull() -> Any:
    @njit(**JIT)
    def run(sds: Any, matrices: Any, gradients: Any, factor: Any, pulled: Any) -> float:
        """From gradients by the matrices to gradients by their coordinates. `factor` has room for one matrix."""
        d, f = len(sds), flat(factor)
        for m in range(len(matrices) // d**2):
            gradient, out = past(flat(gradients), m * d * d), past(flat(pulled), m * d * d)
            _factor(d, past(flat(matrices), m * d * d), f)
            for a in range(d):
                for j in range(d):
                    for b in range(min(a, j) + 1):
                        out[a * d + b] += gradient[a * d + j] * f[j * d + b]
                out[a * d + a] *= f[a * d + a]
                for b in range(a):
                    out[b * d + b] += out[a * d + b] * f[a * d + b]
                    out[a * d + b] *= 2 * sds[a] * (f[b * d + b] / sds[b])
        return 0.0

    return run
