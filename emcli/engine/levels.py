"""Large data is searched on a small sample, then on ever larger ones, and at last on all of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from numpy.random import Generator

from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.engine.backends import InMemory
from emcli.engine.iterate import Rules
from emcli.engine.problem import Problem
from emcli.engine.sampling import draw

_CHEAP_PASS = 1e5  # nanoseconds; most of a shorter pass is overhead, so a smaller sample would save nothing
_GROWTH, _LARGEST_SAMPLE = 8, 300_000
_SAMPLE_CELLS = 3_000_000  # A sample is held several times over, and outside --memory.
_SAMPLE_GAIN = 0.003  # Chance moves the objective of a sample by far more than this.


class Level(NamedTuple):
    """The data, or a sample of it."""

    problem: Problem
    rules: Rules
    sample: Callable[[], Rows]  # the rows from which starts are made
    whole: bool

    @property
    def thrifty(self) -> bool:
        """Whether its passes are worth saving."""
        return not self.whole or self.problem.cost > _CHEAP_PASS


@dataclass
class Levels:
    problem: Problem
    rules: Rules
    data: Shards[Rows]
    rng: Generator

    def __iter__(self) -> Iterator[Level]:
        plan, rows = self.problem.model.plan, self.problem.size
        size = first = plan.sample and max(plan.sample, int(_CHEAP_PASS / plan.cost))
        while size and (2 * size < rows if size == first else 3 * size < rows and size <= self._largest_sample):
            yield self.sampled(size)
            size *= _GROWTH
        yield self.whole(size and 2 * size)

    def whole(self, sample: int | None = None) -> Level:
        return Level(self.problem, self.rules, cache(partial(self._draw, sample)), whole=True)

    def sampled(self, size: int | None) -> Level:
        sample, model = self._draw(size), self.problem.model
        problem = replace(self.problem, shards=InMemory([model.prepare(sample)], self.problem.threads))
        rules = Rules(_SAMPLE_GAIN / (size or sample.size), model.plan.max_iter, accelerate=True)
        return Level(problem, rules, lambda: sample, whole=False)

    def _draw(self, size: int | None) -> Rows:
        return draw(self.data, size and min(size, self._largest_sample), self.problem.model.plan.window, self.rng)

    @cached_property
    def _largest_sample(self) -> int:
        width = max(self.data.gather(_width))
        return max(min(_LARGEST_SAMPLE, _SAMPLE_CELLS // width), 2 * (self.problem.model.plan.sample or 0))


def _width(rows: Rows) -> int:
    return len(rows.columns)
