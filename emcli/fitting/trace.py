"""Follows the winning start, for the monitor and for a trace file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from emcli import fields
from emcli.engine.iterate import Run
from emcli.errors import InputError
from emcli.monitor import Iteration, Monitor
from emcli.protocol import Model
from emcli.result.strict_json import dumps


class Follower:
    def __init__(self, monitor: Monitor, file: BinaryIO | None, began: float, has_prior: bool) -> None:
        self.monitor, self.file, self.began, self.has_prior = monitor, file, began, has_prior
        self.shown = 0

    def show(self, model: Model, run: Run) -> None:
        """The steps that have not been shown yet."""
        for number, step in enumerate(run.steps[self.shown :], self.shown):
            if step.objective == -float("inf"):
                return
            measures = {model.plan.measure: model.plan.sign * (step.value if self.has_prior else step.objective)}
            if self.has_prior:
                measures["log_posterior"] = step.objective
            self.monitor.iteration(Iteration(number, measures, step.time - self.began))
            if self.file and step.point:
                line: dict[str, Any] = {"iteration": number, "objective": step.objective, **measures}
                line["expected_counts"] = model.expected_counts(step.point.stats)
                line["parameters"] = fields.write(model.layout, step.point.params, {})
                self.file.write(dumps(line, one_line=True))
                self.file.flush()
                run.steps[number] = replace(step, point=None)
        self.shown = len(run.steps)


@contextmanager
def trace_file(path: str | None) -> Iterator[BinaryIO | None]:
    if path is None:
        yield None
        return
    try:
        file = Path(path).open("wb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot write the trace to {path}: {error.strerror}. Choose another path.") from None
    with file:
        yield file
