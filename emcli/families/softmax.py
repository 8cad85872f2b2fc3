"""From logarithms to chances that sum to one."""

import math

import numpy as np

from emcli.data.batch import Array
from emcli.runtime.compiled import kernel
from emcli.runtime.tiles import TILE

_softmax = kernel("emcli.families.softmax_kernel", "softmax")


def normalize(joint: Array, log_prior: Array, weights: Array) -> Array:
    """Turn log densities (starts, k, rows) into weighted posteriors, in place. Returns each row's log-likelihood.

    `log_prior` is (starts, k, rows), or (starts, k, 1) if it is the same for all.
    """
    starts, k, rows = joint.shape
    if log_prior.shape[-1] > 1:
        joint += log_prior
        log_prior = np.zeros((starts, k, 1))
    totals = np.empty((starts, rows))
    _softmax(joint, log_prior.ravel(), weights, totals, np.zeros((k + 2, TILE)))
    return totals


def softmax(logits: Array) -> tuple[Array, Array]:
    """Chances along the axis of outcomes, (..., outcomes, rows), and their logarithms."""
    chances, (outcomes, rows) = logits.copy(), logits.shape[-2:]
    stacked = chances.reshape(math.prod(logits.shape[:-2]), outcomes, rows)
    totals = normalize(stacked, np.zeros((len(stacked), outcomes, 1)), np.ones(rows))
    return chances, logits - totals.reshape(*logits.shape[:-2], 1, rows)
