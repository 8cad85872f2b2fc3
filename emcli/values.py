"""Converters from what a flag, a spec or a Python caller gives to an option's type.

Flags and specs give text, and Python gives anything. Each converter raises ValueError with the end of a sentence.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from emcli.errors import suggestion

T = TypeVar("T")
Converter = Callable[[Any], T]

MOST_COMPONENTS = 10_000


def text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise ValueError("must be a single value, not a list or a mapping.")
    return str(value)


def number(low: float = 0, high: float = math.inf, *, above: bool = False) -> Converter[float]:
    """A finite number from `low` (or `above` it) to `high`."""

    def convert(value: Any) -> float:
        try:
            result = float(text(value))
        except ValueError:
            raise ValueError(f"must be a number, not {value!r}.") from None
        if not (math.isfinite(result) and low <= result <= high) or (above and result == low):
            upper = f" and at most {high:,.15g}" if high < math.inf else ""
            raise ValueError(f"must be {'above' if above else 'at least'} {low:g}{upper}, not {value}.")
        return result

    return convert


def whole(low: int = 0, high: float = math.inf) -> Converter[int]:
    def convert(value: Any) -> int:
        result = number(low, high)(value)
        if not result.is_integer():
            raise ValueError(f"must be a whole number, not {value}.")
        return int(value) if text(value).isdecimal() else int(result)

    return convert


def switch(value: Any) -> bool:
    word = text(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"must be true or false, not {value!r}.")
    return word in ("true", "yes", "on", "1")


def choice(*known: str) -> Converter[str]:
    by_folded = {name.casefold(): name for name in known}

    def convert(value: Any) -> str:
        if (word := text(value).strip().casefold().replace("_", "-")) not in by_folded:
            raise ValueError(f"cannot be '{value}'. {suggestion(word, known)}")
        return by_folded[word]

    return convert


def many(item: Converter[T], *, distinct: bool = True) -> Converter[tuple[T, ...]]:
    """A list, or text with commas between the items."""

    def convert(value: Any) -> tuple[T, ...]:
        if isinstance(value, Mapping):
            raise ValueError("must be a list, not a mapping.")
        if value is None:
            return ()
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
        items = tuple(map(item, value if isinstance(value, Iterable) else [value]))
        if distinct and len(set(items)) < len(items):
            raise ValueError(f"has '{next(each for each in items if items.count(each) > 1)}' twice. Give it once.")
        return items

    return convert


def mapping(item: Converter[T]) -> Converter[dict[str, T]]:
    def convert(value: Any) -> dict[str, T]:
        if not isinstance(value, Mapping):
            raise ValueError("must be a mapping, such as {name: value}.")
        result = {}
        for key, each in value.items():
            try:
                result[text(key)] = item(each)
            except ValueError as error:
                raise ValueError(f"for '{key}' {error}") from None
        return result

    return convert


def mapping_or(item: Converter[Any], otherwise: Converter[Any]) -> Converter[Any]:
    return lambda value: mapping(item)(value) if isinstance(value, Mapping) else otherwise(value)


def whole_or(low: int, otherwise: Converter[Any]) -> Converter[Any]:
    return lambda value: whole(low)(value) if re.fullmatch(r"-?\d+(\.\d*)?", str(value)) else otherwise(value)


def tree(value: Any) -> Any:
    """Nested values whose shape only a model can check, as plain lists and dictionaries."""
    if isinstance(value, Mapping):
        return {text(key): tree(each) for key, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [tree(each) for each in value]
    return value.item() if hasattr(value, "item") else value


def counts(value: Any) -> tuple[int, ...]:
    """'3', '1..8' or '2,4,8', in rising order."""
    count = whole(1, MOST_COMPONENTS)
    if isinstance(value, str) and (ends := re.fullmatch(r"\s*(\d+)\s*(?:\.\.|-|:)\s*(\d+)\s*", value)):
        value = range(count(ends[1]), count(ends[2]) + 1)
    if not (result := tuple(sorted(many(count)(value)))):
        raise ValueError("is an empty range. Write the smaller number first, as in 1..8.")
    return result


def size(value: Any) -> int:
    """Bytes, from '500M', '4GB' or '1.5 GiB'."""
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", text(value).strip().lower())
    if not parts:
        raise ValueError(f"must be a size such as 500M or 4G, not {value!r}.")
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmgt".index(parts[2] or " "))
