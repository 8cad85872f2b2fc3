"""The search for a model whose shards keep state: one start after another, each on freshly prepared shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.problem import Problem
from emcli.engine.search import Outcome, Search
from emcli.params import Params

_BUDGET = 8e8  # rough nanoseconds for all the starts
_USUAL_PASSES, _CHEAPEST_PASS = 200, 2e5


@dataclass
class Restarts(Search):
    """Where the model has a warm-up, the starts compete in that, and only the winner goes on."""

    prepare: Callable[[], Problem] | None = None  # the problem again, on fresh shards

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        count = self.starts or (1 if self.given else self._affordable_starts())
        warm_up = None if self.given and self.given.complete and count == 1 else self.model.warm_up()
        rules = Rules(self.plan.tol, self.plan.max_iter, accelerate=False) if warm_up else self.rules
        objectives, best, winning = list[float](), None, self.problem
        for number in range(count):
            problem = self.prepare() if number and self.prepare else self.problem
            first = replace(problem, model=warm_up) if warm_up else problem
            run = self._started(first, own=number == 0)
            for _ in climb(first, [run], rules):
                if count > 1:
                    self.monitor.progress(f"Trying {count} starts", number, count)
                elif warm_up:
                    self.monitor.progress("Warming up", run.iterations, None)
                else:
                    self.follow(run)
            objectives.append(run.objective)
            if best is None or run.objective > best.objective:
                best, winning = run, problem
        assert best is not None
        # Two runs to one optimum may stop this far apart.
        near = best.objective - max(rules.tol, self.plan.tol) * float(best.stats["n"][0])
        at_best, failed = sum(each >= near for each in objectives), objectives.count(-np.inf)
        if warm_up:
            best = Run(best.params, passes=best.passes)
            for _ in climb(winning, [best], self.rules):
                self.follow(best)
        self.follow(best)
        return Outcome(best, {"run": count, "at_best": at_best, "failed": failed})

    def _affordable_starts(self) -> int:
        cost = _USUAL_PASSES * (self.problem.cost + _CHEAPEST_PASS)
        return max(1, int(min(self.plan.starts, _BUDGET / cost) * self.effort))

    def _started(self, problem: Problem, own: bool) -> Run:
        if not (own and self.given):
            return Run(self._held(self._fresh_start()))
        params = self.given.over_zeros() if self.given.complete else self.given.over(self._fresh_start())
        list(problem.shards.gather(partial(problem.model.settle, params)))
        return Run(params)

    def _fresh_start(self) -> Params:
        return self.model.start(self._draw(self.plan.sample), 1, self.rng)
