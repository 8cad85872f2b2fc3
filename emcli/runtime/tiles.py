"""Rows in the form that kernels read straight through."""

import math

import numpy as np

TILE = 16  # rows side by side in a kernel's vectors
CHUNK = 8 * TILE  # rows whose working copy stays in the first-level cache


def tiled(values: np.ndarray) -> np.ndarray:
    """From (d, rows) to (tiles, d, TILE). Zeros fill the last tile."""
    (d, n), whole = values.shape, values.shape[1] // TILE
    tiles = aligned(-(-n // TILE), d, TILE)
    tiles[:whole] = values[:, : whole * TILE].reshape(d, whole, TILE).swapaxes(0, 1)
    tiles[whole:, :, : n % TILE] = values[:, whole * TILE :]
    return tiles


def aligned(*shape: int) -> np.ndarray:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    room = np.zeros(math.prod(shape) + 8)
    first = -room.ctypes.data % 64 // 8
    return room[first : first + len(room) - 8].reshape(shape)
