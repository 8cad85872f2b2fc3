"""What a person sees of the work, on standard error: here as plain appended lines, and in screen.py on a terminal."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from emcli.cli.measures import FIGURES
from emcli.cli.summary import describe
from emcli.cli.table import GAP, measure, plain_lines
from emcli.cli.terminal import say
from emcli.monitor import Iteration, Monitor
from emcli.runtime.compiled import before_compiling

_SILENCE = 5.0  # seconds without a line, after which the next news gets one


class Quiet(Monitor):
    """Warnings only."""

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.settle()
            self._warning(text)
        super().warn(text)

    def _warning(self, text: str) -> None:
        say(f"Warning: {text}")

    def settle(self) -> None:
        """Finish whatever is under way on the screen, so that other output can follow."""

    def summary(self, document: dict[str, Any]) -> None:
        """A short account of a result."""


class Lines(Quiet):
    """An iteration that is not shown costs next to nothing, but the last one always is."""

    all_up_to = 20  # iterations; after that, only the round numbers

    def __init__(self) -> None:
        super().__init__()
        self.candidate = ""
        self.spoke = time.monotonic()
        self.latest: Iteration | None = None
        self.waiting: tuple[Iteration, Iteration | None] | None = None  # not shown yet, with the one before it
        self.widths: list[int] = []

    def _say(self, line: str) -> None:
        say(line)
        self.spoke = time.monotonic()

    def note(self, text: str) -> None:
        self.settle()
        self._say(text)

    def stage(self, name: str) -> None:
        self.candidate = name

    def progress(self, task: str, done: float, total: float | None) -> None:
        if self._overdue():
            self.note(self._named(task) + (f": {done / total:.0%}" if total else " ..."))

    def _named(self, task: str) -> str:
        return f"{task} ({self.candidate})" if self.candidate else task

    def iteration(self, iteration: Iteration) -> None:
        self.waiting, self.latest = (iteration, self.latest if iteration.number else None), iteration
        if iteration.number <= self.all_up_to or len(str(iteration.number).rstrip("0")) == 1 or self._overdue():
            self._flush()

    def _overdue(self) -> bool:
        return time.monotonic() - self.spoke > _SILENCE

    def _flush(self) -> None:
        if self.waiting:
            waiting, self.waiting = self.waiting, None
            self._row(*waiting)

    def _row(self, iteration: Iteration, before: Iteration | None) -> None:
        cells = iteration_cells(iteration, before)
        if before is None:
            header = iteration_header(iteration)
            self.widths = [max(len(name), len(cell), 9) for name, cell in zip(header, cells, strict=True)]
            self._say(self._spaced(header))
        self._say(self._spaced(cells))

    def _spaced(self, cells: list[str]) -> str:
        return (" " * GAP).join(map(str.rjust, cells, self.widths))

    def settle(self) -> None:
        self._flush()

    def summary(self, document: dict[str, Any]) -> None:
        self.settle()
        for line in ["", *plain_lines(describe(document, brief=True))]:
            say(line)


def iteration_header(iteration: Iteration) -> list[str]:
    return ["iteration", *(FIGURES[key][0] if key in FIGURES else key for key in iteration.measures), "change", "time"]


def iteration_cells(iteration: Iteration, before: Iteration | None) -> list[str]:
    """The change is that of the last measure, which is the objective."""
    values = list(iteration.measures.values())
    change = f"{values[-1] - list(before.measures.values())[-1]:+.2e}" if before else ""
    return [str(iteration.number), *(measure(value, 6) for value in values), change, f"{iteration.seconds:.2f} s"]


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def _say_compiling(monitor: Quiet, process: int) -> None:
    if os.getpid() == process:  # A forked worker must leave the screen alone.
        monitor.note("Compiling for this processor, which takes some seconds. Later runs use the result.")


@contextmanager
def watching(quiet: bool) -> Iterator[Quiet]:
    if not quiet and is_terminal(sys.stderr):
        from emcli.cli.screen import Screen

        monitor: Quiet = Screen()
    else:
        monitor = Quiet() if quiet else Lines()
    before_compiling[:] = [partial(_say_compiling, monitor, os.getpid())]
    try:
        yield monitor
    finally:
        before_compiling.clear()
        monitor.settle()
