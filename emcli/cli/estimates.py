"""A result's parameters together with their standard errors, and their form as cells."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import groupby
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from emcli.cli.table import Table, decimals_for, number
from emcli.data.batch import Array
from emcli.data.schema import Column
from emcli.frozen import frozen
from emcli.models.posteriors import component_names
from emcli.options import Options
from emcli.params import Path
from emcli.result.saved import Document

_ESTIMATE = np.dtype([("value", float), ("error", float), ("mark", "U1")])
NIL = 1e-8  # a probability below this is as good as 0
# By the first letter of the reason that a result gives for withholding a standard error.
_MARKS = {"b": "on the boundary", "f": "fixed", "u": "not identified", "d": "derived with the data"}


class Line(NamedTuple):
    """A row of a table, before its numbers are written out."""

    stubs: Sequence[str]
    estimates: Array
    decimals: int | None = None  # None: enough for three or four digits, and for two of each standard error
    spread: float = np.inf  # a difference that must show, such as an sd beside a mean

    @classmethod
    def of_shares(cls, stubs: Sequence[str], estimates: Array, telling: float | None = None) -> "Line":
        """Probabilities have three decimals, or more to show a `telling` one: by default the largest."""
        telling = estimates["value"].max() if telling is None else telling
        return cls(stubs, estimates, max(3, decimals_for(telling, 1) + (telling < 1e-3)) if telling > NIL else 3)

    def cells(self) -> list[str]:
        values, errors = self.estimates["value"], self.estimates["error"]
        finest = min(self.spread, errors.min(where=errors > 0, initial=np.inf))
        largest = abs(values).max()
        decimals = max(decimals_for(largest, 4 if largest >= 1 else 3), decimals_for(finest, 2) if finest < 10 else 0)
        return [self._cell(value, error, mark, decimals) for value, error, mark in self.estimates.tolist()]

    def _cell(self, value: float, error: float, mark: str, decimals: int) -> str:
        if self.decimals is None:
            text, remark = number(value, decimals, error), number(error, decimals, digits=2)
        else:
            text, remark = f"{value:z.{self.decimals}f}", f"{error:.{max(self.decimals, decimals_for(error, 1))}f}"
        return f"{text} ({remark if error >= 0 else mark})" if error >= 0 or mark else text


def tabulate(title: str, header: Sequence[str], lines: Iterable[Line], note: str = "") -> Table:
    """A first stub that repeats is written once, and a stub column that is empty throughout is left out."""
    if not (lines := list(lines)):
        return Table(title, header, [])
    stubs = [at for at in range(len(lines[0].stubs)) if any(line.stubs[at] for line in lines)]
    rows = [
        [line.stubs[at] if at or not index or len(stubs) == 1 else "" for at in stubs] + line.cells()
        for _, group in groupby(lines, lambda line: line.stubs[0])
        for index, line in enumerate(group)
    ]
    return Table(title, [*(header[at] for at in stubs), *header[len(lines[0].stubs) :]], rows, len(stubs), note)


def square_roots(variances: Array) -> Array:
    """Standard deviations, with their standard errors by the delta method."""
    sds = variances.copy()
    sds["value"] = np.sqrt(variances["value"])
    sds["error"] /= 2 * np.maximum(sds["value"], 1e-300)
    return sds


@frozen
class Estimates:
    document: Document
    brief: bool  # for the summary of a fit, which leaves out the lesser tables

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.document["parameters"]

    def at(self, *path: str) -> Array:
        """A field, as an array of records that can be sliced like its numbers."""
        values = np.array(reduce(getitem, path, self.parameters), float)
        estimates = np.zeros(values.shape, _ESTIMATE)
        estimates["value"], estimates["error"] = values, np.nan
        if errors := self.document.get("standard_errors"):
            estimates["error"] = np.array(reduce(getitem, path, errors), float)
        for index, mark in self._marks.get(path, ()):
            estimates["mark"][index] = mark
        return estimates

    @cached_property
    def _marks(self) -> dict[Path, list[tuple[tuple[int, ...], str]]]:
        marks: dict[Path, list[tuple[tuple[int, ...], str]]] = {}
        for reason, places in self._withheld.items():
            for place in places:
                path = tuple(step for step in place if isinstance(step, str))
                marks.setdefault(path, []).append((tuple(place[len(path) :]), reason[0]))
        return marks

    @property
    def _withheld(self) -> Mapping[str, list[list[Any]]]:
        return self.document["fit"].get("standard_errors", {}).get("withheld", {})

    def legend(self, tables: Sequence[Table]) -> str:
        if not (kind := self.document["fit"].get("standard_errors", {}).get("kind")):
            return ""
        used = {cell[-3:] for table in tables for row in table.rows for cell in row[table.stubs :]}
        marks = "".join(f"; ({mark}) {meaning}" for mark, meaning in _MARKS.items() if f"({mark})" in used)
        return f"Standard errors ({kind}) in parentheses{marks}."

    @property
    def causes(self) -> list[str]:
        """What has effects on the columns: the factors, or else the classes."""
        return list(self.parameters.get("factors") or self.names(len(self.parameters["weights"])))

    def names(self, k: int) -> list[str]:
        """Of the components, as `predict` has them; of a grid's cells, the level of each factor."""
        if "cells" in self.parameters:
            return [",".join(map(str, levels)) for levels in self.parameters["cells"]]
        spec, label = self.document["spec"], self.document["spec"].get("label")
        schema = {label: Column(categories=self.document["data"]["columns"][label]["categories"])} if label else {}
        return component_names(schema, Options(spec["model"], names=spec.get("names"), label=label), k)
