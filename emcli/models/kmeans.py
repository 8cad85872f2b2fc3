"""k-means as hard EM, in the user's units. A missing cell adds nothing to a distance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Batch, Cells
from emcli.data.columns import Chooser
from emcli.data.readers.tables import read_table
from emcli.data.rows import Rows
from emcli.data.schema import Schema, having
from emcli.data.shards import Shards
from emcli.domains import Real, ratio
from emcli.errors import InputError
from emcli.families.linear import figures, filled
from emcli.models.posteriors import component_names, label_column
from emcli.models.starts import nearest, obeying, spread_seeds, varied_shares
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats
from emcli.protocol import Inference, Model, Plan, Recipe
from emcli.runtime.compiled import kernel

_assign = kernel("emcli.models.kmeans_kernel", "assign")
_CACHE = 60_000  # numbers in a block's working arrays


@dataclass(frozen=True)
class Table:
    values: Array  # (rows, d), centred, with NaN in the gaps
    complete: bool
    weights: Array
    allowed: Array | None  # (k, rows), where there are labels

    @property
    def size(self) -> int:
        return len(self.values)


class KMeans(Model):
    """Its objective is minus the inertia."""

    def __init__(self, schema: Schema, options: Options) -> None:
        self.names, self.label = component_names(schema, options, options.components), options.label
        self.columns, self.k = having(schema, "modelled"), len(self.names)
        self.center, d = figures(schema, self.columns, "mean"), len(self.columns)
        variance = float(figures(schema, self.columns, "variance").sum()) or 1.0
        self.layout = Layout({"centers": Block.named("centers", Real(self.center, variance**0.5), self.k, d)})
        self.labels = {("sizes",): None}
        self.plan = Plan(
            cost=5 + 1.5 * d + self.k * (1 + 0.08 * d),
            sample=max(4000, 50 * self.k),
            starts=100 if self.k > 1 else 1,
            measure="inertia",
            sign=-1,
            unit=variance / d / self.k ** (2 / d),  # a cell's share of the inertia, were there no clusters
        )

    def prepare(self, rows: Rows) -> Table:
        values = np.subtract(rows.matrix(self.columns).T, self.center, order="C")
        weights = rows.unit_weights * rows.observed(self.columns)
        return Table(values, not np.isnan(values).any(), weights, rows.allowed(self.label, self.k))

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        features = filled(sample, self.columns, self.center)[0]
        shares = nearest(spread_seeds(features, sample.unit_weights, self.k, count, rng)) * sample.unit_weights
        return self._centers(sample, shares)

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1:
            return None
        shares = (self._labels(params, sample) == np.arange(self.k)[:, None]) * sample.unit_weights
        return self._centers(sample, varied_shares(filled(sample, self.columns, self.center)[0], shares, 0, count, rng))

    def _centers(self, sample: Rows, shares: Array) -> Params:
        values, observed = filled(sample, self.columns, self.center)
        shares = obeying(sample.allowed(self.label, self.k), shares, sample.unit_weights)
        return {"centers": self.center + ratio(shares @ values.T, shares @ observed.T.astype(float))}

    def _assignments(self, params: Params, table: Table, sums: Array) -> Iterator[Array]:
        centers = np.ascontiguousarray(params["centers"] - self.center)
        starts, k, d = centers.shape
        flat, length = centers.reshape(-1, d), max(256, _CACHE // (k + d))
        for first in range(0, table.size, length):
            part = slice(first, first + length)
            values = table.values[part]
            if table.complete:
                scores = flat @ values.T
                scores -= np.vecdot(flat, flat)[:, None] / 2
            else:
                scores = flat @ np.nan_to_num(values.T) - flat**2 @ ~np.isnan(values.T) / 2
            scores = scores.reshape(starts, k, -1)
            if table.allowed is not None:
                scores = np.where(table.allowed[:, part], scores, -np.inf)
            labels = np.empty((starts, len(values)), np.int64)
            _assign(scores, values, table.weights[part], centers, labels, sums)
            yield labels

    def expect(self, params: Params, shard: Table) -> Stats:
        starts, k, d = params["centers"].shape
        sums, sizes, first = np.zeros((starts, k, 3, d)), np.zeros((starts, k)), 0
        for labels in self._assignments(params, shard, sums):
            if not shard.complete:
                weights = shard.weights[first : (first := first + labels.shape[1])]
                sizes += [np.bincount(line, weights, k) for line in labels]
        sizes = sums[:, :, 0, 0] if shard.complete else sizes
        return {"value": -sums[:, :, 2].sum((1, 2)), "n": sizes.sum(1), "sizes": sizes, "sums": sums}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        """An empty cluster moves into the cluster and column with the most inertia, one sd from the centre."""
        seen, sums, squares = np.moveaxis(stats["sums"], 2, 0)
        centers = params["centers"] + ratio(sums, seen)
        spread = np.maximum(squares - ratio(sums**2, seen), 0)
        for start, empty in np.argwhere(stats["sizes"] == 0):
            widest = (start, *np.unravel_index(spread[start].argmax(), spread.shape[1:]))
            centers[start, empty] = centers[widest[:2]]
            centers[start, empty, widest[2]] += np.sqrt(ratio(spread[widest], seen[widest]))
            spread[widest] /= 4
        return {"centers": centers}

    def nat(self, stats: Stats) -> float:
        return -2 * float(stats["value"][0] / stats["sums"][0, :, 0].sum())

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {"centers": 2 * stats["sums"][:, :, 1]}

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return {("sizes",): [int(size) if size.is_integer() else size for size in stats["sizes"][0].tolist()]}

    def figures(self, params: Params, stats: Stats) -> dict[str, Any]:
        """For a range of k: the BIC of Gaussians with one variance, each row taken to be of its cluster."""
        inertia, n, cells = -float(stats["value"][0]), stats["n"][0], stats["sums"][0, :, 0].sum()
        sizes, variance = stats["sizes"][0][stats["sizes"][0] > 0], max(inertia / cells, 1e-300)
        deviance = cells * np.log(2 * np.pi * np.e * variance) - 2 * sizes @ np.log(sizes / n)
        return {"inertia": inertia + 0.0, "bic": float(deviance + self.k * (len(self.columns) + 1) * np.log(n or 1))}

    def _labels(self, params: Params, rows: Rows) -> Array:
        sums = np.zeros((1, self.k, 3, len(self.columns)))
        return np.hstack([np.empty((1, 0), int), *self._assignments(params, self.prepare(rows), sums)])[0]

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]:
        residuals = rows.matrix(self.columns).T - params["centers"][0, self._labels(params, rows)]
        yield Inference(-np.nansum(residuals**2, axis=1))

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        labels = self._labels(params, rows)
        distances = np.sqrt(np.nansum((rows.matrix(self.columns).T - params["centers"][0, labels]) ** 2, axis=1))
        if (blank := ~rows.observed(self.columns)).any():
            labels[blank], distances[blank] = -1, np.nan
        yield np.arange(rows.size), label_column(self.names, labels) | {"distance": distances}

    def impute(self, params: Params, rows: Rows) -> dict[str, Array]:
        return dict(zip(self.columns, params["centers"][0].T[:, self._labels(params, rows)], strict=True))

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        raise InputError("k-means has centres but no distribution to sample from. Fit gmm --covariance EII for one.")


def _choose(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    chooser = Chooser.of(batches, options, monitor)
    schema = {name: chooser.numeric(name) for name in chooser.families(lambda _: "gaussian", constants=True)}
    return schema | chooser.supporting(), replace(chooser.options, columns=tuple(schema), exclude=())


KMEANS = Recipe(read_table, _choose, KMeans, needs_k=True)
