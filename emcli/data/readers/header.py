"""Finding where a table begins among the first records of a file or sheet, and what its columns are called."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from emcli.data.cells import is_quantity, with_point
from emcli.data.names import distinct_names, numbered_names
from emcli.data.readers.dialect import is_numeric, usual_length
from emcli.data.readers.records import Record
from emcli.data.readers.request import Request, no_rows
from emcli.errors import InputError, counted, listing
from emcli.frozen import frozen

_MOST_TITLES = 30
_YEARS = range(1800, 2200)
_UNUSUAL, _NO_CHANCE = 0.25, 0.005
_BRACKETED = re.compile(r"\(.+\)|\[.+\]")


class Header(NamedTuple):
    names: list[str]
    cells: list[str]  # as the file has them; none if it has no header
    body: list[Record]  # the records of the head that are data, from the first on


@frozen
class _Column:
    """The cells below a row that may be a header, without the missing ones."""

    cells: list[str]

    @property
    def numeric(self) -> bool:
        sample = self.cells[-20:]
        return 2 * sum(map(is_numeric, sample)) > len(sample)

    @property
    def worded(self) -> bool:
        return len(self.cells) > 1 and not any(map(is_numeric, self.cells))

    @property
    def distinct(self) -> bool:
        return len(set(self.cells)) == len(self.cells)

    @property
    def chance_of_new_word(self) -> float:
        """Good and Turing's estimate: the share of the words that were seen once."""
        once = sum(count == 1 and not is_numeric(cell) for cell, count in Counter(self.cells).items())
        return (once + 1) / (len(self.cells) + 1)

    @property
    def fractional(self) -> bool:
        return bool(self.cells) and all("." in with_point(cell) for cell in self.cells)


def find_header(head: Sequence[Record], source: str, request: Request, word: str = "line") -> Header:
    records = [each for each in head if each.extent and not (each.comment or each.is_frame(request.markers))]
    if not records:
        raise no_rows(source)
    table = _Head(records, source, request, word)
    first_row = table.first_row()
    cells, start = table.header(first_row, [record for record in head if record.comment and record.extent])
    if start == len(records):
        raise InputError(
            f"{source} has no rows of data below its header. Check that it is complete; if that {word} is data, give "
            "--no-header, or --format text for a sequence."
        )
    if cells and start > first_row and request.options.no_header is None:
        cells, start = table.below_subheadings(cells, start)
    names = distinct_names(cells, source, request.monitor) if cells else numbered_names(table.width)
    # Empty rows right below a header are steps too, in a sequence.
    above = records[start - 1].line if request.keep_empty_rows and start > first_row else records[start].line - 1
    return Header(names, cells or [], [record for record in head if record.line > above])


class _Head:
    """The first records that hold anything."""

    def __init__(self, records: list[Record], source: str, request: Request, word: str) -> None:
        self.records, self.source, self.request, self.word = records, source, request, word
        self.markers = request.markers
        length = usual_length(records)
        self.width = max(record.extent for record in records if len(record.cells) == length)

    def first_row(self) -> int:
        """The index of the first record below any titles."""
        start = 0
        while start < min(_MOST_TITLES, len(self.records) - 1) and self._is_title(start):
            start += 1
        return start

    def header(self, start: int, comments: list[Record]) -> tuple[list[str] | None, int]:
        """The cells of the header, if there is one, and the index of the first record of data."""
        first, no_header = self.records[start], self.request.options.no_header
        if start:
            self._note(f"skipped {counted(start, f'title {self.word}')} above {self._place(first)}")
        if no_header:
            return None, start
        if self._lacks_name_of_row_names(start):
            self._note("the header is one name short, so the first column holds row names")
            return ["", *first.cells], start + 1
        if not first.fits(self.width):
            self.width = first.extent  # The header is right, and the rows that disagree are refused.
        if no_header is False or self._holds_names(start):
            cells = first.cells[: self.width]
            return [cells[0].removeprefix("#") if cells[0][1:2].isalpha() else cells[0], *cells[1:]], start + 1
        above = [comment for comment in comments if comment.line < first.line]
        if above and above[-1].extent == self.width and not any(map(is_numeric, above[-1].cells)):
            self._note(f"took the names of the columns from the comment on {self._place(above[-1])}")
            return above[-1].cells[: self.width], start
        self._note(f"{self._place(first)} is read as data; if it holds names, give --header")
        return None, start

    def below_subheadings(self, names: list[str], start: int) -> tuple[list[str], int]:
        """The same, with any rows of units or questions skipped. Below names of groups, such a row is the header."""
        while start < len(self.records) - 1 and self._is_subheading(start):
            record = self.records[start]
            if len(set(names)) < len(names) == len(set(record.cells[: self.width])):
                names = record.cells[: self.width]
                self._note(f"took the names of the columns from {self._place(record)}, as those above it repeat")
            else:
                words = listing(filter(None, record.cells), 4)
                self.request.monitor.warn(
                    f"{self.source}, {self._place(record)} is left out: '{words}' looks like "
                    "units or descriptions. If it is data, give --header."
                )
            start += 1
        return names, start

    def _is_subheading(self, index: int) -> bool:
        """Whether it holds only words, and the rows below give such a row next to no chance."""
        record = self.records[index]
        words = [cell for cell in record.cells if cell not in self.markers]
        if not record.fits(self.width) or any(is_numeric(word) or is_quantity(word) for word in words):
            return False
        rows, chances, telling = len(self.records) - index, [], []
        for cell, column in self._with_columns(index):
            if cell in column.cells:
                return False
            chances.append(1 - len(column.cells) / rows if cell in self.markers else column.chance_of_new_word)
            telling += [cell] if chances[-1] < _UNUSUAL else []
        if set(telling) & set(words) and all(map(_BRACKETED.fullmatch, words)):
            return True
        most = len(telling) >= max(2, self.width / 2)  # One odd cell may as well be a slip or a rare category.
        return most and not self.markers.issuperset(telling) and math.prod(chances) < _NO_CHANCE

    def _is_title(self, index: int) -> bool:
        record = self.records[index]
        words = [cell for cell in record.cells if cell not in self.markers]
        if not words or is_numeric(words[0]) or self._lacks_name_of_row_names(index):
            return False
        if record.cells[0].startswith("#") and not record.fits(self.width):
            return True
        if self.width > 1 and len(words) == 1 and record.cells[0]:
            return not record.fits(self.width) or self._header_follows(index, or_words=True)
        return self._header_follows(index) and (len(words) < self.width or self._gap_follows(index))

    def _header_follows(self, index: int, or_words: bool = False) -> bool:
        """Whether a later row, before any data, has words above all columns of numbers."""
        for later in range(index + 1, min(index + _MOST_TITLES, len(self.records) - 1)):
            record = self.records[later]
            if not record.fits(self.width) or not all(record.cells[1 : self.width]):
                continue
            above_numbers = [cell for cell, column in self._with_columns(later) if column.numeric]
            if not above_numbers:
                return or_words and self._holds_names(later) and not self._recurs(index)
            words = [cell not in self.markers and not is_numeric(cell) for cell in above_numbers]
            if all(words) or not (any(words) and self._gap_follows(later)):  # 'Version,2' is one more title.
                return all(words)
        return False

    def _gap_follows(self, index: int) -> bool:
        """Whether a blank line, such as ends a block of titles, comes within the next few."""
        return any(below.line > above.line + 1 for above, below in pairwise(self.records[index : index + 6]))

    def _lacks_name_of_row_names(self, index: int) -> bool:
        """As R's write.table leaves it."""
        record, below = self.records[index], self.records[index + 1 :]
        if not below or len(record.cells) != self.width - 1 or not all(record.cells) or not below[0].fits(self.width):
            return False
        row_names = _Column([each.cells[0] for each in below])
        if not (row_names.distinct and row_names.cells[0]) or any(
            is_numeric(name) and not name.isdigit() for name in row_names.cells
        ):
            return False
        return not all(map(is_numeric, record.cells)) and not self._header_follows(index)

    def _holds_names(self, index: int) -> bool:
        pairs = [(cell, column) for cell, column in self._with_columns(index) if cell not in self.markers]
        numbers = [(cell, column) for cell, column in pairs if is_numeric(cell)]
        words = [(cell, column) for cell, column in pairs if not is_numeric(cell)]
        word_above_numbers = any(column.numeric and cell not in column.cells[:5] for cell, column in words)
        if not numbers:
            return word_above_numbers or not self._recurs(index) or self._recurs_only_whole(index)
        values = [float(with_point(cell)) for cell, _ in numbers]
        if not word_above_numbers:
            return self._numbers_are_names(index, numbers)
        if len(words) >= len(numbers) or all(left < right for left, right in pairwise(values)):
            return True
        raise self._unclear(index)

    def _numbers_are_names(self, index: int, numbers: list[tuple[str, _Column]]) -> bool:
        """Years, or the positions that pandas writes for columns without names."""
        if not all(cell.isascii() and cell.isdigit() and len(cell) < 5 for cell, _ in numbers):
            return False
        values, record = [int(cell) for cell, _ in numbers], self.records[index]
        positions = values == list(range(len(values))) and len(values) >= self.width - 1
        years = len(values) > 1 and all(value in _YEARS for value in values) and values == sorted(set(values))
        if years:
            named = not any(each.isdigit() and len(each) == 4 for _, column in numbers for each in column.cells)
        else:
            indexed = not record.cells[0] and [each.cells[0] for each in self.records[index + 1 :][:1]] == ["0"]
            named = positions and (indexed or all(column.fractional or column.worded for _, column in numbers))
        if named:
            self._note(f"the numbers on {self._place(record)} are read as names; if they are data, give --no-header")
        elif years or (positions and len(values) > 2 and not self._recurs(index)):
            raise self._unclear(index)
        return named

    def _recurs(self, index: int) -> bool:
        """Whether the cells come again in their own columns, leaving aside columns in which nothing does."""
        pairs = [(cell, column) for cell, column in self._with_columns(index) if cell not in self.markers]
        again = sum(cell in column.cells for cell, column in pairs)
        telling = sum(cell in column.cells or not column.distinct for cell, column in pairs)
        return 2 * again > telling and 2 * again >= len(pairs) if pairs else True

    def _recurs_only_whole(self, index: int) -> bool:
        """As a header does where files were joined: far apart, and none of its cells in any other row."""
        cells, below = self.records[index].cells, self.records[index + 1 :]
        sharing = [at for at, each in enumerate(below) if any(map(str.__eq__, cells, each.cells))]
        rare = 10 * len(sharing) < len(below) and 0 not in sharing
        return rare and len(set(cells)) == len(cells) > 1 and all(below[at].repeats(cells) for at in sharing)

    def _with_columns(self, index: int) -> list[tuple[str, _Column]]:
        below = [record.cells for record in self.records[index + 1 :] if record.fits(self.width)]
        return [
            (cell, _Column([row[position] for row in below if row[position] not in self.markers]))
            for position, cell in enumerate(self.records[index].cells[: self.width])
        ]

    def _unclear(self, index: int) -> InputError:
        record = self.records[index]
        return InputError(
            f"{self.source}, {self._place(record)}: '{listing(record.cells, 6)}' may be names or data. "
            "Give --header or --no-header."
        )

    def _place(self, record: Record) -> str:
        return f"{self.word} {record.line}"

    def _note(self, text: str) -> None:
        self.request.monitor.note(f"{self.source}: {text}.")
