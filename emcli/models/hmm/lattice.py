"""Forward-backward over the pieces of a shard. A chain is (starts, k + 1, k): the transitions, then the start."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emcli.data.batch import Array
from emcli.domains import log
from emcli.families.softmax import normalize
from emcli.models.hmm.pieces import PIECE, Piece
from emcli.params import Stats, add
from emcli.protocol import Density, Tally
from emcli.runtime.compiled import kernel

_UNROLLED, _WIDEST = 8, 16  # states
# Numbers of the forward pass that are kept. Beyond them, computing a piece again costs less than fresh memory does.
KEPT = 2_400_000
# With no transition below this floor, a state that underflows had no chance of mattering. Where the paths that owe
# their probability to the floor have any real share, the scaled result is wrong, and logarithms take over.
_FLOOR, _REAL_SHARE = 1e-40, 1e-12


def vectors_for(k: int) -> tuple[int, int]:
    """The kernels' constants: k if it is few enough to unroll, and the width of a vector of states."""
    return (k, 2 if k <= 2 else 4 if k <= 4 else _UNROLLED) if k <= _UNROLLED else (0, _WIDEST)


def padded(chain: Array) -> Array:
    """With zeros up to whole vectors of states."""
    starts, _, k = chain.shape
    size = k + -k % vectors_for(k)[1]
    wide = np.zeros((starts, size + 1, size))
    wide[:, :k, :k], wide[:, -1, :k] = chain[:, :k], chain[:, k]
    return wide


class Forward(NamedTuple):
    table: Array  # (starts, k, rows)
    tally: Tally
    scales: Array  # (starts, rows): the logarithm of what the table's rows were divided by
    alpha: Array  # (starts, steps, padded k)
    values: Array  # (starts, segments), without the scales


class Lattice:
    """The passes of some starts over some pieces, either scaled or in logarithms."""

    def __init__(self, chain: Array, density: Density, pieces: list[Piece], *, scaled: bool) -> None:
        self.density, self.pieces, self.scaled = density, pieces, scaled
        self.starts, _, self.k = chain.shape
        self.chain = padded(np.maximum(chain, _FLOOR) if scaled else log(chain))
        self.reverse = np.ascontiguousarray(self.chain[:, :-1].mT)
        module, constants = ("scaled_kernel", vectors_for(self.k)) if scaled else ("logs_kernel", ())
        self._forward = kernel(f"emcli.models.hmm.{module}", "forward", *constants)
        self._backward = kernel(f"emcli.models.hmm.{module}", "backward", *constants)
        self.checkpoints: list[Array] = []

    def _carry(self) -> Array:
        return np.zeros(self.chain.shape[::2])

    def forward(self, piece: Piece, carry: Array) -> Forward:
        table, tally = self.density(piece.block)
        table, (starts, k, rows) = np.ascontiguousarray(table), table.shape
        scales = normalize(table, np.zeros((starts, k, 1)), np.ones(rows)) if self.scaled else np.zeros((starts, rows))
        alpha, values = np.empty((starts, len(piece.index), carry.shape[1])), np.empty((starts, len(piece.weights)))
        self._forward(table, piece.index, piece.offsets, self.chain, piece.continues, carry, alpha, values)
        return Forward(table, tally, scales, alpha, values)

    def backward(self, piece: Piece, forward: Forward, carry: Array, weights: Array) -> tuple[Array, Array]:
        """The posteriors of the block's rows, and the expected counts in the shape of the chain."""
        posteriors, counts = np.zeros(forward.table.shape), np.zeros(self.chain.shape)
        common = forward.table, piece.index, piece.offsets, self.reverse, piece.continues, piece.continued, carry
        self._backward(*common, forward.alpha, weights, posteriors, counts)
        if self.scaled:
            counts[:, :-1] *= self.chain[:, :-1]
        counts[:, self.k] = counts[:, -1]
        return posteriors, counts[:, : self.k + 1, : self.k]

    def reversed(self) -> Iterator[tuple[Piece, Forward]]:
        """Each piece with its forward pass, last first."""
        carry, kept, self.checkpoints = self._carry(), list[Forward](), []
        room = max(1, KEPT // (PIECE * self.starts))
        for piece in self.pieces:
            self.checkpoints.append(carry.copy())
            kept = [*kept, self.forward(piece, carry)][-room:]
        for piece, checkpoint in zip(self.pieces[::-1], self.checkpoints[::-1], strict=True):
            yield piece, kept.pop() if kept else self.forward(piece, checkpoint.copy())

    def expect(self) -> Stats:
        carry, total = self._carry(), Stats()
        for piece, forward in self.reversed():
            posteriors, counts = self.backward(piece, forward, carry, piece.weights)
            value = forward.values @ piece.weights + forward.scales @ piece.row_weights
            sizes = counts.sum(1)  # Every step is a first one, or is arrived at.
            total = add([total, {"value": value, "chain": counts, "sizes": sizes, **forward.tally(posteriors)}])
        return total

    def smoothed(self) -> Iterator[tuple[Piece, Array, Array]]:
        """One start's pieces in order, with their segments' log-likelihoods and their steps' posteriors."""
        carry, behind = self._carry(), []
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


def unfloored(chain: Array, counts: Array) -> tuple[Array, Array]:
    """The scaled pass's counts under the true chain, and the starts for which the floor has spoiled that pass."""
    true = counts * np.minimum(chain / _FLOOR, 1)
    return true, (counts - true).sum((1, 2)) > _REAL_SHARE


def near_zero(chain: Array) -> bool:
    return bool((chain < _FLOOR).any())
