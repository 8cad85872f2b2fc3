"""Standard error and standard output. Users' text stays text on both."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from emcli.data.whole_file import whole_file
from emcli.errors import InputError
from emcli.runtime.paths import refuse_overwriting

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelled out, so that a file cannot steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(line: str) -> None:
    if sys.stderr is None:  # It was closed, and print would write into the result instead.
        return
    with contextlib.suppress(OSError):  # Nobody is listening, which is no reason to lose the result.
        print(printable(line), file=sys.stderr, flush=True)


@contextlib.contextmanager
def destination(path: str | None, inputs: Iterable[object] = ()) -> Iterator[BinaryIO]:
    """Standard output, or a file that is written whole or not at all, and gzipped if its name says so.

    It must not be one of the `inputs`.
    """
    if path is None or path == "-":
        if sys.stdout is None:
            raise InputError("Standard output is closed. Name a file with -o.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    refuse_overwriting(path, inputs)
    with whole_file(path) as file:
        yield file


class _Probed(Exception):
    pass


def require_writable(path: str | None) -> None:
    """Try the destination and leave no trace, so that a long fit neither ends in vain nor holds a draft open."""
    if path and Path(path).is_fifo():  # Its reader would take the trial for the end.
        return
    with contextlib.suppress(_Probed), destination(path):
        raise _Probed
