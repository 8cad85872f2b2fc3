"""Gathering the rows that share a value into units."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Batch
from emcli.data.cells import as_labels
from emcli.data.names import find_column
from emcli.data.readers.request import batch_rows
from emcli.data.regroup import concatenate, take, units_of
from emcli.errors import InputError


def grouped(batches: Iterable[Batch], column: str) -> Iterator[Batch]:
    """One source's rows with a unit for each value of `column`, in the order of their first rows.

    The last row of a file may belong to its first group, so the whole source is held in memory.
    """
    parts = list(batches)
    if not parts:
        return
    whole = concatenate(parts)
    del parts
    groups, names = _number_groups(whole, find_column(column, whole.columns, whole.origin.source))
    order = np.argsort(groups, kind="stable")
    lengths = np.bincount(groups)
    offsets = units_of(lengths, names).offsets
    first, step = 0, batch_rows(len(whole.columns))
    while first < len(names):
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + step, side="right")) - 1)
        batch = take(whole, order[offsets[first] : offsets[last]])
        yield replace(batch, units=units_of(lengths[first:last], names[first:last]))
        first = last


def _number_groups(batch: Batch, column: str) -> tuple[Array, list[str]]:
    """Each row's group, numbered by first appearance, and the groups' names."""
    labels = as_labels(batch.columns[column])
    if (missing := labels.codes < 0).any():
        raise InputError(
            f"{batch.place(int(missing.argmax()))}: '{column}' is missing, so the row belongs to no group. "
            "Fill it in or remove the row; if a value such as NA names a group, give --missing ''."
        )
    used, first_rows, groups = np.unique(labels.codes, return_index=True, return_inverse=True)
    by_appearance = np.argsort(first_rows)
    return np.argsort(by_appearance)[groups], [labels.texts[code] for code in used[by_appearance].tolist()]
