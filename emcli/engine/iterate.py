"""The EM loop and its stopping rule."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from emcli.data.batch import Array
from emcli.engine.accelerate import Accelerator
from emcli.engine.problem import Points, Problem
from emcli.frozen import frozen
from emcli.params import Params, Stats, choose, stack, take
from emcli.protocol import Flaws

_ROUNDING = 1e-10  # of the objective: a plain step that falls by less has not really fallen
_SHORTEST = 2.0**-20
_CHECK = 50  # passes between checks of soundness


@frozen
class Step:
    objective: float
    value: float  # without the prior
    time: float
    point: Points | None  # kept for a trace file only


@dataclass(eq=False)
class Run:
    """One start's climb. Its `params` and `stats` are up to date whenever it is not climbing."""

    params: Params
    stats: Stats = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    n: float = 0.0  # observations
    passes: int = 0
    status: str = "climbing"  # then converged, max_iter, degenerate or abandoned
    flaw: str | None = None
    memory: Array | None = None  # the accelerator's, which spares the same run passes on more data
    copies: int = 1  # the starts that are known to lead to the same place
    # While it climbs alone by plain steps: where it stands. With this, a new climb goes on as the old one would have.
    bookmark: "tuple[Points, Pace] | None" = None

    @property
    def objective(self) -> float:
        return self.steps[-1].objective

    @property
    def iterations(self) -> int:
        return len(self.steps) - 1

    @property
    def sound(self) -> bool:
        return self.status != "degenerate" and self.flaw is None


@frozen
class Rules:
    tol: float  # on the gain still to come, for one observation
    max_iter: int  # counted from a run's starting values
    accelerate: bool
    trace: bool = False
    trial: bool = False  # nobody asks whether a run is sound until all have ended


def climb(problem: Problem, runs: list[Run], rules: Rules) -> Iterator[list[Run]]:
    """Yield the runs that are still climbing after each pass. The caller may end one by setting its status."""
    party = _Party(problem, runs, rules)
    while party.runs:
        if len(runs) == 1 and not party.accelerator:
            runs[0].bookmark = party.here, party.paces[0]
        yield party.runs
        party.advance()


@dataclass(slots=True)
class Pace:
    """How a run has been getting on, and the stopping rule: a small gain proves nothing on a plateau, so the gain
    still to come must be small."""

    objective: float
    length: float = 1.0  # of the plain step, which is halved when it falls
    last_gain: float = 0.0
    quiet: int = 0  # steps in a row with little gain to come

    def step(self, objective: float, to_come: float | None, enough: float) -> None:
        gain = objective - self.objective
        if to_come is None:  # Aitken: gains that shrink by a steady ratio sum to this.
            to_come = 0 if gain <= 0 else gain * gain / (self.last_gain - gain) if gain < self.last_gain else inf
        if not to_come < enough:
            self.quiet = 0
        elif to_come < 1e-4 * enough or (to_come < 0.1 * enough and gain < 3 * enough):
            self.quiet = 2
        else:
            self.quiet = self.quiet + 1 if gain < enough else 0
        self.objective, self.length, self.last_gain = objective, 1.0, gain

    def stumble(self, objective: float, exact: bool) -> str:
        """The status after a plain step that fell. One that is impossible even at half its length has met a
        singularity."""
        self.length /= 2
        if exact and objective == -inf and self.length < 0.5:
            return "degenerate"
        return "converged" if self.length < _SHORTEST or self.quiet >= 2 else "climbing"


class _Party:
    """Runs that climb side by side."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, runs: list[Run], rules: Rules) -> None:
        self.problem, self.runs, self.rules = problem, runs, rules
        self.unjudged: list[Run] = []
        self.passes = 0
        bookmark = runs[0].bookmark if len(runs) == 1 else None
        known = stack([run.stats for run in runs]) if all(run.stats for run in runs) and not bookmark else None
        self.here = bookmark[0] if bookmark else problem.evaluate(stack([run.params for run in runs]), known)
        self.paces = [bookmark[1]] if bookmark else [Pace(objective) for objective in self.here.objective.tolist()]
        n = float(self.here.stats["n"][0])
        self.scale = problem.model.plan.unit * n
        self.enough = rules.tol * self.scale
        self.accelerator = None
        if rules.accelerate and problem.model.plan.smooth and rules.max_iter:
            self.accelerator = Accelerator(
                problem, self.here, [(len(run.steps), run.memory) for run in runs], self.enough
            )
        for run, pace in zip(runs, self.paces, strict=True):
            spent = len(run.steps) > rules.max_iter
            run.n, run.status = n, "degenerate" if pace.objective == -inf else "max_iter" if spent else "climbing"
        if not (bookmark or known):
            self._record([not run.steps for run in runs])
        self._retire()

    @np.errstate(all="ignore")
    def advance(self) -> None:
        self._retire()
        if self.runs:
            self._pass()
            self._retire()

    def _pass(self) -> None:
        """Each run tries a leap or a plain step, and takes it unless the objective would fall."""
        ready = self.accelerator.ready if self.accelerator else [0] * len(self.runs)
        # A run ends on a plain step, which puts boundary estimates exactly on the boundary.
        leaps = [bool(may and pace.quiet < 2) for may, pace in zip(ready, self.paces, strict=True)]
        there = self.problem.evaluate(self._proposal(leaps))
        objectives = there.objective.tolist()
        accepted = [
            objective >= pace.objective - (0 if leapt else _ROUNDING * (abs(pace.objective) + self.scale))
            for objective, pace, leapt in zip(objectives, self.paces, leaps, strict=True)
        ]
        self.here = there.where(accepted, self.here)
        if self.accelerator:
            self.accelerator.learn(there, accepted, leaps)
        outcomes = zip(self.runs, self.paces, objectives, self._to_come(), accepted, leaps, strict=True)
        for run, pace, objective, to_come, moved, leapt in outcomes:
            if moved:
                pace.step(objective, to_come, self.enough)
                run.status = "converged" if pace.quiet >= 2 and not leapt else "climbing"
            elif not leapt:
                run.status = pace.stumble(objective, self.problem.model.plan.exact)
        self._record(accepted)
        self._end_the_unsound()

    def _proposal(self, leaps: list[bool]) -> Params:
        here, layout, proposal = self.here, self.problem.layout, self.here.update
        if min(lengths := [pace.length for pace in self.paces]) < 1:
            origin = layout.encode(here.params)
            between = origin + np.array(lengths)[:, None] * (layout.encode(here.update) - origin)
            proposal = choose([length < 1 for length in lengths], layout.decode(between, here.params), proposal)
        return choose(leaps, self.accelerator.leap(here), proposal) if self.accelerator and any(leaps) else proposal

    def _to_come(self) -> Sequence[float | None]:
        """Each run's gain still to come, where its last gains are not all there is to go by."""
        if self.accelerator:
            return self.accelerator.to_come
        if self.rules.trial or not self.enough:
            return [None] * len(self.runs)
        same = [(array == self.here.update[name]).reshape(len(array), -1) for name, array in self.here.params.items()]
        return [0.0 if still else None for still in np.logical_and.reduce(np.hstack(same), axis=1)]

    def _record(self, moved: list[bool]) -> None:
        now, values, rules = time.perf_counter(), self.here.stats["value"].tolist(), self.rules
        for index, run in enumerate(self.runs):
            run.passes += 1
            objective, steps = self.paces[index].objective, run.steps
            if moved[index]:
                if steps and objective < steps[-1].objective:  # by rounding
                    objective = steps[-1].objective
                steps.append(Step(objective, values[index], now, self.here.take([index]) if rules.trace else None))
            if len(steps) > rules.max_iter and run.status == "climbing":
                run.status = "max_iter"

    def _end_the_unsound(self) -> None:
        """On a spike, rounding drowns the stopping rule. So a run that is unsound at two checks in a row ends."""
        self.passes += 1
        if self.passes % _CHECK == 0 and self.enough > 0:
            for run, flaw in zip(self.runs, self._flaws(self.here.params, self.here.stats), strict=True):
                run.status, run.flaw = "degenerate" if flaw and run.flaw else run.status, flaw

    def _flaws(self, params: Params, stats: Stats) -> Flaws:
        return self.problem.model.flaws(params, stats, self.problem.layout.fixed)

    def _retire(self) -> None:
        """Hand the ended runs their last point, and go on without them."""
        if not (ended := [index for index, run in enumerate(self.runs) if run.status != "climbing"]):
            return
        going = [index for index, run in enumerate(self.runs) if run.status == "climbing"]
        # A run's arrays are views, which must not keep those of the runs that go on.
        params, stats = (take(each, np.array(ended)) if going else each for each in (self.here.params, self.here.stats))
        for place, index in enumerate(ended):
            run, own = self.runs[index], slice(place, place + 1)
            run.memory = self.accelerator.recall(index) if self.accelerator and run.status != "degenerate" else None
            run.params, run.stats, run.bookmark = take(params, own), take(stats, own), None
            self.unjudged.append(run)
        self.runs, self.paces = [self.runs[index] for index in going], [self.paces[index] for index in going]
        if going:
            self.here = self.here.take(going)
            if self.accelerator:
                self.accelerator.keep(going)
        if not (going and self.rules.trial):
            self._judge()

    def _judge(self) -> None:
        ended, self.unjudged = self.unjudged, []
        flaws = self._flaws(stack([run.params for run in ended]), stack([run.stats for run in ended]))
        for run, flaw in zip(ended, flaws, strict=True):
            run.flaw = flaw
