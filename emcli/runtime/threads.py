"""A pool of threads that gives its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any, TypeVar

from emcli.options import Options
from emcli.runtime.machine import usable_cores

T = TypeVar("T")

_MOST_FED = 12  # One thread feeds the others, so more would only hold more chunks in memory.
_FREE_THREADS, _THREAD_BYTES = 3, 64_000_000  # Each works in about a quarter of that, beside the data.


def thread_count(options: Options) -> int:
    """Unless the user says otherwise, every core, or as many as a small --memory has room for."""
    room = _FREE_THREADS + options.memory // _THREAD_BYTES if options.memory else usable_cores()
    return options.threads or min(usable_cores(), room)


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        if count > 1:  # One thread needs neither a pool nor its imports.
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(count)

    def map(self, function: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
        """It works only a little ahead, so that results do not pile up and an interrupt has little to wait for."""
        return map(function, *arguments) if self.count == 1 else self._shared(function, zip(*arguments, strict=False))

    def _shared(self, function: Callable[..., T], calls: Iterator[tuple[Any, ...]]) -> Iterator[T]:
        opening = list(islice(calls, 2))
        alone, queue = len(opening) == 1, chain(iter(opening), calls)
        del opening
        if alone:
            yield from (function(*call) for call in queue)
            return
        pending: deque[Any] = deque()
        try:
            for call in queue:
                pending.append(self._pool.submit(function, *call))
                if len(pending) > self.count + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        if self.count > 1:
            self._pool.shutdown(wait=False, cancel_futures=True)


def map_ahead(work: Callable[[Any], T], chunks: Iterable[Any], threads: int | None = None) -> Iterator[T]:
    """Work on one stream of chunks, with threads of its own."""
    with closing(Threads(min(threads or usable_cores(), _MOST_FED))) as pool:
        yield from pool.map(work, chunks)
