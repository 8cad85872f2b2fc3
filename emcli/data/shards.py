"""The one seam between what is computed and where the data lives: in memory, on disk or on a cluster."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from emcli.data.batch import Batch, Source
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")


class Shards(Protocol[T_co]):
    """Parts of the data, in order. Functions go to the shards, so both must be picklable.

    A function has no side effects, with one exception: `gather` may write into the arrays of a shard whose class says
    `stateful = True`.
    """

    def __len__(self) -> int: ...

    def map(self, function: Callable[[T_co], U]) -> "Shards[U]":
        """New shards, which stay where these live."""

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        """A small result from each shard, in order. Each of `arguments` has one more argument for every shard."""


@frozen
class Reader:
    """One source and the way to read it, which can travel to where its shards will live."""

    read: Callable[[Source, Options, Monitor, Collection[str]], Iterable[Batch]]
    source: Source
    options: Options
    verbatim: Collection[str] = ()

    def __call__(self, monitor: Monitor) -> Iterable[Batch]:
        return self.read(self.source, self.options, monitor, self.verbatim)
