"""Limits on the size of a model, far above real use. They are checked before any of its arrays is made."""

from emcli.data.schema import Schema, having
from emcli.errors import InputError, counted
from emcli.families.assemble import families_of
from emcli.families.structures import Structure
from emcli.options import Options
from emcli.result.saved import recipe_of

MOST_VALUES = 100_000_000  # k × columns, where every category or word is a column
MOST_ENTRIES = 50_000_000  # of the matrices: covariances, transitions, or the curvature of coefficients
MOST_AT_ONCE = 200_000_000  # starts × parameters


def check_size(schema: Schema, options: Options) -> None:
    """For the largest candidate."""
    k, width = max(options.k or (1,)), _width(schema, having(schema, "modelled"))
    sizes = [(f"k = {k:,} with {counted(width, 'column')} (each category or word is one)", k * width, MOST_VALUES)]
    sizes += [(what, entries, MOST_ENTRIES) for what, entries in _matrices(schema, options, k).items()]
    for what, size, most in sizes:
        if size > most:
            raise InputError(
                f"The model is too large: {what} needs {size:,} numbers, and the limit is {most:,}. "
                "Give a smaller -k, fewer columns or a simpler model."
            )
    parameters = sum(size for _, size, _ in sizes)
    if options.starts and options.starts * parameters > MOST_AT_ONCE:
        raise InputError(
            f"{counted(options.starts, 'start')} of {parameters:,} numbers each need {options.starts * parameters:,}, "
            f"and the limit is {MOST_AT_ONCE:,}. Give at most --starts {max(1, MOST_AT_ONCE // parameters)}."
        )


def _width(schema: Schema, names: list[str]) -> int:
    return sum(len(schema[name].categories or (None,)) for name in names)


def _matrices(schema: Schema, options: Options, k: int) -> dict[str, int]:
    """What grows with the square of something, and its entries."""
    found = {}
    if any(Structure.named(name).orientation != "I" for name in options.covariance or ()):
        d = list(families_of(schema, options).values()).count("gaussian")
        found[f"k = {k:,} with covariances among {counted(d, 'column')} (--covariance diag has none)"] = k * d * d
    if recipe_of(options.model).unit == "sequence":
        found[f"a table of transitions among {counted(k, 'state')}"] = k * k
    if terms := _width(schema, [name for name in (*(options.predictors or ()), *options.covariates) if name in schema]):
        found[f"k = {k:,} with {counted(terms, 'term')} from predictors and covariates"] = k * terms * terms
    return found
