"""The assignment step of k-means, on tiles of rows. Distances come from differences, so they are exact."""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, past, store, where_less
from emcli.runtime.tiles import TILE

_load, _splat = lanes(TILE)


@njit(inline="always", **JIT)
def _distances(tile: Any, mask: Any, gaps: bool, first: Any, second: Any, d: int) -> tuple[Any, Any]:
    """To two centres, so that enough sums are under way to keep the processor busy."""
    to_first = to_second = _splat(0.0)
    for j in range(d if gaps else 0):
        a, b = _load(tile, j * TILE) - _splat(first[j]), _load(tile, j * TILE) - _splat(second[j])
        to_first, to_second = to_first + a * a * _load(mask, j * TILE), to_second + b * b * _load(mask, j * TILE)
    for j in range(0 if gaps else d):
        a, b = _load(tile, j * TILE) - _splat(first[j]), _load(tile, j * TILE) - _splat(second[j])
        to_first, to_second = to_first + a * a, to_second + b * b
    return to_first, to_second


def assign() -> Any:
    @njit(**JIT)
    def run(tiles: Any, seen: Any, known: Any, weights: Any, centers: Any, labels: Any, sums: Any) -> float:
        """`seen` is like `tiles`, with 0 at a gap, and known[row] is a label or −1. Either may be empty, and so may
        `labels`. sums (starts, k, 2 + 2d) gets each cluster's size, inertia, column sums and observed weights."""
        (starts, k, d), rows = centers.shape, len(weights)
        x, mask, center, total = flat(tiles), flat(seen), flat(centers), flat(sums)
        least, nearest, forced, gaps = on_stack(TILE), on_stack(TILE), on_stack(TILE), len(seen) > 0
        for first in range(0, rows, TILE):
            count = min(TILE, rows - first)
            for i in range(TILE if len(known) else 0):
                forced[i] = known[first + i] if i < count else -1
            for s in range(starts):
                best, label = _splat(np.inf), _splat(0.0)
                for c in range(0, k, 2):
                    other = min(c + 1, k - 1)
                    pair = past(center, (s * k + c) * d), past(center, (s * k + other) * d)
                    distances = _distances(past(x, first * d), past(mask, first * d), gaps, pair[0], pair[1], d)
                    for number, distance in zip((c, other), distances):  # noqa: B905
                        if len(known):
                            wanted = _load(forced, 0)
                            wrong = (wanted - _splat(number)) * (wanted - _splat(number)) * (wanted + _splat(1.0))
                            distance = where_less(_splat(0.5), wrong, _splat(np.inf), distance)
                        label = where_less(distance, best, _splat(number), label)
                        best = where_less(distance, best, distance, best)
                store(least, 0, best)
                store(nearest, 0, label)
                for i in range(count):
                    weight, at = weights[first + i], (s * k + int(nearest[i])) * (2 + 2 * d)
                    total[at] += weight
                    total[at + 1] += weight * least[i]
                    for j in range(d):
                        total[at + 2 + j] += weight * x[first * d + j * TILE + i]
                    for j in range(d if gaps else 0):
                        total[at + 2 + d + j] += weight * mask[first * d + j * TILE + i]
                    if len(labels):
                        labels[first + i] = int(nearest[i])
        return 0.0

    return run
