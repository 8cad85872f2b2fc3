"""From a numba function to machine code that stands alone, with one function `entry` that takes a tuple of arrays."""

import ctypes
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.extending import intrinsic

from emcli.runtime.compiled import FLAGS, Signature


class _Array(ctypes.Structure):
    """How NumPy's C interface lays out an array, which is part of its stable ABI."""

    _fields_ = (
        ("header", ctypes.c_byte * object.__basicsize__),
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_void_p),
    )


def machine_code(function: Any, signature: Signature, machine: Any) -> bytes:
    unpack = _unpacker(signature)
    entry = numba.cfunc(numba.float64(numba.types.voidptr), **FLAGS)(lambda arguments: function(*unpack(arguments)))
    program = llvm.parse_assembly(entry.inspect_llvm())
    for each in program.functions:
        if not each.is_declaration and each.name != entry.native_name:
            each.linkage = "internal"
    program.get_function(entry.native_name).name = "entry"
    # Seeing the whole program, the optimiser proves that nothing raises, and drops the calls into numba's runtime.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(program, passes)
    needs = [each.name for each in program.functions if each.name.startswith(("numba_", "NRT_", "Py"))]
    assert not needs, f"{function.__name__} can raise or allocate: it needs {needs}"
    return machine.emit_object(program)


def _unpacker(signature: Signature) -> Any:
    """Reads the arguments where they lie, since packing them in Python takes longer than a small pass."""
    assert all(contiguous for _, _, contiguous in signature), "A kernel's arrays must be in C order."
    scalars = [(numba.from_dtype(dtype), ndim) for dtype, ndim, _ in signature]
    kinds = numba.types.Tuple([numba.types.Array(each, ndim, "C") if ndim else each for each, ndim in scalars])

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        places = (tuple.__basicsize__ + tuple.__itemsize__ * number for number in range(len(kinds)))
        arrays = (_pointer(builder, values[0], place, ir.IntType(8)) for place in places)
        arguments = [_argument(context, builder, *pair) for pair in zip(arrays, kinds, strict=True)]
        return context.make_tuple(builder, kinds, arguments)

    return intrinsic(lambda typing, address: (kinds(address), generate))


def _argument(context: Any, builder: Any, array: Any, kind: Any) -> Any:
    element, word = context.get_data_type(getattr(kind, "dtype", kind)), context.get_value_type(numba.intp)
    data = _pointer(builder, array, _Array.data.offset, element)
    if not isinstance(kind, numba.types.Array):
        return context.unpack_value(builder, kind, data)
    lengths, size = _pointer(builder, array, _Array.shape.offset, word), word(context.get_abi_sizeof(element))
    shape, strides = [builder.load(builder.gep(lengths, [word(axis)])) for axis in range(kind.ndim)], [size]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return view._getvalue()


def _pointer(builder: Any, structure: Any, offset: int, target: Any) -> Any:
    field = builder.gep(structure, [ir.IntType(64)(offset)])
    return builder.load(builder.bitcast(field, target.as_pointer().as_pointer()))
