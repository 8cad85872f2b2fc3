"""Dividing the sources among workers, so that together they read the very batches that one machine would."""

import stat
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from emcli.data.batch import Batch
from emcli.data.readers.files import RowGroups, is_path, opened
from emcli.data.shards import Reader
from emcli.errors import EmcliError, InputError
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import DECLARATIONS

_PIECES = 4  # of a worker's row groups, so that several others can take over from it
_STAMPED_BYTES = 1 << 16


class Stamp(NamedTuple):
    """Enough to tell that two workers, or one at two times, see different files under one name."""

    size: int
    checksum: int


@frozen
class Part:
    """Of what a reader yields, every `stride`th batch from `offset` on."""

    reader: Reader
    stamp: Stamp
    weight: float  # its rough share of the work
    offset: int = 0
    stride: int = 1

    def batches(self, monitor: Monitor, threads: int, memory: int) -> Iterator[Batch]:
        if stamp_of(self.reader) != self.stamp:
            raise EmcliError(f"{Path(self.reader.source)} changed during the fit. Run again when it is complete.")
        reader = replace(self.reader, options=replace(self.reader.options, threads=threads, memory=memory))
        return islice(reader(monitor), self.offset, None, self.stride)


def portable(reader: Reader) -> Reader:
    """With absolute paths, because the workers were started in other folders."""
    if is_path(reader.source) and str(reader.source) == "-":
        raise InputError("Workers cannot read standard input. Save the data where they see it, or drop --cluster.")
    files: dict[str, Any] = {
        key: str(Path(value).absolute())
        for key, declaration in DECLARATIONS.items()
        if "FILE" in (declaration.metavar or "")
        and isinstance(value := getattr(reader.options, key), str)
        and Path(value).is_file()
    }
    source = str(Path(reader.source).absolute()) if is_path(reader.source) else reader.source
    return replace(reader, source=source, options=replace(reader.options, **files))


def stamp_of(reader: Reader) -> Stamp:
    if not is_path(reader.source):
        return Stamp(1, 0)
    path = Path(reader.source)
    try:
        if stat.S_ISDIR((status := path.stat()).st_mode):
            return Stamp(len(list(path.iterdir())), 0)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        with path.open("rb") as file:
            return Stamp(status.st_size, zlib.crc32(file.read(_STAMPED_BYTES)))
    except OSError as error:
        raise InputError(
            f"A worker cannot read {path}: {error.strerror}. "
            "Check the path, and put the data where every worker sees it under that name."
        ) from None


def separable_groups(reader: Reader) -> list[int]:
    """The rows in each row group, if this is a Parquet file whose groups can be read apart; else none.

    They cannot where the reader joins rows into sequences, cases or documents, which a try on the last group shows.
    """
    if not is_path(reader.source):
        return []
    from emcli.data.readers.parquet import group_sizes

    with suppress(InputError):  # Reading it whole will say what is wrong.
        with opened(reader.source, reader.options.format) as file:
            sizes = group_sizes(file) if file.format == "parquet" and file.is_plain else []
        if len(sizes) > 1:
            for batch in _of_groups(reader, len(sizes) - 1, len(sizes))(Monitor()):
                lines = batch.origin.lines
                return sizes if batch.units is None and lines is not None and lines[0] > sum(sizes[:-1]) else []
    return []


def sharers(stamps: Sequence[Stamp], workers: int) -> list[int]:
    """Among how many workers to divide each source."""
    total = sum(stamp.size for stamp in stamps) or 1
    return [max(1, round(workers * stamp.size / total)) for stamp in stamps]


def divided(reader: Reader, stamp: Stamp, workers: int, groups: Sequence[int]) -> list[Part]:
    """Where row groups do not help, each worker parses all of the source and keeps its share of the batches."""
    if len(groups) < workers or workers == 1:
        return [Part(reader, stamp, stamp.size / workers, offset, workers) for offset in range(workers)]
    count = min(len(groups), _PIECES * workers)
    return [
        Part(_of_groups(reader, first, end), stamp, stamp.size * sum(groups[first:end]) / sum(groups))
        for first, end in pairwise(len(groups) * piece // count for piece in range(count + 1))
    ]


def _of_groups(reader: Reader, first: int, end: int) -> Reader:
    return replace(reader, source=RowGroups(reader.source, range(first, end)))
