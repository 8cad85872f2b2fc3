"""Gathering the rows that share a value into units."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from emcli.data.batch import Array, Batch
from emcli.data.cells import as_labels
from emcli.data.names import find_column
from emcli.data.readers.request import batch_rows
from emcli.data.regroup import concatenate, take, units_of
from emcli.data.store import Kept, Store
from emcli.errors import InputError

_WINDOWS = 12  # in the budget; a window is there twice while its pieces are joined
_ROW_BYTES = 64  # beside its cells: a row's line, its place in the order, and its part of a group's name


def grouped(batches: Iterable[Batch], column: str, memory: int | None = None) -> Iterator[Batch]:
    """One source's rows with a unit for each value of `column`, in the order of their first rows.

    The last row of a file may belong to its first group, so all of it is read first. Beyond `memory` it waits on disk
    and is sorted some groups at a time, which gives the same batches.
    """
    with closing(Store(memory)) as store:
        kept = [store.keep(batch) for batch in batches]
        if not kept:
            return
        column, width = kept[0].apply(lambda b: (find_column(column, b.columns, b.origin.source), len(b.columns)))
        step, rows = batch_rows(width), sum(each.get().size for each in kept)
        most = rows if len(kept) == 1 else store.budget // (_WINDOWS * (8 * width + _ROW_BYTES))
        if rows <= most:
            yield from _sorted(concatenate([kept.pop(0).get() for _ in range(len(kept))]), column, step)
        else:
            for window in _windows(kept, column, step, max(1, most // step), store):
                yield from _sorted(window, column, step)


def _sorted(whole: Batch, column: str, step: int) -> Iterator[Batch]:
    groups, names = _number_groups(whole, column)
    order, lengths = np.argsort(groups, kind="stable"), np.bincount(groups)
    offsets = units_of(lengths, names).offsets
    for first, last in pairwise(_cuts(offsets, step)):
        batch = take(whole, order[offsets[first] : offsets[last]])
        yield replace(batch, units=units_of(lengths[first:last], names[first:last]))


def _cuts(offsets: Array, step: int) -> list[int]:
    """The groups at which batches of about `step` rows begin, and the number of groups."""
    cuts = [0]
    while cuts[-1] < len(offsets) - 1:
        cuts.append(max(cuts[-1] + 1, int(np.searchsorted(offsets, offsets[cuts[-1]] + step, side="right")) - 1))
    return cuts


def _windows(kept: list[Kept[Batch]], column: str, step: int, batches: int, store: Store) -> Iterator[Batch]:
    """All the rows of as many groups as make up so many batches, in the file's order."""
    register, waiting = _Register(), []
    for batch in kept:
        groups = register.enter(*batch.apply(_number_groups, column))
        waiting.append((batch, store.keep(groups), groups.min(), groups.max()))
    cuts = _cuts(np.r_[0, np.cumsum(register.lengths)], step)
    del register, kept[:]
    for first, end in pairwise([*cuts[:-1:batches], cuts[-1]]):
        pieces = [_rows_of(batch, groups.get(), first, end) for batch, groups, low, _ in waiting if low < end]
        waiting = [each for each in waiting if each[-1] >= end]
        window = concatenate([piece for piece in pieces if piece])
        del pieces
        yield window


def _rows_of(batch: Kept[Batch], groups: Array, first: int, end: int) -> Batch | None:
    wanted = (groups >= first) & (groups < end)
    return batch.apply(take, wanted) if wanted.any() else None


class _Register:
    """Numbers groups across batches by digests of their names, in a tenth of the room that the names would take.

    Two groups with one digest would only share a window, where their names tell them apart.
    """

    def __init__(self) -> None:
        self.lengths = np.empty(0, np.int64)
        self._digests, self._numbers = np.empty(0, np.uint64), np.empty(0, np.int64)  # sorted by digest

    def enter(self, groups: Array, names: list[str]) -> Array:
        """Each row's group in the whole source, from its group in one batch."""
        digests = b"".join([blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in names])
        distinct, firsts, inverse = np.unique(np.frombuffer(digests, np.uint64), True, True)
        places = np.searchsorted(self._digests, distinct)
        new = places == np.searchsorted(self._digests, distinct, side="right")
        numbers = np.empty(len(distinct), np.int64)
        numbers[~new] = self._numbers[places[~new]]
        numbers[new] = len(self.lengths) + firsts[new].argsort().argsort()
        self._digests = np.insert(self._digests, places[new], distinct[new])
        self._numbers = np.insert(self._numbers, places[new], numbers[new])
        self.lengths = np.r_[self.lengths, np.zeros(new.sum(), np.int64)]
        self.lengths[numbers] += np.bincount(inverse[groups])
        return numbers[inverse[groups]]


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
