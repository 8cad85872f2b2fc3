"""Word counts in a Matrix Market file, with their words in a file of their own."""

import warnings
from collections.abc import Iterator

import numpy as np

from emcli.data.batch import Array, Batch, Labels, Origin
from emcli.data.cells import category, encoded, is_number
from emcli.data.readers.files import opened
from emcli.data.readers.request import Request
from emcli.data.readers.text import Text, lines_of
from emcli.data.readers.words import bags, folded
from emcli.errors import InputError, counted
from emcli.monitor import Monitor

_MOST_DOCUMENTS = 10**8
_LARGEST_COUNT = 2**31 - 1


def read_matrix_market(text: Text, request: Request, batch_size: int) -> Iterator[Batch]:
    """Rows are documents, unless only the number of rows agrees with the vocabulary."""
    vocabulary = _vocabulary(text.name, request)
    width, shape, size = _header(text)
    if len(vocabulary.codes) not in shape:
        raise InputError(
            f"{text.name} is {shape[0]:,} × {shape[1]:,}, but {request.options.vocabulary} has "
            f"{counted(len(vocabulary.codes), 'word')}. Give the matrix's own vocabulary, one word a line."
        )
    axis = int(len(vocabulary.codes) != shape[1])
    if axis:
        request.monitor.note(f"{text.name}: each column is a document, as its rows match the vocabulary.")
    entries = np.concatenate([np.empty((0, 3), np.int32), *_entries(text, width, shape)])
    if len(entries) != size:
        raise InputError(f"{text.name} announces {size:,} entries, but has {len(entries):,}. Write or copy it again.")
    entries = entries[np.argsort(entries[:, axis], kind="stable")]
    offsets, first = np.searchsorted(entries[:, axis], np.arange(shape[axis] + 1) + 1), 0
    while first < shape[axis]:
        end = min(int(np.searchsorted(offsets, offsets[first] + batch_size)), shape[axis], first + batch_size)
        part, numbers = entries[offsets[first] : offsets[end]].astype(np.int64), range(first + 1, end + 1)
        part = part[part[:, 2] > 0]
        words = Labels(vocabulary.codes[part[:, 1 - axis] - 1], vocabulary.texts)
        origin = Origin(text.name, numbers, "document")
        yield bags(part[:, axis] - 1 - first, words, part[:, 2], origin, list(map(str, numbers)))
        first = end


def _vocabulary(source: str, request: Request) -> Labels:
    options = request.options
    if not options.vocabulary:
        raise InputError(f"{source} holds counts without their words. Give those, one a line, with --vocabulary FILE.")
    with opened(options.vocabulary) as file:
        words = [line.strip() for _, line in Text(file, options.encoding, Monitor()).numbered_lines()]
    while words and not words[-1]:
        words.pop()
    if "" in words:
        raise InputError(f"{file.name}, line {words.index('') + 1} is blank. Give one word a line.")
    return encoded(category(folded(word, options.keep_case)) for word in words)


def _header(text: Text) -> tuple[int, tuple[int, int], int]:
    """The numbers in an entry, the matrix's shape, and the number of entries."""
    match text.read().decode().lower().split():
        case ["%%matrixmarket", "matrix", "coordinate", "integer" | "real" | "pattern" as kind, "general"]:
            width = 2 if kind == "pattern" else 3
        case _:
            raise InputError(
                f"{text.name}, line 1: expected '%%MatrixMarket matrix coordinate integer general'. "
                "Write the counts as a sparse matrix, with general symmetry."
            )
    line = b"%"
    while (line.startswith(b"%") or line.isspace()) and not text.at_end():
        line = text.read()
    sizes = [int(cell) if cell.isdigit() and len(cell) < 19 else -1 for cell in line.split()]
    if len(sizes) != 3 or sizes[2] < 0 or not all(0 < size <= _MOST_DOCUMENTS for size in sizes[:2]):
        raise InputError(
            f"{text.name}, line {text.line - 1}: expected the numbers of rows and columns (1 to "
            f"{_MOST_DOCUMENTS:,}) and of entries. Correct the line."
        )
    return width, (sizes[0], sizes[1]), sizes[2]


def _entries(text: Text, width: int, shape: tuple[int, int]) -> Iterator[Array]:
    """Runs of (row, column, count)."""
    for first, run in text.runs():
        lines = lines_of(run)
        if (entries := _parsed(lines, width, shape)) is None:
            wrong = next(at for at, line in enumerate(lines) if _parsed([line], width, shape) is None)
            cells = lines[wrong].split()
            hint = "Give counts, not weights" if len(cells) == 3 and is_number(cells[2]) else "Correct the line"
            raise InputError(
                f"{text.name}, line {first + wrong}: expected a row up to {shape[0]:,}, a column up to {shape[1]:,} "
                f"and a whole count from 0 to {_LARGEST_COUNT:,}, not '{lines[wrong][:60]}'. {hint}."
            )
        yield entries


def _parsed(lines: list[str], width: int, shape: tuple[int, int]) -> Array | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of lines that hold no numbers at all
            numbers = np.loadtxt(lines, comments="%", ndmin=2)
    except ValueError:
        return None
    if numbers.size and numbers.shape[1] != width:
        return None
    entries = np.ones((len(numbers), 3))
    entries[:, :width] = numbers.reshape(-1, width)
    valid = (entries == np.rint(entries)) & (entries >= [1, 1, 0]) & (entries <= [*shape, _LARGEST_COUNT])
    return entries.astype(np.int32) if valid.all() else None
