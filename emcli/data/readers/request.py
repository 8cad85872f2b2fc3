"""What a caller asks of a reader."""

from collections.abc import Collection, Sequence
from functools import cached_property

from emcli.data.cells import MISSING, Reading
from emcli.data.names import find_column
from emcli.errors import InputError
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options

BATCH_ROWS = 65_536
_BATCH_CELLS = 1 << 20
_MOST_CHUNK_BYTES = 1 << 24


@frozen
class Request:
    options: Options
    monitor: Monitor
    verbatim: Collection[str] = ()
    keep_empty_rows: bool = False  # in a sequence, an empty row is a step at which nothing was seen

    @cached_property
    def markers(self) -> frozenset[str]:
        """The missing markers of a column that has none of its own. An empty cell is always missing."""
        missing = self.options.missing
        return frozenset({"", *missing}) if isinstance(missing, tuple) else MISSING

    def readings(self, names: Sequence[str], source: str, decimal: str = ".") -> dict[str, Reading]:
        by_column = self.options.missing if isinstance(self.options.missing, dict) else {}
        own = {find_column(name, names, source): frozenset({"", *markers}) for name, markers in by_column.items()}
        verbatim = {name.casefold() for name in self.verbatim}
        roles = {name.casefold() for name in (self.options.group, self.options.by, self.options.text) if name}

        def reading(name: str) -> Reading:
            as_typed = "*" in verbatim or name.casefold() in verbatim
            carried = as_typed and name.casefold() not in roles  # to the output, where NA must stay NA
            return Reading(frozenset({""}) if carried else own.get(name, self.markers), as_typed, decimal)

        return {name: reading(name) for name in names}


def batch_rows(width: int) -> int:
    """Wide tables get fewer rows a batch, so that a batch stays small in memory."""
    return max(16, min(BATCH_ROWS, _BATCH_CELLS // max(width, 1)))


def chunk_bytes(lines: Sequence[str], width: int) -> int:
    """How much of a text makes a batch, if its rows are like these."""
    return min(batch_rows(width) * (sum(map(len, lines)) + len(lines)) // len(lines), _MOST_CHUNK_BYTES)


def no_rows(source: str, what: str = "rows of data") -> InputError:
    return InputError(f"{source} has no {what}. Check that it is the right file, and complete.")
