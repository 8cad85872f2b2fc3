"""The EM loop and its stopping rule."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.engine.accelerate import Accelerator
from emcli.engine.problem import Points, Problem
from emcli.params import Params, Stats, choose, stack, take

_ROUNDING = 1e-10  # of the objective: a plain step that falls by less has not really fallen
_SHORTEST = 2.0**-20
_CHECK = 50  # passes between checks of soundness


class Step(NamedTuple):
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
    passes: int = 0
    status: str = "climbing"  # then converged, max_iter, degenerate or abandoned
    flaw: str | None = None
    memory: Array | None = None  # the accelerator's, which spares the same run passes on more data
    copies: int = 1  # the starts that are known to lead to the same place

    @property
    def objective(self) -> float:
        return self.steps[-1].objective

    @property
    def iterations(self) -> int:
        return len(self.steps) - 1

    @property
    def sound(self) -> bool:
        return self.status != "degenerate" and self.flaw is None


@dataclass(frozen=True)
class Rules:
    tol: float  # on the gain still to come, for one observation
    max_iter: int  # counted from a run's starting values
    accelerate: bool
    trace: bool = False
    trial: bool = False  # nobody asks whether a run is sound until all have ended


def climb(problem: Problem, runs: list[Run], rules: Rules) -> Iterator[list[Run]]:
    """Yield the runs that are still climbing after each pass. The caller may end one by setting its status."""
    # Once it has seen a block this large freed, glibc stops handing a pass's working arrays back to the system, and
    # faulting them in again on the next. That was half of a pass.
    np.empty(24_000_000, np.uint8)
    for run in runs:
        run.status = "climbing"
    with np.errstate(all="ignore"):
        climbers = _Climbers(problem, runs, rules)
    while climbers.runs:
        yield climbers.runs
        with np.errstate(all="ignore"):
            climbers.retire()
            if climbers.runs:
                climbers.advance()
                climbers.retire()


class _Climbers:
    """Runs that climb side by side. All its arrays run over them."""

    def __init__(self, problem: Problem, runs: list[Run], rules: Rules) -> None:
        self.problem, self.runs, self.rules = problem, runs, rules
        self.unjudged: list[Run] = []
        self.passes = 0
        self.here = problem.evaluate(stack([run.params for run in runs]))
        self.scale = problem.model.plan.unit * float(self.here.stats["n"][0])
        self.enough = rules.tol * self.scale
        accelerate = rules.accelerate and problem.model.plan.smooth
        self.accelerator = Accelerator(problem, self.here, [run.memory for run in runs]) if accelerate else None
        self.length = np.ones(len(runs))  # of the plain step, which is halved when it falls
        self.last_gain = np.zeros(len(runs))
        self.quiet = np.zeros(len(runs), int)  # iterations in a row with little gain to come
        self._record(np.array([not run.steps for run in runs]), converged=np.zeros(len(runs), bool))
        self._end(np.isinf(self.here.objective), "degenerate")
        self.retire()

    def advance(self) -> None:
        """One pass: each run tries a leap or a plain step, and takes it unless the objective would fall."""
        here, layout = self.here, self.problem.layout
        proposal, leapt = here.update, np.zeros(len(self.runs), bool)
        if (halved := self.length < 1).any():
            origin = layout.encode(here.params)
            between = origin + self.length[:, None] * (layout.encode(here.update) - origin)
            proposal = choose(halved, layout.decode(between, here.params), proposal)
        # A run ends on a plain step, which puts boundary estimates exactly on the boundary.
        if self.accelerator and (leapt := self.accelerator.ready & (self.quiet < 2)).any():
            proposal = choose(leapt, self.accelerator.leap(here), proposal)

        there = self.problem.evaluate(proposal)
        gain = there.objective - here.objective
        accepted = gain >= np.where(leapt, 0, -_ROUNDING * (abs(here.objective) + self.scale))
        self.here = there.where(accepted, here)
        fell = ~accepted & ~leapt
        self.length = np.where(fell, self.length / 2, 1.0)
        if self.accelerator:
            self.accelerator.learn(self.here, accepted, leapt, self.enough)
        self._count_quiet(gain, accepted)
        self._record(accepted, converged=accepted & ~leapt & (self.quiet >= 2))
        # A step that is impossible even at half its length has met a singularity.
        collapsed = fell & np.isinf(gain) & (self.length < 0.5) & self.problem.model.plan.exact
        self._end(collapsed, "degenerate")
        self._end_the_unsound()
        self._end(fell & ~collapsed & ((self.length < _SHORTEST) | (self.quiet >= 2)), "converged")

    def _end_the_unsound(self) -> None:
        """On a spike, rounding drowns the stopping rule. So a run that is unsound at two checks in a row ends."""
        self.passes += 1
        if self.passes % _CHECK == 0 and self.enough > 0:
            for run, flaw in zip(self.runs, self._flaws(self.here.params, self.here.stats), strict=True):
                run.status, run.flaw = "degenerate" if flaw and run.flaw else run.status, flaw

    def _flaws(self, params: Params, stats: Stats) -> list[str | None]:
        return self.problem.model.flaws(params, stats, self.problem.layout.fixed)

    def _count_quiet(self, gain: Array, accepted: Array) -> None:
        """The stopping rule. A small gain proves nothing on a plateau; the gain still to come must be small."""
        if not self.enough:
            return
        if self.accelerator:
            to_come = self.accelerator.to_come
        else:  # Aitken: gains that shrink by a steady ratio sum to this.
            to_come = np.where(gain < self.last_gain, gain * gain / (self.last_gain - gain), np.inf)
            to_come[(gain <= 0) | self._still()] = 0
        quiet = np.where(np.maximum(to_come, gain) < self.enough, self.quiet + 1, 0)
        quiet[(to_come < 1e-4 * self.enough) | ((to_come < 0.1 * self.enough) & (gain < 3 * self.enough))] = 2
        self.quiet = np.where(accepted, quiet, self.quiet)
        self.last_gain = np.where(accepted, gain, self.last_gain)

    def _still(self) -> Array:
        """Which runs the M-step leaves exactly where they are."""
        same = [(array == self.here.update[name]).reshape(len(array), -1) for name, array in self.here.params.items()]
        return np.logical_and.reduce(np.concatenate(same, axis=1), axis=1)

    def _record(self, moved: Array, converged: Array) -> None:
        now, objectives, values = time.perf_counter(), self.here.objective.tolist(), self.here.stats["value"].tolist()
        for index, (run, has_moved) in enumerate(zip(self.runs, moved.tolist(), strict=True)):
            run.passes += 1
            if has_moved:
                objective = max(objectives[index], run.objective) if run.steps else objectives[index]
                point = self.here.take(np.array([index])) if self.rules.trace else None
                run.steps.append(Step(objective, values[index], now, point))
            if len(run.steps) > self.rules.max_iter:
                run.status = "max_iter"
        self._end(converged, "converged")

    def _end(self, mask: Array, status: str) -> None:
        for index in mask.nonzero()[0]:
            self.runs[index].status = status

    def retire(self) -> None:
        """Hand the ended runs their last point, and go on without them."""
        if all(run.status == "climbing" for run in self.runs):
            return
        going = np.array([run.status == "climbing" for run in self.runs])
        params, stats = take(self.here.params, ~going), take(self.here.stats, ~going)
        for index, start in enumerate((~going).nonzero()[0].tolist()):
            run = self.runs[start]
            run.memory = self.accelerator.recall(start) if self.accelerator and run.status == "converged" else None
            run.params, run.stats = take(params, slice(index, index + 1)), take(stats, slice(index, index + 1))
            self.unjudged.append(run)
        self.runs = [run for run in self.runs if run.status == "climbing"]
        self.here = self.here.take(going)
        self.length, self.last_gain, self.quiet = self.length[going], self.last_gain[going], self.quiet[going]
        if self.accelerator:
            self.accelerator.keep(going)
        if self.unjudged and not (self.runs and self.rules.trial):
            ended, self.unjudged = self.unjudged, []
            flaws = self._flaws(stack([run.params for run in ended]), stack([run.stats for run in ended]))
            for run, flaw in zip(ended, flaws, strict=True):
                run.flaw = flaw
