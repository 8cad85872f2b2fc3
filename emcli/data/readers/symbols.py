"""Sequences as people type them: a sequence a line, or a step a line."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain
from statistics import median
from typing import TypeVar

import numpy as np

from emcli.data.batch import Batch, Labels, Origin
from emcli.data.cells import Reading, encoded, is_number, with_point
from emcli.data.readers.dialect import note_decimal_comma
from emcli.data.readers.records import COMMENT
from emcli.data.readers.request import BATCH_ROWS, Request
from emcli.data.regroup import units_of
from emcli.errors import InputError

SYMBOL = "symbol"

Steps = TypeVar("Steps", bound=Sized)
Lines = Iterable[tuple[int, str]]

_SEPARATOR = re.compile(r"[\s,;]")
_LONGEST_WORD = 12  # in the median
_LONGEST_COUNT = 6  # Longer runs of digits are more likely throws of a die.


def read_symbols(lines: Lines, head: Sequence[str], source: str, request: Request) -> Iterator[Batch]:
    """`head` is the first of the `lines`, by which the form of all is judged."""
    sample = [line.strip() for line in head if line.strip() and not COMMENT.match(line)]
    if not sample:
        raise InputError(f"{source} has no sequences. Check that it is the right file, and complete.")
    decimal = request.options.decimal or _decimal(sample, source, request)
    reading = request.readings([SYMBOL], source, decimal)[SYMBOL]
    content = ((number, line.strip()) for number, line in lines if not COMMENT.match(line))
    symbols = request.options.symbols
    separated = any(len(_words(line, decimal)) > 1 for line in sample)
    if symbols == "chars":
        yield from _sequence_a_line(content, str, reading, source)
    elif separated:
        yield from _sequence_a_line(content, lambda line: _words(line, decimal), reading, source)
    elif symbols == "words" or _are_steps(sample, request):
        if not symbols:
            request.monitor.note(f"{source}: each line is a step; if each character is one, give --symbols chars.")
        yield _step_a_line(_unseparated(content, source, decimal), reading, source)
    else:
        request.monitor.note(f"{source}: each character is a step; if each line is one, give --symbols words.")
        yield from _sequence_a_line(_unseparated(content, source, decimal), str, reading, source)


def packed(sequences: Iterable[tuple[str, Steps]]) -> Iterator[list[tuple[str, Steps]]]:
    """Named sequences in runs of about a batch; a long one stands alone."""
    run: list[tuple[str, Steps]] = []
    steps = 0
    for name, sequence in sequences:
        if run and steps + len(sequence) > BATCH_ROWS:
            yield run
            run, steps = [], 0
        run.append((name, sequence))
        steps += len(sequence)
    if run:
        yield run


def symbol_batches(sequences: Iterable[tuple[str, Sequence[str]]], reading: Reading, source: str) -> Iterator[Batch]:
    for run in packed(sequences):
        steps = [sequence for _, sequence in run]
        if all(isinstance(sequence, str) for sequence in steps):
            raw = _characters("".join(map(str, steps)))
        else:
            raw = encoded(chain.from_iterable(steps))
        units = units_of([len(sequence) for sequence in steps], [name for name, _ in run])
        yield Batch({SYMBOL: reading.labels(raw)}, len(raw.codes), Origin(source, None), units)


def _sequence_a_line(
    lines: Lines, split: Callable[[str], Sequence[str]], reading: Reading, source: str
) -> Iterator[Batch]:
    return symbol_batches(((str(number), steps) for number, line in lines if (steps := split(line))), reading, source)


def _step_a_line(lines: Lines, reading: Reading, source: str) -> Batch:
    """A blank line between two steps is a missing one."""
    numbers, words = list[int](), list[str]()
    for number, line in lines:
        if line or words:
            numbers.append(number)
            words.append(_unquoted(line.rstrip(",;")))
    while words and not words[-1]:
        del numbers[-1], words[-1]
    origin = Origin(source, np.array(numbers))
    return Batch({SYMBOL: reading.labels(encoded(words))}, len(words), origin, units_of([len(words)], [source]))


def _characters(text: str) -> Labels:
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    present = np.flatnonzero(np.bincount(points))
    codes = np.zeros(present[-1] + 1, np.int32)
    codes[present] = np.arange(len(present))
    # A cell of white space would be missing, so it gets the sign that typography has for a space.
    return Labels(codes[points], ["␣" if chr(point).isspace() else chr(point) for point in present])


def _words(line: str, decimal: str) -> list[str]:
    """Cut at commas or semicolons where the line has any, so that a symbol may then hold spaces."""
    marks = ";" if decimal == "," else ",;"
    line = line.rstrip(marks + " \t")
    mark = next((mark for mark in marks if mark in line), None)
    words = line.split(mark)
    return [_unquoted(word.strip()) for word in words] if '"' in line else words


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word


def _decimal(sample: list[str], source: str, request: Request) -> str:
    """A comma, where numbers such as 1,5 stand between spaces or semicolons."""
    if not any("," in line for line in sample):
        return "."
    lines = [line.replace(";", " ").split() for line in sample[:50]]
    words = [word for line in lines for word in line if word not in request.markers]
    commas = any(with_point(word) != word and not word.endswith(",") for word in words)
    if commas and any(len(line) > 1 for line in lines) and all(is_number(with_point(word)) for word in words):
        note_decimal_comma(source, request)
        return ","
    return "."


def _are_steps(sample: list[str], request: Request) -> bool:
    """Whether lines without separators are measurements or short words that recur."""
    words = [with_point(line) for line in sample if line not in request.markers]
    if len(words) > 1 and all(is_number(word) for word in words):
        codes = [word for word in words if word.isdigit() and (len(word) > _LONGEST_COUNT or word != str(int(word)))]
        if not codes or not all(word.isdigit() for word in words):
            return True
    return median(map(len, sample)) <= _LONGEST_WORD and 5 * len(set(sample)) <= 4 * len(sample)


def _unseparated(lines: Lines, source: str, decimal: str) -> Lines:
    for number, line in lines:
        if _SEPARATOR.search(line) and len(_words(line, decimal)) > 1:
            raise InputError(
                f"{source}, line {number} has separators, but the lines before it have none. "
                "Write all lines alike, or give --symbols chars."
            )
        yield number, line
