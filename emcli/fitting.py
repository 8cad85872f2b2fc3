"""From files and options to a result."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from emcli import report
from emcli.candidate import Fitter
from emcli.data.batch import Batch, Source
from emcli.data.dataset import build_dataset
from emcli.data.shards import Shards
from emcli.engine import select
from emcli.engine.backends import open_backend
from emcli.errors import InputError
from emcli.findings import add_findings
from emcli.initial import earlier_fit, implied_k, inheriting
from emcli.monitor import Monitor
from emcli.options import Options, declarations
from emcli.result import Document, Saved, recipe_of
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
    monitor.note(report.reading(dataset))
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
    document = report.document(winner, files, monitor)
    if not single:
        document["selection"] = [report.selection_entry(candidate) for candidate in candidates]
    add_findings(document, winner, candidates, fitter)
    return document | {"warnings": monitor.warnings}
