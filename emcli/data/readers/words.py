"""Cutting text into words, and counting each document's."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from emcli.data.batch import Array, Batch, Cells, Labels, Origin
from emcli.data.cells import encoded
from emcli.data.regroup import units_of

WORD, COUNT = "word", "count"

# Marks and joiners belong to their word: without them, Hindi and Persian fall apart.
_PART = r"[[\p{L}\p{N}]--\p{Han}][[\p{L}\p{M}\p{N}_\u200c\u200d]--\p{Han}]*"
_ELISION = r"(?i:[cdjlmnst]|qu)'(?=\p{L})"
_POSSESSIVE = r"'[sS]\b"
_TOKEN = rf"(\p{{Han}}+)|(?:{_ELISION})?({_PART}(?:(?!{_POSSESSIVE})'{_PART})*)(?:{_POSSESSIVE})?"


def folded(text: str, keep_case: bool) -> str:
    """One spelling for what looks the same."""
    text = unicodedata.normalize("NFC", text).replace("’", "'").replace("\u00ad", "")
    return text if keep_case else text.lower()


def words_of(text: str, keep_case: bool) -> list[str]:
    if text.isascii() and text.isalnum():
        return [text if keep_case else text.lower()]
    runs = _token_pattern().findall(folded(text, keep_case))
    return [word for chinese, other in runs for word in (_segmented(chinese) if chinese else [other])]


@cache
def _token_pattern() -> Any:
    import regex

    return regex.compile(_TOKEN, regex.VERSION1)


def _segmented(chinese: str) -> list[str]:
    import rjieba

    return rjieba.cut(chinese)


def count_words(texts: Sequence[bytes], keep_case: bool, origin: Origin, names: Sequence[str]) -> Batch:
    """Documents in UTF-8, as a batch. Arrow splits them at spaces, so Python sees each distinct piece only once."""
    import pyarrow.compute as pc

    from emcli.data import arrow

    pieces = pc.ascii_split_whitespace(arrow.dictionary_array(np.arange(0), texts).dictionary)
    distinct = arrow.labels(pc.dictionary_encode(pieces.values))
    documents = np.arange(len(texts)).repeat(np.diff(arrow.filled(pieces.offsets, np.int32, 0)))
    cut = [words_of(piece, keep_case) for piece in distinct.texts]
    words, sizes = encoded(chain.from_iterable(cut)), np.fromiter(map(len, cut), np.int64, len(cut))
    lengths = sizes[distinct.codes]
    shifts = np.cumsum(sizes)[distinct.codes] - np.cumsum(lengths)
    tokens = words.codes[np.arange(lengths.sum()) + shifts.repeat(lengths)]
    return bags(documents.repeat(lengths), Labels(tokens, words.texts), None, origin, names)


def bags(documents: Array, words: Labels, counts: Array | None, origin: Origin, names: Sequence[str]) -> Batch:
    """A long table with a unit for each document, and a row for each distinct word of it, with its count.

    An empty document keeps its place with one row that has no word. `origin` has a line for each document.
    """
    stride = len(words.texts) + 1
    empty = np.flatnonzero(np.bincount(documents, minlength=len(names)) == 0)
    keys = np.concatenate([documents * stride + words.codes + 1, empty * stride])
    if counts is None:
        cells, totals = np.unique(keys, return_counts=True)
    else:
        cells, places = np.unique(keys, return_inverse=True)
        totals = np.bincount(places[: len(counts)], counts, len(cells))
    lengths = np.diff(np.searchsorted(cells, np.arange(len(names) + 1) * stride))
    codes = (cells % stride - 1).astype(np.int32)
    lines = None if origin.lines is None else np.asarray(origin.lines, np.int32).repeat(lengths)
    columns: dict[str, Cells] = {WORD: Labels(codes, words.texts), COUNT: np.where(codes < 0, 0.0, totals)}
    return Batch(columns, len(cells), Origin(origin.source, lines, origin.word), units_of(lengths, names))
