"""The body of a delimited table as batches.

Arrow parses a chunk in which every line is one row. Any other chunk is first split into records in Python, which
knows their lines, and written out again as regular text, so that cells are converted in one way only.
"""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from emcli.data import arrow
from emcli.data.batch import Array, Batch, Cells, Labels, Origin
from emcli.data.cells import EXACT_INTEGERS, Reading, is_missing
from emcli.data.readers.dialect import is_numeric
from emcli.data.readers.footer import without_footer
from emcli.data.readers.header import Header
from emcli.data.readers.records import FRAME, NO_DELIMITER, SPACES, Record, split_records
from emcli.data.readers.request import Request, no_rows
from emcli.data.readers.subtotals import without_subtotals
from emcli.data.readers.text import lines_of
from emcli.errors import InputError, counted
from emcli.frozen import frozen

_TEXT = pa.dictionary(pa.int32(), pa.string())
_BLOCK_BYTES, _BLOCK_ROWS = 1 << 18, 128  # Arrow is fastest on blocks that fit the processor's cache.
_MOST_RETRIES = 4


class Chunk(NamedTuple):
    """Whole records."""

    data: bytes
    lines: range


class Parsed(NamedTuple):
    batch: Batch
    skipped: list[int]  # the lines of comments, empty rows and repeated headers


@frozen
class Parser:
    source: str
    header: list[str]
    readings: dict[str, Reading]
    worded: frozenset[int]  # the columns that need not be tried as numbers in every chunk
    delimiter: str
    decimal: str
    request: Request
    spare_cells: int  # the empty cells that separators at the end of each line make
    word: str

    @classmethod
    def of(
        cls, header: Header, source: str, delimiter: str, decimal: str, request: Request, word: str = "line"
    ) -> Self:
        readings = request.readings(header.names, source, decimal)
        rows = [record.cells for record in header.body[:50] if not record.comment and record.fits(len(readings))]
        worded = frozenset(
            index
            for index, reading in enumerate(readings.values())
            if reading.verbatim or not all(row[index] in reading.markers or is_numeric(row[index]) for row in rows)
        )
        spare_cells = max(0, len(header.body[0].cells) - len(readings))
        return cls(source, header.cells, readings, worded, delimiter, decimal, request, spare_cells, word)

    def batches(self, results: Iterable[Parsed]) -> Iterator[Batch]:
        if self.request.options.text:  # A document may look like any note.
            return self._filled(results)
        body = without_footer(self._filled(results), self.readings, self.request.monitor)
        return without_subtotals(body, self.readings, self.request)

    def _filled(self, results: Iterable[Parsed]) -> Iterator[Batch]:
        """The batches that hold rows, and then one note on all that was skipped."""
        rows, skipped, first_skipped = 0, 0, 0
        for parsed in results:
            if parsed.skipped:
                skipped, first_skipped = skipped + len(parsed.skipped), first_skipped or parsed.skipped[0]
            if parsed.batch.size:
                rows += parsed.batch.size
                yield parsed.batch
        if not rows:
            raise no_rows(self.source)
        if skipped:
            what = f"{counted(skipped, self.word)} without data"
            self.request.monitor.note(f"{self.source}: skipped {what}, from {self.word} {first_skipped} on.")

    def parse(self, chunk: Chunk) -> Parsed:
        if batch := self._parse_regular(chunk):
            return Parsed(batch, [])
        return self.parse_records(split_records(lines_of(chunk.data), self.delimiter, chunk.lines.start, self.source))

    def parse_records(self, records: Iterable[Record]) -> Parsed:
        width, text = len(self.readings), StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        lines, skipped = [], []
        for record in records:
            if self._is_row(record):
                writer.writerow(record.cells[:width] if record.extent else [""] * width)
                lines.append(record.line)
            else:
                skipped.append(record.line)
        origin = Origin(self.source, np.array(lines, np.int64), self.word)
        data = text.getvalue().encode()
        columns = self._convert(data, origin, 0, block_bytes=len(data) + 1) if lines else {}
        return Parsed(Batch(columns, len(lines), origin), skipped)

    def _is_row(self, record: Record) -> bool:
        width = len(self.readings)
        if record.comment or record.repeats(self.header) or record.is_frame(self.request.markers):
            return False
        if not record.extent:
            if width == 1:  # pandas writes a lone missing cell as "", to tell it from a blank line.
                return self.request.keep_empty_rows or (len(record.cells) == 1 and self.word == "line")
            return self.request.keep_empty_rows and bool(record.cells)
        if record.fits(width):
            return True
        if record.cells[0].startswith("#"):
            return False
        found = record.extent if record.extent > width else len(record.cells)
        remedy = "Quote a cell that holds the delimiter" if found > width else "Fill in or remove the row"
        raise InputError(
            f"{self.source}, {self.word} {record.line}: '{self._excerpt(record)}' has {counted(found, 'cell')}, "
            f"but the table has {counted(width, 'column')}. {remedy}, or check --delimiter and --decimal."
        )

    def _excerpt(self, record: Record) -> str:
        text = self.delimiter.join(record.cells)
        return text if len(text) <= 60 else text[:57] + "..."

    def _parse_regular(self, chunk: Chunk) -> Batch | None:
        data = _single_spaced(chunk.data) if self.delimiter == SPACES else chunk.data
        if data is None or _needs_care(data, self.delimiter):
            return None
        origin = Origin(self.source, chunk.lines)
        block_bytes = max(_BLOCK_BYTES, min(_BLOCK_ROWS * len(data) // len(chunk.lines), len(data) + 1))
        try:
            columns = self._convert(data, origin, self.spare_cells, block_bytes)
        except pa.ArrowInvalid:
            return None
        irregular = self._has_empty_row(data, columns) or self._may_have_heading(columns)
        return None if irregular else Batch(columns, len(chunk.lines), origin)

    def _may_have_heading(self, columns: dict[str, Cells]) -> bool:
        """The header again, or a line of a frame."""
        last = next(reversed(columns.values()))
        if not isinstance(last, Labels):
            return False
        return any(name in last.texts for name in self.header[1:][-1:]) or any(map(FRAME.fullmatch, last.texts))

    def _has_empty_row(self, data: bytes, columns: dict[str, Cells]) -> bool:
        all_missing: Array = np.array(True)
        for cells in columns.values():
            if not (all_missing := all_missing & is_missing(cells)).any():
                return False
        lines = lines_of(data.replace(self.delimiter.encode(), b"").replace(b'"', b""))
        return any(not lines[row].strip() for row in np.flatnonzero(all_missing))

    def _convert(self, data: bytes, origin: Origin, spare_cells: int, block_bytes: int) -> dict[str, Cells]:
        """Raises ArrowInvalid unless there is a full row for each line of `origin`."""
        if data.startswith(codecs.BOM_UTF8):  # Arrow would drop it, though it is in the middle of the file.
            data, block_bytes = b"\n" + data, block_bytes + 1
        width = len(self.readings)
        table = self._read(data, set(self.worded), spare_cells, block_bytes)
        if origin.lines is not None and table.num_rows != len(origin.lines):
            raise pa.ArrowInvalid("a blank line, or a cell of several lines")
        numbers = {index: arrow.floats(table[index]) for index in range(width) if table[index].type != _TEXT}
        if doubtful := _lossy_columns(data, self.delimiter, table, numbers):
            numbers = {index: values for index, values in numbers.items() if index not in doubtful}
            table = self._read(data, set(range(width)) - set(numbers), spare_cells, block_bytes)
        columns: dict[str, Cells] = {}
        for index, (name, reading) in enumerate(self.readings.items()):
            if index in numbers:
                columns[name] = reading.numbers(numbers[index])
            else:
                raw = arrow.labels(table[index].combine_chunks())
                reading.refuse_thousands(raw, origin)
                columns[name] = reading.labels(raw)
        return columns

    def _read(self, data: bytes, worded: set[int], spare_cells: int, block_bytes: int) -> pa.Table:
        """Columns as floats, except those that are `worded` or turn out to be."""
        width = len(self.readings)
        keys = [str(index) for index in range(width + spare_cells)]
        reading = arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=block_bytes)
        parsing = arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=b'"' in data)
        markers = frozenset.intersection(*(each.markers for each in self.readings.values()))
        for _ in range(_MOST_RETRIES):
            types = [_TEXT if index in worded else pa.float64() for index in range(width)] + [pa.null()] * spare_cells
            converting = arrow_csv.ConvertOptions(
                column_types=dict(zip(keys, types, strict=True)),
                null_values=list(markers),
                decimal_point=self.decimal,
                check_utf8=False,
            )
            try:
                return arrow_csv.read_csv(pa.py_buffer(data), reading, parsing, converting)
            except pa.ArrowInvalid as error:
                failed = re.match(r"In CSV column #(\d+)", str(error))
                if not failed or int(failed[1]) >= width:
                    raise
                worded = worded | {int(failed[1])}
        return self._read(data, set(range(width)), spare_cells, block_bytes)


def _needs_care(data: bytes, delimiter: str) -> bool:
    """Whether there is a comment, or a quote behind padding: Arrow would take either for part of a cell."""
    if b"#" in data and re.search(rb"^#[ #\n]", data, re.MULTILINE):
        return True
    if delimiter == SPACES or b'"' not in data or b' "' not in data:
        return False
    start = b"^" if delimiter == NO_DELIMITER else b"(?:^|%s)" % re.escape(delimiter.encode())
    return re.search(start + b' +"', data, re.MULTILINE) is not None


def _single_spaced(data: bytes) -> bytes | None:
    """With one space between cells, or None where quotes may protect some of the others."""
    if not (data.startswith(b" ") or any(run in data for run in (b"\t", b"  ", b"\n ", b" \n"))):
        return data
    return None if b'"' in data else b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))


def _lossy_columns(data: bytes, delimiter: str, table: pa.Table, numbers: dict[int, Array]) -> set[int]:
    """The columns whose text may say more than their floats: 01, a very long integer, a NaN that is no marker."""
    lossy, whole = set[int](), set[int]()
    for index, values in numbers.items():
        missing = table[index].null_count
        if np.count_nonzero(np.isnan(values)) > missing:
            lossy.add(index)
        elif 2 * np.count_nonzero(values == np.rint(values)) >= len(values) - missing > 0:
            (lossy if (np.abs(values) >= EXACT_INTEGERS).any() else whole).add(index)
    return lossy | whole if whole and _has_leading_zero(data, delimiter) else lossy


def _has_leading_zero(data: bytes, delimiter: str) -> bool:
    codes = np.frombuffer(b"\n" + data, np.uint8)
    before, first, second = codes[:-2], codes[1:-1], codes[2:]
    opens_cell = (before == ord(delimiter)) | (before <= ord('"'))  # Line feeds, tabs and spaces are below the quote.
    return bool((opens_cell & (first == ord("0")) & (second >= ord("0")) & (second <= ord("9"))).any())
