"""Reading JSON Lines: an object a line, whose keys are the columns."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from emcli.data.batch import Batch, Origin
from emcli.data.cells import encoded
from emcli.data.names import distinct_names
from emcli.data.readers.header import no_rows
from emcli.data.readers.request import BATCH_ROWS, Request, batch_rows
from emcli.data.readers.text import Text
from emcli.errors import InputError

# Numbers stay text, so that they are read by the same rules as in any other table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def read_json_lines(text: Text, request: Request) -> Iterator[Batch]:
    objects = ((number, _object(line, text.name, number)) for number, line in text.numbered_lines() if line.strip())
    rows = list(islice(objects, 1))
    step = batch_rows(len(rows[0][1])) if rows else BATCH_ROWS
    rows += islice(objects, step - 1)
    keys = dict.fromkeys(key for _, row in rows for key in row)
    if not keys:
        raise no_rows(text.name)
    readings = request.readings(distinct_names(keys, text.name, request.monitor), text.name)
    while rows:
        _refuse_new_keys(rows, keys, text.name)
        columns = {
            name: reading.labels(encoded(_cell(row.get(key)) for _, row in rows))
            for key, (name, reading) in zip(keys, readings.items(), strict=True)
        }
        yield Batch(columns, len(rows), Origin(text.name, np.array([number for number, _ in rows])))
        rows = list(islice(objects, step))


def _object(line: str, source: str, number: int) -> dict[str, Any]:
    try:
        row = _DECODER.decode(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(
            f"{source}, line {number}: '{line.strip()[:40]}' is not a whole JSON object. "
            "Write one object a line; jq -c '.[]' makes that of an array."
        )
    return row


def _refuse_new_keys(rows: list[tuple[int, dict[str, Any]]], keys: dict[str, None], source: str) -> None:
    for number, row in rows:
        if not row.keys() <= keys.keys():
            key = next(key for key in row if key not in keys)
            raise InputError(
                f"{source}, line {number}: the key '{key}' is new, long after the columns were settled. "
                "Add it to the first line, as null if need be."
            )


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
