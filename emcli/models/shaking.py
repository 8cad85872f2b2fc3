"""Ways to take probabilities away from zero, which EM never leaves.

A rare category that one component has lost stays lost, because only the rows that it is given could bring it back. So a
model with many of them has very many optima near each other, which differ in the probabilities that are zero.
"""

import numpy as np
from numpy.random import Generator

from emcli.domains import Simplex
from emcli.params import Layout, Params, per_start, repeat

_LOOSENESS = 1e-3
_ZERO = 1e-3  # of the neutral value
_MANY_ZEROS = 10
_WEAKEST, _STRONGEST = 0.1, 0.7


def loosened(layout: Layout, params: Params, neutral: Params) -> Params:
    """A probability of 0 or 1, or a rate of 0, moves a little toward its neutral value."""
    loose = dict(params)
    for name, block in layout.blocks.items():
        values = params[name]
        if block.domain.rooted and (edge := (values < 1e-9 * neutral[name]) | (abs(values - 1) < 1e-12)).any():
            loose[name] = block.domain.tidy(values + _LOOSENESS * edge * (neutral[name] - values))
    return loose


def has_many_zeros(layout: Layout, params: Params, neutral: Params) -> bool:
    zeros = (np.count_nonzero(params[name] < _ZERO * neutral[name]) for name in _distributions(layout, neutral))
    return int(sum(zeros)) >= _MANY_ZEROS


def shaken(layout: Layout, params: Params, neutral: Params, count: int, rng: Generator) -> Params:
    """One optimum, with each distribution that `neutral` has moved part of the way to a noisy copy of that."""
    varied, strengths = repeat(params, count), rng.uniform(_WEAKEST, _STRONGEST, count)
    for name in _distributions(layout, neutral):
        values = varied[name]
        noisy = neutral[name] * rng.exponential(size=values.shape)
        varied[name] = layout.blocks[name].domain.tidy(values + per_start(strengths, values) * (noisy - values))
    return varied


def _distributions(layout: Layout, neutral: Params) -> list[str]:
    return [name for name in neutral if isinstance(layout.blocks[name].domain, Simplex)]
