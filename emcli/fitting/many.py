"""Many fits in one run: one for each group of rows, or for each file."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from emcli.data.batch import Source
from emcli.data.dataset import Dataset, build_dataset, without_weightless
from emcli.data.partition import batches_of, partition
from emcli.data.shards import Reader
from emcli.data.store import Store
from emcli.engine.backends import InMemory, Local, Stored, open_backend
from emcli.errors import InputError, counted
from emcli.fitting.candidate import Fitter
from emcli.fitting.checkpoint import Checkpoint, digest, discard_checkpoint, open_checkpoint, shard_digest
from emcli.fitting.limits import check_size
from emcli.fitting.report import is_trusted
from emcli.fitting.request import paths_of, prepare
from emcli.fitting.single import fit_dataset, load
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.result.file import read_results
from emcli.result.saved import FORMAT, Document, Saved, recipe_of
from emcli.result.strict_json import dumps
from emcli.runtime.faults import describe, is_to_be_traced
from emcli.runtime.processes import map_forked
from emcli.runtime.threads import Threads

_NAMED = 10  # Troubles beyond so many are only counted; each is in its own line of the result.


class Jobs(NamedTuple):
    key: str  # group or file: what a result calls its name
    names: list[str]
    load: Callable[[int, Local, Monitor], tuple[Dataset, list[str]]]  # a job's data, and the files that it is from
    digest: Callable[[], str]


class Line(NamedTuple):
    text: bytes
    document: Document


def fit_many(
    sources: Sequence[Source], options: Options, monitor: Monitor, *, keep_checkpoint: bool = False
) -> Generator[Line, None, None]:
    """A result or an error for each group or file, in input order. Closing the generator ends the work."""
    _refuse_conflicts(sources, options)
    options, earlier = prepare(sources, options)
    with open_backend(options) as backend, closing(Store(options.memory, announce=monitor.note)) as store:
        cores = backend.threads.count
        jobs = _groups(sources, options, store, backend.threads, monitor) if options.by else _files(sources, options)
        workers = min(cores, len(jobs.names))
        share = replace(options, threads=cores // workers, memory=max(1, store.budget // workers))
        fit = partial(_fit, jobs, share, _starting_fits(jobs, options, earlier))
        with (
            open_checkpoint(options, jobs.digest, monitor) as checkpoint,
            closing(_lines(fit, len(jobs.names), workers, checkpoint)) as lines,
        ):
            yield from _reported(lines, jobs, monitor)
    if not keep_checkpoint:
        discard_checkpoint(options)


def is_good(document: Document) -> bool:
    return "error" not in document and is_trusted(document)


def _refuse_conflicts(sources: Sequence[Source], options: Options) -> None:
    mode = "--by" if options.by else "--each"
    if options.by and options.each:
        raise InputError("Give --by or --each, not both. With --by, several files are one data set.")
    if options.trace:
        raise InputError(f"--trace follows one fit, and {mode} makes many. Each result has its objective in fit.trace.")
    if options.cluster:
        raise InputError(f"{mode} shares its fits among this machine's cores. Remove --cluster, or use a job array.")
    if options.each and len(sources) > 1 and "-" in paths_of(sources):
        raise InputError("--each cannot read standard input beside other files. Save it as a file.")


def _groups(sources: Sequence[Source], options: Options, store: Store, threads: Threads, monitor: Monitor) -> Jobs:
    """Columns, families and categories are chosen from all the rows, so that the groups' results can be compared."""
    assert options.by
    recipe, files = recipe_of(options.model), paths_of(sources)
    if recipe.unit == "document" and not options.text:
        raise InputError(
            "--by needs the documents in a table: name their column with --text. For a fit of each file, give --each."
        )
    readers = [Reader(recipe.read, source, options, (options.by,)) for source in sources]
    kept = [store.keep(batch) for read in readers for batch in read(monitor)]
    if not (parts := partition(kept, options.by)):
        raise InputError(f"{files[0] if files else 'The data'} has no rows to fit.")
    whole, names = Stored(kept, store, threads), list(parts)
    weight = options.weight or options.sampling_weight
    counting = whole.map(partial(without_weightless, weight)) if weight else whole
    schema, chosen = recipe.choose(counting, options, monitor)
    check_size(schema, chosen)
    shared = list(monitor.warnings)

    def load_group(index: int, own: Local, silent: Monitor) -> tuple[Dataset, list[str]]:
        silent.warnings += shared
        batches = InMemory(list(batches_of(parts[names[index]])), own.threads)
        return build_dataset(batches, lambda *_: (schema, chosen), chosen, silent), files

    return Jobs("group", names, load_group, lambda: digest(whole.gather(shard_digest)))


def _files(sources: Sequence[Source], options: Options) -> Jobs:
    """Each file is read by its worker and stands alone, so that one that cannot be read spoils no other."""
    names = [next(iter(paths_of([source])), str(index)) for index, source in enumerate(sources)]

    def load_file(index: int, own: Local, silent: Monitor) -> tuple[Dataset, list[str]]:
        return load(own, [sources[index]], replace(options, threads=own.threads.count), silent), paths_of(
            [sources[index]]
        )

    return Jobs("file", names, load_file, lambda: digest(chain(names, *map(_file_digests, sources))))


def _file_digests(source: Source) -> Iterator[bytes]:
    path = Path(source) if paths_of([source]) and source != "-" else None
    if not path or path.is_fifo():
        raise InputError("With --each, --checkpoint needs files that can be read again. Save the data first.")
    for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if each.is_file() and os.access(each, os.R_OK):
            with each.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()


def _starting_fits(jobs: Jobs, options: Options, first: Saved | None) -> Callable[[int], Saved | None]:
    """Where --init is itself the result of many fits, a job starts from its own line, or else from the first."""
    path = options.init if isinstance(options.init, str) and Path(options.init).is_file() else ""
    lines = [line for line in read_results(path) if isinstance(line, dict) and "error" not in line] if path else []
    own = {str(line[jobs.key]): line for line in lines if jobs.key in line}
    return lambda index: Saved.of(own[name], path) if (name := jobs.names[index]) in own else first


def _fit(jobs: Jobs, options: Options, earlier: Callable[[int], Saved | None], index: int) -> bytes:
    """One line of the result, whatever goes wrong."""
    began, monitor = time.perf_counter(), Monitor()
    head = {"format": FORMAT, "model": options.model, jobs.key: jobs.names[index]}
    try:
        with closing(Threads(options.threads or 1)) as own, closing(Store(options.memory)) as store:
            dataset, files = jobs.load(index, Local(store, own), monitor)
            fitter = Fitter(dataset, own, monitor, earlier(index))
            return dumps(head | fit_dataset(fitter, files, began), one_line=True)
    except Exception as error:
        if is_to_be_traced(error):
            raise
        return dumps(head | {"error": describe(error)}, one_line=True)


def _lines(
    fit: Callable[[int], bytes], total: int, workers: int, checkpoint: Checkpoint | None
) -> Generator[bytes, None, None]:
    """First those that an earlier run finished."""
    done = 0
    for line in checkpoint.records() if checkpoint else ():
        done += 1
        yield line
    with closing(map_forked(fit, range(done, total), workers)) as fresh:
        for line in fresh:
            if checkpoint:
                checkpoint.append(line)
            yield line


def _reported(lines: Iterator[bytes], jobs: Jobs, monitor: Monitor) -> Iterator[Line]:
    total, failed, doubtful, warned = len(jobs.names), 0, 0, 0
    task, shared = f"Fitting {counted(total, jobs.key)}", set(monitor.warnings)
    monitor.progress(task, 0, total)
    for done, text in enumerate(lines, 1):
        document = json.loads(text)
        own = [warning for warning in document.get("warnings", ()) if warning not in shared]
        if not is_good(document):
            failed, doubtful = failed + ("error" in document), doubtful + ("error" not in document)
            if failed + doubtful <= _NAMED:
                trouble = document.get("error") or " ".join(own)
                monitor.warn(f"{jobs.key.capitalize()} '{document[jobs.key]}': {trouble}")
        else:
            warned += bool(own)
        monitor.progress(task, done, total)
        yield Line(text, document)
    tally = {"fitted": total - failed - doubtful, "not to be trusted": doubtful, "failed": failed}
    summary = f"{counted(total, jobs.key)}: " + ", ".join(f"{n:,} {word}" for word, n in tally.items() if n)
    remark = f"; {warned:,} of the fitted have warnings in their lines" if warned else ""
    (monitor.warn if failed or doubtful or warned else monitor.note)(f"{summary}{remark}.")
