"""The commands that use a saved fit."""

from typing import Annotated, Any

import typer

from emcli.cli.flags import Output, with_flags
from emcli.cli.terminal import destination
from emcli.options import DECLARATIONS, READING

app = typer.Typer()

FitFile = Annotated[str, typer.Argument(metavar="FIT.json", help="A result of emcli fit, or - for standard input.")]
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, or - for standard input.")]
reading_flags = with_flags(
    {key: each for key, each in DECLARATIONS.items() if each.panel == READING or key == "threads"}
)


@app.command()
@reading_flags
def score(fit: FitFile, data: Data, output: Output = None, **reading: Any) -> None:
    """How well a fit explains some data, as JSON."""
    from emcli.api import load
    from emcli.result import dumps

    with destination(output) as file:
        file.write(dumps(load(fit).applied(reading).score(data)))


@app.command()
@reading_flags
def predict(fit: FitFile, data: Data, output: Output = None, **reading: Any) -> None:
    """A label and posterior probabilities for each unit, as CSV."""
    from emcli.api import load
    from emcli.data.output import csv_chunks

    with destination(output) as file:
        file.writelines(csv_chunks(load(fit).applied(reading).predict(data)))


@app.command()
def sample(
    fit: FitFile,
    n: Annotated[int, typer.Option("-n")],
    seed: Annotated[int, typer.Option()] = 0,
    output: Output = None,
) -> None:
    """Simulated data."""
    from emcli.api import load
    from emcli.data.output import csv_chunks

    with destination(output) as file:
        file.writelines(csv_chunks(load(fit).applied({}).sample(n, seed)))
