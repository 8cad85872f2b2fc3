"""From a batch of cells to the rows of a schema."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels
from emcli.data.cells import as_labels, as_numbers, category, is_quantity
from emcli.data.names import find_column
from emcli.data.rows import Rows, present
from emcli.data.schema import Column, Schema, having
from emcli.data.spellings import twins
from emcli.errors import InputError, listing

_LARGEST = 1e100  # Weighted sums of its square must not overflow.


def encode(schema: Schema, batch: Batch, optional: Collection[str] = ()) -> Rows:
    """Columns are matched by name. One that is `optional` and absent counts as all missing."""
    folded = {name.casefold() for name in batch.columns}
    columns = {}
    for name, column in schema.items():
        absent = name in optional and name.casefold() not in folded
        cells = np.full(batch.size, np.nan) if absent else cells_of(batch, name)
        columns[name] = (
            _numbers(cells, name, batch) if column.categories is None else _codes(cells, name, column, batch)
        )
    rows = Rows(columns, batch.size, batch.origin, batch.units)
    for name in having(schema, "weight"):
        if name.casefold() in folded:
            rows = replace(rows, weights=_weights(rows, name))
    return _blank_unusable(schema, rows)


def cells_of(batch: Batch, name: str) -> Cells:
    return batch.columns[name if name in batch.columns else find_column(name, batch.columns, batch.origin.source)]


def unusable(schema: Schema, rows: Rows) -> Array:
    """The rows that lack something that the model takes as given, such as a predictor."""
    lacking = np.zeros(rows.size, bool)
    for name in having(schema, "given"):
        lacking |= ~present(rows.columns[name])
    return lacking


def _blank_unusable(schema: Schema, rows: Rows) -> Rows:
    """They keep their place, with nothing observed."""
    if not having(schema, "given") or not (lacking := unusable(schema, rows)).any():
        return rows
    columns = dict(rows.columns)
    for name in having(schema, "modelled") + having(schema, "label"):
        columns[name] = columns[name].copy()
        columns[name][lacking] = np.nan if schema[name].categories is None else -1
    return replace(rows, columns=columns)


def _numbers(cells: Cells, name: str, batch: Batch) -> Array:
    if isinstance(cells, Labels):
        numbers = as_numbers(cells)
        if (words := np.isnan(numbers) & (cells.codes >= 0)).any():
            row = int(words.argmax())
            raise InputError(not_a_number(name, cells.texts[cells.codes[row]], batch.place(row)))
        cells = numbers
    if max(np.fmax.reduce(cells, initial=0), -np.fmin.reduce(cells, initial=0)) > _LARGEST:
        row = int((abs(cells) > _LARGEST).argmax())
        raise InputError(
            f"{batch.place(row)}, column '{name}': {cells[row]:g} is too large to compute with (the limit is "
            f"{_LARGEST:g}). Correct it, or if it stands for a missing value, list it in --missing."
        )
    return cells


def not_a_number(name: str, word: str, place: str) -> str:
    how = " (no units, signs of currency or thousands separators)" if is_quantity(word) else ""
    return (
        f"{place}, column '{name}': '{word}' is not a number. Correct the cell{how}, list it in --missing if it "
        "means missing, or leave the column out with --exclude."
    )


def _codes(cells: Cells, name: str, column: Column, batch: Batch) -> Array:
    assert column.categories is not None
    labels = as_labels(cells)
    known = {category(label): code for code, label in enumerate(column.categories)}
    if not column.open and (others := set(map(category, labels.texts)) - known.keys()):
        known |= _respelled(others, known)
    unknown = -1 if column.open else -2
    table = [known.get(category(text), unknown) for text in labels.texts]
    codes = np.array([*table, -1], np.int8 if len(known) < 127 else np.int32)[labels.codes]
    if -2 in table and (codes == -2).any():
        row = int((codes == -2).argmax())
        raise InputError(
            f"{batch.place(row)}, column '{name}': '{labels.texts[labels.codes[row]]}' is not one of its categories "
            f"({listing(column.categories)}). Correct it, list it in --missing, or fit with it among the categories."
        )
    return codes


def _respelled(labels: set[str], known: dict[str, int]) -> dict[str, int]:
    """The codes of those labels that are another spelling of just one category."""
    codes: dict[str, int] = {}
    for group in twins(labels | known.keys()):
        if len(matches := known.keys() & group) == 1:
            codes |= dict.fromkeys(group, known[matches.pop()])
    return codes


def _weights(rows: Rows, name: str) -> Array:
    weights = rows.columns[name]
    if (missing := np.isnan(weights)).any():
        raise InputError(f"{rows.place(int(missing.argmax()))}: the weight '{name}' is missing. Give one, or 0.")
    rows.require(name, weights >= 0, "is negative, which a weight cannot be. Correct it.")
    rows.require(name, weights <= 1e15, "is too large for a weight (the limit is 1e15). Rescale the weights.")
    return one_for_each_unit(rows, name)


def one_for_each_unit(rows: Rows, name: str) -> Array:
    """The values of a column that belongs to whole units. Some rows of a unit may leave it blank."""
    values = rows.columns[name]
    if rows.units is None or not rows.size:
        return values
    by_unit = np.fmax.reduceat(values, rows.offsets[:-1])
    if (differs := (values != rows.for_rows(by_unit)) & present(values)).any():
        row = int(differs.argmax())
        unit = rows.units.names[rows.units.holding(row)]
        raise InputError(
            f"{rows.place(row)}: '{name}' varies within '{unit}', but it belongs to a whole case or sequence. "
            "Give all the rows of a group the same value."
        )
    return by_unit
