"""The recursions of scaled_kernel.py in logarithms: many times slower, but no state can underflow."""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import on_stack


@njit(**JIT)
def _log_sum(terms: Any, k: int) -> float:
    top, total = terms[0], 0.0
    for i in range(1, k):
        top = max(top, terms[i])
    for i in range(k):
        total += np.exp(terms[i] - top)
    return top + np.log(total)


def forward() -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, continues: int, carry: Any, alpha: Any, values: Any
    ) -> float:
        starts, k, _ = table.shape
        reach, here, terms = on_stack(k), on_stack(k), on_stack(k)
        for s in range(starts):
            for m in range(len(offsets) - 1):
                for j in range(k):
                    reach[j] = carry[s, j] if continues and m == 0 else chain[s, -1, j]
                values[s, m] = 0.0
                for t in range(offsets[m], offsets[m + 1]):
                    for j in range(k):
                        here[j] = reach[j] + table[s, j, index[t]]
                    mass = _log_sum(here, k)
                    values[s, m] += mass
                    for j in range(k):
                        alpha[s, t, j] = here[j] = here[j] - mass
                    for j in range(k):
                        for i in range(k):
                            terms[i] = here[i] + chain[s, i, j]
                        reach[j] = _log_sum(terms, k)
            for j in range(k):
                carry[s, j] = reach[j]
        return 0.0

    return run


def backward() -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, reverse: Any, continues: int, continued: int, carry: Any,
        alpha: Any, weights: Any, posteriors: Any, counts: Any,
    ) -> float:  # fmt: skip
        """It adds the expected counts themselves."""
        starts, k, _ = table.shape
        ahead, beta, terms = on_stack(k), on_stack(k), on_stack(k)
        for s in range(starts):
            for m in range(len(offsets) - 2, -1, -1):
                linked = continued and m == len(offsets) - 2
                for j in range(k):
                    ahead[j] = carry[s, j] if linked else 0.0
                for t in range(offsets[m + 1] - 1, offsets[m] - 1, -1):
                    for i in range(k):
                        for j in range(k):
                            terms[j] = reverse[s, j, i] + ahead[j]
                        beta[i] = _log_sum(terms, k)
                    for i in range(k):
                        terms[i] = alpha[s, t, i] + beta[i]
                    mass = _log_sum(terms, k)
                    for i in range(k if linked else 0):
                        for j in range(k):
                            counts[s, i, j] += weights[m] * np.exp(alpha[s, t, i] + reverse[s, j, i] + ahead[j] - mass)
                    for j in range(k):
                        terms[j] = weights[m] * np.exp(terms[j] - mass)
                        posteriors[s, j, index[t]] += terms[j]
                        ahead[j] = beta[j] + table[s, j, index[t]] - mass
                    linked = True
                for j in range(0 if continues and m == 0 else k):
                    counts[s, -1, j] += terms[j]
            for j in range(k):
                carry[s, j] = ahead[j]
        return 0.0

    return run
