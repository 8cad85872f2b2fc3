"""Word counts as sparse matrices, and what the kernels compute from them."""

from dataclasses import replace
from math import prod
from typing import ClassVar

import numpy as np

from emcli.data.batch import Array
from emcli.data.readers.words import COUNT, WORD
from emcli.data.rows import Rows
from emcli.frozen import frozen
from emcli.runtime.compiled import kernel

_KERNELS = "emcli.models.topics.sparse_kernel"
_transpose, _log_likelihoods = kernel(_KERNELS, "transpose"), kernel(_KERNELS, "log_likelihoods")
_FOLDING_STEPS = 200
_SMALL_COUNTS, _RUN = 32, 64


def padded(values: Array) -> Array:
    """With zeros along the last axis, up to the kernels' width."""
    result = np.zeros((*values.shape[:-1], -(-values.shape[-1] // 4) * 4))
    result[..., : values.shape[-1]] = values
    return result


@frozen
class Bags:
    """Counts, document by document."""

    offsets: Array
    words: Array
    counts: Array

    @classmethod
    def of(cls, rows: Rows, usable: Array) -> "Bags":
        """Only the words of the vocabulary that are `usable`."""
        words = rows.columns[WORD].astype(np.int32, copy=False)
        return cls(rows.offsets, words, rows.columns[COUNT]).recounted(rows.columns[COUNT] * np.r_[usable, 0][words])

    def recounted(self, counts: Array) -> "Bags":
        kept = np.flatnonzero(counts)
        return Bags(np.searchsorted(kept, self.offsets), self.words[kept], counts[kept].astype(np.uint32))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def documents(self) -> Array:
        """Of each count."""
        return np.arange(len(self)).repeat(np.diff(self.offsets))

    @property
    def lengths(self) -> Array:
        return np.diff(np.r_[0.0, np.cumsum(self.counts, dtype=float)][self.offsets])

    def transposed(self, n_words: int) -> "Bags":
        """With words and documents in each other's places."""
        offsets = np.r_[0, np.cumsum(np.bincount(self.words, minlength=n_words))]
        documents, counts = np.empty_like(self.words), np.empty_like(self.counts)
        _transpose(self.offsets, self.words, self.counts, offsets.copy(), documents, counts)
        return Bags(offsets, documents, counts)

    def sums(self, by_word: Array) -> Array:
        """(documents, k): for each, the sum of the rows of (words, k) whose words it has."""
        rows = padded(by_word)
        totals = np.zeros((len(self), rows.shape[1]))
        kernel(_KERNELS, "sums", rows.shape[1])(self.offsets, self.words, rows, totals)
        return totals[:, : by_word.shape[1]]

    def halves(self) -> tuple["Bags", "Bags"]:
        """Each token goes to either half by the toss of a coin. The coins are a hash of the word and its document, so
        a document is always split alike. Taking every other token would put all repeated words in both halves."""
        words, documents = self.words.astype(np.uint64), self.documents
        signatures = np.bincount(documents, (_scrambled(words) >> 44) * self.counts, len(self)).astype(np.uint64)
        tossed = np.minimum(self.counts, 63).astype(np.uint64)
        coins = _scrambled(_scrambled(signatures)[documents] + words) >> (64 - tossed)
        first = np.bitwise_count(coins) + (self.counts - tossed) // 2
        return self.recounted(first), self.recounted(self.counts - first)

    def shares(self, topics: Array, alpha: Array) -> Array:
        """(documents, k): each document's, with the topics (k, words) held fixed and the pseudo-counts `alpha`."""
        k = len(topics)
        shares = padded(np.full((len(self), k), 1 / k))
        fold_in, scratch = kernel(_KERNELS, "fold_in", shares.shape[1]), np.empty(shares.shape[1])
        fold_in(self.offsets, self.words, self.counts, padded(topics.T), padded(alpha), shares, scratch, _FOLDING_STEPS)
        return shares[:, :k]

    def log_likelihoods(self, topics: Array, shares: Array) -> Array:
        values = np.empty(len(self))
        _log_likelihoods(self.offsets, self.words, self.counts, topics.T.copy(), shares.copy(), values)
        return values


def _scrambled(numbers: Array) -> Array:
    """The output function of SplitMix64."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> shift)) * np.uint64(factor)
    return numbers ^ (numbers >> 31)


@frozen
class Postings:
    """A shard: counts, word by word, of the documents that have any."""

    by_word: Bags
    state: Array  # (documents, width): each one's expected count of each topic, with its pseudo-count
    tokens: float
    stateful: ClassVar[bool] = True

    @classmethod
    def of(cls, bags: Bags, n_words: int, k: int) -> "Postings":
        """Every document starts with even shares."""
        filled = replace(bags, offsets=np.r_[0, bags.offsets[1:][np.diff(bags.offsets) > 0]])
        return cls(filled.transposed(n_words), padded(np.ones((len(filled), k))), float(bags.counts.sum()))

    @property
    def size(self) -> int:
        return len(self.by_word.counts)

    def bags(self) -> Bags:
        return self.by_word.transposed(len(self.state))

    def expect(self, shares: Array, topics: Array) -> tuple[float, Array]:
        """Σ count · log(shares · topics), and the expected counts (k, words). The documents' go to `state`."""
        width, bags, by_word = self.state.shape[1], self.by_word, np.empty(topics.shape)
        documents = bags.words.view(np.uint32)  # Unsigned indices spare the kernel a test for negative ones.
        value = kernel(_KERNELS, "expect", width, _RUN)(
            bags.offsets, documents, bags.counts, shares, np.ascontiguousarray(topics), self.state, by_word,
            _aligned(len(shares) + 1, 2, width), np.empty(_RUN), np.ones(_SMALL_COUNTS),
        )  # fmt: skip
        return value, by_word


def _aligned(*shape: int) -> Array:
    """An empty array that starts a cache line. Vectors that straddle two lines would cost a pass a fifth more."""
    spare = np.empty(prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: prod(shape)].reshape(shape)
