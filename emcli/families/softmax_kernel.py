"""From log joint densities to posteriors.

NumPy's exp and log take one number at a time on most processors, and would be half of a pass. These are polynomials
on vectors, good to 14 digits.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import exponent, flat, lanes, past, power_of_two, store, where_less
from emcli.runtime.tiles import TILE

_load, _splat = lanes(TILE)

_LN_2 = math.log(2)
_ROUNDER = 1.5 * 2**52  # Adding it and taking it off again rounds to a whole number.
# Posteriors below 2^−433 (1e-130) are zero, so that their products are never subnormal, which is slow. The power of
# two is taken that much too small, so that it reaches zero there, and the polynomial that much too large.
_LOWEST = -433
_SCALE = 2.0 ** (1023 + _LOWEST)
# Interpolation at Chebyshev points needs fewer terms than the series, for (exp(r) − 1)/r and 2 artanh(s)/s.
_GROWTH = Chebyshev.interpolate(lambda r: np.expm1(r) / r, 9, (-_LN_2 / 2, _LN_2 / 2)).convert(kind=Polynomial)
_EXP = (*(_SCALE * _GROWTH.coef[::-1].astype(float)).tolist(), _SCALE)
_RATIO = Chebyshev.interpolate(lambda z: 2 * np.arctanh(z**0.5) / z**0.5, 6, (0, 0.03)).convert(kind=Polynomial)
_ARTANH = tuple(_RATIO.coef[::-1].tolist())


@njit(inline="always", **JIT)
def _polynomial(coefficients: Any, x: Any) -> Any:
    value = _splat(coefficients[0])
    for coefficient in coefficients[1:]:
        value = value * x + _splat(coefficient)
    return value


@njit(inline="always", **JIT)
def _exp(x: Any) -> Any:
    """For x <= 0."""
    x = where_less(x, _splat(_LOWEST * _LN_2), _splat(_LOWEST * _LN_2), x)
    power = x * _splat(1 / _LN_2) + _splat(_ROUNDER) - _splat(_ROUNDER)
    return _polynomial(_EXP, x - power * _splat(_LN_2)) * power_of_two(power - _splat(1023.0 + _LOWEST))


@njit(inline="always", **JIT)
def _log(x: Any) -> Any:
    power = exponent(x * _splat(math.sqrt(2)))
    s = (x - power_of_two(power)) / (x + power_of_two(power))
    return power * _splat(_LN_2) + s * _polynomial(_ARTANH, s * s)


def softmax() -> Any:
    @njit(**(JIT | {"fastmath": False}))  # Reassociation would undo the rounding.
    def run(joint: Any, offsets: Any, weights: Any, totals: Any, work: Any) -> float:
        """In place, exp(joint + offsets) scaled to sum over k to each row's weight; `totals` gets each sum's log.

        joint is (starts, k, rows) and offsets (starts × k). The last few rows are copied to work, (k + 2, TILE).
        """
        starts, k, rows = joint.shape
        for s in range(starts):
            offset = past(flat(offsets), s * k)
            for first in range(0, rows, TILE):
                left = rows - first
                x, at, stride = flat(joint), s * k * rows + first, rows
                weight, total = past(flat(weights), first), past(flat(totals), s * rows + first)
                if left < TILE:
                    for i in range(left):
                        work[k, i] = weights[first + i]
                        for c in range(k):
                            work[c, i] = joint[s, c, first + i]
                    x, at, stride, weight, total = flat(work), 0, TILE, flat(work[k]), flat(work[k + 1])

                top, mass = _splat(-1e300), _splat(0.0)
                for c in range(k):
                    term = _load(x, at + c * stride) + _splat(offset[c])
                    top = where_less(term, top, top, term)
                for c in range(k):
                    term = _exp(_load(x, at + c * stride) + _splat(offset[c]) - top)
                    store(x, at + c * stride, term)
                    mass = mass + term
                scale = _load(weight, 0) / mass
                for c in range(k):
                    store(x, at + c * stride, _load(x, at + c * stride) * scale)
                store(total, 0, top + _log(mass))

                for i in range(left if left < TILE else 0):
                    totals[s, first + i] = work[k + 1, i]
                    for c in range(k):
                        joint[s, c, first + i] = work[c, i]
        return 0.0

    return run
