"""The assignment step of k-means, on rows in tiles of sixteen. Distances come from differences, so they are exact."""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, store, where_less

_TILE = 16
_load, _splat = lanes(_TILE)


def assign() -> Any:
    @njit(**JIT)
    def run(tiles: Any, seen: Any, known: Any, weights: Any, centers: Any, labels: Any, sums: Any) -> float:
        """`seen` is like `tiles`, with 0 at a gap, and known[row] is a label or −1. Either may be empty, and so may
        `labels`. sums (starts, k, 2 + 2d) gets each cluster's size, inertia, column sums and observed weights."""
        (starts, k, d), rows = centers.shape, len(weights)
        x, mask, center, total = flat(tiles), flat(seen), flat(centers), flat(sums)
        least, nearest, forced, gaps = on_stack(_TILE), on_stack(_TILE), on_stack(_TILE), len(seen) > 0
        for first in range(0, rows, _TILE):
            count = min(_TILE, rows - first)
            for i in range(_TILE if len(known) else 0):
                forced[i] = known[first + i] if i < count else -1
            for s in range(starts):
                best, label = _splat(np.inf), _splat(0.0)
                for c in range(k):
                    distance = _splat(0.0)
                    for j in range(d):
                        gap = _load(x, first * d + j * _TILE) - _splat(center[(s * k + c) * d + j])
                        distance = distance + gap * (gap * _load(mask, first * d + j * _TILE) if gaps else gap)
                    if len(known):
                        wanted = _load(forced, 0)
                        other = (wanted - _splat(c)) * (wanted - _splat(c)) * (wanted + _splat(1.0))
                        distance = where_less(_splat(0.5), other, _splat(np.inf), distance)
                    best, label = (
                        where_less(distance, best, distance, best),
                        where_less(distance, best, _splat(c), label),
                    )
                store(least, 0, best)
                store(nearest, 0, label)
                for i in range(count):
                    weight, at = weights[first + i], (s * k + int(nearest[i])) * (2 + 2 * d)
                    total[at] += weight
                    total[at + 1] += weight * least[i]
                    for j in range(d):
                        total[at + 2 + j] += weight * x[first * d + j * _TILE + i]
                    for j in range(d if gaps else 0):
                        total[at + 2 + d + j] += weight * mask[first * d + j * _TILE + i]
                    if len(labels):
                        labels[first + i] = int(nearest[i])
        return 0.0

    return run
