"""What the text of a cell means: a number, a label or nothing."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Literal

import numpy as np

from emcli.data.batch import Array, Cells, Labels, Origin, number_label
from emcli.errors import InputError
from emcli.frozen import frozen

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})  # NumPy writes "nan"
EXACT_INTEGERS = 2**53
TOTAL = re.compile(r"((grand |sub)?total[se]?|totaal|sum|summe|gesamt|insgesamt|somme|итого|[合总總][计計]):?", re.I)
TOTAL_STEMS = ("tota", "sum", "somme", "gesamt", "итого", "计", "計")  # One is in each match, and quicker to find.

_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_CODE = re.compile(r"0\d+|[+-]?\d{16,}", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_QUANTITY = re.compile(
    r"(?!\d+\.\d+\.(19|20)?\d\d$)"  # not a date
    r"(?:[^\w\s]{0,2}|ca?\.|approx\.?|about|USD|EUR|GBP|CHF|JPY|CNY|INR|[A-Z]{1,2}\$|Rs\.?|kr\.?|np\.\w+\()"
    r"\s*[+-]?\d+(?:[.,'’\s]\d+)*(?:[dD][+-]\d+|\s*[^\d\s]{0,6}|\s+[^\d\s]{1,6}[23])"
)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBERS = re.compile(r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e[+-]?\d+)?\n)*+", re.ASCII)  # one a line
_PLAIN_WORDS = re.compile(rf"(?:(?![\s']|{_NUMBER.pattern}\n).++(?<!\s)\n)*+", re.IGNORECASE)
INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"  # a byte-order mark, and what else comes along with pasted text
_TYPESET = str.maketrans("０１２３４５６７８９．－＋−", "0123456789.-+-", INVISIBLE)


def is_number(text: str) -> bool:
    """Stricter than float(), which also takes '1_000', 'nan' and the digits of other scripts."""
    return _NUMBER.fullmatch(text) is not None


def is_quantity(text: str) -> bool:
    """A number with a unit, a currency, a bound or separators; not a code (A12), a date or a time."""
    return _QUANTITY.fullmatch(text) is not None


def to_number(text: str) -> float | None:
    return float(text) if is_number(text) else None


def category(text: str) -> str:
    """The label that a cell stands for: 1.0 is 1, but 01 is not."""
    if "." in text and not re.match(r"[+-]?0\d", text) and (number := to_number(text)) is not None:
        return number_label(number)
    return text


def with_point(text: str) -> str:
    """'1,5' as '1.5'; anything but a number stays as it is."""
    return pointed if "," in text and is_number(pointed := text.replace(",", ".")) else text


def may_be_thousands(text: str) -> bool:
    return _THOUSANDS.fullmatch(text) is not None


def guarded(text: str) -> str:
    """Behind an apostrophe, if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) and not is_number(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def encoded(texts: Iterable[str]) -> Labels:
    """Texts as they are, coded in the order of their first appearance."""
    known: dict[str, int] = {}
    codes = np.array([known.setdefault(text, len(known)) for text in texts], np.int32)
    return Labels(codes, list(known))


def recoded(labels: Labels, texts: Sequence[str | None]) -> Labels:
    """The same cells under new texts, one for each old one. Equal texts merge, and None is missing."""
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    if len(distinct) == len(texts):
        return Labels(labels.codes.astype(np.int32, copy=False), distinct, labels.ordered)
    places: dict[str | None, int] = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.array([*map(places.get, texts, repeat(-1)), -1], np.int32)
    return Labels(codes[labels.codes], distinct, labels.ordered)


def as_labels(cells: Cells) -> Labels:
    if isinstance(cells, Labels):
        return cells
    values, codes = np.unique(cells, return_inverse=True)
    texts = [None if value != value else number_label(value) for value in values.astype(float).tolist()]
    return recoded(Labels(codes, ()), texts)


def as_numbers(cells: Cells) -> Array:
    """NaN for a word, too."""
    if not isinstance(cells, Labels):
        return cells
    return np.array([*numbers_in(list(cells.texts)), None], float)[cells.codes]


def numbers_in(texts: list[str]) -> list[float | None]:
    """None for a word."""
    kind = _kind(texts)
    return [None] * len(texts) if kind == "words" else list(map(float if kind else to_number, texts))


def is_missing(cells: Cells) -> Array:
    return cells.codes < 0 if isinstance(cells, Labels) else np.isnan(cells)


@frozen
class Reading:
    """How the cells of one column are read."""

    markers: frozenset[str] = MISSING
    verbatim: bool = False
    decimal: str = "."

    @cached_property
    def _missing_numbers(self) -> list[float]:
        """The marker -99 also stands for -99.0."""
        return [value for marker in self.markers if (value := _exact_number(self._pointed(marker))) is not None]

    def numbers(self, values: Array) -> Cells:
        """Cells from numbers of any type."""
        if values.dtype.kind in "iu" and values.size and max(int(values.max()), -int(values.min())) >= EXACT_INTEGERS:
            return self.labels(encoded(map(str, values.tolist())))
        values = np.ascontiguousarray(values, np.float64)
        if self._missing_numbers:
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        return as_labels(values) if self.verbatim else values

    def labels(self, raw: Labels) -> Cells:
        """Cells from texts as the file has them."""
        texts = [None if text in self.markers else text for text in raw.texts]
        kind = _kind([text for text in texts if text is not None])
        if not kind or (kind == "words" and self.decimal == ","):
            kind, texts = None, [self._cleaned(text) for text in raw.texts]
        if kind == "words" or (self.verbatim and not self._missing_numbers):
            return recoded(raw, texts)
        number = float if kind else _exact_number
        values = [np.nan if text is None else number(text) for text in texts]
        if not (self.verbatim or raw.ordered or None in values):
            return self.numbers(np.array([*values, np.nan])[raw.codes])
        return recoded(raw, [self._label(text, value) for text, value in zip(texts, values, strict=True)])

    def refuse_thousands(self, raw: Labels, origin: Origin) -> None:
        """Beside decimal commas, 1.234 is most likely a thousand times what float() makes of it."""
        for code, text in enumerate(raw.texts if self.decimal == "," else ()):
            if "." in text and may_be_thousands(text.strip()):
                raise InputError(
                    f"{origin.place(int(np.argmax(raw.codes == code)), None)}: '{text}' has a point, but the decimal "
                    "mark is a comma. Save the numbers without thousands separators, or give --decimal '.'."
                )

    def _cleaned(self, text: str) -> str | None:
        text = text.strip()
        if not (text.isascii() or self.verbatim):  # A Mac may spell é as two characters, and a typesetter − for -.
            text = unicodedata.normalize("NFC", text)
            text = plain if is_number(self._pointed(plain := text.translate(_TYPESET))) else text
        return None if text in self.markers else self._pointed(unguarded(text))

    def _pointed(self, text: str) -> str:
        return with_point(text) if self.decimal == "," else text

    def _label(self, text: str | None, value: float | None) -> str | None:
        if text is None or value in self._missing_numbers:
            return None
        return text if value is None or self.verbatim else number_label(value)


def _kind(texts: list[str]) -> Literal["numbers", "words"] | None:
    """What all the texts are, if none needs cleaning. One match decides, since there may be as many texts as rows."""
    lines = "\n".join([*texts, ""])
    if not lines.isascii() or lines.count("\n") != len(texts):
        return None
    return "numbers" if _PLAIN_NUMBERS.fullmatch(lines) else "words" if _PLAIN_WORDS.fullmatch(lines) else None


def _exact_number(text: str) -> float | None:
    """None for a word, and for a code that a float would merge with another: 007, or a very long integer."""
    if (value := to_number(text)) is None:
        return None
    return None if _CODE.fullmatch(text) and (text[0] == "0" or abs(value) >= EXACT_INTEGERS) else value
