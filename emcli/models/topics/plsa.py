"""Probabilistic latent semantic analysis: p(word | document) = Σ p(word | topic) p(topic | document)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells, Labels
from emcli.data.readers.words import COUNT, WORD
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.domains import Simplex
from emcli.errors import InputError, counted
from emcli.models.posteriors import component_names, label_column, posterior_columns
from emcli.models.topics.coherence import coherence
from emcli.models.topics.corpus import Bags, Postings
from emcli.models.topics.seeds import seeded_topics
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, stack
from emcli.protocol import Inference, Plan, Stateful

ALPHA = 0.1  # the pseudo-count of each topic in a document, where one is needed and none is given
_TOP_WORDS = 10
_MOST_NUMBERS = 200_000_000


class Plsa(Stateful):
    """Its parameters are the topics. Each document's shares are the state of its shard."""

    def __init__(self, schema: Schema, options: Options) -> None:
        self.vocabulary, self.k = schema[WORD].categories or (), options.components
        k, size = self.k, len(self.vocabulary)
        _check_size(k, size)
        self.names, self.seen = component_names(schema, options, k), np.array(schema[WORD].counts or [1] * size) > 0
        self.layout = Layout({"topics": Block.named("topics", Simplex(size), k, size)})
        self.labels = {("top_words",): None, ("weights",): None, ("vocabulary",): list(self.vocabulary)}
        cells = max(schema[WORD].observed, 1)
        self.plan = Plan(
            cost=3 + 0.2 * k + 4 * k * size / cells,
            sample=int(np.clip(max(cells / 8, 20_000 * k), 100_000, 3_000_000)),
            starts=20 if k > 1 else 1,
            smooth=False,
            distinct=False,
            # The last thousandth of the perplexity takes most of the passes, so only a small corpus gets them.
            tol=float(np.clip(1e-8 * cells, 1e-6, 1e-3)),
            max_iter=5000,
        )

    def pseudo_counts(self, params: Params) -> Array:
        """What a document has of each topic before any of its words."""
        return np.zeros(self.k)

    def prepare(self, rows: Rows) -> Postings:
        if not self.seen.any():  # A group has the vocabulary of all the groups.
            raise InputError(
                "These documents are blank, or have lost all their words. Leave them out, or keep more words with "
                "--stop-words none, --min-count 1 or --max-share 1."
            )
        return Postings.of(Bags.of(rows, np.ones_like(self.seen)), len(self.vocabulary), self.k)

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        bags = Bags.of(sample, self.seen)
        return stack([{"topics": seeded_topics(bags, len(self.vocabulary), self.k, rng)[None]} for _ in range(count)])

    def settle(self, params: Params | None, shard: Postings) -> None:
        if params is None:
            shard.state[:, : self.k] = 1
            return
        bags, alpha = shard.bags(), self.pseudo_counts(params)
        shard.state[:, : self.k] = bags.shares(params["topics"][0], alpha) * (bags.lengths[:, None] + alpha.sum())

    def expect(self, params: Params, shard: Postings) -> Stats:
        shares = shard.state / shard.state.sum(1, keepdims=True)
        return self._statistics(shard, *shard.expect(shares, params["topics"][0]))

    def _statistics(self, shard: Postings, value: float, counts: Array) -> Stats:
        sizes = shard.state.sum(0)[None, : self.k]
        return {"value": np.array([value]), "n": np.array([shard.tokens]), "sizes": sizes, "counts": counts[None]}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        totals = stats["counts"].sum(-1, keepdims=True)
        topics = stats["counts"] * (1 / totals)
        if not totals.all():
            topics = np.where(totals > 0, topics, params["topics"])
        return {"topics": topics}

    def _top(self, params: Params) -> Array:
        """The likeliest words of each topic. Only those that can be among them are sorted."""
        topics, count = params["topics"][0], min(_TOP_WORDS, len(self.vocabulary))
        near = (np.flatnonzero(topic >= np.partition(topic, -count)[-count]) for topic in topics)
        pairs = zip(topics, near, strict=True)
        return np.array([words[np.argsort(-topic[words], kind="stable")[:count]] for topic, words in pairs])

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        rows = zip(params["topics"][0], self._top(params), strict=True)
        top_words = [[self.vocabulary[word] for word in top if topic[word] > 0] for topic, top in rows]
        return {("top_words",): top_words, ("weights",): (stats["sizes"][0] / stats["n"][0]).tolist()}

    def examine(self, params: Params, data: Shards[Rows]) -> dict[str, Any]:
        values = coherence(self._top(params), len(self.vocabulary), data)
        return {"coherence": values.tolist(), "mean_coherence": float(values.mean())}

    def _known(self, params: Params, rows: Rows) -> Bags:
        """A word that the fit never met has no probability but what a prior gives it, so it is unknown too."""
        return Bags.of(rows, self.seen & params["topics"][0].any(0))

    def assess(self, params: Params, rows: Rows) -> Stats:
        """With document completion: half of a document's words give its shares, and the other half are scored.

        The shares always get pseudo-counts, since a share of zero could make a word of the other half impossible.
        """
        bags, topics, alpha = self._known(params, rows), params["topics"][0], self.pseudo_counts(params)
        given, scored = bags.halves()
        shares = given.shares(topics, alpha if alpha.any() else alpha + ALPHA)
        figures = {
            "value": self._settled_value(params, Postings.of(bags, len(self.vocabulary), self.k)),
            "n": bags.counts.sum(),
            "completion": scored.log_likelihoods(topics, shares).sum(),
            "scored": scored.counts.sum(),
            "unknown": rows.columns[COUNT].sum() - bags.counts.sum(),
            "documents": len(bags),
        }
        return {name: np.array([value], float) for name, value in figures.items()}

    def _settled_value(self, params: Params, shard: Postings) -> float:
        self.settle(params, shard)
        return float(self.expect(params, shard)["value"][0])

    def figures(self, params: Params, stats: Stats) -> dict[str, Any]:
        fit = {self.plan.measure: float(stats["value"][0] + self.prior(params).get("value", [0])[0])}
        if "completion" not in stats:
            return fit
        perplexity = float(np.exp(-stats["completion"][0] / stats["scored"][0])) if stats["scored"][0] else None
        counts = {"documents": int(stats["documents"][0]), "unknown_words": int(stats["unknown"][0])}
        return {"perplexity": perplexity, **fit, **counts}

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]:
        topics, bags = params["topics"][0], Bags.of(rows, self.seen)
        yield Inference(bags.log_likelihoods(topics, self._shares(params, rows)))

    def _shares(self, params: Params, rows: Rows) -> Array:
        return self._known(params, rows).shares(params["topics"][0], self.pseudo_counts(params))

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        shares = self._shares(params, rows).T
        columns = label_column(self.names, shares.argmax(0)) | posterior_columns(self.names, shares)
        if rows.units and rows.origin.word == "file":  # Files have names, where lines have only their order.
            columns["document"] = Labels(np.arange(rows.n_units), rows.units.names)
        yield rows.offsets[:-1], columns

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        """A token for each row. pLSA says nothing of a new document's shares, so it borrows LDA's default."""
        alpha = self.pseudo_counts(params)
        shares = rng.dirichlet(alpha if alpha.any() else alpha + ALPHA, template.n_units)
        by_topic = rng.multinomial(np.diff(template.offsets), shares)
        sources, words = np.tile(np.arange(self.k), template.n_units).repeat(by_topic.ravel()), np.empty(template.size)
        for z, topic in enumerate(params["topics"][0]):
            words[sources == z] = rng.choice(len(topic), by_topic[:, z].sum(), p=topic)
        shuffled = np.argsort(template.for_rows(np.arange(template.n_units)) + rng.random(template.size) / 2)
        return {WORD: words[shuffled].astype(np.int32), COUNT: np.ones(template.size)}


def _check_size(k: int, size: int) -> None:
    if k > size:
        raise InputError(
            f"k is {k:,}, but the vocabulary has only {counted(size, 'word')}, and there cannot be more topics than "
            "words. Give a smaller -k, or keep more words with --stop-words none, --min-count 1 or --max-share 1."
        )
    if k * size > _MOST_NUMBERS:
        raise InputError(
            f"{counted(k, 'topic')} of {counted(size, 'word')} are more than the limit of {_MOST_NUMBERS:,} numbers. "
            "Give a smaller -k, or a larger --min-count."
        )
