"""Reading a YAML spec as plain lists, dictionaries and texts. Each option converts its own text.

YAML's own typing would read 1e-8 as text, a column named `no` as false, and 1:30 as 90.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from emcli.errors import InputError

MOST_BYTES = 10_000_000
MOST_DEPTH = 32

_NULLS = ("", "~", "null", "Null", "NULL")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_spec(path: str | os.PathLike[str]) -> dict[str, Any]:
    text = _read_text(path)
    try:
        spec = _Builder(yaml.parse(_as_yaml(text), _LOADER), str(path)).document()
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, str(path)) from None
    if spec is not None and not isinstance(spec, dict):
        raise InputError(f"{path} is not a spec. Write one 'key: value' a line, with a space after the colon.")
    return spec or {}


def _read_text(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is over the {MOST_BYTES:,} bytes that a spec may have. Is it the right file?")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the spec as UTF-8.") from None


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs as indentation and for characters that are escaped as two surrogates."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    pair = r"(?<!\\)\\ud[89ab]\w\w\\ud[c-f]\w\w"
    return re.sub(pair, lambda match: json.loads(f'"{match[0]}"'), text.replace("\t", " "), flags=re.IGNORECASE)


def _syntax_error(error: yaml.YAMLError, text: str, source: str) -> InputError:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return InputError(f"{source} holds a control character, so it is not a spec. Save it as plain UTF-8 text.")
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return InputError(f"{source}, line {mark.line + 1} is indented with a tab, which YAML forbids. Use spaces.")
    if "\xa0" in text or line.startswith("```"):
        return InputError(f"{source}, line {mark.line + 1} is not YAML. Remove what was pasted along with the spec: "
                          "lines with ``` and no-break spaces.")  # fmt: skip
    context = getattr(error, "context_mark", None)
    since = f", in what begins on line {context.line + 1}" if context and context.line != mark.line else ""
    return InputError(
        f"{source}, line {mark.line + 1}: {getattr(error, 'problem', 'not YAML')}{since}. "
        "Check that lines up to there read 'key: value', with a space after the colon; check the indentation and the "
        "brackets; and quote text that holds a colon or opens with a sign."
    )


class _Builder:
    """Works from the parser's events, so that a spec is refused before it can grow large or deep."""

    def __init__(self, events: Iterator[yaml.Event], source: str) -> None:
        self._events, self._source = events, source

    def document(self) -> Any:
        content = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 1)) is not None:
                if content is not None:
                    raise self._error(event, "a second document begins. Remove the '---' above it.")
                content = value
        return content

    def _value(self, event: yaml.Event, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            raise self._error(event, f"the alias *{event.anchor} is not allowed. Write the value out.")
        if isinstance(event, yaml.ScalarEvent):
            return None if not event.style and event.value in _NULLS else event.value
        if depth > MOST_DEPTH:
            raise self._error(event, f"the nesting is deeper than the {MOST_DEPTH} levels allowed. Check the brackets.")
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, depth + 1) for item in self._children()]
        return self._mapping(depth)

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be plain text. Put it in quotes.")
            if key.value in mapping:
                raise self._error(key, f"the key '{key.value}' is given twice. Remove one of them.")
            mapping[key.value] = self._value(next(self._events), depth + 1)
        return mapping

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _error(self, event: yaml.Event, text: str) -> InputError:
        line = event.start_mark.line + 1 if event.start_mark else 1
        return InputError(f"{self._source}, line {line}: {text}")
