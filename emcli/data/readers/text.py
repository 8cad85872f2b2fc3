"""A text file as runs of whole lines."""

from collections.abc import Iterator

import numpy as np

from emcli.data.readers.files import File
from emcli.errors import InputError
from emcli.monitor import Monitor

HEAD_LINES = 1000  # by which the form of a file is judged
_HEAD_BYTES = 1 << 16
_MOST_HEAD_BYTES = 1 << 23


class Text:
    """Gives UTF-8 bytes whose lines end in a line feed, since that is what the fast parsers take."""

    def __init__(self, file: File, encoding: str | None, monitor: Monitor) -> None:
        self.name = file.name
        self.line = 1  # the number of the next line that `read` gives
        self._file, self._encoding, self._monitor = file, encoding or "UTF-8", monitor
        self._stream, self._bytes_read = file.decoded(self._encoding), 0
        self._ahead = bytearray()
        self._ahead += self._fetch(_HEAD_BYTES).removeprefix("\ufeff".encode())

    def head(self, lines: int = HEAD_LINES) -> list[str]:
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
        if not self._ahead:
            self._ahead += self._fetch(0)
        return not self._ahead

    def runs(self, size: int = 1 << 20) -> Iterator[tuple[int, bytes]]:
        """All the rest, each run with the number of its first line."""
        while not self.at_end():
            yield self.line, self.read(size)

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        for first, run in self.runs():
            yield from enumerate(lines_of(run), first)

    def _fetch(self, size: int) -> bytes:
        try:
            run = (self._stream.read(size) + self._stream.readline()).encode()
        except UnicodeError as error:
            # Bytes that are not text were kept as surrogates, which fail only here, where their line is known.
            place = self.name
            if isinstance(error, UnicodeEncodeError):
                place = self._place(error.object.count("\n", 0, error.start))
            raise InputError(
                f"{place}: this is not {self._encoding} text. Name its encoding, as in --encoding cp1252 or "
                "--encoding utf-16. Unpack a zip, bz2 or xz file first."
            ) from None
        if 0 in run:
            raise InputError(
                f"{self._place(count_lines(run[: run.index(0)]))} holds a NUL byte, which text does not. "
                "Remove it, or give --encoding utf-16-le or --format if the file is of another kind."
            )
        self._bytes_read += len(run)
        if size:
            self._file.report(self._monitor, self._bytes_read)
        run = run.removesuffix(b"\x1a")  # the end-of-file mark of DOS
        return run if run.endswith(b"\n") or not run else run + b"\n"

    def _place(self, lines_fetched: int) -> str:
        return f"{self.name}, line {self.line + count_lines(bytes(self._ahead)) + lines_fetched}"


def count_lines(run: bytes) -> int:
    # Several times faster than bytes.count, and other threads run meanwhile.
    return int(np.count_nonzero(np.frombuffer(run, np.uint8) == ord("\n")))


def lines_of(run: bytes) -> list[str]:
    # Not splitlines, which also breaks at form feeds and would shift the line numbers.
    return run.decode().split("\n")[:-1]
