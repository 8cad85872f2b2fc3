"""Bootstrap tests of each k against the next, in a result."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from emcli.analysis.bootstrap import Experiment, likelihood_ratio_test, one_unit_a_case
from emcli.data.dataset import Dataset
from emcli.engine.sampling import draw
from emcli.errors import InputError, counted
from emcli.fitting.candidate import Candidate, Fitter
from emcli.options import Options
from emcli.result.saved import Document
from emcli.runtime.processes import map_forked

MOST_SIMULATED = 50_000_000  # cells of one replicate


def check_bootstrap(options: Options, dataset: Dataset) -> None:
    """Refuse before the fit what cannot be done after it."""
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


def add_bootstrap(document: Document, candidates: list[Candidate], fitter: Fitter) -> None:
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
