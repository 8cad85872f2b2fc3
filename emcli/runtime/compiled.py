"""Runs numba kernels without paying for numba at every start.

Importing numba and reading its cache takes longer than most whole fits. So a kernel's machine code is kept in the
user's cache folder, and later runs load it with llvmlite alone. A kernel is a module-level function that returns a
numba function (its arguments are compile-time constants). That function takes C-ordered arrays and numbers, returns
a float, and neither allocates nor raises. It runs without the GIL and without bounds checks. What it uses stays in its
file, lanes.py or tiles.py, because the cache is keyed by the text of those.
"""

import contextlib
import ctypes
import hashlib
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

# The fast-math flags that leave NaN and infinity alone, and no reference counts, which would need numba's runtime.
FLAGS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy", "_nrt": False}
JIT = FLAGS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python never calls a kernel directly.

Signature = tuple[tuple[np.dtype, int, bool], ...]
_kind = attrgetter("dtype", "ndim", "flags.c_contiguous")
_Entry = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.py_object)
_loading = threading.Lock()  # LLVM is not thread-safe
_LONGEST_WAIT = 20  # seconds
before_compiling: list[Callable[[], None]] = []  # each is called once, so that a user can be told of the delay
_SHARED = (__name__, "emcli.runtime.compiler", "emcli.runtime.lanes", "emcli.runtime.tiles")


@cache
def kernel(module: str, name: str, *constants: int | bool) -> Callable[..., float]:
    """The kernel `name` of `module`, compiled at its first call with each kind of arguments."""
    entries: dict[Signature, Any] = {}

    def call(*arguments: Any) -> float:
        arguments = tuple(map(np.asarray, arguments))
        if not (entry := entries.get(signature := tuple(map(_kind, arguments)))):
            with _loading:
                entry = entries[signature] = entries.get(signature) or _load(module, name, constants, signature)
        return entry(arguments)

    return call


def _load(module: str, name: str, constants: tuple[int, ...], signature: Signature) -> Any:
    import llvmlite
    import llvmlite.binding as llvm
    from platformdirs import user_cache_path

    identity = (name, constants, signature, sys.version, llvmlite.__version__, llvm.get_process_triple(), _features())
    digest = hashlib.sha256(b"".join(map(_source, (module, *_SHARED))) + repr(identity).encode()).hexdigest()
    path = user_cache_path("emcli") / f"{name}-{digest[:24]}"
    if not (code := _read(path)):
        with _turn(path):
            if not (code := _read(path)):
                _write(path, code := _compile(module, name, constants, signature))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry: Any = _Entry(engine.get_function_address("entry"))
    entry.engine = engine  # which owns the code
    return entry


def _compile(module: str, name: str, constants: tuple[int, ...], signature: Signature) -> bytes:
    while before_compiling:
        before_compiling.pop()()
    from emcli.runtime.compiler import machine_code

    return machine_code(getattr(import_module(module), name)(*constants), signature, _machine())


@contextlib.contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Of processes that start at once, one compiles and the others wait. That only saves time, so it may fail."""
    from filelock import FileLock

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_name("lock"), _LONGEST_WAIT))
        yield


def _machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), _features(), opt=3, jit=True)


@cache
def _features() -> str:
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_features().flatten()


@cache
def _source(module: str) -> bytes:
    spec = find_spec(module)
    assert spec and spec.origin
    return Path(spec.origin).read_bytes()


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is absent or damaged."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


def _write(path: Path, code: bytes) -> None:
    """Renamed into place, so that readers need no lock. Without a writable cache, each run compiles."""
    with contextlib.suppress(OSError):
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(path)
