"""Topic models."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Failed, Skipped

K, ALPHA, ETA = 20, 0.1, 0.01
EVERY_WORD = {"stop_words": "none", "min_count": 1, "max_share": 1}


def split(bench: Bench) -> tuple[Path, Path]:
    """Nine tenths of the documents to fit, and the rest to hold out."""
    if bench.corpus is None:
        raise Skipped("give --corpus, English text with one document a line")
    count = bench.size(len(bench.corpus.read_text(encoding="utf-8").splitlines()))
    cut = count * 9 // 10
    return inputs.documents(bench.corpus, 0, cut), inputs.documents(bench.corpus, cut, count)


def perplexity(held_out: Path, vocabulary: list[str], topics: list[list[float]]) -> float:
    """Document completion: infer each document's shares from half of its known words, and score the other half."""
    index = {word: position for position, word in enumerate(vocabulary)}
    by_word = np.transpose(topics) / np.sum(topics, axis=1)
    total, count = 0.0, 0
    for line in held_out.read_text().splitlines():
        words = by_word[[index[word] for word in line.split() if word in index]]
        seen, unseen = words[::2], words[1::2]
        shares = np.full(len(topics), 1 / len(topics))
        for _ in range(100):
            shares = ALPHA + shares * (seen.T @ (1 / (seen @ shares)))
            shares /= shares.sum()
        total += np.log(unseen @ shares).sum()
        count += len(unseen)
    return float(np.exp(-total / count))


def plsa_pass(bench: Bench) -> Comparison:
    data, _ = split(bench)
    return Comparison(bench.our_pass("plsa", data, k=K, **EVERY_WORD), bench.inside("sklearn_nmf_pass", data, K))


def lda(bench: Bench) -> Comparison:
    data, held_out = split(bench)
    known = set(data.read_text().split())

    def evaluate(fit: dict) -> float:
        if set(fit["vocabulary"]) != known:
            raise Failed("a fit's vocabulary is not the corpus's, so the perplexities would not compare")
        return perplexity(held_out, fit["vocabulary"], fit["topics"])

    options = EVERY_WORD | {"alpha": ALPHA, "eta": ETA}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    ours = bench.fit("lda", data, "-k", K, *flags, value=lambda result: evaluate(result["parameters"]))
    their_fit = inputs.scratch("topics.json")
    peer = bench.peer("tomotopy_lda", data, K, ALPHA, ETA, bench.size(1000), their_fit, patience=2)
    if peer.capped:
        return Comparison(ours, peer)
    peer = replace(peer, value=evaluate(json.loads(their_fit.read_text())))
    worse = ours.value > peer.value
    return Comparison(ours, peer, "Our perplexity is higher." if worse else "", worse)
