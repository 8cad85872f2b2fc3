"""Lines of output: in the order of the input, and under one header."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Batch, Labels, Source
from emcli.data.output import Table, joined
from emcli.errors import InputError
from emcli.frozen import frozen


@frozen
class Lines:
    table: Table
    numbers: Array  # of the input's line or row that each speaks of


def line_numbers(batch: Batch) -> Array:
    """Of each row; where the source has none, its position in the batch."""
    lines = range(batch.size) if batch.origin.lines is None else batch.origin.lines
    return np.arange(lines.start, lines.stop, lines.step) if isinstance(lines, range) else lines


def one_table(
    lines_of: Callable[[Source, int], Iterable[Lines]], sources: Sequence[Source], *, grouped: bool
) -> Iterator[Lines]:
    """The lines of each source in turn, with the columns spelled and ordered as in the first."""
    header: list[str] = []
    for index, source in enumerate(sources):
        runs = lines_of(source, index)
        for lines in in_input_order(runs) if grouped else runs:
            header, folded = header or list(lines.table), {name.casefold(): name for name in lines.table}
            own = [name if name in lines.table else folded.get(name.casefold(), name) for name in header]
            if set(own) != lines.table.keys():
                raise InputError(f"{source} has other columns than the file before it. Give the files one at a time.")
            yield replace(lines, table={name: lines.table[each] for name, each in zip(header, own, strict=True)})


def merged(runs: Sequence[Lines]) -> Lines:
    """As one run, in the order of the input."""
    table, numbers = joined([run.table for run in runs]), np.concatenate([run.numbers for run in runs])
    if (np.diff(numbers) >= 0).all():
        return Lines(table, numbers)
    order = np.argsort(numbers, kind="stable")
    columns = {
        name: Labels(cells.codes[order], cells.texts) if isinstance(cells, Labels) else cells[order]
        for name, cells in table.items()
    }
    return Lines(columns, numbers[order])


def in_input_order(batches: Iterable[Lines]) -> Iterator[Lines]:
    """Groups are read in the order of their first rows, so lines wait only while groups interleave."""
    waiting, last = list[Lines](), 0
    for lines in batches:
        if waiting and last < lines.numbers[0]:
            yield merged(waiting)
            waiting = []
        waiting.append(lines)
        last = max(last, lines.numbers[-1])
    if waiting:
        yield merged(waiting)
