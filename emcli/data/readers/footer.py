"""Leaving out what a spreadsheet has below its data: totals, means and notes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels
from emcli.data.cells import TOTAL, Reading, as_numbers, is_missing, is_number
from emcli.data.regroup import take
from emcli.monitor import Monitor

_MOST_ROWS = 8
_FEWEST_ABOVE = 3
_SAMPLE_ROWS = 1000
ROUNDING = 5e-3
FAR_BEYOND = 4  # times the largest value: so large a number does not equal the sum by chance

_MEAN = re.compile(r"(mean|average|avg|mittelwert|moyenne|media|平均值?)[.:]?", re.I)
_SPREAD = re.compile(r"(sd|se|st(an)?d(ard)?[. ]*(dev(iation)?)?|var(iance)?|median|min|max|count|n)[.:]?", re.I)
_NOTE = re.compile(r"[*†©]+ ?\w.*|(sources?|notes?|quelle|fuente|(generated|exported|downloaded)[\w ]*): .+", re.I)


def without_footer(batches: Iterable[Batch], readings: dict[str, Reading], monitor: Monitor) -> Iterator[Batch]:
    """Each batch is held back until the next one shows that it is not the last."""
    held, columns = None, None
    for batch in batches:
        if held and columns:
            columns.add({name: cells for name, cells in held.columns.items() if not isinstance(cells, Labels)})
            yield held
        held, columns = batch, columns or _Columns(batch)
    if not (held and columns):
        return
    footer = _footer(held, columns)
    for row, what in footer.items():
        monitor.warn(f"{held.place(row)} is left out: it looks like {what}. If it is data, move it to the top.")
    if not footer:
        yield held
    elif len(footer) < held.size:
        yield without_rows(held, list(footer), readings)


def without_rows(batch: Batch, rows: list[int], readings: dict[str, Reading]) -> Batch:
    kept = take(batch, np.delete(np.arange(batch.size), rows))
    return replace(kept, columns={name: _retyped(cells, readings[name]) for name, cells in kept.columns.items()})


class _Columns:
    """The figures of the numbers in the rows so far."""

    def __init__(self, first: Batch) -> None:
        self._places = {name: place for place, name in enumerate(first.columns)}
        self.sums, self.counts = np.zeros((2, len(first.columns)))
        self.low, self.high = np.full((2, len(first.columns)), np.nan)  # of the first rows only, to save two passes

    def add(self, columns: dict[str, Array]) -> None:
        with np.errstate(all="ignore"):
            for name, values in columns.items():
                at, total = self._places[name], values.sum()
                if np.isnan(total):
                    total = (values := values[~np.isnan(values)]).sum()
                if len(values) and self.counts[at] < _SAMPLE_ROWS:
                    self.low[at] = np.fmin(self.low[at], values[:_SAMPLE_ROWS].min())
                    self.high[at] = np.fmax(self.high[at], values[:_SAMPLE_ROWS].max())
                self.sums[at] += total
                self.counts[at] += len(values)

    def summary(self, values: Array, caption: str) -> str | None:
        """What a row is, if it sums these up. `values` are NaN where it has no number."""
        with np.errstate(all="ignore"):
            sums = np.isclose(values, self.sums, ROUNDING, 0)
            means = np.isclose(values, self.sums / self.counts, 0, 10 * ROUNDING * (self.high - self.low))
            far = abs(values) > FAR_BEYOND * np.fmax(abs(self.low), abs(self.high))
        filled, ordinary = ~np.isnan(values), (self.low <= values) & (values <= self.high)
        adds_up = 2 * sums.sum() >= filled.sum() and (sums & far & (self.sums != 0)).any()
        if adds_up or (TOTAL.fullmatch(caption) and not (filled.any() and ordinary[filled].all())):
            return "a row of totals"
        return "a row of means" if _MEAN.fullmatch(caption) and 2 * means.sum() > filled.sum() else None


def _footer(batch: Batch, columns: _Columns) -> dict[int, str]:
    """The last rows that are no data, each with what it seems to be."""
    start = max(batch.size - _MOST_ROWS, 0 if columns.counts.any() else _FEWEST_ABOVE)
    if start >= batch.size:
        return {}
    numbers = {name: cell_numbers(cells) for name, cells in batch.columns.items()}
    columns.add({name: values[:start] for name, values in numbers.items()})
    tail = np.array([values[start:] for values in numbers.values()]).T
    filled = np.count_nonzero([~is_missing(cells)[start:] for cells in batch.columns.values()], axis=0)
    footer: dict[int, str] = {}
    for row, values, cells in zip(range(start, batch.size), tail, filled, strict=True):
        caption = _caption(batch, row) if cells == np.count_nonzero(~np.isnan(values)) + 1 else ""
        if what := columns.summary(values, caption):
            footer[row] = what
        elif footer and _SPREAD.fullmatch(caption):
            footer[row] = "a summary of the rows above"
        elif caption and cells == 1 < len(values) and _is_note(batch, row, caption):
            footer[row] = "a note"
        elif cells:
            columns.add(dict(zip(numbers, values[:, None], strict=True)))
    return footer


def cell_numbers(cells: Cells) -> Array:
    """All NaN for a column of words, which may have too many to look at each."""
    if isinstance(cells, Labels) and not any(map(is_number, [*cells.texts[:20], *cells.texts[-_MOST_ROWS:]])):
        return np.full(len(cells.codes), np.nan)
    return as_numbers(cells)


def _caption(batch: Batch, row: int) -> str:
    """The row's first word, unless its column has that elsewhere too."""
    for cells in batch.columns.values():
        if isinstance(cells, Labels) and (code := cells.codes[row]) >= 0 and not is_number(cells.texts[code]):
            return cells.texts[code] if np.count_nonzero(cells.codes == code) == 1 else ""
    return ""


def _is_note(batch: Batch, row: int, caption: str) -> bool:
    lines, first = batch.origin.lines, next(iter(batch.columns.values()))
    set_off = row > 1 and lines is not None and lines[row] - lines[row - 1] > 1 and lines[1] - lines[0] == 1
    return not is_missing(first)[row] and bool(_NOTE.fullmatch(caption) or (set_off and " " in caption))


def _retyped(cells: Cells, reading: Reading) -> Cells:
    """As numbers, where only the rows that are gone had a word."""
    again = reading.labels(cells) if isinstance(cells, Labels) else cells
    return cells if isinstance(again, Labels) else again
