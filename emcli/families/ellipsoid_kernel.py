"""A pass of a multivariate Gaussian: both halves work on residuals and skip the zeros of a triangle.

Row i's missing cells are cells[cell_offsets[i] : cell_offsets[i + 1]], each a row, a column, and the place of its
residual in fills (components, cells).

`fixed` is d where that is so small that the loops' overhead would be most of the work, and 0 otherwise.
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, past, store, total
from emcli.runtime.tiles import CHUNK, TILE

_NEGLIGIBLE = 1e-18
_SPARSE_FROM = 6  # With this many columns, it pays to pick out the rows that a component has a share in.
_load16, _splat16 = lanes(TILE)
_load4, _splat4 = lanes(4)


def log_densities(fixed: int) -> Any:
    @njit(**JIT)
    def run(
        tiles: Any, cell_offsets: Any, cells: Any, fills: Any, means: Any, whiteners: Any, constants: Any,
        out: Any,
    ) -> float:  # fmt: skip
        """out[c, row] = constants[c] − |whiteners[c] (row − means[c])|² / 2"""
        d, (components, rows) = fixed or tiles.shape[1], out.shape
        x, mean, w, result = flat(tiles), flat(means), flat(whiteners), flat(out)
        e, last = on_stack(d * TILE), on_stack(TILE)
        for chunk in range(0, rows, CHUNK):  # Its rows stay in cache, and so does one whitener after another.
            tiles_here = min(CHUNK, rows - chunk + TILE - 1) // TILE
            for turn in range(components * tiles_here):
                c, first = turn // tiles_here, chunk + turn % tiles_here * TILE
                count = min(TILE, rows - first)
                low, high = (cell_offsets[first], cell_offsets[first + count]) if not fixed and len(cells) else (0, 0)
                for j in range(d):
                    store(e, j * TILE, _load16(x, first * d + j * TILE) - _splat16(mean[c * d + j]))
                for cell in range(low, high):
                    e[cells[cell, 1] * TILE + cells[cell, 0] - first] = fills[c, cells[cell, 2]]
                squares = _splat16(0.0)
                if d % 2:
                    upper = _splat16(w[c * d * d]) * _load16(e, 0)
                    squares = upper * upper
                for a in range(d % 2, d, 2):
                    upper = lower = _splat16(0.0)
                    for j in range(a + 2):
                        residual, at = _load16(e, j * TILE), (c * d + a) * d + j
                        upper = upper + _splat16(w[at]) * residual
                        lower = lower + _splat16(w[at + d]) * residual
                    squares = squares + upper * upper + lower * lower
                density = _splat16(constants[c]) - _splat16(0.5) * squares
                if count == TILE:
                    store(result, c * rows + first, density)
                else:
                    store(last, 0, density)
                    for i in range(count):
                        result[c * rows + first + i] = last[i]
        return 0.0

    return run


@njit(inline="always", **JIT)
def _add_four(sums: Any, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(sums, at, _load4(sums, at) + a)
    store(sums, at + 4, _load4(sums, at + 4) + b)
    store(sums, at + 8, _load4(sums, at + 8) + c)
    store(sums, at + 12, _load4(sums, at + 12) + d)


@njit(inline="always", **JIT)
def _add_products(z: Any, size: int, length: int, sums: Any) -> None:
    """sums[a, b, lane] += Σ z[a] · z[b] for b ≤ a at least, in blocks of 3 × 4 that fill the registers."""
    stride = size + 3
    # From the bottom up, so that the block with spare rows is the narrowest. They read zeros, and land before row 0.
    for a in range(size - 3, -3, -3):
        for b in range(0, a + 3, 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = _splat4(0.0)
            for i in range(0, length, 4):
                here, there = a * CHUNK + i, b * CHUNK + i
                s, t, u = _load4(z, here), _load4(z, here + CHUNK), _load4(z, here + 2 * CHUNK)
                v = _load4(z, there)
                s0, t0, u0 = s0 + s * v, t0 + t * v, u0 + u * v
                v = _load4(z, there + CHUNK)
                s1, t1, u1 = s1 + s * v, t1 + t * v, u1 + u * v
                v = _load4(z, there + 2 * CHUNK)
                s2, t2, u2 = s2 + s * v, t2 + t * v, u2 + u * v
                v = _load4(z, there + 3 * CHUNK)
                s3, t3, u3 = s3 + s * v, t3 + t * v, u3 + u * v
            at = 4 * (a * stride + b)
            _add_four(sums, at, s0, s1, s2, s3)
            _add_four(sums, at + 4 * stride, t0, t1, t2, t3)
            _add_four(sums, at + 8 * stride, u0, u1, u2, u3)


def moments() -> Any:
    @njit(**JIT)
    def run(
        tiles: Any, cell_offsets: Any, cells: Any, fills: Any, means: Any, weights: Any, chosen: Any,
        work: Any, sums: Any, out: Any,
    ) -> float:  # fmt: skip
        """Σ weight · (1, e)(1, e)ᵀ, into out (components, d + 1, d + 1).

        Rows are scaled by the roots of their weights, so that one copy of them serves as both factors.
        work (d + 6, CHUNK) and sums (d + 4, d + 4, 4) are zeros, and `chosen` has room for every row.
        """
        d, (components, rows) = tiles.shape[1], weights.shape
        x, z, lower = flat(tiles), flat(work[2:]), flat(sums[2:])
        for c in range(components):
            mean, weight, count = flat(means[c]), flat(weights[c]), 0
            for row in range(rows if d >= _SPARSE_FROM else 0):
                chosen[count] = row
                count += not weight[row] <= _NEGLIGIBLE
                if row == 2 * CHUNK and count > CHUNK:
                    count = rows
                    break
            sparse = d >= _SPARSE_FROM and 2 * count < rows
            count = count if sparse else rows
            for first in range(0, count, CHUNK):
                length = min(CHUNK, count - first)
                if sparse:
                    for i in range(length):
                        row = chosen[first + i]
                        root, at = np.sqrt(weight[row]), (row - (row & TILE - 1)) * d + (row & TILE - 1)
                        z[i] = root
                        for j in range(d):
                            z[(j + 1) * CHUNK + i] = root * (x[at + j * TILE] - mean[j])
                        gaps = (cell_offsets[row], cell_offsets[row + 1]) if len(cells) else (0, 0)
                        for cell in range(*gaps):
                            z[(cells[cell, 1] + 1) * CHUNK + i] = root * fills[c, cells[cell, 2]]
                else:
                    for i in range(length):
                        z[i] = np.sqrt(weight[first + i])
                    for i in range(0, length, TILE):
                        roots = _load16(z, i)
                        for j in range(d):
                            residuals = _load16(x, (first + i) * d + j * TILE) - _splat16(mean[j])
                            store(z, (j + 1) * CHUNK + i, roots * residuals)
                    gaps = (cell_offsets[first], cell_offsets[first + length]) if len(cells) else (0, 0)
                    for cell in range(*gaps):
                        i = cells[cell, 0] - first
                        z[(cells[cell, 1] + 1) * CHUNK + i] = z[i] * fills[c, cells[cell, 2]]
                for i in range(length, length + 3 & -4):
                    for j in range(d + 1):
                        z[j * CHUNK + i] = 0.0
                _add_products(z, d + 1, length, lower)
            for a in range(d + 1):
                for b in range(a + 1):
                    out[c, a, b] = out[c, b, a] = total(_load4(lower, 4 * (a * (d + 4) + b)))
                    store(lower, 4 * (a * (d + 4) + b), _splat4(0.0))
        return 0.0

    return run


def narrow_moments(d: int) -> Any:
    @njit(**JIT)
    def run(tiles: Any, means: Any, weights: Any, out: Any) -> float:
        """As `moments`, for so few columns that all the sums stay in registers. There are no gaps."""
        components, rows = weights.shape
        x, e, sums, last = flat(tiles), on_stack(4 * (d + 1)), on_stack(4 * (d + 1) ** 2), on_stack(4)
        for c in range(components):
            mean, weight = flat(means[c]), flat(weights[c])
            for i in range(4):
                last[i] = weight[(rows & -4) + i] if i < rows & 3 else 0.0
            for entry in range((d + 1) ** 2):
                store(sums, 4 * entry, _splat4(0.0))
            store(e, 0, _splat4(1.0))
            for first in range(0, rows, 4):
                share = _load4(weight, first) if first + 4 <= rows else _load4(last, 0)
                for j in range(d):
                    store(
                        e,
                        4 * (j + 1),
                        _load4(x, (first & -TILE) * d + (first & TILE - 1) + j * TILE) - _splat4(mean[j]),
                    )
                for a in range(d + 1):
                    for b in range(d + 1):
                        entry, product = 4 * (a * (d + 1) + b), share * _load4(e, 4 * a)
                        if b <= a:
                            store(sums, entry, _load4(sums, entry) + product * _load4(e, 4 * b))
            for a in range(d + 1):
                for b in range(a + 1):
                    out[c, a, b] = out[c, b, a] = total(_load4(sums, 4 * (a * (d + 1) + b)))
        return 0.0

    return run


def recentre() -> Any:
    @njit(**JIT)
    def run(d: int, moments: Any, means: Any, scatters: Any) -> float:
        """Move each mean to the centre of its rows, and give their scatter around that. Stacks are flat."""
        for c in range(len(moments) // (d + 1) ** 2):
            sums, scatter = past(flat(moments), c * (d + 1) ** 2), past(flat(scatters), c * d * d)
            for a in range(d):
                shift = sums[1 + a] / sums[0] if sums[0] else 0.0
                means[c * d + a] += shift
                for b in range(a + 1):
                    scatter[a * d + b] = scatter[b * d + a] = sums[(1 + a) * (d + 1) + 1 + b] - shift * sums[1 + b]
        return 0.0

    return run
