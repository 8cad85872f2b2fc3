"""Between Arrow's arrays and NumPy's, through their buffers: pyarrow's own conversions import pandas, which is slow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from emcli.data.batch import Array, Labels


def filled(array: pa.Array, dtype: DTypeLike, missing: float) -> Array:
    """The values of an array of fixed width, with `missing` for its nulls."""
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, rows.stop)[rows]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, missing)


def floats(column: pa.ChunkedArray) -> Array:
    return np.concatenate([np.empty(0), *(filled(chunk, np.float64, np.nan) for chunk in column.chunks)])


def labels(array: pa.DictionaryArray) -> Labels:
    """From a dictionary array with 32-bit codes."""
    texts = ["" if value is None else str(value) for value in array.dictionary.to_pylist()]
    return Labels(filled(array.indices, np.int32, -1), texts, array.type.ordered)


def number_array(values: Array, present: Array | None = None) -> pa.Array:
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def dictionary_array(codes: Array, texts: Sequence[bytes]) -> pa.DictionaryArray:
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    dictionary = pa.Array.from_buffers(pa.large_string(), len(texts), buffers)
    return pa.DictionaryArray.from_arrays(number_array(codes, codes >= 0), dictionary, safe=False)
