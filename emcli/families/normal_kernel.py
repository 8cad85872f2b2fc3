"""A pass of regressions with few terms, on residuals. `design` is (terms, rows), and `lines` (components, terms)."""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, on_stack, past

_STRETCH = 512  # rows that stay in the first-level cache


@njit(**JIT)
def _residuals(design: Any, responses: Any, line: Any, first: int, length: int, out: Any) -> None:
    (terms, rows), response = design.shape, past(flat(responses), first)
    for i in range(length):
        out[i] = response[i]
    for j in range(terms):
        slope, x = line[j], past(flat(design), j * rows + first)
        for i in range(length):
            out[i] -= slope * x[i]


def log_densities() -> Any:
    @njit(**JIT)
    def run(design: Any, responses: Any, lines: Any, factors: Any, constants: Any, out: Any) -> float:
        """factor · residual², plus the constant where the first term is 1."""
        (terms, rows), e = design.shape, on_stack(_STRETCH)
        for first in range(0, rows, _STRETCH):
            length, observed = min(_STRETCH, rows - first), past(flat(design), first)
            for c in range(len(lines)):
                _residuals(design, responses, past(flat(lines), c * terms), first, length, e)
                factor, constant, density = factors[c], constants[c], past(flat(out), c * rows + first)
                for i in range(length):
                    density[i] = factor * e[i] * e[i] + constant * observed[i]
        return 0.0

    return run


def moments() -> Any:
    @njit(**JIT)
    def run(design: Any, responses: Any, lines: Any, weights: Any, out: Any) -> float:
        """Add Σ weight · z zᵀ to out, where z is a row's terms and then its residual."""
        (terms, rows), e, weighted = design.shape, on_stack(_STRETCH), on_stack(_STRETCH)
        for first in range(0, rows, _STRETCH):
            length = min(_STRETCH, rows - first)
            for c in range(len(lines)):
                _residuals(design, responses, past(flat(lines), c * terms), first, length, e)
                weight = past(flat(weights), c * rows + first)
                for a in range(terms + 1):
                    z = past(flat(design), a * rows + first) if a < terms else e
                    for i in range(length):
                        weighted[i] = weight[i] * z[i]
                    for b in range(a + 1):
                        z, product = past(flat(design), b * rows + first) if b < terms else e, 0.0
                        for i in range(length):
                            product += weighted[i] * z[i]
                        out[c, a, b] = out[c, b, a] = out[c, a, b] + product
        return 0.0

    return run
