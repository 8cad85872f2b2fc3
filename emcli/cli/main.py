"""The `emcli` command: its subcommands, and the exit code for each way of ending."""

import os
import signal
import sys
from typing import Annotated, Any

import typer

from emcli import __version__
from emcli.cli import apply, fit
from emcli.cli.terminal import say
from emcli.errors import EmcliError

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.add_typer(fit.app, name="fit")
app.add_typer(apply.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"emcli {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fit latent-variable models to files by EM. Start with: emcli fit gmm data.csv -k 2"""


def _stop(number: int, _: Any) -> None:
    raise SystemExit(128 + number)


def main() -> None:
    # emcli runs BLAS on one thread in each of its own, so a pool of BLAS threads would only slow the start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        app(prog_name="emcli")
    except EmcliError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except (OSError, MemoryError) as error:
        say(f"Error: {'Out of memory. Try a smaller k, or --memory.' if isinstance(error, MemoryError) else error}")
        sys.exit(1)
