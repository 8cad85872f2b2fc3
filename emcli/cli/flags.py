"""Command-line flags from the declared options."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from emcli.options import OUTPUT, Declaration, flag

F = TypeVar("F", bound=Callable[..., Any])

Output = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.", rich_help_panel=OUTPUT),
]


def with_flags(declarations: Mapping[str, Declaration]) -> Callable[[F], F]:
    """A command's **keywords become these flags. They arrive as text, or as None where they were not given."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        flags = [_parameter(key, each) for key, each in declarations.items() if each.metavar != ""]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(key: str, declared: Declaration) -> inspect.Parameter:
    details: dict[str, Any] = {"metavar": declared.metavar, "help": declared.help, "rich_help_panel": declared.panel}
    option = typer.Option(None, *flag(key).split(), show_default=False, **details)
    kind = (bool if declared.metavar is None else str) | None
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)
