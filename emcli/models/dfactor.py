"""Discrete factors (Magidson and Vermunt 2001): a mixture over a grid, in which columns have main effects only."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.catalog import MODELS
from emcli.data.batch import Array, Batch, Cells
from emcli.data.names import find_column
from emcli.data.readers.tables import read_table
from emcli.data.rows import Rows
from emcli.data.schema import Schema, having
from emcli.data.shards import Shards
from emcli.errors import InputError, counted, listing, suggestion
from emcli.families.assemble import families_of
from emcli.families.effects import GaussianEffects, PoissonEffects
from emcli.families.loglinear import Scores, tables_of
from emcli.families.product import Product
from emcli.models.grid import Grid, factors_of
from emcli.models.mixture import Mixture, choose_columns
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Params, Path, Stats
from emcli.protocol import Family, Recipe

_NUMERIC = {"gaussian": GaussianEffects, "poisson": PoissonEffects}
_FAMILIES = MODELS["dfactor"].families
_SAMPLE = 4000


class DFactor(Mixture):
    def __init__(self, schema: Schema, options: Options) -> None:
        self.grid, self.families = Grid(schema, options), families_of(schema, options)
        zeros = [set((options.zero_effects or {}).get(factor, ())) for factor in self.grid.factors]
        scores = Scores(self.grid.scores, {name: np.array([name in each for each in zeros]) for name in self.families})
        family = Product(
            _parts(self.families, scores, schema, options), self.grid.k, options.label, list(self.families),
            self.grid.levels[0],
        )  # fmt: skip
        super().__init__(self.grid, family, [str(cell) for cell in range(self.grid.k)], options.prior)
        self.labels = {**self.labels, ("loadings",): None}
        self.plan = replace(self.plan, sample=_SAMPLE, distinct=False)
        # Factors of one kind can change places.
        self.kinds = [(size, sorted(each)) for size, each in zip(self.grid.shape, zeros, strict=True)]

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        """Each factor cuts the rows along a random direction, drawn toward the longest axis that is left."""
        sample = self._usable(sample)
        features, weights = self._features(sample), sample.unit_weights
        features = features - (features @ weights / weights.sum())[:, None]
        scatter, cells = (features * weights) @ features.T, np.zeros((count, sample.size), int)
        earlier = list[Array]()
        for size in self.grid.shape:
            directions, pulls = rng.standard_normal((count, len(features))), rng.integers(5, size=(count, 1))
            for pull in range(4):
                for other in earlier:
                    directions -= other * np.vecdot(directions, other)[:, None] * (pulls > pull)
                directions = _unit(np.where(pulls > pull + 1, directions @ scatter, directions))
            earlier.append(directions)
            cells = cells * size + _levels(directions @ features, weights, size, rng)
        # A little of every row in every cell keeps the effects of an empty cell finite.
        shares = (cells[:, None] == np.arange(self.k)[:, None]) * 0.95 + 0.05 / self.k
        return self._estimate(sample, shares * weights, rng)

    def _loadings(self, params: Params, stats: Stats) -> dict[str, Array]:
        """A nominal column of more than two categories has no direction, so its categories' loadings are pooled."""
        derived, weights, loadings = self.family.derive(params, stats), self.grid.weights(params, stats), {}
        variances = dict(zip(self._gaussian, params.get("effects.variances", [[]])[0], strict=True))
        for name, family in self.families.items():
            if family in _NUMERIC:
                means = np.array(derived["columns", name, _NUMERIC[family].shown])[:, None]
                within = variances[name] if family == "gaussian" else weights @ means[:, 0]
            else:
                chances = np.array(derived["columns", name, "probabilities"])
                count = chances.shape[1]
                values = np.arange(count)[:, None] if family == "ordinal" or count <= 2 else np.eye(count)
                means = chances @ values
                within = weights @ (chances @ values**2 - means**2).sum(1)
            lines = self.grid.loadings(means, within + weights @ ((means - weights @ means) ** 2).sum(1), params, stats)
            lines[abs(lines) < 1e-12] = 0  # An effect that is fixed at zero leaves only rounding.
            loadings[name] = lines[:, 0] if lines.shape[1] == 1 else np.linalg.norm(lines, axis=1)
        return loadings

    @property
    def _gaussian(self) -> list[str]:
        return [name for name, family in self.families.items() if family == "gaussian"]

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        loadings = {name: line.tolist() for name, line in self._loadings(params, stats).items()}
        return {**super().derive(params, stats), ("loadings",): loadings}

    def canonical(self, params: Params, stats: Stats) -> Params:
        """The strongest factor first. Each rises with the ordered columns, or else has its larger end at level 0."""
        grid, loadings = self.grid, self._loadings(params, stats)
        strengths = sum(line**2 for line in loadings.values())
        rising = sum((line for name, line in loadings.items() if self.families[name] != "categorical"), 0 * strengths)
        rising = np.where(abs(rising) > 1e-6, rising, 0.5 - grid.scores @ grid.weights(params, stats))
        axes = np.arange(len(self.kinds))
        for kind in self.kinds:
            alike = np.flatnonzero([each == kind for each in self.kinds])
            axes[alike] = alike[np.argsort(-np.asarray(strengths)[alike], kind="stable")]
        cells = np.flip(np.arange(self.k).reshape(grid.shape), tuple(np.flatnonzero(rising < 0)))
        return self._reordered(params, cells.transpose(axes).ravel())

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        for where, columns in super().predict(params, rows, brief):
            posteriors = np.array([columns[f"p_{name}"] for name in self.names])
            for name, levels, scores in zip(self.grid.factors, self.grid.levels, self.grid.scores, strict=True):
                columns[f"level_{name}"] = (np.eye(levels.max() + 1)[levels].T @ posteriors).argmax(0)
                columns[f"score_{name}"] = scores @ posteriors
            yield where, columns


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _levels(heights: Array, weights: Array, size: int, rng: Generator) -> Array:
    """Cuts (starts, rows) into levels of random sizes."""
    order, ranks = heights.argsort(1), np.empty(heights.shape)
    np.put_along_axis(ranks, order, (weights[order].cumsum(1) - weights[order] / 2) / weights.sum(), axis=1)
    cuts = rng.dirichlet(np.full(size, 3.0), len(heights)).cumsum(1)[:, :-1]
    return (ranks[:, None] > cuts[..., None]).sum(1)


def _parts(families: Mapping[str, str], scores: Scores, schema: Schema, options: Options) -> list[Family]:
    labelled = {name: family for name, family in families.items() if family not in _NUMERIC}
    parts = tables_of(labelled, options.direct_effects, scores, schema)
    for family, effects in _NUMERIC.items():
        if names := [name for name in families if families[name] == family]:
            parts.append(effects(names, schema, scores, options))
    return parts


def _choose(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    factors = factors_of(options)
    levels = tuple(factors.values())
    for family in (options.family, *(options.families or {}).values()):
        if family and family not in _FAMILIES:
            raise InputError(f"dfactor has no {family} columns. Choose from: {listing(_FAMILIES)}.")
    # A label is a level of the first factor, and the names are not those of levels.
    schema, chosen = choose_columns("categorical", batches, replace(options, names=None, k=levels[:1]), monitor)
    if chosen.label and (labels := len(schema[chosen.label].categories or ())) > levels[0]:
        raise InputError(
            f"'{chosen.label}' has {counted(labels, 'label')}, but the first factor, whose levels they are, has "
            f"{levels[0]}. Raise --levels."
        )
    return schema, replace(
        chosen,
        k=None,
        names=options.names,
        factors=len(levels),
        levels=levels if len(set(levels)) > 1 else levels[:1],
        zero_effects=_zero_effects(options, list(factors), having(schema, "modelled")),
    )


def _zero_effects(options: Options, factors: list[str], columns: list[str]) -> dict[str, tuple[str, ...]] | None:
    zeros = {}
    for factor, names in (options.zero_effects or {}).items():
        if factor not in factors:
            raise InputError(f"zero_effects: there is no factor '{factor}'. {suggestion(factor, factors)}")
        zeros[factor] = tuple(dict.fromkeys(find_column(name, columns, "zero_effects") for name in names))
        if len(zeros[factor]) == len(columns):
            raise InputError(f"zero_effects leaves '{factor}' no column to act on. Remove the factor, or free one.")
    return zeros or None


DFACTOR = Recipe(read_table, _choose, DFactor)
