"""Starts that differ from one optimum in a few components: one gives up its rows, and comes back somewhere else.

Shares are (k, rows), and features (features, rows).
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.domains import ratio
from emcli.models.starts import closest, pick, squared_distances

_GUIDED_EVERY = 5
_POWER_STEPS = 4


class Cut(NamedTuple):
    """Two groups of rows, seen along the line between them."""

    sizes: tuple[float, float]
    between: float  # sums of squares
    within: float


def by_inertia(cut: Cut) -> float:
    return cut.between


def by_likelihood(cut: Cut) -> float:
    """The gain of two Gaussians over one, each row being of its group. It is offset to be positive."""
    n = sum(cut.sizes)
    return float(
        np.logaddexp(0, n / 2 * np.log1p(cut.between / (cut.within + 1e-3 * cut.between + 1e-300)) - _mixing(cut))
    )


def _mixing(cut: Cut) -> float:
    return -0.7 * sum(size * np.log(size / sum(cut.sizes)) for size in cut.sizes if size)


def varied_shares(
    features: Array,
    shares: Array,
    fewest: int,
    count: int,
    rng: Generator,
    worth: Callable[[Cut], float] = by_likelihood,
) -> Array:
    """(count, k, rows). Some are guided by what it is `worth` to tell two groups apart. In the rest, a component comes
    back as half of another or as a small one anywhere; redundant ones go more often, and wide ones are split."""
    k, n = shares.shape
    sizes, weights, labels = shares.sum(1) + 1e-12, shares.sum(0), shares.argmax(0)
    centers = shares @ features.T / sizes[:, None]
    merging = squared_distances(centers, centers.T) / np.add.outer(1 / sizes, 1 / sizes) + np.diag(np.full(k, np.inf))
    misfit = weights * (((features - centers.T[:, labels]) ** 2).sum(0) + 1e-12)
    by_redundancy, by_width = np.argsort(merging.min(1)), np.argsort(-np.bincount(labels, misfit, k))
    guide = _Guide(features, weights, labels, merging.argmin(1), worth)
    varied = np.repeat(shares[None], count, axis=0)
    dissolved = cache(partial(_dissolved, shares, features, centers))
    for turn, new in enumerate(varied):
        if turn % _GUIDED_EVERY == 0 and guide.move(new, rng):
            continue
        gone = by_redundancy[(rng.geometric(0.3) - 1) % k]
        rows, others = dissolved(gone)
        new[gone], new[:, rows] = 0, others
        if turn % 2:
            split = by_width[by_width != gone][(rng.geometric(0.3) - 1) % (k - 1)]
            rows = np.flatnonzero(new[split] > 1e-6 * weights)
            rows = rows[_heights(features[:, rows], new[split, rows], int(rng.integers(4)), rng) > 0]
            new[gone, rows], new[split, rows] = new[split, rows], 0
        else:
            seed = pick(misfit if turn % 4 == 2 else weights, (), rng)
            near = closest(squared_distances(features.T[seed], features), fewest, n / k, rng)
            new[:, near] = 0
            new[gone, near] = weights[near]
    return varied


class _Guide:
    """What it would cost to merge each component with its `neighbour`, and what it would gain to split it."""

    def __init__(
        self, features: Array, weights: Array, labels: Array, neighbours: Array, worth: Callable[[Cut], float]
    ) -> None:
        self.neighbours, self.halves, costs, gains = neighbours, list[Array](), [], []
        members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels, minlength=len(neighbours)).cumsum())
        for rows, neighbour in zip(members, neighbours, strict=False):
            costs.append(worth(_between(features, weights, rows, members[neighbour])))
            side = _best_side(features[:, rows], weights[rows])
            gains.append(worth(_between(features, weights, rows[side], rows[~side])))
            self.halves.append(rows[side])
        self.costs, self.gains = np.array(costs), np.array(gains)

    def move(self, shares: Array, rng: Generator) -> bool:
        """The best merge and split, and all others that promise a gain, in place. Noise makes each call differ."""
        costs, gains = (each * rng.lognormal(0, 0.3, len(each)) for each in (self.costs, self.gains))
        splits, used = np.argsort(-gains).tolist(), set[int]()
        for gone in np.argsort(costs).tolist():
            pair = {gone, int(self.neighbours[gone])}
            split = next((each for each in splits if each not in pair and each not in used), None)
            if split is None or (used and gains[split] < 2 * costs[gone]):
                break
            if not pair & used:
                shares[self.neighbours[gone]] += shares[gone]
                shares[gone], rows = 0, self.halves[split]
                shares[gone, rows], shares[split, rows] = shares[split, rows], 0
                used |= {*pair, split}
        return bool(used)


def _between(features: Array, weights: Array, first: Array, second: Array) -> Cut:
    groups = [(features[:, rows], weights[rows]) for rows in (first, second)]
    a, b = (float(weight.sum()) for _, weight in groups)
    if not (a and b):
        return Cut((a + b, 0.0), 0.0, 0.0)
    centers = [points @ weight / size for (points, weight), size in zip(groups, (a, b), strict=True)]
    squared = float((line := centers[0] - centers[1]) @ line)
    spreads = [
        (line @ points - line @ center) ** 2 @ weight for (points, weight), center in zip(groups, centers, strict=True)
    ]
    return Cut((a, b), squared * a * b / (a + b), float(sum(spreads)) / (squared or 1))


def _best_side(points: Array, weights: Array) -> Array:
    """Across the longest axis, the cut that takes most from the sum of squares."""
    if len(weights) < 2:
        return np.zeros(len(weights), bool)
    heights = _heights(points, weights, _POWER_STEPS, np.random.default_rng(0))
    order = np.argsort(heights)
    below, sums = weights[order].cumsum()[:-1], (weights * heights)[order].cumsum()[:-1]
    return heights > heights[order[ratio(sums**2, below * (weights.sum() - below)).argmax()]]


def _heights(points: Array, weights: Array, steps: int, rng: Generator) -> Array:
    """Above their centre, along a random direction that each step draws toward their longest axis."""
    centred = points - (points @ weights / max(weights.sum(), 1e-300))[:, None]
    heights = rng.standard_normal(len(points)) @ centred
    for _ in range(steps):
        axis = centred @ (weights * heights)
        heights = axis / (abs(axis).max() or 1) @ centred
    return heights


def _dissolved(shares: Array, features: Array, centers: Array, gone: int) -> tuple[Array, Array]:
    """A component's rows, and their shares once they have gone to their other components, or else to the nearest."""
    rows = np.flatnonzero(shares[gone] > 1e-12)
    part, distances = shares[:, rows], squared_distances(centers, features[:, rows])
    weights, part[gone], distances[gone] = part.sum(0), 0, np.inf
    part[distances.argmin(0), np.arange(len(rows))] += 1e-9 * weights
    return rows, part * ratio(weights, part.sum(0))
