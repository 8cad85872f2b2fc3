"""Reading the files of Stata and SPSS, with their missing codes and value labels."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyreadstat

from emcli.data.batch import Array, Batch, Labels, number_label
from emcli.data.readers.files import File, unreadable_as
from emcli.data.readers.frames import read_columns, series_values
from emcli.data.readers.request import Request
from emcli.errors import listing


def read_statistical(file: File, request: Request) -> Iterator[Batch]:
    kind, read = ("Stata", pyreadstat.read_dta) if file.format == "stata" else ("SPSS", pyreadstat.read_sav)
    request.monitor.progress(f"Reading {file.name}", 0, None)
    content: Any = file.seekable()
    with unreadable_as(kind, file, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        frame, metadata = read(content, encoding=request.options.encoding)
    columns = {str(name): series_values(series) for name, series in frame.items()}
    partly_labelled = []
    for name, value_labels in metadata.variable_value_labels.items():
        values = frame[name].dropna().unique().tolist()
        if all(value in value_labels for value in values):
            codes = sorted(values)
            positions = frame[name].map({code: position for position, code in enumerate(codes)})
            columns[name] = _labels(
                positions.fillna(-1).to_numpy(np.int32), {code: value_labels[code] for code in codes}
            )
        elif any(value in value_labels for value in values):
            partly_labelled.append(name)
    if partly_labelled:
        request.monitor.note(
            f"{file.name}: only some values have labels, so codes are used in {listing(partly_labelled)}."
        )
    return read_columns(columns, file.name, request)


def _labels(positions: Array, value_labels: Mapping[Any, str]) -> Labels:
    """Two codes that share a label stay apart."""
    uses = Counter(value_labels.values())
    texts = [
        label if uses[label] == 1 else f"{label} ({number_label(code) if isinstance(code, float) else code})"
        for code, label in value_labels.items()
    ]
    return Labels(positions, texts, ordered=True)
