"""`emcli show`: a saved fit as tables for a person."""

import sys

import typer

from emcli.cli.apply import FitFile, Pick
from emcli.cli.flags import Output
from emcli.cli.help import Command
from emcli.cli.terminal import destination

app = typer.Typer(rich_markup_mode=None)


@app.command(cls=Command, epilog="fit.json")
def show(fit: FitFile, pick: Pick = None, output: Output = None) -> None:
    """A fit as tables for a person."""
    from emcli.cli.live import is_terminal
    from emcli.cli.summary import account
    from emcli.cli.table import plain_lines
    from emcli.result.file import load_results

    paragraphs = list(account(load_results(fit, pick)))
    if output in (None, "-") and is_terminal(sys.stdout):
        from emcli.cli.screen import console, display

        display(console(stderr=False), paragraphs)
    else:
        with destination(output, [fit]) as file:
            file.writelines(f"{line}\n".encode(errors="replace") for line in plain_lines(paragraphs))
