"""Starts compete: all take a few steps side by side, and the most promising climb to the top."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.levels import Level
from emcli.engine.optima import Optima
from emcli.monitor import Monitor
from emcli.params import Params, n_starts, take

TRIAL_STEPS, _TRIAL_TOL = 20, 1e-6
_LEAPING_STEPS = 14  # of a trial with acceleration
_AGREED = 1e-3  # of the slack
_PASSES_TO_MAKE = 3  # what it costs to make a start
DEAR_PASS = 2e6  # nanoseconds


@dataclass
class Contest:
    optima: Optima
    monitor: Monitor
    follow: Callable[[Run], None]
    tried: int = 0
    failed: int = 0
    spent: float = 0.0  # rough nanoseconds

    def enter(self, level: Level, starts: Params) -> list[Run]:
        self.tried += n_starts(starts)
        self.spent += n_starts(starts) * _PASSES_TO_MAKE * level.problem.cost
        return [Run(take(starts, slice(index, index + 1))) for index in range(n_starts(starts))]

    def hold(
        self, level: Level, runs: list[Run], places: int, last: bool = False, rival: Run | None = None
    ) -> list[Run]:
        """A trial and its final. Returns the finalists."""
        if len(runs) <= places:
            return self.finish(level, runs, last, rival)
        self._trial(level, runs, places, rival)
        self.failed += sum(not run.sound for run in runs)
        dropped = self.optima.ranked([run for run in runs if run.status == "abandoned"])
        waiting = self.optima.promising([run for run in runs if run.status != "abandoned"], places)
        finished: list[Run] = []
        # Where every finalist proves unsound, the next in line get their turn.
        while waiting and not any(run.sound for run in finished) and (not finished or waiting[0].sound):
            self.failed -= sum(not run.sound for run in waiting[:places])
            finished += self.finish(level, waiting[:places], False, rival)
            waiting, dropped = [] if rival else sorted(waiting[places:] + dropped, key=lambda run: not run.sound), []
        return finished

    def _trial(self, level: Level, runs: list[Run], places: int, rival: Run | None) -> None:
        """Where passes are worth saving, the runs leap, and those that are too slow for the final are dropped."""
        leaps = level.thrifty and level.rules.accelerate
        steps = min(_LEAPING_STEPS if leaps else TRIAL_STEPS, level.rules.max_iter)
        rules = replace(level.rules, tol=max(level.rules.tol, _TRIAL_TOL), max_iter=steps, accelerate=leaps, trial=True)
        for step, climbing in enumerate(self._climb(level, runs, rules)):
            self.monitor.progress(f"Trying {len(runs)} starts", min(step, steps), steps)
            if step % 2 and len(climbing) < len(runs) and (top := self._consensus(runs)):
                _abandon(climbing, top.objective - self.optima.luck(top), 1, 0)
            if level.thrifty and step >= 2:
                ahead = sorted(runs, key=lambda run: -run.objective)[:places]
                bar = rival or next((run for run in ahead if run.status == "converged"), ahead[-1])
                _abandon(climbing, bar.objective - self.optima.slack(bar), 1, 15)

    def _consensus(self, runs: list[Run]) -> Run | None:
        """The best run, if half of all have arrived there. Then those far behind are on their way to it, or to less."""
        heights = [run.objective for run in runs]
        top = runs[heights.index(max(heights))]
        near = top.objective - _AGREED * self.optima.slack(top)
        return top if top.status == "converged" and 2 * sum(each > near for each in heights) >= len(runs) else None

    def finish(self, level: Level, runs: list[Run], last: bool = False, rival: Run | None = None) -> list[Run]:
        """Climb to the top, but give up on runs that cannot catch a sound one that has arrived. Where a pass is
        dear, one that is still climbing will do, and the others go on if it ends unsound."""
        dear = level.problem.cost > DEAR_PASS
        patience, horizon = (5, 20) if dear else (12, 100)
        for step, climbing in enumerate(self._climb(level, runs, level.rules)):
            if last and len(runs) == 1:
                self.follow(runs[0])
                continue
            self.monitor.progress(f"Climbing from the best {len(runs)} starts", len(runs) - len(climbing), len(runs))
            ahead = [run for run in [*runs, rival] if run and run.status == "converged" and run.sound]
            ahead += climbing if dear and step >= 4 * patience else []
            if ahead and step >= patience:
                _abandon(climbing, max(run.objective for run in ahead), patience, horizon)
        given_up = [run for run in runs if run.status == "abandoned" and run.sound]
        if given_up and not rival and not any(run.sound for run in runs if run not in given_up):
            self.finish(level, given_up)
        self.failed += sum(not run.sound for run in runs if run not in given_up)
        return runs

    def _climb(self, level: Level, runs: list[Run], rules: Rules) -> Iterator[list[Run]]:
        before = sum(run.passes for run in runs)
        yield from climb(level.problem, runs, rules)
        self.spent += level.problem.cost * (sum(run.passes for run in runs) - before)


def _abandon(climbing: list[Run], bar: float, lately: int, horizon: float) -> None:
    """The runs that would not reach the bar in `horizon` times as many steps, at the pace of their last few."""
    for run in climbing:
        if bar - run.objective > horizon * (run.objective - run.steps[-lately - 1 :][0].objective):
            run.status = "abandoned"
