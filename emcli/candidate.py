"""One model with one k, fitted: where data, model and engine meet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from emcli.analysis.criteria import information_criteria
from emcli.analysis.diagnostics import diagnose
from emcli.data.dataset import Dataset
from emcli.data.rows import Rows
from emcli.domains import IMPOSSIBLE
from emcli.engine.iterate import Rules, Run
from emcli.engine.problem import Problem
from emcli.engine.search import Outcome, Search
from emcli.errors import InputError, counted
from emcli.initial import starting_values
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Layout, Params, Stats
from emcli.protocol import Model
from emcli.result import Saved, recipe_of
from emcli.threads import Threads


@dataclass(frozen=True, eq=False)
class Candidate:
    dataset: Dataset
    options: Options
    model: Model
    layout: Layout  # with what the user fixed
    params: Params  # in the order that the result shows
    stats: Stats
    outcome: Outcome

    @property
    def status(self) -> str:
        run = self.outcome.run
        return run.status if run.sound or self.options.max_iter == 0 else "degenerate"

    @property
    def n(self) -> float:
        n = float(self.stats["n"][0])
        return round(n) if abs(n - round(n)) < 1e-6 else n

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The measure of fit, and what follows from it alone."""
        figures = {**self.model.figures(self.params, self.stats), "n_parameters": self.layout.n_parameters}
        if self.options.prior:
            figures["log_posterior"] = self.outcome.run.objective
        if "log_likelihood" in figures:
            figures |= information_criteria(figures["log_likelihood"], self.layout.n_parameters, self.n)
        return figures

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """The figures, and those that take another pass."""
        if "log_likelihood" not in self.figures:
            return self.figures
        return self.figures | diagnose(self.model, self.params, self.dataset, self.figures)

    @property
    def rank(self) -> tuple[bool, float]:
        criterion = self.options.criterion or "bic"
        return self.status == "degenerate", (self.figures if criterion in self.figures else self.statistics)[criterion]


@dataclass(frozen=True)
class Fitter:
    dataset: Dataset
    threads: Threads
    monitor: Monitor
    earlier: Saved | None = None  # the fit that --init names
    journal: Callable[[Problem], Problem] | None = None  # lets a checkpoint keep and replay the passes

    def problem(self, model: Model, layout: Layout) -> Problem:
        problem = Problem(model, layout, self.dataset.rows.map(model.prepare), self.threads)
        return self.journal(problem) if self.journal else problem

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
        outcome = Search(
            problem, self.dataset.rows, rules, given, options.starts, rng, self.monitor, show, effort
        ).run()
        params, stats = outcome.run.params, outcome.run.stats
        if outcome.run.objective == -np.inf:
            list(self.dataset.rows.gather(partial(require_possible, model, params)))
            raise InputError("No start has a finite likelihood. Check the starting values, or try a smaller k.")
        if not (
            isinstance(options.init, dict) or options.fixed or options.label or (given and options.starts in (None, 1))
        ):
            ordered = model.canonical(params, stats)
            if any((ordered[name] != params[name]).any() for name in params):
                params, stats = ordered, problem.expect(ordered)
        return Candidate(self.dataset, options, model, layout, params, stats, outcome)

    def _require_rows(self, k: int) -> None:
        if (distinct := self.dataset.distinct_rows(k)) < k:
            raise InputError(f"k is {k}, but the data has only {counted(distinct, 'distinct row')}. Give a smaller -k.")


@np.errstate(all="ignore")
def require_possible(model: Model, params: Params, rows: Rows) -> None:
    """Name the first unit to which the parameters give no chance."""
    first = 0
    for inference in model.infer(params, rows):
        if (impossible := np.flatnonzero(~(inference.values > IMPOSSIBLE * model.plan.unit))).size:
            place = rows.place(int(rows.offsets[first + impossible[0]]))
            what = "this row" if rows.units is None else "what begins here"
            raise InputError(
                f"{place}: {what} is impossible under the given parameters, as a probability or rate that it needs is "
                "0. Make the zeros in init small numbers, or fit with --prior 1."
            )
        first += len(inference.values)
