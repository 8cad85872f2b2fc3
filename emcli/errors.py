"""The errors that a user is meant to read."""

from collections.abc import Iterable


class EmcliError(Exception):
    """A fault of the machine, such as a full disk or a lost cluster."""

    exit_code = 1


class InputError(EmcliError, ValueError):
    """Bad usage or input. The message names the place and the remedy."""

    exit_code = 2


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listing(by_folded.values(), 20)}."


def counted(number: float, noun: str) -> str:
    """'1 row', '1,200 rows', '2 classes'."""
    if number != 1:
        noun = noun + "es" if noun.endswith("s") else noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,.0f} {noun}"
