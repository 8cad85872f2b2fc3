"""The search for a stateful model: one start after another, and no pass that is taken back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.iterate import Rules, Run, Step
from emcli.engine.problem import Problem
from emcli.engine.sampling import draw
from emcli.engine.search import Outcome
from emcli.fields import Given
from emcli.monitor import Monitor
from emcli.protocol import Stateful, largest_first

_BUDGET = 8e8  # rough nanoseconds for all the starts
_USUAL_PASSES, _CHEAPEST_PASS = 200, 2e5
# A warm-up ends with this much to gain for each estimate in the shards. From there on it fits their noise.
_NOISE = 0.05


class Keeper:
    """Keeps nothing. A checkpoint overrides these methods: the runs so far and the shards' state are all there is."""

    def run(self, begin: Callable[[], Run], shards: Shards[Any]) -> Run:
        """The next run, with the shards in its state."""
        return begin()

    def stepped(self, shards: Shards[Any]) -> None:
        """The last run has taken a step."""


@dataclass(frozen=True)
class Restarts:
    model: Stateful
    keeper: Keeper
    # The rest are as in a `Search`.
    problem: Problem
    data: Shards[Rows]
    rules: Rules
    given: Given | None
    starts: int | None
    rng: Generator
    monitor: Monitor
    follow: Callable[[Run], None]
    effort: float
    ordered: bool

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        count = self.starts or (1 if self.given else self._affordable_starts())
        runs: list[Run] = []
        for number, rng in enumerate(self.rng.spawn(count)):
            runs.append(run := self._warmed_up(own=number == 0, alone=count == 1, rng=rng))
            for _ in self._climb(self.model, run, self.rules):
                if count == 1:
                    self.follow(run)
                else:
                    self.monitor.progress(f"Trying {count} starts", number, count)
            best = max(runs, key=attrgetter("objective"))
            for loser in set(runs) - {best}:
                loser.params = {}
        self.follow(best)
        # Two runs to one optimum may stop this far apart.
        near = best.objective - max(self.rules.tol, self.model.plan.tol) * float(best.stats["n"][0])
        at_best, failed = sum(run.objective >= near for run in runs), sum(not run.sound for run in runs)
        return Outcome(self._in_order(best), {"run": count, "at_best": at_best, "failed": failed})

    def _affordable_starts(self) -> int:
        cost = _USUAL_PASSES * (self.problem.cost + _CHEAPEST_PASS)
        return max(1, int(min(self.model.plan.starts, _BUDGET / cost) * self.effort))

    def _warmed_up(self, own: bool, alone: bool, rng: Generator) -> Run:
        """A run that is ready for its last climb. The user's complete values are taken as they are."""
        shards, warm_up = self.problem.shards, self.model.warm_up()
        if not warm_up or (own and self.given and self.given.complete):
            return self.keeper.run(partial(self._started, self.model, own, rng), shards)
        first = self.keeper.run(partial(self._started, warm_up, own, rng), shards)
        rules = Rules(warm_up.plan.tol, warm_up.plan.max_iter, accelerate=False)
        for _ in self._climb(warm_up, first, rules, _NOISE * sum(shards.gather(attrgetter("state.size")))):
            if alone:
                self.monitor.progress("Warming up", first.iterations, None)
        run = self.keeper.run(partial(Run, first.params, passes=first.passes), shards)
        first.params = {}
        return run

    def _started(self, model: Stateful, own: bool, rng: Generator) -> Run:
        given = self.given
        if own and given and given.complete:
            params = given.over_zeros()
        else:
            params = model.start(draw(self.data, model.plan.sample, model.plan.window, rng), 1, rng)
            if given:
                params = given.over(params) if own else self.problem.layout.hold(params, given.over(params))
        list(self.problem.shards.gather(partial(model.settle, params if own and given else None)))
        return Run(params)

    def _climb(self, model: Stateful, run: Run, rules: Rules, least_gain: float = 0.0) -> Iterator[None]:
        """Plain EM. Between two passes, the run's parameters are those for the next."""
        problem = replace(self.problem, model=model)
        while run.status == "climbing":
            here = problem.evaluate(run.params)
            objective = max([float(here.objective[0]), *(step.objective for step in run.steps[-1:])])
            point = here if rules.trace else None
            run.steps.append(Step(objective, float(here.stats["value"][0]), perf_counter(), point))
            run.stats, run.passes = {name: here.stats[name] for name in ("value", "n", "sizes")}, run.passes + 1
            if here.objective[0] == -np.inf:
                run.status = "degenerate"
            elif _arrived(run.steps, max(rules.tol * model.plan.unit * float(run.stats["n"][0]), least_gain)):
                run.status = "converged"
            elif run.iterations >= rules.max_iter:
                run.status = "max_iter"
            else:
                run.params = here.update
            self.keeper.stepped(problem.shards)
            yield

    def _in_order(self, run: Run) -> Run:
        """Here, since no further pass can give the statistics in another order."""
        order = largest_first(run.stats) if self.ordered else np.arange(run.stats["sizes"].size)
        stats = run.stats | {"sizes": run.stats["sizes"][:, order]}
        return replace(run, params=self.problem.layout.permute(run.params, order), stats=stats)


def _arrived(steps: list[Step], enough: float) -> bool:
    """Whether the last gain and the gain still to come have been less than enough, twice in a row."""
    gains = np.diff([step.objective for step in steps[-4:]])
    if not enough or not gains.size:
        return False
    before, gain = gains[:-1], gains[1:]
    # Aitken: gains that shrink by a steady ratio sum to this.
    to_come = np.where(gain < before, gain * gain / (before - gain), np.inf)
    return gains[-1] <= 0 or np.count_nonzero(np.maximum(to_come, gain) < enough) == 2
