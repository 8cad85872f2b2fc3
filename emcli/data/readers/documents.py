"""Reading documents in any of their forms."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels, Origin, Source
from emcli.data.cells import as_labels, encoded
from emcli.data.names import find_column
from emcli.data.readers.files import File, is_path, opened
from emcli.data.readers.frames import IN_MEMORY, cell_text, read_in_memory
from emcli.data.readers.request import Request
from emcli.data.readers.tables import read_table_file, read_text_table
from emcli.data.readers.text import Text
from emcli.data.readers.words import count_words
from emcli.data.regroup import packed
from emcli.errors import InputError, counted, listing
from emcli.monitor import Monitor
from emcli.options import Options

T = TypeVar("T")

BATCH_BYTES = 1 << 23  # Each shard's statistics are as large as the topics, so it must hold far more than that.
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")


def read_documents(
    source: Source, options: Options, monitor: Monitor, verbatim: Collection[str] = ()
) -> Iterator[Batch]:
    """Batches whose units are documents, from a path, a folder, "-", a DataFrame or a list of texts.

    A table's columns that are named in `verbatim` come along, on every row of their document.
    """
    request = Request(options, monitor, [*verbatim, *filter(None, [options.by])], keep_empty_rows=True)
    if isinstance(source, list | tuple):
        yield from _read_list(source, options)
    elif not is_path(source):
        yield from _from_table(read_in_memory(source, _as_typed(request)), request)
    elif os.fspath(source) != "-" and Path(source).is_dir():
        yield from _read_folder(Path(source), request)
    else:
        with opened(source, options.format) as file:
            yield from _read_file(file, request)


def _as_typed(request: Request) -> Request:
    return replace(request, verbatim=["*"])


def _read_file(file: File, request: Request) -> Iterator[Batch]:
    options = request.options
    if file.format not in (None, "text", "fasta", "mtx"):  # What starts like FASTA is quoted mail here.
        return _from_table(read_table_file(file, _as_typed(request)), request)
    text = Text(file, options.encoding, request.monitor)
    if file.format == "mtx":
        from emcli.data.readers.matrix_market import read_matrix_market

        return read_matrix_market(text, request, BATCH_BYTES // 8)
    if options.text and file.format != "text":
        if re.search(rf"(?<!\w){re.escape(options.text)}(?!\w)", "".join(text.head(1)), re.IGNORECASE):
            return _from_table(read_text_table(text, _as_typed(request)), request)
        request.monitor.warn(f"{file.name} has no column '{options.text}', so each of its lines is a document.")
    return _read_lines(text, options)


def _read_lines(text: Text, options: Options) -> Iterator[Batch]:
    if text.at_end():
        raise InputError(f"{text.name} is empty. Give a text with one document a line.")
    for first, run in text.runs(BATCH_BYTES):
        yield _numbered(run.split(b"\n")[:-1], first, text.name, "line", options)


def _numbered(texts: Sequence[bytes], first: int, source: str, word: str, options: Options) -> Batch:
    numbers = range(first, first + len(texts))
    return count_words(texts, options.keep_case, Origin(source, numbers, word), list(map(str, numbers)))


def _packed(documents: Iterable[tuple[T, bytes]]) -> Iterator[tuple[list[T], list[bytes]]]:
    for run in packed(documents, BATCH_BYTES):
        yield [key for key, _ in run], [text for _, text in run]


def _read_list(items: Sequence[Any], options: Options) -> Iterator[Batch]:
    """Each item is a text, or a list of its words."""
    if not items:
        raise InputError("The list of documents is empty. Give a text for each document.")
    texts = (" ".join(map(str, item)) if isinstance(item, list | tuple) else cell_text(item) for item in items)
    for numbers, run in _packed(enumerate((text.encode(errors="replace") for text in texts), 1)):
        yield _numbered(run, numbers[0], IN_MEMORY, "document", options)


def _read_folder(folder: Path, request: Request) -> Iterator[Batch]:
    """A document for each text file in it or below it, in the order of their paths."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = sorted(path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts))
    others = set() if request.options.format == "text" else {name for name in files if not _is_text_name(name)}
    if len(others) == len(files):
        raise InputError(f"{folder} has no text files (.txt, .md, .rst). To read all its files, give --format text.")
    if others:
        request.monitor.warn(
            f"{folder}: left out {counted(len(others), 'file')} not named like text ({listing(sorted(others), 3)}). "
            "To read every file, give --format text."
        )
    for names, texts in _packed(_contents(folder, [name for name in files if name not in others], request)):
        batch = count_words(texts, request.options.keep_case, Origin(str(folder), None, "file"), names)
        yield _with_columns(batch, {"document": encoded(names)}, np.arange(len(names)))


def _is_text_name(name: str) -> bool:
    return Path(name.lower().removesuffix(".gz")).suffix in _TEXT_SUFFIXES


def _contents(folder: Path, names: list[str], request: Request) -> Iterator[tuple[str, bytes]]:
    for done, name in enumerate(names):
        request.monitor.progress(f"Reading {folder}", done, len(names))
        with opened(folder / name) as file:
            content = b"".join(run for _, run in Text(file, request.options.encoding, Monitor()).runs(BATCH_BYTES))
        yield name, content


def _from_table(tables: Iterable[Batch], request: Request) -> Iterator[Batch]:
    for table in tables:
        source = table.origin.source
        cells = as_labels(table.columns[_text_column(table, request.options)])
        wanted = table.columns if "*" in request.verbatim else request.verbatim
        kept = {name: table.columns[name] for name in (find_column(each, table.columns, source) for each in wanted)}
        distinct = [*(text.encode(errors="replace") for text in cells.texts), b""]
        for rows, texts in _packed(enumerate(distinct[code] for code in cells.codes.tolist())):
            origin = table.origin.take(np.array(rows))
            batch = count_words(texts, request.options.keep_case, origin, [str(row + 1) for row in rows])
            yield _with_columns(batch, kept, np.array(rows))


def _text_column(table: Batch, options: Options) -> str:
    if len(table.columns) == 1 and (not options.text or table.origin.source == IN_MEMORY):
        return next(iter(table.columns))
    if options.text:
        return find_column(options.text, table.columns, table.origin.source)
    raise InputError(
        f"{table.origin.source} is a table ({listing(table.columns, 6)}). Name the column that holds the documents "
        "with --text, or give --format text if each line is one."
    )


def _with_columns(batch: Batch, columns: dict[str, Cells], places: Array) -> Batch:
    """With each document's cell, which is at its place in these columns, on all of its rows."""
    assert batch.units is not None
    if clash := columns.keys() & batch.columns.keys():
        raise InputError(f"{batch.origin.source}: a column named '{min(clash)}' cannot go with documents. Rename it.")
    rows = places.repeat(np.diff(batch.units.offsets))
    labelled = {name: as_labels(cells) for name, cells in columns.items()}
    spread = {name: Labels(cells.codes[rows], cells.texts) for name, cells in labelled.items()}
    return replace(batch, columns={**batch.columns, **spread})
