"""Leaving out rows of totals that stand among the data or above it, as a spreadsheet's subtotals do."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from emcli.data.batch import Array, Batch, Labels
from emcli.data.cells import TOTAL, TOTAL_STEMS, Reading
from emcli.data.readers.footer import FAR_BEYOND, ROUNDING, cell_numbers, without_rows
from emcli.data.readers.request import Request
from emcli.errors import counted

_CAPTION = re.compile(rf"(.+ )?{TOTAL.pattern}( .+)?", re.IGNORECASE)
_CAPTION_COLUMNS = 3
_LONG = 1000  # rows; the total above so many may also cover later batches


def without_subtotals(batches: Iterable[Batch], readings: dict[str, Reading], request: Request) -> Iterator[Batch]:
    # In a column that names groups or is carried along, a total is a name like any other.
    group = (request.options.group or "").casefold()
    leading = islice(readings.items(), _CAPTION_COLUMNS)
    columns = [name for name, reading in leading if not reading.verbatim and name.casefold() != group]
    count, first = 0, ""
    for batch in batches:
        if rows := _totals(batch, _captioned(batch, columns), goes_on=count > 0):
            count, first = count + len(rows), first or batch.place(rows[0])
            batch = without_rows(batch, rows, readings)
        if batch.size:
            yield batch
    if count:
        others = f", with {counted(count - 1, 'more row')} like it" * (count > 1)
        request.monitor.warn(
            f"{first} is left out{others}: it is a total of other rows. If it is data, change its caption."
        )


def _totals(batch: Batch, captioned: Array, goes_on: bool) -> list[int]:
    """The captioned rows that add up the run of rows above them, that below them, or all."""
    if not len(rows := np.flatnonzero(captioned)):
        return []
    numbers = np.nan_to_num(np.array([cell_numbers(cells) for cells in batch.columns.values()]).T, posinf=0, neginf=0)
    own, data = numbers[rows], np.c_[numbers, np.ones(batch.size)] * ~captioned[:, None]
    with np.errstate(all="ignore"):
        runs = np.add.reduceat(np.vstack([0 * data[:1], data]), np.r_[0, rows + 1])
        spans = np.stack(np.broadcast_arrays(runs[:-1], runs[1:], runs.sum(0)))  # sums, and last the number of rows
        matches = np.isclose(own, spans[..., :-1], ROUNDING, 0)
        if rows[0] == 0 and batch.size > _LONG:
            matches[-1, 0] |= abs(own[0]) > FAR_BEYOND * abs(data[:, :-1]).max(0)
    adds_up = 2 * (matches & (own != 0)).sum(-1) > np.count_nonzero(own, axis=-1)
    # A category such as "Total hip" adds up now and then by chance, but not most of the time.
    if not goes_on and 2 * (adds_up & (spans[..., -1] > 1)).any(0).sum() <= len(rows):
        return []
    adds_up[0, 0] |= goes_on  # Some of its rows were in the batch before.
    return rows[adds_up.any(0)].tolist()


def _captioned(batch: Batch, columns: list[str]) -> Array:
    found = np.zeros(batch.size, bool)
    for cells in (batch.columns[name] for name in columns):
        if isinstance(cells, Labels) and any(map("\n".join(cells.texts).lower().__contains__, TOTAL_STEMS)):
            found |= np.isin(cells.codes, [code for code, text in enumerate(cells.texts) if _CAPTION.fullmatch(text)])
    return found
