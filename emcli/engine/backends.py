"""Where the shards live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from typing import Any, NamedTuple, Protocol, TypeVar

from emcli.data.batch import Batch
from emcli.data.shards import Reader, Shards
from emcli.data.store import Kept, Store
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.runtime.blas import serial_blas
from emcli.runtime.machine import keep_freed_memory
from emcli.runtime.threads import Threads, thread_count

T = TypeVar("T")
U = TypeVar("U")


class Backend(Protocol):
    @property
    def threads(self) -> Threads:
        """For work in this process."""

    def load(self, readers: Sequence[Reader], monitor: Monitor) -> Shards[Batch]:
        """Each batch of each reader as a shard."""


@frozen
class InMemory(Shards[T]):
    items: Sequence[T]
    threads: Threads

    def __len__(self) -> int:
        return len(self.items)

    def map(self, function: Callable[[T], U]) -> Shards[U]:
        return InMemory(list(self.gather(function)), self.threads)

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        return self.threads.map(function, self.items, *arguments)


@frozen
class Stored(Shards[T]):
    """In memory or on disk, as the store decides."""

    items: Sequence[Kept[T]]
    store: Store
    threads: Threads

    def __len__(self) -> int:
        return len(self.items)

    def map(self, function: Callable[[T], U]) -> Shards[U]:
        return Stored(list(self.gather(lambda shard: self.store.keep(function(shard)))), self.store, self.threads)

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        return self.threads.map(Kept.apply, self.items, repeat(function), *arguments)


class Local(NamedTuple):
    store: Store
    threads: Threads

    def load(self, readers: Sequence[Reader], monitor: Monitor) -> Shards[Batch]:
        self.store.announce = monitor.note
        return Stored([self.store.keep(batch) for read in readers for batch in read(monitor)], self.store, self.threads)


@contextmanager
def open_backend(options: Options) -> Iterator[Backend]:
    keep_freed_memory()
    with (
        serial_blas(),
        closing(Store(options.memory)) as store,
        closing(Threads(thread_count(options))) as threads,
    ):
        if options.cluster:
            from emcli.engine.cluster import open_cluster

            with open_cluster(options, store, threads) as cluster:
                yield cluster
        else:
            yield Local(store, threads)
