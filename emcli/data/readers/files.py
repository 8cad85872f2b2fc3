"""Opening a data file or standard input, and telling its format."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, BytesIO, RawIOBase, TextIOWrapper
from pathlib import PurePath
from typing import Any, BinaryIO, cast

from emcli.data.batch import Source
from emcli.errors import InputError
from emcli.frozen import frozen
from emcli.monitor import Monitor

_EXTENSIONS = {
    "csv": ".csv .tsv .tab .psv",
    "parquet": ".parquet .pq",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "stata": ".dta",
    "spss": ".sav .zsav",
    "jsonl": ".jsonl .ndjson .json",
    "fasta": ".fasta .fa .fna .faa .fas .ffn",
    "mtx": ".mtx",
}
_SIGNATURES = {
    "parquet": (b"PAR1\x15",),
    "excel": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "stata": (b"<stata_dta>",),
    "spss": (b"$FL2", b"$FL3"),
    "jsonl": (b'{"', b'[{"'),
    "fasta": (b">",),
    "mtx": (b"%%MatrixMarket",),
}


@frozen
class RowGroups:
    """A path that stands for only some row groups of a Parquet file."""

    path: str
    groups: range

    def __fspath__(self) -> str:
        return self.path


@frozen
class File:
    name: str
    stream: "BufferedReader[Any]"  # decompressed
    format: str | None  # None: text of some kind
    stored: BinaryIO  # as it lies on disk, which is what progress is measured in
    size: int | None  # None for a pipe
    row_groups: range | None  # None: all of it
    cleanup: ExitStack

    @property
    def is_plain(self) -> bool:
        """Neither a pipe nor compressed."""
        return self.size is not None and self.stream is self.stored

    def seekable(self) -> BinaryIO:
        """The content for a reader that jumps about in it."""
        return self.stream if self.is_plain else BytesIO(self.stream.read())

    def decoded(self, encoding: str) -> TextIOWrapper:
        try:
            text = TextIOWrapper(self.stream, encoding, errors="surrogateescape")
        except LookupError:
            raise InputError(f"--encoding cannot be '{encoding}'. Give a name such as cp1252 or utf-16.") from None
        self.cleanup.callback(text.detach)  # Else it would close standard input when it is collected.
        return text

    def report(self, monitor: Monitor, bytes_read: int) -> None:
        monitor.progress(f"Reading {self.name}", self.stored.tell() if self.size else bytes_read, self.size)


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def opened(source: Source, format: str | None = None) -> Iterator[File]:
    """A path or "-", unpacked if it is gzip. What goes wrong in reading it becomes an InputError."""
    path = os.fspath(source)
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        stored = stack.enter_context(_open(path))
        try:
            stream = stored
            if stored.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(BufferedReader(gzip.GzipFile(fileobj=stored)))
            size = os.fstat(stored.fileno()).st_size if path != "-" and stored.seekable() else None
            groups = source.groups if isinstance(source, RowGroups) else None
            yield File(name, stream, format or _format(path, stream.peek(16)), stored, size or None, groups, stack)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{name} is a damaged or truncated gzip file. Download or compress it again.") from None


@contextmanager
def unreadable_as(kind: str, file: File, *errors: type[Exception]) -> Iterator[None]:
    """Turns a library's complaints about a binary file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{file.name} cannot be read as {kind} ({reason}). Save it again, or name its format with --format."
        ) from None


@contextmanager
def _open(path: str) -> Iterator["BufferedReader[Any]"]:
    if path == "-":
        if sys.stdin is None:
            raise InputError("Standard input is closed. Pipe the data in, or name a file.")
        reader = BufferedReader(cast(RawIOBase, sys.stdin.buffer))
        try:
            yield reader
        finally:
            reader.detach()  # Standard input is not ours to close.
        return
    try:
        stream = open(path, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with stream:
        yield stream


def format_by_name(path: str) -> str | None:
    extension = PurePath(path.lower().removesuffix(".gz")).suffix
    return next((format for format, extensions in _EXTENSIONS.items() if extension in extensions.split()), None)


def _format(path: str, start: bytes) -> str | None:
    named = format_by_name(path)
    found = next((format for format, signatures in _SIGNATURES.items() if start.startswith(signatures)), None)
    # People call any export .csv, but a header may well begin with >50K.
    return found if found and (not named or (named == "csv" and found != "fasta")) else named
