"""A table with its missing cells filled in, and every other cell as it was typed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from emcli.applying.application import Application, Part
from emcli.applying.lines import Lines, line_numbers, merged, one_table
from emcli.data.batch import Array, Cells, Labels, Source
from emcli.data.cells import as_labels, is_missing
from emcli.data.names import find_column
from emcli.data.output import decoded
from emcli.data.rows import present
from emcli.data.schema import having
from emcli.errors import counted
from emcli.result.possible import refuse_impossible
from emcli.result.saved import Saved


def imputed(application: Application, sources: Sequence[Source], *, whole: bool = True) -> Iterator[Lines]:
    """Unless `whole`, only the modelled columns, with only the new values: for a caller that holds the table."""
    application = replace(application.unweighted(), carried=["*"] if whole else ())
    filled: list[int] = []
    lines_of = partial(application.map, partial(_batch, whole, filled))
    yield from one_table(lines_of, sources, grouped=bool(application.options.group))
    application.monitor.note(f"Filled {counted(sum(filled), 'missing cell')}.")


def _batch(whole: bool, filled: list[int], parts: list[Part]) -> Lines:
    runs = []
    for part in parts:
        batch, new = part.batch, _new_values(part, part.saved) if part.saved else {}
        filled.append(sum(int((~is_missing(cells)).sum()) for cells in new.values()))
        if whole:
            table = batch.columns | {name: _overlaid(batch.columns[name], cells) for name, cells in new.items()}
        else:
            table = dict.fromkeys(batch.columns, np.full(batch.size, np.nan)) | new
        runs.append(Lines(table | _record_names(part, whole), line_numbers(batch)))
    return merged(runs)


def _new_values(part: Part, saved: Saved) -> dict[str, Cells]:
    """The modelled columns under the input's names, missing wherever nothing is to be filled in."""
    refuse_impossible(saved, part.rows)
    values, new = saved.model.impute(saved.params, part.rows), {}
    for name in having(saved.schema, "modelled"):
        categories = saved.schema[name].categories
        gaps: Array = ~present(part.rows.columns[name]) & ~part.unusable
        cells = decoded(np.where(gaps, values[name], np.nan if categories is None else -1), categories)
        new[find_column(name, part.batch.columns, part.batch.origin.source)] = cells
    return new


def _overlaid(typed: Cells, new: Cells) -> Cells:
    if is_missing(new).all():
        return typed
    old, extra = as_labels(typed), as_labels(new)
    return Labels(np.where(extra.codes < 0, old.codes, extra.codes + len(old.texts)), [*old.texts, *extra.texts])


def _record_names(part: Part, whole: bool) -> dict[str, Cells]:
    """FASTA and text have no column that tells their sequences apart, so the table gets one."""
    units = part.batch.units
    if not whole or units is None or part.batch.origin.lines is not None:
        return {}
    return {"sequence": Labels(part.rows.for_rows(np.arange(len(units.names))), units.names)}
