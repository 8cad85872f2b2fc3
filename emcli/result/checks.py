"""What must hold of a result file before a model is built from it. Each check raises Damage."""

import math
from collections.abc import Mapping
from typing import Any, get_args

from emcli import fields
from emcli.data.schema import Role, Schema, having
from emcli.frozen import frozen
from emcli.options import DECLARATIONS, Options


class Damage(Exception):
    """Says which key is wrong, and how."""


@frozen
class Each:
    """The shape of an object whose keys are the user's names."""

    value: Any


# A shape is a type, a tuple of the texts allowed, a list of one shape, or the shapes of keys ("?": optional).
_STATUS = ("converged", "max_iter", "degenerate")
_MEASURES = "log_likelihood log_posterior inertia bound n_parameters aic aic3 bic sabic icl"
_FIGURES = {"status": _STATUS, "starts": Each(float), **{f"{key}?": float for key in _MEASURES.split()}}
COLUMN = {
    "role?": get_args(Role),
    "categories?": [str],
    "open?": bool,
    "counts?": [float],
    **{f"{key}?": float for key in ("observed", "missing", "mean", "variance", "low", "high", "gap")},
}
_RESULT = {
    "model": str,
    "spec": dict,
    "data": {"files": [str], "n": float, "rows": float, "units": float, "columns": Each(dict)},
    "parameters": dict,
    "standard_errors?": dict,
    "fit": {**_FIGURES, "iterations": float, "passes": float, "trace": [float]},
    "selection?": [{**_FIGURES, "k": float, "covariance?": str}],
    "warnings": [str],
}
_NOUNS = {float: "a number", str: "text", bool: "true or false", dict: "an object", list: "a list"}


def check_shape(value: Any, shape: Any = _RESULT, place: str = "") -> None:
    if isinstance(shape, type):
        if not (_is_number(value) if shape is float else isinstance(value, shape)):
            raise Damage(f"{place} must be {_NOUNS[shape]}")
    elif isinstance(shape, tuple):
        _require(value in shape, f"{place} must be one of {', '.join(shape)}")
    elif isinstance(shape, list):
        check_shape(value, list, place)
        inner, entries = shape[0], f"each entry of {place}"
        for each in value:
            check_shape(each, inner, entries)
    elif isinstance(shape, Each):
        check_shape(value, dict, place)
        check_shape(value, {f"{key}?": shape.value for key in value}, place)
    else:
        check_shape(value, dict, place)
        for marked, inner in shape.items():
            key = marked.removesuffix("?")
            path = f"{place}.{key}" if place else key
            _require(key in value or key != marked, f"{path} is missing")
            if key in value:
                check_shape(value[key], inner, path)


def check_spec(spec: Mapping[str, Any], options: Options, parameters: Mapping[str, Any]) -> None:
    """A model's size must be backed by the file's, so that an edited number cannot exhaust the memory."""
    for key in spec.keys() & DECLARATIONS.keys():
        _require(DECLARATIONS[key].saved, f"spec.{key} does not belong in a result")
    _require(len(options.covariance or "1") == 1 and len(options.k or "1") == 1, "spec must name one candidate")
    if options.k:
        lengths = {len(value) for _, value in fields.leaves(parameters) if isinstance(value, list)}
        _require(options.components in lengths, f"spec.k is {options.components}, but no parameter has that length")


def check_schema(schema: Schema, options: Options) -> None:
    """Kernels trust that a code is below its column's number of categories, so the two must agree everywhere."""
    _require(bool(having(schema, "modelled")), "data.columns has no modelled column")
    for name, column in schema.items():
        place, categories = f"data.columns.{name}", column.categories or ()
        _require(len(set(categories)) == len(categories), f"{place} has a category twice")
        _require(len(column.counts) == len(categories), f"{place} must have one count for each category")
        _require(min(column.observed, column.variance, *column.counts) >= 0, f"{place} has a negative figure")
        _require(column.categories != () or column.role == "label", f"{place} has an empty list of categories")
        _require(column.categories is not None or column.role != "label", f"{place} must have categories")
        _require(column.categories is None or column.role != "weight", f"{place} cannot have categories")
    claims: dict[Role, list[Any]] = {
        "label": [options.label],
        "weight": [options.weight, options.sampling_weight],
        "given": [*(options.predictors or ()), *options.covariates, options.exposure, options.trials],
    }
    for role, names in claims.items():
        claimed = {name for name in names if isinstance(name, str)}
        _require(claimed == set(having(schema, role)), f"spec and data.columns differ in the role '{role}'")


def check_corpus(schema: Schema) -> None:
    from emcli.data.readers.words import COUNT, WORD

    kinds = {name: column.categories is None for name, column in schema.items()}
    _require(kinds == {WORD: False, COUNT: True}, f"data.columns must be '{WORD}', with categories, and '{COUNT}'")


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise Damage(complaint)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
