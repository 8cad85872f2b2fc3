"""Typer without the work that would slow every start."""

from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar

from typer.core import TyperGroup

from emcli.errors import InputError, suggestion


class LazyGroup(TyperGroup):
    """It builds only the command that is asked for."""

    noun: ClassVar[str]
    names: ClassVar[Collection[str]]

    def build(self, name: str) -> Any:
        raise NotImplementedError

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.names)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.names:
            return self.build(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        raise InputError(f"There is no {self.noun} '{cmd_name}'. {suggestion(cmd_name, self.names)}")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        leave_unchecked(ctx)
        return super().parse_args(ctx, args)


def leave_unchecked(ctx: Any) -> None:
    """Values stay text, for emcli to convert. To check that they are text, typer would import pydantic."""
    for parameter in ctx.command.get_params(ctx):
        parameter.process_value = partial(_unchecked, parameter)


def _unchecked(parameter: Any, ctx: Any, value: Any) -> Any:
    if (parameter.required and parameter.value_is_missing(value)) or (parameter.callback and value):
        return type(parameter).process_value(parameter, ctx, value)
    return list(value) if isinstance(value, tuple) else value
