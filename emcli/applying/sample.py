"""Simulated data from a saved fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.applying.application import Application, Part, placeholder
from emcli.applying.arguments import checked
from emcli.data.batch import Array, Cells, Origin, Source
from emcli.data.encode import unusable
from emcli.data.output import decoded
from emcli.data.readers.request import batch_rows
from emcli.data.regroup import units_of
from emcli.data.rows import Rows, join, present
from emcli.data.schema import having
from emcli.errors import InputError, listing
from emcli.frozen import frozen
from emcli.result.saved import Saved, damage_in
from emcli.values import whole

MOST = 10**10
LONGEST = 100_000_000  # steps of a sequence or words of a document, which is simulated whole


@frozen
class Simulated:
    """Whole units, or lone rows."""

    table: dict[str, Cells]
    offsets: Array
    first: int  # the number of its first unit, from 1


@frozen
class Sampler:
    """`n` counts steps where the units are sequences, and otherwise the units: rows, cases or documents."""

    application: Application
    design: Sequence[Source]  # DATA, which gives the predictors and the lengths
    n: int | None
    length: int | None
    seed: int

    @classmethod
    def of(cls, application: Application, design: Sequence[Source], n: Any, length: Any, seed: Any) -> "Sampler":
        n, length = checked(whole(1, MOST), n, "-n"), checked(whole(1, LONGEST), length, "--length")
        return cls(application, design, n, length, checked(whole(), seed, "--seed") or 0)

    @property
    def saved(self) -> Saved:
        return self.application.results.first

    @property
    def in_units(self) -> bool:
        return bool(self.application.options.group) or self.saved.recipe.unit != "case"

    @property
    def _counts_steps(self) -> bool:
        return self.saved.recipe.unit == "sequence"

    def runs(self) -> Iterator[Simulated]:
        if self.length and (self.design or not self.in_units):
            reason = "DATA gives the lengths" if self.design else "this fit has no sequences, cases or documents"
            raise InputError(f"--length does not apply: {reason}. Remove it.")
        if self.design and self.saved.recipe.unit == "document":
            raise InputError("Documents are simulated from the fit alone. Remove DATA, and give -n and --length.")
        rng, first = np.random.default_rng(self.seed), 1
        for template in self._from_design(rng) if self.design else self._from_nothing():
            yield Simulated(self._simulate(template, rng), template.offsets, first)
            first += template.n_units

    def _from_nothing(self) -> Iterator[Rows]:
        if given := having(self.saved.schema, "given"):
            raise InputError(f"This fit takes {listing(given)} as given. Name a DATA file that has them.")
        data = self.saved.document["data"]
        n = self.n or max(1, round(data["rows" if self._counts_steps else "units" if self.in_units else "n"]))
        if self._counts_steps and not self.length and data["units"] <= 1:
            length = n
        else:
            total = data["n" if self.saved.recipe.unit == "document" else "rows"]
            length = self.length or max(1, round(total / max(data["units"], 1))) if self.in_units else 1
        size = n if self._counts_steps else n * length
        if min(length, size) > LONGEST:
            raise InputError(f"One {self.saved.recipe.unit} can be at most {LONGEST:,} long. Give a smaller --length.")
        step = max(1, batch_rows(len(self.saved.schema)) // length) * length
        for start in range(0, size, step):
            rows = min(step, size - start)
            lengths = np.diff(np.r_[0 : rows : min(length, rows), rows]).astype(np.int64)
            units = units_of(lengths, [""] * len(lengths)) if self.in_units else None
            yield Rows({}, rows, Origin("the sample", None), units)

    def _from_design(self, rng: Generator) -> Iterator[Rows]:
        design = self._read_design()
        frequencies = design.unit_weights if self.saved.options.weight else np.ones(design.n_units)
        if not frequencies.any():
            raise InputError("DATA has no row with a weight above 0, so there is nothing to sample for.")
        choices = self._cycled(design, frequencies) if self._counts_steps else self._spread(design, frequencies, rng)
        return (replace(template, weights=None) for template in choices)

    def _read_design(self) -> Rows:
        schema, application = self.saved.schema, self.application
        unwanted = {name for name, column in schema.items() if column.role in ("modelled", "label")}
        application = replace(application, ignored=application.ignored | unwanted)

        def given_rows(parts: list[Part]) -> list[Rows]:
            names = having(schema, "given")
            return [replace(part.rows, columns={name: part.rows.columns[name] for name in names}) for part in parts]

        return join([rows for source in self.design for run in application.map(given_rows, source) for rows in run])

    def _spread(self, design: Rows, frequencies: Array, rng: Generator) -> Iterator[Rows]:
        """Each unit in its place, as nearly as can be in proportion to its frequency: once, if n is their number."""
        n, order = self.n or max(1, round(frequencies.sum())), rng.permutation(design.n_units)
        marks = frequencies[order].cumsum()
        marks = np.floor(marks * n / marks[-1] + rng.uniform(1e-6, 1 - 1e-6)).astype(np.int64)
        ends = np.diff(marks, prepend=0)[np.argsort(order)].cumsum()
        step = max(1, batch_rows(len(self.saved.schema)) * design.n_units // design.size)
        for start in range(0, n, step):
            yield design.take(np.searchsorted(ends, np.arange(start, min(start + step, n)), side="right"))

    def _cycled(self, design: Rows, frequencies: Array) -> Iterator[Rows]:
        """The sequences in turn, over and over, and the last one cut short."""
        units = np.arange(design.n_units).repeat(np.ceil(frequencies).astype(np.int64))
        firsts, lengths = design.offsets[units], np.diff(design.offsets)[units]
        before, total = lengths.cumsum() - lengths, int(lengths.sum())
        for left in range(self.n or total, 0, -total):
            used = before < left
            yield design.stretches(units[used], firsts[used], (firsts + np.minimum(lengths, left - before))[used])

    def _simulate(self, template: Rows, rng: Generator) -> dict[str, Cells]:
        saved, schema = self.saved, self.saved.schema
        complete = {
            name: np.where(present(values), values, placeholder(schema[name])).astype(values.dtype)
            for name, values in template.columns.items()
        }
        with damage_in(saved.source), np.errstate(all="ignore"):
            values = saved.model.simulate(saved.params, replace(template, columns=complete), rng)
        if (lacking := unusable(schema, template)).any():
            values = {
                name: np.where(lacking, np.nan if schema[name].categories is None else -1, values[name])
                for name in having(schema, "modelled")
            }
        columns = template.columns | {name: values[name] for name in having(schema, "modelled")}
        return {name: decoded(each, schema[name].categories) for name, each in columns.items()}

    def table(self, run: Simulated, *, several: bool) -> dict[str, Cells]:
        """With a column that tells the units apart, where there are `several` or the fit had one."""
        name = self.application.options.group or (self.saved.recipe.unit if several and self.in_units else None)
        if name is None:
            return run.table
        numbers = np.arange(run.first, run.first + len(run.offsets) - 1).repeat(np.diff(run.offsets))
        return {f"{name}_number" if name in run.table else name: numbers, **run.table}
