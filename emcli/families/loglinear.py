"""Categorical columns whose logits are linear in the components' scores: ordinal items, direct effects, and the
items of discrete factors.

Columns that direct effects join form one table, whose outcomes are all their combinations. A row that lacks some
of them has the table's margin as its likelihood.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import log, ratio
from emcli.errors import InputError, listing
from emcli.families.categorical import Cells, draw, lookup
from emcli.families.membership import separation
from emcli.families.predictor import Contrasts, LinearPredictor, logits_of, require_few, times
from emcli.families.softmax import softmax
from emcli.frozen import frozen
from emcli.params import Fixed, Params, Path, Stats
from emcli.protocol import Density, Family, Tally

MOST_COMBINATIONS = 4096  # of the categories in one table


@frozen
class Scores:
    """What tells the components apart: a dummy for each class, or the score of each factor."""

    values: Array  # (scores, k)
    absent: Mapping[str, Array]  # for each column, the scores that have no effect on it

    @classmethod
    def of_classes(cls, k: int, names: Sequence[str]) -> "Scores":
        return cls(np.eye(k), dict.fromkeys(names, np.arange(k) == 0))

    @property
    def design(self) -> Array:
        return np.vstack([np.ones(self.values.shape[1]), self.values])


class Form(NamedTuple):
    """Tables of one form are fitted side by side."""

    sizes: tuple[int, ...]
    ordinal: tuple[bool, ...]
    pairs: tuple[tuple[int, int], ...]  # the columns of each direct effect

    def contrasts(self) -> Contrasts:
        """The intercepts are each column's, and then the direct effects, on which no score acts."""
        own = [Contrasts.categories(size, ordinal=each) for size, each in zip(self.sizes, self.ordinal, strict=True)]
        require_few(sum(self.sizes) + sum(self.sizes[i] * self.sizes[j] for i, j in self.pairs))
        codes = np.indices(self.sizes).reshape(len(self.sizes), -1)
        parts = [each.intercepts[line] for each, line in zip(own, codes, strict=True)]
        parts += [(parts[i][:, :, None] * parts[j][:, None]).reshape(codes.shape[1], -1) for i, j in self.pairs]
        references = [each.references for each in own]
        references += [np.logical_or.outer(references[i], references[j]).ravel() for i, j in self.pairs]
        slopes = np.zeros((sum(map(len, references)), sum(self.widths)))
        for each, row, column in zip(own, _firsts(self.sizes), _firsts(self.widths), strict=True):
            slopes[row : row + len(each.slopes), column : column + each.slopes.shape[1]] = each.slopes
        return Contrasts(np.hstack(parts), slopes, np.concatenate(references))

    @property
    def widths(self) -> list[int]:
        """How many slopes each column has for one score."""
        return [1 if ordinal else size for size, ordinal in zip(self.sizes, self.ordinal, strict=True)]


def _firsts(sizes: Sequence[int]) -> Array:
    return np.cumsum(sizes) - sizes


class Tables(Family):
    """Chances and counts are (starts, tables, outcomes, k). In the margins, each column has one more category, which
    stands for any."""

    exact = False
    fewest = 2

    def __init__(self, tables: Sequence[Sequence[str]], form: Form, scores: Scores, schema: Schema) -> None:
        self.tables, self.form, self.design = tables, form, scores.design
        self.columns = tuple(name for table in tables for name in table)
        self.key, self.cells, self.k = f"tables.{self.columns[0]}", Cells(self.columns, schema), self.design.shape[1]
        self.margins = tuple(size + 1 for size in form.sizes)
        self.marginals = [[np.array(schema[name].proportions) for name in table] for table in tables]
        absent = np.array([np.repeat([scores.absent[name] for name in table], form.widths, 0) for table in tables])
        count = len(scores.values)
        self.predictor = LinearPredictor(
            self.key, form.contrasts(), len(tables), np.zeros(count), np.ones(count), absent=absent
        )
        self.blocks, self.labels = self.predictor.block(self._fields()), {}
        for name, ordinal in zip(self.columns, form.ordinal * len(tables), strict=True):
            self.labels["columns", name, "family"] = "ordinal" if ordinal else "categorical"
            self.labels["columns", name, "categories"] = list(schema[name].categories or ())
            self.labels["columns", name, "probabilities"] = None
        self.outcomes = math.prod(map(float, self.cells.simplex.sizes))
        self.width, self.cost = len(tables) // 2 + 1, len(tables) * 0.6 * self.k

    def _fields(self) -> dict[Path, Array]:
        form, fields = self.form, dict[Path, Array]()
        lengths = [*form.sizes, *(form.sizes[i] * form.sizes[j] for i, j in form.pairs)]
        for table, intercepts, slopes in zip(
            self.tables, self.predictor.intercepts, self.predictor.slopes, strict=True
        ):
            parts, effects = np.split(intercepts, _firsts(lengths)[1:]), np.split(slopes, _firsts(form.widths)[1:])
            for j, name in enumerate(table):
                fields["columns", name, "intercepts"] = parts[j]
                fields["columns", name, "effects"] = effects[j][0] if form.ordinal[j] else effects[j].T
            for (i, j), part in zip(form.pairs, parts[len(table) :], strict=True):
                fields["direct_effects", table[i], table[j]] = part.reshape(form.sizes[i], -1)
        return fields

    def _codes(self, rows: Rows, table: Sequence[str]) -> Array:
        """Each row's place in the margins of a table. The code of a missing cell, -1, wraps round to `any`."""
        return np.ravel_multi_index(tuple(rows.matrix(table)), self.margins, mode="wrap")

    def prepare(self, rows: Rows) -> Array:
        codes = [self._codes(rows, table) + at * math.prod(self.margins) for at, table in enumerate(self.tables)]
        return np.stack(codes, axis=1).astype(np.uint32)

    def features(self, rows: Rows) -> Array:
        return self.cells.features(rows)

    def neutral(self) -> Params:
        intercepts = np.zeros(self.predictor.intercepts.shape)
        intercepts[:, : sum(self.form.sizes)] = [np.concatenate(list(map(logits_of, each))) for each in self.marginals]
        return self.predictor.neutral(intercepts)

    def _chances(self, params: Params) -> tuple[Array, Array]:
        return softmax(times(self.predictor.natural(params), self.design))

    def _with_margins(self, chances: Array) -> Array:
        """(starts, tables, *margins, k)"""
        table = chances.reshape(*chances.shape[:2], *self.form.sizes, self.k)
        for axis in range(2, table.ndim - 1):
            table = np.concatenate([table, table.sum(axis, keepdims=True)], axis)
        return table

    def density(self, params: Params) -> Density:
        chances = self._chances(params)[0]
        margins = self._with_margins(chances)
        look_up = lookup(self.key, log(margins).reshape(len(margins), -1, self.k).mT)

        def density(codes: Array) -> tuple[Array, Tally]:
            logs, tally = look_up(codes)
            return logs, lambda posteriors: {self.key: tally(posteriors)[self.key].mT.reshape(margins.shape)}

        return density

    def prior(self, params: Params, share: float) -> Stats:
        """In the pseudo-cases, the columns are independent."""
        shares = np.array([math.prod(np.ix_(*each)) for each in self.marginals])[..., None] * share
        logs = self._chances(params)[1]
        counts = np.zeros((*logs.shape[:2], *self.margins, self.k))
        complete = [slice(0, size) for size in (*counts.shape[:2], *self.form.sizes)]
        counts[tuple(complete)] = shares
        return {"value": (logs * shares.reshape(len(shares), -1, 1)).sum((1, 2, 3)), self.key: counts}

    def _statistics(self, params: Params, stats: Stats) -> Stats:
        """The counts of the margins are shared out among the outcomes. Rows with no cell at all say nothing."""
        chances = self._chances(params)[0]
        factors = ratio(stats[self.key], self._with_margins(chances))
        np.moveaxis(factors, (0, 1), (-3, -2))[self.form.sizes] = 0
        for axis, size in enumerate(self.form.sizes, 2):
            factors = factors.take(range(size), axis) + factors.take([size], axis)
        return self.predictor.multinomial(self.design, chances * factors.reshape(chances.shape), chances)

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return self.predictor.maximize(params, self._statistics(params, stats), fixed)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return self.predictor.gradient(self._statistics(params, stats))

    def permute(self, params: Params, order: Array) -> Params:
        return self.predictor.rearranged(params, self.design, lambda logits: logits[..., order])

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        derived = dict[Path, Any]()
        for table, margins in zip(self.tables, self._with_margins(self._chances(params)[0])[0], strict=True):
            for j, name in enumerate(table):
                place = tuple(slice(-1) if other == j else -1 for other in range(len(table)))
                derived["columns", name, "probabilities"] = margins[place].T.tolist()
        return derived

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        runaways = self.predictor.runaways(params, self._statistics(params, stats), stats["n"][0])
        names = [name for table, away in zip(self.tables, runaways, strict=True) if away.any() for name in table]
        return [separation(listing(names))] if names else []

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        """Given the row's other cells in the same table, too."""
        imputed = {}
        for table, margins in zip(self.tables, self._with_margins(self._chances(params)[0])[0], strict=True):
            flat, codes = margins.reshape(-1, self.k), self._codes(rows, table)
            weights = ratio(posteriors.T, flat[codes])
            for j, (name, size) in enumerate(zip(table, self.form.sizes, strict=True)):
                stride = math.prod(self.margins[j + 1 :])
                first = codes - (codes // stride % (size + 1)) * stride
                imputed[name] = np.argmax([np.vecdot(flat[first + m * stride], weights) for m in range(size)], axis=0)
        return imputed

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        drawn = [draw(chances.T, components, rng) for chances in self._chances(params)[0][0]]
        codes = [line for outcomes in drawn for line in np.unravel_index(outcomes, self.form.sizes)]
        return dict(zip(self.columns, codes, strict=True))


def tables_of(
    families: Mapping[str, str], pairs: Sequence[Sequence[str]], scores: Scores, schema: Schema
) -> list[Family]:
    """For categorical and ordinal columns, and the direct effects among them."""
    joined = {name: {name} for name in families}
    for first, second in pairs:
        joined |= dict.fromkeys(both := joined[first] | joined[second], both)
    by_form: dict[Form, list[tuple[str, ...]]] = {}
    for table in dict.fromkeys(tuple(name for name in families if name in each) for each in joined.values()):
        sizes = tuple(len(schema[name].categories or ()) for name in table)
        if math.prod(sizes) > MOST_COMBINATIONS or math.prod(size + 1 for size in sizes) > 16 * MOST_COMBINATIONS:
            raise InputError(
                f"{listing(table)} form one table of {math.prod(sizes):,} combinations, which is too large (the limit "
                f"is {MOST_COMBINATIONS:,}, in about ten columns). Merge categories, or remove a direct effect."
            )
        own = tuple((table.index(first), table.index(second)) for first, second in pairs if first in table)
        by_form.setdefault(Form(sizes, tuple(families[name] == "ordinal" for name in table), own), []).append(table)
    return [Tables(tables, form, scores, schema) for form, tables in by_form.items()]
