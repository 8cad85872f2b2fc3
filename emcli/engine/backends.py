"""Where the shards live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

from threadpoolctl import threadpool_limits

from emcli.data.batch import Batch
from emcli.data.shards import Shards
from emcli.machine import usable_cores
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.threads import Threads

T = TypeVar("T")
U = TypeVar("U")
Reader: TypeAlias = Callable[[Monitor], Iterable[Batch]]


class Backend(Protocol):
    @property
    def threads(self) -> Threads:
        """For work in this process."""

    def load(self, readers: Sequence[Reader], monitor: Monitor) -> Shards[Batch]:
        """Each batch of each reader as a shard."""


@dataclass(frozen=True)
class InMemory(Shards[T]):
    items: Sequence[T]
    threads: Threads

    def __len__(self) -> int:
        return len(self.items)

    def map(self, function: Callable[[T], U]) -> Shards[U]:
        return InMemory(list(self.gather(function)), self.threads)

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        return self.threads.map(function, self.items, *arguments)


@dataclass(frozen=True)
class Local:
    threads: Threads

    def load(self, readers: Sequence[Reader], monitor: Monitor) -> Shards[Batch]:
        return InMemory([batch for read in readers for batch in read(monitor)], self.threads)


@contextmanager
def open_backend(options: Options) -> Iterator[Backend]:
    threads = Threads(options.threads or usable_cores())
    # BLAS's own threads would fight ours, and make sums depend on their number.
    with threadpool_limits(1, user_api="blas"):
        try:
            yield Local(threads)
        finally:
            threads.close()
