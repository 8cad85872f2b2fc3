"""Classes that are a few named values."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """A dataclass that is equal only to itself, and that mypy alone keeps frozen.

    Python compiles each method of a dataclass at every start. For frozen ones, that took a tenth of a small fit.
    """
    return dataclass(cls, eq=False, repr=False)
