"""Sequences as people type them: a sequence a line, or a step a line."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from emcli.data.batch import Batch, Labels, Origin
from emcli.data.cells import Reading, encoded, is_number, with_point
from emcli.data.readers.dialect import is_numeric
from emcli.data.readers.notation import Notation, unquoted
from emcli.data.readers.records import COMMENT
from emcli.data.readers.request import BATCH_ROWS, Request, no_rows
from emcli.data.regroup import packed, units_of
from emcli.errors import InputError

SYMBOL = "symbol"

Lines = Iterable[tuple[int, str]]

_SEPARATOR = re.compile(r"[\s,;]")
_MANY_STEPS = 50
_LONGEST_WORD = 12  # in the median
_LONGEST_COUNT = 6  # Longer runs of digits are more likely throws of a die.


def read_symbols(lines: Lines, head: Sequence[str], source: str, request: Request) -> Iterator[Batch]:
    """`head` is the first of the `lines`, by which the form of all is judged."""
    sample, symbols = [line.strip() for line in head if line.strip() and not _is_comment(line)], request.options.symbols
    if not sample:
        raise no_rows(source, "sequences")
    notation = Notation() if symbols == "chars" else Notation.of(sample, source, request)
    reading = request.readings([SYMBOL], source, notation.decimal)[SYMBOL]
    content: Lines = ((number, line.strip()) for number, line in lines if not _is_comment(line))
    if not symbols and _has_title(head, sample, notation):
        request.monitor.note(f"{source}: skipped the title on line 1; if it is a sequence, give --symbols words.")
        content, sample = islice(content, 2, None), sample[1:]
    if symbols == "chars":
        yield from _sequence_a_line(content, str, reading, source)
    elif any(len(notation.steps(line)) > 1 for line in sample):
        yield from _sequence_a_line(content, notation.steps, reading, source)
    elif symbols == "words" or _are_steps(sample, request):
        if not symbols:
            _refuse_heading(sample, source, request)
            request.monitor.note(f"{source}: each line is a step; if each character is one, give --symbols chars.")
        yield _step_a_line(_unseparated(content, source, notation), reading, source)
    else:
        request.monitor.note(f"{source}: each character is a step; if each line is one, give --symbols words.")
        yield from _sequence_a_line(_unseparated(content, source, notation), str, reading, source)


def _is_comment(line: str) -> bool:
    return line.startswith("```") or COMMENT.match(line) is not None


def _has_title(head: Sequence[str], sample: list[str], notation: Notation) -> bool:
    """A first line that a blank one sets off, and whose words are unlike the few symbols below it."""
    if len(sample) < 2 or head[0].strip() != sample[0] or head[1].strip():
        return False
    below = [step for line in sample[1:_MANY_STEPS] for step in notation.steps(line)]
    own = notation.steps(sample[0])
    few = len(set(below)) <= len(below) / 10 or all(map(is_numeric, below))
    return few and len(set(own) - set(below)) == len(own) and not all(map(is_numeric, own))


def _refuse_heading(sample: list[str], source: str, request: Request) -> None:
    """Only in a fit, since a saved one knows its symbols."""
    once = [line for line, count in Counter(sample).items() if count == 1]
    if once == sample[:1] and len(sample) > _MANY_STEPS and not (is_numeric(once[0]) or request.options.columns):
        raise InputError(
            f"{source}: '{once[0]}' at the top never recurs. Give --header if it is a name, or --symbols words if it "
            "is a step."
        )


def symbol_batches(sequences: Iterable[tuple[str, Sequence[str]]], reading: Reading, source: str) -> Iterator[Batch]:
    for run in packed(sequences, BATCH_ROWS):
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
            words.append(unquoted(line.rstrip(",;")))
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


def _are_steps(sample: list[str], request: Request) -> bool:
    """Whether lines without separators are measurements or short words that recur."""
    words = [with_point(line) for line in sample if line not in request.markers]
    if 2 * sum("." in word and is_number(word) for word in words) > len(words):
        return True
    if len(words) > 1 and all(is_number(word) for word in words):
        codes = [word for word in words if word.isdigit() and (len(word) > _LONGEST_COUNT or word != str(int(word)))]
        if not codes or not all(word.isdigit() for word in words):
            return True
    return sorted(map(len, sample))[len(sample) // 2] <= _LONGEST_WORD and 5 * len(set(sample)) <= 4 * len(sample)


def _unseparated(lines: Lines, source: str, notation: Notation) -> Lines:
    for number, line in lines:
        if _SEPARATOR.search(line) and len(notation.steps(line)) > 1:
            raise InputError(
                f"{source}, line {number} has separators, but the lines before it have none. "
                "Write all lines alike, or give --symbols chars."
            )
        yield number, line
