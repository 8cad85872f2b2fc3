"""The runs of one state along each sequence's likeliest path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from emcli.applying.application import Application, Part
from emcli.applying.arguments import Names
from emcli.applying.possible import refuse_impossible
from emcli.applying.predict import for_prediction
from emcli.data.batch import Cells, Labels, Source
from emcli.data.cells import as_labels
from emcli.data.output import Table, text_lines
from emcli.errors import InputError
from emcli.result import Saved


def segment_tables(application: Application, sources: Sequence[Source], keep: Names = None) -> Iterator[Table]:
    """sequence, start, end and label. Positions count from 0, and the end is not included."""
    saved = application.results.first
    if saved.recipe.unit != "sequence":
        raise InputError(f"--segments merges the steps of sequences, and {saved.options.model} has none. Remove it.")
    if keep:
        raise InputError("A segment has many rows, so --keep does not go with --segments. Remove one of them.")
    for index, source in enumerate(sources):
        yield from chain.from_iterable(for_prediction(application).map(_tables, source, index))


def _tables(parts: list[Part]) -> list[Table]:
    return [segments_of(part, part.saved) for part in parts if part.saved]


def segments_of(part: Part, saved: Saved) -> dict[str, Cells]:
    rows, firsts, states = part.rows, [], []
    assert rows.units is not None
    refuse_impossible(saved, rows)
    previous, names = -1, None
    for where, columns in saved.model.predict(saved.params, rows, True):
        label = columns["label"]
        path, names = (label.codes, label.texts) if isinstance(label, Labels) else (label, None)
        begins = (np.diff(path, prepend=previous) != 0) | (columns["position"] == 0)
        firsts.append(where[begins])
        states.append(path[begins])
        previous = path[-1]
    first, state = np.concatenate(firsts), np.concatenate(states)
    sequence = np.searchsorted(rows.offsets, first, side="right") - 1
    return {
        "sequence": Labels(sequence, rows.units.names),
        "start": first - rows.offsets[sequence],
        "end": np.append(first[1:], rows.size) - rows.offsets[sequence],
        "label": state if names is None else Labels(state, names),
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
