"""Latent Dirichlet allocation by variational EM (Blei, Ng and Jordan 2003).

A topic's posterior is the Dirichlet with the mean `topics` and the total `concentrations`. A document's is the
Dirichlet whose parameters are the state of its shard.
"""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.readers.words import WORD
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.domains import Positive, Simplex
from emcli.errors import InputError
from emcli.models.topics import dirichlet
from emcli.models.topics.corpus import Postings
from emcli.models.topics.plsa import ALPHA, Plsa
from emcli.models.topics.vocabulary import census
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Stats
from emcli.protocol import Stateful

ETA = 0.01
_WEAKEST_PRIOR, _STRONGEST_PRIOR = 1e-6, 1e4  # Beyond these, rounding in log Γ swamps the gain of a pass.
_SETTLING_PASSES = 20
# The warm-up ends with this much to gain for each share of each document. From there on it fits their noise, and on
# short documents it would lose whole topics to that.
_NOISE = 0.05


class _Interior(Simplex):
    """The mean of a Dirichlet has no zeros."""

    def objection(self, values: Array) -> str | None:
        return super().objection(values) or Positive().objection(values)


class SmoothedEm(Plsa):
    """pLSA with alpha and eta as pseudo-counts.

    From a random start, variational EM soon shuts each word out of all topics but one or two, and never lets it back.
    This keeps them open, and so finds far better optima for variational EM to go on from.
    """

    def __init__(self, schema: Schema, options: Options) -> None:
        super().__init__(schema, options)
        self.alpha, self.eta = options.alpha or ALPHA, options.eta or ETA
        for flag, value in (("--alpha", self.alpha), ("--eta", self.eta)):
            if not _WEAKEST_PRIOR <= value <= _STRONGEST_PRIOR:
                raise InputError(f"{flag} is {value:g}. Give one from {_WEAKEST_PRIOR:g} to {_STRONGEST_PRIOR:g}.")
        k, size = self.k, len(self.vocabulary)
        self.typical_concentration = schema[WORD].observed / k + size * self.eta
        blocks = {"concentrations": Block.named("concentrations", Positive(), k)}
        if options.learn_alpha:
            blocks["alpha"] = Block.named("alpha", Positive(), k)
        self.layout = Layout({"topics": Block.named("topics", _Interior(size), k, size), **blocks})

    def pseudo_counts(self, params: Params) -> Array:
        return params["alpha"][0].copy() if "alpha" in params else np.full(self.k, self.alpha)

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        values = {"concentrations": self.typical_concentration, "alpha": self.alpha}
        rest = {name: np.full((count, self.k), value) for name, value in values.items() if name in self.layout.blocks}
        return super().start(sample, count, rng) | rest

    def expect(self, params: Params, shard: Postings) -> Stats:
        state, alpha = shard.state[:, : self.k], self.pseudo_counts(params)
        log_prior = np.log(state).sum(0) @ alpha - np.log(state.sum(1)).sum() * alpha.sum()
        stats = super().expect(params, shard)
        state += alpha
        return stats | {"value": stats["value"] + log_prior}

    def prior(self, params: Params) -> Stats:
        return {"value": self.eta * np.log(params["topics"]).sum((1, 2))}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        topics = stats["counts"] + self.eta
        concentrations = topics.sum(-1)
        topics *= 1 / concentrations[..., None]
        return params | {"topics": topics, "concentrations": concentrations}


class _TopicExpectations:
    """Every shard of a pass asks for the same ones, and so does the prior. So the last answer is kept."""

    def __init__(self, eta: float) -> None:
        self.eta = eta
        self._last: tuple[Array, Array, tuple[Array, float]] | None = None

    def __reduce__(self) -> tuple[type, tuple[float]]:
        return type(self), (self.eta,)  # It travels to workers without that answer.

    def __call__(self, topics: Array, concentrations: Array) -> tuple[Array, float]:
        last = self._last
        if not (last and np.array_equal(concentrations, last[1]) and np.array_equal(topics, last[0])):
            answer = dirichlet.expectations(topics * concentrations[:, None], np.full(topics.shape[1], self.eta))
            last = self._last = topics, concentrations, answer
        return last[2]


class Lda(SmoothedEm):
    """Its objective is the evidence lower bound. One pass updates tokens, documents and topics once each."""

    def __init__(self, schema: Schema, options: Options) -> None:
        super().__init__(schema, options)
        self.smoothed, self.plan = SmoothedEm(schema, options), replace(self.plan, measure="bound")
        self.expectations = _TopicExpectations(self.eta)

    def warm_up(self, data: Shards[Rows]) -> Stateful:
        counts, smoothed = census(data), copy(self.smoothed)
        shares = self.k * (counts["documents"] - counts["empty_documents"])
        smoothed.plan = replace(smoothed.plan, tol=max(smoothed.plan.tol, _NOISE * shares / max(counts["words"], 1)))
        return smoothed

    def _topic_expectations(self, params: Params) -> tuple[Array, float]:
        return self.expectations(params["topics"][0], params["concentrations"][0])

    def expect(self, params: Params, shard: Postings) -> Stats:
        state, alpha = shard.state[:, : self.k], self.pseudo_counts(params)
        shares, divergence = dirichlet.expectations(shard.state, alpha)
        value, counts = shard.expect(shares, self._topic_expectations(params)[0])
        stats = self._statistics(shard, value - divergence, counts)
        state += alpha
        if "alpha" in params:
            stats |= {"log_shares": dirichlet.expected_logs(state).sum(0)[None], "documents": np.array([len(state)])}
        return stats

    def prior(self, params: Params) -> Stats:
        return {"value": np.array([-self._topic_expectations(params)[1]])}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        update = super().maximize(params, stats, fixed)
        if "alpha" in params and self.k > 1:
            update["alpha"] = dirichlet.likelier(params["alpha"][0], stats["log_shares"][0] / stats["documents"])[None]
        return update

    def settle(self, params: Params | None, shard: Postings) -> None:
        super().settle(params, shard)
        if params is None:
            return
        weights, alpha = self._topic_expectations(params)[0], self.pseudo_counts(params)
        for _ in range(_SETTLING_PASSES):
            shard.expect(dirichlet.expectations(shard.state, alpha)[0], weights)
            shard.state[:, : self.k] += alpha
