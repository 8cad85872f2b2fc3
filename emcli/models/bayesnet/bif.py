"""Networks in the Bayesian Interchange Format."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from emcli.data.batch import Array
from emcli.data.cells import to_number
from emcli.data.readers.files import opened
from emcli.errors import InputError, counted, listing, suggestion
from emcli.models.bayesnet.network import Network, parents_first

MOST_BYTES = 100_000_000
_ROUNDING = 0.02  # Published networks have rows such as 0.33, 0.33, 0.33.
_MARKS = "{}()[],;|"
_TOKEN = re.compile(r'\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*"|[{}()\[\],;|]|[^\s{}()\[\],;|]+)', re.DOTALL)
_LETTERS = "A-Za-z0-9_.%-"
_WORD = rf"(?![0-9]+[eE][0-9-])[0-9]*[A-Za-z_][{_LETTERS}]*"  # 1a is one, but 1e5 is a number
_KEYWORDS = ("network", "variable", "probability", "property", "type", "discrete", "default", "table")


def read_bif(path: str) -> tuple[dict[str, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """Each node's parents and states. The tables are only checked: a wrong one betrays a damaged file."""
    with opened(path) as file:
        content = file.stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is over the {MOST_BYTES:,} bytes that a BIF file may have. Is it the right file?")
    try:
        reader = _Reader(content.decode("utf-8-sig"), path)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the BIF file as UTF-8.") from None
    reader.read()
    if not reader.states:
        raise InputError(f"{path} declares no variable. Is it a BIF file?")
    if lacking := [name for name in reader.states if name not in reader.parents]:
        raise InputError(f"{path} has no probability block for {listing(lacking)}. Add it; the file may be cut short.")
    parents = {name: reader.parents[name] for name in reader.states}
    parents_first(parents, path)
    return parents, reader.states


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self.parents: dict[str, tuple[str, ...]] = {}
        self._text, self._source, self._at = text, source, 0
        self._tokens = (match for match in _TOKEN.finditer(text) if match[1])

    def read(self) -> None:
        blocks = {"network": self._network, "variable": self._variable, "probability": self._probability}
        for match in self._tokens:
            self._at = match.start()
            if match[1] not in blocks:
                raise self._error(f"expected network, variable or probability, not '{match[1][:40]}'")
            blocks[match[1]]()

    def _network(self) -> None:
        self._words("{")
        for word in self._statements():
            raise self._error(f"expected property or '}}', not '{word}'")

    def _variable(self) -> None:
        name = " ".join(self._words("{"))
        if not name or name in self.states:
            raise self._error(f"the variable '{name}' is declared twice" if name else "a variable has no name")
        for word in self._statements():
            if word != "type" or self._words("[") != ["discrete"]:
                raise self._error(f"expected 'type discrete [' for '{name}'; only discrete variables can be read")
            count = " ".join(self._words("]"))
            self._expect("{")
            self.states[name] = states = tuple(self._words("}"))
            self._expect(";")
            if not states or count != str(len(states)) or len(set(states)) < len(states):
                raise self._error(
                    f"'{name}' is to have {count} different states, but lists {listing(states) or 'none'}"
                )
        if name not in self.states:
            raise self._error(f"the variable '{name}' has no type")

    def _probability(self) -> None:
        self._expect("(")
        family = self._words(")")
        for name in family:
            if name not in self.states:
                hint = suggestion(name, self.states) if self.states else ""
                raise self._error(f"'{name}' is not declared as a variable above", hint)
        if not family or len(set(family)) < len(family):
            raise self._error("a probability block must name its node and each parent once")
        if family[0] in self.parents:
            raise self._error(f"'{family[0]}' has a second probability block")
        self.parents[family[0]] = tuple(family[1:])
        self._expect("{")
        self._table(family[0], [self.states[parent] for parent in family[1:]])

    def _table(self, node: str, axes: list[tuple[str, ...]]) -> None:
        seen, whole = set[tuple[str, ...]](), False
        for word in self._statements():
            if word == "(":
                labels = tuple(self._words(")"))
                if len(labels) != len(axes) or not all(map(tuple.__contains__, axes, labels)):
                    raise self._error(f"({listing(labels)}) are not states of ({listing(self.parents[node])})")
                if labels in seen:
                    raise self._error(f"'{node}' has the row ({listing(labels)}) twice")
                seen.add(labels)
            elif word not in ("table", "default"):
                raise self._error(f"expected a row of '{node}', table or default, not '{word}'")
            whole |= word != "("
            self._rows(node, math.prod(map(len, axes)) if word == "table" else 1)
        lacking = None if whole else next((labels for labels in itertools.product(*axes) if labels not in seen), None)
        if lacking is not None:
            raise self._error(f"'{node}' has no row for ({listing(lacking)})" if axes else f"'{node}' has no table")

    def _rows(self, node: str, rows: int) -> None:
        size, numbers = len(self.states[node]), []
        for word in self._words(";"):
            if (number := to_number(word)) is None or not 0 <= number <= 1 + _ROUNDING:
                raise self._error(f"'{word}' is not a probability")
            numbers.append(number)
        if len(numbers) != rows * size:
            raise self._error(f"'{node}' needs {counted(rows * size, 'number')} here, not {len(numbers):,}")
        # Programs disagree on whether the node's states run fastest or slowest in a whole table.
        fastest = [sum(numbers[row * size : (row + 1) * size]) for row in range(rows)]
        slowest = [sum(numbers[row::rows]) for row in range(rows)]
        total = min((max(sums, key=_from_one) for sums in (fastest, slowest)), key=_from_one)
        if _from_one(total) > _ROUNDING:
            raise self._error(f"a row of '{node}' must sum to 1, but sums to {total:.6g}")

    def _statements(self) -> Iterator[str]:
        """The first word of each statement of a block, properties aside."""
        while (word := self._next()) != "}":
            if word == "property":
                while self._next() != ";":
                    pass
            else:
                yield word

    def _words(self, end: str) -> list[str]:
        """Up to the mark `end`. Commas and bars between them are optional."""
        words = []
        while (word := self._next()) != end:
            if word not in _MARKS:
                words.append(word.removeprefix('"').removesuffix('"'))
            elif word not in ",|":
                raise self._error(f"expected '{end}', not '{word}'")
        return words

    def _expect(self, mark: str) -> None:
        if (word := self._next()) != mark:
            raise self._error(f"expected '{mark}', not '{word}'")

    def _next(self) -> str:
        if (match := next(self._tokens, None)) is None:
            raise self._error("the file ends inside a block")
        self._at = match.start()
        return match[1]

    def _error(self, complaint: str, remedy: str = "") -> InputError:
        line = self._text.count("\n", 0, self._at) + 1
        return InputError(f"{self._source}, line {line}: {complaint}. {remedy or 'Correct the BIF file.'}")


def _from_one(total: float) -> float:
    return abs(total - 1)


def spellings(network: Network) -> list[dict[str, str]]:
    """How a file spells the names of the nodes, and then the states of each. Only a state may be a number."""
    return [_spelled(network.names, _WORD), *(_spelled(each, rf"{_WORD}|[+-]?[0-9]+") for each in network.states)]


def _spelled(names: Sequence[str], pattern: str) -> dict[str, str]:
    """Distinct words that strict readers accept: the names themselves, wherever they are such words."""
    taken, words = set(names), {}
    for name in names:
        word = name if re.fullmatch(pattern, name) else re.sub(f"[^{_LETTERS}]", "_", name)
        if word in _KEYWORDS or not re.fullmatch(pattern, word):
            word = "_" + word
        while word != name and word in taken:
            word += "_"
        taken.add(word)
        words[name] = word
    return words


def write_bif(network: Network, tables: Sequence[Array]) -> Iterator[str]:
    """The lines of a file. Each row of a table is labelled, so no reader has to guess their order."""
    names, *states = (list(words.values()) for words in spellings(network))
    yield "network emcli {\n}\n"
    for name, labels in zip(names, states, strict=True):
        yield f"variable {name} {{\n  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n}}\n"
    for (*parents, node), table in zip(network.families, tables, strict=True):
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        yield f"probability ( {names[node]}{given} ) {{\n"
        conditions = itertools.product(*(states[parent] for parent in parents))
        for labels_of_row, row in zip(conditions, table.reshape(-1, table.shape[-1]).tolist(), strict=True):
            opening = f"({', '.join(labels_of_row)})" if parents else "table"
            # Readers that keep single precision refuse a number that would underflow in it.
            yield f"  {opening} {', '.join(repr(number if number > 1e-30 else 0.0) for number in row)};\n"
        yield "}\n"
