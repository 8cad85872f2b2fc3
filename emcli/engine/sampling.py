"""Samples of all the data, for the search and for holding out. Which units they hold depends on seed and data alone."""

from functools import partial

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.data.rows import Rows, join
from emcli.data.shards import Shards


def draw(data: Shards[Rows], size: int | None, window: int | None, rng: Generator) -> Rows:
    """Whole units with about `size` rows in all, or all the data. Units longer than `window` may be cut."""
    rows, pieces = np.array(list(data.gather(partial(_measure, window)))).T
    if size is None or rows.sum() <= size:
        return join(list(data.gather(_whole)))
    wanted = max(1, round(size * pieces.sum() / rows.sum()))
    chosen = np.sort(rng.choice(pieces.sum(), wanted, replace=False))
    firsts = np.cumsum(pieces) - pieces
    by_shard = np.split(chosen, np.searchsorted(chosen, firsts[1:]))
    return join(list(data.gather(partial(_take, window), map(np.subtract, by_shard, firsts))))


def split(data: Shards[Rows], share: float, seed: int) -> tuple[Shards[Rows], Shards[Rows]]:
    """The units to fit, and the others, which are about this share of each shard."""
    return data.map(partial(_part, share, seed, False)), data.map(partial(_part, share, seed, True))


def _part(share: float, seed: int, held_out: bool, rows: Rows) -> Rows:
    rng = np.random.default_rng([seed, rows.size])
    # Rounding at random gives shards of a few units their due as well.
    chosen = rng.permutation(rows.n_units) < int(share * rows.n_units + rng.random())
    return rows.take(np.flatnonzero(chosen == held_out))


def _pieces(window: int, rows: Rows) -> Array:
    return -(-np.diff(rows.offsets) // window)


def _measure(window: int | None, rows: Rows) -> tuple[int, int]:
    return rows.size, int(_pieces(window, rows).sum()) if window else rows.n_units


def _whole(rows: Rows) -> Rows:
    return rows


def _take(window: int | None, rows: Rows, chosen: Array) -> Rows:
    if not window:
        return rows.take(chosen)
    counts = _pieces(window, rows)
    units = np.searchsorted(np.cumsum(counts), chosen, side="right")
    firsts = rows.offsets[units] + window * (chosen - (np.cumsum(counts) - counts)[units])
    return rows.stretches(units, firsts, np.minimum(firsts + window, rows.offsets[units + 1]))
