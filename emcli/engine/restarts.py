"""The search for a stateful model: one start after another, and no pass that is taken back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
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
from emcli.params import Params
from emcli.protocol import Stateful, largest_first

_BUDGET = 8e8  # rough nanoseconds for all the starts
_USUAL_PASSES, _CHEAPEST_PASS = 200, 2e5


class Keeper:
    """Keeps nothing. A checkpoint overrides these methods: the runs so far and the shards' state are all there is."""

    def run(self, begin: Callable[[], Run], shards: Shards[Any]) -> Run:
        """The next run, with the shards in its state."""
        return begin()

    def stepped(self, shards: Shards[Any]) -> None:
        """The last run has taken a step."""


@dataclass(frozen=True)
class Restarts:
    """Where the model has a warm-up, the starts compete in that, and only the winner goes on."""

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
        plan, count = self.model.plan, self.starts or (1 if self.given else self._affordable_starts())
        warm_up = None if self.given and self.given.complete and count == 1 else self.model.warm_up()
        rules = Rules(plan.tol, plan.max_iter, accelerate=False) if warm_up else self.rules
        runs = self._contest(warm_up or self.model, rules, count)
        best = max(runs, key=lambda run: run.objective)
        # Two runs to one optimum may stop this far apart.
        near = best.objective - max(rules.tol, plan.tol) * float(best.stats.get("n", [0])[0])
        at_best, failed = sum(run.objective >= near for run in runs), sum(not run.sound for run in runs)
        if warm_up:
            best = self.keeper.run(partial(self._warmed, warm_up, best, best is runs[-1]), self.problem.shards)
            for _ in self._climb(self.model, best, self.rules):
                self.follow(best)
        self.follow(best)
        return Outcome(self._in_order(best), {"run": count, "at_best": at_best, "failed": failed})

    def _affordable_starts(self) -> int:
        cost = _USUAL_PASSES * (self.problem.cost + _CHEAPEST_PASS)
        return max(1, int(min(self.model.plan.starts, _BUDGET / cost) * self.effort))

    def _contest(self, model: Stateful, rules: Rules, count: int) -> list[Run]:
        runs: list[Run] = []
        for number, rng in enumerate(self.rng.spawn(count)):
            runs.append(run := self.keeper.run(partial(self._started, model, number, rng), self.problem.shards))
            for _ in self._climb(model, run, rules):
                if count > 1:
                    self.monitor.progress(f"Trying {count} starts", number, count)
                elif model is self.model:
                    self.follow(run)
                else:
                    self.monitor.progress("Warming up", run.iterations, None)
            for loser in set(runs) - {max(runs, key=lambda run: run.objective)}:
                loser.params = {}
        return runs

    def _started(self, model: Stateful, number: int, rng: Generator) -> Run:
        given = self.given
        if given and given.complete and number == 0:
            params = given.over_zeros()
        else:
            params = model.start(draw(self.data, model.plan.sample, model.plan.window, rng), 1, rng)
            if given:
                params = self.problem.layout.hold(params, given.over(params)) if number else given.over(params)
        self._settle(model, params if given and number == 0 else None)
        return Run(params)

    def _warmed(self, warm_up: Stateful, winner: Run, latest: bool) -> Run:
        if not latest:
            self._settle(warm_up, winner.params)
        run, winner.params = Run(winner.params, passes=winner.passes), {}
        return run

    def _settle(self, model: Stateful, params: Params | None) -> None:
        list(self.problem.shards.gather(partial(model.settle, params)))

    def _climb(self, model: Stateful, run: Run, rules: Rules) -> Iterator[None]:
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
            elif _arrived(run.steps, rules.tol * model.plan.unit * float(run.stats["n"][0])):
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
