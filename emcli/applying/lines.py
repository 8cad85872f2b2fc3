"""Lines of output, and the return to the order of the input."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from emcli.data.batch import Array, Labels
from emcli.data.output import Table, joined


@dataclass(frozen=True)
class Lines:
    table: Table
    numbers: Array  # of the input's line or row that each speaks of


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
