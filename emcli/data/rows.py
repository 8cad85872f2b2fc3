"""Encoded rows: what a model sees of the data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Origin, Units, number_label
from emcli.errors import InputError
from emcli.frozen import frozen


@frozen
class Rows:
    """Numbers are float64 with NaN for a missing cell; categories are integer codes with -1."""

    columns: dict[str, Array]
    size: int
    origin: Origin
    units: Units | None = None  # None: each row is a unit
    weights: Array | None = None  # of each unit; None: all 1

    @property
    def n_units(self) -> int:
        return self.size if self.units is None else len(self.units.offsets) - 1

    @property
    def offsets(self) -> Array:
        return np.arange(self.size + 1) if self.units is None else self.units.offsets

    @property
    def unit_weights(self) -> Array:
        return np.ones(self.n_units) if self.weights is None else self.weights

    @property
    def row_weights(self) -> Array:
        return self.for_rows(self.unit_weights)

    def for_rows(self, by_unit: Array) -> Array:
        """Each unit's value, on each of its rows."""
        return by_unit if self.units is None else by_unit.repeat(np.diff(self.units.offsets), axis=-1)

    def place(self, row: int) -> str:
        return self.origin.place(row, self.units)

    def matrix(self, names: Iterable[str]) -> Array:
        """(columns, rows)"""
        return np.stack([self.columns[name] for name in names])

    def observed(self, names: Iterable[str]) -> Array:
        """Which rows have a value in any of these columns."""
        found = np.zeros(self.size, bool)
        for name in names:
            if (found := found | present(self.columns[name])).all():
                break
        return found

    def allowed(self, label: str | None, k: int) -> Array | None:
        """(k, rows): the components that a column of labels leaves each row, if there is one."""
        return (self.columns[label] < 0) | (self.columns[label] == np.arange(k)[:, None]) if label else None

    def require(self, name: str, allowed: Array, complaint: str) -> None:
        """Refuse the first value of a numeric column that is present and not allowed."""
        if (wrong := np.flatnonzero(~allowed & present(self.columns[name]))).size:
            value = number_label(float(self.columns[name][wrong[0]]))
            raise InputError(f"{self.place(wrong[0])}, column '{name}': {value} {complaint}")

    def lone(self, rows: Array | slice) -> "Rows":
        """These rows, each as an unweighted unit of its own."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return Rows(columns, size, Origin(self.origin.source, None))

    def take(self, units: Array | slice) -> "Rows":
        """These units, in this order."""
        if self.units is None:
            return replace(self.lone(units), weights=None if self.weights is None else self.weights[units])
        chosen = np.arange(self.n_units)[units]
        return self.stretches(chosen, self.offsets[chosen], self.offsets[chosen + 1])

    def stretches(self, units: Array, firsts: Array, ends: Array) -> "Rows":
        """Rows firsts[i] to ends[i], which lie in units[i], as a unit each."""
        assert self.units is not None
        offsets = np.r_[0, np.cumsum(ends - firsts)]
        rows = np.arange(offsets[-1]) + (firsts - offsets[:-1]).repeat(ends - firsts)
        weights = None if self.weights is None else self.weights[units]
        return replace(self.lone(rows), units=Units(offsets, [self.units.names[u] for u in units]), weights=weights)


def present(column: Array) -> Array:
    return ~np.isnan(column) if column.dtype.kind == "f" else column >= 0


def join(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    weights = None if parts[0].weights is None else np.concatenate([part.unit_weights for part in parts])
    units = None
    if parts[0].units is not None:
        offsets = np.r_[0, np.cumsum(np.concatenate([np.diff(part.offsets) for part in parts]))]
        units = Units(offsets, [name for part in parts if part.units for name in part.units.names])
    return Rows(columns, sum(part.size for part in parts), Origin(parts[0].origin.source, None), units, weights)


def distinct(rows: Rows, names: Iterable[str], most: float = np.inf) -> tuple[Array, Array] | None:
    """One row for each distinct pattern of these columns, and each row's pattern; None if there are over `most`."""
    key, patterns = np.zeros(rows.size, np.int64), 1
    for name in names:
        codes, count = _codes(rows.columns[name])
        if count > most:
            return None
        if patterns * count >= 2**62:
            key, patterns = _codes(key, renumber=True)
        key, patterns = key * count + codes, patterns * count
    key, patterns = _codes(key, renumber=True)
    if patterns > most:
        return None
    examples = np.empty(patterns, np.int64)
    examples[key] = np.arange(rows.size)
    return examples, key


def _codes(column: Array, *, renumber: bool = False) -> tuple[Array, int]:
    """Codes from 0, and a bound on them, which is exact if they are renumbered."""
    if column.dtype.kind != "f" and (bound := int(column.max(initial=0)) + 2) <= 4 * len(column) + 256:
        codes = column.astype(np.int64) + 1
        if not renumber:
            return codes, bound
        seen = np.bincount(codes, minlength=bound) > 0
        return (np.cumsum(seen) - 1)[codes], int(seen.sum())
    values, codes = np.unique(column, return_inverse=True)
    return codes, len(values)


def patterns(rows: Rows, names: Sequence[str]) -> tuple[Array, Array] | None:
    """As `distinct`, where enough rows repeat to be worth merging. A glance at the first rows rules out most data."""
    glance = rows.lone(slice(2048))
    if names and _nearly_all_differ(glance.columns[names[0]]):
        return None
    if glance.size < rows.size and not distinct(glance, names, 0.99 * glance.size):
        return None
    return distinct(rows, names, 0.9 * rows.size)


def _nearly_all_differ(column: Array) -> bool:
    ordered = np.sort(column)
    return int(np.count_nonzero(ordered[1:] > ordered[:-1])) > 0.99 * len(column)


def merged(rows: Rows, names: Sequence[str]) -> Rows:
    """Lone rows that are equal in these columns, as one row with the sum of their weights."""
    if rows.units is not None or not (found := patterns(rows, names)):
        return rows
    examples, pattern = found
    return replace(rows.lone(examples), weights=np.bincount(pattern, rows.unit_weights))
