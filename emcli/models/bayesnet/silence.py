"""The rows of a network's tables about which the data says nothing: how to find them, and how to name them."""

import numpy as np

from emcli.data.batch import Array
from emcli.errors import counted, listing
from emcli.models.bayesnet.network import Network

_ROUNDING = 1e-11  # of an expected count


def probe_near(network: Network, tables: Array) -> Array:
    """Tables near these, with values that no data would give."""
    noise = np.random.default_rng(0).uniform(0.1, 1, tables.shape)
    return 0.9 * tables + 0.1 * network.simplex.proportions(noise, tables)


def echoed(network: Network, gaps: Array, probe: Array, counts: Array) -> Array:
    """The entries of rows that occur only where their node is missing, so that their counts repeat any table."""
    totals, gappy = network.simplex.totals(counts), (gaps > 0) & (gaps < 1) & np.greater(network.sizes, 1)
    return network.by_entry(gappy) & (network.simplex.totals(abs(counts - probe * totals)) < _ROUNDING * totals)


def silent_rows(network: Network, entries: Array, reason: str) -> list[str]:
    rows = {node: np.argwhere(network.table(entries, node).any(-1)) for node in range(len(network.names))}
    named = [
        f"{network.names[node]} given {_condition(network, node, states[0])}"
        + (f" (and {len(states) - 1:,} more)" if len(states) > 1 else "")
        for node, states in rows.items()
        if len(states)
    ]
    caution = (
        f"The data says nothing about {counted(sum(map(len, rows.values())), 'row')} of the tables, whose parent "
        f"configuration {reason}: {listing(named, 8)}. Such a row is valid, but it is no estimate."
    )
    return [caution] if named else []


def _condition(network: Network, node: int, states: Array) -> str:
    pairs = zip(network.families[node][:-1], states, strict=True)
    return " and ".join(f"{network.names[parent]} = {network.states[parent][state]}" for parent, state in pairs)


def silent_tables(network: Network, gaps: Array) -> list[str]:
    informed = gaps < 1
    for node in reversed(network.ancestral):
        informed[list(network.families[node])] |= informed[node]
    barren = [network.names[node] for node in np.flatnonzero(~informed)]
    caution = (
        f"The data says nothing about the tables of {listing(barren)}: neither they nor any of their descendants is "
        "ever observed. Remove them from the network."
    )
    return [caution] if barren else []
