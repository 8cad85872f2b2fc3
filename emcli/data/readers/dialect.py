"""Telling the delimiter and the decimal mark from the first lines of a file."""

import re
from collections import Counter
from collections.abc import Sequence

from emcli.data.cells import MISSING, is_number, may_be_thousands, with_point
from emcli.data.readers.records import NO_DELIMITER, SPACES, Record, split_records
from emcli.data.readers.request import Request
from emcli.data.readers.text import Text
from emcli.errors import InputError
from emcli.options import Options

DELIMITER_WORDS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", SPACES: "space"}  # in order of preference
_SPELLINGS = {word: mark for mark, word in DELIMITER_WORDS.items()} | {"\\t": "\t", "pipe": "|", "whitespace": SPACES}
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_HIDDEN_MARKS = dict.fromkeys(",;\t", "Remove the quotes around each line") | {
    "，": "Replace the full-width commas by plain ones",
    "  ": "Save it as CSV, since its cells hold spaces too",
}
_LINES_TO_COMPARE = 100
_HEAD_CHARACTERS = 1 << 16  # Guessing runs in Python, so a wide table is judged by fewer lines.
_FEWEST_HEAD_LINES = 50


def head_sample(text: Text) -> list[str]:
    """The lines by which a table's layout is judged."""
    lines, content, characters = text.head(), 0, 0
    for index, line in enumerate(lines):
        if line and not line.startswith("#"):
            content, characters = content + 1, characters + len(line)
        if content > _FEWEST_HEAD_LINES and characters > _HEAD_CHARACTERS:
            return lines[:index]
    return lines


def declared_delimiter(line: str) -> str | None:
    """That of the line 'sep=;', which Excel reads."""
    match = _DECLARATION.fullmatch(line)
    return match[1] if match and _can_delimit(match[1]) else None


def given_delimiter(options: Options) -> str | None:
    if options.delimiter is None:
        return None
    delimiter = _SPELLINGS.get(options.delimiter.lower().removesuffix("s"), options.delimiter)
    if not _can_delimit(delimiter):
        raise InputError(f"--delimiter cannot be '{options.delimiter}'. Give one punctuation mark, tab or space.")
    return delimiter


def guess_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """The one that cuts the most lines into the same number of cells."""
    lines = lines[:_LINES_TO_COMPARE]
    if decimal != "." and _is_column_of_decimal_commas(lines, certain=decimal == ","):
        return NO_DELIMITER
    merits = {mark: _merit(lines, mark) for mark in DELIMITER_WORDS if any(mark in line for line in lines)}
    best = max(merits, key=merits.__getitem__, default=None)
    return best if best and merits[best][0] else NO_DELIMITER


def refuse_hidden_columns(header: Sequence[str], body: Sequence[Record], source: str) -> None:
    """A lone column whose name and cells are themselves rows."""
    for mark, remedy in _HIDDEN_MARKS.items():
        marks = "".join(header).count(mark)
        if marks and (mark == "  " or all(each.cells[0].count(mark) == marks for each in body if each.extent)):
            raise InputError(
                f"{source}: '{header[0][:60]}' reads as one column, but looks like several. {remedy}; "
                "if it is one, give --delimiter bar."
            )


def decimal_mark(records: Sequence[Record], delimiter: str, source: str, request: Request) -> str:
    decimal = request.options.decimal or _guess_decimal(records, delimiter, source)
    if decimal == "," and not request.options.decimal:
        note_decimal_comma(source, request)
    return decimal


def note_decimal_comma(source: str, request: Request) -> None:
    request.monitor.note(f"{source}: read with a decimal comma; if that is wrong, give --decimal '.'.")


def _guess_decimal(records: Sequence[Record], delimiter: str, source: str) -> str:
    cells = [(record.line, cell) for record in records if not record.comment for cell in record.cells]
    commas = [(line, cell) for line, cell in cells if with_point(cell) != cell]
    if not commas:
        return "."
    points = sum("." in cell and is_number(cell) for _, cell in cells)
    if not all(may_be_thousands(cell) for _, cell in commas):
        return "," if len(commas) > points else "."
    if points or delimiter == ",":
        return "."
    line, cell = commas[0]
    raise InputError(
        f"{source}, line {line}: '{cell}' may be {with_point(cell)} or {cell.replace(',', '')}. "
        "Give --decimal ',' if the comma is a decimal mark; else save the numbers without thousands separators."
    )


def is_numeric(cell: str) -> bool:
    """Under either decimal mark."""
    return is_number(with_point(cell))


def usual_length(records: Sequence[Record]) -> int:
    """The commonest number of cells; of two as common, that of the later line, since titles come first."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def _can_delimit(mark: str) -> bool:
    return len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\n\r\0'


def _merit(lines: Sequence[str], delimiter: str) -> tuple[int, float]:
    """The number of records that agree on several cells, then the share of numbers among their cells."""
    records = [record for record in split_records(lines, delimiter) if record.cells and not record.comment]
    divided = [record for record in records if len(record.cells) > 1]
    if not divided:
        return 0, 0
    length = usual_length(divided)
    agreeing = [record for record in divided if length in (len(record.cells), record.extent)]
    cells = [cell for record in agreeing for cell in record.cells]
    numbers = sum(map(is_numeric, cells)) / len(cells)
    since_first = [record for record in records if record.line >= divided[0].line]
    if 2 * len(divided) <= len(since_first) and len(since_first) > 2 and len(records[0].cells) == 1:
        return 0, 0  # a stray mark in a file of one column
    if delimiter == SPACES and not _spaces_divide(lines, records, agreeing, numbers):
        return 0, 0
    return len(agreeing), numbers


def _spaces_divide(lines: Sequence[str], records: list[Record], agreeing: list[Record], numbers: float) -> bool:
    """Spaces also stand inside cells, as in 'New York' and '5 mg', so they need more evidence."""
    if len(agreeing) == 1 < len(records):
        return len(records) == 2 and len(records[1].cells) > 1 and numbers == 1
    first = records[0]
    quoted_as_by_r = lines[first.line - 1].startswith('"')
    if len(first.cells) == 1 and not quoted_as_by_r:
        return numbers > 0.5 or (numbers > 0 and len(agreeing[0].cells) > 2)
    if any(mark in cell for record in agreeing for cell in record.cells if not is_numeric(cell) for mark in ",;|"):
        return quoted_as_by_r and 2 * len(agreeing) > len(records)
    return 2 * len(agreeing) > len(records) if numbers else len(agreeing) >= len(records) - quoted_as_by_r


def _is_column_of_decimal_commas(lines: Sequence[str], certain: bool) -> bool:
    """One name above '1,75' and '1,8' is not two columns, unless the first counts the rows as R does."""
    filled = [line.strip() for line in lines if line.strip() not in MISSING and not line.startswith("#")]
    if len(filled) < 2 or not all(_COMMA_NUMBER.fullmatch(line) for line in filled[1:]):
        return False
    counts_rows = all(line.startswith(f"{row},") for row, line in enumerate(filled[1:], 1))
    return certain or ("," not in filled[0] and not counts_rows)
