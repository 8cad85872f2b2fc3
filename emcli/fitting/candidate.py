"""One model with one k, fitted: where data, model and engine meet."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from emcli.analysis.criteria import information_criteria
from emcli.analysis.diagnostics import diagnose
from emcli.data.dataset import Dataset
from emcli.data.rows import Rows
from emcli.data.schema import combine, summarise
from emcli.data.shards import Shards
from emcli.engine import select
from emcli.engine.iterate import Rules, Run
from emcli.engine.problem import Problem
from emcli.engine.restarts import Keeper, Restarts
from emcli.engine.sampling import split
from emcli.engine.search import Outcome, Search
from emcli.errors import InputError, counted
from emcli.fitting.initial import starting_values
from emcli.fitting.journal import Journal
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Layout, Params, Stats, add, equal
from emcli.protocol import Model, Stateful
from emcli.result.possible import require_possible
from emcli.result.saved import Saved, recipe_of, shown_count
from emcli.runtime.threads import Threads

_HELD_OUT = 0.2  # of the units, where they choose k


@frozen
class Candidate:
    dataset: Dataset
    options: Options
    model: Model
    layout: Layout  # with what the user fixed
    params: Params  # in the order that the result shows
    stats: Stats
    outcome: Outcome
    validation: dict[str, float] = field(default_factory=dict)  # its criterion, on units that were held out

    @property
    def status(self) -> str:
        """A few steps from the user's own values are what was asked for, wherever they lead."""
        run, options = self.outcome.run, self.options
        stepped = run.status == "max_iter" and options.max_iter is not None and bool(options.init)
        return run.status if run.sound or stepped or options.max_iter == 0 else "degenerate"

    @property
    def n(self) -> float:
        return shown_count(float(self.stats["n"][0]))

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The measure of fit, and what follows from it alone."""
        figures = {**self.model.figures(self.params, self.stats), "n_parameters": self.layout.n_parameters}
        if self.options.prior:
            figures["log_posterior"] = self.outcome.run.objective
        if "log_likelihood" in figures and not recipe_of(self.options.model).held_out:
            figures |= information_criteria(figures["log_likelihood"], self.layout.n_parameters, self.n)
        return figures | self.validation

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The figures, and those that take another pass."""
        statistics = self.figures | self.model.examine(self.params, self.dataset.rows)
        if "log_likelihood" in self.figures and "bic" in self.figures:
            statistics |= diagnose(self.model, self.params, self.dataset, self.figures)
        return statistics

    @property
    def rank(self) -> tuple[bool, float]:
        criterion = recipe_of(self.options.model).held_out or self.options.criterion or "bic"
        return self.status == "degenerate", (self.figures if criterion in self.figures else self.statistics)[criterion]


@frozen
class Fitter:
    dataset: Dataset
    threads: Threads
    monitor: Monitor
    earlier: Saved | None = None  # the fit that --init names
    journal: Journal | None = None  # with --checkpoint

    def problem(self, model: Model, layout: Layout) -> Problem:
        return Problem(model, layout, self.dataset.rows.map(model.prepare), self.threads)

    def fit(
        self, options: Options, effort: float = 1.0, follow: Callable[[Model, Run], None] | None = None
    ) -> Candidate:
        """The options have one k and one covariance."""
        model = recipe_of(options.model).build(self.dataset.schema, options)
        plan = model.plan
        if options.k and plan.distinct and options.max_iter != 0:
            self._require_rows(options.components)
        given, layout = starting_values(model, options, self.earlier)
        problem = self.problem(model, layout)
        tol = plan.tol if options.tol is None else options.tol
        max_iter = plan.max_iter if options.max_iter is None else options.max_iter
        rules = Rules(tol, max_iter, options.accelerate, trace=options.trace is not None)
        rng, show = np.random.default_rng(options.seed), partial(follow, model) if follow else lambda _: None
        # The user's values or labels give an order of their own.
        ordered = not (isinstance(options.init, dict) or options.fixed or options.label)
        ordered &= not given or (options.starts or 1) > 1
        settings = self.dataset.rows, rules, given, options.starts, rng, self.monitor, show, effort, ordered
        if isinstance(model, Stateful):
            outcome = Restarts(model, self.journal.snapshots if self.journal else Keeper(), problem, *settings).run()
        else:
            problem = self.journal.over(problem) if self.journal else problem
            outcome = Search(problem, *settings).run()
        params, stats = outcome.run.params, outcome.run.stats
        if outcome.run.objective == -np.inf:
            list(self.dataset.rows.gather(partial(require_possible, model, params)))
            raise InputError("No start has a finite likelihood. Check the starting values, or try a smaller k.")
        if ordered:
            params, stats = _in_order(problem, params, stats)
        return Candidate(self.dataset, options, model, layout, params, stats, outcome)

    def compare(self, options: Options, fewest: int) -> tuple[Candidate, list[Candidate]]:
        """The winner, fitted to all the data, and every candidate. Without a range, k grows from `fewest`."""
        recipe = recipe_of(options.model)
        if not (criterion := recipe.held_out):
            candidates = select.compare(self.fit, options, fewest, self.monitor)
            return select.best(candidates), candidates
        kept, held_out = split(self.dataset.rows, _HELD_OUT, options.seed)
        schema = reduce(combine, kept.gather(partial(summarise, self.dataset.schema)))
        fitter = replace(self, dataset=replace(self.dataset, rows=kept, schema=schema))
        candidates = select.compare(partial(fitter._validated, held_out, criterion), options, fewest, self.monitor)
        best = select.best(candidates)
        winner = self.fit(best.options)
        return replace(winner, validation={f"held_out_{criterion}": best.validation[criterion]}), candidates

    def _validated(self, held_out: Shards[Rows], criterion: str, options: Options, effort: float) -> Candidate:
        if all(column.observed for column in self.dataset.schema.values()):
            candidate = self.fit(options, effort)
            stats = add(held_out.gather(partial(candidate.model.assess, candidate.params)))
            if (value := candidate.model.figures(candidate.params, stats)[criterion]) is not None:
                return replace(candidate, validation={criterion: value})
        unit = recipe_of(options.model).unit
        raise InputError(f"There is too little data to compare k on held-out {unit}s. Give a single -k.")

    def _require_rows(self, k: int) -> None:
        if (distinct := self.dataset.distinct_rows(k)) < k:
            raise InputError(f"k is {k}, but the data has only {counted(distinct, 'distinct row')}. Give a smaller -k.")


def _in_order(problem: Problem, params: Params, stats: Stats) -> tuple[Params, Stats]:
    ordered = problem.model.canonical(params, stats)
    if equal(ordered, params):
        return params, stats
    return ordered, problem.expect(ordered)
