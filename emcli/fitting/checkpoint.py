"""A file of finished work, from which a fit that was stopped goes on.

It is a first line that says whose it is, and then records, each behind its length and checksum. Records are either
appended or all replaced at once, so a stop at any moment can tear no more than the last.
"""

import errno
import hashlib
import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from emcli import __version__
from emcli.data.batch import Array, Batch, Labels
from emcli.data.rows import Rows
from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options

MOST_BYTES = 2_000_000_000

_MAGIC = b"emcli checkpoint "
_FRAME = struct.Struct("<QI")  # a record's length and checksum


class Checkpoint:
    def __init__(self, path: str, file: BinaryIO, monitor: Monitor) -> None:
        self._path, self._file, self._monitor = path, file, monitor
        self._first = self._end = file.tell()  # `_end` is that of the records that were taken or written
        self.recording = True

    def records(self) -> Iterator[bytes]:
        """Those of an earlier run, as far as they are whole. Each counts as taken once the next is asked for."""
        size, self._end = os.fstat(self._file.fileno()).st_size, self._file.seek(self._first)
        while len(frame := self._file.read(_FRAME.size)) == _FRAME.size:
            length, checksum = _FRAME.unpack(frame)
            if not 0 < length <= size or zlib.crc32(record := self._file.read(length)) != checksum:
                return
            yield record
            self._end += _FRAME.size + length

    def append(self, record: bytes) -> None:
        """After the last record that was taken. A checkpoint that is full is no reason to lose the fit."""
        if not self.recording:
            return
        content = _frame(record) + record
        try:
            if self._end + len(content) > MOST_BYTES:
                raise OSError(errno.EFBIG, f"it has reached its limit of {MOST_BYTES / 1e9:g} GB")
            self._file.seek(self._end)
            if self._file.write(content) < len(content):
                raise OSError(errno.ENOSPC, "there is no room")
            self._end += len(content)
            self._file.truncate()
        except OSError as error:
            self._give_up(error)

    def rewrite(self, records: Iterable[bytes]) -> None:
        """In place of all that it holds, which stays until these are whole. Nothing is read or appended afterwards."""
        if not self.recording:
            return
        draft = _draft(self._path)
        self._file.close()  # An open file would keep its room on the disk.
        try:
            draft.unlink(missing_ok=True)
            with Path(self._path).open("rb") as old, draft.open("xb") as new:
                shutil.copymode(self._path, draft)
                new.write(old.read(self._first))
                new.writelines(part for record in records for part in (_frame(record), record))
                new.flush()
                os.fsync(new.fileno())
            draft.replace(os.path.realpath(self._path))
        except OSError as error:
            self._give_up(error)
        finally:
            with suppress(OSError):
                draft.unlink()

    def _give_up(self, error: OSError) -> None:
        self.recording = False
        self._monitor.warn(f"The checkpoint {self._path} keeps no progress from here on: {error.strerror}.")


def _frame(record: bytes) -> bytes:
    return _FRAME.pack(len(record), zlib.crc32(record))


def _draft(path: str) -> Path:
    """Always the same name, so that what SIGKILL leaves of it is cleared away by the next run."""
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.emcli-draft")


def encoded(head: Any, groups: Sequence[dict[str, Array]]) -> bytes:
    """A record: a line of JSON, and then the arrays. Each keeps the order of its axes in memory, on which the
    rounding of later sums depends."""
    forms, parts = list[dict[str, Any]](), []
    for group in groups:
        forms.append({})
        for name, array in group.items():
            order = np.argsort(-np.abs(array.strides), kind="stable").tolist()
            parts.append(array.transpose(order).tobytes())
            forms[-1][name] = array.dtype.str, array.transpose(order).shape, order
    return b"".join([_described([head, forms]), b"\n", *parts])


def decoded(record: bytes) -> tuple[Any, list[dict[str, Array]]]:
    at = record.index(b"\n") + 1
    head, groups = json.loads(record[:at])
    for group in groups:
        for name, (dtype, shape, order) in group.items():
            array = np.frombuffer(record, dtype, int(np.prod(shape)), at)
            group[name], at = array.reshape(shape).copy().transpose(np.argsort(order)), at + array.nbytes
    return head, groups


@contextmanager
def open_checkpoint(options: Options, data: Callable[[], str], monitor: Monitor) -> Iterator[Checkpoint | None]:
    """`data` gives a digest of the data."""
    if not (path := options.checkpoint):
        yield None
        return
    owner = {"version of emcli": __version__, "options": digest([_described(options.spec())]), "data": data()}
    if os.path.lexists(path) and not Path(path).is_file():
        raise InputError(f"--checkpoint {path} is not a plain file. Choose another path.")
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    except OSError as error:
        raise InputError(f"Cannot write the checkpoint {path}: {error.strerror}. Choose another path.") from None
    with os.fdopen(descriptor, "r+b", buffering=0) as file:
        _claim(file, path, owner, monitor)
        bare = file.tell()
        try:
            yield Checkpoint(path, file, monitor)
        except InputError:
            file.close()
            if Path(path).stat().st_size == bare:  # It holds nothing, and would refuse the corrected command.
                discard_checkpoint(options)
            raise


def discard_checkpoint(options: Options) -> None:
    """Once the result is safe."""
    if options.checkpoint:
        for path in (_draft(options.checkpoint), Path(options.checkpoint)):
            path.unlink(missing_ok=True)


def _claim(file: BinaryIO, path: str, owner: dict[str, str], monitor: Monitor) -> None:
    ours, found = _MAGIC + _described(owner) + b"\n", file.readline(1000)
    if found == ours:
        monitor.note(f"Going on from the checkpoint {path}.")
    elif ours.startswith(found):  # New, or torn before its first line was whole.
        file.write(ours[len(found) :])
    elif not found.startswith(_MAGIC):
        raise InputError(f"{path} exists and is no checkpoint of emcli. Give --checkpoint another path.")
    else:
        differs = next((key for key, value in owner.items() if _described({key: value})[1:-1] not in found), "data")
        whose = "another version of emcli" if differs.startswith("version") else f"other {differs}"
        raise InputError(
            f"The checkpoint {path} belongs to a fit with {whose}. Repeat that fit, delete the file to start anew, "
            "or give --checkpoint another path."
        )


def _described(value: Any) -> bytes:
    return json.dumps(value).encode()


def digest(parts: Iterable[bytes | str | Array]) -> str:
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode())
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(part if isinstance(part, bytes) else _described(part))
    return total.hexdigest()[:32]


def shard_digest(shard: Batch | Rows) -> str:
    """Of what it holds, and not of where that came from."""
    parts: list[bytes | str | Array] = [] if shard.units is None else [shard.units.offsets]
    for name, cells in shard.columns.items():
        parts += [name, cells.codes, _described(list(cells.texts))] if isinstance(cells, Labels) else [name, cells]
    return digest(parts)
