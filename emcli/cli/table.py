"""Tables for people, as cells of text, and their plain form. No number is ever cut short."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from emcli.cli.terminal import printable
from emcli.errors import counted
from emcli.frozen import frozen

GAP = 3  # spaces between columns
_PARTS = re.compile(r"([^.e ]*)(\S*)(.*)")  # of a cell: before the point, the rest of the number, and a remark


@frozen
class Table:
    title: str
    header: Sequence[str]  # empty if it has none
    rows: Sequence[Sequence[str]]
    stubs: int = 1  # the leading columns, which hold names and stand to the left
    note: str = ""
    prose: bool = False  # its last column is running text

    def capped(self, rows: int, columns: int) -> "Table":
        """Its upper left corner, with a note of what is left out."""
        width = self.stubs + columns
        over = {"row": len(self.rows) - rows, "column": len(self.header) - width}
        if not (rest := " and ".join(counted(count, f"more {noun}") for noun, count in over.items() if count > 0)):
            return self
        note = f"{self.note} emcli show has {rest}.".strip()
        return replace(self, header=self.header[:width], rows=[row[:width] for row in self.rows[:rows]], note=note)

    def columns(self) -> list[list[str]]:
        """Each column from its header down, safe to print, with its numbers lined up on their points."""
        columns = [[printable(cell) for cell in column] for column in zip(*self.rows, strict=True)]
        for at, cells in enumerate(columns):
            header = [printable(self.header[at])] if self.header else []
            columns[at] = header + cells if self.is_text(at) else _padded(header + _lined_up(cells), right=True)
        return columns

    def is_text(self, column: int) -> bool:
        return column < self.stubs or (self.prose and column == len(self.header) - 1)


Paragraph: TypeAlias = str | Table


def _lined_up(cells: list[str]) -> list[str]:
    parts = [found.groups() for cell in cells if (found := _PARTS.fullmatch(cell))]
    before, after, remark = (max(map(len, part)) for part in zip(*parts, strict=True))
    return [f"{whole:>{before}}{rest:<{after}}{tail:<{remark}}" for whole, rest, tail in parts]


def _padded(cells: list[str], right: bool) -> list[str]:
    width = max(map(width_of, cells))
    return [(str.rjust if right else str.ljust)(cell, width + len(cell) - width_of(cell)) for cell in cells]


def width_of(text: str) -> int:
    """In the cells of a terminal: a Chinese character takes two, and a combining mark none."""
    if text.isascii():
        return len(text)
    spacing = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)


def plain_lines(paragraphs: Sequence[Paragraph]) -> Iterator[str]:
    """With an empty line between paragraphs."""
    for index, paragraph in enumerate(paragraphs):
        if index:
            yield ""
        yield from [printable(paragraph)] if isinstance(paragraph, str) else _table_lines(paragraph)


def _table_lines(table: Table) -> Iterator[str]:
    columns = [_padded(column, right=False) for column in table.columns()]
    if table.title:
        yield printable(table.title)
    for index, row in enumerate(zip(*columns, strict=True)):
        line = (" " * GAP).join(row)
        yield line.rstrip()
        if table.header and index == 0:
            yield "-" * width_of(line)
    if table.note:
        yield printable(table.note)


def decimals_for(size: float, digits: int) -> int:
    """The decimals that give a number of this size so many significant digits."""
    return max(digits - 1 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else digits - 1


def number(value: float, decimals: int, error: float = 0.0, digits: int = 4) -> str:
    """With these decimals, unless they would show a long run of zeros, or under two digits of it and of its error."""
    if value and not max(0.95 * 10.0 ** (1 - decimals), 1e-5) <= max(abs(value), error) < 1e15:
        return f"{value:#.{digits + max(decimals - decimals_for(abs(value), digits), 0)}g}"
    return f"{value:z.{decimals if value else min(decimals, 6)}f}"


def measure(value: float, decimals: int = 4) -> str:
    """A log-likelihood or its like. An inertia may be in any units."""
    return f"{value:z.{decimals}f}" if 0.1 <= abs(value) < 1e15 or not value else f"{value:.{decimals + 3}g}"
