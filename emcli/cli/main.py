"""The `emcli` command: its subcommands, and the exit code for each way of ending."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from emcli import __version__
from emcli.cli.interrupts import interruptible
from emcli.cli.lazy import LazyGroup
from emcli.cli.terminal import say
from emcli.errors import EmcliError
from emcli.runtime.blas import start_serial
from emcli.runtime.faults import describe, is_to_be_traced

_MODULES = {"fit": "fit"} | dict.fromkeys(["predict", "score", "impute", "sample", "plot"], "apply")
_MODULES |= {"show": "show", "export": "export"}


class _Commands(LazyGroup):
    noun, names = "command", _MODULES

    def build(self, name: str) -> Any:
        group = typer.main.get_group(import_module(f"emcli.cli.{_MODULES[name]}").app)
        return group.commands.get(name, group)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"emcli {__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fit latent-variable models to files by EM. Start with: emcli fit gmm data.csv -k 2"""


def run(arguments: Sequence[str] | None = None) -> int:
    """One command, and its exit code. Whatever goes wrong becomes one line on standard error."""
    try:
        return app(arguments, prog_name="emcli", standalone_mode=False) or 0
    except typer.TyperException as error:
        _explain_usage(error)
        return error.exit_code
    except Exception as error:
        if is_to_be_traced(error):
            raise
        say(f"Error: {describe(error)}")
        return error.exit_code if isinstance(error, EmcliError) else 1


def _explain_usage(error: typer.TyperException) -> None:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if message.startswith("Usage:"):  # A bare `emcli` or `emcli fit` is answered with its help.
        for line in message.splitlines():
            say(line)
    else:
        stop = "" if message.endswith((".", "?")) else "."
        say(f"Error: {message}{stop} See '{context.command_path if context else 'emcli'} --help'.")


def main() -> None:
    start_serial()
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with interruptible():
        code = run()
    _drop_unwritten()
    gc.freeze()  # Nor is there anything to gain from a last collection.
    sys.exit(code)


def _drop_unwritten() -> None:
    """Python would try again at exit to write what a full disk refused, complain, and change the exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
