"""The model: a chain of states, and a family for what each state emits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells, Labels
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.domains import Simplex, pseudo_likelihood
from emcli.families.assemble import assemble
from emcli.models.hmm.lattice import Lattice, near_zero, unfloored
from emcli.models.hmm.paths import likeliest_path, simulated_path
from emcli.models.hmm.pieces import Piece, Pieces
from emcli.models.posteriors import component_names, label_column, posterior_columns
from emcli.models.starts import estimate, fresh_shares, obeying, pick, varied_shares
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, add, take
from emcli.protocol import Flaws, Inference, Model, Plan, largest_first


@dataclass(frozen=True)
class Sequences:
    pieces: list[Piece]
    size: int
    n: float  # observed steps


class HiddenMarkov(Model):
    def __init__(self, schema: Schema, options: Options) -> None:
        self.k = k = options.components
        self.names = component_names(schema, options, k)
        self.family = family = assemble(schema, options, k)
        self.share, self.simplex = options.prior / k, Simplex(k)
        chain = {
            "start": Block.named("start", self.simplex, k),
            "transitions": Block.named("transitions", self.simplex, k, k, component_axes=(0, 1)),
        }
        self.chain_layout, self.layout, self.labels = Layout(chain), Layout({**chain, **family.blocks}), family.labels
        few_rows = family.outcomes < 1000  # Their densities are computed once each.
        self.plan = Plan(
            cost=4 + 2 * k + 0.4 * k * k + (0 if few_rows else family.cost + 3 * k),
            sample=max(6000, 100 * k * k, 20 * k * family.fewest),
            starts=200 if k > 1 else 1,
            window=750,
            exact=family.exact,
            distinct=family.outcomes == np.inf and not family.given,
        )

    def prepare(self, rows: Rows) -> Sequences:
        observed = self.family.informative(rows)
        n = np.count_nonzero(observed) if rows.weights is None else observed @ rows.row_weights
        return Sequences(list(Pieces(rows, self.family)), rows.size, float(n))

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        """States are told apart by their values, as in a mixture; by the values around them; or by when they occur."""
        features, weights, fewest = self.family.features(sample), sample.row_weights, self.family.fewest
        shares = np.empty((count, self.k, sample.size))
        shares[::2] = fresh_shares(features, weights, self.k, fewest, len(shares[::2]), rng)
        for each in shares[1::4]:
            each[:] = fresh_shares(_blurred(features, self.k, rng), weights, self.k, fewest, 1, rng)[0]
        for each in shares[3::4]:
            apart = abs(np.arange(sample.size) - pick(weights, (self.k, 1), rng))
            each[:] = apart <= fewest + _span(sample.size / self.k / 2, rng)
        return self._estimate(sample, shares, rng)

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1:
            return None
        shares = np.hstack([posteriors for _, _, posteriors in self._smoothed(params, sample)]) * sample.row_weights
        features, fewest = self.family.features(sample), self.family.fewest
        varied = [varied_shares(features, shares, fewest, count - count // 2, rng)]
        varied += [varied_shares(_blurred(features, self.k, rng), shares, fewest, 1, rng) for _ in range(count // 2)]
        return self._estimate(sample, np.concatenate(varied), rng, follow=0.9)

    def _estimate(self, sample: Rows, shares: Array, rng: Generator, follow: float = 0.0) -> Params:
        """Transitions are sticky, random, or those that the shares show, in turn; or mostly `follow` the shares."""
        count, k, _ = shares.shape
        shares = obeying(self.family.allowed(sample), shares, sample.row_weights)
        seen = self.simplex.tidy(shares[..., :-1] @ shares[..., 1:].mT + 1 / k)
        leaving = 10 ** rng.uniform(-np.log10(np.diff(sample.offsets).max() + 2), -0.3, (count, 1, 1))
        kinds = [seen, (1 - leaving) * np.eye(k) + leaving / k, rng.dirichlet(np.ones(k), (count, k))]
        transitions = follow * seen + (1 - follow) * np.choose(np.arange(count)[:, None, None] % 3, kinds)
        chain = {"start": np.full((count, k), 1 / k), "transitions": transitions}
        return chain | estimate(self.family, sample, shares, rng)

    def _lattice(self, params: Params, pieces: list[Piece], *, scaled: bool) -> Lattice:
        return Lattice(_chain(params), self.family.density(params), pieces, scaled=scaled)

    def expect(self, params: Params, shard: Sequences) -> Stats:
        stats = self._lattice(params, shard.pieces, scaled=True).expect()
        stats["chain"], spoiled = unfloored(_chain(params), stats["chain"])
        if spoiled.any():
            stats = {name: array.copy() for name, array in stats.items()}
            for name, array in self._lattice(take(params, spoiled), shard.pieces, scaled=False).expect().items():
                stats[name][spoiled] = array
        return stats | {"n": np.full(len(spoiled), shard.n)}

    def prior(self, params: Params) -> Stats:
        if not self.share:
            return {}
        counts = np.full(_chain(params).shape, self.share / self.k)
        counts[:, -1] = self.share
        own = {"value": pseudo_likelihood(counts, _chain(params)), "chain": counts}
        return add([own, self.family.prior(params, self.share)])

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return _unchain(self.simplex.proportions(stats["chain"], _chain(params))) | self.family.maximize(
            params, stats, fixed
        )

    def gradient(self, params: Params, stats: Stats) -> Params:
        return _unchain(stats["chain"]) | self.family.gradient(params, stats)

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        return self.family.flaws(params, stats, fixed)

    def canonical(self, params: Params, stats: Stats) -> Params:
        order = largest_first(stats)
        return self.chain_layout.permute(params, order) | self.family.permute(params, order)

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return self.family.derive(params, stats)

    def cautions(self, params: Params, stats: Stats, data: Shards[Rows]) -> list[str]:
        return self.family.cautions(params, stats)

    def _smoothed(self, params: Params, rows: Rows) -> Iterator[tuple[Piece, Array, Array]]:
        """Each piece, with its segments' log-likelihoods and its steps' posteriors."""
        pieces, chain = list(Pieces(rows, self.family)), _chain(params)
        lattice = self._lattice(params, pieces, scaled=True)
        if near_zero(chain) and unfloored(chain, lattice.expect()["chain"])[1][0]:
            lattice = self._lattice(params, pieces, scaled=False)
        return lattice.smoothed()

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]:
        begun = 0.0  # the log-likelihood so far of a sequence that goes on
        for piece, values, posteriors in self._smoothed(params, rows):
            values[0] += begun
            begun = values[-1] * piece.continued
            informative = self.family.informative(rows.lone(piece.steps))
            weights = piece.weights.repeat(np.diff(piece.offsets)) * informative
            yield Inference(values[: len(values) - piece.continued], posteriors, weights)

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        assert rows.units is not None
        pieces = Pieces(rows, self.family)
        path = likeliest_path(_chain(params), self.family.density(params), pieces)
        if brief:
            for first in pieces.firsts:
                part = path[first : first + pieces.firsts.step]
                yield np.arange(first, first + len(part)), label_column(self.names, part)
            return
        for piece, _, posteriors in self._smoothed(params, rows):
            steps, segments = np.arange(piece.steps.start, piece.steps.stop), np.arange(len(piece.weights))
            sequences = segments.repeat(np.diff(piece.offsets))
            columns: dict[str, Cells] = {
                "sequence": Labels(sequences, rows.units.names[piece.sequence : piece.sequence + len(segments)]),
                "position": steps - rows.offsets[piece.sequence + sequences],
                **label_column(self.names, path[piece.steps]),
                **posterior_columns(self.names, posteriors),
            }
            yield steps, columns | self.family.predict(params, rows.lone(piece.steps), posteriors)

    def impute(self, params: Params, rows: Rows) -> dict[str, Array]:
        smoothed = self._smoothed(params, rows)
        parts = [self.family.impute(params, rows.lone(piece.steps), posteriors) for piece, _, posteriors in smoothed]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        states = simulated_path(_chain(params), template.offsets, rng)
        return self.family.simulate(params, template, states, rng)


def _span(most: float, rng: Generator) -> int:
    """A number of steps whose logarithm is uniform."""
    return int(np.exp(rng.uniform(np.log(2), np.log(max(most, 2)))))


def _blurred(features: Array, k: int, rng: Generator) -> Array:
    """Moving averages over a random span: lasting states may differ too little to show in single steps."""
    n = features.shape[1]
    steps, span = np.arange(n), _span(min(n / (4 * k), 500), rng)
    sums = np.c_[np.zeros(len(features)), features.cumsum(1)]
    return (sums[:, np.minimum(steps + span + 1, n)] - sums[:, np.maximum(steps - span, 0)]) / span**0.5


def _chain(params: Params) -> Array:
    return np.concatenate([params["transitions"], params["start"][:, None]], axis=1)


def _unchain(chain: Array) -> Params:
    return {"start": chain[:, -1], "transitions": chain[:, :-1]}
