"""From files and options to a result."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from emcli import __version__, fields
from emcli.candidate import Candidate, Fitter
from emcli.data.batch import Batch, Source
from emcli.data.dataset import Dataset, build_dataset
from emcli.data.schema import having
from emcli.data.shards import Shards
from emcli.engine import select
from emcli.engine.backends import open_backend
from emcli.errors import InputError, counted, listing
from emcli.initial import earlier_fit, implied_k, inheriting, with_numbers
from emcli.monitor import Monitor
from emcli.options import Options, declarations
from emcli.result import FORMAT, Document, Saved, recipe_of, schema_to_json
from emcli.threads import Threads
from emcli.trace import Follower, trace_file


def fit_sources(sources: Sequence[Source], options: Options, monitor: Monitor) -> Document:
    began = time.perf_counter()
    if earlier := earlier_fit(options):
        options = inheriting(options, earlier)
    if recipe_of(options.model).needs_k and not (options.k or options.names or options.init or options.label):
        raise InputError(f"{options.model} needs the number of components. Give it with -k, as in -k 5.")
    files = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    with open_backend(options) as backend:
        batches = backend.load([partial(_read, source, options) for source in sources], monitor)
        return fit_batches(batches, files, options, earlier, backend.threads, monitor, began)


def _read(source: Source, options: Options, monitor: Monitor) -> Iterable[Batch]:
    return recipe_of(options.model).read(source, options, monitor, ())


def fit_batches(
    batches: Shards[Batch],
    files: list[str],
    options: Options,
    earlier: Saved | None,
    threads: Threads,
    monitor: Monitor,
    began: float,
) -> Document:
    dataset = build_dataset(batches, recipe_of(options.model).choose, options, monitor)
    options, fitter = dataset.options, Fitter(dataset, threads, monitor, earlier)
    monitor.note(_reading(dataset))
    has_k = "k" in declarations(options.model)
    options = replace(options, k=implied_k(options, dataset.schema) if has_k else None)
    single = (not has_k or len(options.k or ()) == 1) and len(options.covariance or ()) <= 1
    with trace_file(options.trace) as file:
        follower = Follower(monitor, file, began, has_prior=options.prior > 0)
        if single:
            candidates = [winner := fitter.fit(options, follow=follower.show)]
        else:
            fewest = len(dataset.schema[options.label].counts) if options.label else 1
            winner = select.best(candidates := select.compare(fitter.fit, options, max(fewest, 1), monitor))
            follower.show(winner.model, winner.outcome.run)
    document = _document(winner, files, monitor)
    if not single:
        document["selection"] = [_entry(candidate) for candidate in candidates]
    return document | {"warnings": monitor.warnings}


def _reading(dataset: Dataset) -> str:
    counts, unit = dataset.counts, recipe_of(dataset.options.model).unit
    columns = {name: dataset.schema[name] for name in having(dataset.schema, "modelled")}
    parts = [counted(counts["rows"], "step" if unit == "sequence" else "row")]
    if unit != "case" or counts["units"] != counts["rows"]:
        parts.insert(0, counted(counts["units"], unit))
    if unit == "sequence" and len(columns) == 1 and (symbols := next(iter(columns.values())).categories):
        parts.append(counted(len(symbols), "symbol"))
    else:
        parts.append(f"{counted(len(columns), 'column')} ({listing(columns, 6)})")
    if counts["missing_cells"]:
        parts.append(counted(counts["missing_cells"], "missing cell"))
    return ", ".join(parts)


def _document(winner: Candidate, files: list[str], monitor: Monitor) -> Document:
    model, run, options = winner.model, winner.outcome.run, winner.options
    for warning in _warnings(winner):
        monitor.warn(warning)
    labels = {**model.labels, **model.derive(winner.params, winner.stats)}
    init = with_numbers(options.init) if isinstance(options.init, dict) else options.init
    return {
        "format": FORMAT,
        "emcli": __version__,
        "model": options.model,
        "spec": replace(options, init=init, bootstrap=0).spec(),
        "data": {
            "files": files,
            "n": winner.n,
            **winner.dataset.counts,
            "columns": schema_to_json(winner.dataset.schema),
        },
        "parameters": fields.write(model.layout, winner.params, labels),
        "fit": {
            "status": winner.status,
            **winner.statistics,
            "iterations": run.iterations,
            "passes": run.passes,
            "trace": [step.objective for step in run.steps],
            "starts": winner.outcome.starts,
        },
    }


def _warnings(winner: Candidate) -> Iterable[str]:
    run, plan, free = winner.outcome.run, winner.model.plan, winner.layout.n_parameters
    if winner.status == "degenerate":
        yield (
            f"Every start ended in an unsound fit; in the best, {run.flaw or 'a component collapsed'}. "
            "Try a smaller k, a simpler model or --prior 1, and look for outliers."
        )
        return
    if winner.status == "max_iter" and winner.options.max_iter is None:
        yield f"The fit did not converge in {run.iterations:,} iterations. Raise --max-iter, or try a simpler model."
    if free > plan.outcomes - 1:
        yield (
            f"The model is not identified: it has {counted(free, 'parameter')}, but data of this form determines "
            f"at most {plan.outcomes - 1:,.0f}. Other values fit equally well. Try a smaller k."
        )
    yield from winner.model.cautions(winner.params, winner.stats)


def _entry(candidate: Candidate) -> dict[str, Any]:
    options, sizes = candidate.options, candidate.stats["sizes"][0]
    return {
        "k": options.components,
        **({"covariance": options.covariance[0]} if options.covariance else {}),
        "status": candidate.status,
        **candidate.statistics,
        "smallest_class": float(sizes.min() / sizes.sum()),
        "starts": candidate.outcome.starts,
    }


def is_trusted(document: Document) -> bool:
    """Reaching a limit on the iterations that the user gave counts as done."""
    status = document["fit"]["status"]
    return status == "converged" or (status == "max_iter" and "max_iter" in document["spec"])
