"""Runs numba kernels without paying for numba at every start.

Importing numba and reading its cache takes longer than most whole fits. So a kernel's machine code is kept in the
user's cache folder, and later runs load it with llvmlite alone. A kernel is a module-level function that returns a
numba function (its arguments are compile-time constants). That function takes C-ordered arrays and integers, returns
a float, and neither allocates nor raises. It runs without the GIL and without bounds checks. Its helpers stay in its
file or in lanes.py, because the cache is keyed by the text of those.
"""

import contextlib
import ctypes
import hashlib
import struct
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

# The fast-math flags that leave NaN and infinity alone, and no reference counts, which would need numba's runtime.
_FLAGS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy", "_nrt": False}
JIT = _FLAGS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python never calls a kernel directly.

_Signature = tuple[tuple[Any, int], ...]  # each argument's type and number of axes; an integer has -1
_Entry = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)
# In NumPy's C structure, the data's address follows the object header. Asking `.ctypes.data` takes four times as long.
_DATA, _word_at = object.__basicsize__, ctypes.c_int64.from_address
_loading = threading.Lock()  # LLVM is not thread-safe
_loaded: dict[tuple[Any, ...], tuple[Any, Any]] = {}


@cache
def kernel(module: str, name: str, *constants: int | bool) -> Callable[..., float]:
    """The kernel `name` of `module`, compiled at its first call with each kind of arguments."""

    def call(*arguments: Any) -> float:
        words: list[int] = []
        kinds = []
        for each in arguments:
            if isinstance(each, np.ndarray):
                assert each.flags.c_contiguous
                # numba's array: no owner, no parent, then size, item size, address, shape and strides.
                words += (0, 0, each.size, each.itemsize, _word_at(id(each) + _DATA).value, *each.shape, *each.strides)
                kinds.append((each.dtype, each.ndim))
            else:
                words.append(each)
                kinds.append((np.int64, -1))
        key = (module, name, constants, tuple(kinds))
        if key not in _loaded:
            with _loading:
                _loaded[key] = _loaded.get(key) or _load(*key)
        return _loaded[key][0](struct.pack(f"{len(words)}q", *words))

    return call


def _load(module: str, name: str, constants: tuple[int, ...], signature: _Signature) -> tuple[Any, Any]:
    import llvmlite
    import llvmlite.binding as llvm
    from platformdirs import user_cache_path

    identity = (name, constants, signature, llvmlite.__version__, llvm.get_process_triple(), _features())
    digest = hashlib.sha256(
        b"".join(map(_source, (module, __name__, "emcli.runtime.lanes"))) + repr(identity).encode()
    ).hexdigest()
    path = user_cache_path("emcli") / f"{name}-{digest[:24]}"
    if not (code := _read(path)):
        code = _compile(getattr(import_module(module), name)(*constants), signature)
        _write(path, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return _Entry(engine.get_function_address("entry")), engine  # the engine owns the code


def _compile(function: Any, signature: _Signature) -> bytes:
    import llvmlite.binding as llvm
    import numba

    scalars = [numba.from_dtype(np.dtype(kind)) for kind, _ in signature]
    types = [
        each if n < 0 else numba.types.Array(each, n, "C") for each, (_, n) in zip(scalars, signature, strict=True)
    ]
    pointer = numba.types.CPointer(numba.types.Tuple(types))
    entry = numba.cfunc(numba.float64(pointer), **_FLAGS)(lambda arguments: function(*arguments[0]))
    program = llvm.parse_assembly(entry.inspect_llvm())
    for each in program.functions:
        if not each.is_declaration and each.name != entry.native_name:
            each.linkage = "internal"
    program.get_function(entry.native_name).name = "entry"
    # Seeing the whole program, the optimiser proves that nothing raises, and drops the calls into numba's runtime.
    machine = _machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(program, passes)
    needs = [each.name for each in program.functions if each.name.startswith(("numba_", "NRT_", "Py"))]
    assert not needs, f"{function.__name__} can raise or allocate: it needs {needs}"
    return machine.emit_object(program)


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
    """Renamed into place, so that processes need no lock. Without a writable cache, each run compiles."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(path)
