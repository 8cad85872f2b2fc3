"""The recursions of an HMM over one piece of a shard, for one start.

table[state, index[t]] is the emission at step t. The piece's segments are steps offsets[m] to offsets[m + 1]. Its first
may continue a sequence from the piece before, and its last go on in the next; `carry` brings the recursion over,
and `joined` says whether it does. chain[:k] is the transitions and chain[k] the start.

`fixed` is the number of states where that is small, so that loops unroll and the recursion stays in registers, and 0
for any other number.
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, on_stack

_SMALL = 1e-50  # Rescaling only below this keeps divisions and logarithms off the recursion's path.
_FAR = 1e4  # Likewise for Viterbi's scores, which would lose their precision far from zero.


def forward(fixed: int) -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, joined: int, carry: Any, alpha: Any, values: Any
    ) -> float:
        """alpha[t] is proportional to the filtered distribution, and values[m] the segment's log-likelihood."""
        k = fixed or len(carry)
        reach, here = on_stack(k), on_stack(k)
        moves, lattice = flat(chain), flat(alpha)
        for m in range(len(offsets) - 1):
            for j in range(k):
                reach[j] = carry[j] if joined and m == 0 else chain[k, j]
            value, total = 0.0, 1.0
            for t in range(offsets[m], offsets[m + 1]):
                row, total = np.uintp(index[np.uintp(t)]), 0.0
                for j in range(k):
                    here[j] = reach[j] * table[j, row]
                    total += here[j]
                if total < _SMALL:
                    value += np.log(total)
                    for j in range(k):
                        here[j] /= total
                    total = 1.0
                for j in range(k):
                    lattice[t * k + j], reach[j] = here[j], here[0] * moves[j]
                for i in range(1, k):
                    for j in range(k):
                        reach[j] += here[i] * moves[i * k + j]
            values[m] = value + np.log(total)
            for j in range(k):
                carry[j] = reach[j] / total
        return 0.0

    return run


def backward(fixed: int) -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, joined: int, carry: Any, alpha: Any,
        weights: Any, emitted: Any, counts: Any,
    ) -> float:  # fmt: skip
        """Add the weighted posteriors to `emitted`, which is like the table. Add to `counts`, which is like the chain,
        each transition's expected count over its probability; and turn alpha[t] at the first steps into posteriors."""
        k = fixed or len(carry)
        ahead, beta, share = on_stack(k), on_stack(k), on_stack(k)
        moves, pairs, lattice = flat(chain), flat(counts), flat(alpha)
        for m in range(len(offsets) - 2, -1, -1):
            linked, weight = joined and m == len(offsets) - 2, weights[m]
            for j in range(k):
                ahead[j] = carry[j] if linked else 1.0  # Rows sum to 1, so this gives beta = 1 at the end.
            for t in range(offsets[m + 1] - 1, offsets[m] - 1, -1):
                row, norm, total = np.uintp(index[np.uintp(t)]), 0.0, 0.0
                for i in range(k):
                    reach = 0.0
                    for j in range(k):
                        reach += moves[i * k + j] * ahead[j]
                    beta[i], share[i] = reach, lattice[t * k + i]
                    norm += reach * share[i]
                scale = weight / norm
                for i in range(k):
                    share[i] *= scale
                if linked:
                    for i in range(k):
                        for j in range(k):
                            pairs[i * k + j] += share[i] * ahead[j]
                for j in range(k):
                    emitted[j, row] += share[j] * beta[j]
                    ahead[j] = beta[j] * table[j, row]
                    total += ahead[j]
                if total < _SMALL:
                    for j in range(k):
                        ahead[j] /= total
                linked = True
            for j in range(k):
                alpha[offsets[m], j] = share[j] * beta[j]
        for j in range(k):
            carry[j] = ahead[j]
        return 0.0

    return run


# The same in logarithms: many times slower, but no state can underflow.


@njit(**JIT)
def _log_sum(terms: Any, k: int) -> float:
    top, total = terms[0], 0.0
    for i in range(1, k):
        top = max(top, terms[i])
    for i in range(k):
        total += np.exp(terms[i] - top)
    return top + np.log(total)


def log_forward() -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, joined: int, carry: Any, alpha: Any, values: Any
    ) -> float:
        k = len(carry)
        reach, here, terms = on_stack(k), on_stack(k), on_stack(k)
        for m in range(len(offsets) - 1):
            for j in range(k):
                reach[j] = carry[j] if joined and m == 0 else chain[k, j]
            value = 0.0
            for t in range(offsets[m], offsets[m + 1]):
                for j in range(k):
                    here[j] = reach[j] + table[j, index[t]]
                total = _log_sum(here, k)
                value += total
                for j in range(k):
                    alpha[t, j] = here[j] = here[j] - total
                for j in range(k):
                    for i in range(k):
                        terms[i] = here[i] + chain[i, j]
                    reach[j] = _log_sum(terms, k)
            values[m] = value
            for j in range(k):
                carry[j] = reach[j]
        return 0.0

    return run


def log_backward() -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, joined: int, carry: Any, alpha: Any,
        weights: Any, emitted: Any, counts: Any,
    ) -> float:  # fmt: skip
        """As `backward`, but it adds the expected counts themselves."""
        k = len(carry)
        ahead, beta, terms = on_stack(k), on_stack(k), on_stack(k)
        for m in range(len(offsets) - 2, -1, -1):
            linked = joined and m == len(offsets) - 2
            for j in range(k):
                ahead[j] = carry[j] if linked else 0.0
            for t in range(offsets[m + 1] - 1, offsets[m] - 1, -1):
                for i in range(k):
                    for j in range(k):
                        terms[j] = chain[i, j] + ahead[j]
                    beta[i] = _log_sum(terms, k)
                for i in range(k):
                    terms[i] = alpha[t, i] + beta[i]
                norm = _log_sum(terms, k)
                for i in range(k if linked else 0):
                    for j in range(k):
                        counts[i, j] += weights[m] * np.exp(alpha[t, i] + chain[i, j] + ahead[j] - norm)
                for j in range(k):
                    alpha[t, j] = weights[m] * np.exp(terms[j] - norm)
                    emitted[j, index[t]] += alpha[t, j]
                    ahead[j] = beta[j] + table[j, index[t]] - norm
                linked = True
        for j in range(k):
            carry[j] = ahead[j]
        return 0.0

    return run


def viterbi(fixed: int) -> Any:
    @njit(**JIT)
    def run(
        table: Any, index: Any, offsets: Any, chain: Any, joined: int, carry: Any, sources: Any, lasts: Any
    ) -> float:
        """sources[t, j] is the best state at step t on the way to j at the next; lasts[m] ends segment m best."""
        k = fixed or len(carry)
        reach, here = on_stack(k), on_stack(k)
        moves = flat(chain)
        for m in range(len(offsets) - 1):
            for j in range(k):
                reach[j] = carry[j] if joined and m == 0 else chain[k, j]
            for t in range(offsets[m], offsets[m + 1]):
                row, top = np.uintp(index[np.uintp(t)]), -np.inf
                for j in range(k):
                    here[j] = reach[j] + table[j, row]
                    top = here[j] if here[j] > top else top
                if abs(top) > _FAR:
                    for j in range(k):
                        here[j] -= top
                for j in range(k):
                    best, source = here[0] + moves[j], 0
                    for i in range(1, k):
                        score = here[i] + moves[i * k + j]
                        source, best = (i, score) if score > best else (source, best)
                    reach[j], sources[np.uintp(t), j] = best, source
            lasts[m] = 0
            for j in range(1, k):
                lasts[m] = j if here[j] > here[lasts[m]] else lasts[m]
            for j in range(k):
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
