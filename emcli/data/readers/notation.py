"""How a sequence is written on a line: what separates its steps, and what stands around them."""

import re
from collections.abc import Sequence
from typing import Self

from emcli.data.cells import is_number, with_point
from emcli.data.readers.dialect import note_decimal_comma
from emcli.data.readers.request import Request
from emcli.errors import InputError
from emcli.frozen import frozen

_SIGNS = ("->", "→", "|", "，", "、", "-", ">")  # They separate steps only where the whole file bears that out.
_CAPTION = re.compile(r"(\w+:|\w+ \d+:|\d+\)|\[1\]|\d+\.(?=\s+[^\W\d]))\s+")
_SPACED = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = 3  # words; a line of more, with no comma, shows that spaces separate steps
_LINES_TO_COMPARE = 50
_FEW_SYMBOLS = 20


@frozen
class Notation:
    decimal: str = "."
    captioned: bool = False  # each line opens with its name or number
    sign: str | None = None  # between steps, instead of commas, semicolons or spaces
    spaced: bool = False  # spaces separate steps even in a line that has a comma

    @classmethod
    def of(cls, sample: Sequence[str], source: str, request: Request) -> Self:
        if captioned := len(sample) > 1 and all(map(_CAPTION.match, sample)):
            request.monitor.note(f"{source}: '{sample[0].split()[0]}' and the like are read as names, not steps.")
        lines = [cls(captioned=captioned)._bare(line) for line in sample[:_LINES_TO_COMPARE]]
        if sign := _sign(lines):
            request.monitor.note(f"{source}: steps are separated by '{sign}'; if not, give --symbols chars.")
        spaced = any(len(line.split()) > _PHRASE and not re.search('[,;"]', line) for line in lines)
        return cls(request.options.decimal or _decimal(lines, source, request), captioned, sign, spaced)

    def steps(self, line: str) -> list[str]:
        """Cut at commas or semicolons where the line has any, so that a symbol may then hold spaces."""
        marks = ";" if self.decimal == "," else ",;"
        line = self._bare(line).rstrip(marks + " \t")
        mark = self.sign or next((mark for mark in marks if mark in line), None)
        if self.sign or (mark and not self.spaced):
            words = line.split(mark)
        else:
            line = line.replace(mark, " ") if mark else line
            words = _SPACED.findall(line) if '"' in line else line.split()
        return [unquoted(word.strip()) for word in words] if '"' in line or "'" in line else words

    def _bare(self, line: str) -> str:
        if self.captioned and (caption := _CAPTION.match(line)):
            line = line[caption.end() :]
        if line.startswith("[") and line.endswith(("]", "],")) and line.count("[") == 1:
            return line.rstrip(",")[1:-1].strip()
        quoted_whole = line.count('"') == 2 and line[0] == line[-1] == '"' and len(line.split()) > _PHRASE
        return line[1:-1] if quoted_whole else line


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] in "\"'" else word


def _sign(lines: Sequence[str]) -> str | None:
    """One that cuts the lines into a few recurring words, which the gaps in aligned DNA do not."""
    for sign in (spelled for each in _SIGNS if each in lines[0] for spelled in (f" {each} ", each)):
        words = [word for line in lines for word in line.split(sign)]
        recurring = len(words) >= 3 * len(lines) and len(set(words)) <= min(_FEW_SYMBOLS, len(words) / 2)
        if recurring and all(re.fullmatch(r"\w+", word) for word in set(words)):
            return sign
    return None


def _decimal(lines: Sequence[str], source: str, request: Request) -> str:
    """A comma, where numbers such as 1,5 stand between spaces or semicolons."""
    if not any("," in line for line in lines):
        return "."
    rows = [line.replace(";", " ").split() for line in lines]
    words = [word for row in rows for word in row if word not in request.markers]
    commas = [word for word in words if with_point(word) != word and not word.endswith(",")]
    if not commas or not all(is_number(with_point(word)) for word in words):
        return "."
    if any(len(row) > 1 for row in rows):
        note_decimal_comma(source, request)
        return ","
    if len({part for word in commas for part in word.split(",")}) > min(_FEW_SYMBOLS, len(commas)):
        raise InputError(
            f"{source}: '{commas[0]}' may be one number or two steps. Give --decimal ',' or --decimal '.'."
        )
    return "."
