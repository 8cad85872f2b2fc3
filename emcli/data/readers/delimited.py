"""Reading delimited text: learn its layout from the first lines, then parse it in chunks on several threads."""

import re
from collections.abc import Iterator

from emcli.data.batch import Batch
from emcli.data.readers.dialect import (
    DELIMITER_WORDS,
    decimal_mark,
    declared_delimiter,
    given_delimiter,
    guess_delimiter,
    head_sample,
    refuse_hidden_columns,
)
from emcli.data.readers.header import find_header
from emcli.data.readers.parser import Chunk, Parser
from emcli.data.readers.records import NO_DELIMITER, SPACES, split_records, unclosed_quote
from emcli.data.readers.request import Request, chunk_bytes
from emcli.data.readers.text import Text, count_lines
from emcli.runtime.threads import map_ahead, thread_count

_MOST_CELL_BYTES = 1 << 26


def read_delimited(text: Text, request: Request) -> Iterator[Batch]:
    delimiter = _delimiter(text, request)
    lines = head_sample(text)
    header = find_header(list(split_records(lines, delimiter, text.line)), text.name, request)
    if delimiter == NO_DELIMITER:
        refuse_hidden_columns(header.cells, header.body, text.name)
    parser = Parser.of(header, text.name, delimiter, decimal_mark(header.body, delimiter, text.name, request), request)
    size = chunk_bytes(lines[header.body[0].line - text.line :], len(header.names))
    while text.line < header.body[0].line:
        text.read()
    chunks = _chunks(text, size, delimiter)
    yield from parser.batches(map_ahead(parser.parse, chunks, thread_count(request.options)))


def _delimiter(text: Text, request: Request) -> str:
    declared = next(map(declared_delimiter, text.head(1)), None)
    if declared:
        text.read()
    if known := given_delimiter(request.options) or declared:
        return known
    delimiter = guess_delimiter(head_sample(text), request.options.decimal)
    if delimiter not in (",", NO_DELIMITER):
        request.monitor.note(f"{text.name}: cells are separated by {DELIMITER_WORDS[delimiter]}s.")
    return delimiter


def _chunks(text: Text, size: int, delimiter: str) -> Iterator[Chunk]:
    closed = _closed_quotes(delimiter)
    while not text.at_end():
        first = text.line
        data = text.read(size)
        if b'"' in data:
            data = _through_open_quote(data, text, closed, first)
        lines = range(first, text.line)
        if text.at_end():
            data = _without_empty_end(data, delimiter)
            lines = range(first, first + count_lines(data))
        if data:
            yield Chunk(data, lines)


def _closed_quotes(delimiter: str) -> re.Pattern[bytes]:
    """Matches up to the first quote that opens a cell and is not closed. Inside a cell, 5" opens nothing."""
    mark = re.escape(delimiter.encode()) + (b"\t" if delimiter == SPACES else b"")
    at_start = rb"(?<![^\n%s])|(?<=[\n%s] )" % (mark, mark)
    comment, quoted_cell, inner_quote = rb"(?<![^\n])#[ #][^\n]*+", rb'"(?:[^"]++|"")*+"', rb'(?!%s)"' % at_start
    return re.compile(rb'(?:[^"#]++|%s|#|%s|%s)*+' % (comment, inner_quote, quoted_cell))


def _through_open_quote(data: bytes, text: Text, closed: re.Pattern[bytes], first: int) -> bytes:
    """With as many more lines as it takes to end outside a quoted cell."""
    grown, settled = bytearray(data), 0
    while (match := closed.match(grown, settled)) and (settled := match.end()) < len(grown):
        line = b""
        while b'"' not in line:
            if not (line := text.read()) or len(grown) - settled > _MOST_CELL_BYTES:
                raise unclosed_quote(text.name, first + grown.count(b"\n", 0, settled))
            grown += line
    return data if len(grown) == len(data) else bytes(grown)


def _without_empty_end(data: bytes, delimiter: str) -> bytes:
    content = len(data.rstrip(b" \t\n" + delimiter.encode()))
    return data[: data.index(b"\n", content) + 1] if content else b""
