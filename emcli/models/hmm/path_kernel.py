"""Paths of states for one start: the likeliest, and simulated ones. The arguments are as in scaled_kernel.py."""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, store, where_less

_FAR = 1e4  # Scores would lose their precision further from zero.


def viterbi(fixed: int, width: int) -> Any:
    load, splat = lanes(width)

    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, log_chain: Any, continues: int, carry: Any, sources: Any, lasts: Any
    ) -> float:
        """sources[t, j] is the best state at step t on the way to j at the next; lasts[m] ends segment m best."""
        k, padded, rows = fixed or len(table), width if fixed else len(carry), table.shape[1]
        reach, here, source = on_stack(padded), on_stack(padded), on_stack(padded)
        chain, emissions = flat(log_chain), flat(table)
        for m in range(len(offsets) - 1):
            for j in range(k):
                reach[j] = carry[j] if continues and m == 0 else chain[padded * padded + j]
            for t in range(offsets[m], offsets[m + 1]):
                row, top = index[np.uintp(t)], -np.inf
                for j in range(k):
                    here[j] = reach[j] + emissions[j * rows + row]
                    top = here[j] if here[j] > top else top
                if abs(top) > _FAR:
                    for j in range(k):
                        here[j] -= top
                for at in range(0, padded, width):
                    best, state = splat(here[0]) + load(chain, at), splat(0.0)
                    for i in range(1, k):
                        score = splat(here[i]) + load(chain, i * padded + at)
                        state, best = (
                            where_less(best, score, splat(float(i)), state),
                            where_less(best, score, score, best),
                        )
                    store(reach, at, best)
                    store(source, at, state)
                for j in range(k):
                    sources[np.uintp(t), j] = np.int32(source[j])
            top, lasts[m] = here[0], 0
            for j in range(k):
                top, lasts[m] = (here[j], j) if here[j] > top else (top, lasts[m])
                carry[j] = reach[j]
        return 0.0

    return run


def trace_back() -> Any:
    @njit(**JIT)
    def run(offsets: Any, sources: Any, lasts: Any, following: Any, path: Any) -> float:
        """The Viterbi path. `following` is the next piece's first state, or −1."""
        for m in range(len(offsets) - 2, -1, -1):
            for t in range(offsets[m + 1] - 1, offsets[m] - 1, -1):
                following = np.int64(sources[t, following]) if following >= 0 else lasts[m]
                path[t] = following
            following = -1
        return 0.0

    return run


def walk() -> Any:
    @njit(**JIT)
    def run(offsets: Any, cumulative: Any, uniforms: Any, path: Any) -> float:
        """Simulated states, from the chain's cumulative probabilities."""
        k = cumulative.shape[1]
        for m in range(len(offsets) - 1):
            state = k
            for t in range(offsets[m], offsets[m + 1]):
                line, state = cumulative[state], 0
                while state < k - 1 and line[state] <= uniforms[t]:
                    state += 1
                path[t] = state
        return 0.0

    return run
