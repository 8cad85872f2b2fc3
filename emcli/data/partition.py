"""The rows that share a value of one column, as a data set of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from emcli.data.batch import Array, Batch
from emcli.data.cells import as_labels, category, recoded
from emcli.data.encode import cells_of
from emcli.data.readers.request import batch_rows
from emcli.data.regroup import concatenate, take, units_of
from emcli.data.store import Kept
from emcli.errors import InputError

Part = list[tuple[Kept[Batch], Array]]  # batches, each with its rows that belong to the group


def partition(batches: Sequence[Kept[Batch]], column: str) -> dict[str, Part]:
    """Where each group's rows are, in the order of the groups' first rows. The rows themselves stay where they are."""
    parts: dict[str, Part] = {}
    for kept in batches:
        for name, rows in kept.apply(partial(rows_by_group, column)):
            parts.setdefault(name, []).append((kept, rows))
    return parts


def rows_by_group(column: str, batch: Batch) -> list[tuple[str, Array]]:
    labels = as_labels(cells_of(batch, column))
    labels = recoded(labels, [category(text) for text in labels.texts])
    if (missing := labels.codes < 0).any():
        raise InputError(
            f"{batch.place(int(missing.argmax()))}: the --by column '{column}' is missing. Fill it in or remove the "
            "row; if a value such as NA names a group, give --missing ''."
        )
    order = np.argsort(labels.codes, kind="stable").astype(np.min_scalar_type(-batch.size))
    runs = np.split(order, np.flatnonzero(np.diff(labels.codes[order])) + 1) if batch.size else []
    return [(labels.texts[labels.codes[rows[0]]], rows) for rows in sorted(runs, key=lambda rows: rows[0])]


def batches_of(part: Part) -> Iterator[Batch]:
    """A group's rows, in batches of the usual size."""
    run: list[Batch] = []
    for kept, rows in part:
        piece = kept.apply(take_in_units, rows.astype(np.intp))
        full = sum(each.size for each in run) + piece.size > batch_rows(len(piece.columns))
        if run and (full or piece.origin.source != run[0].origin.source):
            yield concatenate(run)
            run = []
        run.append(piece)
    yield concatenate(run)


def take_in_units(batch: Batch, rows: Array) -> Batch:
    """Rows of one sequence, case or document stay together."""
    if batch.units is None:
        return take(batch, rows)
    units, lengths = np.unique(np.searchsorted(batch.units.offsets, rows, side="right") - 1, return_counts=True)
    return replace(take(batch, rows), units=units_of(lengths, [batch.units.names[unit] for unit in units.tolist()]))
