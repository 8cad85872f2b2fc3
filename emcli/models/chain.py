"""Forward-backward over a shard of sequences, in pieces, so that no length of sequence needs steps × states."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows, patterns
from emcli.domains import log
from emcli.families.product import Product
from emcli.models.posteriors import normalize
from emcli.params import Stats, add
from emcli.protocol import Density, Tally
from emcli.runtime.compiled import kernel

KERNELS = "emcli.models.chain_kernel"
_UNROLLED = 8  # states
_PIECE = 400_000  # numbers in a piece's working arrays
# Numbers of the forward pass that are kept. Beyond them, computing a piece again costs less than fresh memory does.
_KEPT = 2_400_000
# With no transition below this floor, a state that underflows had no chance of mattering. Where the paths that owe
# their probability to the floor have any real share, the scaled result is wrong, and logarithms take over.
_FLOOR, _REAL_SHARE = 1e-40, 1e-12


@dataclass(frozen=True)
class Piece:
    block: Any  # its distinct rows, as the family wants them
    index: Array  # of each step's row in the block
    row_weights: Array  # of the block's rows
    offsets: Array  # of its segments, each a sequence or a part of one
    weights: Array  # of the segments
    steps: slice  # in the shard
    sequence: int  # that of its first segment
    continues: bool  # its first segment began in the piece before
    continued: bool


def cut(rows: Rows, family: Product) -> list[Piece]:
    """Equal rows share their densities: DNA has only five."""
    length, pieces = int(np.clip(_PIECE // (family.width + 3 * family.k), 1000, 66_000)) | 1, []
    repeating = True
    for first in range(0, rows.size, length):
        part = rows.lone(slice(first, first + length))
        low = int(np.searchsorted(rows.offsets, first, side="right")) - 1
        high = int(np.searchsorted(rows.offsets, first + part.size))
        bounds, weights = rows.offsets[low : high + 1] - first, rows.unit_weights[low:high]
        offsets = np.clip(bounds, 0, part.size)
        repeats = patterns(part, family.reads) if repeating else None
        repeating = repeats is not None  # Where one piece has no equal rows, the next is not searched for them.
        examples, index = repeats or (slice(None), np.arange(part.size, dtype=np.int32))
        block, step_weights = family.prepare(part.lone(examples)), weights.repeat(np.diff(offsets))
        row_weights = np.bincount(index, step_weights) if repeats else step_weights
        steps = slice(first, first + part.size)
        joins = bool(bounds[0] < 0), bool(bounds[-1] > part.size)
        pieces.append(
            Piece(block, index.astype(np.int32, copy=False), row_weights, offsets, weights, steps, low, *joins)
        )
    return pieces


class Forward(NamedTuple):
    table: Array  # (starts, k, rows)
    tally: Tally
    scales: Array  # (starts, rows): the logarithm of what the table's rows were divided by
    alpha: Array  # (starts, steps, k)
    values: Array  # (starts, segments), without the scales


class Lattice:
    """The passes of some starts over some pieces. `chain` is (starts, k + 1, k): the transitions, then the start."""

    def __init__(self, chain: Array, density: Density, pieces: list[Piece], arithmetic: str) -> None:
        self.density, self.pieces, self.scaled = density, pieces, arithmetic == "scaled"
        self.starts, _, self.k = chain.shape
        self.chain = np.maximum(chain, _FLOOR) if self.scaled else log(chain)
        self.fixed = fixed = self.k if 1 < self.k <= _UNROLLED else 0
        if self.scaled:
            self._forward, self._backward = kernel(KERNELS, "forward", fixed), kernel(KERNELS, "backward", fixed)
        else:
            self._forward = kernel(KERNELS, "log_forward")
            self._backward = kernel(KERNELS, "log_backward")
        self.checkpoints: list[Array] = []

    def forward(self, piece: Piece, carry: Array) -> Forward:
        table, tally = self.density(piece.block)
        table, (starts, k, rows) = np.ascontiguousarray(table), table.shape
        scales = normalize(table, np.zeros((starts, k, 1)), np.ones(rows)) if self.scaled else np.zeros((starts, rows))
        alpha, values = np.empty((starts, len(piece.index), k)), np.empty((starts, len(piece.weights)))
        for s in range(starts):
            self._forward(
                table[s], piece.index, piece.offsets, self.chain[s], piece.continues, carry[s], alpha[s], values[s]
            )
        return Forward(table, tally, scales, alpha, values)

    def backward(self, piece: Piece, forward: Forward, carry: Array, weights: Array) -> tuple[Array, Array]:
        """The posteriors of the block's rows, and the expected counts in the shape of the chain."""
        emitted, counts = np.zeros(forward.table.shape), np.zeros(self.chain.shape)
        for s in range(self.starts):
            common = forward.table[s], piece.index, piece.offsets, self.chain[s], piece.continued, carry[s]
            self._backward(*common, forward.alpha[s], weights, emitted[s], counts[s])
        if self.scaled:
            counts *= self.chain
        counts[:, -1] = forward.alpha[:, piece.offsets[int(piece.continues) : -1]].sum(1)
        return emitted, counts

    def reversed(self) -> Iterator[tuple[Piece, Forward]]:
        """Each piece with its forward pass, last first."""
        carry, kept, self.checkpoints = np.zeros((self.starts, self.k)), list[Forward](), []
        room = max(1, _KEPT // (_PIECE * self.starts))
        for piece in self.pieces:
            self.checkpoints.append(carry.copy())
            kept = [*kept, self.forward(piece, carry)][-room:]
        for piece, checkpoint in zip(self.pieces[::-1], self.checkpoints[::-1], strict=True):
            yield piece, kept.pop() if kept else self.forward(piece, checkpoint.copy())

    def expect(self) -> Stats:
        carry, total = np.zeros((self.starts, self.k)), Stats()
        for piece, forward in self.reversed():
            emitted, counts = self.backward(piece, forward, carry, piece.weights)
            value = forward.values @ piece.weights + forward.scales @ piece.row_weights
            total = add([total, {"value": value, "chain": counts, "sizes": emitted.sum(-1), **forward.tally(emitted)}])
        return total

    def smoothed(self) -> Iterator[tuple[Piece, Array, Array]]:
        """One start's pieces in order, with their segments' log-likelihoods and their steps' posteriors."""
        carry, behind = np.zeros((1, self.k)), []
        for piece, forward in self.reversed():
            behind.append(carry.copy())
            if piece is not self.pieces[0]:
                self.backward(piece, forward, carry, np.ones(len(piece.weights)))
        for piece, checkpoint, carry in zip(self.pieces, self.checkpoints, behind[::-1], strict=True):
            forward = forward if piece is self.pieces[0] else self.forward(piece, checkpoint)
            values = forward.values[0] + np.add.reduceat(forward.scales[0, piece.index], piece.offsets[:-1])
            by_step = replace(piece, index=np.arange(len(piece.index), dtype=np.int32))
            spread = forward._replace(table=forward.table.take(piece.index, axis=-1))
            yield piece, values, self.backward(by_step, spread, carry, np.ones(len(values)))[0][0]

    def path(self) -> Array:
        """One start's Viterbi path."""
        carry, checkpoints = np.zeros(self.k), []
        kept = deque[tuple[Array, Array]](maxlen=_KEPT * 8 // (len(self.pieces[0].index) * self.k) + 1)
        for piece in self.pieces:
            checkpoints.append(carry.copy())
            kept.append(self._choices(piece, carry))
        path = np.empty(self.pieces[-1].steps.stop, np.int16)
        for piece in reversed(self.pieces):
            checkpoint, following = checkpoints.pop(), int(path[piece.steps.stop]) if piece.continued else -1
            choices = kept.pop() if kept else self._choices(piece, checkpoint)
            kernel(KERNELS, "trace_back")(piece.offsets, *choices, following, path[piece.steps])
        return path

    def _choices(self, piece: Piece, carry: Array) -> tuple[Array, Array]:
        """The best state before each state at each step, and the best last state of each segment."""
        sources = np.empty((len(piece.index), self.k), np.min_scalar_type(self.k - 1))
        table, lasts = np.ascontiguousarray(self.density(piece.block)[0][0]), np.empty(len(piece.weights), np.int64)
        common = table, piece.index, piece.offsets, self.chain[0], piece.continues, carry
        kernel(KERNELS, "viterbi", self.fixed)(*common, sources, lasts)
        return sources, lasts


def unfloored(chain: Array, counts: Array) -> tuple[Array, Array]:
    """The scaled pass's counts under the true chain, and the starts for which the floor has spoiled that pass."""
    true = counts * np.minimum(chain / _FLOOR, 1)
    return true, (counts - true).sum((1, 2)) > _REAL_SHARE


def near_zero(chain: Array) -> bool:
    return bool((chain < _FLOOR).any())
