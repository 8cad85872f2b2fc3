"""The result file: strict JSON with all that is needed to rebuild the model."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from emcli import fields
from emcli.catalog import MODELS, find
from emcli.data.schema import Column, Schema
from emcli.errors import InputError
from emcli.options import Options, convert
from emcli.params import Params
from emcli.protocol import Model, Recipe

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


def dumps(document: Any, *, one_line: bool = False) -> bytes:
    text = _compact(document) if one_line else _indented(document, "")
    return (text + "\n").encode(errors="replace")


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _indented(value: Any, margin: str) -> str:
    """A list of plain values keeps to one line, so that a matrix looks like one."""
    inner = margin + "  "
    if isinstance(value, dict) and value:
        lines, brackets = [f"{_compact(key)}: {_indented(each, inner)}" for key, each in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], list | dict):
        lines, brackets = [_indented(each, inner) for each in value], "[]"
    else:
        return _compact(value)
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}{brackets[1]}"


@dataclass(frozen=True)
class Saved:
    """A result, and the model that it describes."""

    document: Document
    options: Options
    schema: Schema
    model: Model
    params: Params

    @classmethod
    def of(cls, document: Any, source: str) -> "Saved":
        if not isinstance(document, dict) or not isinstance(document.get("format"), int):
            raise InputError(f"{source} is not a result of emcli fit: it has no format number. Check the path.")
        if document["format"] > FORMAT:
            raise InputError(f"{source} has format {document['format']}, and this emcli reads {FORMAT}. Upgrade emcli.")
        try:
            return cls._rebuilt(document, source)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, AssertionError, ArithmeticError) as error:
            raise InputError(f"{source} is damaged or was edited ({error!r}). Fit again to replace it.") from None

    @classmethod
    def _rebuilt(cls, document: Document, source: str) -> "Saved":
        name = document["model"]
        options = Options(name, **convert(name, document["spec"], source))
        schema = {
            column: Column(**{key: _frozen(value) for key, value in figures.items()})
            for column, figures in document["data"]["columns"].items()
        }
        model = recipe_of(name).build(schema, options)
        given = fields.read(model.layout, document["parameters"], model.labels, source)
        if not given.complete:
            raise InputError(f"{source} lacks some of its parameters. Fit again to replace it.")
        return cls(document, options, schema, model, given.over_zeros())


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def read_documents(content: bytes, source: str) -> list[Any]:
    """One result, or the JSON Lines of several."""
    decoder, documents = json.JSONDecoder(), list[Any]()
    try:
        text, at = content.decode("utf-8-sig").strip(), 0
        while at < len(text) or not documents:
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
            while text[at : at + 1].isspace():
                at += 1
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is not a whole result of emcli fit ({error}). Check the path, or fit again."
        ) from None
    return documents
