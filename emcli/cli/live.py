"""Progress and the table of iterations, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from emcli.cli.terminal import say
from emcli.monitor import Monitor


class Plain(Monitor):
    def warn(self, text: str) -> None:
        super().warn(text)
        say(f"Warning: {text}")

    def note(self, text: str) -> None:
        say(text)

    def summary(self, document: dict[str, Any]) -> None:
        say(str({key: value for key, value in document["fit"].items() if key != "trace"}))


@contextmanager
def watching(quiet: bool) -> Iterator[Plain]:
    yield Plain()
