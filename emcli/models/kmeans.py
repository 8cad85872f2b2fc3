"""k-means as hard EM, in the user's units. A missing cell adds nothing to a distance."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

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
from emcli.models.starts import nearest, obeying, spread_seeds
from emcli.models.variations import by_inertia, varied_shares
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats
from emcli.protocol import Inference, Model, Plan, Recipe
from emcli.runtime.compiled import kernel
from emcli.runtime.tiles import tiled

_assign = kernel("emcli.models.kmeans_kernel", "assign")
_NO_LABELS = np.empty(0, np.int64)


class Table(NamedTuple):
    tiles: Array  # centred, with 0 in the gaps
    seen: Array  # like the tiles; empty if there are no gaps
    known: Array  # each row's label or −1; empty if there are none
    weights: Array

    @property
    def size(self) -> int:
        return len(self.weights)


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
            cost=4 + 0.6 * d + self.k * (0.3 + 0.07 * d),
            sample=max(4000, 50 * self.k),
            starts=100 if self.k > 1 else 1,
            measure="inertia",
            sign=-1,
            unit=variance / d / self.k ** (2 / d),  # a cell's share of the inertia, were there no clusters
        )

    def prepare(self, rows: Rows) -> Table:
        values, observed = filled(rows, self.columns, self.center)
        seen = tiled(observed[:, : 0 if observed.all() else None])
        known = rows.columns[self.label] if self.label else np.empty(0)
        return Table(tiled(values), seen, known.astype(np.int64), rows.unit_weights * observed.any(0))

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        features = filled(sample, self.columns, self.center)[0]
        shares = nearest(spread_seeds(features, sample.unit_weights, self.k, count, rng)) * sample.unit_weights
        return self._centers(sample, shares)

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1:
            return None
        shares = (self._labels(params, sample) == np.arange(self.k)[:, None]) * sample.unit_weights
        features = filled(sample, self.columns, self.center)[0]
        return self._centers(sample, varied_shares(features, shares, 0, count, rng, by_inertia))

    def _centers(self, sample: Rows, shares: Array) -> Params:
        values, observed = filled(sample, self.columns, self.center)
        shares = obeying(sample.allowed(self.label, self.k), shares, sample.unit_weights)
        sizes = shares.sum(-1, keepdims=True) if observed.all() else shares @ observed.T.astype(float)
        return {"centers": self.center + ratio(shares @ values.T, sizes)}

    def expect(self, params: Params, shard: Table, labels: Array = _NO_LABELS) -> Stats:
        starts, k, d = params["centers"].shape
        sums, centers = np.zeros((starts, k, 2 + 2 * d)), np.ascontiguousarray(params["centers"] - self.center)
        _assign(shard.tiles, shard.seen, shard.known, shard.weights, centers, labels, sums)
        sizes, inertia = sums[..., 0], sums[..., 1]
        seen = sums[..., 2 + d :] if len(shard.seen) else sizes[..., None].repeat(d, axis=-1)
        totals = {"value": -inertia.sum(1), "n": sizes.sum(1)}
        return totals | {"sizes": sizes, "inertia": inertia, "sums": sums[..., 2 : 2 + d], "seen": seen}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        """An empty cluster moves next to the centre with the most inertia, and so takes about half of its rows."""
        centers = np.where(stats["seen"] > 0, self.center + ratio(stats["sums"], stats["seen"]), params["centers"])
        inertia, slant = stats["inertia"].copy(), np.sin(np.arange(1, centers.shape[-1] + 1)) / centers.shape[-1]
        for start, empty in np.argwhere(stats["sizes"] == 0):
            widest = start, inertia[start].argmax()
            centers[start, empty] = (
                centers[widest] + slant * np.sqrt(ratio(inertia[widest], stats["sizes"][widest])) / 10
            )
            inertia[widest] /= 4
        return {"centers": centers}

    def nat(self, objective: float, n: float) -> float:
        return -2 * objective / (n * len(self.columns) or 1)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {"centers": 2 * (stats["sums"] - stats["seen"] * (params["centers"] - self.center))}

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return {("sizes",): [int(size) if size.is_integer() else size for size in stats["sizes"][0].tolist()]}

    def figures(self, params: Params, stats: Stats) -> dict[str, Any]:
        """For a range of k: the BIC of Gaussians with one variance, each row taken to be of its cluster."""
        inertia, n, cells = -float(stats["value"][0]), stats["n"][0], stats["seen"][0].sum()
        sizes, variance = stats["sizes"][0][stats["sizes"][0] > 0], max(inertia / cells, 1e-300)
        deviance = cells * (np.log(2 * np.pi * variance) + 1) - 2 * sizes @ np.log(sizes / n)
        return {"inertia": inertia + 0.0, "bic": float(deviance + self.k * (len(self.columns) + 1) * np.log(n or 1))}

    def _labels(self, params: Params, rows: Rows) -> Array:
        labels = np.empty(rows.size, np.int64)
        self.expect(params, self.prepare(rows), labels)
        return labels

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
