"""The progress of a stateful model's fits, as a checkpoint keeps it.

Their passes cannot be replayed as a journal's are, because the shards would not change. So now and then the whole file
is replaced: a record for the state of each shard, and then one for all the runs so far.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import astuple
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from emcli.data.shards import Shards
from emcli.engine.iterate import Pace, Run, Step
from emcli.engine.problem import Points
from emcli.engine.restarts import Keeper
from emcli.fitting.checkpoint import Checkpoint, decoded, encoded
from emcli.params import Params

_SHORTEST_WAIT = 1.0  # seconds between snapshots
_SHARE_OF_TIME = 0.05  # that writing them may take


class Snapshots(Keeper):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._runs, self._due = checkpoint, list[Run](), 0.0
        self._earlier = deque(run for last in deque(checkpoint.records(), 1) for run in _decoded_runs(last))

    def run(self, begin: Callable[[], Run], shards: Shards[Any]) -> Run:
        if len(self._earlier) == 1:  # The states are those of the last run.
            list(shards.gather(_restore, islice(self._checkpoint.records(), len(shards))))
        self._runs.append(self._earlier.popleft() if self._earlier else begin())
        return self._runs[-1]

    def stepped(self, shards: Shards[Any]) -> None:
        if (began := time.perf_counter()) >= self._due:
            self._checkpoint.rewrite(self._records(shards))
            now = time.perf_counter()
            self._due = now + max(_SHORTEST_WAIT, (now - began) / _SHARE_OF_TIME)

    def _records(self, shards: Shards[Any]) -> Iterator[bytes]:
        for state in shards.gather(attrgetter("state")):
            yield encoded([], [{"state": state}])
        heads, arrays = zip(*map(_parts, self._runs), strict=True)
        yield encoded(heads, [group for groups in arrays for group in groups])


def _restore(shard: Any, record: bytes) -> None:
    np.copyto(shard.state, decoded(record)[1][0]["state"])


def _parts(run: Run) -> tuple[list[Any], list[Params]]:
    """What JSON can hold, and the arrays."""
    head = [run.status, run.passes, [[step.objective, step.value] for step in run.steps]]
    if not run.bookmark:
        return [*head, None], [run.params, run.stats, {}]
    here, pace = run.bookmark
    return [*head, astuple(pace)], [here.params, here.stats, here.update]


def _decoded_runs(record: bytes) -> Iterator[Run]:
    """There are none if the file is damaged, and this record is a shard's."""
    (heads, arrays), now = decoded(record), time.perf_counter()
    for number, (status, passes, values, pace) in enumerate(heads):
        params, stats, update = arrays[3 * number : 3 * number + 3]
        steps = [Step(objective, value, now, None) for objective, value in values]
        bookmark = pace and (Points(params, stats, update, np.array(pace[:1])), Pace(*pace))
        yield Run(params, stats, steps, passes=passes, status=status, bookmark=bookmark)
