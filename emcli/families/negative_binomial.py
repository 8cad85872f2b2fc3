"""Counts with variance mean + dispersion · mean²."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.survey import distinct_numbers
from emcli.domains import Positive, Rate, log, pseudo_likelihood, ratio
from emcli.families.categorical import lookup
from emcli.families.linear import expected, figures, for_each, standardised
from emcli.families.overdispersion import mixed_over_gamma, scoring_step
from emcli.families.rates import log_factorial, positive_means, require_counts, rounded
from emcli.options import Options
from emcli.params import Block, Fixed, Params, Stats
from emcli.protocol import Density, Family, Tally

_MEANS, _DISPERSIONS = "negative-binomial.means", "negative-binomial.dispersions"


class _Block(NamedTuple):
    codes: Array  # (rows, columns): places among the counts
    counts: Array  # the distinct ones of each column, end to end
    log_factorials: Array
    columns: Array  # of the counts
    firsts: Array  # of each column's counts


class NegativeBinomial(Family):
    """Its statistics are the gradient and the information of each parameter, for one scoring step."""

    exact = False

    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        self.columns, self.k, self.overall = tuple(names), k, positive_means(schema, names)
        self.least = 1e-10 / np.maximum(self.overall, 1)  # the dispersion of a Poisson, to every digit that matters
        # Starts that are much wider than the data would merge before they had narrowed.
        self.usual = np.clip(figures(schema, names, "variance") / np.maximum(self.overall, 1e-20) ** 2, self.least, 0.3)
        self.blocks = {
            _MEANS: Block.by_column("means", Rate(self.overall), k, names),
            _DISPERSIONS: Block.by_column("dispersions", Positive(self.least), k, names),
        }
        self.labels = {("columns", name, "family"): "negative-binomial" for name in names}
        # The share of a block's counts that differ.
        variety = np.minimum(figures(schema, names, "sd") / 200, 1).sum()
        self.fewest, self.width, self.cost = 2, len(names) + int(6 * k * variety), k * (2 * len(names) + 100 * variety)

    def check(self, rows: Rows) -> None:
        require_counts(rows, self.columns)

    def prepare(self, rows: Rows) -> _Block:
        """Counts repeat, and log Γ is dear. So each is a category, whose density is computed once."""
        counts = rows.matrix(self.columns)
        values = [distinct_numbers(np.r_[0, line[line >= 0]]) for line in counts]  # With 0, no column is without any.
        bounds = np.cumsum([0, *map(len, values)])
        codes = [
            np.where(line >= 0, first + np.searchsorted(own, line), bounds[-1])
            for line, own, first in zip(counts, values, bounds[:-1], strict=True)
        ]
        distinct, columns = np.concatenate(values), np.arange(len(values)).repeat(np.diff(bounds))
        return _Block(np.stack(codes, 1).astype(np.uint32), distinct, log_factorial(distinct), columns, bounds[:-1])

    def features(self, rows: Rows) -> Array:
        return standardised(np.log1p(rows.matrix(self.columns)))

    def neutral(self) -> Params:
        return {_MEANS: for_each(self.overall, self.k), _DISPERSIONS: for_each(self.usual, self.k)}

    def density(self, params: Params) -> Density:
        means, dispersions = params[_MEANS], params[_DISPERSIONS]
        variance_ratios = 1 + means * dispersions

        def density(block: _Block) -> tuple[Array, Tally]:
            counts, own_means = block.counts, means[..., block.columns]
            mixed, score = mixed_over_gamma(counts, own_means, 1 / dispersions[..., block.columns])
            logs, count = lookup("rows", mixed + log(own_means) * counts - block.log_factorials)(block.codes)

            def tally(posteriors: Array) -> Stats:
                terms = np.stack(np.broadcast_arrays(counts, 1.0, score, score**2), axis=-1)
                sums = np.add.reduceat(count(posteriors)["rows"][..., None] * terms, block.firsts, axis=2)
                return {_MEANS: sums[..., :2] / variance_ratios[..., None], _DISPERSIONS: sums[..., 2:]}

            return logs, tally

        return density

    def prior(self, params: Params, share: float) -> Stats:
        """A Poisson's, on the means."""
        events = np.full(params[_MEANS].shape, share)
        value = pseudo_likelihood(events, params[_MEANS]) - share * (params[_MEANS] / self.overall).sum((1, 2))
        return {"value": value, _MEANS: np.stack([events, events / self.overall], axis=-1)}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return {
            _MEANS: ratio(stats[_MEANS][..., 0], stats[_MEANS][..., 1], params[_MEANS]),
            _DISPERSIONS: np.maximum(scoring_step(params[_DISPERSIONS], stats[_DISPERSIONS]), self.least),
        }

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {
            _MEANS: stats[_MEANS][..., 0] - params[_MEANS] * stats[_MEANS][..., 1],
            _DISPERSIONS: params[_DISPERSIONS] * stats[_DISPERSIONS][..., 0],
        }

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        return rounded(expected(self.columns, params[_MEANS][0], posteriors))

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        means, dispersions = (params[key][0].T[:, components] for key in (_MEANS, _DISPERSIONS))
        counts = rng.poisson(rng.gamma(1 / dispersions, means * dispersions))
        return dict(zip(self.columns, counts.astype(float), strict=True))
