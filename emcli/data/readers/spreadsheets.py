"""Reading a sheet of an Excel or OpenDocument workbook, whose titles and header are found as in delimited text."""

from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from emcli.data.batch import Batch, number_label
from emcli.data.readers.dialect import decimal_mark
from emcli.data.readers.files import File, unreadable_as
from emcli.data.readers.header import find_header
from emcli.data.readers.parser import Parser
from emcli.data.readers.records import COMMENT, Record
from emcli.data.readers.request import Request, batch_rows, no_rows
from emcli.data.readers.text import HEAD_LINES
from emcli.errors import listing

_SHARE_OF_FULLEST = 0.25  # A sheet with fewer cells is a cover, a summary or a page of notes.


def read_spreadsheet(file: File, request: Request) -> Iterator[Batch]:
    first_row, rows = _first_sheet(file, request)
    as_typed = [
        Record(number, [cell for cell in row if isinstance(cell, str)])
        for number, row in enumerate(rows[:HEAD_LINES], first_row)
    ]
    decimal = decimal_mark(as_typed, ",", file.name, request)
    records = [_record(number, row, decimal) for number, row in enumerate(rows, first_row)]
    while records and not records[-1].extent:
        records.pop()
    header = find_header(records[:HEAD_LINES], file.name, request, "row")
    parser = Parser.of(header, file.name, ";", decimal, request, "row")
    step = batch_rows(len(header.names))
    starts = range(header.body[0].line - first_row, len(records), step)
    return parser.batches(parser.parse_records(records[start : start + step]) for start in starts)


def _first_sheet(file: File, request: Request) -> tuple[int, list[list[Any]]]:
    """The used area of the first visible sheet of data, and the number of its first row."""
    request.monitor.progress(f"Reading {file.name}", 0, None)
    with unreadable_as("a workbook", file, CalamineError), CalamineWorkbook.from_filelike(file.seekable()) as workbook:
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        fullest = max((sheet.height * sheet.width for sheet in sheets), default=0)
        for sheet in sheets:
            if sheet.start is not None and sheet.height * sheet.width >= _SHARE_OF_FULLEST * fullest:
                if others := [other.name for other in sheets if other is not sheet and other.start is not None]:
                    request.monitor.note(f"{file.name}: read the sheet '{sheet.name}', and not {listing(others)}.")
                return sheet.start[0] + 1, sheet.to_python()
    raise no_rows(file.name)


def _record(number: int, row: list[Any], decimal: str) -> Record:
    cells = [number_label(cell).replace(".", decimal) if isinstance(cell, float) else str(cell).strip() for cell in row]
    return Record(number, cells, comment=COMMENT.match(cells[0]) is not None and not any(cells[1:]))
