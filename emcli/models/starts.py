"""Starts for any family. A start is a way to share the rows of a sample among the components, and then an M-step.

Shares are (starts, k, rows), and features (features, rows).
"""

import math

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.domains import ratio
from emcli.families.linalg import eigen
from emcli.params import Params, add, choose, per_start, repeat
from emcli.protocol import Family

_MOST_WHITENED = 300  # features
_NEWTON_STEPS = 3
_WIDE, _SETTLING_STEPS = 8, 5


def fresh_shares(features: Array, weights: Array, k: int, fewest: int, count: int, rng: Generator) -> Array:
    """Five kinds in turn, because each fails on some data: k-means follows the largest spread, whitening drowns
    clear clusters in noise, and only small subsets find a small or a narrow component."""
    white = whitened(features)
    kinds = [
        lambda n: nearest(spread_seeds(features, weights, k, n, rng)) * weights,
        lambda n: nearest(spread_seeds(white, weights, k, n, rng)) * weights,
        lambda n: _subsets(weights, k, fewest + 1, n, rng),
        lambda n: _neighbourhoods(features, weights, k, fewest, n, rng),
        lambda n: _neighbourhoods(white, weights, k, fewest, n, rng),
    ]
    shares = np.empty((count, k, len(weights)))
    for turn, kind in enumerate(kinds[:count]):
        shares[turn :: len(kinds)] = kind(len(shares[turn :: len(kinds)]))
    if len(features) >= _WIDE:
        shares[0] = _settled(features, shares[0], weights)
    return shares


def _settled(features: Array, shares: Array, weights: Array) -> Array:
    """A few steps of k-means. With many columns, EM stays close to the shares that it is given."""
    for _ in range(_SETTLING_STEPS):
        shares = nearest(squared_distances(ratio(shares @ features.T, shares.sum(1)[:, None]), features)) * weights
    return shares


def estimate(family: Family, sample: Rows, shares: Array, rng: Generator) -> Params:
    """The family's parameters for each start. A prior of random strength keeps them off the boundaries."""
    block, params = family.prepare(sample), repeat(family.neutral(), len(shares))
    strength = 10 ** rng.uniform(-3, 0.3, len(shares))
    for _ in range(1 if family.exact else _NEWTON_STEPS):
        prior = {name: array * per_start(strength, array) for name, array in family.prior(params, 1.0).items()}
        update = family.maximize(params, add([family.density(params)(block)[1](shares), prior]), {})
        finite = np.isfinite(np.hstack([each.reshape(len(each), -1) for each in update.values()])).all(1)
        params = choose(finite, update, params)
    return params


def obeying(allowed: Array | None, shares: Array, weights: Array) -> Array:
    """Shares in which labelled rows are where they belong. In every other start they alone shape their components."""
    if allowed is None or len(allowed) == 1:
        return shares
    labelled = ~allowed.all(0)
    shares[::2, allowed[:, labelled].any(1)] *= 1e-3
    return np.where(labelled, allowed * weights, shares)


def whitened(features: Array) -> Array:
    if len(features) > _MOST_WHITENED:
        return features
    values, vectors = eigen(features @ features.T / features.shape[1])
    kept = values > 1e-9 * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ features if kept.any() else features


def squared_distances(points: Array, features: Array, norms: Array | None = None) -> Array:
    """From points (..., features) to every row. `norms` are the rows' squared lengths, if they are at hand."""
    distances = (-2 * points.reshape(-1, len(features)) @ features).reshape(*points.shape[:-1], -1)
    distances += np.vecdot(points, points)[..., None]
    distances += np.einsum("fn,fn->n", features, features) if norms is None else norms
    return np.maximum(distances, 0, out=distances)


def pick(weights: Array, shape: tuple[int, ...], rng: Generator) -> Array:
    """Rows in proportion to their weights."""
    ladder = weights.cumsum()
    return ladder[:-1].searchsorted(ladder[-1] * rng.random(shape), side="right")


def spread_seeds(features: Array, weights: Array, k: int, count: int, rng: Generator) -> Array:
    """Greedy k-means++. Returns the squared distances from each seed to each row."""
    distances, each, norms = (
        np.empty((count, k, len(weights))),
        np.arange(count),
        np.einsum("fn,fn->n", features, features),
    )
    distances[:, 0] = least = squared_distances(features.T[pick(weights, (count,), rng)], features, norms)
    for seed in range(1, k):
        trials = np.array([pick(line, (2 + int(math.log(k)),), rng) for line in least * weights])
        to_trials = squared_distances(features.T[trials], features, norms)
        distances[:, seed] = to_trials[each, (np.minimum(to_trials, least[:, None]) @ weights).argmin(1)]
        least = np.minimum(least, distances[:, seed])
    return distances


def nearest(distances: Array) -> Array:
    """Equally near components share a row."""
    shares = distances == distances.min(-2, keepdims=True)
    return shares / np.add.reduce(shares, -2, float, keepdims=True)


def _subsets(weights: Array, k: int, size: int, count: int, rng: Generator) -> Array:
    shares = np.zeros((count, k, len(weights)))
    np.put_along_axis(shares, pick(weights, (count, k, size), rng), 1.0, axis=-1)
    return shares


def _neighbourhoods(features: Array, weights: Array, k: int, fewest: int, count: int, rng: Generator) -> Array:
    distances = squared_distances(features.T[pick(weights, (count, k), rng)], features)
    return np.array([closest(each, fewest, len(weights) / k, rng) for each in distances]) * np.minimum(weights, 1)


def closest(distances: Array, fewest: int, most: float, rng: Generator) -> Array:
    """The nearest rows, of a number between the two whose logarithm is uniform."""
    size = min(int((fewest + 1) * max(most / (fewest + 1), 1) ** rng.random()), distances.shape[-1] - 1)
    return distances <= np.partition(distances, size, axis=-1)[..., size : size + 1]
