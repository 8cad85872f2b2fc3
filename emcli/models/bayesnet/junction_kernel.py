"""Exact inference, row by row, on a junction tree of just the nodes that the row leaves unknown.

Nodes are numbered in the order of elimination. Each unknown node has a clique, which multiplies the factors that
mention no earlier unknown node, and sums the node out into a message for a later clique. Factor f is the table of
node f, or for f >= nodes the message of node f − nodes. Messages are logarithms, so nothing underflows.

`graph[f]` describes a table: its node's number of states, its first entry, its number of members, and then each
member with its stride, in rising order. `tree[f]` has a line of the same form for the unknown members of every factor,
followed by the fields below.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT

_STATES, _FIRST, _COUNT, _MEMBERS = range(4)
_NEXT = -1  # the next factor of the same clique
_MAP = -2  # where `maps` has its position for each entry of that clique
_HEAD = -3  # of a message: the first factor of the clique that sends it
_CLIQUE = -4  # of a message: where `work` has that clique; the message follows it
_ENTRIES = -5  # of a message: the size of that clique
_MARK = -6  # of a node: the last clique that it joined, or its stride in the factor at hand
_FIELDS = 6


@njit(inline="always", **JIT)
def _same_gaps(codes: Any, row: int) -> bool:
    differences = 0
    for node in range(codes.shape[1]):
        differences |= codes[row, node] ^ codes[max(row - 1, 0), node]
    return row > 0 and differences >= 0  # Only a gap sets the sign bit.


@njit(inline="always", **JIT)
def _hand_on(tree: Any, nodes: int, factor: int, receiver: int) -> None:
    tree[factor, _NEXT] = tree[nodes + receiver, _HEAD]
    tree[nodes + receiver, _HEAD] = factor


@njit(**JIT)
def _assign_tables(graph: Any, codes: Any, row: int, tree: Any) -> None:
    """Give each table to the clique of its first unknown member."""
    nodes = len(graph)
    for node in range(nodes):
        tree[nodes + node, _HEAD] = tree[node, _MARK] = -1
    for table in range(nodes):
        count = 0
        for at in range(_MEMBERS, _MEMBERS + 2 * graph[table, _COUNT], 2):
            tree[table, _MEMBERS + 2 * count] = graph[table, at]
            tree[table, _MEMBERS + 2 * count + 1] = graph[table, at + 1]
            count += codes[row, graph[table, at]] < 0
        tree[table, _COUNT] = count
        if count:
            _hand_on(tree, nodes, table, tree[table, _MEMBERS])


@njit(**JIT)
def _arrange(graph: Any, codes: Any, row: int, tree: Any) -> float:
    """Build the tree for one row's gaps. Returns a bound on the length of `work`, and of `maps`, that it needs."""
    _assign_tables(graph, codes, row, tree)
    nodes, widest = len(graph), (tree.shape[1] - _MEMBERS - _FIELDS) // 2
    used = mapped = 0
    for node in range(nodes):
        if codes[row, node] >= 0:
            continue
        message, count, length, factors, receiver = nodes + node, 0, 1, 0, nodes
        tree[node, _MARK] = node
        factor = tree[message, _HEAD]
        while factor >= 0:
            for at in range(_MEMBERS, _MEMBERS + 2 * tree[factor, _COUNT], 2):
                member = tree[factor, at]
                if tree[member, _MARK] != node:
                    if count == widest or length > 1 << 32:
                        return np.inf
                    tree[member, _MARK] = node
                    tree[message, _MEMBERS + 2 * count], tree[message, _MEMBERS + 2 * count + 1] = member, length
                    count, length, receiver = count + 1, length * graph[member, _STATES], min(receiver, member)
            factor, factors = tree[factor, _NEXT], factors + 1
        entries = length * graph[node, _STATES]
        tree[message, _COUNT], tree[message, _ENTRIES] = count, entries
        tree[message, _CLIQUE], tree[message, _FIRST] = used, used + entries
        used, mapped = used + entries + length, mapped + entries * factors
        if mapped > 1 << 40:
            return np.inf
        if count:
            _hand_on(tree, nodes, message, receiver)
    return float(max(used, mapped))


@njit(inline="always", **JIT)
def _add_axis(maps: Any, first: int, length: int, states: int, stride: int) -> int:
    for at in range(first, first + length * (states - 1)):
        maps[np.uint64(at + length)] = maps[np.uint64(at)] + stride
    return length * states


@njit(**JIT)
def _index(graph: Any, tree: Any, maps: Any) -> None:
    """Map each entry of a clique to its entry in each of the clique's factors. The clique's own node runs fastest."""
    nodes, used = len(graph), 0
    for node in range(nodes):
        message = nodes + node
        factor = tree[message, _HEAD]
        while factor >= 0:
            others = range(_MEMBERS, _MEMBERS + 2 * tree[message, _COUNT], 2)
            for at in others:
                tree[tree[message, at], _MARK] = 0
            for at in range(_MEMBERS, _MEMBERS + 2 * tree[factor, _COUNT], 2):
                tree[tree[factor, at], _MARK] = tree[factor, at + 1]
            tree[factor, _MAP], maps[used] = used, 0
            length = _add_axis(maps, used, 1, graph[node, _STATES], tree[node, _MARK])
            for at in others:
                member = tree[message, at]
                length = _add_axis(maps, used, length, graph[member, _STATES], tree[member, _MARK])
            factor, used = tree[factor, _NEXT], used + length


@njit(**JIT)
def _observe(graph: Any, codes: Any, row: int, tree: Any) -> None:
    """Move each table's first entry to the states that the row knows."""
    for table in range(len(graph)):
        first = graph[table, _FIRST]
        for at in range(_MEMBERS, _MEMBERS + 2 * graph[table, _COUNT], 2):
            first += max(codes[row, np.uint64(graph[table, at])], 0) * graph[table, at + 1]
        tree[table, _FIRST] = first


@njit(inline="always", **JIT)
def _sum_out(work: Any, first: int, states: int) -> float:
    """Turn a run of logarithms into a distribution, and return the logarithm of their sum."""
    run = range(np.uint64(first), np.uint64(first + states))
    top, total = -np.inf, 0.0
    for at in run:
        top = max(top, work[at])
    for at in run:
        # What is smaller counts for nothing, and products of it would be subnormal, which is slow.
        work[at] = math.exp(work[at] - top) if work[at] - top > -300 else 0.0
        total += work[at]
    for at in run:
        work[at] /= total
    return top + math.log(total)


@njit(**JIT)
def _collect(graph: Any, tree: Any, maps: Any, logs: Any, work: Any) -> float:
    """The row's log-likelihood. Each clique is left with the distribution of its node, given its other members."""
    nodes, value = len(graph), 0.0
    for node in range(nodes):
        value += logs[np.uint64(tree[node, _FIRST])] if tree[node, _COUNT] == 0 else 0.0
        message, factor = nodes + node, tree[nodes + node, _HEAD]
        if factor < 0:
            continue
        clique, entries, states = tree[message, _CLIQUE], tree[message, _ENTRIES], graph[node, _STATES]
        begun = False
        while factor >= 0:
            source, first, mapping = logs if factor < nodes else work, tree[factor, _FIRST], tree[factor, _MAP]
            for entry in range(entries):
                term = source[np.uint64(first + maps[np.uint64(mapping + entry)])]
                work[np.uint64(clique + entry)] = work[np.uint64(clique + entry)] + term if begun else term
            factor, begun = tree[factor, _NEXT], True
        at, sent = clique, clique + entries
        while at < clique + entries:
            work[sent] = _sum_out(work, at, states)
            at, sent = at + states, sent + 1
        if tree[message, _COUNT] == 0:
            value += work[clique + entries]
    return value


@njit(**JIT)
def _distribute(graph: Any, tree: Any, maps: Any, weight: float, work: Any, counts: Any) -> None:
    """Leave each clique with its weighted posterior, and add that to the counts of its tables."""
    nodes = len(graph)
    for node in range(nodes - 1, -1, -1):
        counts[np.uint64(tree[node, _FIRST])] += weight if tree[node, _COUNT] == 0 else 0.0
        message, factor = nodes + node, tree[nodes + node, _HEAD]
        if factor < 0:
            continue
        clique, entries, states = tree[message, _CLIQUE], tree[message, _ENTRIES], graph[node, _STATES]
        at, sent = clique, clique + entries
        while at < clique + entries:
            chance = work[sent] if tree[message, _COUNT] else weight
            for entry in range(at, at + states):
                work[np.uint64(entry)] *= chance
            at, sent = at + states, sent + 1
        while factor >= 0:
            target, first, mapping = counts if factor < nodes else work, tree[factor, _FIRST], tree[factor, _MAP]
            if factor >= nodes:  # The message makes way for the posterior of its members.
                for entry in range(first, first + maps[mapping + entries - 1] + 1):
                    work[np.uint64(entry)] = 0.0
            for entry in range(entries):
                target[np.uint64(first + maps[np.uint64(mapping + entry)])] += work[np.uint64(clique + entry)]
            factor = tree[factor, _NEXT]


@njit(**JIT)
def _marginals(graph: Any, codes: Any, row: int, weight: float, tree: Any, work: Any, posteriors: Any) -> None:
    nodes, line = len(graph), 0
    for node in range(nodes):
        if codes[row, node] >= 0:
            posteriors[line + codes[row, node], row] = weight
        else:
            clique = tree[nodes + node, _CLIQUE]
            for entry in range(tree[nodes + node, _ENTRIES]):
                posteriors[line + entry % graph[node, _STATES], row] += work[clique + entry]
        line += graph[node, _STATES]


def measure() -> Any:
    @njit(**JIT)
    def run(graph: Any, codes: Any, tree: Any, needs: Any) -> float:
        """The working space that each row needs."""
        for row in range(len(codes)):
            needs[row] = needs[row - 1] if _same_gaps(codes, row) else _arrange(graph, codes, row, tree)
        return 0.0

    return run


def propagate() -> Any:
    @njit(**JIT)
    def run(
        graph: Any, codes: Any, weights: Any, logs: Any, tree: Any, maps: Any, work: Any,
        values: Any, counts: Any, posteriors: Any,
    ) -> float:  # fmt: skip
        """From log tables (starts, entries): values (starts, rows), and counts in the shape of the tables.

        If `posteriors` (states of all nodes, rows) has any lines, there is one start, and they are filled too.
        """
        for row in range(len(codes)):
            if not _same_gaps(codes, row):
                _arrange(graph, codes, row, tree)
                _index(graph, tree, maps)
            _observe(graph, codes, row, tree)
            for start in range(len(logs)):
                values[start, row] = _collect(graph, tree, maps, logs[start], work)
                _distribute(graph, tree, maps, weights[row], work, counts[start])
            if len(posteriors):
                _marginals(graph, codes, row, weights[row], tree, work, posteriors)
        return 0.0

    return run
