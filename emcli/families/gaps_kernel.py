"""Missing cells under a full covariance. With the precision Λ, the missing part m of a row has the conditional
covariance C = (Λ_mm)⁻¹ and the conditional residual −C Λ_mo e_o, so only a small matrix is inverted for a pattern.

`patterns` is (patterns, d), and pattern p has the rows order[offsets[p] : offsets[p + 1]].
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, on_stack, past

_LOG_2PI = np.log(2 * np.pi)


@njit(**JIT)
def _condition(precision: Any, pattern: Any, missing: Any, work: Any) -> tuple[int, float]:
    """List the missing columns and put C in `work`. Returns their number, and log det Λ_mm."""
    m = 0
    for j in range(len(pattern)):
        if pattern[j]:
            missing[m] = j
            m += 1
    for a in range(m):
        for b in range(m):
            work[a, b] = precision[missing[a], missing[b]]
    log_det, product = 0.0, 1.0
    for p in range(m):  # Gauss-Jordan elimination, in place
        product *= work[p, p]
        if p == m - 1 or not 1e-50 < product < 1e50:
            log_det, product = log_det + np.log(product), 1.0
        pivot, work[p, p] = 1 / work[p, p], 1.0
        for b in range(m):
            work[p, b] *= pivot
        for a in range(m):
            if a != p:
                factor, work[a, p] = work[a, p], 0.0
                for b in range(m):
                    work[a, b] -= factor * work[p, b]
    return m, log_det


def complete() -> Any:
    @njit(**JIT)
    def run(
        patterns: Any, offsets: Any, order: Any, missing: Any, work: Any, precisions: Any,
        values: Any, means: Any, fills: Any, lift: Any,
    ) -> float:  # fmt: skip
        """Find the conditional residuals, and how much higher the log density peaks without the missing cells.

        values (rows, d) holds the rows in `order`, and fills runs through their missing cells.
        """
        d = values.shape[1]
        e, pulls = on_stack(d), on_stack(d)
        for c in range(len(precisions)):
            slot = 0
            for p in range(len(patterns)):
                m, log_det = _condition(precisions[c], patterns[p], missing, work)
                first, count = offsets[p], offsets[p + 1] - offsets[p]
                for i in range(count):
                    lift[c, order[first + i]] = (m * _LOG_2PI - log_det) / 2
                    for j in range(d):
                        e[j] = 0.0 if patterns[p, j] else values[first + i, j] - means[c, j]
                    for b in range(m):
                        line, pull = past(flat(precisions), (c * d + missing[b]) * d), 0.0
                        for j in range(d):
                            pull += line[j] * e[j]
                        pulls[b] = pull
                    for a in range(m):
                        fill = 0.0
                        for b in range(m):
                            fill -= work[a, b] * pulls[b]
                        fills[c, slot + a] = fill
                    slot += m
        return 0.0

    return run


def add_uncertainty() -> Any:
    @njit(**JIT)
    def run(
        patterns: Any, offsets: Any, order: Any, missing: Any, work: Any, precisions: Any, posteriors: Any, moments: Any
    ) -> float:
        """Add Σ posterior · C to the scatter, which is moments[:, 1:, 1:]."""
        for c in range(len(precisions)):
            for p in range(len(patterns)):
                mass = 0.0
                for row in order[offsets[p] : offsets[p + 1]]:
                    mass += posteriors[c, row]
                m = _condition(precisions[c], patterns[p], missing, work)[0] if mass > 0 else 0
                for a in range(m):
                    for b in range(m):
                        moments[c, missing[a] + 1, missing[b] + 1] += mass * work[max(a, b), min(a, b)]
        return 0.0

    return run
