"""The arguments of a command that are no options of a fit, checked in the same words."""

from collections.abc import Iterable
from typing import Any, TypeVar

from emcli import values
from emcli.errors import InputError

T = TypeVar("T")
Names = str | Iterable[str] | None  # a list, or text with commas


def checked(converter: values.Converter[T], value: Any, flag: str) -> T | None:
    try:
        return None if value is None else converter(value)
    except ValueError as error:
        raise InputError(f"{flag} {error}") from None


def names_of(given: Names, flag: str) -> tuple[str, ...]:
    return checked(values.many(values.text), given, flag) or ()
