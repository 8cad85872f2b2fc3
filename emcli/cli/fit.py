"""`emcli fit MODEL`: one command for each model, with the options that apply to it."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from typing import IO, Annotated, Any

import typer

from emcli.catalog import MODELS
from emcli.cli.flags import Output, with_flags
from emcli.cli.help import FitCommand
from emcli.cli.lazy import LazyGroup
from emcli.cli.terminal import destination, require_writable
from emcli.options import MODEL, Options, declarations
from emcli.runtime.paths import refuse_clashes


class _Models(LazyGroup):
    noun, names = "model", MODELS

    def build(self, name: str) -> Any:
        single, summary = typer.Typer(add_completion=False, rich_markup_mode=None), MODELS[name].summary
        single.command(name, cls=FitCommand, help=summary, short_help=summary)(_command(name))
        return typer.main.get_command(single)


app = typer.Typer(
    name="fit",
    cls=_Models,
    rich_markup_mode=None,
    no_args_is_help=True,
    subcommand_metavar="MODEL DATA...",
    help="Fit a model. The result is JSON.",
)

Data = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Files that form one data set, or - for standard input.")
]
Spec = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="YAML with any of these options, and more. A flag beats it.", rich_help_panel=MODEL
    ),
]

_SPOOL = 64 << 20  # bytes of results that wait in memory


def _command(model: str) -> Callable[..., None]:
    @with_flags(declarations(model))
    def command(data: Data, spec: Spec = None, output: Output = None, **flags: Any) -> None:
        from emcli.fitting.checkpoint import discard_checkpoint
        from emcli.fitting.request import inputs_of, resolve

        options, output = resolve(model, spec, flags), None if output == "-" else output
        outputs = {"-o": output, "--trace": options.trace, "--checkpoint": options.checkpoint}
        refuse_clashes(outputs, [spec, *inputs_of(data, options)])
        require_writable(output)
        trusted = (_fit_many if options.by or options.each else _fit_one)(data, options, output)
        discard_checkpoint(options)
        if not trusted:
            raise typer.Exit(3)

    return command


def _fit_one(data: list[str], options: Options, output: str | None) -> bool:
    from emcli.cli.live import watching
    from emcli.fitting.report import is_trusted
    from emcli.fitting.single import fit_sources
    from emcli.result.strict_json import dumps

    with watching(options.quiet) as monitor:
        document = fit_sources(data, options, monitor, keep_checkpoint=True)
        monitor.settle()
        with destination(output) as file:
            file.write(dumps(document))
        monitor.summary(document)
    return is_trusted(document)


def _fit_many(data: list[str], options: Options, output: str | None) -> bool:
    if output is None:
        with destination(None) as stream:
            return _write_lines(data, options, stream)
    # The lines wait in a file without a name, of which even SIGKILL leaves nothing.
    with tempfile.SpooledTemporaryFile(_SPOOL) as spool:
        trusted = _write_lines(data, options, spool)
        spool.seek(0)
        with destination(output) as file:
            shutil.copyfileobj(spool, file)
    return trusted


def _write_lines(data: list[str], options: Options, stream: IO[bytes]) -> bool:
    from emcli.cli.live import watching
    from emcli.fitting.many import fit_many, is_good

    trusted = True
    with (
        watching(options.quiet) as monitor,
        closing(fit_many(data, options, monitor, keep_checkpoint=True)) as lines,
    ):
        for text, document in lines:
            if stream.isatty():
                monitor.settle()
            stream.write(text)
            stream.flush()
            trusted &= is_good(document)
    return trusted
