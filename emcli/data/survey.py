"""A first look at each column of all the batches, before any has a role."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce

import numpy as np

from emcli.data.batch import Array, Batch, Labels, number_label
from emcli.data.cells import category, is_number, is_quantity, numbers_in, to_number
from emcli.data.shards import Shards
from emcli.data.spellings import twins
from emcli.errors import InputError, listing

MOST_CATEGORIES = 100_000
_MOST_FRACTIONS = 256  # Numbers with decimals are no categories unless they are few, so counting them can stop early.


@dataclass
class Survey:
    """One column."""

    observed: int = 0
    numeric: int = 0  # cells that can be read as numbers
    nearly_numeric: int = 0  # other cells that look like a quantity
    whole: bool = True  # all the numbers are
    unique: bool = True  # no value was seen twice
    numbers: Array | None = field(default_factory=lambda: np.empty(0))  # the distinct ones; None if too many
    texts: Counter[str] | None = field(default_factory=Counter)  # of cells that were kept as text
    order: tuple[str, ...] | None = None  # of the categories, where the file gives one
    word: tuple[str, str] | None = None  # the first cell that is no number, and its place
    rises: int = 0  # whole numbers that are one more than that above them

    @cached_property
    def distinct(self) -> float:
        if self.numbers is None or self.texts is None:
            return np.inf
        return len(self._labels()) - len(self._rare_spellings()) if self.texts else len(self.numbers)

    @property
    def is_text(self) -> bool:
        """Words, and not numbers with a few blemishes."""
        if self.order is not None or self.numeric + self.nearly_numeric >= self.observed / 2:
            return self.order is not None
        # Most cells may be one unlisted marker, such as '?', among many different numbers.
        return self.texts is None or not self.numeric or self.distinct < 5 * sum(not is_number(t) for t in self.texts)

    @property
    def is_labels(self) -> bool:
        """Text, or a few recurring values such as 1st, 2nd and 3rd."""
        return self.is_text or (self.numeric < self.observed / 2 and self.distinct <= self.observed / 4)

    def categories(self) -> tuple[str, ...]:
        """In the file's own order, or else numbers by value and then words by spelling."""
        labels = self._labels() - self._rare_spellings()
        ranks = {category(text): rank for rank, text in enumerate(self.order or ())}
        return tuple(sorted(labels, key=lambda label: (ranks.get(label, len(ranks)), *_natural_order(label))))

    def spellings(self) -> list[list[str]]:
        """Of each category that has several, the commonest first."""
        counts = self.texts
        if not counts or self.order:
            return []
        return [sorted(group, key=lambda label: (-counts[label], label)) for group in twins(self._labels())]

    def _rare_spellings(self) -> set[str]:
        return {label for _, *others in self.spellings() for label in others}

    def _labels(self) -> set[str]:
        assert self.numbers is not None and self.texts is not None
        return {*map(number_label, self.numbers.tolist()), *map(category, self.texts)}

    def __add__(self, other: "Survey") -> "Survey":
        numbers = texts = None
        if self.numbers is not None and other.numbers is not None:
            numbers = distinct_numbers(np.concatenate([self.numbers, other.numbers]))
        if self.texts is not None and other.texts is not None:
            texts = self.texts + other.texts
        observed = self.observed + other.observed
        return Survey(
            observed,
            self.numeric + other.numeric,
            self.nearly_numeric + other.nearly_numeric,
            self.whole and other.whole,
            self.unique
            and other.unique
            and (numbers is None or texts is None or len(numbers) + len(texts) == observed),
            None if numbers is None or len(numbers) > MOST_CATEGORIES else numbers,
            None if texts is None or len(texts) > MOST_CATEGORIES else texts,
            self.order or other.order,
            self.word or other.word,
            self.rises + other.rises,
        )


def _natural_order(label: str) -> tuple[bool, float, str]:
    number = to_number(label)
    return number is None, number or 0.0, label


def survey(batches: Shards[Batch], unused: Collection[str] = ()) -> dict[str, Survey]:
    """Every column, in the order of the first file."""
    return reduce(_merge, batches.gather(partial(_survey_batch, frozenset(unused))))[1]


def _merge(*parts: tuple[str, dict[str, Survey]]) -> tuple[str, dict[str, Survey]]:
    (first, ours), (second, theirs) = parts
    folded = {name.casefold(): each for name, each in theirs.items()}
    if odd := {name.casefold() for name in ours} ^ folded.keys():
        raise InputError(
            f"{first} and {second} do not have the same columns: only one has {listing(sorted(odd))}. "
            "Several files are one data set, so give them the same header, or fit them one by one with --each."
        )
    return first, {name: each + theirs.get(name, folded[name.casefold()]) for name, each in ours.items()}


def _survey_batch(unused: frozenset[str], batch: Batch) -> tuple[str, dict[str, Survey]]:
    surveys = {}
    for name, cells in batch.columns.items():
        if name in unused:
            surveys[name] = Survey()
        else:
            surveys[name] = _survey_labels(cells, batch) if isinstance(cells, Labels) else _survey_numbers(cells)
    return batch.origin.source, surveys


def _survey_numbers(cells: Array) -> Survey:
    missing = np.isnan(cells)
    values = cells[~missing] if missing.any() else cells
    numbers = distinct_numbers(values[: 4 * _MOST_FRACTIONS])
    if len(numbers) > _MOST_FRACTIONS and (numbers != np.rint(numbers)).any():
        unique = len(numbers) == min(len(values), 4 * _MOST_FRACTIONS)
        return Survey(len(values), len(values), whole=False, unique=unique, numbers=None)
    numbers = distinct_numbers(values)
    whole = bool((numbers == np.rint(numbers)).all())
    found = Survey(len(values), len(values), whole=whole, unique=len(numbers) == len(values), numbers=numbers)
    found.rises = int(np.count_nonzero(values[1:] == values[:-1] + 1)) if whole and len(numbers) > 2 else 0
    return found


def _survey_labels(cells: Labels, batch: Batch) -> Survey:
    counts = count_codes(cells.codes, len(cells.texts))
    texts = Counter({text: int(count) for text, count in zip(cells.texts, counts, strict=True) if count})
    numbers = dict(zip(texts, numbers_in(list(texts)), strict=True))
    found = Survey(texts.total(), texts=texts, unique=len(texts) == texts.total())
    found.numeric = sum(texts[text] for text, number in numbers.items() if number is not None)
    found.whole = all(number is None or number.is_integer() for number in numbers.values())
    found.order = tuple(cells.texts) if cells.ordered else None
    if words := {text for text, number in numbers.items() if number is None}:
        found.nearly_numeric = sum(texts[text] for text in words if is_quantity(text))
        row = int(np.array([text in words for text in cells.texts] + [False])[cells.codes].argmax())
        found.word = cells.texts[cells.codes[row]], batch.place(row)
    return found


def distinct_numbers(values: Array) -> Array:
    """In order. Asked for the values alone, np.unique imports numpy.ma, which takes longer than a small fit."""
    return np.unique(values, return_counts=True)[0]


def count_codes(codes: Array, size: int, weights: Array | None = None) -> Array:
    """How often each code occurs, −1 aside. In parts, because bincount widens its input and a chromosome is long."""
    counts = np.zeros(size + 1)
    for at in range(0, len(codes), 1 << 20):
        part = slice(at, at + (1 << 20))
        counts += np.bincount(codes[part].astype(np.intp) + 1, None if weights is None else weights[part], size + 1)
    return counts[1:]
