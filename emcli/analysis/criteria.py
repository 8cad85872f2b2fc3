"""Information criteria. Lower is better, and none counts the prior."""

from math import log


def information_criteria(log_likelihood: float, n_parameters: int, n: float) -> dict[str, float]:
    penalties = {"aic": 2, "bic": log(n), "aic3": 3, "sabic": log((n + 2) / 24)}
    return {name: -2 * log_likelihood + penalty * n_parameters for name, penalty in penalties.items()}
