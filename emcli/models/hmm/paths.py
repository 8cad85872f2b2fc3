"""Paths of states under one start's chain: the likeliest, and simulated ones."""

from collections import deque

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.domains import log
from emcli.models.hmm.lattice import KEPT, padded, vectors_for
from emcli.models.hmm.pieces import PIECE, Piece, Pieces
from emcli.protocol import Density
from emcli.runtime.compiled import kernel

_KERNELS = "emcli.models.hmm.path_kernel"


def likeliest_path(chain: Array, density: Density, pieces: Pieces) -> Array:
    """Viterbi's. The choices of the last pieces are kept, and those of the others are made again."""
    k, log_chain = chain.shape[-1], padded(log(chain))[0]
    viterbi = kernel(_KERNELS, "viterbi", *vectors_for(k))

    def choose(piece: Piece, carry: Array) -> tuple[slice, bool, tuple[Array, ...]]:
        sources = np.empty((len(piece.index), k), np.min_scalar_type(k - 1))
        table, lasts = np.ascontiguousarray(density(piece.block)[0][0]), np.empty(len(piece.weights), np.int64)
        viterbi(table, piece.index, piece.offsets, log_chain, piece.continues, carry, sources, lasts)
        return piece.steps, piece.continued, (piece.offsets, sources, lasts)

    # A choice is a byte, and a piece has fewer than a third as many of them as it has numbers.
    carry, checkpoints = np.zeros(log_chain.shape[1]), []
    kept = deque[tuple[slice, bool, tuple[Array, ...]]](maxlen=1 + 24 * KEPT // PIECE)
    for piece in pieces:
        checkpoints.append(carry.copy())
        kept.append(choose(piece, carry))
    path = np.empty(pieces.rows.size, np.int16)
    for number in reversed(range(len(checkpoints))):
        steps, continued, choices = kept.pop() if kept else choose(pieces[number], checkpoints[number])
        kernel(_KERNELS, "trace_back")(*choices, int(path[steps.stop]) if continued else -1, path[steps])
    return path


def simulated_path(chain: Array, offsets: Array, rng: Generator) -> Array:
    path = np.empty(offsets[-1], np.int64)
    kernel(_KERNELS, "walk")(offsets, chain[0].cumsum(1), rng.random(len(path)), path)
    return path
