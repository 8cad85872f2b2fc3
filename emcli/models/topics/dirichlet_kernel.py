"""Expectations under Dirichlet distributions. scipy has these functions, but takes longer to import than a fit."""

from math import exp, log, pi
from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT

_LOWEST_LOG = -300.0  # The product of two such weights is still a normal number.


@njit(**JIT)
def _gammas(x: float) -> tuple[float, float]:
    """log Γ(x) and its derivative, by Stirling's series at x + n ≥ 10 and the recurrence back from there."""
    product, slope = 1.0, 0.0  # of x (x + 1) … (x + n − 1)
    while x < 10:
        product, slope, x = product * x, slope * x + product, x + 1
    log_x, r = log(x), 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    derivative = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    log_gamma = (x - 0.5) * log_x - x + log(2 * pi) / 2 + series - log(product)
    return log_gamma, log_x - 0.5 / x - derivative - slope / product


def gammas() -> Any:
    @njit(**JIT)
    def run(values: Any, log_gammas: Any, digammas: Any) -> float:
        for at in range(len(values)):
            log_gammas[at], digammas[at] = _gammas(values[at])
        return 0.0

    return run


def expectations() -> Any:
    @njit(**JIT)
    def run(posteriors: Any, prior: Any, weights: Any) -> float:
        """Each row of `posteriors` is a Dirichlet's parameters. Its row of `weights` gets exp E[log p].

        Returns the sum of their divergences from the Dirichlet `prior`, which says how many columns count.
        """
        size, prior_total, divergence = len(prior), 0.0, 0.0
        for j in range(size):
            prior_total += prior[j]
        known, prior_log_gamma, prior_digamma = -1.0, 0.0, 0.0
        for i in range(len(posteriors)):
            row, total, unused_weight = posteriors[i], 0.0, -1.0
            for j in range(size):
                total += row[j]
            total_log_gamma, total_digamma = _gammas(total)
            divergence += total_log_gamma - _gammas(prior_total)[0]
            for j in range(size):
                if prior[j] != known:
                    known, unused_weight = prior[j], -1.0
                    prior_log_gamma, prior_digamma = _gammas(known)
                # Most words have no count at all in most topics, and those share one weight.
                if abs(row[j] - known) > 1e-13 * known:
                    log_gamma, digamma = _gammas(row[j])
                    weights[i, j] = exp(max(digamma - total_digamma, _LOWEST_LOG))
                    divergence += prior_log_gamma - log_gamma + (row[j] - known) * (digamma - total_digamma)
                else:
                    if unused_weight < 0:
                        unused_weight = exp(max(prior_digamma - total_digamma, _LOWEST_LOG))
                    weights[i, j] = unused_weight
        return divergence

    return run
