"""Reading new data for saved fits: each batch is cut into the parts that belong to one fit, and encoded for it."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from emcli.applying.arguments import Names, names_of
from emcli.data.batch import Array, Batch, Labels, Source
from emcli.data.encode import encode, unusable
from emcli.data.names import find_column
from emcli.data.partition import rows_by_group, take_in_units
from emcli.data.readers.files import is_path
from emcli.data.readers.request import Request
from emcli.data.rows import Rows, present
from emcli.data.schema import Column, having
from emcli.errors import InputError, counted, listing, suggestion
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import READING_KEYS, Options, convert
from emcli.result.file import Results
from emcli.result.saved import Saved
from emcli.runtime.blas import serial_blas
from emcli.runtime.threads import map_ahead

T = TypeVar("T")


@frozen
class Part:
    """The rows of a batch that belong to one fit."""

    name: str | None  # of its group or file
    saved: Saved | None  # None: that fit failed
    batch: Batch  # with the carried columns as typed
    rows: Rows

    @cached_property
    def unusable(self) -> Array:
        return unusable(self.saved.schema if self.saved else {}, self.rows)

    @property
    def lacking(self) -> set[str]:
        """The columns that make rows unusable."""
        given = having(self.saved.schema, "given") if self.saved and self.unusable.any() else []
        return {name for name in given if not present(self.rows.columns[name]).all()}


@frozen
class Application:
    results: Results
    options: Options  # the fit's, with the user's ways of reading this data
    monitor: Monitor
    ignored: frozenset[str] = frozenset()  # columns that count as all missing
    optional: frozenset[str] = frozenset()  # columns that do so if the data lacks them
    carried: Collection[str] = ()  # columns whose text is wanted as typed; "*" is all
    screen: Callable[[Batch], Batch] | None = None  # takes out rows that are not to be encoded

    @classmethod
    def of(cls, results: Results, reading: Mapping[str, Any], monitor: Monitor, ignore: Names = None) -> "Application":
        saved = results.first
        for key in reading.keys() - set(READING_KEYS):
            raise InputError(f"Unknown keyword '{key}'. {suggestion(key, READING_KEYS)}")
        options = replace(saved.options, **convert(saved.options.model, reading))
        ignored = frozenset(_ignorable(name, saved) for name in names_of(ignore, "--ignore"))
        optional = frozenset(having(saved.schema, "weight") + having(saved.schema, "label"))
        by, group = options.by if results.key else None, None if options.group in ignored else options.group
        return cls(results, replace(options, by=by, group=group), monitor, ignored, optional)

    def unweighted(self) -> "Application":
        return replace(self, ignored=self.ignored | {*having(self.results.first.schema, "weight")})

    def map(self, work: Callable[[list[Part]], T], source: Source, index: int = 0) -> Iterator[T]:
        """Work on the parts of each batch of a source, on threads and in order."""
        if index == 0 and is_path(source) and (inherited := self._inherited):
            self.monitor.note(f"Reading {source} as the fit's data was read: {inherited}")
        verbatim = [*self._typed, *filter(None, [self.options.by])]
        options = self._with_markers_of(self._required)
        path = os.fspath(source) if is_path(source) else str(index)  # A table in memory is known by its place.
        file = self.results.name_of_file(path) if self.results.key == "file" else None
        lacking, columns = 0, set[str]()
        with serial_blas():
            batches = self.results.first.recipe.read(source, options, self.monitor, verbatim)
            tasks = map_ahead(partial(self._work, work, file), self._checked(batches), self.options.threads)
            for result, unusable_rows, with_gaps, failed in tasks:
                lacking, columns = lacking + unusable_rows, columns | with_gaps
                for name in failed:
                    self.monitor.warn(f"'{name}' gets no result, as its fit failed: {self.results.failures[name]}")
                yield result
        if lacking:
            given = listing(sorted(columns))
            self.monitor.warn(f"{counted(lacking, 'row')} cannot be used, for lack of a value in {given}.")

    @property
    def _inherited(self) -> str:
        """The fit's flags that would garble a file of another make."""
        fitted = self.results.first.options
        given = {key: getattr(self.options, key) for key in ("format", "delimiter", "decimal", "encoding")}
        flags = [f"--{key} {value!r}" for key, value in given.items() if value and value == getattr(fitted, key)]
        return " ".join(flags + ["--no-header"] * bool(fitted.no_header and self.options.no_header))

    @cached_property
    def _required(self) -> set[str]:
        names = {*self.results.first.schema, *filter(None, [self.options.group, self.options.by])}
        return {name.casefold() for name in names - self.optional - self.ignored}

    @cached_property
    def _typed(self) -> list[str]:
        """A reader refuses missing markers for an absent column, so a column that may be absent gets them later."""
        marked = self.options.missing if isinstance(self.options.missing, dict) else {}
        return [*self.carried, *(name for name in marked if name.casefold() not in self._required)]

    def _with_markers_of(self, folded: Collection[str]) -> Options:
        if not isinstance(missing := self.options.missing, dict):
            return self.options
        return replace(self.options, missing={name: missing[name] for name in missing if name.casefold() in folded})

    def _checked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for number, batch in enumerate(batches):
            if number == 0:
                self._check_columns(batch)
            yield batch

    def _check_columns(self, batch: Batch) -> None:
        found, source = {name.casefold() for name in batch.columns}, batch.origin.source
        for name, column in self.results.first.schema.items():
            if name in self.ignored:
                continue
            if name.casefold() in found:
                if column.role == "label":
                    self.monitor.note(f"The labels in '{name}' are taken as known; --ignore {name} sets them aside.")
            elif name not in self.optional:
                remedy = f"; predict and score can also --ignore {name}" if column.role == "modelled" else ""
                raise InputError(
                    f"{source} has no column '{name}', which the fit uses; it has {listing(batch.columns)}. "
                    f"Add or rename the column{remedy}."
                )
            elif column.role == "weight":
                self.monitor.note(f"{source} has no column '{name}', so every row has weight 1.")

    def _work(
        self, work: Callable[[list[Part]], T], file: str | None, batch: Batch
    ) -> tuple[T, int, set[str], list[str]]:
        with np.errstate(all="ignore"):
            batch = self.screen(batch) if self.screen else batch
            named = self._by_group(batch, self.options.by) if self.options.by else [(file, batch)]
            parts = [self._part(name, each) for name, each in named]
            failed = [str(part.name) for part in parts if not part.saved]
            lacking = {name for part in parts for name in part.lacking}
            return work(parts), sum(int(part.unusable.sum()) for part in parts), lacking, failed

    def _part(self, name: str | None, batch: Batch) -> Part:
        saved = self.results.fits.get(name)
        schema = saved.schema if saved else {}
        ignored = {name.casefold() for name in self.ignored}
        understood = self._understood(batch, schema)
        columns = {name: cells for name, cells in understood.columns.items() if name.casefold() not in ignored}
        return Part(name, saved, batch, encode(schema, replace(batch, columns=columns), self.optional | self.ignored))

    def _understood(self, batch: Batch, names: Collection[str]) -> Batch:
        """With these columns read as a fit reads them, where they were carried as typed."""
        typed = {name.casefold() for name in names}
        if "*" not in self.carried:
            typed &= {name.casefold() for name in self._typed}
        if not typed or self.results.first.recipe.unit == "document":  # Words and counts are the reader's own.
            return batch
        options = self._with_markers_of({name.casefold() for name in batch.columns})
        readings = Request(options, self.monitor).readings(list(batch.columns), batch.origin.source)
        changed = {
            name: readings[name].labels(cells)
            for name, cells in batch.columns.items()
            if name.casefold() in typed and isinstance(cells, Labels)
        }
        return replace(batch, columns=batch.columns | changed)

    def _by_group(self, batch: Batch, by: str) -> Iterator[tuple[str, Batch]]:
        for name, rows in rows_by_group(by, batch):
            if name not in self.results.fits and name not in self.results.failures:
                raise InputError(
                    f"{batch.place(rows[0])}, column '{by}': {self.results.source} has no fit for '{name}', only for "
                    f"{listing(self.results.fits)}. Remove its rows, or use one fit for all with --pick."
                )
            part = take_in_units(batch, rows.astype(np.intp))
            if part.units and list(part.units.names) == [batch.origin.source]:  # The file's name would fit any group.
                part = replace(part, units=replace(part.units, names=[name]))
            yield name, part


def _ignorable(name: str, saved: Saved) -> str:
    name = find_column(name, [*saved.schema, *filter(None, [saved.options.group])], "The fit")
    if name in having(saved.schema, "given"):
        raise InputError(f"The fit takes '{name}' as given and cannot do without it. Remove it from --ignore.")
    return name


def placeholder(column: Column) -> float:
    """A value that any model of this column can take."""
    return column.low if column.categories is None else -1 if column.role == "label" else 0
