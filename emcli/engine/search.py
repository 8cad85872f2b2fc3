"""The search for the best sound optimum.

Fresh starts compete, and then variations of the best optimum, for as long as one of them wins. On each larger level of
the data, the optima that remain in doubt climb again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.contest import DEAR_PASS, TRIAL_STEPS, Contest
from emcli.engine.iterate import Rules, Run
from emcli.engine.levels import Level, Levels
from emcli.engine.optima import Optima
from emcli.engine.problem import Problem, portions
from emcli.errors import InputError
from emcli.fields import Given
from emcli.monitor import Monitor
from emcli.params import Params, equal, stack, take

_BUDGET = 6e8  # rough nanoseconds for the fresh starts, and again for variations that come to nothing
_FEWEST_STARTS, _SMALLEST_WAVE, _LARGEST_WAVE = 16, 5, 32
_FINALISTS = 10
_FEWEST_VARIATIONS, _VARIATIONS, _ROUNDS = 3, 40, 40
_ROUND_SHARE = 0.2  # of the budget, for each round of variations
_DEAREST_PASS = 2.5e7  # nanoseconds; past this, optima are only refined


class Outcome(NamedTuple):
    run: Run
    starts: dict[str, int]  # how many were run, were at_best, and failed


@dataclass
class Search:
    problem: Problem
    data: Shards[Rows]
    rules: Rules
    given: Given | None
    starts: int | None  # None: as many as are affordable, and then variations
    rng: Generator
    monitor: Monitor
    follow: Callable[[Run], None]  # is shown the winner, as soon as it is known and after each of its steps
    effort: float = 1.0
    ordered: bool = False  # the components will be put in the standard order

    def __post_init__(self) -> None:
        self.model, self.optima = self.problem.model, Optima(self.problem)
        self.levels = Levels(self.problem, self.rules, self.data, self.rng)
        self.contest = Contest(self.optima, self.monitor, self.follow)
        # Beside a few passes over large data, a longer search costs nothing.
        self.budget = max(_BUDGET, 3 * self.problem.cost) * self.effort

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        contest, whole = self.contest, self.levels.whole()
        own = contest.enter(whole, self._own_start(self.given)) if self.given else []
        others = self.starts - len(own) if self.starts else 0 if own else None
        contenders = [] if others == 0 else self._search(others, alone=not own)
        if own:
            contenders = self.optima.ranked(contest.finish(whole, own, not others) + contenders)
        self.follow(best := contenders[0])
        return Outcome(best, {"run": contest.tried, "at_best": best.copies, "failed": contest.failed})

    def _search(self, starts: int | None, alone: bool) -> list[Run]:
        contenders: list[Run] = []
        for depth, level in enumerate(self.levels):
            varied = starts is None and (not contenders or level.problem.cost < _DEAREST_PASS)
            if contenders:
                doubted = self.optima.in_doubt(contenders)[: max(2, 8 >> depth)]
                carried, last = [*map(self._carried, doubted)], alone and level.whole and not varied
                contenders = self.optima.ranked(self.contest.finish(level, carried, last))
                # The search goes on only where more data has not settled it.
                unsettled = len(self.optima.in_doubt(contenders)) > 1 or not contenders[0].sound
                unsettled |= 2 * sum(run.sound for run in carried) <= len(carried)
                unsettled |= depth > 1 and len(doubted) > 1
                varied &= unsettled or self.optima.surprised(doubted[0], contenders[0])
            if not contenders or (varied and not contenders[0].sound):
                try:
                    contenders = self._explore(level, starts, alone and level.whole and not varied)
                except InputError:
                    if level.whole:
                        raise
                    continue  # What is wrong with a sample, such as a constant column, need not be with the data.
            if varied:
                contenders = self._vary(level, contenders)
        return contenders

    def _explore(self, level: Level, starts: int | None, last: bool) -> list[Run]:
        """Fresh starts. Where passes are worth saving, the first few are enough if many reach the same hill."""
        fewest = _FEWEST_STARTS if level.problem.cost < _DEAREST_PASS else _SMALLEST_WAVE
        count = starts or self._affordable(level, self.model.plan.starts, fewest)
        first = count if starts or not level.thrifty else min(max(count // 3, _SMALLEST_WAVE), _LARGEST_WAVE, count)
        contenders: list[Run] = []
        for wave in filter(None, (first, count - first)):
            fresh = stack([self.model.start(level.sample(), n, self.rng) for n in _portions(level, wave)])
            runs, places = self.contest.enter(level, self._held(fresh)), min(_FINALISTS, 2 + wave // 8)
            rival = next((run for run in contenders if run.sound), None)
            contenders = self.optima.ranked(contenders + self.contest.hold(level, runs, places, last, rival))
            best = contenders[0]
            if level.thrifty and best.sound and sum(self.optima.same_hill(best, run) for run in runs) >= 2 + wave // 24:
                break
        return contenders

    def _vary(self, level: Level, contenders: list[Run]) -> list[Run]:
        """Rounds of variations of the best optimum, until enough of them in a row have failed to beat it."""
        components = contenders[0].stats["sizes"].size if "sizes" in contenders[0].stats else 1
        due = min(max(3 * components, _VARIATIONS // 2), _VARIATIONS)
        most = _VARIATIONS if level.whole or self.optima.crowded(contenders) else due
        count, enough = self._affordable(level, most, _FEWEST_VARIATIONS, _ROUND_SHARE), due * self.effort
        fruitless, since = 0, self.contest.spent
        for _ in range(_ROUNDS):
            # Among optima that are nearly level, the best is the hardest to find. No later level makes up for the last.
            last_chance = level.whole and level.thrifty and level.problem.cost < DEAR_PASS
            patience = 3 if last_chance and self.optima.crowded(contenders) else 1
            exhausted = self.contest.spent - since > patience * self.budget and fruitless >= components / 5
            if (best := contenders[0]).objective == -np.inf or fruitless >= patience * enough or exhausted:
                break
            parts = [self.model.vary(best.params, level.sample(), n, self.rng) for n in _portions(level, count)]
            if not (variations := [part for part in parts if part]):
                break
            runs, places = self.contest.enter(level, stack(variations)), 2 + count // 12
            contenders = self.optima.ranked(contenders + self.contest.hold(level, runs, places, rival=best))
            # On a sample, what noise could explain is no news: more data will change it anyway.
            gain = contenders[0].objective - best.objective if best.sound else np.inf
            news = contenders[0] is not best and (level.whole or gain > self.optima.slack(best) / 2)
            fruitless, since = (0, self.contest.spent) if news else (fruitless + count, since)
        return contenders

    def _affordable(self, level: Level, most: int, fewest: int, share: float = 1.0) -> int:
        count = min(most * self.effort, share * self.budget / (level.problem.cost * TRIAL_STEPS))
        return min(most, max(fewest, int(count)))

    def _held(self, params: Params) -> Params:
        return self.problem.layout.hold(params, self.given.over(params)) if self.given else params

    def _carried(self, run: Run) -> Run:
        """An optimum of a sample as a start on more data."""
        # Put in order now, it need not be after the last pass, which would take one more.
        if self.ordered and not equal(params := self.model.canonical(run.params, run.stats), run.params):
            run = Run(params, copies=run.copies)
        params = self.model.loosen(run.params)
        return Run(params if params is run.params else self._held(params), copies=run.copies, memory=run.memory)

    def _own_start(self, given: Given) -> Params:
        """The user's values. What they leave open is filled in the best of several ways."""
        if given.complete:
            return given.over_zeros()
        level = self.levels.sampled(self.model.plan.sample)
        completions = given.over(self.model.start(level.sample(), _FEWEST_STARTS, self.rng))
        return take(completions, level.problem.evaluate(completions).objective.argmax(0, keepdims=True))


def _portions(level: Level, count: int) -> list[int]:
    """Starts are made some at a time, because each needs k numbers for every row of the sample."""
    return [part.stop - part.start for part in portions(count, max(5, 10 * level.problem.batch))]
