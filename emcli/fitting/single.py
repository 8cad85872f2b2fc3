"""From files and options to a result."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from emcli.analysis.contingency import bivariate_residuals
from emcli.data.batch import Source
from emcli.data.dataset import Dataset, build_dataset
from emcli.data.shards import Reader
from emcli.engine.backends import Backend, open_backend
from emcli.fitting import report
from emcli.fitting.candidate import Fitter
from emcli.fitting.checkpoint import digest, discard_checkpoint, open_checkpoint, shard_digest
from emcli.fitting.initial import implied_k
from emcli.fitting.journal import Journal
from emcli.fitting.limits import check_size
from emcli.fitting.request import paths_of, prepare
from emcli.fitting.trace import Follower, trace_file
from emcli.monitor import Monitor
from emcli.options import Options, declarations
from emcli.result.saved import Document, recipe_of


def fit_sources(
    sources: Sequence[Source], options: Options, monitor: Monitor, *, keep_checkpoint: bool = False
) -> Document:
    """One fit. A caller that keeps the checkpoint discards it once the result is written."""
    began = time.perf_counter()
    options, earlier = prepare(sources, options)
    with open_backend(options) as backend:
        dataset = load(backend, sources, options, monitor)
        with open_checkpoint(options, partial(_data_digest, dataset), monitor) as checkpoint:
            journal = Journal(checkpoint) if checkpoint else None
            fitter = Fitter(dataset, backend.threads, monitor, earlier, journal)
            document = fit_dataset(fitter, paths_of(sources), began)
    if not keep_checkpoint:
        discard_checkpoint(options)
    return document


def load(backend: Backend, sources: Sequence[Source], options: Options, monitor: Monitor) -> Dataset:
    recipe = recipe_of(options.model)
    readers = [Reader(recipe.read, source, options) for source in sources]
    return build_dataset(backend.load(readers, monitor), recipe.choose, options, monitor)


def _data_digest(dataset: Dataset) -> str:
    return digest([*dataset.rows.gather(shard_digest), repr([column.categories for column in dataset.schema.values()])])


def fit_dataset(fitter: Fitter, files: list[str], began: float) -> Document:
    dataset, monitor = fitter.dataset, fitter.monitor
    monitor.note(report.reading(dataset))
    has_k = "k" in declarations(dataset.options.model)
    options = replace(dataset.options, k=implied_k(dataset.options, dataset.schema) if has_k else None)
    check_size(dataset.schema, options)
    if options.standard_errors or options.bootstrap:  # Most fits need not wait for these imports.
        from emcli.fitting import bootstrap, standard_errors
    if options.bootstrap:
        bootstrap.check_bootstrap(options, dataset)
    if options.standard_errors:
        standard_errors.check_standard_errors(options, dataset)
    single = (not has_k or len(options.k or ()) == 1) and len(options.covariance or ()) <= 1
    with trace_file(options.trace) as file:
        follower = Follower(monitor, file, began, has_prior=options.prior > 0)
        if single:
            candidates = [winner := fitter.fit(options, follow=follower.show)]
        else:
            fewest = len(dataset.schema[options.label].counts) if options.label else 1
            winner, candidates = fitter.compare(options, max(fewest, 1))
            follower.show(winner.model, winner.outcome.run)
    document = report.document(winner, files, monitor)
    if not single:
        document["selection"] = [report.selection_entry(candidate) for candidate in candidates]
    if residuals := bivariate_residuals(winner.model, winner.params, dataset):
        document["fit"]["bivariate_residuals"] = residuals
    if options.standard_errors:
        standard_errors.add_standard_errors(document, winner, fitter)
    if options.bootstrap:
        bootstrap.add_bootstrap(document, candidates, fitter)
    return document | {"warnings": monitor.warnings}
