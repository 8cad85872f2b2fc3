"""Standard error and standard output. Users' text stays text on both."""

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import BinaryIO

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelled out, so that a file cannot steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(line: str) -> None:
    with contextlib.suppress(OSError):  # Nobody is listening, which is no reason to lose the result.
        print(printable(line), file=sys.stderr, flush=True)


@contextlib.contextmanager
def destination(path: str | None) -> Iterator[BinaryIO]:
    """A file that is written whole or not at all, or standard output."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        from emcli.data.output import whole_file

        with whole_file(path) as file:
            yield file
