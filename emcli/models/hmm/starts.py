"""Starts for an HMM: ways to share the steps of a sample among the states, and chains to go with them."""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.domains import Simplex
from emcli.models.starts import fresh_shares, pick
from emcli.models.variations import varied_shares
from emcli.params import Params

_RARELY = 1e-3  # A state that a sample never leaves may be left elsewhere.


def fresh_states(features: Array, weights: Array, k: int, fewest: int, count: int, rng: Generator) -> Array:
    """States are told apart by their values, as in a mixture; by the values around them; or by when they occur."""
    shares = np.empty((count, k, len(weights)))
    shares[::2] = fresh_shares(features, weights, k, fewest, len(shares[::2]), rng)
    for each in shares[1::4]:
        each[:] = fresh_shares(_blurred(features, k, rng), weights, k, fewest, 1, rng)[0]
    for each in shares[3::4]:
        apart = abs(np.arange(len(weights)) - pick(weights, (k, 1), rng))
        each[:] = apart <= fewest + _span(len(weights) / k / 2, rng)
    return shares


def varied_states(features: Array, shares: Array, fewest: int, count: int, rng: Generator) -> Array:
    """As a mixture's variations, half of them by the values around each step."""
    varied = [varied_shares(features, shares, fewest, count - count // 2, rng)]
    varied += [varied_shares(_blurred(features, len(shares), rng), shares, fewest, 1, rng) for _ in range(count // 2)]
    return np.concatenate(varied)


def chains_for(shares: Array, longest: int, follow: float, rng: Generator) -> Params:
    """Transitions are those that the shares show, sticky, or random, in turn; or mostly `follow` the shares."""
    count, k, _ = shares.shape
    seen = Simplex(k).tidy(shares[..., :-1] @ shares[..., 1:].mT + 1 / k)
    leaving = 10 ** rng.uniform(-np.log10(longest + 2), -0.3, (count, 1, 1))
    kinds = [seen, (1 - leaving) * np.eye(k) + leaving / k, rng.dirichlet(np.ones(k), (count, k))]
    transitions = follow * seen + (1 - follow) * np.choose(np.arange(count)[:, None, None] % 3, kinds)
    return {"start": np.full((count, k), 1 / k), "transitions": transitions}


def neutral_chain(transitions: Array) -> Params:
    """As sticky as these transitions, but with no preference for where to begin or to go."""
    k, staying = transitions.shape[-1], transitions.diagonal(axis1=1, axis2=2)[..., None]
    leaving = np.maximum(1 - staying, _RARELY)
    return {"start": np.full((1, k), 1 / k), "transitions": (1 - leaving) * np.eye(k) + leaving / k}


def _span(most: float, rng: Generator) -> int:
    """A number of steps whose logarithm is uniform."""
    return int(np.exp(rng.uniform(np.log(2), np.log(max(most, 2)))))


def _blurred(features: Array, k: int, rng: Generator) -> Array:
    """Moving averages over a random span: lasting states may differ too little to show in single steps."""
    n = features.shape[1]
    steps, span = np.arange(n), _span(min(n / (4 * k), 500), rng)
    sums = np.c_[np.zeros(len(features)), features.cumsum(1)]
    return (sums[:, np.minimum(steps + span + 1, n)] - sums[:, np.maximum(steps - span, 0)]) / span**0.5
