"""A network's graph and states, and where each table lies in the one flat array that holds them all."""

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.domains import Simplex
from emcli.errors import InputError, counted, suggestion

MOST_ENTRIES = 4_000_000  # in all the tables together
_MOST_PARENTS = 30  # Each is an axis of an array, even if it has one state.

Parents = Mapping[str, Sequence[str]]


def parents_first(parents: Parents, origin: str) -> list[str]:
    """The nodes in an order in which they can be drawn. It refuses what is no acyclic graph."""
    for node, its_parents in parents.items():
        for parent in its_parents:
            if parent not in parents:
                raise InputError(
                    f"{origin}: '{parent}' is a parent of '{node}', but is not a node. If it has no parents, add it "
                    f"as {parent}: []. {suggestion(parent, parents)}"
                )
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(f"{origin} has a cycle: {' -> '.join(error.args[1])}. Remove one of these arrows.") from None


class Network:
    """Nodes are numbered in the user's order. A table has an axis for each parent, and then one for the node."""

    def __init__(self, parents: Parents, states: Mapping[str, Sequence[str]]) -> None:
        self.names = tuple(parents)
        self.number = {name: node for node, name in enumerate(self.names)}
        self.ancestral = [self.number[name] for name in parents_first(parents, "network")]
        self.states = tuple(tuple(states[name]) for name in self.names)
        self.sizes = tuple(map(len, self.states))
        self.families = tuple(tuple(self.number[each] for each in (*parents[name], name)) for name in self.names)
        self.shapes = [tuple(self.sizes[member] for member in family) for family in self.families]
        self.lengths = [math.prod(shape) for shape in self.shapes]
        self._require_room()
        self.firsts = np.cumsum([0, *self.lengths])
        self.size = int(self.firsts[-1])
        self.simplex = Simplex(*np.repeat(self.sizes, np.floor_divide(self.lengths, self.sizes)).tolist())

    def _require_room(self) -> None:
        widest = max(self.families, key=len)
        if len(widest) > _MOST_PARENTS + 1 or sum(self.lengths) > MOST_ENTRIES:
            node = widest[-1] if len(widest) > _MOST_PARENTS + 1 else self.lengths.index(max(self.lengths))
            raise InputError(
                f"network: the table of '{self.names[node]}', with {counted(len(self.families[node]) - 1, 'parent')}, "
                f"is too large to fit in memory. A network may have {MOST_ENTRIES:,} entries in all its tables, and a "
                f"node {_MOST_PARENTS} parents. Give it fewer parents or fewer states."
            )

    def parents(self, node: int) -> list[str]:
        return [self.names[parent] for parent in self.families[node][:-1]]

    def table(self, flat: Array, node: int) -> Array:
        """A view of one node's part, in its shape."""
        return flat[self.firsts[node] : self.firsts[node + 1]].reshape(self.shapes[node])

    def marginal(self, counts: Array, node: int) -> Array:
        """The count of each of a node's states, for one start or for each."""
        own = counts[..., self.firsts[node] : self.firsts[node + 1]]
        return own.reshape(*own.shape[:-1], -1, self.sizes[node]).sum(-2)

    def by_entry(self, by_node: Array) -> Array:
        """Each node's value, for every entry of its table."""
        return by_node.repeat(self.lengths, axis=-1)

    def codes(self, rows: Rows) -> Array:
        """(rows, nodes), with −1 for a cell that is missing or hidden."""
        codes = np.full((len(self.names), rows.size), -1, np.int32)
        for node, name in enumerate(self.names):
            if name in rows.columns:
                codes[node] = rows.columns[name]
        return codes.T
