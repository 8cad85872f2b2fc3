"""Reading JSON Lines: an object a line, whose keys are the columns.

Arrow parses a run of lines whose values have the types of those at the top of the file. Python parses any other.
"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from emcli.data import arrow
from emcli.data.batch import Batch, Cells, Origin
from emcli.data.cells import EXACT_INTEGERS, Reading, encoded
from emcli.data.names import distinct_names
from emcli.data.readers.request import Request, chunk_bytes, no_rows
from emcli.data.readers.text import Text, count_lines, lines_of
from emcli.errors import InputError
from emcli.frozen import frozen
from emcli.runtime.threads import map_ahead, thread_count

Objects = dict[int, dict[str, Any]]  # by line


class _Number(str):
    """As it was typed, so that it is read by the same rules as in any other table."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)
_TYPES = {_Number: pa.float64(), str: pa.string(), bool: pa.bool_()}


def read_json_lines(text: Text, request: Request) -> Iterator[Batch]:
    head = text.head()
    objects = _objects(head, 1, text.name)
    if not (types := _types(objects)):
        raise no_rows(text.name)
    if len(objects) == 1 and all(isinstance(value, dict | list) for row in objects.values() for value in row.values()):
        raise InputError(
            f"{text.name} holds a whole table as one JSON object. Write an object for each row, one a line; "
            "pandas does so with to_json(orient='records', lines=True)."
        )
    runs = text.runs(chunk_bytes(head, len(types)))
    opening = next(runs)
    if _arrow_table(opening[1], types) is None:  # It may have keys that the head lacks.
        types = _types(_objects(lines_of(opening[1]), 1, text.name))
    readings = request.readings(distinct_names(types, text.name, request.monitor), text.name)
    parser = _Parser(text.name, types, readings)
    batches = map_ahead(parser.parse, chain([opening], runs), thread_count(request.options))
    yield from (batch for batch in batches if batch.size)


@frozen
class _Parser:
    source: str
    types: dict[str, pa.DataType]  # by key
    readings: dict[str, Reading]  # by name, in the same order

    def parse(self, run: tuple[int, bytes]) -> Batch:
        first, data = run
        table = _arrow_table(data, self.types)
        if table is not None:
            arrays = zip(self.readings.items(), table.columns, strict=True)
            columns = {name: _exact_cells(array, reading) for (name, reading), array in arrays}
            if len(exact := {name: cells for name, cells in columns.items() if cells is not None}) == len(columns):
                return Batch(exact, table.num_rows, Origin(self.source, range(first, first + table.num_rows)))
        return self._parse_objects(_objects(lines_of(data), first, self.source))

    def _parse_objects(self, objects: Objects) -> Batch:
        for number, row in objects.items():
            if new := row.keys() - self.types.keys():
                raise InputError(
                    f"{self.source}, line {number}: the key '{min(new)}' is new, long after the columns were settled. "
                    "Add it to the first line, as null if need be."
                )
        columns = {
            name: reading.labels(encoded(_cell(row.get(key)) for row in objects.values()))
            for key, (name, reading) in zip(self.types, self.readings.items(), strict=True)
        }
        return Batch(columns, len(objects), Origin(self.source, np.array(list(objects))))


def _types(objects: Objects) -> dict[str, pa.DataType]:
    """Each key, with the type of its first value."""
    values: dict[str, Any] = {}
    for row in objects.values():
        values |= {key: value for key, value in row.items() if values.get(key) is None}
    return {key: _TYPES.get(type(value), pa.string()) for key, value in values.items()}


def _arrow_table(data: bytes, types: dict[str, pa.DataType]) -> pa.Table | None:
    """None unless each line is one object of these types."""
    lines = count_lines(data)
    if data.count(b"}\n") != lines:
        return None
    try:
        parsing = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="error")
        table = arrow_json.read_json(pa.py_buffer(data), arrow_json.ReadOptions(use_threads=False), parsing)
    except (pa.ArrowInvalid, UnicodeError):
        return None
    return table if table.num_rows == lines else None


def _exact_cells(column: pa.ChunkedArray, reading: Reading) -> Cells | None:
    """None where the text of a number says more than its float."""
    if column.type == pa.bool_():
        column = column.cast(pa.string())
    if column.type == pa.string():
        return reading.labels(arrow.labels(column.combine_chunks().dictionary_encode()))
    values = arrow.floats(column)
    exact = np.count_nonzero(abs(values) < EXACT_INTEGERS) == len(values) - column.null_count
    return reading.numbers(values) if exact and not reading.verbatim else None


def _objects(lines: list[str], first: int, source: str) -> Objects:
    return {number: _object(line, source, number) for number, line in enumerate(lines, first) if line.strip()}


def _object(line: str, source: str, number: int) -> dict[str, Any]:
    try:
        row = _DECODER.decode(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(
            f"{source}, line {number}: '{line.strip()[:40]}' is not a whole JSON object. "
            "Write one object a line, with no comma after it; jq -c '.[]' makes that of an array."
        )
    return row


def _cell(value: Any) -> str:
    return "" if value is None else str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
