"""An ordered map over forked processes, for many small fits: they hold the GIL, so threads would gain nothing."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from emcli.errors import EmcliError
from emcli.runtime.threads import Threads

T = TypeVar("T")


def map_forked(work: Callable[[Any], T], items: Sequence[Any], count: int) -> Generator[T, None, None]:
    """`work` on each item, `count` at a time. Results and exceptions come in order; closing it ends the workers.

    Workers inherit `work` and `items`, so only results are pickled. They do not inherit threads, so `work` must not
    use the caller's pool, or shards that do. Nor should it print.
    """
    count = min(count, len(items))
    if count > 1 and _may_fork():
        with _workers(work, items, count) as outboxes:
            yield from _in_order(outboxes, len(items))
    else:
        with closing(Threads(max(count, 1))) as threads:
            yield from threads.map(work, items)


def _may_fork() -> bool:
    """Not on macOS, whose own libraries crash in a forked child, nor in a threaded server or another pool's worker."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and in_main_thread and not multiprocessing.current_process().daemon


@contextmanager
def _workers(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[list[Connection]]:
    context, outboxes = multiprocessing.get_context("fork"), []
    with ExitStack() as stack:
        # The number of the next item circles through a pipe. A lock would need /dev/shm, which containers may lack.
        tickets = os.pipe()
        for end in tickets:
            stack.callback(os.close, end)
        os.write(tickets[1], bytes(8))
        # Workers are born deaf to interrupts. This process hears them, and ends its workers.
        heard = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            for _ in range(count):
                ours, theirs = context.Pipe(duplex=False)
                outboxes.append(stack.enter_context(ours))
                with theirs:
                    worker = context.Process(target=_serve, args=(work, items, tickets, theirs), daemon=True)
                    worker.start()
                    stack.callback(worker.join)
                    stack.callback(worker.kill)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, heard)
        yield outboxes


def _serve(work: Callable[[Any], Any], items: Sequence[Any], tickets: tuple[int, int], outbox: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    while True:
        index = int.from_bytes(os.read(tickets[0], 8))
        os.write(tickets[1], (index + 1).to_bytes(8))
        if index >= len(items):
            _die_with_parent()  # It stays until then, so that an outbox that closes always means a death.
        try:
            outbox.send((index, work(items[index]), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            outbox.send((index, None, error))


def _die_with_parent() -> None:
    """Even if the parent is killed, and can tell nobody."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _in_order(outboxes: list[Connection], total: int) -> Iterator[Any]:
    arrived: dict[int, tuple[Any, Exception | None]] = {}
    for due in range(total):
        while due not in arrived:
            for outbox in wait(outboxes):
                assert isinstance(outbox, Connection)
                try:
                    index, result, error = outbox.recv()
                except (EOFError, OSError):
                    raise EmcliError("A worker was killed, perhaps for lack of memory. Try fewer --threads.") from None
                arrived[index] = result, error
        result, error = arrived.pop(due)
        if error:
            raise error
        yield result
