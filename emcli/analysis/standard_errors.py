"""Standard errors in the shape of a result's parameters, and the reason for each one that is withheld."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from emcli import fields
from emcli.analysis.information import Probes, across, delta_method, probe, score_products
from emcli.analysis.tangents import tangents
from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.problem import Points, Problem
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.params import Layout, Params, Path, Stats, n_starts, take
from emcli.protocol import Model

Fields: TypeAlias = dict[Path, Array]  # each with the axis of starts
Withheld: TypeAlias = dict[str, list[list[str | int]]]  # for each reason, the keys and indices of each estimate

MOST_ESTIMATES = 3000
_POLISH = Rules(tol=1e-15, max_iter=100, accelerate=True)
_ROUNDING = 1e-15
_SHORT_OF_TOP = 0.02  # in log-likelihood: a fifth of a standard error


@frozen
class StandardErrors:
    tree: dict[str, Any]
    withheld: Withheld


def n_estimates(layout: Layout) -> int:
    """Tied entries count each time, because each is tried."""
    return sum(block.width for block in layout.blocks.values())


def summit(problem: Problem, params: Params) -> Points | None:
    """The maximum to more digits than a fit needs, which tells a flat direction from a gentle one; None if the
    parameters are not at a maximum."""
    for _ in climb(problem, [run := Run(params)], _POLISH):
        if run.objective - run.steps[0].objective > _SHORT_OF_TOP:
            return None
    return problem.evaluate(run.params if run.sound else params)


@np.errstate(all="ignore")
def standard_errors(problem: Problem, top: Points, sampled: Shards[Rows] | None, monitor: Monitor) -> StandardErrors:
    """With the rows of a `sampled` data set, they are of the sandwich kind."""
    model, layout, n = problem.model, problem.layout, float(top.stats["n"][0])
    near = float(np.clip(0.03 / np.sqrt(n), 1e-4, 1e-3))  # a probability with a thousandth of a case
    free, derived = tangents(layout, top.params, near), _derived(model, top.params, top.stats)
    errors = {path: np.zeros(values.shape) for path, values in _fields(layout, top.params).items()}
    if len(free.axes):
        probes = probe(problem, top, free.axes, monitor)
        changes = {path: across(each) for path, each in _fields(layout, probes.params).items()}
        changes |= _derived_changes(model, probes, top)
        meat = None if sampled is None else score_products(model, probes, sampled)
        errors = _shaped(delta_method(probes, _flat(changes), n, meat), changes)
    errors |= {path: np.full(each.shape, -1.0) for path, each in derived.items() if path not in errors}
    shown, withheld = _sorted_out(errors, _fields(layout, free.boundary), _fields(layout, _held(layout, top.params)))
    tree = fields.write(layout, top.params, {**model.labels, **model.derive(top.params, top.stats)})
    return StandardErrors(_like(tree, shown), withheld)


def _sorted_out(errors: Fields, boundary: Fields, held: Fields) -> tuple[dict[Path, Any], Withheld]:
    """An error is 0 where the estimate cannot move, NaN where it is not identified, and −1 where none applies."""
    shown, withheld = dict[Path, Any](), Withheld()
    for path, error in errors.items():
        edge = boundary.get(path, np.False_) | ((error == 0) & ~held.get(path, np.True_))
        others = {"fixed": error == 0, "unidentified": ~np.isfinite(error), "derived": error < 0}
        for reason, mask in {"boundary": edge, **{key: each & ~edge for key, each in others.items()}}.items():
            if mask.any():
                withheld.setdefault(reason, []).extend([*path, *index[1:]] for index in np.argwhere(mask).tolist())
        shown[path] = np.where((error > 0) & (error < np.inf) & ~edge, error, np.array(None)).tolist()[0]
    return shown, withheld


def _fields(layout: Layout, params: Params) -> Fields:
    return {
        path: params[name].reshape(len(params[name]), -1)[:, where]
        for name, block in layout.blocks.items()
        for path, where in block.fields.items()
    }


def _derived(model: Model, params: Params, stats: Stats) -> Fields:
    """The real numbers that a result shows beside one start's parameters."""
    arrays = {
        (*path[:-1], *below): np.array([leaf])
        for path, value in model.derive(params, stats).items()
        for below, leaf in fields.leaves({path[-1]: value})
    }
    return {path: array for path, array in arrays.items() if array.dtype.kind == "f"}


def _derived_changes(model: Model, probes: Probes, top: Points) -> Fields:
    """Of what is derived from the parameters alone. The delta method says nothing of what depends on the data."""
    if not (here := _derived(model, top.params, top.stats)):
        return {}
    starts = [slice(at, at + 1) for at in range(n_starts(probes.params))]
    moved = [_derived(model, take(probes.params, each), take(probes.stats, each)) for each in starts]
    still = [_derived(model, take(probes.params, each), top.stats) for each in starts]
    pure = [path for path in here if all(np.array_equal(a[path], b[path]) for a, b in zip(moved, still, strict=True))]
    changes = {path: across(np.concatenate([each[path] for each in moved])) for path in pure}
    return {path: each * (abs(each) > _ROUNDING * abs(here[path])) for path, each in changes.items()}


def _flat(arrays: Fields) -> Array:
    return np.hstack([array.reshape(len(array), -1) for array in arrays.values()])


def _shaped(flat: Array, like: Fields) -> Fields:
    parts = np.split(flat, np.cumsum([array[0].size for array in like.values()])[:-1])
    return {path: part.reshape(1, *like[path].shape[1:]) for path, part in zip(like, parts, strict=True)}


def _held(layout: Layout, params: Params) -> Params:
    """The entries that no move changes: those that the user fixed, and those that the model does."""
    here = layout.encode(params)
    moved = layout.decode(here + np.random.default_rng(0).uniform(0.01, 0.02, here.shape), params)
    return {name: moved[name] == params[name] for name in layout.blocks}


def _like(tree: Mapping[str, Any], values: Mapping[Path, Any], above: Path = ()) -> dict[str, Any]:
    """The tree, with these values in place of its own."""
    return {
        key: _like(own, values, (*above, key)) if isinstance(own, Mapping) else values.get((*above, key), own)
        for key, own in tree.items()
    }
