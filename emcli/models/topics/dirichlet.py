"""What variational EM needs of the Dirichlet distribution."""

import numpy as np

from emcli.data.batch import Array
from emcli.runtime.compiled import kernel

_KERNELS = "emcli.models.topics.dirichlet_kernel"
_gammas, _expectations = kernel(_KERNELS, "gammas"), kernel(_KERNELS, "expectations")
# Where each document has one topic, the best alpha is 0, and EM would creep towards it without end.
_LEAST_ALPHA = 1e-3


def gammas(values: Array) -> tuple[Array, Array]:
    """log Γ and the digamma function."""
    log_gammas, digammas = np.empty((2, values.size))
    _gammas(np.ascontiguousarray(values).ravel(), log_gammas, digammas)
    return log_gammas.reshape(values.shape), digammas.reshape(values.shape)


def expectations(posteriors: Array, prior: Array) -> tuple[Array, float]:
    """exp E[log p] for each row's Dirichlet, and the sum of their Kullback-Leibler divergences from the prior."""
    weights = np.zeros(posteriors.shape)
    return weights, _expectations(np.ascontiguousarray(posteriors), prior, weights)


def expected_logs(posteriors: Array) -> Array:
    return gammas(posteriors)[1] - gammas(posteriors.sum(-1, keepdims=True))[1]


def likelier(alpha: Array, mean_logs: Array) -> Array:
    """A Newton step towards the Dirichlet whose E[log p] is `mean_logs`, halved until the likelihood rises."""

    def likelihood(values: Array) -> float:
        log_gammas = gammas(np.append(values, values.sum()))[0]
        return float(log_gammas[-1] - log_gammas[:-1].sum() + values @ mean_logs)

    points = np.append(alpha, alpha.sum())
    trigammas = (gammas(points * 1.0001)[1] - gammas(points * 0.9999)[1]) / (points * 0.0002)
    gradient, diagonal = mean_logs - expected_logs(alpha), trigammas[:-1]
    floor = np.minimum(alpha, _LEAST_ALPHA)
    inverse = ((alpha > floor) | (gradient > 0)) / diagonal  # Those that press on the floor take no part.
    # The Hessian is a diagonal matrix plus a constant, so it is inverted in closed form.
    shift = (gradient @ inverse) / (inverse.sum() - 1 / trigammas[-1])
    step, before = (gradient - shift) * inverse, likelihood(alpha)
    for halvings in range(20):
        if ((proposal := alpha + step / 2**halvings) <= 0).any():
            continue
        if likelihood(proposal := np.maximum(proposal, floor)) > before:
            return proposal
    return alpha
