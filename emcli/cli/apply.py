"""The commands that use a saved fit."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emcli.cli.flags import Output, with_flags
from emcli.cli.help import Command
from emcli.cli.terminal import destination
from emcli.errors import InputError
from emcli.options import DECLARATIONS, OUTPUT, READING_KEYS

if TYPE_CHECKING:
    from emcli.applying.application import Application

app = typer.Typer(rich_markup_mode=None)

FitFile = Annotated[str, typer.Argument(metavar="FIT.json", help="A result of emcli fit, or - for standard input.")]
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, or - for standard input.")]
Pick = Annotated[str | None, typer.Option(metavar="NAME", help="Use this one of the fits of --by or --each.")]
Ignore = Annotated[
    str | None, typer.Option(metavar="A,B", help="Columns of the fit to treat as missing; DATA need not have them.")
]
Image = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.", rich_help_panel=OUTPUT)
]
reading_flags = with_flags({key: DECLARATIONS[key] for key in (*READING_KEYS, "quiet")})
_BINARY = ("parquet", "excel", "stata", "spss")
_KINDS = (
    "density, scatter, profiles, loadings, regression, sequence, transitions, network, words, trace or criteria "
    "(default: by the model)."
)


@app.command(cls=Command, epilog="fit.json new.csv --keep id -o labels.csv")
@reading_flags
def predict(
    fit: FitFile,
    data: Data,
    keep: Annotated[str | None, typer.Option(metavar="A,B", help="Columns of DATA to carry along; '*' is all.")] = None,
    segments: Annotated[bool, typer.Option("--segments", help="The runs of an HMM's Viterbi path, as BED.")] = False,
    ignore: Ignore = None,
    pick: Pick = None,
    output: Output = None,
    **reading: Any,
) -> None:
    """Labels and posterior probabilities, as CSV. There is a line for each row, step or document."""
    from emcli.applying.predict import Prediction
    from emcli.applying.segments import bed_chunks, segment_tables
    from emcli.data.output import csv_chunks

    with _applying(fit, data, reading, pick, ignore) as application:
        if segments:
            chunks = bed_chunks(segment_tables(application, data, keep))
        else:
            tables = (lines.table for lines in Prediction(application, keep).lines(data))
            chunks = csv_chunks(tables, application.options.threads)
        _write(chunks, output, [fit, *data])


@app.command(cls=Command, epilog="fit.json held_out.csv")
@reading_flags
def score(
    fit: FitFile, data: Data, ignore: Ignore = None, pick: Pick = None, output: Output = None, **reading: Any
) -> None:
    """How well a fit explains some data, as JSON."""
    from emcli.applying.score import score_chunks

    with _applying(fit, data, reading, pick, ignore) as application:
        _write(score_chunks(application, data), output, [fit, *data])


@app.command(cls=Command, epilog="fit.json data.csv -o filled.csv")
@reading_flags
def impute(fit: FitFile, data: Data, pick: Pick = None, output: Output = None, **reading: Any) -> None:
    """A table with its missing cells filled in, as CSV."""
    from emcli.applying.impute import imputed
    from emcli.data.output import csv_chunks

    with _applying(fit, data, reading, pick) as application:
        tables = (lines.table for lines in imputed(application, data))
        _write(csv_chunks(tables, application.options.threads), output, [fit, *data])


@app.command(cls=Command, epilog="fit.json -n 1000 --seed 1 -o simulated.csv")
@reading_flags
def sample(
    fit: FitFile,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="[DATA...]", help="Predictors, if the fit has any.")
    ] = None,
    n: Annotated[
        str | None,
        typer.Option("-n", metavar="N", help="Rows, cases, steps or documents (default: as in DATA, or in the fit)."),
    ] = None,
    length: Annotated[
        str | None, typer.Option(metavar="N", help="Of each sequence, case or document (default: the fit's average).")
    ] = None,
    seed: Annotated[str | None, typer.Option(metavar="N", help="Seed of the random numbers (default 0).")] = None,
    pick: Pick = None,
    output: Output = None,
    **reading: Any,
) -> None:
    """Simulated data, in a form that emcli fit reads."""
    from emcli.applying.forms import sample_chunks
    from emcli.applying.sample import Sampler

    with _applying(fit, data or [], reading, pick, single=True) as application:
        sampler = Sampler.of(application, data or [], n, length, seed)
        _write(sample_chunks(sampler, output), output, [fit, *(data or [])])


@app.command(cls=Command, epilog="fit.json data.csv -o fit.png")
@reading_flags
def plot(
    fit: FitFile,
    output: Image,
    data: Annotated[list[str] | None, typer.Argument(metavar="[DATA...]", help="Is drawn under the fit.")] = None,
    kind: Annotated[str | None, typer.Option(metavar="NAME", help=_KINDS)] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The columns, predictors or nodes to show.")
    ] = None,
    pick: Pick = None,
    **reading: Any,
) -> None:
    """A figure that suits the model."""
    from emcli.plots.figures import draw, image_format, rendered

    format, data = image_format(output), data or []
    with _applying(fit, data, reading, pick, single=True) as application, destination(output, [fit, *data]) as file:
        file.write(rendered(draw(application, data, kind, columns), format, application))


@contextmanager
def _applying(
    fit: str,
    data: list[str],
    flags: Mapping[str, Any],
    pick: str | None,
    ignore: str | None = None,
    *,
    single: bool = False,
) -> Iterator["Application"]:
    from emcli.applying.application import Application
    from emcli.cli.live import watching
    from emcli.result.file import load_results

    if [fit, *data].count("-") > 1:
        raise InputError("Standard input can be read only once. Give - for FIT.json or for one DATA, not for more.")
    results, reading = load_results(fit, pick), dict(flags)
    with watching(bool(reading.pop("quiet"))) as monitor:
        yield Application.of(results.single() if single else results, reading, monitor, ignore)


def _write(chunks: Iterable[bytes], output: str | None, inputs: list[str]) -> None:
    from emcli.data.readers.files import format_by_name

    if output and format_by_name(output) in _BINARY:
        raise InputError(f"The output is text, so no program could open it as {output}. Give it a name such as .csv.")
    with destination(output, inputs) as file:
        file.writelines(chunks)
