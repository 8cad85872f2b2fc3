"""Tables of results as CSV or as a DataFrame."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels, Origin, size_of
from emcli.data.cells import guarded
from emcli.data.regroup import concatenate
from emcli.runtime.threads import map_ahead

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Table = Mapping[str, Cells]

_CHUNK_ROWS = 32_768
_NEEDS_QUOTES = re.compile(r'[,"\n\r]|^#')  # A line that opens with # would be read as a comment.
_UNUSUAL = re.compile(r"""[,"\n\r]|\x00(?:[#'=+@\t]|-(?!\d+\.?\d*(?:e[+-]?\d+)?(?:\x00|$)))""", re.ASCII)  # after NULs

# Arrow quotes either every text or none. So texts are quoted here, and pass through Arrow with the characters that
# it would refuse swapped for bytes that UTF-8 never uses.
_RESERVED, _STAND_INS = b',"\n\r', b"\xf8\xf9\xfa\xfb"
_HIDE, _RESTORE = bytes.maketrans(_RESERVED, _STAND_INS), bytes.maketrans(_STAND_INS, _RESERVED)


def csv_chunks(tables: Iterable[Table], threads: int | None = None) -> Iterator[bytes]:
    """The header, then the rows of tables that have the same columns."""
    return map_ahead(_csv_text, _pieces(tables), threads)


def text_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def data_frame(tables: Iterable[Table]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: _frame_column(cells) for name, cells in joined(tables).items()}, copy=False)


def joined(tables: Iterable[Table]) -> dict[str, Cells]:
    batches = [Batch(dict(table), next(map(size_of, table.values()), 0), Origin("", None)) for table in tables]
    return concatenate(batches).columns if batches else {}


def decoded(values: Array, categories: Sequence[str] | None) -> Cells:
    """An encoded column as the user knows it."""
    return values if categories is None else Labels(values.astype(np.int32, copy=False), categories)


def _frame_column(cells: Cells) -> Any:
    """Texts are converted once each, and not once a row."""
    import pandas as pd

    if not isinstance(cells, Labels):
        return cells.astype(np.int64, copy=False) if cells.dtype.kind == "i" else cells
    return pd.Series([*cells.texts, None]).array.take(cells.codes)


def _pieces(tables: Iterable[Table]) -> Iterator["bytes | pa.Table"]:
    import pyarrow as pa

    for index, table in enumerate(tables):
        if index == 0:
            yield b",".join(map(_csv_cell, table)) + b"\n"
        rows = pa.Table.from_arrays([_arrow_column(cells) for cells in table.values()], list(table))
        for start in range(0, rows.num_rows, _CHUNK_ROWS):
            yield rows.slice(start, _CHUNK_ROWS)


def _arrow_column(cells: Cells) -> "pa.Array":
    from emcli.data import arrow

    if isinstance(cells, Labels):
        return arrow.dictionary_array(cells.codes, _hidden(cells.texts))
    if cells.dtype.kind == "f":
        return arrow.number_array(cells, ~np.isnan(cells))
    return arrow.number_array(cells.view(np.uint8) if cells.dtype == bool else cells)


def _hidden(texts: Sequence[str]) -> list[bytes]:
    whole = "\0".join(["", *texts])
    if _UNUSUAL.search(whole) or whole.count("\0") != len(texts):
        return [_csv_cell(text).translate(_HIDE) for text in texts]
    return whole.encode(errors="replace").split(b"\0")[1:]


def _csv_cell(text: str) -> bytes:
    text = guarded(text)
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")


def _csv_text(piece: "bytes | pa.Table") -> bytes:
    import pyarrow as pa
    import pyarrow.csv as arrow_csv

    if isinstance(piece, bytes):
        return piece
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(piece, sink, arrow_csv.WriteOptions(include_header=False, quoting_style="none"))
    text: bytes = sink.getvalue().to_pybytes()
    if piece.num_columns == 1:  # Readers skip a blank line, so a lone missing cell is written as pandas does.
        text = re.sub(rb"(?m)^\n", b'""\n', text)
    return text if text.isascii() else text.translate(_RESTORE)
