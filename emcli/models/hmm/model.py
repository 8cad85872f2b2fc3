"""The model: a chain of states, and a family for what each state emits."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells, Labels
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.domains import Simplex, pseudo_likelihood
from emcli.families.assemble import assemble
from emcli.frozen import frozen
from emcli.models.hmm.lattice import Lattice, near_zero, unfloored
from emcli.models.hmm.paths import likeliest_path, simulated_path
from emcli.models.hmm.pieces import Piece, Pieces
from emcli.models.hmm.starts import chains_for, fresh_states, neutral_chain, varied_states
from emcli.models.posteriors import component_names, label_column, posterior_columns
from emcli.models.shaking import has_many_zeros, loosened, shaken
from emcli.models.starts import estimate, obeying
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, add, stack, take
from emcli.protocol import Flaws, Inference, Model, Plan, largest_first


@frozen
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
        shares = fresh_states(self.family.features(sample), sample.row_weights, self.k, self.family.fewest, count, rng)
        return self._estimate(sample, shares, rng)

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.k == 1:
            return None
        neutral = self._neutral(params)
        shaking = count // 3 * has_many_zeros(self.layout, params, neutral)
        shares = np.hstack([posteriors for _, _, posteriors in self._smoothed(params, sample)]) * sample.row_weights
        shares = varied_states(self.family.features(sample), shares, self.family.fewest, count - shaking, rng)
        moved = self._estimate(sample, shares, rng, follow=0.9)
        return stack([moved, shaken(self.layout, params, neutral, shaking, rng)]) if shaking else moved

    def loosen(self, params: Params) -> Params:
        """A sample cuts sequences, so it says little of how they begin."""
        neutral = self._neutral(params)
        return loosened(self.layout, params, neutral) | {"start": (params["start"] + neutral["start"]) / 2}

    def _neutral(self, params: Params) -> Params:
        return neutral_chain(params["transitions"]) | self.family.neutral()

    def _estimate(self, sample: Rows, shares: Array, rng: Generator, follow: float = 0.0) -> Params:
        shares = obeying(self.family.allowed(sample), shares, sample.row_weights)
        chains = chains_for(shares, np.diff(sample.offsets).max(), follow, rng)
        return chains | estimate(self.family, sample, shares, rng)

    def _lattice(self, params: Params, pieces: list[Piece], *, scaled: bool) -> Lattice:
        return Lattice(_chain(params), self.family.density(params), pieces, scaled=scaled)

    def expect(self, params: Params, shard: Sequences) -> Stats:
        stats = self._lattice(params, shard.pieces, scaled=True).expect()
        stats["chain"], spoiled = unfloored(_chain(params), stats["chain"])
        if spoiled.any():
            stats = {name: array.copy() for name, array in stats.items()}
            again = take(params, np.flatnonzero(spoiled))
            for name, array in self._lattice(again, shard.pieces, scaled=False).expect().items():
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


def _chain(params: Params) -> Array:
    return np.concatenate([params["transitions"], params["start"][:, None]], axis=1)


def _unchain(chain: Array) -> Params:
    return {"start": chain[:, -1], "transitions": chain[:, :-1]}
