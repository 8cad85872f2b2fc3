"""Cutting batches apart and joining them."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TypeVar

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels, Origin, Units
from emcli.data.cells import as_labels, recoded

Key = TypeVar("Key")
Item = TypeVar("Item", bound=Sized)


def take(batch: Batch, rows: Array) -> Batch:
    """Some rows, by index or mask, each standing alone."""
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    columns = {
        name: take_labels(cells, rows) if isinstance(cells, Labels) else cells[rows]
        for name, cells in batch.columns.items()
    }
    return Batch(columns, len(rows), batch.origin.take(rows))


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Batches with the same columns as one, which names the first one's source."""
    if len(batches) == 1:
        return batches[0]
    first = batches[0]
    columns = {name: _join_cells([batch.columns[name] for batch in batches]) for name in first.columns}
    origin = Origin(first.origin.source, _join_lines([batch.origin.lines for batch in batches]), first.origin.word)
    return Batch(columns, sum(batch.size for batch in batches), origin, _join_units(batches))


def packed(items: Iterable[tuple[Key, Item]], most: int) -> Iterator[list[tuple[Key, Item]]]:
    """Sequences or texts, with their names, in runs whose lengths add up to `most`; a longer one stands alone."""
    run: list[tuple[Key, Item]] = []
    length = 0
    for key, item in items:
        if run and length + len(item) > most:
            yield run
            run, length = [], 0
        run.append((key, item))
        length += len(item)
    if run:
        yield run


def units_of(lengths: Sequence[int] | Array, names: Sequence[str]) -> Units:
    return Units(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64), names)


def take_labels(cells: Labels, rows: Array | slice) -> Labels:
    """With only the texts in use, unless they are ordered."""
    if cells.ordered:
        return Labels(cells.codes[rows], cells.texts, ordered=True)
    used, codes = np.unique(cells.codes[rows], return_inverse=True)
    texts = [cells.texts[code] for code in used.tolist() if code >= 0]
    return Labels((codes - (len(used) - len(texts))).astype(np.int32), texts)


def _join_cells(parts: list[Cells]) -> Cells:
    numbers = [part for part in parts if not isinstance(part, Labels)]
    if len(numbers) == len(parts):
        return np.concatenate(numbers)
    labelled, texts, codes = [as_labels(part) for part in parts], list[str](), []
    for part in labelled:
        codes.append(np.where(part.codes < 0, -1, part.codes.astype(np.int32) + len(texts)))
        texts += part.texts
    return recoded(Labels(np.concatenate(codes), (), all(part.ordered for part in labelled)), texts)


def _join_lines(parts: list[range | Array | None]) -> Array | None:
    known = [
        np.arange(part.start, part.stop, part.step) if isinstance(part, range) else part
        for part in parts
        if part is not None
    ]
    return np.concatenate(known) if len(known) == len(parts) else None


def _join_units(batches: Sequence[Batch]) -> Units | None:
    parts = [batch.units for batch in batches if batch.units]
    if len(parts) < len(batches):
        return None
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return units_of(lengths, [name for part in parts for name in part.names])
