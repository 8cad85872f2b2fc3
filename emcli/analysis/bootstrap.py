"""The parametric bootstrap of the likelihood ratio between k and k + 1 components (McLachlan 1987)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.rows import Rows, present
from emcli.engine.backends import InMemory
from emcli.engine.iterate import Rules, Run
from emcli.engine.problem import Problem
from emcli.engine.search import Search
from emcli.errors import InputError
from emcli.fields import Given
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.params import Params
from emcli.protocol import Model
from emcli.runtime.threads import Threads

_PRECISION = 5e-4  # in log-likelihood; with less care, climbs end on the plateaus that a needless class makes
# Starts for the smaller model, the first being the values that made the data, and for the larger. A search for the
# larger that is weaker than the data's own makes p too small. With continuous data any shorter one is, for a wide
# search keeps finding small clumps; so they get the default search. Discrete data has few optima.
_DISCRETE_STARTS, _OTHER_STARTS = (1, 30), (8, None)


@frozen
class Experiment:
    smaller: Model
    truth: Params  # of the smaller model
    larger: Model
    template: Rows  # the data, one unit for each case
    starts: int | None  # the user's
    seed: Sequence[int]

    @np.errstate(all="ignore")
    def replicate(self, number: int) -> float | None:
        """Its random numbers depend on its number alone, and so not on who runs it."""
        rng = np.random.default_rng([*self.seed, number])
        rows = simulated(self.smaller, self.truth, self.template, rng)
        few, many = _DISCRETE_STARTS if self.larger.plan.outcomes < np.inf else _OTHER_STARTS
        truth = Given(self.smaller.layout, self.truth)
        try:
            null = _refit(self.smaller, rows, truth, min(few, self.smaller.plan.starts), rng)
            other = _refit(self.larger, rows, None, self.starts or many, rng)
        except InputError:  # No start can be made from these rows.
            return None
        gain = float(other.stats["value"][0] - null.stats["value"][0])
        return max(2 * gain, 0.0) if null.sound and other.sound else None


def likelihood_ratio_test(observed: float, ratios: Sequence[float | None]) -> dict[str, Any] | None:
    """None if no replicate could be fitted."""
    if not (valid := np.array([ratio for ratio in ratios if ratio is not None])).size:
        return None
    return {
        "statistic": observed,
        "p_value": float(1 + (valid >= observed - 10 * _PRECISION).sum()) / (1 + len(valid)),
        "critical_value": float(np.quantile(valid, 0.95)),
        "replicates": len(valid),
        "failed": len(ratios) - len(valid),
    }


def _refit(model: Model, rows: Rows, given: Given | None, starts: int | None, rng: Generator) -> Run:
    threads = Threads(1)
    problem = Problem(model, model.layout, InMemory([model.prepare(rows)], threads), threads)
    rules = Rules(_PRECISION / rows.size, model.plan.max_iter, accelerate=True)
    return Search(problem, InMemory([rows], threads), rules, given, starts, rng, Monitor(), lambda _: None).run().run


def one_unit_a_case(rows: Rows) -> Rows:
    """Frequency weights spelled out, since each of the cases gets values of its own."""
    repeats = np.rint(rows.unit_weights).astype(int)
    return replace(rows.take(np.arange(rows.n_units).repeat(repeats)), weights=None)


def simulated(model: Model, params: Params, template: Rows, rng: Generator) -> Rows:
    """New values in the cells that the data has. Its gaps, predictors, units and weights stay."""
    columns = dict(template.columns)
    for name, values in model.simulate(params, template, rng).items():
        if name in columns:
            own = columns[name]
            columns[name] = np.where(present(own), values.astype(own.dtype), own)
    return replace(template, columns=columns)
