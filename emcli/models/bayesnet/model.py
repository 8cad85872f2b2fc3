"""The model: all the tables of a network, as one block of distributions laid end to end."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells, Labels
from emcli.data.rows import Rows, merged
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.domains import pseudo_likelihood
from emcli.errors import InputError, listing
from emcli.families.categorical import draw
from emcli.models.bayesnet import starts
from emcli.models.bayesnet.junction import MOST_WORK, Evidence, by_gaps
from emcli.models.bayesnet.silence import echoed, probe_near, silent_rows, silent_tables
from emcli.models.bayesnet.structure import network_of
from emcli.models.posteriors import label_column, posterior_columns
from emcli.models.shaking import shaken
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, n_starts, stack
from emcli.protocol import Inference, Model, Plan

_KEY = "tables"
_NEVER = 1e-6  # an expected count that is nothing but what convergence has left
_FEW_GAPS = 0.3  # of a column; so any two are often seen together, however the gaps lie
_PLENTY = 20  # rows for each entry of a table
_RUN = 2_000_000  # posteriors that are held at once
_START_NUMBERS = 20_000_000  # in the tables of all the starts


class BayesNet(Model):
    def __init__(self, schema: Schema, options: Options) -> None:
        self.schema, self.network = schema, network_of(schema, options)
        network = self.network
        self.columns = [name for name in network.names if name in schema]
        self.hidden = [node for node, name in enumerate(network.names) if name not in schema]
        self.gaps = np.array([self._share_missing(name) for name in network.names])
        self.labels: dict[Path, Any] = {}
        fields: dict[Path, Array] = {}
        where = np.arange(network.size)
        for node, name in enumerate(network.names):
            self.labels["nodes", name, "states"] = list(network.states[node])
            self.labels["nodes", name, "parents"] = network.parents(node)
            fields["nodes", name, "table"] = network.table(where, node)
        self.layout = Layout({_KEY: Block(network.simplex, where.shape, fields, component_axes=())})
        self.margins = np.concatenate([self._margins(node) for node in range(len(network.names))])
        # The prior's cases are spread evenly over the parents' states, as a mixture's are over its classes.
        self.pseudo_counts = options.prior * self.margins * network.by_entry(np.divide(network.sizes, network.lengths))
        self.has_prior = options.prior > 0
        self.n = max(1.0, *(schema[name].observed for name in self.columns))

    @cached_property
    def settled(self) -> bool:
        """Whether every table has many rows that show all its members. Their proportions then lie on the one hill."""
        whole = np.array([np.prod(1 - self.gaps[list(family)]) for family in self.network.families])
        plenty = whole * self.n > _PLENTY * np.array(self.network.lengths)
        return bool(self.gaps.max() < _FEW_GAPS and (plenty | (whole == 1)).all())

    def _share_missing(self, name: str) -> float:
        column = self.schema.get(name)
        return column.missing / (column.missing + column.observed) if column and column.observed else 1.0

    def _margins(self, node: int) -> Array:
        """A table in which the node ignores its parents."""
        column, size = self.schema.get(self.network.names[node]), self.network.sizes[node]
        return np.resize(column.proportions if column and column.observed else 1 / size, self.network.lengths[node])

    @cached_property
    def plan(self) -> Plan:  # type: ignore[override]
        network = self.network
        typical = np.where(np.random.default_rng(0).random((32, len(self.gaps))) < self.gaps, -1, 0)
        work = np.minimum(Evidence.of(network, typical, np.ones(len(typical))).needs, MOST_WORK).mean()
        wanted = 1 if not self.gaps.any() else 4 if self.settled else 200 if self.gaps.max() == 1 else 20
        return Plan(
            cost=15 * len(network.names) + 5 * float(work) + 20 * network.size / self.n,
            sample=max(5000, 20 * self.layout.n_parameters),
            starts=min(wanted, _START_NUMBERS // network.size),
            outcomes=math.prod(float(network.sizes[network.number[name]]) for name in self.columns),
        )

    def tables(self, params: Params) -> list[Array]:
        """One start's table for each node."""
        return [self.network.table(params[_KEY][0], node) for node in range(len(self.network.names))]

    def prepare(self, rows: Rows) -> Evidence:
        codes, weights = self._patterns(rows)
        order = by_gaps(codes)
        return self._evidence(codes[order], weights[order], rows)

    def _patterns(self, rows: Rows) -> tuple[Array, Array]:
        """The distinct rows and their weights. An empty row has likelihood 1, and would only slow EM down."""
        if not (informative := rows.observed(self.columns)).all():
            rows = rows.take(np.flatnonzero(informative))
        rows = merged(rows, self.columns) if rows.size else rows
        return self.network.codes(rows), rows.unit_weights

    def _evidence(self, codes: Array, weights: Array, source: Rows) -> Evidence:
        evidence = Evidence.of(self.network, codes, weights)
        if (evidence.needs > MOST_WORK).any():
            worst = codes[evidence.needs.argmax()]
            row = int((self.network.codes(source) == worst).all(1).argmax())
            unknown = listing((self.network.names[node] for node in np.flatnonzero(worst < 0)), 6)
            raise InputError(
                f"{source.place(row)}: the nodes that are hidden or missing here ({unknown}) are so closely linked "
                f"that their cliques would not fit in memory (the limit is {MOST_WORK:,} numbers). Give the network "
                "fewer arrows, states or hidden nodes."
            )
        return evidence

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        network, even = self.network, starts.uniform(self.network)
        counts = starts.seen_counts(network, *self._patterns(sample))
        tables = starts.fresh_tables(network, counts, self.margins, count, rng)
        # EM never moves a row of a table that no case can reach, so that must not keep its noise.
        probe = probe_near(network, even)
        probed = self._counts(probe, sample)
        reached = (network.simplex.totals(probed) > 0) & ~echoed(network, self.gaps, probe, probed)
        return {_KEY: np.where(reached, tables, even)}

    def _counts(self, tables: Array, rows: Rows) -> Array:
        return self.prepare(rows).expect(tables[None])[1][0]

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        if self.settled:
            return None
        fresh = self.start(sample, count - count // 3 + 1, rng)[_KEY][1:]
        moved = {_KEY: starts.varied_tables(self.network, params[_KEY], fresh, np.flatnonzero(self.gaps), rng)}
        return stack([moved, shaken(self.layout, params, {_KEY: self.margins}, count // 3, rng)])

    def loosen(self, params: Params) -> Params:
        return {_KEY: starts.loosened(self.network, params[_KEY])}

    def expect(self, params: Params, shard: Evidence) -> Stats:
        values, counts = shard.expect(params[_KEY])
        stats = {"value": values @ shard.weights, "n": np.full(n_starts(params), shard.weights.sum()), _KEY: counts}
        if self.hidden:  # The search tells optima apart by the sizes of the hidden states.
            stats["sizes"] = np.hstack([self.network.marginal(counts, node) for node in self.hidden])
        return stats

    def prior(self, params: Params) -> Stats:
        if not self.has_prior:
            return {}
        counts = np.broadcast_to(self.pseudo_counts, params[_KEY].shape)
        return {"value": pseudo_likelihood(counts, params[_KEY]), _KEY: counts}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        return {_KEY: self.network.simplex.proportions(stats[_KEY], params[_KEY])}

    def gradient(self, params: Params, stats: Stats) -> Params:
        return {_KEY: stats[_KEY]}

    def canonical(self, params: Params, stats: Stats) -> Params:
        """The states of each hidden node, largest first."""
        network, flat = self.network, params[_KEY][0].copy()
        orders = {node: np.argsort(-network.marginal(stats[_KEY][0], node), kind="stable") for node in self.hidden}
        for node, family in enumerate(network.families):
            table = network.table(flat, node)
            for axis, member in enumerate(family):
                if member in orders:
                    table[...] = table.take(orders[member], axis)
        return {_KEY: flat[None]}

    def expected_counts(self, stats: Stats) -> Any:
        """For each node, in the shape of its table."""
        return {name: table.tolist() for name, table in zip(self.network.names, self.tables(stats), strict=True)}

    def cautions(self, params: Params, stats: Stats, data: Shards[Rows]) -> list[str]:
        network = self.network
        unreached = network.simplex.totals(stats[_KEY][0]) < _NEVER
        cautions = silent_rows(network, unreached, "never occurs") + silent_tables(network, self.gaps)
        if any(self.schema[name].missing for name in self.columns):
            probe = probe_near(network, params[_KEY][0])
            counts = sum(data.gather(partial(self._counts, probe)), np.zeros(probe.shape))
            entries = echoed(network, self.gaps, probe, counts) & ~unreached
            cautions += silent_rows(network, entries, "occurs only where the node is missing")
        return cautions

    def _marginals(self, params: Params, rows: Rows) -> Iterator[tuple[Array, Array, list[Array]]]:
        """Runs of rows in their order, with their log-likelihoods and each node's posteriors."""
        codes, length = self.network.codes(rows), max(1, _RUN // sum(self.network.sizes))
        for first in range(0, max(rows.size, 1), length):
            part = codes[first : first + length]
            yield first + np.arange(len(part)), *self._evidence(part, np.ones(len(part)), rows).marginals(params[_KEY])

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]:
        weights = rows.unit_weights * rows.observed(self.columns)
        for where, values, posteriors in self._marginals(params, rows):
            classes = (posteriors[self.hidden[0]], weights[where]) if len(self.hidden) == 1 else (None, None)
            yield Inference(values, *classes)

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        """Every run must have the same columns, so the fitted data, and not these rows, decides which nodes show."""
        others = [node for node in range(len(self.gaps)) if node not in self.hidden]
        shown = self.hidden + [node for node in others if self.gaps[node] or not self.hidden]
        for where, _, posteriors in self._marginals(params, rows):
            columns: dict[str, Cells] = {}
            for node in shown:
                for name, cells in self._columns(node, posteriors[node]).items():
                    while name in columns:  # Node a with state b_c has met node a_b with state c.
                        name += "_"
                    columns[name] = cells
            yield where, columns

    def _columns(self, node: int, posteriors: Array) -> dict[str, Cells]:
        """A sole hidden node has the columns of a mixture's classes."""
        name, states = self.network.names[node], self.network.states[node]
        if self.hidden == [node]:
            return label_column(states, posteriors.argmax(0)) | posterior_columns(states, posteriors)
        label: dict[str, Cells] = {f"label_{name}": Labels(posteriors.argmax(0), states)}
        return label | posterior_columns([f"{name}_{state}" for state in states], posteriors)

    def impute(self, params: Params, rows: Rows) -> dict[str, Array]:
        runs = [[each.argmax(0) for each in posteriors] for _, _, posteriors in self._marginals(params, rows)]
        return {name: np.concatenate([run[self.network.number[name]] for run in runs]) for name in self.columns}

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        network, tables, drawn = self.network, self.tables(params), dict[int, Array]()
        for node in network.ancestral:
            line = np.zeros(template.size, np.intp)
            for parent in network.families[node][:-1]:
                line = line * network.sizes[parent] + drawn[parent]
            drawn[node] = draw(tables[node].reshape(-1, network.sizes[node]), line, rng)
        return {name: drawn[network.number[name]] for name in self.columns}
