"""Which of a search's runs have found different optima, and which of those still matter."""

from typing import NamedTuple

from emcli.engine.iterate import Run
from emcli.engine.problem import Problem

_SAME = 1e-7  # objectives closer than this, for one observation, are one optimum
_UNLIKE = 0.03  # of the data, in the size of some component


class Optima(NamedTuple):
    problem: Problem

    def ranked(self, runs: list[Run]) -> list[Run]:
        """The distinct optima, sound before unsound and then best first. Of equal runs, the earliest stands for all."""
        ranked: list[Run] = []
        order = {run: place for place, run in enumerate(runs)}
        for run in sorted(runs, key=lambda run: (not run.sound, -run.objective)):
            if ranked and self._same(twin := ranked[-1], run):
                ranked[-1] = min(twin, run, key=lambda run: (run.status != "converged", order[run]))
                ranked[-1].copies = twin.copies + run.copies
            else:
                ranked.append(run)
        return ranked

    def _same(self, higher: Run, lower: Run) -> bool:
        margin = min(_SAME * lower.n, 1e-3) * self.problem.model.plan.unit
        return higher.objective - lower.objective < margin and higher.sound == lower.sound

    def same_hill(self, higher: Run, lower: Run) -> bool:
        """Whether two optima differ only in details, such as the side that a row or two are on."""
        if not higher.objective - lower.objective < self.luck(higher) / 10:
            return False
        return all(abs(a - b) < a / 10 for a, b in zip(_shares(higher), _shares(lower), strict=True))

    def promising(self, trial: list[Run], places: int) -> list[Run]:
        """The runs of a trial, in the order in which they deserve a place in the final. Its leaders often climb one
        hill, so half of the places go to runs whose components differ in size."""
        ranked = self.ranked(trial)
        chosen, passed_over = ranked[: (places + 1) // 2], []
        taken = [_shares(run) for run in chosen]
        for run in ranked[len(chosen) :]:
            shares = _shares(run) if len(chosen) < places and run.sound else []
            if shares and all(any(abs(a - b) > _UNLIKE for a, b in zip(shares, other, strict=True)) for other in taken):
                chosen.append(run)
                taken.append(shares)
            else:
                passed_over.append(run)
        return chosen + passed_over

    def in_doubt(self, ranked: list[Run]) -> list[Run]:
        """The optima of a sample that more data could still show to be the best."""
        near = ranked[:1]
        for run in ranked[1:]:
            close = run.sound and ranked[0].objective - run.objective < self.luck(run)
            if close and not any(self.same_hill(other, run) for other in near):
                near.append(run)
        return near

    def crowded(self, ranked: list[Run]) -> bool:
        return any(ranked[0].objective - run.objective < self.slack(run) for run in self.in_doubt(ranked)[1:])

    def surprised(self, before: Run, after: Run) -> bool:
        """Whether more data fits far worse than the sample did, as when that missed a rare and distant cluster."""
        shortfall = before.objective - after.objective * before.n / after.n
        chance = self.luck(before) + 6 * before.n**0.5 * self.problem.model.nat(before.objective, before.n)
        return not before.sound or shortfall > chance

    def slack(self, run: Run) -> float:
        """How far behind a run may be that differs from this one only by what the two make of noise."""
        return (10 + 2 * self.problem.layout.n_parameters**0.5) * self.problem.model.nat(run.objective, run.n)

    def luck(self, run: Run) -> float:
        """How far ahead chance can put one optimum of a sample."""
        return (10 + self.problem.layout.n_parameters / 2) * self.problem.model.nat(run.objective, run.n)


def _shares(run: Run) -> list[float]:
    """Of its components, if it has any, smallest first."""
    sizes = sorted(run.stats["sizes"][0].tolist()) if "sizes" in run.stats else []
    total = sum(sizes) or 1.0
    return [size / total for size in sizes]
