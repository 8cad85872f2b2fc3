"""Results for a caller who holds a DataFrame: with its index, and with its own values and types."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from emcli.applying.lines import Lines
from emcli.data.batch import Cells, Labels, Source
from emcli.data.cells import EXACT_INTEGERS, Reading, category, is_missing
from emcli.data.names import distinct_names, numbered_names
from emcli.data.output import Table, data_frame, joined
from emcli.data.readers.frames import IN_MEMORY, is_pandas
from emcli.monitor import Monitor

if TYPE_CHECKING:
    import pandas as pd

_PLAIN = Reading(frozenset())


def typed_frame(tables: Iterable[Table], names: Collection[str] | None = None) -> "pd.DataFrame":
    """These columns (by default, all) get the types that pandas would read them with."""
    table = joined(tables)
    return data_frame([table | {name: _numeric(table[name]) for name in table if names is None or name in names}])


def _numeric(cells: Cells) -> Cells:
    numbers = _PLAIN.labels(Labels(cells.codes, cells.texts)) if isinstance(cells, Labels) else cells
    if isinstance(numbers, Labels):
        return cells
    whole = ((numbers == np.rint(numbers)) & (abs(numbers) < EXACT_INTEGERS)).all()
    return numbers.astype(np.int64) if whole else numbers


def predictions_frame(runs: list[Lines], data: Source, copied: Mapping[str, str]) -> "pd.DataFrame":
    """Predicted categories that are numbers come as numbers, so that they compare equal with the data's."""
    labels = [name for run in runs[:1] for name, cells in run.table.items() if isinstance(cells, Labels)]
    predicted = [name for name in labels if name.startswith(("label", "prediction"))]
    if not is_pandas(data):
        return typed_frame((run.table for run in runs), [*copied, *predicted])
    frame = typed_frame((run.table for run in runs), predicted)
    source = _as_frame(data)
    rows: Any = np.concatenate([run.numbers for run in runs]) - 1
    rows = slice(None) if len(rows) == len(source) else rows
    frame.index, positions = source.index[rows], _positions(source)
    for name, original in copied.items():
        if original in positions:
            frame[name] = source.iloc[rows, positions[original]].array
    return frame


def filled_frame(data: Source, runs: Iterable[Lines]) -> "pd.DataFrame":
    """A copy with the new values. A column keeps its type, unless that cannot hold them."""
    frame = _as_frame(data).copy()
    positions = _positions(frame)
    for name, cells in joined(run.table for run in runs).items():
        if (gaps := ~is_missing(cells)).any():
            frame.isetitem(positions[name], _filled(frame.iloc[:, positions[name]], gaps, cells))
    return frame


def _filled(series: "pd.Series", gaps: Any, cells: Cells) -> Any:
    import pandas as pd

    values = series.to_numpy(object, copy=True)
    if isinstance(cells, Labels):
        known = series.cat.categories if series.dtype.name == "category" else series.dropna().unique()
        own = {category(str(value).strip()): value for value in known}
        plain = float if series.dtype.kind in "iuf" and not isinstance(_numeric(cells), Labels) else str
        values[gaps] = np.array([own.get(text, plain(text)) for text in cells.texts], object)[cells.codes[gaps]]
    else:
        values[gaps] = cells[gaps]
    filled = pd.Series(values, dtype=object)
    if series.dtype.name == "category":
        extra = pd.Index(filled.dropna().unique()).difference(series.cat.categories)
        return filled.astype(series.cat.add_categories(extra).dtype).array
    fits = series.dtype.kind in "fO" or (isinstance(cells, Labels) and series.dtype.kind in "iub")
    return (filled.astype(series.dtype) if fits else pd.to_numeric(filled)).array


def _as_frame(data: Source) -> "pd.DataFrame":
    return data.to_frame() if data.ndim == 1 else data


def _positions(frame: "pd.DataFrame") -> dict[str, int]:
    """Of its columns, by the names that the reader gives them."""
    header = list(frame.columns)
    nameless = header == list(range(len(header)))
    names = numbered_names(len(header)) if nameless else distinct_names(header, IN_MEMORY, Monitor())
    return {name: position for position, name in enumerate(names)}
