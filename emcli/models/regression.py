"""Latent class regression: a mixture whose family is a regression, and whose cases may have several rows."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Batch, Source
from emcli.data.groups import grouped
from emcli.data.readers.tables import read_table
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.errors import InputError
from emcli.families.assemble import assemble
from emcli.families.membership import membership_of
from emcli.families.regression import Regression
from emcli.families.softmax import softmax
from emcli.models.mixture import Mixture, choose_columns
from emcli.models.posteriors import component_names
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Params, stack
from emcli.protocol import Recipe, Tally

# Large data is searched on two samples, each with its own variations, so a few lines need fewer fresh starts.
_FEW_CLASSES, _MANY_ROWS, _FEWER_STARTS = 4, 50_000, 60
_MATCHINGS, _MATCHING_STEPS = 10, 6


class LatentRegression(Mixture):
    def __init__(self, schema: Schema, options: Options) -> None:
        k = options.components
        names, family = component_names(schema, options, k), assemble(schema, options, k)
        super().__init__(membership_of(schema, options, k), family, names, options.prior)
        self.regression = cast(Regression, family.parts[0])
        own = set(options.predictors or ()) - set(options.shared)
        # A case of several rows ties the categories of a predictor together.
        self.nominal = [name for name in schema if name in own and schema[name].categories and not options.group]
        # Predictors and repeated measures can tell more classes apart than a discrete response has values.
        self.plan = replace(self.plan, distinct=options.family == "gaussian")
        if k <= _FEW_CLASSES and self.regression.column.observed > _MANY_ROWS:
            self.plan = replace(self.plan, starts=min(self.plan.starts, _FEWER_STARTS))

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1 or not self.nominal or count == 1:
            return super().vary(params, sample, count, rng)
        others, sample = super().vary(params, sample, count - 1, rng), self._usable(sample)
        shares = self._rematched(params, sample, self.nominal[rng.integers(len(self.nominal))], rng)
        return others and stack([self._estimate(sample, shares[None], rng), others])

    def _rematched(self, params: Params, sample: Rows, name: str, rng: Generator) -> Array:
        """Shares (k, rows). Each category of a predictor has a level for each class, and an optimum may have given
        them to the wrong classes. While the other terms stand still, all categories can try other ways at once."""
        codes, weights = np.maximum(sample.columns[name], 0), sample.unit_weights
        block, membership = self.family.prepare(sample), self.membership
        log_prior = membership.density(params)(membership.prepare(sample))[0]
        key, still = self.regression.predictor.key, self.regression.other_terms(name)

        def weigh(params: Params) -> tuple[Array, Array, Tally]:
            logs, tally = self.family.density(params)(block)
            posteriors, log_posteriors = softmax(joint := logs + log_prior)
            return (joint.max(1) - log_posteriors.max(1)) * weights, posteriors * weights, tally

        values, shares, tally_here = weigh(params)
        best, highest = shares[0], np.bincount(codes, values[0])
        for _ in range(_MATCHINGS):
            orders = rng.random((self.k, len(highest))).argsort(0)
            trial, stats = params, tally_here(np.take_along_axis(best, orders[:, codes], 0)[None])
            for _ in range(_MATCHING_STEPS):
                trial = trial | {key: self.family.maximize(trial, stats, {key: still})[key]}
                values, shares, tally = weigh(trial)
                stats = tally(shares)
            better = (by_category := np.bincount(codes, values[0])) > highest
            best, highest = np.where(better[codes], shares[0], best), np.where(better, by_category, highest)
        return best


def _read(source: Source, options: Options, monitor: Monitor, verbatim: Collection[str] = ()) -> Iterator[Batch]:
    if not options.group:
        return read_table(source, options, monitor, verbatim)
    return grouped(read_table(source, options, monitor, (*verbatim, options.group)), options.group, options.memory)


def _choose(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    if not options.response:
        raise InputError("regression needs the column to explain. Give it as in --response y --predictors x1,x2.")
    return choose_columns("gaussian", batches, options, monitor)


REGRESSION = Recipe(_read, _choose, LatentRegression)
