"""Starting values for topics.

From random values, EM fits noise before it finds the subjects, the more so the shorter the documents are: it ends with
two subjects in one topic, and another spread over two. But the leading singular vectors of the corpus span all its
subjects at once, and since a document has few of them, a rotation to sparse loadings tells them apart. That is done
with topics to spare, and those that the others can best do without are dropped.
"""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.models.topics.corpus import Bags, Postings, padded

_POWER_STEPS, _ROTATIONS = 4, 12
_PASSES = 6  # of EM, which sharpen the subjects; with more, spare topics would fit the noise in large ones, and stay
_RARE_WORDS = 0.3  # of the average word's spread, added to each, lest a few rare words take a direction for themselves
_FOR_DOCUMENTS, _FOR_WORDS = 0.1, 0.01  # pseudo-counts, which keep every topic open to every word
_NOISE = 0.02  # of a topic's probability; it gives the words that the sample lacks a chance in every topic


def seeded_topics(bags: Bags, n_words: int, k: int, rng: Generator) -> Array:
    """(k, words)"""
    width = 2 * k + 5
    shard, pseudo_counts = Postings.of(bags, n_words, width), padded(np.full(width, _FOR_DOCUMENTS))
    if not shard.size:  # The sample drew only blank documents.
        return _blurred(np.zeros((k, n_words)), shard.by_word, rng)
    loadings = _varimax(_singular_vectors(shard.bags(), shard.by_word, width, rng))
    counts = shard.by_word.sums(_proportions(np.maximum(loadings, 0) ** 2)).T
    counts = _blurred(counts, shard.by_word, rng)
    for _ in range(_PASSES):
        _, counts = shard.expect(_proportions(shard.state + pseudo_counts), _proportions(counts))
        counts += _FOR_WORDS
    return _blurred(counts[_least_redundant(counts, k)], shard.by_word, rng)


def _proportions(counts: Array) -> Array:
    totals = counts.sum(1, keepdims=True)
    return counts * (1 / np.where(totals > 0, totals, 1))


def _blurred(counts: Array, by_word: Bags, rng: Generator) -> Array:
    noise = rng.exponential(size=counts.shape) * (by_word.lengths + 1)
    return _proportions((1 - _NOISE) * _proportions(counts) + _NOISE * _proportions(noise))


def _singular_vectors(bags: Bags, by_word: Bags, count: int, rng: Generator) -> Array:
    """(documents, count): a basis of the leading ones, with long documents and common words scaled down.

    Only whether a document has a word counts here. The repeats within one document would pass for a subject.
    """
    sizes, spreads = np.diff(bags.offsets)[:, None], np.diff(by_word.offsets)[:, None]
    for_documents = (sizes + sizes.mean()) ** -0.5
    for_words = 1 / (spreads + _RARE_WORDS * spreads.mean())
    basis = rng.normal(size=(len(bags), count))
    for _ in range(_POWER_STEPS):
        basis = _orthonormal(for_documents * bags.sums(for_words * by_word.sums(for_documents * basis)))
    return basis


def _orthonormal(columns: Array) -> Array:
    """Zeros stand for the directions that the columns lack."""
    squares, axes = np.linalg.eigh(columns.T @ columns)
    return columns @ (axes / np.sqrt(np.where(squares > 1e-12 * squares[-1], squares, np.inf)))


def _varimax(basis: Array) -> Array:
    """The rotation in which each column has a few large entries, turned so that those are positive."""
    loadings = basis = basis.astype(np.float32)
    for _ in range(_ROTATIONS):
        squares = loadings * loadings
        left, _, right = np.linalg.svd(basis.T @ (loadings * (squares - squares.mean(0))))
        loadings = basis @ (left @ right)
    return loadings * np.sign((loadings * loadings * loadings).sum(0), dtype=float)


def _least_redundant(counts: Array, k: int) -> Array:
    """Which k topics stay, if one by one that goes whose words a blend of the others would explain best."""
    roots, sizes, kept = np.sqrt(_proportions(counts)), counts.sum(1), np.ones(len(counts), bool)
    # Of the regression of each on all the others, this holds the coefficients, and one over the squared error.
    inverse = np.linalg.inv(roots @ roots.T + 1e-6 * np.eye(len(roots)))
    for _ in range(len(counts) - k):
        topic = np.divide(sizes, inverse.diagonal(), out=np.full(len(sizes), np.inf), where=kept).argmin()
        kept[topic], blend = False, -inverse[topic] / inverse[topic, topic]
        inverse += np.outer(blend, inverse[topic])
        sizes += sizes[topic] * _proportions(np.maximum(blend * kept, 0)[None])[0]
    return kept
