"""The one seam between what is computed and where the data lives: in memory, on disk or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")


class Shards(Protocol[T_co]):
    """Parts of the data, in order. Functions go to the shards, so they must be picklable and free of side effects."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[[T_co], U]) -> "Shards[U]":
        """New shards, which stay where these live."""

    def gather(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Iterator[U]:
        """A small result from each shard, in order. Each of `arguments` has one more argument for every shard."""
