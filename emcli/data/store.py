"""Keeping shards in memory while they fit the budget, and from then on in files that are mapped one at a time."""

import contextlib
import mmap
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from emcli.errors import EmcliError
from emcli.runtime.machine import default_memory
from emcli.runtime.paths import SCRATCH

T = TypeVar("T")
U = TypeVar("U")

_SHARE = 0.75  # of the budget; the rest is for samples and working arrays
_SMALL = 64 << 20  # bytes that any machine has, so that a small fit need not ask
_ALIGNMENT = 64  # a cache line
_OBJECT_BYTES = 6  # that Python's strings and lists take for each byte of their pickle


class _Claim:
    """Memory that counts against the budget for as long as a shard holds this. All stores of a process share one
    account, and an array that several shards share counts once."""

    total = 0
    _by_owner: ClassVar["weakref.WeakValueDictionary[int, _Claim]"] = weakref.WeakValueDictionary()
    _lock = threading.RLock()

    def __init__(self, owner: object, size: int) -> None:
        self._owner, self._size = owner, size  # While the owner lives, no other object has its id.
        with self._lock:
            _Claim.total += size
            self._by_owner[id(owner)] = self

    def __del__(self) -> None:
        with self._lock:
            type(self).total -= self._size

    @classmethod
    def on(cls, owner: object, size: int) -> "_Claim":
        return cls._by_owner.get(id(owner)) or cls(owner, size)


def _pickled(value: object) -> list[memoryview]:
    """The pickle, and then the memory of each array, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, 5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


class Kept(Generic[T]):
    """One shard. Dropping it frees its memory or its file."""

    def __init__(self, value: T, lock: "threading.RLock") -> None:
        head, *arrays = _pickled(value)
        self._value, self._lock, self._users = value, lock, 0
        self._claims = [_Claim(None, _OBJECT_BYTES * len(head)), *(_Claim.on(each.obj, len(each)) for each in arrays)]
        self._path: Path | None = None

    def apply(self, function: Callable[..., U], *arguments: Any) -> U:
        """What the function writes into the shard's arrays stays there, on disk too."""
        with self._lock:
            self._users += 1
        try:
            return function(self._mapped(self._path) if self._path else self._value, *arguments)
        finally:
            with self._lock:
                self._users -= 1

    def get(self) -> T:
        return self.apply(lambda value: value)

    def spill(self, new_file: Callable[[], tuple[int, str]]) -> None:
        """Move to a file, unless it is in use: a change that is under way would be lost."""
        if self._path or self._users:
            return
        parts = _pickled(self._value)
        starts = accumulate((len(part) + -len(part) % _ALIGNMENT for part in parts), initial=0)
        self._spans = [(start, start + len(part)) for part, (start, _) in zip(parts, pairwise(starts), strict=True)]
        descriptor, name = new_file()
        weakref.finalize(self, _remove, os.unlink, name, os.getpid())
        with os.fdopen(descriptor, "wb") as file:
            for part in parts:
                file.writelines([part, bytes(-len(part) % _ALIGNMENT)])
        self._path = Path(name)
        del self._value, self._claims

    def _mapped(self, path: Path) -> T:
        """The mapping ends with its last array, so the pages count against this process only while they are used.
        The file is one that this run wrote, in a folder that no other user can enter."""
        with path.open("r+b") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0))
        head, *arrays = (content[start:end] for start, end in self._spans)
        return pickle.loads(head, buffers=arrays)


def _remove(remove: Callable[[str], None], path: str, maker: int) -> None:
    if os.getpid() == maker:  # A forked process must leave its parent's files alone.
        with contextlib.suppress(OSError):
            remove(path)


class Store:
    """Once the shards exceed the budget they all move to disk. The system's file cache then uses whatever memory is
    free, and reading from there costs little more than holding them."""

    def __init__(
        self, budget: int | None, parent: str | None = None, announce: Callable[[str], None] | None = None
    ) -> None:
        self._budget, self._parent, self.announce = budget, parent, announce
        self._lock = threading.RLock()
        self._resident: weakref.WeakSet[Kept[Any]] = weakref.WeakSet()
        self._folder: str | None = None
        self._closed = False

    @property
    def budget(self) -> int:
        self._budget = self._budget or default_memory()
        return self._budget

    def keep(self, value: T) -> Kept[T]:
        kept = Kept(value, self._lock)
        with self._writing():
            with self._lock:
                if not self._folder and (self._budget or _Claim.total > _SMALL) and _Claim.total > _SHARE * self.budget:
                    self._overflow()
                if not self._folder:
                    self._resident.add(kept)
                    return kept
            kept.spill(self._new_file)
        return kept

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)

    def _overflow(self) -> None:
        self._require_open()
        self._folder = tempfile.mkdtemp(prefix=SCRATCH, dir=self._parent)
        weakref.finalize(self, _remove, shutil.rmtree, self._folder, os.getpid())  # for a generator left unfinished
        if self.announce:
            self.announce(f"The data needs more than --memory allows, so it is kept on disk in {self._folder}.")
        for kept in list(self._resident):
            kept.spill(self._new_file)

    def _new_file(self) -> tuple[int, str]:
        with self._lock:
            self._require_open()
            return tempfile.mkstemp(dir=self._folder)

    def _require_open(self) -> None:
        """After an interrupt, a thread may still be at work, and must leave nothing behind."""
        if self._closed:
            raise EmcliError("The run has ended.")

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EmcliError(
                f"Cannot keep the data in {self._parent or tempfile.gettempdir()}: {error.strerror}. "
                "Make room there, set TMPDIR to another folder, or raise --memory."
            ) from None
