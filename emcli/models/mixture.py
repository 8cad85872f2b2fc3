"""Mixtures of any family: gmm, mixture and lca."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Batch, Cells
from emcli.data.columns import Chooser
from emcli.data.readers.tables import read_table
from emcli.data.rows import Rows, merged
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.families.assemble import assemble, choose_families, usual_covariance
from emcli.families.categorical import draw
from emcli.families.design import require_independent
from emcli.families.membership import membership_of
from emcli.families.product import Product
from emcli.families.softmax import normalize
from emcli.models.posteriors import component_names, label_column, posterior_columns
from emcli.models.shaking import has_many_zeros, loosened, shaken
from emcli.models.starts import estimate, fresh_shares, obeying
from emcli.models.variations import varied_shares
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Fixed, Layout, Params, Path, Stats, add, stack
from emcli.protocol import Density, Family, Flaws, Inference, Model, Plan, Recipe, Tally, largest_first

_CACHE = 200_000  # numbers in a block's working arrays


class Cases(NamedTuple):
    """A block. The rows of a case share one component; usually a case is one row."""

    rows: Any  # as the family wants them
    cases: Any  # as the membership wants them
    weights: Array
    offsets: Array | None


class Blocks(NamedTuple):
    blocks: list[Cases]
    size: int
    n: float


class Mixture(Model):
    """`membership` gives each case's chances of the components, and the statistic "sizes"."""

    def __init__(self, membership: Family, family: Product, names: Sequence[str], prior: float) -> None:
        self.membership, self.family, self.names, self.k = membership, family, names, len(names)
        self.share = prior / self.k
        self.whole = Product([membership, *family.parts], self.k, None)
        self.layout, self.labels = Layout(self.whole.blocks), {**membership.labels, **family.labels}
        self.plan = Plan(
            cost=self.whole.cost + 3 * self.k + 2,
            sample=max(2000, 20 * self.k * family.fewest, 20 * self.layout.n_parameters // len(family.columns)),
            starts=200 if self.k > 1 else 1,
            exact=self.whole.exact,
            outcomes=np.inf if self.whole.given or family.label else family.outcomes,
        )

    def prepare(self, rows: Rows) -> Blocks:
        self.whole.check(rows)
        rows = self._usable(rows)
        return Blocks([self._block(part) for part in self._parts(rows)], rows.size, float(rows.unit_weights.sum()))

    def _informative(self, rows: Rows) -> Array:
        """The cases with anything observed. The others have likelihood 1, and would only slow EM down."""
        return _by_case(np.logical_or, self.family.informative(rows), rows)

    def _usable(self, rows: Rows) -> Rows:
        if not (informative := self._informative(rows)).all():
            rows = rows.take(np.flatnonzero(informative))
        return merged(rows, (*self.family.reads, *self.membership.given))

    def _parts(self, rows: Rows) -> Iterator[Rows]:
        length = min(max(_CACHE // (self.whole.width + self.k), 512), 30_000) * rows.n_units // max(rows.size, 1)
        for first in range(0, max(rows.n_units, 1), max(length, 1)):
            yield rows.take(slice(first, first + max(length, 1)))

    def _block(self, rows: Rows) -> Cases:
        offsets = None if rows.units is None else rows.offsets
        return Cases(self.family.prepare(rows), self.membership.prepare(rows), rows.unit_weights, offsets)

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        sample = self._usable(sample)
        shares = fresh_shares(self._features(sample), sample.unit_weights, self.k, self.family.fewest, count, rng)
        return self._estimate(sample, shares, rng)

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1:
            return None
        sample = self._usable(sample)
        shares = np.hstack([posteriors for _, _, posteriors in self._classify(params, sample)]) * sample.unit_weights
        neutral = self.family.neutral()
        shaking = count // 2 * has_many_zeros(self.layout, params, neutral)
        shares = varied_shares(self._features(sample), shares, self.family.fewest, count - shaking, rng)
        moved = self._estimate(sample, shares, rng)
        return stack([moved, shaken(self.layout, params, neutral, shaking, rng)]) if shaking else moved

    def loosen(self, params: Params) -> Params:
        return loosened(self.layout, params, self.whole.neutral())

    def _features(self, sample: Rows) -> Array:
        return _by_case(np.add, self.family.features(sample), sample) / np.diff(sample.offsets)

    def _estimate(self, sample: Rows, shares: Array, rng: Generator) -> Params:
        by_row = obeying(self.family.allowed(sample), sample.for_rows(shares), sample.row_weights)
        return estimate(self.membership, sample, shares, rng) | estimate(self.family, sample, by_row, rng)

    def expect(self, params: Params, shard: Blocks) -> Stats:
        densities = self.membership.density(params), self.family.density(params)
        stats = add(_statistics(*densities, block) for block in shard.blocks)
        stats["n"] = np.array([shard.n] * len(stats["value"]))
        return stats

    def prior(self, params: Params) -> Stats:
        return self.whole.prior(params, self.share) if self.share else {}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return self.whole.maximize(params, stats, fixed)

    def gradient(self, params: Params, stats: Stats) -> Params:
        return self.whole.gradient(params, stats)

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        return self.whole.flaws(params, stats, fixed)

    def canonical(self, params: Params, stats: Stats) -> Params:
        return self._reordered(params, largest_first(stats))

    def _reordered(self, params: Params, order: Array) -> Params:
        return params if (order == np.arange(self.k)).all() else self.whole.permute(params, order)

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return self.whole.derive(params, stats)

    def cautions(self, params: Params, stats: Stats, data: Shards[Rows]) -> list[str]:
        return self.whole.cautions(params, stats)

    def _classify(self, params: Params, rows: Rows) -> Iterator[tuple[Rows, Array, Array]]:
        """Runs of cases in their order, with their log-likelihoods and posteriors."""
        self.whole.check(rows)
        densities = self.membership.density(params), self.family.density(params)
        for part in self._parts(rows):
            values, posteriors, _ = _weigh(*densities, self._block(replace(part, weights=None)))
            yield part, values[0], posteriors[0]

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]:
        for part, values, posteriors in self._classify(params, rows):
            yield Inference(values, posteriors, part.unit_weights * self._informative(part))

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        """A line for each row; the rows of a case have its posteriors."""
        posteriors = rows.for_rows(np.hstack([each for _, _, each in self._classify(params, rows)]))
        columns = label_column(self.names, posteriors.argmax(0)) | posterior_columns(self.names, posteriors)
        yield np.arange(rows.size), columns | self.family.predict(params, rows, posteriors)

    def impute(self, params: Params, rows: Rows) -> dict[str, Array]:
        parts = [self.family.impute(params, part, part.for_rows(p)) for part, _, p in self._classify(params, rows)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        chances = np.exp(self.membership.density(params)(self.membership.prepare(template))[0][0].T)
        components = draw(chances, np.arange(template.n_units) % len(chances), rng)
        return self.family.simulate(params, template, template.for_rows(components), rng)


def _weigh(membership: Density, density: Density, block: Cases) -> tuple[Array, Array, Tally]:
    """Each case's log-likelihood and weighted posteriors, and the tally of all the statistics."""
    (log_prior, count), (joint, tally) = membership(block.cases), density(block.rows)
    offsets = block.offsets
    joint = np.ascontiguousarray(joint if offsets is None else np.add.reduceat(joint, offsets[:-1], axis=-1))

    def tally_both(posteriors: Array) -> Stats:
        return count(posteriors) | tally(
            posteriors if offsets is None else posteriors.repeat(np.diff(offsets), axis=-1)
        )

    return normalize(joint, log_prior, block.weights), joint, tally_both


def _statistics(membership: Density, density: Density, block: Cases) -> Stats:
    values, posteriors, tally = _weigh(membership, density, block)
    return tally(posteriors) | {"value": values @ block.weights}


def _by_case(operation: np.ufunc, by_row: Array, rows: Rows) -> Array:
    return by_row if rows.units is None else operation.reduceat(by_row, rows.offsets[:-1], axis=-1)


def choose_columns(default: str, batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    schema, options = choose_families(Chooser.of(batches, options, monitor), lambda _: default)
    require_independent(batches, schema, options)
    return schema, options


def build_mixture(schema: Schema, options: Options) -> Mixture:
    k = options.components
    names = component_names(schema, options, k)
    return Mixture(membership_of(schema, options, k), assemble(schema, options, k), names, options.prior)


def _choose_gmm(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    return choose_columns("gaussian", batches, replace(options, covariance=usual_covariance(options)), monitor)


GMM = Recipe(read_table, _choose_gmm, build_mixture)
MIXTURE = Recipe(read_table, partial(choose_columns, "gaussian"), build_mixture)
LCA = Recipe(read_table, partial(choose_columns, "categorical"), build_mixture)
