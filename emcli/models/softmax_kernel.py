"""From log joint densities to posteriors.

NumPy's exp takes one number at a time on most processors, and would be half of a pass. This one is a polynomial
that the compiler spreads over vector lanes.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from emcli.compiled import JIT

_LN_2 = math.log(2)
_C = tuple(1 / math.factorial(n) for n in range(12))
_ROUNDER = 1.5 * 2**52 + 1023  # Adding it leaves the nearest whole number, as a biased exponent, in the lowest bits.
_TILE = 512  # rows that stay in the first-level cache
_LOWEST = -300.0  # Posteriors below exp(-300) are zero, so that their products are never subnormal, which is slow.


@njit(inline="always", **JIT)
def _exp(x: float) -> float:
    """For x <= 0, to 14 digits. Estrin's scheme keeps the chain of dependent operations short."""
    power = np.rint(x / _LN_2)
    r = x - power * _LN_2
    r2 = r * r
    r4 = r2 * r2
    low = (_C[0] + _C[1] * r) + (_C[2] + _C[3] * r) * r2
    middle = (_C[4] + _C[5] * r) + (_C[6] + _C[7] * r) * r2
    high = (_C[8] + _C[9] * r) + (_C[10] + _C[11] * r) * r2
    scale = np.int64(np.float64(power + _ROUNDER).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < _LOWEST else (low + (middle + high * r4) * r4) * scale


@njit(inline="always", **JIT)
def _log(x: float) -> float:
    """For a normal number: its exponent, and twice the inverse tanh series for a mantissa around 1."""
    exponent = (np.float64(x * math.sqrt(2)).view(np.int64) >> 52) - 1023
    mantissa = np.int64(np.float64(x).view(np.int64) - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    s4 = s2 * s2
    low = (2 + 2 / 3 * s2) + (2 / 5 + 2 / 7 * s2) * s4
    high = (2 / 9 + 2 / 11 * s2) + (2 / 13 + 2 / 15 * s2 + 2 / 17 * s4) * s4
    return np.int32(exponent) * _LN_2 + s * (low + high * (s4 * s4))


def softmax() -> Any:
    @njit(**(JIT | {"fastmath": {"contract", "arcp"}}))  # Reassociation would undo Estrin's scheme.
    def run(joint: Any, offsets: Any, weights: Any, totals: Any) -> float:
        """In place, exp(joint + offsets) scaled to sum over k to each row's weight.

        joint is (starts, k, rows), and offsets (starts, k). totals[s] gets the log of each sum; its last line is
        for working in.
        """
        starts, k, rows = joint.shape
        for s in range(starts):
            for first in range(0, rows, _TILE):
                tile = slice(first, first + _TILE)
                top, mass, weight = totals[s, tile], totals[starts, :_TILE], weights[tile]
                for i in range(len(top)):
                    top[i], mass[i] = -1e300, 0.0
                for c in range(k):
                    line, offset = joint[s, c, tile], offsets[s, c]
                    for i in range(len(top)):
                        top[i] = np.fmax(top[i], line[i] + offset)
                for c in range(k):
                    line, offset = joint[s, c, tile], offsets[s, c]
                    for i in range(len(top)):
                        line[i] = _exp(line[i] + offset - top[i])
                        mass[i] += line[i]
                for i in range(len(top)):
                    top[i] += _log(mass[i]) + 0 * mass[i]  # NaN must stay NaN.
                    mass[i] = weight[i] / mass[i]
                for c in range(k):
                    line = joint[s, c, tile]
                    for i in range(len(top)):
                        line[i] *= mass[i]
        return 0.0

    return run
