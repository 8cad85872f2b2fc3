"""`emcli fit MODEL`: one command for each model, with the options that apply to it."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from emcli.catalog import MODELS
from emcli.cli.flags import Output, with_flags
from emcli.cli.terminal import destination
from emcli.options import MODEL, declarations

app = typer.Typer(no_args_is_help=True, help="Fit a model. The result is JSON.")

Data = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Files that form one data set, or - for standard input.")
]
Spec = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="YAML with any of these options, and more. A flag beats it.", rich_help_panel=MODEL
    ),
]


def _command(model: str) -> Callable[..., None]:
    @with_flags(declarations(model))
    def command(data: Data, spec: Spec = None, output: Output = None, **flags: Any) -> None:
        from emcli.api import resolve
        from emcli.cli.live import watching
        from emcli.fitting import fit_sources
        from emcli.report import is_trusted
        from emcli.result import dumps

        options = resolve(model, spec, flags)
        with destination(output) as file, watching(options.quiet) as monitor:
            document = fit_sources(data, options, monitor)
            monitor.summary(document)
            file.write(dumps(document))
        if not is_trusted(document):
            raise typer.Exit(3)

    return command


for name, entry in MODELS.items():
    usage = f"Example: emcli fit {name} {entry.example}\n\n{entry.summary}"
    app.command(name, help=usage, short_help=entry.summary)(_command(name))
