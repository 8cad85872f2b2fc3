"""Starting tables for a network."""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.models.bayesnet.network import Network

_SPREADS = (0.7, 1.5, 0.3, 1.0, 2.5)  # of the noise on the logarithms of a table that involves a hidden node
_TRUST = (1.0, 0.1, 0.01, 1.0)  # in the counts of the others
_VARIED_NODES = (0.0, 0.15, 0.4)  # the share of the nodes, beside one
_LOOSENESS = 0.02


def uniform(network: Network) -> Array:
    return network.simplex.tidy(np.ones(network.size))


def loosened(network: Network, tables: Array) -> Array:
    """Without zeros, which EM never leaves."""
    return tables + _LOOSENESS * (uniform(network) - tables)


def seen_counts(network: Network, codes: Array, weights: Array) -> Array:
    """Each table's counts, in the rows that have all its members."""
    counts = np.zeros(network.size)
    for node, family in enumerate(network.families):
        members = codes[:, family]
        seen = (members >= 0).all(1)
        entries = np.ravel_multi_index(tuple(members[seen].T), network.shapes[node])
        network.table(counts, node).flat[:] = np.bincount(entries, weights[seen], network.lengths[node])
    return counts


def fresh_tables(network: Network, counts: Array, margins: Array, count: int, rng: Generator) -> Array:
    """Draws around the counts, or around the margins for a table without any. The first keeps to the counts."""
    unseen = network.by_entry(np.add.reduceat(counts, network.firsts[:-1]) == 0)
    drawn = rng.gamma(counts * np.resize(_TRUST, (count, 1)) + 1)
    drawn[0] = counts + uniform(network)
    noise = np.exp(np.resize(_SPREADS, (count, 1)) * rng.standard_normal(drawn.shape))
    return loosened(network, network.simplex.tidy(np.where(unseen, margins * noise, drawn)))


def varied_tables(network: Network, best: Array, fresh: Array, unknown: Array, rng: Generator) -> Array:
    """The best tables, moved towards fresh ones around some of the `unknown` nodes."""
    count = len(fresh)
    chosen = np.zeros((count, len(network.names)), bool)
    chosen[:, unknown] = rng.random((count, len(unknown))) < np.resize(_VARIED_NODES, (count, 1))
    chosen[np.arange(count), rng.choice(unknown, count)] = True
    touched = np.stack([chosen[:, family].any(1) for family in network.families], axis=1)
    shares = rng.uniform(0.5, 1, (count, 1))
    return best + np.maximum(network.by_entry(touched) * shares, _LOOSENESS) * (fresh - best)
