"""Columns and cells that look like something other than data."""

import re
from itertools import islice

from emcli.data.cells import TOTAL, is_number
from emcli.data.survey import Survey

MANY_VALUES = 20  # More numbers than this are a measurement, unless the user says that they are categories.
_MANY_ROWS = 20  # With fewer, it means nothing that a value occurs once, or that a column counts up.

_NAMELESS_FIRST = re.compile(r"unnamed_1|Unnamed: 0|\.\.\.1")  # as emcli, pandas and readr call it
_INDEX_NAME = re.compile(
    r"(?i:unnamed.*|index|idx|level_0|__index_level_\d+__|row[ _.]?(names?|num(ber)?)?|#|(.*[ _.-])?id|id[ _.-].*)"
    r"|\.\.\.1|.*[a-z](Id|ID)"
)
_COUNTER_NAME = re.compile(
    r"t|obs|time|step|year|day|pos|position|case|subject|respondent|participant|customer|patient|person|record|seq"
    r"|(.*[ _.-])?(no|nr|num|number)\.?",
    re.IGNORECASE,
)
_TIME_NAME = re.compile(r"t|time|step|year|month|week|day|wave|period|trial|visit|frame|pos|position", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-/.]\d\d?([-/.]\d\d?.*)?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{2,4}.*|\d\d?:\d\d.*", re.I)
_GAP = re.compile(r"\?+|-+|\.|<na>|\\N|null|nan|n[./]?a\.?|#[A-Z/0]+[!?]", re.IGNORECASE)
_OPEN_END = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|or more)")


def is_index(name: str, surveys: dict[str, Survey]) -> bool:
    seen = surveys[name]
    if len(surveys) > 1 and _NAMELESS_FIRST.fullmatch(name) and seen.whole and not seen.word:
        return True  # Row numbers recur where pandas has joined or resampled tables.
    if not seen.unique or seen.observed < 2:
        return False
    numbers = seen.numbers if seen.whole and seen.observed > _MANY_ROWS and len(surveys) > 1 else None
    counts_up = numbers is not None and len(numbers) > 0 and numbers[-1] - numbers[0] + 1 == seen.observed
    return bool(_INDEX_NAME.fullmatch(name) or (counts_up and _COUNTER_NAME.fullmatch(name)))


def counts_rows(name: str, seen: Survey) -> bool:
    """It is named like a number or a time, and goes up by one from row to row; a time may begin again in each group."""
    timed = _TIME_NAME.fullmatch(name)
    share = 0.9 if seen.unique and (timed or _COUNTER_NAME.fullmatch(name)) else 0.6 if timed else 1
    return seen.observed > _MANY_ROWS and seen.rises > share * seen.observed


def like_dates(seen: Survey) -> bool:
    if not (seen.word and seen.is_text and seen.distinct > MANY_VALUES):
        return False
    return all(map(_DATE.fullmatch, islice(seen.texts or seen.word[:1], 1000)))


def like_names(seen: Survey) -> bool:
    return seen.is_text and seen.distinct > max(MANY_VALUES, seen.observed / 2)


def unlisted_marker(labels: tuple[str, ...], *, are_symbols: bool) -> str | None:
    """A label that other programs write for a missing cell, among a few ordinary ones."""
    gaps = [label for label in labels if _GAP.fullmatch(label) and not (are_symbols and label in ".-")]
    others = [label for label in labels if label not in gaps]
    ordinary = others and all(any(map(str.isalnum, label)) for label in others)
    return gaps[0] if gaps and ordinary and len(labels) <= MANY_VALUES else None


def stray_word(seen: Survey) -> str | None:
    """A label that occurs once, and is the only word among numbers, a caption of totals, or a label with a comment."""
    counts = seen.texts
    if not counts or seen.observed < _MANY_ROWS:
        return None
    words = [text for text in counts if not is_number(text)]
    rare = [word for word in words if counts[word] == 1]
    if len(words) == 1:
        return next((word for word in rare if not _OPEN_END.fullmatch(word)), None)
    uncommented = {word: word.removeprefix("#").partition(" #")[0].strip() for word in rare}
    odd = (word for word in rare if TOTAL.fullmatch(word) or counts[uncommented[word]] > 1)
    return next(odd, None) if len(counts) <= MANY_VALUES else None
