"""What every reader yields: a run of rows from one source, before any column has a role."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from emcli.frozen import frozen

Array: TypeAlias = NDArray[Any]
Source: TypeAlias = Any  # a path, "-" for standard input, a DataFrame or an array


@frozen
class Labels:
    """Cells that are not all plain numbers, as codes into their distinct texts; -1 is missing."""

    codes: Array
    texts: Sequence[str]
    ordered: bool = False  # the file itself gives the order of `texts`, as value labels do


# A column of one batch is float64 (NaN is missing) when nothing is lost by that, and else Labels: "01" is not 1.
# Each batch decides for itself, so a type that changes late in a file needs no second reading.
Cells: TypeAlias = Array | Labels


def size_of(cells: Cells) -> int:
    return len(cells.codes if isinstance(cells, Labels) else cells)


@frozen
class Units:
    """Runs of rows that belong together: sequences, cases or documents. A unit never crosses batches."""

    offsets: Array  # unit i is rows offsets[i] to offsets[i + 1]
    names: Sequence[str]

    def holding(self, row: int) -> int:
        return int(np.searchsorted(self.offsets, row, side="right")) - 1


@frozen
class Origin:
    """Where rows came from, for messages."""

    source: str
    lines: range | Array | None  # of each row, counted from 1; None where a row is a position in a unit
    word: str = "line"  # "row" where the source has no lines

    def take(self, rows: Array) -> "Origin":
        if isinstance(self.lines, range):  # Spelling out a long range for a few rows would be slow.
            return Origin(self.source, self.lines.start + self.lines.step * rows, self.word)
        return self if self.lines is None else Origin(self.source, self.lines[rows], self.word)

    def place(self, row: int, units: Units | None) -> str:
        if self.lines is not None:
            return f"{self.source}, {self.word} {self.lines[row]}"
        if units is None:
            return self.source
        unit = units.holding(row)
        return f"{self.source}, record '{units.names[unit]}', position {row - units.offsets[unit] + 1}"


@frozen
class Batch:
    """Its size depends on the source alone, never on threads or memory, because it becomes a shard."""

    columns: dict[str, Cells]
    size: int
    origin: Origin
    units: Units | None = None  # None: each row stands alone

    def place(self, row: int) -> str:
        return self.origin.place(row, self.units)


def number_label(value: float) -> str:
    """A number as a category: 1.0 is '1'."""
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(float(value))
