"""Reading Parquet, one row group after another."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from emcli.data import arrow
from emcli.data.batch import Batch, Cells, Origin
from emcli.data.cells import EXACT_INTEGERS, Reading, encoded
from emcli.data.names import distinct_names
from emcli.data.readers.files import File, unreadable_as
from emcli.data.readers.frames import cell_text
from emcli.data.readers.request import Request, batch_rows, no_rows
from emcli.data.store import Store
from emcli.options import Options

_ERRORS = (pa.ArrowException, OSError, ValueError)
_PAGES, _PAGE_BYTES = 3, 1 << 20  # for each column: a dictionary, and a page both packed and unpacked
_BAND = 16  # columns

_Run = tuple[int, dict[str, Cells]]  # so many rows


def read_parquet(file: File, request: Request) -> Iterator[Batch]:
    """A batch never crosses row groups, so any part of them gives the same batches as the whole file does."""
    with unreadable_as("Parquet", file, *_ERRORS):
        parquet = pq.ParquetFile(file.seekable(), buffer_size=1 << 18, pre_buffer=False)  # A row group may be huge.
        total, groups = parquet.metadata.num_rows, range(parquet.num_row_groups)
        if not total or not parquet.schema_arrow.names:
            raise no_rows(file.name)
        starts = [0, *accumulate(_sizes(parquet))]
        # pandas saves an index without a name as __index_level_0__.
        header = ["" if name.startswith("__index_level_") else name for name in parquet.schema_arrow.names]
        readings = request.readings(distinct_names(header, file.name, request.monitor), file.name)
        for group in groups if file.row_groups is None else file.row_groups:
            done = starts[group]
            for size, columns in _group(parquet, group, readings, request.options):
                first, done = done + 1, done + size
                request.monitor.progress(f"Reading {file.name}", done, total)
                yield Batch(columns, size, Origin(file.name, range(first, done + 1), "row"))


def _group(parquet: pq.ParquetFile, group: int, readings: dict[str, Reading], options: Options) -> Iterator[_Run]:
    """Arrow holds pages of every column that it reads. Where those would strain the budget, some columns at a time."""
    names, stored = list(readings), parquet.schema_arrow.names

    def runs(some: slice | None) -> Iterator[_Run]:
        # Each of Arrow's threads keeps the memory that it has used.
        wanted, threaded = (stored[some], False) if some else (None, options.threads != 1)
        for rows in parquet.iter_batches(batch_rows(len(names)), [group], wanted, use_threads=threaded):
            arrays = zip(names[some] if some else names, rows.columns, strict=True)
            yield rows.num_rows, {name: _cells(array, readings[name]) for name, array in arrays}

    pages = _PAGES * min(_PAGE_BYTES * len(names), parquet.metadata.row_group(group).total_byte_size)
    with closing(Store(options.memory)) as store:
        if pages <= _PAGES * _PAGE_BYTES * _BAND or pages <= store.budget / 8 or len(set(stored)) < len(stored):
            yield from runs(None)
            return
        bands = [deque(map(store.keep, runs(slice(at, at + _BAND)))) for at in range(0, len(names), _BAND)]
        pa.default_memory_pool().release_unused()
        while bands[0]:
            sizes, parts = zip(*(band.popleft().get() for band in bands), strict=True)
            assert len(set(sizes)) == 1
            # Copies, since a view would keep its file open for as long as the batch lives.
            yield sizes[0], {name: deepcopy(cells) for part in parts for name, cells in part.items()}


def group_sizes(file: File) -> list[int]:
    with unreadable_as("Parquet", file, *_ERRORS):
        return _sizes(pq.ParquetFile(file.seekable()))


def _sizes(parquet: pq.ParquetFile) -> list[int]:
    return [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]


def _cells(array: pa.Array, reading: Reading) -> Cells:
    kind = array.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        values = arrow.filled(array, f"{letter}{kind.byte_width}", np.nan)
        # Nulls have made floats of the integers, and very long ones must be read again.
        if letter == "f" or not array.null_count or not (np.abs(values) >= EXACT_INTEGERS).any():
            return reading.numbers(values)
    if pa.types.is_dictionary(kind):
        return reading.labels(arrow.labels(array.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return reading.labels(arrow.labels(array.dictionary_encode()))
    return reading.labels(encoded(map(cell_text, array.to_pylist())))
