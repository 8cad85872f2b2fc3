"""A model on its data: one pass gives each start's objective and its EM update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from emcli.data.batch import Array
from emcli.data.shards import Shards
from emcli.domains import IMPOSSIBLE
from emcli.params import Layout, Params, Stats, add, choose, n_starts, stack, take
from emcli.protocol import Model, Shard
from emcli.runtime.threads import Threads

_TASK = 2e6  # nanoseconds of work that are worth handing to a thread, and whose arrays still fit in cache


@dataclass(frozen=True)
class Points:
    """Some starts, evaluated."""

    params: Params
    stats: Stats  # of the data alone
    totals: Stats  # with the prior's
    update: Params  # after the M-step

    @property
    def objective(self) -> Array:
        return self.totals["value"]

    def take(self, starts: Array | slice) -> "Points":
        return Points(*(take(part, starts) for part in self._parts()))

    def where(self, mask: Array, others: "Points") -> "Points":
        return Points(*(choose(mask, *pair) for pair in zip(self._parts(), others._parts(), strict=True)))

    def _parts(self) -> tuple[Params, Stats, Stats, Params]:
        return self.params, self.stats, self.totals, self.update


@dataclass(frozen=True)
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

    @property
    def batch(self) -> int:
        """How many starts go through a shard together. It does not depend on the threads, so nor does the result."""
        return max(1, int(_TASK * len(self.shards) / max(self.cost, 1)))

    def expect(self, params: Params) -> Stats:
        batches = [take(params, part) for part in portions(n_starts(params), self.batch)]
        if len(self.shards) == 1:
            return stack(list(self.threads.map(lambda batch: self._expect([batch]), batches)))
        return self._expect(batches)

    def _expect(self, batches: list[Params]) -> Stats:
        return add(self.shards.gather(partial(_expect, self.model, batches)))

    @np.errstate(all="ignore")
    def evaluate(self, params: Params) -> Points:
        """A start that overflows or collapses gets the objective −inf, and disturbs no other."""
        stats = self.expect(params)
        totals = add([stats, self.model.prior(params)])
        possible = np.isfinite(totals["value"]) & (totals["value"] > IMPOSSIBLE * self.model.plan.unit)
        totals["value"] = np.where(possible, totals["value"], -np.inf)
        update = self.model.maximize(params, totals, self.layout.fixed)
        return Points(params, stats, totals, self.layout.hold(update, params))

    def gradient(self, points: Points) -> Array:
        """(starts, coordinates)"""
        return self.layout.pull(points.params, self.model.gradient(points.params, points.totals))


@np.errstate(all="ignore")
def _expect(model: Model, batches: list[Params], shard: Shard) -> Stats:
    return stack([model.expect(params, shard) for params in batches])


def portions(count: int, most: int) -> Iterator[slice]:
    """Nearly equal runs of at most `most`."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
