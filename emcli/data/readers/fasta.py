"""Reading FASTA, at one byte a base."""

import re
from collections.abc import Iterator

import numpy as np

from emcli.data.batch import Batch, Labels, Origin
from emcli.data.readers.request import BATCH_ROWS, Request, no_rows
from emcli.data.readers.symbols import SYMBOL
from emcli.data.readers.text import Text
from emcli.data.regroup import packed, units_of
from emcli.errors import InputError, listing
from emcli.frozen import frozen

_RUN_BYTES = 1 << 22
_HEADING = re.compile(rb"\n([>;][^\n]*)")  # A semicolon opens a comment.
_UPPER_CASE = bytes(range(256)).upper()


@frozen
class _Alphabet:
    name: str
    symbols: bytes
    unknown: bytes  # ambiguity codes, gaps and stops


_NUCLEOTIDES = _Alphabet("DNA or RNA", b"ACGTU", b"NRYSWKMBDHVX-.?")
_RESIDUES = _Alphabet("protein", b"ACDEFGHIKLMNOPQRSTUVWY", b"XBZJ*-.?")


def read_fasta(text: Text, request: Request) -> Iterator[Batch]:
    alphabet = _alphabet(text.head(2000))
    if alphabet is _RESIDUES:
        request.monitor.note(f"{text.name}: read as protein, so N is a residue and X is missing.")
    for records in packed(_filled_records(text, request), BATCH_ROWS):
        names, lengths = [name for name, _ in records], [len(letters) for _, letters in records]
        letters = records[0][1] if len(records) == 1 else bytearray().join(letters for _, letters in records)
        units, origin = units_of(lengths, names), Origin(text.name, None)
        if foreign := letters.translate(None, alphabet.symbols + alphabet.unknown)[:1]:
            raise InputError(
                f"{origin.place(letters.index(foreign), units)}: {foreign.decode('latin-1')!a} is not a letter of "
                f"{alphabet.name}. Correct it; for other symbols, write one sequence a line without the '>' lines."
            )
        yield Batch({SYMBOL: _labels(letters, alphabet)}, len(letters), origin, units)


def _alphabet(head: list[str]) -> _Alphabet:
    letters = "".join(line for line in head if not line.startswith((">", ";"))).encode().upper()
    letters = letters.translate(None, b" \t-.?X")
    unusual = letters.translate(None, b"ACGTUN")
    only_in_protein = unusual.translate(None, _NUCLEOTIDES.unknown)
    return _RESIDUES if len(unusual) > (0.1 if only_in_protein else 0.5) * len(letters) else _NUCLEOTIDES


def _labels(letters: bytearray, alphabet: _Alphabet) -> Labels:
    present = bytes(symbol for symbol in alphabet.symbols if symbol in letters)
    codes = bytes(present.find(byte) % 256 for byte in range(256))  # 255 is -1 as a signed byte.
    return Labels(np.frombuffer(letters.translate(codes), np.int8), list(present.decode()))


def _filled_records(text: Text, request: Request) -> Iterator[tuple[str, bytearray]]:
    filled, empty = 0, []
    for name, letters in _records(text):
        if letters:
            filled += 1
            yield name, letters
        else:
            empty.append(name)
    if not filled:
        raise no_rows(text.name, "sequences")
    if empty:
        request.monitor.warn(f"{text.name}: left out the records without letters: {listing(empty)}.")


def _records(text: Text) -> Iterator[tuple[str, bytearray]]:
    name, letters, number = None, bytearray(), 0
    for _, run in text.runs(_RUN_BYTES):
        # Splitting gives letters, then a heading and its letters by turns.
        for index, part in enumerate(_HEADING.split(b"\n" + run)):
            if index % 2 == 0:
                letters += part.translate(_UPPER_CASE, b" \t\n")
                if letters and name is None:
                    raise InputError(f"{text.name} does not begin with a '>name' line. Add one, or give --format text.")
            elif part.startswith(b">"):
                if name is not None:
                    yield name, letters
                number += 1
                name, letters = next(iter(part[1:].decode().split()), str(number)), bytearray()
    if name is not None:
        yield name, letters
