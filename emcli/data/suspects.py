"""Categories that look like slips in the file. Labels are never merged or dropped, so they are pointed out."""

import re
import unicodedata
from collections.abc import Iterator

from emcli.data.cells import is_number
from emcli.data.schema import Schema

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)
_FEW = 200  # With more categories, as the words of a text, near twins are only to be expected.
_MANY_ROWS = 20  # With fewer, it means nothing that a value occurs once.


def suspects(schema: Schema) -> Iterator[str]:
    """A warning for each column that has any."""
    for name, column in schema.items():
        if column.categories and not column.open and len(column.categories) <= _FEW:
            counts = {label: count for label, count in zip(column.categories, column.counts, strict=False) if count}
            if twins := _twins(counts):
                yield f"In '{name}', {_quoted(twins)} count as different categories. If they are one, spell them alike."
            elif column.observed >= _MANY_ROWS and (strays := _strays(counts)):
                yield (
                    f"In '{name}', {_quoted(strays)} occurs once and counts as a category. If it is a note, a unit or "
                    "a total, remove its row or list it in --missing."
                )


def _twins(counts: dict[str, float]) -> list[str]:
    """Labels that differ only in case, spacing, a final stop or the encoding of their letters."""
    seen: dict[str, str] = {}
    for label in counts:
        plain = unicodedata.normalize("NFKC", label)
        if len(plain) > 2:  # Aa and AA are genotypes, and a and A may be symbols.
            plain = " ".join(plain.casefold().rstrip(".").split())
        if seen.setdefault(plain, label) != label:
            return [seen[plain], label]
    return []


def _strays(counts: dict[str, float]) -> list[str]:
    """The only word among numbers, or the caption of a row of totals."""
    words = [label for label in counts if not is_number(label)]
    alone = len(words) == 1 and len(counts) > 1
    return [word for word in words if counts[word] == 1 and (alone or _TOTAL.fullmatch(word))][:1]


def _quoted(labels: list[str]) -> str:
    return " and ".join(f"'{label}'" for label in labels)
