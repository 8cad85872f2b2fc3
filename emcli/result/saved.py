"""One result, and the model that is rebuilt from it alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from emcli import fields
from emcli.catalog import MODELS, find
from emcli.data.schema import Column, Schema
from emcli.errors import InputError
from emcli.frozen import frozen
from emcli.options import Options, convert
from emcli.params import Params
from emcli.protocol import Model, Recipe
from emcli.result.checks import COLUMN, Damage, check_corpus, check_schema, check_shape, check_spec

FORMAT = 1
Document = dict[str, Any]


def recipe_of(model: str) -> Recipe:
    return find("models", MODELS[model].recipe)


def schema_to_json(schema: Schema) -> dict[str, Any]:
    plain = asdict(Column())
    return {
        name: {key: list(v) if isinstance(v, tuple) else v for key, v in vars(column).items() if v != plain[key]}
        for name, column in schema.items()
    }


def shown_count(n: float) -> float:
    """A sum of weights, as a whole number where only rounding keeps it from being one."""
    return round(n) if abs(n - round(n)) < 1e-6 else n


@contextmanager
def damage_in(source: str) -> Iterator[None]:
    """Around code that reads a result's content: what it trips over was put there by an edit."""
    try:
        yield
    except InputError:
        raise
    except (Damage, LookupError, TypeError, ValueError, AttributeError, AssertionError, ArithmeticError) as error:
        reason = error if isinstance(error, Damage) else f"its parts do not agree ({error!r:.100})"
        raise InputError(f"{source} is damaged or was edited: {reason}. Fit again to replace it.") from error


def require_format(document: Any, source: str) -> None:
    format = document.get("format") if isinstance(document, dict) else None
    if type(format) is not int or format < 1:
        raise InputError(f"{source} is not a result of emcli fit: it has no format number. Check the path.")
    if format > FORMAT:
        raise InputError(f"{source} has the newer format {format}, and this emcli reads {FORMAT}. Upgrade emcli.")


@frozen
class Saved:
    """A result, and the model that it describes."""

    document: Document
    options: Options
    schema: Schema
    model: Model
    params: Params
    source: str  # for messages

    @property
    def recipe(self) -> Recipe:
        return recipe_of(self.options.model)

    @classmethod
    def of(cls, document: Any, source: str) -> "Saved":
        require_format(document, source)
        if "error" in document:
            raise InputError(f"{source} holds a failure and no fit: {document['error']}")
        with damage_in(source), np.errstate(all="ignore"):
            check_shape(document)
            options = _options(document, source)
            schema = {name: _column(document, name) for name in document["data"]["columns"]}
            check_schema(schema, options)
            if recipe_of(options.model).unit == "document":
                check_corpus(schema)
            model = _build(schema, options)
            given = fields.read(model.layout, document["parameters"], model.labels, source)
            if not given.complete:
                raise Damage("some of its parameters are missing")
            return cls(document, options, schema, model, given.over_zeros(), source)


def _options(document: Document, source: str) -> Options:
    options = Options(document["model"], **convert(document["model"], document["spec"], source))
    check_spec(document["spec"], options, document["parameters"])
    return options


def _column(document: Document, name: str) -> Column:
    figures = document["data"]["columns"][name]
    if isinstance(key := figures.get("categories"), str):  # A vocabulary is stored once, among the parameters.
        figures = figures | {"categories": document["parameters"].get(key)}
    check_shape(figures, COLUMN, f"data.columns.{name}")
    frozen: dict[str, Any] = {key: tuple(each) if isinstance(each, list) else each for key, each in figures.items()}
    return Column(**frozen)


def _build(schema: Schema, options: Options) -> Model:
    try:
        return recipe_of(options.model).build(schema, options)
    except InputError as error:  # Its remedy speaks of fitting, and the same options were good enough for that.
        raise Damage(str(error).partition(". ")[0].rstrip(".")) from None
