"""Lines of delimited text as records of cells: the slow, careful way, which knows every record's line."""

import csv
import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from emcli.errors import InputError

SPACES = " "  # as a delimiter: any run of spaces and tabs
NO_DELIMITER = "\x1f"  # for a file of one column: a character that text does not hold
COMMENT = re.compile(r"#(?:[ #]|$)")  # but #N/A and #ff0000 are cells
FRAME = re.compile(r"```\w*|\(\d+ rows?\)|[-:+]*--[-:+]*")  # what Markdown and SQL shells draw around a table
_BETWEEN_SPACES = re.compile(r"[^ \t]+")  # str.split would also cut at a no-break space.

csv.field_size_limit(2**31 - 1)  # A cell may hold a whole document.


class Record(NamedTuple):
    line: int
    cells: list[str]  # stripped; none for a blank line
    comment: bool = False

    @property
    def extent(self) -> int:
        """The number of cells, without empty ones at the end."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1]:
            extent -= 1
        return extent

    def fits(self, width: int) -> bool:
        return len(self.cells) == width or self.extent <= width < len(self.cells)

    def repeats(self, header: list[str]) -> bool:
        """Where files were joined, a byte-order mark may have come along."""
        if len(header) < 2 or self.cells[1 : len(header)] != header[1:]:
            return False
        return self.cells[0].removeprefix("\ufeff").strip('"') == header[0]

    def is_frame(self, markers: Container[str]) -> bool:
        drawn = all(FRAME.fullmatch(cell) for cell in self.cells if cell)
        return drawn and any(len(cell) > 2 and cell not in markers for cell in self.cells)


def split_records(lines: Iterable[str], delimiter: str, first: int = 1, source: str | None = None) -> Iterator[Record]:
    """With a `source` to blame, a stray quote that swallows the following lines is refused."""
    numbered = enumerate(lines, first)
    for number, line in numbered:
        if COMMENT.match(line):
            yield Record(number, _plain_cells(line.lstrip("# ").replace('"', ""), delimiter), comment=True)
        elif '"' not in line:
            yield Record(number, _plain_cells(line, delimiter))
        else:
            cells, used = _quoted_cells(line, (later for _, later in numbered), delimiter)
            if source and len(used) > 1 and not _well_quoted(used, delimiter):
                raise unclosed_quote(source, number)
            yield Record(number, cells)


def unclosed_quote(source: str, line: int) -> InputError:
    return InputError(
        f'{source}, line {line}: a cell opens with a quote (") that is not closed. Close the quote, or remove it.'
    )


def _plain_cells(line: str, delimiter: str) -> list[str]:
    if not line.strip(" "):
        return []
    cells = _BETWEEN_SPACES.findall(line) if delimiter == SPACES else line.split(delimiter)
    return [cell.strip() for cell in cells]


def _quoted_cells(line: str, later: Iterator[str], delimiter: str) -> tuple[list[str], list[str]]:
    """The cells of the record that starts on `line`, and the lines that it took."""
    used = [line.replace("\t", " ").strip() if delimiter == SPACES else line]

    def feed() -> Iterator[str]:
        yield used[0] + "\n"
        for more in later:
            used.append(more)
            yield more + "\n"

    cells = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells], used


def _well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
