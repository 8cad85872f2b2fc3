"""The help of a command: its example first, then its options by subject."""

from typing import Any

import typer
from typer.core import TyperCommand

from emcli.catalog import MODELS
from emcli.cli.lazy import leave_unchecked
from emcli.errors import InputError
from emcli.options import DECLARATIONS, PANELS, declarations, flag, misplaced

_Rows = list[tuple[str, str]]


class Command(TyperCommand):
    """Its epilog is the arguments of the example."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        leave_unchecked(ctx)
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        formatter.write(f"Example: {ctx.command_path} {self.example()}\n\n")
        formatter.write_usage(ctx.command_path, " ".join([*(str(each.metavar) for each in arguments), "[OPTIONS]"]))
        formatter.write_paragraph()
        formatter.write_text(self.help)
        for title, rows in self.sections().items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl([(term.ljust(22), text) for term, text in rows], col_max=22)

    def example(self) -> str:
        return str(self.epilog)

    def sections(self) -> dict[str, _Rows]:
        sections = {title: _Rows() for title in ("Arguments", "Options", *PANELS)}
        for each in self.params:
            title = getattr(each, "rich_help_panel", None) or f"{each.param_type_name.title()}s"
            sections[title].append((_spelling(each), getattr(each, "help", "")))
        return sections


class FitCommand(Command):
    """Its name is a model's."""

    def example(self) -> str:
        return MODELS[str(self.name)].example

    def sections(self) -> dict[str, _Rows]:
        keys = [(f"{key}:", each.help) for key, each in declarations(str(self.name)).items() if each.metavar == ""]
        return super().sections() | {"Keys that only a spec has": keys}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A flag of other models is no misspelling, so it is answered with the models that take it."""
        try:
            return super().parse_args(ctx, args)
        except typer.TyperException as error:
            for key in DECLARATIONS.keys() - declarations(str(self.name)).keys():
                if DECLARATIONS[key].metavar != "" and flag(key) == getattr(error, "option_name", None):
                    raise InputError(f"{flag(key)} {misplaced(key, str(self.name))}") from None
            raise


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar).strip("[]")
    flags = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar}"
