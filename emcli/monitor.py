"""How work reports on itself without printing. The command line overrides these methods to show them."""

from typing import NamedTuple


class Iteration(NamedTuple):
    """One accepted step of the winning start; number 0 is its starting values."""

    number: int
    measures: dict[str, float]  # by their names in the result: the log-likelihood, then the log-posterior if any
    seconds: float


class Monitor:
    """Keeps the warnings, which belong in the result, and ignores the rest."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, text: str) -> None:
        """Something that the user should know before trusting the result."""
        if text not in self.warnings:
            self.warnings.append(text)

    def note(self, text: str) -> None:
        """A plain fact, such as how a file was read."""

    def stage(self, name: str) -> None:
        """The tasks that follow belong to this candidate; to none, if the name is empty."""

    def progress(self, task: str, done: float, total: float | None) -> None:
        """A long task has come this far; the total may be unknown."""

    def iteration(self, iteration: Iteration) -> None:
        """The winning start has taken a step."""
