"""The directions in which parameters can move, from a layout's coordinates.

Coordinates are redundant: a simplex has one too many, and tied covariances many. Decoding and encoding again projects
any move onto those that are possible, so the derivative of that round trip tells which coordinates are enough. Where
it has a kink, the estimate is on a boundary.
"""

import numpy as np

from emcli.data.batch import Array
from emcli.frozen import frozen
from emcli.params import Layout, Params, repeat

_INDEPENDENT = 1e-3  # A projection's pivots are either near 1 or rounding errors.


@frozen
class Tangents:
    axes: Array  # independent coordinates, off the boundary, that span all the possible moves
    boundary: Params  # which entries of each block are on it


def tangents(layout: Layout, params: Params, near: float) -> Tangents:
    """A coordinate that is within `near` of a boundary is on it."""
    axes, boundary, first = [np.empty(0, int)], {}, 0
    for name, block in layout.blocks.items():
        boundary[name] = np.zeros(params[name].shape, bool)
        if block.width:
            own, kinked = _of_block(Layout({name: block}), {name: params[name]}, near)
            boundary[name][0, block.moving] = kinked
            axes.append(first + own)
        first += block.width
    return Tangents(np.concatenate(axes), boundary)


def _of_block(layout: Layout, params: Params, near: float) -> tuple[Array, Array]:
    from scipy.linalg import qr

    here = layout.encode(params)
    width = here.shape[1]
    ahead, behind = (
        layout.encode(layout.decode(here + step * np.eye(width), repeat(params, width))) for step in (near, -near)
    )
    kinked = abs((ahead + behind - 2 * here).diagonal()) > near / 2
    if not (inside := np.flatnonzero(~kinked)).size:
        return inside, kinked
    slopes = (ahead - behind)[np.ix_(inside, inside)].T / (2 * near)
    triangle, order = qr(np.nan_to_num(slopes), mode="r", pivoting=True)
    return np.sort(inside[order[abs(triangle.diagonal()) > _INDEPENDENT]]), kinked
