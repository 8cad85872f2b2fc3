"""Columns of labels. The categories of all the columns lie end to end along one axis."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.domains import Simplex, log, pseudo_likelihood
from emcli.families.linear import for_each
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats, positions
from emcli.protocol import Density, Family, Tally
from emcli.runtime.compiled import kernel

_FEATURES = 64
_KEY = "categorical.probabilities"
_gather = kernel("emcli.families.lookup_kernel", "gather")
_scatter = kernel("emcli.families.lookup_kernel", "scatter")


class Cells:
    """The categories of some columns, end to end, and then one place for a missing cell."""

    def __init__(self, names: Sequence[str], schema: Schema) -> None:
        self.names = names
        self.simplex = Simplex(*(len(schema[name].categories or ()) for name in names))
        self.total = int(self.simplex.sizes.sum())
        self.slices = {
            n: slice(at, at + m) for n, at, m in zip(names, self.simplex.offsets, self.simplex.sizes, strict=True)
        }
        self.proportions = np.concatenate([schema[name].proportions for name in names])

    def codes(self, rows: Rows) -> Array:
        """(rows, columns)"""
        codes = rows.matrix(self.names).T
        return np.where(codes < 0, self.total, codes + self.simplex.offsets).astype(np.uint32, order="C")

    def features(self, rows: Rows) -> Array:
        """Indicators, or with many categories a fixed random projection of them, which keeps distances."""
        few = self.total <= _FEATURES
        axes = np.eye(self.total) if few else np.random.default_rng(0).standard_normal((_FEATURES, self.total)) / 8
        axes = axes - self.simplex.totals(axes * self.proportions)
        return 2 * lookup("", axes[None])(self.codes(rows))[0][0]

    def likeliest(self, probabilities: Array, posteriors: Array) -> dict[str, Array]:
        """Each row's categories, from (k, categories) and (k, rows)."""
        return {name: (probabilities[:, part].T @ posteriors).argmax(0) for name, part in self.slices.items()}

    def draw(self, probabilities: Array, components: Array, rng: Generator) -> dict[str, Array]:
        return {name: draw(probabilities[:, part], components, rng) for name, part in self.slices.items()}


def lookup(key: str, log_probabilities: Array) -> Density:
    """From (starts, k, categories), which is also the shape of the expected counts.

    A block is codes (rows, columns), and the code after the last category is a missing cell.
    """
    starts, k, categories = log_probabilities.shape
    lanes = starts * k
    table = np.zeros((categories + 1, -(-lanes // 4) * 4))
    table[:-1, :lanes] = log_probabilities.reshape(lanes, -1).T

    def density(codes: Array) -> tuple[Array, Tally]:
        sums = np.empty((table.shape[1], len(codes)))
        _gather(codes, table, sums)

        def tally(posteriors: Array) -> Stats:
            counts = np.zeros_like(table)
            _scatter(codes, counts, np.ascontiguousarray(posteriors).reshape(lanes, -1))
            return {key: counts[:-1, :lanes].T.reshape(log_probabilities.shape)}

        return sums[:lanes].reshape(starts, k, -1), tally

    return density


def draw(distributions: Array, which: Array, rng: Generator) -> Array:
    """A category from distributions[which[i]] for each i: one search in all of them, laid end to end."""
    count, size = distributions.shape
    cumulative = distributions.cumsum(1)
    ladder = (cumulative / cumulative[:, -1:] + np.arange(count)[:, None]).ravel()
    return np.minimum(np.searchsorted(ladder, which + rng.random(len(which)), side="right") - which * size, size - 1)


class Categorical(Family):
    fewest = 2

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        self.columns, self.k, self.cells = tuple(names), k, Cells(names, schema)
        where = positions(k, self.cells.total)
        fields = {("columns", name, "probabilities"): where[:, part] for name, part in self.cells.slices.items()}
        self.blocks = {_KEY: Block(self.cells.simplex, where.shape, fields)}  # type: ignore[arg-type]
        self.labels = {}
        for name in names:
            self.labels["columns", name, "family"] = "categorical"
            self.labels["columns", name, "categories"] = list(schema[name].categories or ())
        self.outcomes = math.prod(map(float, self.cells.simplex.sizes))
        self.width, self.cost = len(names) // 2 + 1, len(names) * 0.6 * k

    def prepare(self, rows: Rows) -> Array:
        return self.cells.codes(rows)

    def features(self, rows: Rows) -> Array:
        return self.cells.features(rows)

    def neutral(self) -> Params:
        return {_KEY: for_each(self.cells.proportions, self.k)}

    def density(self, params: Params) -> Density:
        return lookup(_KEY, log(params[_KEY]))

    def prior(self, params: Params, share: float) -> Stats:
        counts = np.broadcast_to(share * self.cells.proportions, params[_KEY].shape)
        return {"value": pseudo_likelihood(counts, params[_KEY]), _KEY: counts}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return {_KEY: self.cells.simplex.proportions(stats[_KEY], params[_KEY])}

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {_KEY: stats[_KEY]}

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return self.cells.likeliest(params[_KEY][0], posteriors)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        return self.cells.draw(params[_KEY][0], components, rng)
