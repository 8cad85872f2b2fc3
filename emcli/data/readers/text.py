"""A text file as runs of whole lines."""

import codecs
from collections.abc import Iterator
from io import TextIOWrapper

import numpy as np

from emcli.data.readers.files import File
from emcli.errors import InputError
from emcli.monitor import Monitor

_HEAD_BYTES = 1 << 16
_MOST_HEAD_BYTES = 1 << 23


class Text:
    """Gives UTF-8 bytes whose lines end in a line feed, since that is what the fast parsers take."""

    def __init__(self, file: File, encoding: str | None, monitor: Monitor) -> None:
        self.name = file.name
        self.line = 1  # the number of the next line that `read` gives
        self._file, self._encoding, self._monitor = file, encoding, monitor
        self._bytes_read = 0
        try:
            self._decoder = TextIOWrapper(file.stream, encoding) if encoding else None
        except LookupError:
            raise InputError(f"--encoding cannot be '{encoding}'. Give a name such as cp1252 or utf-16.") from None
        self._ahead = bytearray()
        self._ahead += self._fetch(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)

    def head(self, lines: int) -> list[str]:
        """The next lines, or fewer if they are very long, without using them up."""
        while self._ahead.count(b"\n") < lines and len(self._ahead) < _MOST_HEAD_BYTES:
            if not (more := self._fetch(len(self._ahead))):
                break
            self._ahead += more
        return [line.decode() for line in self._ahead.split(b"\n", lines)[:-1]]

    def read(self, size: int = 0) -> bytes:
        """`size` bytes and the rest of the line that they end in; nothing at the end of the file."""
        if size < len(self._ahead):
            end = self._ahead.index(b"\n", size) + 1
            run = bytes(self._ahead[:end])
            del self._ahead[:end]
        else:
            run = bytes(self._ahead) + self._fetch(size - len(self._ahead))
            self._ahead.clear()
        self.line += count_lines(run)
        return run

    def at_end(self) -> bool:
        if self._ahead or self._file.stream.peek(1):
            return False
        self._ahead += self._fetch(0)  # A decoder may hold more.
        return not self._ahead

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        while not self.at_end():
            first = self.line
            yield from enumerate(lines_of(self.read(1 << 20)), first)

    def _fetch(self, size: int) -> bytes:
        try:
            run = self._whole_lines(size)
        except UnicodeError:
            raise self._not_text(self.name) from None
        if size:
            self._bytes_read += len(run)
            self._file.report(self._monitor, self._bytes_read)
        if b"\r" in run:
            run = run.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._check(run)
        return run if run.endswith(b"\n") or not run else run + b"\n"

    def _whole_lines(self, size: int) -> bytes:
        if self._decoder:
            return (self._decoder.read(size) + self._decoder.readline()).encode()
        stream = self._file.stream
        if not self._file.is_plain:
            return stream.read(size) + stream.readline()
        start = stream.tell()  # Looking for the end of the line first saves a copy, which is a tenth of all the work.
        stream.seek(start + size)
        size += len(stream.readline())
        stream.seek(start)
        return stream.read(size)

    def _check(self, run: bytes) -> None:
        try:
            if not run.isascii():
                run.decode()
        except UnicodeDecodeError as error:
            raise self._not_text(self._place(run, error.start)) from None
        if b"\0" in run:
            raise InputError(
                f"{self._place(run, run.index(0))} holds a NUL byte, which text does not. "
                "Remove it, or give --encoding utf-16-le or --format if the file is of another kind."
            )

    def _place(self, run: bytes, position: int) -> str:
        line = self.line + self._ahead.count(b"\n") + run.count(b"\n", 0, position)
        return f"{self.name}, line {line}"

    def _not_text(self, place: str) -> InputError:
        return InputError(
            f"{place}: this is not {self._encoding or 'UTF-8'} text. "
            "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
        )


def count_lines(run: bytes) -> int:
    # Several times faster than bytes.count, and other threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(run, np.uint8) == ord("\n")))


def lines_of(run: bytes) -> list[str]:
    # Not splitlines, which also breaks at form feeds and would shift the line numbers.
    return run.decode().split("\n")[:-1]
