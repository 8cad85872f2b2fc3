"""Cholesky factors of a stack of matrices, and their inverses."""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat


def factorise() -> Any:
    @njit(**JIT)
    def run(matrices: Any, factors: Any, inverses: Any) -> float:
        """Into zeros. `inverses` may be empty. A matrix that is not positive definite gives NaN."""
        d = matrices.shape[1]
        for m in range(len(matrices)):
            matrix, factor = flat(matrices[m]), flat(factors[m])
            for a in range(d):
                for b in range(a + 1):
                    rest = matrix[a * d + b]
                    for j in range(b):
                        rest -= factor[a * d + j] * factor[b * d + j]
                    root = np.sqrt(rest) if rest > 0 else np.nan
                    factor[a * d + b] = root if a == b else rest / factor[b * d + b]
            for a in range(d if len(inverses) else 0):
                inverse = flat(inverses[m])
                inverse[a * d + a] = 1 / factor[a * d + a]
                for j in range(a):
                    share = factor[a * d + j] / factor[a * d + a]
                    for b in range(j + 1):
                        inverse[a * d + b] -= share * inverse[j * d + b]
        return 0.0

    return run
