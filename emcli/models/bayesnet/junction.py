"""The E-step: an order of elimination, and rows in the form that the kernel takes.

An observed cell cuts the graph, so a row's cliques hold only the nodes that it leaves unknown. They are never larger
than those of the whole graph's junction tree in the same order, and mostly far smaller.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from emcli.data.batch import Array
from emcli.domains import log
from emcli.frozen import frozen
from emcli.models.bayesnet.network import Network
from emcli.runtime.compiled import kernel

MOST_WORK = 50_000_000  # numbers in the cliques of one row
_TREE_WIDTH = 80  # a line of the kernel's tree: its own fields, and more members than a table or a clique may have

_measure = kernel("emcli.models.bayesnet.junction_kernel", "measure")
_propagate = kernel("emcli.models.bayesnet.junction_kernel", "propagate")


@lru_cache(maxsize=64)
def elimination_order(
    families: tuple[tuple[int, ...], ...], sizes: tuple[int, ...], unknown: frozenset[int]
) -> list[int]:
    """Greedily, the node that adds the fewest edges to the moral graph, and then the one with the smallest clique."""
    around: dict[int, set[int]] = {node: set() for node in sorted(unknown)}
    for family in families:
        for node in (members := unknown.intersection(family)):
            around[node] |= members - {node}

    def score(node: int) -> tuple[int, float, int]:
        others = around[node]
        added = len(others) * (len(others) - 1) - sum(len(others & around[other]) for other in others)
        return added, math.fsum(math.log(sizes[member]) for member in (node, *others)), node

    scores, order = {node: score(node) for node in around}, []
    while scores:
        added, _, node = min(scores.values())
        order.append(node)
        del scores[node]
        others = around.pop(node)
        for other in others:
            around[other] = (around[other] | others) - {other, node}
        affected = others.union(*(around[other] for other in others)) if added else others
        scores.update({other: score(other) for other in affected})
    return order + [node for node in range(len(sizes)) if node not in unknown]


def _graph(network: Network, order: Sequence[int]) -> Array:
    place = np.argsort(order).tolist()
    graph = np.zeros((len(order), 3 + 2 * max(map(len, network.families))), np.int64)
    for line, node in zip(graph, order, strict=True):
        family, shape = network.families[node], network.shapes[node]
        members = sorted((place[member], math.prod(shape[axis + 1 :])) for axis, member in enumerate(family))
        line[:3] = network.sizes[node], network.firsts[node], len(family)
        line[3 : 3 + 2 * len(family)] = np.ravel(members)
    return graph


@frozen
class Evidence:
    """Rows, with their nodes in the order of elimination. Neighbouring rows with the same gaps share one tree."""

    order: Sequence[int]
    graph: Array
    codes: Array  # (rows, nodes)
    weights: Array
    needs: Array  # the working space of each row

    @classmethod
    def of(cls, network: Network, codes: Array, weights: Array) -> "Evidence":
        certain = np.equal(network.sizes, 1)
        unknown = frozenset(np.flatnonzero((codes < 0).any(0) & ~certain).tolist())
        order = elimination_order(network.families, network.sizes, unknown)
        graph, needs = _graph(network, order), np.empty(len(codes))
        codes = np.ascontiguousarray(codes[:, order], np.int32)
        codes[:, certain[order]] = 0
        _measure(graph, codes, _tree(graph), needs)
        return cls(order, graph, codes, np.ascontiguousarray(weights, float), needs)

    @property
    def size(self) -> int:
        return len(self.codes)

    def expect(self, tables: Array) -> tuple[Array, Array]:
        """For each start, every row's log-likelihood and the expected counts."""
        return self._propagate(tables, np.empty((0, 0)))

    def marginals(self, tables: Array) -> tuple[Array, list[Array]]:
        """For one start, every row's log-likelihood and each node's weighted posteriors (states, rows)."""
        ends = self.graph[:, 0].cumsum()
        posteriors = np.zeros((ends[-1], self.size))
        values, _ = self._propagate(tables, posteriors)
        in_order = np.split(posteriors, ends[:-1])
        return values[0], [in_order[place] for place in np.argsort(self.order)]

    def _propagate(self, tables: Array, posteriors: Array) -> tuple[Array, Array]:
        need = int(self.needs.max(initial=0))
        space = _tree(self.graph), np.empty(need, np.int32), np.empty(need)
        values, counts = np.empty((len(tables), self.size)), np.zeros(tables.shape)
        logs = np.ascontiguousarray(log(tables))
        _propagate(self.graph, self.codes, self.weights, logs, *space, values, counts, posteriors)
        return values, counts


def _tree(graph: Array) -> Array:
    return np.empty((2 * len(graph), _TREE_WIDTH), np.int64)


def by_gaps(codes: Array) -> Array:
    """An order of the rows in which those with the same gaps are neighbours."""
    return np.lexsort(np.packbits(codes < 0, axis=1).T)
