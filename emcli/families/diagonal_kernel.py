"""A pass of independent Gaussians, on residuals, so that it is exact however tight a component is.

`seen` is like `tiles`, with 0 at a missing cell and 1 elsewhere. It is read only if there are `gaps`.
"""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, past, store, total
from emcli.runtime.tiles import CHUNK, TILE

_load, _splat = lanes(TILE)
_load_half, _splat_half = lanes(TILE // 2)  # so that three sums fit in the registers


def log_densities(gaps: bool) -> Any:
    @njit(**JIT)
    def run(tiles: Any, seen: Any, means: Any, factors: Any, constants: Any, out: Any) -> float:
        """out[c, row] = Σ constants[c, j] + factors[c, j] (row[j] − means[c, j])², over the observed cells.

        Without gaps, the constants are summed already, and are (components, 1).
        """
        d, (components, rows), last = tiles.shape[1], out.shape, on_stack(TILE)
        for first in range(0, rows, TILE):
            x, mask = past(flat(tiles), first * d), past(flat(seen), first * d)
            for c in range(components):
                mean, factor, result = past(flat(means), c * d), past(flat(factors), c * d), past(flat(out), c * rows)
                density = _splat(0.0 if gaps else constants[c, 0])
                for j in range(d):
                    e = _load(x, j * TILE) - _splat(mean[j])
                    if gaps:
                        density = density + _load(mask, j * TILE) * (
                            _splat(constants[c, j]) + e * _splat(factor[j]) * e
                        )
                    else:
                        density = density + e * _splat(factor[j]) * e
                if first + TILE <= rows:
                    store(result, first, density)
                else:
                    store(last, 0, density)
                    for i in range(rows - first):
                        result[first + i] = last[i]
        return 0.0

    return run


def moments(gaps: bool) -> Any:
    @njit(**JIT)
    def run(tiles: Any, seen: Any, means: Any, weights: Any, work: Any, out: Any) -> float:
        """Add Σ weight · (1, e, e²) over the observed cells to out (3, components, d). work is (components, CHUNK)."""
        d, (components, rows) = tiles.shape[1], weights.shape
        for first in range(0, rows, CHUNK):
            length = min(CHUNK, rows - first)
            for c in range(components):
                weight, copy = past(flat(weights), c * rows + first), past(flat(work), c * CHUNK)
                for i in range(length):
                    copy[i] = weight[i]
                for i in range(length, CHUNK):
                    copy[i] = 0.0
            for j in range(d):
                x, mask = past(flat(tiles), first * d + j * TILE), past(flat(seen), first * d + j * TILE)
                for c in range(components):
                    mean, weight = _splat_half(means[c, j]), past(flat(work), c * CHUNK)
                    mass = sums = squares = _splat_half(0.0)
                    for i in range(0, length, TILE):
                        for half in (0, TILE // 2):
                            share, e = _load_half(weight, i + half), _load_half(x, i * d + half) - mean
                            share = share * _load_half(mask, i * d + half) if gaps else share
                            weighted = share * e
                            mass, sums, squares = mass + share, sums + weighted, squares + weighted * e
                    out[0, c, j] += total(mass)
                    out[1, c, j] += total(sums)
                    out[2, c, j] += total(squares)
        return 0.0

    return run
