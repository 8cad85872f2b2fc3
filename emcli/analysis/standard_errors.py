"""Standard errors in the shape of a result's parameters, and the reason for each one that is withheld."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from emcli import fields
from emcli.analysis.information import Probes, across, probe, score_products, variances
from emcli.analysis.tangents import tangents
from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.problem import Points, Problem
from emcli.monitor import Monitor
from emcli.params import Layout, Params, Path, n_starts, take
from emcli.protocol import Model

MOST_ESTIMATES = 3000
_POLISH = Rules(tol=1e-15, max_iter=100, accelerate=True)
_SHORT_OF_TOP = 0.02  # in log-likelihood: a fifth of a standard error


@dataclass(frozen=True)
class StandardErrors:
    tree: dict[str, Any]
    withheld: dict[str, list[list[str | int]]]  # for each reason, the keys and indices that lead to each estimate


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
    free, derived = tangents(layout, top.params, near), model.derive(top.params, top.stats)
    errors = {path: np.zeros(values.shape) for path, values in _fields(layout, top.params).items()}
    if len(free.axes):
        probes = probe(problem, top, free.axes, monitor)
        shown = _fields(layout, probes.params) | _derived(model, probes, top)
        meat = None if sampled is None else score_products(model, probes, sampled)
        errors = _shaped(np.sqrt(variances(probes, across(_flat(shown)), n, meat)), shown)
    boundary, held = _fields(layout, free.boundary), _fields(layout, _held(layout, top.params))
    values, withheld = dict(derived), dict[str, list[list[str | int]]]()
    values |= {path: np.full(each.shape[1:], None).tolist() for path, each in _numeric(derived).items()}
    for path, error in errors.items():
        edge = boundary.get(path, False) | ((error == 0) & ~held.get(path, np.True_))
        reasons = {"boundary": edge, "fixed": (error == 0) & ~edge, "unidentified": np.isnan(error) & ~edge}
        for reason, mask in reasons.items():
            if mask.any():
                withheld.setdefault(reason, []).extend([*path, *index[1:]] for index in np.argwhere(mask).tolist())
        values[path] = np.where((error > 0) & ~edge, error, None).tolist()[0]
    return StandardErrors(_like(fields.write(layout, top.params, {**model.labels, **derived}), values), withheld)


def _fields(layout: Layout, params: Params) -> dict[Path, Array]:
    """Each with the axis of starts."""
    return {
        path: params[name].reshape(len(params[name]), -1)[:, where]
        for name, block in layout.blocks.items()
        for path, where in block.fields.items()
    }


def _numeric(derived: Mapping[Path, Any]) -> dict[Path, Array]:
    arrays = {path: np.array([value]) for path, value in derived.items()}
    return {path: array for path, array in arrays.items() if array.dtype.kind == "f"}


def _derived(model: Model, probes: Probes, top: Points) -> dict[Path, Array]:
    """What a result derives from the parameters alone. The delta method says nothing of what depends on the data."""
    if not (here := _numeric(model.derive(top.params, top.stats))):
        return {}
    starts = [slice(at, at + 1) for at in range(n_starts(probes.params))]
    moved = [model.derive(take(probes.params, each), take(probes.stats, each)) for each in starts]
    still = [model.derive(take(probes.params, each), top.stats) for each in starts]
    pure = [path for path in here if all(np.array_equal(a[path], b[path]) for a, b in zip(moved, still, strict=True))]
    return {path: np.array([each[path] for each in moved]) for path in pure}


def _flat(arrays: Mapping[Path, Array]) -> Array:
    return np.hstack([array.reshape(len(array), -1) for array in arrays.values()])


def _shaped(flat: Array, like: Mapping[Path, Array]) -> dict[Path, Array]:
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
