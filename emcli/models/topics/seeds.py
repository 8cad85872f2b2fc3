"""Starting values for topics.

From random values, EM often ends with two subjects in one topic and another subject spread over two. With topics to
spare only the second fault is left, and merging mends that.
"""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.models.topics.corpus import Bags, Postings, padded

_FOR_DOCUMENTS, _FOR_WORDS = 0.1, 0.01  # pseudo-counts, which keep every topic open to every word
_NOISE = 0.05  # of a topic's probability; it gives the words that the sample lacks a chance in every topic


def seeded_topics(bags: Bags, n_words: int, k: int, rng: Generator) -> Array:
    """(k, words): a short run of smoothed EM with twice as many topics, merged down to k."""
    counts = rng.exponential(size=(2 * k, n_words)) * (np.bincount(bags.words, bags.counts, n_words) + 1)
    shard, pseudo_counts = Postings.of(bags, n_words, 2 * k), padded(np.full(2 * k, _FOR_DOCUMENTS))
    noise = _proportions(counts[:k])
    for _ in range(min(30 + k // 2, 60)):  # More topics take longer to come apart.
        counts *= 1 / counts.sum(1, keepdims=True)
        _, counts = shard.expect(_proportions(shard.state + pseudo_counts), counts)
        counts += _FOR_WORDS
    return (1 - _NOISE) * _proportions(_merged(counts, k)) + _NOISE * noise


def _proportions(counts: Array) -> Array:
    return counts / counts.sum(1, keepdims=True)


def _merged(counts: Array, k: int) -> Array:
    """Ward's clustering of the topics by their Hellinger distances, down to k. It overwrites the counts."""
    roots, sizes, left = np.sqrt(_proportions(counts)), counts.sum(1), np.ones(len(counts), bool)
    losses = (1 - roots @ roots.T) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(losses, np.inf)
    for _ in range(len(counts) - k):
        a, b = np.unravel_index(losses.argmin(), losses.shape)
        joined = (sizes[a] + sizes) * losses[a] + (sizes[b] + sizes) * losses[b] - sizes * losses[a, b]
        losses[a] = losses[:, a] = joined / (sizes[a] + sizes[b] + sizes)  # the formula of Lance and Williams
        losses[b] = losses[:, b] = np.inf
        counts[a], sizes[a], left[b] = counts[a] + counts[b], sizes[a] + sizes[b], False
    return counts[left]
