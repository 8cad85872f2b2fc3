"""What a figure is drawn from: a fit, in the terms of its result, and a part of some data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from emcli import fields
from emcli.applying.application import Application, Part, placeholder
from emcli.applying.predict import for_prediction, predicted
from emcli.catalog import FAMILIES
from emcli.data.batch import Array, Labels, Origin, Source
from emcli.data.names import find_column
from emcli.data.rows import Rows, join
from emcli.data.schema import Schema, having
from emcli.errors import counted
from emcli.families.assemble import families_of
from emcli.frozen import frozen
from emcli.plots.style import label, palette
from emcli.protocol import Family
from emcli.result.contents import component_noun, joint_columns
from emcli.result.saved import Saved

_MOST_ROWS = 200_000
_MOST_POINTS = 5_000


class Observed(NamedTuple):
    rows: Rows
    labels: Array  # each row's likeliest component

    def points(self) -> "Observed":
        """Few enough to be drawn one by one. The rows are in random order."""
        return Observed(self.rows.take(slice(_MOST_POINTS)), self.labels[:_MOST_POINTS])


@frozen
class View:
    application: Application
    data: Sequence[Source]
    asked: Sequence[str]  # the columns that the user chose

    @property
    def saved(self) -> Saved:
        return self.application.results.first

    @property
    def schema(self) -> Schema:
        return self.saved.schema

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """In the model's own shapes, whichever way the file spelled them."""
        saved = self.saved
        labels = {path: value for path, value in saved.model.labels.items() if value is not None}
        written = dict(fields.leaves(saved.document["parameters"]))
        return fields.write(saved.model.layout, saved.params, written | labels)

    @property
    def family(self) -> Family | None:
        """The distributions in the components, where the model is made of such."""
        return getattr(self.saved.model, "family", None)

    @cached_property
    def families(self) -> dict[str, str]:
        return families_of(self.schema, self.saved.options)

    def support(self, name: str) -> str:
        return "labels" if self.schema[name].categories else FAMILIES[self.families[name]].support

    def chosen(self, names: Sequence[str]) -> list[str]:
        return [find_column(name, names, "This figure") for name in self.asked] or list(names)

    @cached_property
    def columns(self) -> list[str]:
        return self.chosen(having(self.schema, "modelled"))

    def at_most(self, items: Sequence[Any], most: int, noun: str, remedy: str = " Choose with --columns.") -> list[Any]:
        if len(items) > most:
            self.application.monitor.note(f"The figure shows the first {most} of {counted(len(items), noun)}.{remedy}")
        return list(items[:most])

    @cached_property
    def weights(self) -> Array:
        """The components' shares; of an HMM, over a sequence of the usual length."""
        if "transitions" not in self.parameters:
            sizes = np.array(self.parameters.get("weights") or self.parameters["sizes"], float)
            return sizes / sizes.sum()
        data, moves = self.saved.document["data"], np.array(self.parameters["transitions"])
        times = np.linspace(0, np.clip(data["rows"] / max(data["units"], 1) - 1, 0, 1e9), 64).round().astype(int)
        return np.mean([self.parameters["start"] @ np.linalg.matrix_power(moves, time) for time in times], axis=0)

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def colours(self) -> Array:
        return palette(self.k)

    @property
    def names(self) -> list[str]:
        return [label(name, 24) for name in getattr(self.saved.model, "names", range(self.k))]

    @property
    def captions(self) -> list[str]:
        return [f"{name} ({weight:.0%})" for name, weight in zip(self.names, self.weights, strict=True)]

    @property
    def noun(self) -> str:
        return component_noun(self.saved.document)

    def by_component(self, name: str, key: str) -> Array | None:
        """A parameter of one column, whether the result has it under that column or in a matrix for all."""
        own = self.parameters.get("columns", {}).get(name, {})
        if key in own or key not in self.parameters:
            return np.broadcast_to(own[key], (self.k, *np.shape(own[key])[1:])) if key in own else None
        return np.array(self.parameters[key])[:, self.joint.index(name)] if name in self.joint else None

    @cached_property
    def joint(self) -> list[str]:
        return joint_columns(self.saved.document)

    def rows_at(self, name: str, values: Array, others: dict[str, float]) -> Rows:
        """Rows in which one column runs through some values. Modelled columns are missing, unless among `others`."""
        columns = {}
        for each, column in self.schema.items():
            missing, kind = (np.nan, float) if column.categories is None else (-1, np.int32)
            value = others.get(each, missing if column.role == "modelled" else placeholder(column))
            columns[each] = np.asarray(values if each == name else np.full(len(values), value), kind)
        return Rows(columns, len(values), Origin("the figure", None))

    def _labelled(self, parts: list[Part]) -> Observed:
        saved, rows = self.saved, parts[0].rows
        runs = [columns["label"] for _, columns in predicted(saved, rows, brief=True)]
        labels = np.concatenate([run.codes if isinstance(run, Labels) else run for run in runs])
        return Observed(rows, np.nan_to_num(labels, nan=-1).astype(np.int16))

    def _batches(self) -> Iterator[Observed]:
        application = replace(for_prediction(self.application), ignored=self.application.ignored)
        for source in self.data:
            yield from application.map(self._labelled, source)

    @cached_property
    def observed(self) -> Observed | None:
        """A random part of the data, of bounded size: the rows that drew the lowest numbers."""
        kept, draws, rng = list[Observed](), np.empty(0), np.random.default_rng(0)
        for rows, labels in self._batches():
            kept.append(Observed(replace(rows, units=None, weights=rows.row_weights), labels))
            draws = np.r_[draws, np.where((labels < 0) | (rows.row_weights == 0), np.inf, rng.random(rows.size))]
            order = np.argsort(draws)[: min(_MOST_ROWS, np.isfinite(draws).sum())]
            whole, labels = join([each.rows for each in kept]), np.concatenate([each.labels for each in kept])
            kept, draws = [Observed(whole.take(order), labels[order])], draws[order]
        return kept[0] if kept else None

    def sequences(self, most: int) -> list[tuple[str, Observed]]:
        """The first ones, each with its name and its Viterbi path."""

        def each() -> Iterator[tuple[str, Observed]]:
            for rows, path in self._batches():
                assert rows.units is not None
                for name, first, end in zip(rows.units.names, rows.offsets, rows.offsets[1:], strict=False):
                    yield name, Observed(rows.lone(slice(first, end)), path[first:end])

        found = list(islice(each(), most + 1))
        if len(found) > most:
            self.application.monitor.note(f"The figure shows the first {counted(most, 'sequence')}.")
        return found[:most]
