"""The observed information, by differencing the exact gradient, and the sandwich for sampling weights.

Each direction is a pair of points on either side of the maximum, and many pairs share a pass as starts do. Everything
is measured between the points that were really reached, so rounding in the user's units does no harm.
"""

from functools import partial

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.domains import ratio
from emcli.engine.problem import Points, Problem, portions
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.params import Params, Stats, n_starts, repeat, stack, take
from emcli.protocol import Model

_STEP = 1e-5
_TOO_FAR, _NEAR_ENOUGH = 1e-3, 1e-5  # falls of the objective over a step
_ROUNDS = 8
_PAIRS_A_PASS = 32
_FLAT = 1e-6  # of the information, scaled to a unit diagonal
_INVOLVED = 1e-3  # the share of an estimate's gradient that may lie in flat directions
_SCORES = 4_000_000  # numbers held at once


@frozen
class Probes:
    """Direction i goes from start 2i + 1 to start 2i."""

    params: Params
    stats: Stats
    moves: Array  # (directions, coordinates)
    information: Array  # (directions, directions)


def across(values: Array) -> Array:
    """The change along each direction, of anything that has a row for each probe."""
    return values[::2] - values[1::2]


def probe(problem: Problem, top: Points, axes: Array, monitor: Monitor) -> Probes:
    params, stats, gradients = [], [], []
    for part in portions(len(axes), _PAIRS_A_PASS):
        monitor.progress("Standard errors", part.start, len(axes))
        points = _straddle(problem, top, axes[part])
        params.append(points.params)
        stats.append(points.stats)
        gradients.append(across(problem.gradient(points)))
    moves = np.vstack([across(problem.layout.encode(each)) for each in params])
    information = -moves @ np.vstack(gradients).T
    return Probes(stack(params), stack(stats), moves, (information + information.T) / 2)


def _straddle(problem: Problem, top: Points, axes: Array) -> Points:
    """A step shrinks until it is small beside a standard error, which a very tight component needs. It grows if
    rounding swallowed it, as it may far from zero."""
    here, steps = problem.layout.encode(top.params), np.full(len(axes), _STEP)
    for _ in range(_ROUNDS):
        moves = np.zeros((2 * len(axes), here.shape[1]))
        moves[np.arange(len(moves)), axes.repeat(2)] = np.outer(steps, [1, -1]).ravel()
        points = problem.evaluate(problem.layout.decode(here + moves, repeat(top.params, len(moves))))
        falls = 2 * top.objective - points.objective[::2] - points.objective[1::2]
        far, lost = falls > _TOO_FAR, across(problem.layout.encode(points.params))[np.arange(len(axes)), axes] == 0
        if not (far | lost).any():
            break
        steps[far] *= np.maximum(np.sqrt(_NEAR_ENOUGH / falls[far]), 1e-3)
        steps[lost] *= 10
    return points


def delta_method(probes: Probes, changes: Array, n: float, meat: Array | None) -> Array:
    """Standard errors of quantities with these changes (directions, quantities); NaN where not identified."""
    units = abs(changes).max(0)  # Squares in the user's units could overflow.
    return units * np.sqrt(_variances(probes, ratio(changes, units), n, meat))


def _variances(probes: Probes, changes: Array, n: float, meat: Array | None) -> Array:
    # A direction that the data says almost nothing about must stay flat, and not be scaled up.
    least = np.vecdot(probes.moves, probes.moves) * max(1, n / 1000)
    scale = 1 / np.sqrt(np.maximum(np.maximum(probes.information.diagonal(), least), 1e-300))[:, None]
    curvatures, axes = np.linalg.eigh(np.nan_to_num(scale * probes.information * scale.T))
    flat, along = curvatures < _FLAT, axes.T @ (scale * changes)
    unidentified = (along[flat] ** 2).sum(0) > _INVOLVED**2 * (along**2).sum(0)
    solved = along[~flat] / curvatures[~flat, None]
    if meat is None:
        return np.where(unidentified, np.nan, (solved * along[~flat]).sum(0))
    solved = scale * axes[:, ~flat] @ solved
    return np.where(unidentified, np.nan, np.maximum((solved * (meat @ solved)).sum(0), 0))


def score_products(model: Model, probes: Probes, data: Shards[Rows]) -> Array:
    """The sandwich's meat: Σ w² s sᵀ over units, where s is the change of a unit's log-likelihood."""
    return sum(data.gather(partial(_score_products, model, probes.params)), np.zeros_like(probes.information))


@np.errstate(all="ignore")
def _score_products(model: Model, params: Params, rows: Rows) -> Array:
    count = n_starts(params)
    total = np.zeros((count // 2, count // 2))
    for part in portions(rows.n_units, _SCORES // count):
        some = rows.take(part)
        values = [
            np.concatenate([each.values for each in model.infer(take(params, slice(at, at + 1)), some)])
            for at in range(count)
        ]
        scores = across(np.array(values)) * some.unit_weights
        total += scores @ scores.T
    return total
