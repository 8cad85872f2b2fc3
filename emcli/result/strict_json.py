"""Results as text: JSON without NaN, laid out so that a person can read it too."""

import gzip
import json
import zlib
from typing import Any

from emcli.errors import InputError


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


def loads(content: bytes, source: str) -> list[Any]:
    """One result, or the JSON Lines of several; plain or gzipped."""
    decoder, documents = json.JSONDecoder(parse_constant=_refuse_constant), list[Any]()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        text, at = content.decode(json.detect_encoding(content)).strip(), 0
        while at < len(text) or not documents:
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
            while text[at : at + 1].isspace():
                at += 1
    except (ValueError, RecursionError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{source} is not a whole result of emcli fit ({error}). Check the path, or fit again."
        ) from None
    return documents


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a number in JSON")
