"""Which nodes a network has, which of them are columns, and what their states are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from emcli.data.batch import Batch
from emcli.data.cells import MISSING, category
from emcli.data.columns import Chooser
from emcli.data.names import find_column
from emcli.data.schema import Column, Schema
from emcli.data.shards import Shards
from emcli.data.survey import MOST_CATEGORIES
from emcli.data.suspects import MANY_VALUES
from emcli.errors import InputError, listing, suggestion
from emcli.models.bayesnet.bif import read_bif
from emcli.models.bayesnet.network import Network, parents_first
from emcli.monitor import Monitor
from emcli.options import Options, flag

States = dict[str, tuple[str, ...]]


def network_of(schema: Schema, options: Options) -> Network:
    """From options that `choose_nodes` has resolved."""
    assert isinstance(options.network, Mapping)
    states = {name: column.categories or () for name, column in schema.items()}
    for name, given in (options.hidden or {}).items():
        states[name] = tuple(map(str, range(given))) if isinstance(given, int) else given
    return Network(options.network, states)


def choose_nodes(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    """The options come back with all that a BIF file said, so that a saved fit does not need the file."""
    parents, from_file = _structure(options)
    chooser = Chooser.of(batches, replace(options, categories=None), monitor)
    states = from_file | _declared_states(options, parents)
    hidden = {name: _hidden_states(name, given, parents, states) for name, given in (options.hidden or {}).items()}
    columns = {name: _column(name, parents, chooser) for name in parents if name not in hidden}
    absent = [name for name, column in columns.items() if column is None]
    if len(absent) == len(columns):
        raise InputError(
            f"{chooser.source} has no column for any node that can be observed ({listing(columns) or 'all are hidden'}"
            f"). Its columns are {listing(chooser.surveys)}. Make the names agree."
        )
    if absent and not from_file:
        raise InputError(
            f"network: the node '{absent[0]}' is not a column of {chooser.source}. If it is never observed, add "
            f"hidden: {{{absent[0]}: 2}}, with its number of states. {suggestion(absent[0], chooser.surveys)}"
        )
    if absent:
        monitor.warn(f"{chooser.source} has no column for these nodes, which are taken as hidden: {listing(absent)}.")
    hidden |= {name: states[name] for name in absent}
    schema = {name: _node(name, column, states.get(name), chooser) for name, column in columns.items() if column}
    spare = [name for name in chooser.surveys if name not in columns.values() and name not in chooser.roles()]
    if strangers := [name for name in spare if name not in hidden]:
        monitor.warn(f"Columns that are no node of the network are left out: {listing(strangers)}.")
    if concealed := [name for name in spare if name in hidden]:
        monitor.warn(f"Columns whose nodes the spec calls hidden are left out: {listing(concealed)}.")
    categories = {name: given for name, given in states.items() if name in schema}
    options = replace(chooser.options, network=parents, hidden=hidden or None, categories=categories or None)
    return schema | chooser.supporting(), options


def _structure(options: Options) -> tuple[States, States]:
    """Each node's parents, and its states where a file gives them."""
    if not options.network:
        raise InputError(
            "bayesnet needs a network. Give --network FILE.bif, or a --spec that lists each node's parents, as in "
            "network: {Rain: [], WetGrass: [Rain]}."
        )
    if isinstance(options.network, str):
        return read_bif(options.network)
    parents_first(options.network, "network")
    return options.network, {}


def _declared_states(options: Options, parents: States) -> States:
    """Those that the spec gives, on their own or beside starting values."""
    nodes: Any = options.init.get("nodes") if isinstance(options.init, Mapping) else None
    declared = {
        name: tuple(map(str, node["states"]))
        for name, node in (nodes.items() if isinstance(nodes, Mapping) else ())
        if isinstance(node, Mapping) and isinstance(node.get("states"), list)
    }
    for name, states in (options.categories or {}).items():
        _require_node("categories", name, parents)
        declared[name] = states
    return declared


def _require_node(key: str, name: str, parents: States) -> None:
    if name not in parents:
        raise InputError(f"{key} names '{name}', which is not a node of the network. {suggestion(name, parents)}")


def _hidden_states(name: str, given: int | tuple[str, ...], parents: States, states: States) -> int | tuple[str, ...]:
    _require_node("hidden", name, parents)
    if not 0 < (given if isinstance(given, int) else len(given)) <= MOST_CATEGORIES:
        raise InputError(f"hidden: '{name}' must have from 1 to {MOST_CATEGORIES:,} states. Correct their number.")
    return states[name] if given == len(states.get(name, ())) else given


def _column(name: str, parents: States, chooser: Chooser) -> str | None:
    """The node's column, whose name may differ in case unless that is another node's."""
    free = [column for column in chooser.surveys if column == name or column not in parents]
    if name.casefold() not in map(str.casefold, free):
        return None
    column = find_column(name, free, chooser.source)
    if role := chooser.roles().get(column):
        raise InputError(f"'{column}' is both a node of the network and given to {flag(role)}. Choose one.")
    return column


def _node(name: str, column: str, declared: tuple[str, ...] | None, chooser: Chooser) -> Column:
    if declared:
        if len(set(labels := tuple(map(category, declared)))) < len(labels):
            raise InputError(f"Two states of '{name}' are the same label ({listing(declared)}). Give each one once.")
        if chooser.options.missing is None and (markers := sorted(MISSING.intersection(labels))):
            raise InputError(
                f"'{markers[0]}' is a state of '{name}', but in data it means a missing cell. Say what does with "
                "--missing, as in --missing '?'. An empty cell always does."
            )
        return Column(categories=labels)
    seen = chooser.surveys[column]
    if not seen.observed:
        raise InputError(
            f"{chooser.source}: column '{column}' is empty, so its states are unknown. Add hidden: {{{name}: 2}} to "
            "the spec, with its number of states."
        )
    if seen.distinct > (MOST_CATEGORIES if seen.is_text else MANY_VALUES):
        raise InputError(
            f"{chooser.source}: '{column}' has too many values to take for the states of a node. Cut it into a few "
            f"ranges first, or list its states in the spec: categories: {{{name}: [...]}}."
        )
    return Column(categories=chooser.found_categories(column))
