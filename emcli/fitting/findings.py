"""What the winner's result gains after the fit: bivariate residuals, and on request standard errors and tests."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from emcli.analysis.bootstrap import Experiment, likelihood_ratio_test, one_unit_a_case
from emcli.analysis.contingency import bivariate_residuals
from emcli.analysis.standard_errors import MOST_ESTIMATES, n_estimates, standard_errors, summit
from emcli.data.dataset import Dataset
from emcli.engine.sampling import draw
from emcli.errors import InputError, counted
from emcli.fitting.candidate import Candidate, Fitter
from emcli.options import Options
from emcli.params import Layout
from emcli.result.saved import Document, recipe_of
from emcli.runtime.processes import map_forked

MOST_SIMULATED = 50_000_000  # cells of one replicate


def check_findings(options: Options, dataset: Dataset) -> None:
    """Refuse before the fit what cannot be done after it."""
    if options.bootstrap:
        _check_bootstrap(options, dataset)
    if options.standard_errors:
        smallest = replace(
            options, k=(min(options.k or [1]),), covariance=options.covariance and options.covariance[:1]
        )
        layout = Layout({})
        with contextlib.suppress(InputError):  # The fit itself will say what is wrong, if it is so for every k.
            layout = recipe_of(options.model).build(dataset.schema, smallest).layout
        if complaint := _too_large(layout):
            raise InputError(f"{complaint} Leave out --standard-errors, or fit a smaller model.")


def _too_large(layout: Layout) -> str | None:
    if (count := n_estimates(layout)) <= MOST_ESTIMATES:
        return None
    return f"Standard errors are limited to {MOST_ESTIMATES:,} estimates, and this model has {count:,}."


def _check_bootstrap(options: Options, dataset: Dataset) -> None:
    if options.k and not any(k + 1 in options.k for k in options.k):
        example = max(options.k[0], 2)
        raise InputError(f"--bootstrap tests each k against the next. Give a range, as in -k {example - 1}..{example}.")
    for key in ("label", "init"):
        if getattr(options, key):
            raise InputError(f"--bootstrap cannot be used with --{key}, which sets the components. Leave one out.")
    rows = dataset.schema[options.weight].observed if options.weight else dataset.counts["rows"]
    if (cells := rows * len(dataset.schema)) > MOST_SIMULATED:
        raise InputError(
            f"--bootstrap simulates data of up to {MOST_SIMULATED:,} cells, and this has {cells:,.0f}. "
            "Choose k by a criterion, or test on a sample of the rows."
        )


def add_findings(document: Document, winner: Candidate, candidates: list[Candidate], fitter: Fitter) -> None:
    if residuals := bivariate_residuals(winner.model, winner.params, winner.dataset):
        document["fit"]["bivariate_residuals"] = residuals
    if winner.options.standard_errors:
        _add_standard_errors(document, winner, fitter)
    if winner.options.bootstrap:
        _add_tests(document, candidates, fitter)


def _add_standard_errors(document: Document, winner: Candidate, fitter: Fitter) -> None:
    warn, options, data = fitter.monitor.warn, winner.options, winner.dataset
    if complaint := _too_large(winner.layout):
        return warn(complaint)
    problem = fitter.problem(winner.model, winner.layout)
    if winner.status == "degenerate" or not (top := summit(problem, winner.params)):
        return warn("There are no standard errors, because the fit is not at a sound maximum. Let it converge.")
    errors = standard_errors(problem, top, data.rows if options.sampling_weight else None, fitter.monitor)
    kind = "sandwich" if options.sampling_weight else "observed information"
    document["fit"]["standard_errors"] = {"kind": kind, "withheld": errors.withheld}
    document["standard_errors"] = errors.tree
    keys = list(document)
    for key in keys[keys.index("parameters") + 1 : -1]:  # It stands beside the parameters.
        document[key] = document.pop(key)
    if unidentified := errors.withheld.get("unidentified"):
        warn(
            f"The data does not determine {counted(len(unidentified), 'estimate')}: other values fit as well, so there "
            "is no standard error. Try a simpler model, or --prior 1."
        )
    if options.sampling_weight and data.counts["units"] <= winner.layout.n_parameters:
        warn(f"Sandwich standard errors from {counted(data.counts['units'], 'unit')} are too small to be trusted.")
    return None


def _add_tests(document: Document, candidates: list[Candidate], fitter: Fitter) -> None:
    options, monitor = candidates[0].options, fitter.monitor
    data = draw(fitter.dataset.rows, None, None, np.random.default_rng(options.seed))
    template = one_unit_a_case(data) if options.weight else data
    for smaller, larger in _neighbours(candidates):
        k = smaller.options.components
        monitor.stage(name := ", ".join([f"k = {k} against {k + 1}", *(larger.options.covariance or ())]))
        observed = max(2 * (larger.figures["log_likelihood"] - smaller.figures["log_likelihood"]), 0.0)
        experiment = Experiment(
            smaller.model, smaller.params, larger.model, template, options.starts, (options.seed, k)
        )
        sound = "degenerate" not in (smaller.status, larger.status)
        if sound and (test := likelihood_ratio_test(observed, _ratios(experiment, name, options.bootstrap, fitter))):
            document["selection"][candidates.index(larger)]["bootstrap"] = test
            if test["failed"] > options.bootstrap / 10:
                monitor.warn(f"{counted(test['failed'], 'replicate')} of {name} had no sound fit, and did not count.")
        else:
            monitor.warn(f"There is no bootstrap test of {name}, for lack of sound fits.")
    monitor.stage("")


def _ratios(experiment: Experiment, name: str, count: int, fitter: Fitter) -> list[float | None]:
    compute, ratios = partial(map_forked, experiment.replicate, count=fitter.threads.count), []
    fresh = fitter.journal.series(name, compute, count) if fitter.journal else compute(range(count))
    with contextlib.closing(fresh):
        for ratio in fresh:
            ratios.append(ratio)
            fitter.monitor.progress(f"Bootstrap of {count:,} replicates", len(ratios), count)
    return ratios


def _neighbours(candidates: list[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
    by_model = {(each.options.components, each.options.covariance): each for each in candidates}
    for (k, covariance), smaller in by_model.items():
        if larger := by_model.get((k + 1, covariance)):
            yield smaller, larger
