"""Reading sequences in any of their forms."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from emcli.data.batch import Batch, Origin, Source
from emcli.data.cells import is_number
from emcli.data.groups import grouped
from emcli.data.names import numbered_names
from emcli.data.readers.dialect import declared_delimiter, guess_delimiter, head_sample, is_numeric
from emcli.data.readers.fasta import read_fasta
from emcli.data.readers.files import File, is_path, opened
from emcli.data.readers.frames import IN_MEMORY, cell_text, is_pandas, read_in_memory
from emcli.data.readers.records import split_records
from emcli.data.readers.request import BATCH_ROWS, Request
from emcli.data.readers.symbols import SYMBOL, read_symbols, symbol_batches
from emcli.data.readers.tables import read_table_file, read_text_table
from emcli.data.readers.text import HEAD_LINES, Text
from emcli.data.regroup import concatenate, packed, units_of
from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options

_LONGEST_ROW = 50_000  # characters; a longer line is a sequence, and too slow to examine


def read_sequences(
    source: Source, options: Options, monitor: Monitor, verbatim: Collection[str] = ()
) -> Iterator[Batch]:
    """Batches whose units are sequences, from a path, "-", a DataFrame, an array or a list of sequences."""
    groups = [options.group] if options.group else []
    request = Request(options, monitor, [*verbatim, *groups], keep_empty_rows=not groups)
    if is_path(source):
        with opened(source, options.format) as file:
            yield from _read_file(file, request)
    elif isinstance(source, list | tuple) and source and not groups:
        yield from _read_list(source, request)
    else:
        yield from _as_sequences(read_in_memory(source, request), options)


def _read_file(file: File, request: Request) -> Iterator[Batch]:
    options = request.options
    format = "text" if options.symbols and not options.format and file.format == "csv" else file.format
    if format not in ("fasta", "text", None):
        return _as_sequences(_said_if_nameless(read_table_file(file, request), request), options)
    text = Text(file, options.encoding, request.monitor)
    head = text.head()
    if format == "fasta" or (format is None and next(filter(str.strip, head), "").startswith(">")):
        return read_fasta(text, request)
    if format is None and not options.symbols and _is_table(head_sample(text), text.name, request):
        return _as_sequences(read_text_table(text, request), options)
    return read_symbols(text.numbered_lines(), head, text.name, request)


def _is_table(head: list[str], source: str, request: Request) -> bool:
    """Known by options that only a table has, or by equal columns with decimals or with names above numbers."""
    options = request.options
    if options.group or options.by or options.label or options.delimiter or options.no_header is not None:
        return True
    if (options.columns and options.columns != (SYMBOL,)) or (head and declared_delimiter(head[0])):
        return True
    if head and head[0].startswith((",", '"",')):  # the blank above the row names of pandas and R
        return True
    if max(map(len, head), default=0) > _LONGEST_ROW:
        return False
    records = split_records(head, guess_delimiter(head, options.decimal))
    rows = [record.cells for record in records if record.extent and not record.comment]
    if len(rows) < 2:
        return False
    body = rows[min(3, len(rows) // 2) if len(rows) > 2 else 0 :]  # Titles and a header may be of another length.
    cells = [cell for row in body for cell in row if cell not in request.markers]
    if not cells or sum(len(row) != len(body[-1]) for row in body) > len(body) // 20:
        return False
    named = all(map(is_number, cells)) and not any(is_numeric(cell) or cell in request.markers for cell in rows[0])
    if not named and not any(is_numeric(cell) and not cell.lstrip("+-").isdigit() for cell in cells):
        return False
    if len(body[-1]) > 1:
        _note_steps(source, request)
    return named or len(body[-1]) > 1 or any("," in cell for cell in cells) or not all(map(is_number, rows[0]))


def _said_if_nameless(batches: Iterator[Batch], request: Request) -> Iterator[Batch]:
    """Sequences of equal length, a line each, make a table without a header."""
    first = next(batches)
    if len(first.columns) > 1 and list(first.columns) == numbered_names(len(first.columns)):
        _note_steps(first.origin.source, request)
    yield first
    yield from batches


def _note_steps(source: str, request: Request) -> None:
    request.monitor.note(f"{source}: each line is a step; if it is a sequence, give --format text.")


def _as_sequences(batches: Iterable[Batch], options: Options) -> Iterator[Batch]:
    if options.group:
        yield from grouped(batches, options.group, options.memory)
    else:
        whole = concatenate(list(batches))
        yield replace(whole, units=units_of([whole.size], [whole.origin.source]))


def _read_list(items: Sequence[Any], request: Request) -> Iterator[Batch]:
    """Texts are read as the lines of a file; other single values are the steps of one sequence."""
    if all(isinstance(item, str) for item in items):
        return read_symbols(enumerate(items, 1), items[:HEAD_LINES], IN_MEMORY, request)
    if not any(isinstance(item, Iterable) and not isinstance(item, str) for item in items):
        items = [items]
    for number, item in enumerate(items, 1):
        if not isinstance(item, Collection) or not len(item):
            raise InputError(f"Sequence {number} of {IN_MEMORY} is empty or a single value. Give a list of its steps.")
    named = [(str(number), item) for number, item in enumerate(items, 1)]
    if any(map(_has_columns, items)):
        return _read_tables(named, request)
    reading = request.readings([SYMBOL], IN_MEMORY)[SYMBOL]
    return symbol_batches(((name, list(map(cell_text, item))) for name, item in named), reading, IN_MEMORY)


def _has_columns(sequence: Any) -> bool:
    if is_pandas(sequence) or isinstance(sequence, np.ndarray):
        return bool(sequence.ndim > 1)
    return isinstance(sequence, list | tuple) and any(isinstance(step, list | tuple | np.ndarray) for step in sequence)


def _read_tables(named: list[tuple[str, Any]], request: Request) -> Iterator[Batch]:
    columns = None
    for run in packed(named, BATCH_ROWS):
        parts = []
        for name, table in run:
            part = concatenate(list(read_in_memory(table, request, f"sequence {name}")))
            columns = columns or part.columns.keys()
            if part.columns.keys() != columns:
                raise InputError(f"Sequence {name} has other columns than sequence 1. Give all the same columns.")
            parts.append(Batch(part.columns, part.size, Origin(IN_MEMORY, None), units_of([part.size], [name])))
        yield concatenate(parts)
