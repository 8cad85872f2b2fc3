"""Reading a table in any of its forms. A reader that needs a library is imported only when its form turns up."""

from collections.abc import Collection, Iterator

from emcli.data.batch import Batch, Source
from emcli.data.readers.files import File, is_path, opened
from emcli.data.readers.frames import read_in_memory
from emcli.data.readers.request import Request
from emcli.data.readers.text import Text
from emcli.data.readers.tosses import coin_of, read_tosses
from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options


def read_table(source: Source, options: Options, monitor: Monitor, verbatim: Collection[str] = ()) -> Iterator[Batch]:
    """The rows of a path, "-", a DataFrame or an array: at least one batch, all with the same columns.

    Columns named in `verbatim`, or all if it holds "*", are Labels with the text as typed.
    """
    request = Request(options, monitor, verbatim)
    if is_path(source):
        with opened(source, options.format) as file:
            yield from read_table_file(file, request)
    else:
        yield from read_in_memory(source, request)


def read_table_file(file: File, request: Request) -> Iterator[Batch]:
    match file.format:
        case "parquet":
            from emcli.data.readers.parquet import read_parquet

            return read_parquet(file, request)
        case "excel":
            from emcli.data.readers.spreadsheets import read_spreadsheet

            return read_spreadsheet(file, request)
        case "stata" | "spss":
            from emcli.data.readers.statistical import read_statistical

            return read_statistical(file, request)
        case "jsonl":
            from emcli.data.readers.json_lines import read_json_lines

            return read_json_lines(Text(file, request.options.encoding, request.monitor), request)
        case "fasta" | "mtx":
            kind = "FASTA, which hmm reads" if file.format == "fasta" else "Matrix Market, which plsa and lda read"
            raise InputError(f"{file.name} is {kind}, and not a table. If it is a table, give --format csv.")
        case _:
            return read_text_table(Text(file, request.options.encoding, request.monitor), request)


def read_text_table(text: Text, request: Request) -> Iterator[Batch]:
    if sides := coin_of(text, request):
        return read_tosses(text, sides, request)
    from emcli.data.readers.delimited import read_delimited

    return read_delimited(text, request)
