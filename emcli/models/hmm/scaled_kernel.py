"""Forward and backward over one piece of a shard, with the states side by side in vectors.

Every array but those of the piece has a first axis of starts, which is left out here. table[state, index[t]] is the
emission at step t. The piece's segments are steps offsets[m] to offsets[m + 1]. Its first may continue a sequence from
the piece before, and its last be continued in the next; `carry` brings the recursion over. Any other axis of states is
padded with zeros to whole vectors. The chain is the transitions, and then a line for the start.

`fixed` is the number of states where one vector holds them, so that the recursion stays in registers, and otherwise 0.
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, store, total

_SMALL = 1e-50  # Rescaling only below this keeps divisions and logarithms off the recursion's path.


def _product(width: int) -> Any:
    load, splat = lanes(width)

    @njit(forceinline=True, **JIT)
    def run(vector: Any, matrix: Any, k: int, padded: int, at: int) -> Any:
        """Some columns of vector @ matrix. Each step waits for this, and two sums halve the wait."""
        even, odd = splat(vector[0]) * load(matrix, at), splat(vector[1]) * load(matrix, padded + at)
        for pair in range(1, (k + 1) // 2):
            even = even + splat(vector[2 * pair]) * load(matrix, 2 * pair * padded + at)
            odd = odd + splat(vector[2 * pair + 1]) * load(matrix, (2 * pair + 1) * padded + at)
        return even + odd

    return run


def forward(fixed: int, width: int) -> Any:
    (load, splat), product = lanes(width), _product(width)

    @njit(**JIT)
    def run(
        tables: Any, index: Any, offsets: Any, chains: Any, continues: int, carries: Any, alphas: Any, values: Any
    ) -> float:
        """alpha[t] is proportional to the filtered distribution, and values[m] the segment's log-likelihood."""
        k, padded, rows = fixed or tables.shape[1], width if fixed else carries.shape[1], tables.shape[2]
        reach, here, emission = on_stack(padded), on_stack(padded), on_stack(padded)
        for j in range(padded):
            emission[j] = 0.0
        for s in range(len(tables)):
            table, chain, carry, alpha = flat(tables[s]), flat(chains[s]), flat(carries[s]), flat(alphas[s])
            for m in range(len(offsets) - 1):
                for at in range(0, padded, width):
                    store(reach, at, load(carry, at) if continues and m == 0 else load(chain, padded * padded + at))
                value, mass = 0.0, 1.0
                for t in range(offsets[m], offsets[m + 1]):
                    row, masses = index[np.uintp(t)], splat(0.0)
                    for j in range(k):
                        emission[j] = table[j * rows + row]
                    for at in range(0, padded, width):
                        store(here, at, load(reach, at) * load(emission, at))
                        masses = masses + load(here, at)
                    mass = total(masses)
                    if mass < _SMALL:
                        for at in range(0, padded, width):
                            store(here, at, load(here, at) / splat(mass))
                        value, mass = value + np.log(mass), 1.0
                    for at in range(0, padded, width):
                        store(alpha, t * padded + at, load(here, at))
                        store(reach, at, product(here, chain, k, padded, at))
                values[s, m] = value + np.log(mass)
                for at in range(0, padded if m == len(offsets) - 2 else 0, width):
                    store(carry, at, load(reach, at) / splat(mass))
        return 0.0

    return run


def backward(fixed: int, width: int) -> Any:
    (load, splat), product = lanes(width), _product(width)

    @njit(**JIT)
    def run(
        tables: Any, index: Any, offsets: Any, reverses: Any, continues: int, continued: int, carries: Any,
        alphas: Any, weights: Any, posteriors: Any, counts: Any,
    ) -> float:  # fmt: skip
        """`reverse` is the transitions transposed. Add to the posteriors, which are like the table; and to the counts,
        which are like the chain, the first steps' posteriors and each transition's expected count over its chance."""
        k, padded, rows = fixed or tables.shape[1], width if fixed else carries.shape[1], tables.shape[2]
        ahead, beta, here, emission = on_stack(padded), on_stack(padded), on_stack(padded), on_stack(padded)
        for j in range(padded):
            emission[j] = 0.0
        for s in range(len(tables)):
            table, reverse, carry, alpha = flat(tables[s]), flat(reverses[s]), flat(carries[s]), flat(alphas[s])
            posterior, count = flat(posteriors[s]), flat(counts[s])
            for m in range(len(offsets) - 2, -1, -1):
                linked, weight = continued and m == len(offsets) - 2, weights[m]
                for at in range(0, padded, width):  # Rows sum to 1, so ones give beta = 1 at the end.
                    store(ahead, at, load(carry, at) if linked else splat(1.0))
                for t in range(offsets[m + 1] - 1, offsets[m] - 1, -1):
                    row, masses = index[np.uintp(t)], splat(0.0)
                    for at in range(0, padded, width):
                        store(beta, at, product(ahead, reverse, k, padded, at))
                        store(here, at, load(alpha, t * padded + at) * load(beta, at))
                        masses = masses + load(here, at)
                    mass = total(masses)
                    scale = splat(weight / mass)
                    for j in range(k):
                        emission[j] = table[j * rows + row]
                    for at in range(0, padded, width):
                        arrivals = load(ahead, at) * (scale if linked else splat(0.0))
                        for i in range(k):
                            place = i * padded + at
                            store(count, place, load(count, place) + splat(alpha[t * padded + i]) * arrivals)
                        store(here, at, load(here, at) * scale)
                        store(ahead, at, load(beta, at) * load(emission, at))
                    for j in range(k):
                        posterior[j * rows + row] += here[j]
                    if mass < _SMALL:  # It falls only where the forward pass rescaled.
                        for at in range(0, padded, width):
                            store(ahead, at, load(ahead, at) / splat(mass))
                    linked = True
                for at in range(0, 0 if continues and m == 0 else padded, width):
                    store(count, padded * padded + at, load(count, padded * padded + at) + load(here, at))
            for at in range(0, padded, width):
                store(carry, at, load(ahead, at))
        return 0.0

    return run
