"""Shards that stay on the workers that read them. Each map or gather is one task for each worker.

The client remembers the steps that made the shards, and those that changed them. When a worker is lost, others read
its parts and repeat those steps, so the result is the same to the last bit.
"""

import pickle
import threading
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from operator import methodcaller
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from emcli.data.batch import Array, Batch
from emcli.data.shards import Reader, Shards
from emcli.data.store import Kept, Store
from emcli.engine.cluster.crew import Crew, Member
from emcli.engine.cluster.holding import Failure, Holding, for_each, take_step
from emcli.engine.cluster.parts import Part, divided, portable, separable_groups, sharers, stamp_of
from emcli.errors import EmcliError, InputError, counted
from emcli.monitor import Monitor
from emcli.runtime.threads import Threads

T = TypeVar("T")
U = TypeVar("U")

_MOST_LOSSES = 5  # in a row, with no step finished between them
_RESULTS_SHARE = 8  # The results that the client holds at once take at most this fraction of its budget.


class _Lost(Exception):
    """A worker gave no answer."""


@dataclass(eq=False)
class Placement:
    part: Part
    home: Member | None = None
    done: int = -1  # the last step that its home has taken


@dataclass(eq=False)
class Step:
    number: int
    placements: list[Placement]
    method: str  # of a holding
    common: Kept[Array]  # its pickled arguments for all parts; a long journal of them goes to disk like any data
    own: Sequence[Any]  # an argument for each part
    replies: dict[int, Any] | None = field(default_factory=dict)  # None once they have been handed on


@dataclass(eq=False)
class Remote(Shards[T]):
    """The workers keep what a step made for as long as this lives."""

    cluster: "Cluster"
    history: tuple[list[Step], ...]  # for each ancestor and then itself: the step that made it, and those since
    order: list[int] = field(default_factory=list)  # each shard's part
    stateful: bool = False

    @property
    def step(self) -> Step:
        return self.history[-1][0]

    def __len__(self) -> int:
        return len(self.order)

    def map(self, function: Callable[[T], U]) -> Shards[U]:
        derived, replies = self._derive("map", [None] * len(self.step.placements), function)
        outcomes = {number: iter(reply) for number, reply in replies.items()}
        derived.stateful = True in [Failure.raised(next(outcomes[number])) for number in self.order]
        return derived

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        own: list[list[Any]] = [[] for _ in self.step.placements]
        for number, each in zip(self.order, zip(*arguments, strict=False), strict=False):
            own[number].append(each)
        room = self.cluster.store.budget // (_RESULTS_SHARE * len(own))
        results, replies = self._derive("gather", own, function, room)
        arrived, left = {number: deque(replies.pop(number)) for number in list(replies)}, Counter(self.order)
        for number in self.order:
            if not arrived[number]:
                arrived[number] += self.cluster.fetch(results.step, number, left[number], room)
            left[number] -= 1
            yield Failure.raised(pickle.loads(arrived[number].popleft()))

    def _derive(self, method: str, own: Sequence[Any], *common: Any) -> tuple["Remote[Any]", dict[int, Any]]:
        with self.cluster.lock:
            step = self.cluster.new_step(self.step.placements, method, own, self.step.number, *common)
            derived = Remote[Any](self.cluster, (*self.history, [step]), self.order)
            if self.stateful and method == "gather":
                self.history[-1].append(step)
            return derived, self.cluster.perform(derived)


class Cluster:
    def __init__(self, crew: Crew, store: Store, threads: Threads) -> None:
        self.store, self.threads, self.lock = store, threads, threading.RLock()
        self._crew, self._monitor = crew, Monitor()
        self._numbers, self._living = count(), WeakSet[Remote[Any]]()

    def load(self, readers: Sequence[Reader], monitor: Monitor) -> Shards[Batch]:
        with self.lock:
            self._monitor = monitor
            sources = self._surely(partial(self._divide, [portable(reader) for reader in readers]))
            placements = [Placement(part) for parts in sources for part in parts]
            self._place(placements, placements)
            monitor.progress(f"Reading on {counted(len({each.home for each in placements}), 'worker')}", 0, None)
            step = self.new_step(placements, "read", [each.part for each in placements])
            batches = Remote[Batch](self, ([step],))
            recordings = self.perform(batches)
        numbers = iter(range(len(placements)))
        for parts in sources:
            batches.order += _in_order({next(numbers): part for part in parts}, recordings, monitor)
        return batches

    def new_step(self, placements: list[Placement], method: str, own: Sequence[Any], *common: Any) -> Step:
        packed = self.store.keep(np.frombuffer(pickle.dumps(common, 5), np.uint8))
        return Step(next(self._numbers), placements, method, packed, own)

    def perform(self, shards: Remote[Any]) -> dict[int, Any]:
        """Take the step that makes these shards, and give each part's reply."""
        self._living.add(shards)
        self._surely(lambda: self._take(shards.step, self._in_use()))
        replies, shards.step.replies = shards.step.replies, None
        assert replies is not None
        return replies

    def fetch(self, step: Step, number: int, left: int, room: int) -> list[bytes]:
        call = methodcaller("fetch", step.number, number, left, room)
        with self.lock:
            return self._surely(lambda: self._ask([step.placements[number].home], call)[0])

    def _in_use(self) -> set[int]:
        return {shards.step.number for shards in self._living}

    def _ask(self, members: Sequence[Any], call: Callable[[Holding], T]) -> list[T]:
        if len(answers := self._crew.ask(dict.fromkeys(members, call))) < len(members):
            raise _Lost
        return list(answers.values())

    def _take(self, step: Step, retained: Collection[int]) -> None:
        """For the parts that have not taken it yet."""
        waiting: dict[Any, dict[int, Any]] = {}
        for number, placement in enumerate(step.placements):
            if placement.done < step.number:
                waiting.setdefault(placement.home, {})[number] = step.own[number]
        if not waiting:
            return
        call = partial(take_step, retained, step.method, step.number, step.common.get())
        answers = self._crew.ask({member: partial(call, parts) for member, parts in waiting.items()})
        for replies in answers.values():
            for number, reply in replies.items():
                step.placements[number].done = step.number
                if step.replies is not None:
                    step.replies[number] = reply
                elif step.method == "read":
                    Failure.raised(reply.count)
        if len(answers) < len(waiting):
            raise _Lost

    def _surely(self, action: Callable[[], T]) -> T:
        for losses in range(_MOST_LOSSES):
            with suppress(_Lost):
                if losses:
                    self._recover()
                return action()
        raise EmcliError(
            f"Workers were lost {_MOST_LOSSES} times in a row, perhaps for lack of memory. "
            "See their logs, and try a smaller --memory."
        )

    def _recover(self) -> None:
        self._crew.enlist()
        logs = [log for shards in self._living for log in shards.history]
        steps = sorted({step for log in logs for step in log}, key=lambda step: step.number)
        placements = [each for step in steps if step.method == "read" for each in step.placements]
        if orphans := [each for each in placements if each.home not in self._crew.members]:
            for address in sorted({each.home.address for each in orphans if each.home}):
                self._monitor.note(f"The worker at {address} was lost. Others take over, and the result is the same.")
            self._place(orphans, placements)
        for step in steps:
            self._take(step, {log[0].number for log in logs})

    def _place(self, homeless: list[Placement], everything: list[Placement]) -> None:
        """The heaviest first, each where there is least to do for a thread."""
        loads = dict.fromkeys(self._crew.members, 0.0)
        for each in everything:
            if each.home in loads:
                loads[each.home] += each.part.weight
        for each in sorted(homeless, key=lambda each: -each.part.weight):
            home = min(loads, key=lambda member: (loads[member] + each.part.weight) / member.threads)
            each.home, each.done = home, -1
            loads[home] += each.part.weight

    def _divide(self, readers: list[Reader]) -> list[list[Part]]:
        members = self._crew.members
        stamps, *others = self._ask(members, partial(for_each, stamp_of, readers))
        for member, theirs in zip(members[1:], others, strict=True):
            for reader, stamp, their_stamp in zip(readers, stamps, theirs, strict=True):
                if stamp != their_stamp:
                    raise InputError(
                        f"The workers at {members[0].address} and {member.address} see different files as "
                        f"{reader.source}. Put the data on a file system that they share."
                    )
        shares = sharers(stamps, len(members))
        large = [reader for reader, workers in zip(readers, shares, strict=True) if workers > 1]
        groups = iter(self._ask(members[:1], partial(for_each, separable_groups, large))[0] if large else ())
        return [
            divided(reader, stamp, workers, next(groups) if workers > 1 else ())
            for reader, stamp, workers in zip(readers, stamps, shares, strict=True)
        ]


def _in_order(parts: dict[int, Part], recordings: dict[int, Any], monitor: Monitor) -> list[int]:
    """The part of each batch of one source. What its readers said is repeated once, and a failure is raised."""
    for method, text in dict.fromkeys(remark for number in parts for remark in recordings[number].remarks):
        getattr(monitor, method)(text)
    order = [(index, number) for number in parts for index in range(Failure.raised(recordings[number].count))]
    interleaved = any(part.stride > 1 for part in parts.values())
    return [number for _, number in (sorted(order) if interleaved else order)]
