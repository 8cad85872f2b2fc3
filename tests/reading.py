"""What the tests of readers share: cells as plain lists, and a monitor that keeps its notes."""

from collections.abc import Iterable
from typing import Any

from emcli.data.batch import Batch, Cells, Labels
from emcli.monitor import Monitor


class Notes(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.reports: list[tuple[float, float | None]] = []

    def note(self, text: str) -> None:
        self.text += text + "\n"

    def progress(self, task: str, done: float, total: float | None) -> None:
        self.reports.append((done, total))


def plain(cells: Cells) -> list[Any]:
    """Texts or floats, with None where a cell is missing."""
    if isinstance(cells, Labels):
        return [cells.texts[code] if code >= 0 else None for code in cells.codes.tolist()]
    return [None if value != value else value for value in cells.tolist()]


def columns_of(batches: Iterable[Batch]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for batch in batches:
        for name, cells in batch.columns.items():
            assert len(plain(cells)) == batch.size
            columns.setdefault(name, []).extend(plain(cells))
    return columns


def lines_of(batches: Iterable[Batch]) -> list[int]:
    return [int(line) for batch in batches if batch.origin.lines is not None for line in batch.origin.lines]
