"""Families side by side, independent within a component; and known labels, which only rule components out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells
from emcli.data.rows import Rows
from emcli.domains import LOG_ZERO
from emcli.params import Fixed, Params, Path, Stats, add
from emcli.protocol import Density, Family, Flaws, Tally

K = TypeVar("K")
V = TypeVar("V")


def _union(mappings: Iterable[Mapping[K, V]]) -> dict[K, V]:
    union: dict[K, V] = {}
    for mapping in mappings:
        union.update(mapping)
    return union


class Product(Family):
    """`label` names a column whose code, where it has one, is the row's component. Where several components
    answer to one label, `codes` gives each component's. `order` is that of the columns in a result."""

    def __init__(
        self, parts: Sequence[Family], k: int, label: str | None, order: Sequence[str] = (), codes: Array | None = None
    ) -> None:
        self.parts, self.k, self.label, self.codes = parts, k, label, codes
        self.columns = tuple(name for part in parts for name in part.columns)
        self.given = tuple(dict.fromkeys(name for part in parts for name in part.given))
        self.blocks = _union(part.blocks for part in parts)
        place = {name: index for index, name in enumerate(order)}
        labels = _union(part.labels for part in parts).items()
        self.labels = dict(sorted(labels, key=lambda item: place.get(item[0][1], -1) if len(item[0]) > 2 else -1))
        self.width, self.cost = sum(part.width for part in parts), sum(part.cost for part in parts)
        self.outcomes = math.prod(part.outcomes for part in parts)
        self.fewest, self.exact = max(part.fewest for part in parts), all(part.exact for part in parts)

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.columns, *self.given, *self._labelled)

    @property
    def _labelled(self) -> tuple[str, ...]:
        return (self.label,) if self.label else ()

    def informative(self, rows: Rows) -> Array:
        """The rows that have anything for it to explain."""
        return rows.observed((*self.columns, *self._labelled))

    def allowed(self, rows: Rows) -> Array | None:
        allowed = rows.allowed(self.label, self.k)
        return allowed if allowed is None or self.codes is None else allowed[self.codes]

    def check(self, rows: Rows) -> None:
        for part in self.parts:
            part.check(rows)

    def prepare(self, rows: Rows) -> tuple[list[Any], Array | None]:
        return [part.prepare(rows) for part in self.parts], self.allowed(rows)

    def features(self, rows: Rows) -> Array:
        return np.vstack([part.features(rows) for part in self.parts])

    def neutral(self) -> Params:
        return _union(part.neutral() for part in self.parts)

    def density(self, params: Params) -> Density:
        densities = [part.density(params) for part in self.parts]

        def density(block: tuple[list[Any], Array | None]) -> tuple[Array, Tally]:
            if len(densities) == 1 and block[1] is None:
                return densities[0](block[0][0])
            (total, *others), tallies = zip(
                *(each(data) for each, data in zip(densities, block[0], strict=True)), strict=True
            )
            for other in others:
                total += other
            if block[1] is not None:
                total = np.where(block[1], total, LOG_ZERO)
            return total, lambda posteriors: _union(tally(posteriors) for tally in tallies)

        return density

    def prior(self, params: Params, share: float) -> Stats:
        return add(part.prior(params, share) for part in self.parts)

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return _union([part.maximize(params, stats, fixed) for part in self.parts])

    def gradient(self, params: Params, stats: Stats) -> Params:
        return _union([part.gradient(params, stats) for part in self.parts])

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        by_start = zip(*(part.flaws(params, stats, fixed) for part in self.parts), strict=True)
        return [next(filter(None, flaws), None) for flaws in by_start]

    def permute(self, params: Params, order: Array) -> Params:
        return _union(part.permute(params, order) for part in self.parts)

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return _union(part.derive(params, stats) for part in self.parts)

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return [caution for part in self.parts for caution in part.cautions(params, stats)]

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return _union(part.impute(params, rows, posteriors) for part in self.parts)

    def predict(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Cells]:
        return _union(part.predict(params, rows, posteriors) for part in self.parts)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        return _union(part.simulate(params, template, components, rng) for part in self.parts)
