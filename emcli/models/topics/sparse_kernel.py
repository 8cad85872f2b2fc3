"""The loops over a corpus's non-zero counts.

Rows of k numbers are padded with zeros to a `width` that is a multiple of four, and are worked on as whole vectors.
"""

from math import log
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from emcli.runtime.compiled import JIT

_LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)
_FUSED = ("contract", "reassoc")
_NEGLIGIBLE = 1e-100  # An expected count below this is zero; left to shrink, it would become a slow, subnormal number.


def _vectors(context: Any, builder: Any, kind: Any, row: Any, width: int) -> list[Any]:
    first = builder.bitcast(context.make_array(kind)(context, builder, row).data, _VECTOR.as_pointer())
    return [builder.gep(first, [ir.IntType(64)(at)]) for at in range(width // _LANES)]


def _row_operations(width: int) -> tuple[Any, Any]:
    """A dot product, and target += scale · source. On rows this short, a compiled loop spends its time on set-up."""

    def emit_dot(context: Any, builder: Any, signature: Any, rows: Any) -> Any:
        left, right = (_vectors(context, builder, *each, width) for each in zip(signature.args, rows, strict=True))
        total = _VECTOR([-0.0] * _LANES)
        for a, b in zip(left, right, strict=True):
            product = builder.fmul(builder.load(a, align=8), builder.load(b, align=8), flags=_FUSED)
            total = builder.fadd(total, product, flags=_FUSED)
        lanes = [builder.extract_element(total, ir.IntType(32)(lane)) for lane in range(_LANES)]
        return builder.fadd(builder.fadd(lanes[0], lanes[2]), builder.fadd(lanes[1], lanes[3]))

    def emit_add_scaled(context: Any, builder: Any, signature: Any, values: Any) -> None:
        targets, sources = (_vectors(context, builder, signature.args[at], values[at], width) for at in (0, 2))
        scale = _VECTOR(None)
        for lane in range(_LANES):
            scale = builder.insert_element(scale, values[1], ir.IntType(32)(lane))
        for target, source in zip(targets, sources, strict=True):
            product = builder.fmul(scale, builder.load(source, align=8), flags=_FUSED)
            builder.store(builder.fadd(builder.load(target, align=8), product, flags=_FUSED), target, align=8)

    return (
        intrinsic(lambda _, left, right: (types.float64(left, right), emit_dot)),
        intrinsic(lambda _, target, scale, source: (types.void(target, scale, source), emit_add_scaled)),
    )


@njit(**JIT)
def _flushed(count: float) -> float:
    return count if count > _NEGLIGIBLE else 0.0


def expect(width: int, run_length: int) -> Any:
    dot, add_scaled = _row_operations(width)

    @njit(**JIT)
    def run(
        offsets: Any, documents: Any, counts: Any, shares: Any, topics: Any, by_document: Any, by_word: Any,
        work: Any, chances: Any, products: Any,
    ) -> float:  # fmt: skip
        """Σ count · log(shares · topics), and the expected counts, in the shapes of those two.

        It goes word by word, so that only the shard's shares (documents, width) are visited at random, and the far
        larger topics (k, words) stream by. `work` (documents + 1, 2, width) keeps each document's shares beside its
        sums, and lastly the word's. `products` comes as ones: the probabilities of each small count are multiplied
        there, so that one logarithm serves dozens of them.
        """
        k, topic, total, value = len(topics), work[-1, 0], work[-1, 1], 0.0
        for document in range(len(work)):
            for z in range(width):
                work[document, 0, z] = shares[document, z] if document < len(shares) else 0.0
                work[document, 1, z] = 0.0
        for word in range(len(offsets) - 1):
            for z in range(k):
                topic[z], total[z] = topics[z, word], 0.0
            # Two short loops over a run of documents, because the processor overlaps those better than one long one.
            for first in range(offsets[word], offsets[word + 1], run_length):
                end = min(first + run_length, offsets[word + 1])
                own_documents, own_counts = documents[first:end], counts[first:end]
                for at in range(len(own_documents)):
                    chances[at] = dot(work[own_documents[at], 0], topic)
                for at in range(len(own_documents)):
                    own, count, p = work[own_documents[at]], own_counts[at], chances[at]
                    add_scaled(total, count / p, own[0])
                    add_scaled(own[1], count / p, topic)
                    if count >= len(products):
                        value += count * log(p)
                    elif products[count] * p > 1e-290:
                        products[count] *= p
                    else:
                        value += count * (log(products[count]) + log(p))
                        products[count] = 1.0
            for z in range(k):
                by_word[z, word] = _flushed(total[z] * topic[z])
        for count in range(len(products)):
            value += count * log(products[count])
        for document in range(len(shares)):
            for z in range(width):
                by_document[document, z] = _flushed(work[document, 0, z] * work[document, 1, z])
        return value

    return run


def fold_in(width: int) -> Any:
    dot, add_scaled = _row_operations(width)

    @njit(**JIT)
    def run(
        offsets: Any, words: Any, counts: Any, topics: Any, alpha: Any, shares: Any, total: Any, steps: int
    ) -> float:
        """EM for each document's shares alone, with topics (words, width) fixed and the pseudo-counts `alpha`.

        Each document stops for itself, so its shares do not depend on the others.
        """
        for document in range(len(shares)):
            share = shares[document]
            for _ in range(steps):
                for z in range(width):
                    total[z] = 0.0
                for at in range(offsets[document], offsets[document + 1]):
                    add_scaled(total, counts[at] / dot(share, topics[words[at]]), topics[words[at]])
                size, change = 0.0, 0.0
                for z in range(width):
                    total[z] = _flushed(total[z] * share[z]) + alpha[z]
                    size += total[z]
                if size == 0:
                    break
                for z in range(width):
                    change += abs(total[z] / size - share[z])
                    share[z] = total[z] / size
                if change < 1e-6:
                    break
        return 0.0

    return run


def sums(width: int) -> Any:
    _, add_scaled = _row_operations(width)

    @njit(**JIT)
    def run(offsets: Any, words: Any, by_word: Any, totals: Any) -> float:
        for document in range(len(totals)):
            for at in range(offsets[document], offsets[document + 1]):
                add_scaled(totals[document], 1.0, by_word[words[at]])
        return 0.0

    return run


def log_likelihoods() -> Any:
    @njit(**JIT)
    def run(offsets: Any, words: Any, counts: Any, topics: Any, shares: Any, values: Any) -> float:
        for document in range(len(shares)):
            values[document] = 0.0
            for at in range(offsets[document], offsets[document + 1]):
                p = 0.0
                for z in range(topics.shape[1]):
                    p += shares[document, z] * topics[words[at], z]
                values[document] += counts[at] * log(p)
        return 0.0

    return run


def transpose() -> Any:
    @njit(**JIT)
    def run(offsets: Any, words: Any, counts: Any, places: Any, documents: Any, sorted_counts: Any) -> float:
        """A counting sort by word. `places` has where each word begins, and is used up."""
        for document in range(len(offsets) - 1):
            for at in range(offsets[document], offsets[document + 1]):
                place = places[words[at]]
                documents[place], sorted_counts[place] = document, counts[at]
                places[words[at]] += 1
        return 0.0

    return run
