"""A model on its data: one pass gives each start's objective and its EM update."""

from collections.abc import Iterator
from functools import cached_property, partial
from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.data.shards import Shards
from emcli.domains import IMPOSSIBLE
from emcli.frozen import frozen
from emcli.params import Layout, Params, Stats, add, choose, n_starts, stack, take
from emcli.protocol import Model, Shard
from emcli.runtime.threads import Threads

_TASK = 2e6  # nanoseconds of work that are worth handing to a thread, and whose arrays still fit in cache


class Points(NamedTuple):
    """Some starts, evaluated."""

    params: Params
    stats: Stats  # of the data alone
    update: Params  # after the M-step
    objective: Array  # with the prior's

    def take(self, starts: list[int]) -> "Points":
        chosen = np.array(starts)
        return Points(
            take(self.params, chosen), take(self.stats, chosen), take(self.update, chosen), self.objective[chosen]
        )

    def where(self, mask: list[bool], others: "Points") -> "Points":
        if all(mask) or not any(mask):
            return self if mask[0] else others
        params, stats, update = (choose(mask, *pair) for pair in zip(self[:3], others[:3], strict=True))
        return Points(params, stats, update, np.where(mask, self.objective, others.objective))


@frozen
class Problem:
    model: Model
    layout: Layout  # the model's, with what the user fixed
    shards: Shards[Shard]
    threads: Threads

    @cached_property
    def size(self) -> int:
        return sum(self.shards.gather(attrgetter("size")))

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one pass of one start."""
        return self.model.plan.cost * self.size

    @cached_property
    def batch(self) -> int:
        """How many starts go through a shard together. It does not depend on the threads, so nor does the result."""
        return max(1, int(_TASK * len(self.shards) / max(self.cost, 1)))

    def expect(self, params: Params) -> Stats:
        if n_starts(params) <= self.batch:
            return self._expect([params])
        batches = [take(params, part) for part in portions(n_starts(params), self.batch)]
        if len(self.shards) == 1:
            return stack(list(self.threads.map(lambda batch: self._expect([batch]), batches)))
        return self._expect(batches)

    def _expect(self, batches: list[Params]) -> Stats:
        return add(self.shards.gather(partial(_expect, self.model, batches)))

    @np.errstate(all="ignore")
    def evaluate(self, params: Params, stats: Stats | None = None) -> Points:
        """One pass, unless its `stats` are known. A start that overflows or collapses gets the objective −inf, and
        disturbs no other."""
        totals = self._with_prior(params, stats := stats or self.expect(params))
        lowest = IMPOSSIBLE * self.model.plan.unit
        objective = np.array([value if lowest < value < inf else -inf for value in totals["value"].tolist()])
        update = self.model.maximize(params, totals, self.layout.fixed)
        return Points(params, stats, self.layout.hold(update, params), objective)

    def gradient(self, points: Points) -> Array:
        """(starts, coordinates)"""
        params = points.params
        return self.layout.pull(params, self.model.gradient(params, self._with_prior(params, points.stats)))

    def _with_prior(self, params: Params, stats: Stats) -> Stats:
        return add([stats, prior]) if (prior := self.model.prior(params)) else stats


@np.errstate(all="ignore")
def _expect(model: Model, batches: list[Params], shard: Shard) -> Stats:
    return stack([model.expect(params, shard) for params in batches])


def portions(count: int, most: int) -> Iterator[slice]:
    """Nearly equal runs of at most `most`."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
