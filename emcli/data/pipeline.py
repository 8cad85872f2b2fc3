"""Work on a stream of chunks on several threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from emcli.machine import usable_cores

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_MOST_THREADS = 12  # One thread feeds the others, so more would only hold more chunks in memory.


def map_ahead(work: Callable[[Chunk], Result], chunks: Iterable[Chunk], threads: int | None = None) -> Iterator[Result]:
    threads = min(threads or usable_cores(), _MOST_THREADS)
    chunks = iter(chunks)
    opening = list(islice(chunks, 2))
    several = len(opening) > 1
    chunks = chain(iter(opening), chunks)
    del opening
    if threads == 1 or not several:
        yield from map(work, chunks)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
