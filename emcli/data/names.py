"""The names of columns: those that a file gives, and those that a user types."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from emcli.data.cells import unguarded
from emcli.errors import InputError, suggestion
from emcli.monitor import Monitor
from emcli.options import Options

ONE_COLUMN = ("response", "exposure", "group", "weight", "sampling_weight", "label", "by", "text", "trials")
_SEVERAL_COLUMNS = ("columns", "exclude", "predictors", "shared", "covariates")


def find_column(name: str, known: Iterable[str], source: str) -> str:
    """The column that a user means: that name, or else the only one that differs from it in case alone."""
    names = list(known)
    if name in names:
        return name
    alike = [each for each in names if each.casefold() == name.casefold()]
    if len(alike) > 1:
        raise InputError(f"{source} has the columns '{alike[0]}' and '{alike[1]}'. Write '{name}' as one of them.")
    if not alike:
        raise InputError(f"{source} has no column '{name}'. {suggestion(name, names)}")
    return alike[0]


def with_names_of(options: Options, known: Sequence[str], source: str) -> Options:
    """With each column spelled as the file does."""
    spelling = partial(find_column, known=known, source=source)
    changes: dict[str, Any] = {}
    for key in ONE_COLUMN:
        if isinstance(name := getattr(options, key), str):
            changes[key] = spelling(name)
    for key in _SEVERAL_COLUMNS:
        if names := getattr(options, key):
            changes[key] = tuple(dict.fromkeys(map(spelling, names)))
    for key in ("families", "categories"):
        if by_column := getattr(options, key):
            changes[key] = {spelling(name): value for name, value in by_column.items()}
    return replace(
        options, direct_effects=tuple(tuple(map(spelling, pair)) for pair in options.direct_effects), **changes
    )


def numbered_names(width: int) -> list[str]:
    return [f"column_{position}" for position in range(1, width + 1)]


def distinct_names(header: Iterable[object], source: str, monitor: Monitor) -> list[str]:
    """A name for each cell of a header, be it blank or repeated."""
    given = [
        unguarded(str(cell).strip()).replace("\n", " ") or f"unnamed_{position}"
        for position, cell in enumerate(header, 1)
    ]
    reserved = set(given)
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        if name in names:
            repeated = name
            while name in reserved:
                name += f"_{position}"
            reserved.add(name)
            monitor.note(f"{source}: column {position} is also named '{repeated}', so it is called '{name}'.")
        names[name] = None
    return list(names)
