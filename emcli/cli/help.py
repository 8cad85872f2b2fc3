"""The help of `emcli fit MODEL`: its example first, then its options by subject."""

from typing import Any

from typer.core import TyperCommand

from emcli.catalog import MODELS
from emcli.options import COLUMNS, MODEL, OUTPUT, READING, RESOURCES, SEARCH, TEXT, declarations


class FitCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        model = str(self.name)
        formatter.write(f"Example: emcli fit {model} {MODELS[model].example}\n\n")
        formatter.write_usage(ctx.command_path, "DATA... [OPTIONS]")
        formatter.write_paragraph()
        formatter.write_text(f"{self.help} DATA is one or more files that form one data set, or - for standard input.")
        panels = {
            panel: list[tuple[str, str]]() for panel in (MODEL, COLUMNS, TEXT, SEARCH, OUTPUT, READING, RESOURCES)
        }
        for option in self.params:
            if panel := getattr(option, "rich_help_panel", None):
                panels.setdefault(panel, []).append((_spelling(option), getattr(option, "help", "")))
        panels["Keys that only a spec has"] = [
            (f"{key}:", each.help) for key, each in declarations(model).items() if each.metavar == ""
        ]
        for panel, rows in panels.items():
            if rows:
                with formatter.section(panel):
                    formatter.write_dl([(term.ljust(22), text) for term, text in rows], col_max=22)


def _spelling(option: Any) -> str:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return flags if option.is_flag else f"{flags} {option.metavar}"
