"""The search for the best sound optimum.

Many starts take a few plain steps side by side, and the most promising climb to the top. Variations of the best
optimum then get the same trial, for as long as one of them wins. Large data is searched on a sample; the optima
that remain in doubt climb again on a larger sample, and at last on all of it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.random import Generator

from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.backends import InMemory
from emcli.engine.iterate import Rules, Run, climb
from emcli.engine.optima import Optima
from emcli.engine.problem import Problem, portions
from emcli.engine.sampling import draw
from emcli.errors import InputError
from emcli.fields import Given
from emcli.monitor import Monitor
from emcli.params import Params, equal, n_starts, stack, take

_BUDGET = 6e8  # rough nanoseconds for the trial of fresh starts
_FEWEST_STARTS, _WAVE = 16, 32
_TRIAL_STEPS, _TRIAL_TOL = 20, 1e-6
_FINALISTS = 10
_VARIATIONS, _ROUNDS = 40, 40
_ROUND_SHARE = 0.2  # of the budget, for each round of variations
_DEAREST_PASS = 2.5e7  # nanoseconds; past this, optima are only refined
_CHEAP_PASS = 1e5  # nanoseconds; a smaller sample would save nothing
_GROWTH, _LARGEST_SAMPLE = 8, 300_000
_SAMPLE_CELLS = 3_000_000  # A sample is held several times over, and outside --memory.
_SAMPLE_GAIN = 0.003  # Chance moves the objective of a sample by far more than this.


@dataclass(frozen=True)
class Outcome:
    run: Run
    starts: dict[str, int]  # how many were run, were at_best, and failed


@dataclass(frozen=True)
class Level:
    """The data, or a sample of it."""

    problem: Problem
    rules: Rules
    sample: Callable[[], Rows]  # the rows from which starts are made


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
        self.model, self.plan, self.optima = self.problem.model, self.problem.model.plan, Optima(self.problem)
        self.tried = self.failed = 0

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        own = [self._own_start(self.given)] if self.given else []
        others = self.starts - len(own) if self.starts else 0 if own else None
        contenders = [] if others == 0 else self._search(others, alone=not own)
        if own:
            self.tried += 1
            whole = Level(self.problem, self.rules, partial(self._draw, self.plan.sample))
            contenders = self.optima.ranked(self._finish(whole, own, not others) + contenders)
        best = contenders[0]
        self.follow(best)
        return Outcome(best, {"run": self.tried, "at_best": best.copies, "failed": self.failed})

    def _search(self, starts: int | None, alone: bool) -> list[Run]:
        contenders: list[Run] = []
        for depth, level in enumerate(self._levels()):
            whole = level.problem is self.problem
            varied = starts is None and (not contenders or level.problem.cost < _DEAREST_PASS)
            if contenders:
                doubted = self.optima.in_doubt(contenders)[: max(2, 8 >> depth)]
                contenders = self.optima.ranked(
                    self._finish(level, [*map(self._carried, doubted)], alone and whole and not varied)
                )
                # The search goes on only where more data has not settled it.
                unsettled = len(self.optima.in_doubt(contenders)) > 1 or not contenders[0].sound
                unsettled |= depth > 1 and len(doubted) > 1
                varied &= unsettled or self.optima.surprised(doubted[0], contenders[0])
            if not contenders or (varied and not contenders[0].sound):
                try:
                    contenders = self._explore(level, starts, alone and whole and not varied)
                except InputError:
                    if whole:
                        raise
                    continue  # What is wrong with a sample, such as a constant column, need not be with the data.
            if varied:
                contenders = self._vary(level, contenders)
        return contenders

    def _explore(self, level: Level, starts: int | None, last: bool) -> list[Run]:
        """Fresh starts. On a sample, the first few are enough if several reach the same top."""
        count = starts or self._affordable(level, self.plan.starts, _FEWEST_STARTS)
        waves = [count] if starts or level.problem is self.problem or count < 2 * _WAVE else [_WAVE, count - _WAVE]
        contenders: list[Run] = []
        for wave in waves:
            places = min(_FINALISTS, 2 + wave // 8)
            contenders = self.optima.ranked(contenders + self._try(level, self._fresh(level, wave), places, last))
            if self.optima.on_top(contenders) >= 3:
                break
        return contenders

    def _levels(self) -> Iterator[Level]:
        size = self.plan.sample and max(self.plan.sample, int(_CHEAP_PASS / self.plan.cost))
        first = size
        while size and 2 * size < self.problem.size and (size == first or size <= self._largest_sample):
            sample, rules = self._draw(size), Rules(_SAMPLE_GAIN / size, self.plan.max_iter, accelerate=True)
            yield Level(self._on(sample), rules, partial(_itself, sample))
            size *= _GROWTH
        yield Level(self.problem, self.rules, cache(partial(self._draw, size and 2 * size)))

    @cached_property
    def _largest_sample(self) -> int:
        width = max(self.data.gather(_width))
        return max(min(_LARGEST_SAMPLE, _SAMPLE_CELLS // width), 2 * (self.plan.sample or 0))

    def _draw(self, size: int | None) -> Rows:
        return draw(self.data, size and min(size, self._largest_sample), self.plan.window, self.rng)

    def _on(self, sample: Rows) -> Problem:
        return replace(self.problem, shards=InMemory([self.model.prepare(sample)], self.problem.threads))

    def _affordable(self, level: Level, most: int, fewest: int, share: float = 1.0) -> int:
        # Beside a few passes over large data, a longer search costs nothing.
        budget = max(_BUDGET, 3 * self.problem.cost) * share
        count = min(most, budget / (level.problem.cost * _TRIAL_STEPS)) * self.effort
        return min(most, max(fewest, int(count)))

    def _fresh(self, level: Level, count: int) -> Params:
        sample = level.sample()
        return self._held(stack([self.model.start(sample, n, self.rng) for n in self._portions(level, count)]))

    def _portions(self, level: Level, count: int) -> list[int]:
        """Starts are made some at a time, because each needs k numbers for every row of the sample."""
        return [part.stop - part.start for part in portions(count, max(5, 10 * level.problem.batch))]

    def _held(self, params: Params) -> Params:
        return self.problem.layout.hold(params, self.given.over(params)) if self.given else params

    def _carried(self, run: Run) -> Run:
        """An optimum of a sample as a start on more data."""
        # Put in order now, it need not be after the last pass, which would take one more.
        if self.ordered and not equal(params := self.model.canonical(run.params, run.stats), run.params):
            run = Run(params, copies=run.copies)
        params = self.model.loosen(run.params)
        return Run(params if params is run.params else self._held(params), copies=run.copies, memory=run.memory)

    def _own_start(self, given: Given) -> Run:
        """The user's values. What they leave open is filled in the best of several ways."""
        if given.complete:
            return Run(given.over_zeros())
        sample = self._draw(self.plan.sample)
        completions = given.over(self.model.start(sample, _FEWEST_STARTS, self.rng))
        return Run(take(completions, self._on(sample).evaluate(completions).objective.argmax(0, keepdims=True)))

    def _vary(self, level: Level, contenders: list[Run]) -> list[Run]:
        """Rounds of variations of the best optimum, until enough of them in a row have failed to beat it."""
        count, fruitless = self._affordable(level, _VARIATIONS, 6, _ROUND_SHARE), 0
        components = contenders[0].stats["sizes"].size if "sizes" in contenders[0].stats else 1
        enough = np.clip(3 * components, _VARIATIONS / 2, _VARIATIONS) * self.effort
        for _ in range(_ROUNDS):
            if (best := contenders[0]).objective == -np.inf or fruitless >= enough:
                break
            parts = [self.model.vary(best.params, level.sample(), n, self.rng) for n in self._portions(level, count)]
            if not (variations := [part for part in parts if part]):
                break
            contenders = self.optima.ranked(
                contenders + self._try(level, stack(variations), 2 + count // 12, rival=best)
            )
            # On a sample, only another hill is news: more data will move the top of this one anyway.
            same = (
                contenders[0] is best if level.problem is self.problem else self.optima.same_hill(contenders[0], best)
            )
            fruitless = fruitless + count if same else 0
        return contenders

    def _try(
        self, level: Level, starts: Params, places: int, last: bool = False, rival: Run | None = None
    ) -> list[Run]:
        """A trial of a few plain steps for each start, and the whole climb for the best."""
        runs = [Run(take(starts, slice(index, index + 1))) for index in range(n_starts(starts))]
        self.tried += len(runs)
        if len(runs) <= places:
            return self._finish(level, runs, last, rival)
        steps = min(_TRIAL_STEPS, level.rules.max_iter)
        trial = replace(level.rules, tol=max(level.rules.tol, _TRIAL_TOL), max_iter=steps, accelerate=False, trial=True)
        for step, _ in enumerate(climb(level.problem, runs, trial)):
            self.monitor.progress(f"Trying {len(runs)} starts", step, steps)
        self.failed += sum(not run.sound for run in runs)
        waiting, finished = self.optima.promising(runs, places), list[Run]()
        # Where every finalist proves unsound, the next in line get their turn.
        while waiting and not any(run.sound for run in finished) and (not finished or waiting[0].sound):
            self.failed -= sum(not run.sound for run in waiting[:places])
            finished += self._finish(level, waiting[:places], False, rival)
            waiting = [] if rival else waiting[places:]
        return finished

    def _finish(self, level: Level, runs: list[Run], last: bool, rival: Run | None = None) -> list[Run]:
        """Climb to the top, but give up on runs that cannot catch a sound one that has arrived."""
        patience = 12 if level.problem.cost < 10 * _CHEAP_PASS else 5
        for step, climbing in enumerate(climb(level.problem, runs, level.rules)):
            if last and len(runs) == 1:
                self.follow(runs[0])
                continue
            self.monitor.progress(f"Climbing from the best {len(runs)} starts", len(runs) - len(climbing), len(runs))
            arrived = [run for run in [*runs, rival] if run and run.status == "converged" and run.sound]
            if arrived and step >= patience:
                top = max(run.objective for run in arrived)
                for run in climbing:
                    if top - run.objective > 100 * (run.objective - run.steps[-patience:][0].objective):
                        run.status = "abandoned"
        self.failed += sum(not run.sound for run in runs)
        return runs


def _itself(sample: Rows) -> Rows:
    return sample


def _width(rows: Rows) -> int:
    return len(rows.columns)
