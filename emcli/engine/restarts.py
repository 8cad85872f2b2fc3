"""The search for a stateful model: one start after another, since its shards serve one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.problem import Problem
from emcli.engine.sampling import draw
from emcli.engine.search import Outcome
from emcli.fields import Given
from emcli.frozen import frozen
from emcli.monitor import Monitor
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


@frozen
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
        runs, leaders = list[Run](), list[Run]()
        for number, rng in enumerate(self.rng.spawn(count)):
            runs.append(run := self._warmed_up(own=number == 0, alone=count == 1, rng=rng))
            for _ in self._climb(self.model, run, self.rules):
                if count == 1:
                    self.follow(run)
                else:
                    self.monitor.progress(f"Trying {count} starts", number, count)
            leaders = sorted([*leaders, run], key=lambda run: -run.objective)
            if len(leaders) > 1:  # Of a loser, only the objective is needed.
                loser = leaders.pop()
                loser.params, loser.steps = {}, [replace(loser.steps[-1], point=None)]
        self.follow(best := leaders[0])
        # Two runs to one optimum may stop this far apart.
        near = best.objective - max(self.rules.tol, self.model.plan.tol) * best.n
        at_best, failed = sum(run.objective >= near for run in runs), sum(not run.sound for run in runs)
        return Outcome(self._in_order(best), {"run": count, "at_best": at_best, "failed": failed})

    def _affordable_starts(self) -> int:
        cost = _USUAL_PASSES * (self.problem.cost + _CHEAPEST_PASS)
        return max(1, int(min(self.model.plan.starts, _BUDGET / cost) * self.effort))

    @cached_property
    def _warm_up(self) -> Stateful | None:
        return self.model.warm_up(self.data)

    def _warmed_up(self, own: bool, alone: bool, rng: Generator) -> Run:
        """A run that is ready for its last climb. The user's complete values are taken as they are."""
        shards, warm_up = self.problem.shards, self._warm_up
        if not warm_up or (own and self.given and self.given.complete):
            return self.keeper.run(partial(self._started, self.model, own, rng), shards)
        first = self.keeper.run(partial(self._started, warm_up, own, rng), shards)
        rules = Rules(warm_up.plan.tol, warm_up.plan.max_iter, accelerate=False)
        for _ in self._climb(warm_up, first, rules):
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

    def _climb(self, model: Stateful, run: Run, rules: Rules) -> Iterator[None]:
        """Nothing is left to do for a run that a checkpoint kept when it had ended."""
        if run.status == "climbing":
            for _ in climb(replace(self.problem, model=model), [run], rules):
                self.keeper.stepped(self.problem.shards)
                yield
            run.stats = {name: run.stats[name] for name in ("value", "n", "sizes")}
            self.keeper.stepped(self.problem.shards)

    def _in_order(self, run: Run) -> Run:
        """Here, since no further pass can give the statistics in another order."""
        order = largest_first(run.stats) if self.ordered else np.arange(run.stats["sizes"].size)
        stats = run.stats | {"sizes": run.stats["sizes"][:, order]}
        return replace(run, params=self.problem.layout.permute(run.params, order), stats=stats)
