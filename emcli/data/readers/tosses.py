"""Tosses of a coin as textbooks print them: a row a line, with nothing between them, as in HTTH."""

from collections.abc import Iterator

import numpy as np

from emcli.data.batch import Batch, Labels
from emcli.data.names import numbered_names
from emcli.data.readers.frames import read_columns
from emcli.data.readers.records import COMMENT
from emcli.data.readers.request import Request
from emcli.data.readers.text import Text
from emcli.errors import InputError

_SIDES = ("HT", "01", "YN", "TF", "SF", "WL")


def coin_of(text: Text, request: Request) -> str | None:
    """The two sides, if the text holds such lines and they are to be fitted as tosses."""
    options = request.options
    if options.family != "binomial" or options.trials or options.delimiter:
        return None
    rows = [row for line in text.head() if (row := _row(line))]
    rows = rows[1:] or rows  # The first may be a name.
    letters = set("".join(rows))
    return next((sides for sides in _SIDES if letters <= set(sides) and any(len(row) > 1 for row in rows)), None)


def read_tosses(text: Text, sides: str, request: Request) -> Iterator[Batch]:
    """A column for each toss; a short row lacks the last ones."""
    rows = {number: row for number, line in text.numbered_lines() if (row := _row(line))}
    if len(set(rows[min(rows)]) - set(sides)) > 1:  # a name, and not a row with a slip
        del rows[min(rows)]
    names = list(request.options.columns or numbered_names(max(map(len, rows.values()))))
    for number, row in rows.items():
        if row.strip(sides) or len(row) > len(names):
            raise InputError(
                f"{text.name}, line {number}: expected up to {len(names):,} tosses, each {sides[0]} or {sides[1]}, "
                f"not '{row[:60]}'. Correct the line, or count the successes and give --trials."
            )
    request.monitor.note(f"{text.name}: each character is a toss.")
    letters = np.array(list(rows.values()), f"S{len(names)}").view(np.uint8).reshape(len(rows), -1).T
    codes = np.select([letters == ord(side) for side in sides], [0, 1], -1).astype(np.int8)
    columns = {name: Labels(each, list(sides)) for name, each in zip(names, codes, strict=True)}
    return read_columns(columns, text.name, request)


def _row(line: str) -> str:
    return "" if COMMENT.match(line) else line.strip(' \t"').upper()
