"""Tables that a Python caller holds: DataFrames, arrays and nested lists."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels, Origin, Source, size_of
from emcli.data.cells import Reading, encoded
from emcli.data.names import distinct_names, numbered_names
from emcli.data.readers.request import Request, batch_rows, no_rows
from emcli.data.regroup import take_labels
from emcli.errors import InputError

IN_MEMORY = "the data"


def is_pandas(source: Source) -> bool:
    return hasattr(source, "iloc")


def read_in_memory(source: Source, request: Request, name: str = IN_MEMORY) -> Iterator[Batch]:
    header, columns = _frame_columns(source) if is_pandas(source) else _array_columns(source, name)
    names = distinct_names(header, name, request.monitor) if header else numbered_names(len(columns))
    return read_columns(dict(zip(names, columns, strict=True)), name, request)


def read_columns(columns: Mapping[str, Array | Labels], source: str, request: Request) -> Iterator[Batch]:
    """Batches from whole columns of any type."""
    size = next(map(size_of, columns.values()), 0)
    if not size:
        raise no_rows(source)
    readings, step = request.readings(list(columns), source), batch_rows(len(columns))
    for start in range(0, size, step):
        rows = slice(start, min(start + step, size))
        cells = {name: _cells(column, rows, readings[name]) for name, column in columns.items()}
        yield Batch(cells, rows.stop - start, Origin(source, range(start + 1, rows.stop + 1), "row"))


def series_values(series: Any) -> Array | Labels:
    """A pandas column without pandas' own types."""
    from pandas.api.types import infer_dtype

    if series.dtype.name == "category" and series.dtype.ordered:
        return Labels(series.cat.codes.to_numpy(), [str(each) for each in series.cat.categories], ordered=True)
    if series.dtype.kind == "f":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.kind in "iu" and not series.hasnans:
        return np.asarray(series.to_numpy(series.dtype.kind + "8"))
    if infer_dtype(series) in ("string", "categorical"):  # Among mixed values, factorize would merge 1 and True.
        codes, values = series.factorize()
        return Labels(codes, list(map(str, values.tolist())))
    return np.where(series.isna().to_numpy(), np.array(None), series.astype(object).to_numpy())


def cell_text(value: Any) -> str:
    return "" if value is None or (isinstance(value, float) and value != value) else str(value)


def _cells(column: Array | Labels, rows: slice, reading: Reading) -> Cells:
    if isinstance(column, Labels):
        return reading.labels(take_labels(column, rows))
    if column.dtype.kind in "biuf":
        return reading.numbers(column[rows])
    return reading.labels(encoded(map(cell_text, column[rows].tolist())))


def _frame_columns(source: Any) -> tuple[Sequence[Any] | None, list[Array | Labels]]:
    frame = source.to_frame() if source.ndim == 1 else source
    header = list(frame.columns)
    nameless = header == list(range(len(header)))
    return None if nameless else header, [series_values(series) for _, series in frame.items()]


def _array_columns(source: Source, name: str) -> tuple[Sequence[Any] | None, list[Array | Labels]]:
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Put None where a value is missing.") from None
    if array.dtype.names and array.ndim == 1:
        return array.dtype.names, [array[field] for field in array.dtype.names]
    if array.ndim not in (1, 2):
        what = f"an array of {array.ndim} dimensions" if array.ndim else f"a {type(source).__name__}"
        raise InputError(f"Cannot read {what} as a table. Give a path, a DataFrame, or an array of rows and columns.")
    if hasattr(source, "mask") and np.any(source.mask):
        array = np.where(source.mask, np.nan if array.dtype.kind == "f" else np.array(None), array)
    return None, [array] if array.ndim == 1 else list(array.T)
