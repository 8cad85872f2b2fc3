"""A shard of sequences in pieces, so that no length of sequence needs steps × states."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows, patterns
from emcli.families.product import Product
from emcli.frozen import frozen

PIECE = 400_000  # numbers in a piece's working arrays
_SHORTEST, _LONGEST = 1000, 66_000  # steps


@frozen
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


class Pieces:
    """Each is made when it is asked for, which spares one pass fresh memory. For more passes, keep them in a list."""

    def __init__(self, rows: Rows, family: Product) -> None:
        family.check(rows)
        self.rows, self.family, self.weights = rows, family, rows.unit_weights
        # An odd length keeps the lines of a table from competing for the same places in the cache.
        length = int(np.clip(PIECE // (family.width + 3 * family.k), _SHORTEST, _LONGEST)) | 1
        self.firsts, most = range(0, rows.size, length), min(length, rows.size)
        self.every, self.ones = np.arange(most, dtype=np.int32), np.ones(most)
        self.repeating = True

    def __iter__(self) -> Iterator[Piece]:
        return (self[number] for number in range(len(self.firsts)))

    def __getitem__(self, number: int) -> Piece:
        rows, first = self.rows, self.firsts[number]
        part = rows.lone(steps := slice(first, min(first + self.firsts.step, rows.size)))
        low = int(np.searchsorted(rows.offsets, first, side="right")) - 1
        high = int(np.searchsorted(rows.offsets, steps.stop))
        bounds, weights = rows.offsets[low : high + 1] - first, self.weights[low:high]
        offsets = np.clip(bounds, 0, part.size)
        index = self.every[: part.size]
        row_weights = self.ones[: part.size] if rows.weights is None else weights.repeat(np.diff(offsets))
        # Equal rows share their densities: DNA has only five. Once a piece has none, no other is searched for them.
        if self.repeating and (repeats := patterns(part, self.family.reads)):
            part, index = part.lone(repeats[0]), repeats[1].astype(np.int32)
            row_weights = np.bincount(repeats[1], row_weights)
        else:
            self.repeating = False
        joins = bool(bounds[0] < 0), bool(bounds[-1] > offsets[-1])
        return Piece(self.family.prepare(part), index, row_weights, offsets, weights, steps, low, *joins)
