"""The live table, progress and tables on a terminal. Only this file imports rich."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import rich.box
import rich.table
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from emcli.cli.live import Lines, iteration_cells, iteration_header
from emcli.cli.summary import describe
from emcli.cli.table import GAP, Paragraph, Table, width_of
from emcli.cli.terminal import printable
from emcli.monitor import Iteration

_ACCENT = "cyan"
_RULE = rich.box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")  # under the header, and nothing else


def console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


class Screen(Lines):
    """Events only change its state. Another thread draws that state a few times a second, however fast they come."""

    all_up_to = 10  # so that the table and the summary have room together

    def __init__(self) -> None:
        super().__init__()
        self.console, self.spinner = console(stderr=True), Spinner("dots", style=_ACCENT)
        self.began = time.monotonic()
        self.rows: list[list[str]] = []
        self.task: tuple[str, float, float | None] | None = None
        self.live: Live | None = None

    def _say(self, line: str) -> None:
        self.console.print(Text(printable(line), "dim"), soft_wrap=True)

    def _warning(self, text: str) -> None:
        self.console.print(Text.assemble(("Warning: ", "bold yellow"), printable(text)), soft_wrap=True)

    def stage(self, name: str) -> None:
        super().stage(name)
        self.progress("Fitting", 0, None)

    def progress(self, task: str, done: float, total: float | None) -> None:
        self.task = self._named(task), done, total
        self._start()

    def iteration(self, iteration: Iteration) -> None:
        self.task = None
        super().iteration(iteration)
        self._start()

    def _row(self, iteration: Iteration, before: Iteration | None) -> None:
        self.rows.append(iteration_cells(iteration, before))
        self.spoke = time.monotonic()

    def _start(self) -> None:
        if self.live is None:
            self.live = Live(
                console=self.console,
                get_renderable=self._picture,
                refresh_per_second=8,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.live.start()

    def _picture(self) -> RenderableType:
        waiting, task = self.waiting, self.task
        rows = self.rows + ([iteration_cells(*waiting)] if waiting else [])
        parts = [*self._iterations(rows[-max(self.console.height - 6, 1) :])]
        return Group(*parts, self._bar(*task)) if task else Group(*parts)

    def _iterations(self, rows: list[list[str]]) -> Iterator[RenderableType]:
        if rows and self.latest:
            yield Text()
            yield from _panels(Table("", iteration_header(self.latest), rows, stubs=0), self.console.width)

    def _bar(self, task: str, done: float, total: float | None) -> RenderableType:
        line = rich.table.Table.grid(padding=(0, 1))
        bar = ProgressBar(total, done, width=16, complete_style=_ACCENT, finished_style=_ACCENT)
        elapsed = Text(f"{time.monotonic() - self.began:.0f} s", "dim")
        share: list[RenderableType] = [bar, f"{done / total:4.0%}"] if total else []
        line.add_row(self.spinner, Text(printable(task)), *share, elapsed)
        return line

    def settle(self) -> None:
        self._flush()
        rows, self.rows, self.task = self.rows, [], None
        if self.live:
            self.live.stop()
            self.live = None
        for part in self._iterations(rows):
            self.console.print(part, crop=False)

    def summary(self, document: dict[str, Any]) -> None:
        self.settle()
        self.console.line()
        display(self.console, describe(document, brief=True))


def display(screen: Console, paragraphs: Sequence[Paragraph]) -> None:
    for index, paragraph in enumerate(paragraphs):
        if index:
            screen.line()
        if isinstance(paragraph, str):
            screen.print(_sentence(paragraph))
            continue
        if paragraph.title:
            screen.print(Text(printable(paragraph.title), "bold"))
        for panel in _panels(paragraph, screen.width):
            screen.print(panel, crop=False)
        if paragraph.note:
            screen.print(Text(printable(paragraph.note), "dim"))


def _sentence(sentence: str) -> Text:
    text = Text(printable(sentence))
    for word, style in {"converged": "bold green", "stopped": "bold yellow", "degenerate": "bold red"}.items():
        text.highlight_regex(f"(?<=: ){word}", style)
    return text


def _panels(table: Table, room: int) -> Iterator[RenderableType]:
    """A table too wide for the terminal closes up, or goes on below with its stubs again. rich would cut numbers."""
    columns = table.columns()
    widths = [max(map(width_of, column)) for column in columns]
    gap = GAP if table.prose else min(GAP, (room - sum(widths)) // max(len(widths) - 1, 1))
    if gap > 0:
        yield _drawn(table, columns, gap)
        return
    stubs, panels = list(range(table.stubs)), [list[int]()]
    for at in range(table.stubs, len(columns)):
        if panels[-1] and sum(widths[each] + GAP for each in (*stubs, *panels[-1])) + widths[at] > room:
            panels.append([])
        panels[-1].append(at)
    for index, panel in enumerate(panels):
        if index:
            yield Text()
        yield _drawn(table, [columns[at] for at in stubs + panel], GAP)


def _drawn(table: Table, columns: list[list[str]], gap: int) -> rich.table.Table:
    drawn = rich.table.Table(
        box=_RULE,
        show_header=bool(table.header),
        show_edge=False,
        padding=(0, gap - 1, 0, 0),
        pad_edge=False,
        border_style="dim",
    )
    for at, column in enumerate(columns):
        drawn.add_column(Text(column[0], _ACCENT), overflow="fold", no_wrap=not table.is_text(at))
    for row in list(zip(*columns, strict=True))[bool(table.header) :]:
        drawn.add_row(*(Text(cell) if table.is_text(at) else _number(cell) for at, cell in enumerate(row)))
    return drawn


def _number(cell: str) -> Text:
    text = Text(cell)
    text.highlight_regex(r"\(.*\)", "dim")
    text.highlight_regex(r"\S+\*", f"bold {_ACCENT}")
    return text
