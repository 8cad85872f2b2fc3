"""The passes of one fit, kept in a checkpoint and replayed from it.

A fit is deterministic, and nearly all its time goes into E-steps. So a fit goes on by running again from its start,
with the statistics of earlier E-steps read rather than computed. That restores the search, the accelerator and the
random numbers without any of them knowing. A pass that is not in the file is computed as usual.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import field, fields
from functools import cached_property
from typing import TypeAlias, TypeVar

from emcli.engine.problem import Problem
from emcli.fitting.checkpoint import Checkpoint, decoded, digest, encoded
from emcli.fitting.snapshots import Snapshots
from emcli.frozen import frozen
from emcli.params import Params, Stats

T = TypeVar("T")
Series: TypeAlias = Generator[T, None, None]

# A pass is kept only if it took far longer than keeping it will, which bounds both the cost and the file's growth.
_SECONDS_FOR_A_RECORD, _SECONDS_FOR_A_BYTE = 1e-3, 1e-7


class Journal:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._passes = checkpoint, 0
        self._earlier = map(decoded, checkpoint.records())
        self._next = next(self._earlier, None)

    def over(self, problem: Problem) -> Problem:
        return _Journaled(**{each.name: getattr(problem, each.name) for each in fields(problem)}, journal=self)

    @cached_property
    def snapshots(self) -> Snapshots:
        """What a stateful model keeps in place of its passes."""
        return Snapshots(self._checkpoint)

    def expect(self, compute: Callable[[Params], Stats], params: Params) -> Stats:
        self._passes += 1
        if self._next and self._next[0][0] == self._passes:
            (_, key), (stats,) = self._next
            if key == digest(params.values()):
                self._next = next(self._earlier, None)
                return stats
            self._next = None  # Another processor rounds differently, and from here the fit takes its own way.
        began = time.perf_counter()
        stats = compute(params)
        worth = _SECONDS_FOR_A_RECORD + _SECONDS_FOR_A_BYTE * sum(array.nbytes for array in stats.values())
        if not self._next and self._checkpoint.recording and time.perf_counter() - began > worth:
            self._checkpoint.append(encoded([self._passes, digest(params.values())], [stats]))
        return stats

    def series(self, name: str, compute: Callable[[range], Series[T]], count: int) -> Series[T]:
        """Results that JSON can hold, by their numbers: first those that were kept, and then the rest."""
        done = 0
        while self._next and self._next[0][:2] == [name, done]:
            result, self._next, done = self._next[0][2], next(self._earlier, None), done + 1
            yield result
        with closing(compute(range(done, count))) as fresh:
            for number, result in enumerate(fresh, done):
                if not self._next:
                    self._checkpoint.append(encoded([name, number, result], []))
                yield result


@frozen
class _Journaled(Problem):
    journal: Journal = field(kw_only=True)

    def expect(self, params: Params) -> Stats:
        return self.journal.expect(super().expect, params)
