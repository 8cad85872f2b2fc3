"""Hidden Markov models over any family, by Baum-Welch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Batch, Cells, Labels
from emcli.data.columns import MANY_VALUES, Chooser
from emcli.data.readers.sequences import read_sequences
from emcli.data.readers.symbols import SYMBOL
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.data.survey import Survey
from emcli.domains import Simplex, pseudo_likelihood
from emcli.errors import InputError
from emcli.families.assemble import assemble, choose_families, families_of, usual_covariance
from emcli.families.design import require_independent
from emcli.families.product import Product
from emcli.models.chain import KERNELS, Lattice, Piece, cut, near_zero, unfloored
from emcli.models.posteriors import component_names, label_column, posterior_columns
from emcli.models.starts import estimate, fresh_shares, obeying, pick, varied_shares
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, add, take
from emcli.protocol import Flaws, Inference, Model, Plan, Recipe, largest_first
from emcli.runtime.compiled import kernel


@dataclass(frozen=True)
class Sequences:
    pieces: list[Piece]
    size: int
    n: float  # observed steps


class HiddenMarkov(Model):
    def __init__(self, family: Product, names: Sequence[str], prior: float) -> None:
        self.family, self.names, self.k = family, names, len(names)
        k, self.share, self.simplex = self.k, prior / self.k, Simplex(self.k)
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
        self.family.check(rows)
        observed = self.family.informative(rows)
        n = np.count_nonzero(observed) if rows.weights is None else observed @ rows.row_weights
        return Sequences(cut(rows, self.family), rows.size, float(n))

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

    def _lattice(self, params: Params, pieces: list[Piece], arithmetic: str) -> Lattice:
        return Lattice(_chain(params), self.family.density(params), pieces, arithmetic)

    def expect(self, params: Params, shard: Sequences) -> Stats:
        stats = self._lattice(params, shard.pieces, "scaled").expect()
        stats["chain"], spoiled = unfloored(_chain(params), stats["chain"])
        if spoiled.any():
            stats = {name: array.copy() for name, array in stats.items()}
            for name, array in self._lattice(take(params, spoiled), shard.pieces, "logs").expect().items():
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

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return self.family.cautions(params, stats)

    def _smoothed(self, params: Params, rows: Rows) -> Iterator[tuple[Piece, Array, Array]]:
        """Each piece, with its segments' log-likelihoods and its steps' posteriors."""
        self.family.check(rows)
        pieces, chain = cut(rows, self.family), _chain(params)
        lattice = self._lattice(params, pieces, "scaled")
        if near_zero(chain) and unfloored(chain, lattice.expect()["chain"])[1][0]:
            lattice = self._lattice(params, pieces, "logs")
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
        self.family.check(rows)
        pieces = cut(rows, self.family)
        path = self._lattice(params, pieces, "logs").path()
        if brief:
            for piece in pieces:
                yield np.arange(piece.steps.start, piece.steps.stop), label_column(self.names, path[piece.steps])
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
        states = np.empty(template.size, np.int64)
        kernel(KERNELS, "walk")(template.offsets, _chain(params)[0].cumsum(1), rng.random(template.size), states)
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


def _usual_family(seen: Survey) -> str:
    few = seen.whole and seen.distinct <= min(MANY_VALUES, max(seen.observed / 2, 2))
    return "categorical" if seen.is_labels or (few and not seen.word) else "gaussian"


def _gaussian_if_numeric(seen: Survey) -> str:
    return "categorical" if seen.is_labels else "gaussian"


def _longest(batch: Batch) -> int:
    return int(np.diff(batch.units.offsets).max(initial=0)) if batch.units else 1


def _choose(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    if options.k != (1,) and options.max_iter != 0 and max(batches.gather(_longest)) < 2:
        raise InputError(
            "Every sequence has one step, so no transition is ever seen. Check --group and how the file was read "
            "(--symbols), or fit a mixture instead."
        )
    chooser = Chooser.of(batches, options, monitor)
    gaussian = options.covariance or chooser.initial("means") is not None
    if not options.family and list(chooser.surveys) == [SYMBOL] and chooser.surveys[SYMBOL].is_text:
        chooser.options = replace(chooser.options, family="categorical")  # however many words there are
    schema, options = choose_families(chooser, _gaussian_if_numeric if gaussian else _usual_family)
    require_independent(batches, schema, options)
    if set(families_of(schema, options).values()) == {"gaussian"}:
        options = replace(options, covariance=usual_covariance(options))
    elif options.covariance and "gaussian" not in families_of(schema, options).values():
        raise InputError("--covariance applies to Gaussian columns, and there are none. Remove it.")
    return schema, options


def _build(schema: Schema, options: Options) -> HiddenMarkov:
    names = component_names(schema, options, options.components)
    return HiddenMarkov(assemble(schema, options, len(names)), names, options.prior)


HMM = Recipe(read_sequences, _choose, _build, unit="sequence")
