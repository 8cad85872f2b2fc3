"""The passes of one fit, kept in a checkpoint and replayed from it.

A fit is deterministic, and nearly all its time goes into E-steps. So a fit goes on by running again from its start,
with the statistics of earlier E-steps read rather than computed. That restores the search, the accelerator and the
random numbers without any of them knowing. A pass that is not in the file is computed as usual.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np

from emcli.engine.problem import Problem
from emcli.fitting.checkpoint import Checkpoint, digest
from emcli.monitor import Monitor
from emcli.params import Params, Stats

# A pass is kept only if it took far longer than keeping it will, which bounds both the cost and the file's growth.
_SECONDS_FOR_A_RECORD, _SECONDS_FOR_A_BYTE = 1e-3, 1e-7


class Journal:
    def __init__(self, checkpoint: Checkpoint, monitor: Monitor) -> None:
        self._checkpoint, self._monitor = checkpoint, monitor
        self._passes, self._told = 0, False
        self._earlier = map(_decoded, checkpoint.records())
        self._next = next(self._earlier, None)

    def __call__(self, problem: Problem) -> Problem:
        if problem.model.plan.stateful:  # A replayed pass would not update its shards.
            if not self._told:
                self._monitor.note("This model's passes cannot be replayed: after a stop, its fit begins again.")
            self._told = True
            return problem
        return _Journaled(**{each.name: getattr(problem, each.name) for each in fields(problem)}, journal=self)

    def expect(self, compute: Callable[[Params], Stats], params: Params) -> Stats:
        self._passes += 1
        if self._next and self._next[0] == self._passes:
            _, key, stats = self._next
            if key == digest(params.values()):
                self._next = next(self._earlier, None)
                return stats
            self._next = None  # Another processor rounds differently, and from here the fit takes its own way.
        began = time.perf_counter()
        stats = compute(params)
        worth = _SECONDS_FOR_A_RECORD + _SECONDS_FOR_A_BYTE * sum(array.nbytes for array in stats.values())
        if not self._next and self._checkpoint.recording and time.perf_counter() - began > worth:
            self._checkpoint.append(_encoded(self._passes, digest(params.values()), stats))
        return stats


@dataclass(frozen=True)
class _Journaled(Problem):
    journal: Journal = field(kw_only=True)

    def expect(self, params: Params) -> Stats:
        return self.journal.expect(super().expect, params)


def _encoded(number: int, key: str, stats: Stats) -> bytes:
    """Each array keeps the order of its axes in memory, on which the rounding of later sums depends."""
    orders = {name: sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])) for name, a in stats.items()}
    arrays = {name: array.transpose(orders[name]) for name, array in stats.items()}
    forms = {name: [array.dtype.str, array.shape, orders[name]] for name, array in arrays.items()}
    return b"".join([json.dumps([number, key, forms]).encode(), b"\n", *(a.tobytes() for a in arrays.values())])


def _decoded(record: bytes) -> tuple[int, str, Stats]:
    at = record.index(b"\n") + 1
    number, key, forms = json.loads(record[:at])
    stats = {}
    for name, (dtype, shape, order) in forms.items():
        array = np.frombuffer(record, dtype, int(np.prod(shape)), at)
        stats[name], at = array.reshape(shape).copy().transpose(np.argsort(order)), at + array.nbytes
    return number, key, stats
