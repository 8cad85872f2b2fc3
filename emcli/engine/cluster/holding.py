"""What a worker keeps for one run, and what it does with it. Everything here runs on the workers."""

import pickle
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from distributed import get_worker

from emcli.data.batch import Array
from emcli.data.store import Kept, Store
from emcli.engine.cluster.parts import Part
from emcli.errors import EmcliError
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.runtime.blas import serial_blas
from emcli.runtime.machine import MEMORY_SHARE
from emcli.runtime.threads import Threads

_HOLDINGS: dict[str, "Holding"] = {}


@frozen
class Failure:
    """An exception as a value, so that the client can raise the one that a single machine would have met first."""

    error: Exception

    @staticmethod
    def caught(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            if not isinstance(error, EmcliError):
                error.add_note(f"On a worker:\n{traceback.format_exc()}")
            return Failure(error.with_traceback(None))

    @staticmethod
    def raised(outcome: Any) -> Any:
        if isinstance(outcome, Failure):
            raise outcome.error
        return outcome


@dataclass
class Recording(Monitor):
    """What a reader had to say, for the client to repeat, and how many shards it gave."""

    remarks: list[tuple[str, str]] = field(default_factory=list)  # the method of a monitor, and the text
    count: int | Failure = 0

    def warn(self, text: str) -> None:
        self.remarks.append(("warn", text))

    def note(self, text: str) -> None:
        self.remarks.append(("note", text))


@dataclass
class Holding:
    store: Store
    threads: Threads
    kept: dict[tuple[int, int], list[Kept[Any]]] = field(default_factory=dict)  # by step and part

    def retain(self, steps: Collection[int]) -> None:
        self.kept = {key: items for key, items in self.kept.items() if key[0] in steps}

    def read(self, step: int, parts: Mapping[int, Part]) -> dict[int, Recording]:
        # Many parts are read side by side, and few are each parsed on several threads.
        threads = -(-self.threads.count // len(parts))

        def keep(number: int, recording: Recording) -> int:
            batches = parts[number].batches(recording, threads, self.store.budget)
            self.kept[step, number] = [self.store.keep(batch) for batch in batches]
            return len(self.kept[step, number])

        def record(number: int) -> Recording:
            recording = Recording()
            recording.count = Failure.caught(keep, number, recording)
            return recording

        return dict(zip(parts, self.threads.map(record, parts), strict=True))

    def map(self, step: int, parts: Collection[int], source: int, function: Callable[..., Any]) -> dict[int, list[Any]]:
        """For each new shard, whether it is stateful, or else a failure."""

        def derive(shard: Any) -> tuple[Kept[Any], bool]:
            derived = function(shard)
            return self.store.keep(derived), getattr(derived, "stateful", False)

        replies: dict[int, list[Any]] = {number: [] for number in parts}
        self.kept |= {(step, number): [] for number in parts}
        for number, outcome in self._apply(dict.fromkeys(parts), source, derive):
            if not isinstance(outcome, Failure):
                kept, outcome = outcome
                self.kept[step, number].append(kept)
            replies[number].append(outcome)
        return replies

    def gather(
        self, step: int, parts: Mapping[int, Any], source: int, function: Callable[..., Any], room: int
    ) -> dict[int, list[bytes]]:
        """The pickled results of each part's first shards, up to `room` bytes. The others wait here for `fetch`."""
        replies: dict[int, list[bytes]] = {number: [] for number in parts}
        sizes = dict.fromkeys(parts, 0)
        for number, outcome in self._apply(parts, source, function):
            result = pickle.dumps(outcome, 5)
            sizes[number] += len(result)
            if sizes[number] <= room:
                replies[number].append(result)
            else:
                self.kept.setdefault((step, number), []).append(self.store.keep(outcome))
        return replies

    def fetch(self, step: int, number: int, left: int, room: int) -> list[bytes]:
        """The next of a part's last `left` results: at least one."""
        results: list[bytes] = []
        for kept in self.kept[step, number][-left:]:
            results.append(kept.apply(pickle.dumps, 5))
            if (room := room - len(results[-1])) <= 0:
                break
        return results

    def _apply(
        self, parts: Mapping[int, Sequence[tuple[Any, ...]] | None], source: int, function: Callable[..., Any]
    ) -> Iterable[tuple[int, Any]]:
        """`parts` has the further arguments for each shard, if there are any."""
        calls = [
            (number, kept, arguments[index] if arguments else ())
            for number, arguments in parts.items()
            for index, kept in enumerate(self.kept[source, number])
        ]
        return self.threads.map(lambda call: (call[0], Failure.caught(call[1].apply, function, *call[2])), calls)


def open_holding(memory: int | None) -> str:
    """A task. The holding lasts until Dask forgets that task."""
    worker, name = get_worker(), uuid.uuid4().hex
    lease = worker.get_current_task()
    budget = memory or int(MEMORY_SHARE * (worker.memory_manager.memory_limit or 0))
    holding = _HOLDINGS[name] = Holding(Store(budget, worker.local_directory), Threads(worker.state.nthreads))

    def expire() -> None:
        with closing(holding.store), closing(holding.threads):
            while lease in worker.state.tasks:
                time.sleep(0.5)
            del _HOLDINGS[name]

    serial_blas()  # For good: undoing it could change the sums of another run on this worker.
    threading.Thread(target=expire, daemon=True).start()
    return name


def serve(name: str, call: bytes) -> bytes | None:
    """A task. Dask sees only bytes, so it neither looks into them nor moves shards about. None: the holding is gone."""
    if (holding := _HOLDINGS.get(name)) is None:
        return None
    return pickle.dumps(Failure.caught(lambda: pickle.loads(call)(holding)), 5)


def take_step(
    retained: Collection[int], method: str, step: int, common: Array, parts: Mapping[int, Any], holding: Holding
) -> dict[int, Any]:
    holding.retain(retained)
    return getattr(holding, method)(step, parts, *pickle.loads(common.data))


def for_each(function: Callable[[Any], Any], items: Iterable[Any], _: Holding) -> list[Any]:
    return [function(item) for item in items]
