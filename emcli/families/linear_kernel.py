"""Products of a few components with a block of rows, on which BLAS would spend most of its time copying the block."""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, past, store, total
from emcli.runtime.tiles import TILE

_load, _splat = lanes(TILE)
_STRETCH = 32 * TILE


def combine() -> Any:
    @njit(**JIT)
    def run(factors: Any, features: Any, out: Any) -> float:
        """out = factors @ features"""
        (width, rows), x = features.shape, flat(features)
        for first in range(0, rows - TILE + 1, TILE):
            for c in range(len(factors)):
                factor, value = past(flat(factors), c * width), _splat(0.0)
                for j in range(width):
                    value = value + _splat(factor[j]) * _load(x, j * rows + first)
                store(flat(out), c * rows + first, value)
        for row in range(rows & -TILE, rows):
            for c in range(len(factors)):
                out[c, row] = 0.0
                for j in range(width):
                    out[c, row] += factors[c, j] * features[j, row]
        return 0.0

    return run


def tally() -> Any:
    @njit(**JIT)
    def run(weights: Any, features: Any, out: Any) -> float:
        """out += weights @ features.T"""
        width, rows = features.shape
        for first in range(0, rows, _STRETCH):
            length = min(_STRETCH, rows - first)
            for j in range(width):
                for c in range(len(weights)):
                    weight, x = past(flat(weights), c * rows + first), past(flat(features), j * rows + first)
                    sums = _splat(0.0)
                    for i in range(0, length - TILE + 1, TILE):
                        sums = sums + _load(weight, i) * _load(x, i)
                    out[c, j] += total(sums)
                    for i in range(length & -TILE, length):
                        out[c, j] += weight[i] * x[i]
        return 0.0

    return run
