"""The runs of one state along each sequence's likeliest path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from emcli.applying.application import Application, Part
from emcli.applying.arguments import Names
from emcli.applying.predict import for_prediction, predicted, unless_long
from emcli.data.batch import Array, Cells, Labels, Source
from emcli.data.cells import as_labels
from emcli.data.output import Table, decoded, text_lines
from emcli.data.rows import Rows
from emcli.errors import InputError
from emcli.result.saved import Saved


def segment_tables(application: Application, sources: Sequence[Source], keep: Names = None) -> Iterator[Table]:
    """sequence, start, end and label. Positions count from 0, and the end is not included."""
    saved = application.results.first
    if saved.recipe.unit != "sequence":
        raise InputError(f"--segments merges the steps of sequences, and {saved.options.model} has none. Remove it.")
    if keep:
        raise InputError("A segment has many rows, so --keep does not go with --segments. Remove one of them.")
    for index, source in enumerate(sources):
        yield from chain.from_iterable(for_prediction(application).map(_tables, source, index))


def _tables(parts: list[Part]) -> Iterable[Table]:
    return unless_long((table for part in parts if part.saved for table in _segments(part.rows, part.saved)), parts)


def _segments(rows: Rows, saved: Saved) -> Iterator[Table]:
    """A table for each run of steps. The last segment of a run is held back, as it may go on in the next."""
    firsts, states, names = np.empty(0, np.int64), np.empty(0, np.int16), None
    for where, columns in predicted(saved, rows, brief=True):
        label = columns["label"]
        path, names = (label.codes, label.texts) if isinstance(label, Labels) else (label, None)
        begins = np.append(path[0] not in states, path[1:] != path[:-1])
        low, high = np.searchsorted(rows.offsets, [where[0], where[-1] + 1])
        begins[rows.offsets[low:high] - where[0]] = True
        begins = np.flatnonzero(begins)
        firsts, states = np.append(firsts, where[begins]), np.append(states, path[begins])
        if len(firsts) > 1:
            yield _table(rows, firsts, decoded(states[:-1], names))
        firsts, states = firsts[-1:], states[-1:]
    yield _table(rows, np.append(firsts, rows.size), decoded(states, names))


def _table(rows: Rows, bounds: Array, labels: Cells) -> Table:
    assert rows.units is not None
    sequence = np.searchsorted(rows.offsets, bounds[:-1], side="right") - 1
    return {
        "sequence": Labels(sequence - sequence[0], rows.units.names[sequence[0] : sequence[-1] + 1]),
        "start": bounds[:-1] - rows.offsets[sequence],
        "end": bounds[1:] - rows.offsets[sequence],
        "label": labels,
    }


def bed_chunks(tables: Iterable[Table]) -> Iterator[bytes]:
    for table in tables:
        columns = _words(table["sequence"]), table["start"], table["end"], _words(table["label"])
        lines = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
        yield text_lines(f"{name}\t{start}\t{end}\t{label}" for name, start, end, label in lines)


def _words(cells: Cells) -> Cells:
    """BED has no quotes, and its readers split at any white space."""
    labels = as_labels(cells)
    return np.array([re.sub(r"[\s\x00-\x1f]", "_", text) for text in labels.texts], object)[labels.codes]
