"""Simulated data in a form that `emcli fit` reads back as the same kind of data."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np

from emcli.applying.sample import Sampler, Simulated
from emcli.data.batch import Labels
from emcli.data.cells import encoded
from emcli.data.output import Table, csv_chunks, text_lines
from emcli.data.readers.files import format_by_name
from emcli.data.readers.symbols import SYMBOL
from emcli.errors import InputError

_FASTA_WIDTH = 70


def sample_chunks(sampler: Sampler, output: str | None) -> Iterator[bytes]:
    """The name of the output decides between table, FASTA and text; or else the form of the fitted data does."""
    form = (format_by_name(output) if output else None) or _native_form(sampler)
    if form in ("mtx", "jsonl"):
        raise InputError(f"A sample is CSV, FASTA or text, and {output} would say otherwise. Use a .csv name.")
    if form == "fasta":
        return chain.from_iterable(map(_fasta, sampler.runs()))
    if form == "text":
        return (text_lines(_texts(sampler, run)) for run in sampler.runs())
    return csv_chunks(sample_tables(sampler), sampler.application.options.threads)


def sample_tables(sampler: Sampler) -> Iterator[Table]:
    runs = sampler.runs()
    if sampler.saved.recipe.unit == "document":
        return ({sampler.saved.options.text or "text": encoded(_texts(sampler, run))} for run in runs)
    opening = list(islice(runs, 2))
    several = sum(len(run.offsets) - 1 for run in opening) > 1
    if several and sampler.in_units and not sampler.application.options.group:
        name = next(iter(sampler.table(opening[0], several=True)))
        sampler.application.monitor.note(f"The sample has several sequences. Read it with --group {name}.")
    return (sampler.table(run, several=several) for run in chain(opening, runs))


def _native_form(sampler: Sampler) -> str:
    saved = sampler.saved
    options, files = saved.options, saved.document["data"]["files"]
    if saved.recipe.unit == "document":
        return "text"
    if saved.recipe.unit == "case" or options.group or list(saved.schema) != [SYMBOL]:
        return "csv"
    form = options.format or next(map(format_by_name, files), None) or "text"
    return form if form in ("fasta", "text") and saved.schema[SYMBOL].categories else "csv"


def _texts(sampler: Sampler, run: Simulated) -> list[str]:
    """A line for each sequence or document."""
    symbols = _symbols(run)
    assert symbols is not None
    spaced = sampler.saved.recipe.unit == "sequence" and any(re.search(r"[\s;]", text) for text in symbols.texts)
    separator = "" if sampler.saved.options.symbols == "chars" else "," if spaced else " "
    words = np.array(symbols.texts, object)[symbols.codes]
    return [separator.join(words[first:end]) for first, end in pairwise(run.offsets.tolist())]


def _symbols(run: Simulated) -> Labels | None:
    cells = next(iter(run.table.values()))
    return cells if isinstance(cells, Labels) else None


def _fasta(run: Simulated) -> Iterable[bytes]:
    symbols = _symbols(run) if len(run.table) == 1 else None
    if symbols is None or not all(re.fullmatch("[A-Z]", text) for text in symbols.texts):
        raise InputError("FASTA holds sequences of capital letters, and this fit has other data. Use a .csv name.")
    letters = np.frombuffer("".join(symbols.texts).encode(), np.uint8)[symbols.codes].tobytes()
    for number, (first, end) in enumerate(pairwise(run.offsets.tolist()), run.first):
        lines = (letters[at : min(at + _FASTA_WIDTH, end)] for at in range(first, end, _FASTA_WIDTH))
        yield b">simulated_%d\n%s\n" % (number, b"\n".join(lines))
