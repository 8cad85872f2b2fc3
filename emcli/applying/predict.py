"""A line for each row, case, step or document: what identifies it, the kept columns, and what the model says."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from emcli.applying.application import Application, Part, placeholder
from emcli.applying.arguments import Names, names_of
from emcli.applying.lines import Lines, line_numbers, merged, one_table
from emcli.data import regroup
from emcli.data.batch import Array, Batch, Cells, Labels, Origin, Source
from emcli.data.names import find_column
from emcli.data.readers.request import BATCH_ROWS
from emcli.data.readers.words import WORD
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.errors import InputError, counted
from emcli.result.possible import refuse_impossible, require_possible
from emcli.result.saved import Saved

T = TypeVar("T")

_PLACE = ("sequence", "position", "document")  # A model's columns that say where a line is, and come first.


class Prediction:
    def __init__(self, application: Application, keep: Names = None) -> None:
        self.keep = names_of(keep, "--keep")
        self.application = for_prediction(application, self.keep)
        self.results, self.options = application.results, application.options
        self.copied: dict[str, str] = {}  # the columns that repeat the input's, each with its name there
        self._wordless: list[int] = []  # for each part, its documents without a word that the fit knows

    def lines(self, sources: Sequence[Source]) -> Iterator[Lines]:
        yield from one_table(self._lines_of, sources, grouped=bool(self.options.group))
        if wordless := sum(self._wordless):
            self.application.monitor.warn(
                f"The fit knows no word of {counted(wordless, 'document')}, whose label and shares say nothing."
            )
        for name, original in self.copied.items():
            if name != original and name.startswith("input_"):
                self.application.monitor.note(f"The input's '{original}' is called '{name}', as its name is taken.")

    def _lines_of(self, source: Source, index: int) -> Iterator[Lines]:
        return chain.from_iterable(self.application.map(self._batch, source, index))

    def _batch(self, parts: list[Part]) -> Iterable[Lines]:
        runs = chain.from_iterable(map(self._runs, parts))
        return [merged(list(runs))] if self.options.group or self.options.by else unless_long(runs, parts)

    def _runs(self, part: Part) -> Iterator[Lines]:
        numbers = line_numbers(part.batch)
        for where, columns in self._predicted(part, part.saved) if part.saved else self._nothing(part):
            if self.results.key:  # The fits may differ in k, but the table has one header.
                columns = {name: columns.get(name, np.full(len(where), np.nan)) for name in self._header}
            yield Lines(self._with_input(part, where, columns), numbers[where])

    def _predicted(self, part: Part, saved: Saved) -> Iterator[tuple[Array, dict[str, Cells]]]:
        if saved.recipe.unit == "document":
            words, counts = part.rows.columns[WORD], saved.schema[WORD].counts
            known = (words >= 0) & (np.greater(counts, 0)[words] if counts else True)
            self._wordless.append(int((~np.logical_or.reduceat(known, part.rows.offsets[:-1])).sum()))
        if not part.unusable.any():
            return predicted(saved, part.rows)
        blank = part.rows.for_rows(np.logical_and.reduceat(part.unusable, part.rows.offsets[:-1]))
        return ((where, _blanked(columns, blank[where])) for where, columns in predicted(saved, part.rows))

    def _nothing(self, part: Part) -> Iterator[tuple[Array, dict[str, Cells]]]:
        whole_units = self.results.first.recipe.unit == "document"
        yield part.rows.offsets[:-1] if whole_units else np.arange(part.rows.size), {}

    @cached_property
    def _header(self) -> list[str]:
        """The columns of all the fits."""
        in_units = self.results.first.recipe.unit != "case"
        tables = [
            next(saved.model.predict(saved.params, _stand_in(saved.schema, in_units), False))[1]
            for saved in self.results.fits.values()
        ]
        tables.sort(key=len, reverse=True)
        return list(dict.fromkeys(chain.from_iterable(tables)))

    def _with_input(self, part: Part, where: Array, columns: dict[str, Cells]) -> dict[str, Cells]:
        batch, place = part.batch, {name: columns[name] for name in _PLACE if name in columns}
        leading = _spelled([self.options.by], batch)
        following = _spelled([None if place else self.options.group], batch)
        following += self._kept(batch, place)
        file = {"file": Labels(np.zeros(len(where), np.int8), [str(part.name)])} if self.results.key == "file" else {}
        wanted = {name: batch.columns[name] for name in leading + following}
        taken = regroup.take(replace(batch, columns=wanted), where).columns if wanted else {}
        names = _free_names(list(wanted), [*file, *columns])
        self.copied |= {names[name]: name for name in wanted}
        first, second = ({names[name]: taken[name] for name in each} for each in (leading, following))
        return {**file, **first, **place, **second, **columns}

    def _kept(self, batch: Batch, place: Collection[str]) -> list[str]:
        saved = self.results.first
        made = {*saved.schema, *place} if saved.recipe.unit == "document" else ()  # by the reader, from the text
        names = [name for name in batch.columns if name not in made]
        if self.keep and "*" not in self.keep and not names:
            raise InputError(f"{batch.origin.source} has only documents, and no column to keep. Remove --keep.")
        return names if "*" in self.keep else [find_column(name, names, batch.origin.source) for name in self.keep]


def predicted(saved: Saved, rows: Rows, *, brief: bool = False) -> Iterator[tuple[Array, dict[str, Cells]]]:
    """The model's runs of columns, for rows that it can have produced."""
    refuse_impossible(saved, rows)
    runs = saved.model.predict(saved.params, rows, brief)
    while run := np.errstate(all="ignore")(next)(runs, None):
        if any(_has_gaps(cells) for name, cells in run[1].items() if name.startswith("p_")):
            require_possible(saved.model, saved.params, rows)
        yield run


def unless_long(runs: Iterator[T], parts: list[Part]) -> Iterable[T]:
    """Computed now, on this thread; but those of a long sequence only as they are written, to spare the memory."""
    return runs if sum(part.batch.size for part in parts) > 2 * BATCH_ROWS else list(runs)


def for_prediction(application: Application, keep: Sequence[str] = ()) -> Application:
    """Weights play no part in it, and a response may be what is asked for."""
    options = application.options
    optional = application.optional | {*filter(None, [options.response])}
    return replace(application.unweighted(), optional=optional, carried=[*keep, *filter(None, [options.group])])


def _stand_in(schema: Schema, in_units: bool) -> Rows:
    """One row of placeholders, from which a model shows the form of its output."""
    columns = {
        name: np.full(1, placeholder(column), float if column.categories is None else np.int32)
        for name, column in schema.items()
    }
    return Rows(columns, 1, Origin("", None), regroup.units_of([1], [""]) if in_units else None)


def _spelled(names: Iterable[str | None], batch: Batch) -> list[str]:
    return [find_column(name, batch.columns, batch.origin.source) for name in names if name]


def _free_names(names: list[str], reserved: list[str]) -> dict[str, str]:
    """Scripts rely on the names of the new columns, so it is the input's that give way."""
    free: dict[str, str] = {}
    for name in names:
        new = name
        while new in reserved or (new != name and (new in names or new in free.values())):
            new = f"input_{new}"
        free[name] = new
    return free


def _has_gaps(cells: Cells) -> bool:
    return not isinstance(cells, Labels) and bool(np.isnan(cells).any())


def _blanked(columns: dict[str, Cells], blank: Array) -> dict[str, Cells]:
    def emptied(cells: Cells) -> Cells:
        if isinstance(cells, Labels):
            return Labels(np.where(blank, -1, cells.codes), cells.texts)
        return np.where(blank, np.nan, cells)

    return {name: cells if name in _PLACE else emptied(cells) for name, cells in columns.items()}
