"""The fits in one result file: a single one, or one for each group or file."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from emcli.errors import InputError, counted, listing, suggestion
from emcli.frozen import frozen
from emcli.result.checks import Damage, check_shape
from emcli.result.saved import Document, Saved, damage_in, require_format
from emcli.result.strict_json import loads

_KEYS = ("group", "file")
_SHARED = ("model", "by", "group", "response", "text")  # options by which data is read once for all the fits


@frozen
class Results:
    source: str
    documents: Sequence[Document]
    key: str | None  # what the fits are named by: "group" (--by) or "file" (--each)
    fits: dict[Any, Saved]  # a single fit is named None
    failures: dict[str, str]

    @classmethod
    def of(cls, documents: Sequence[Any], source: str) -> "Results":
        require_format(documents[0], source)
        key = next((key for key in _KEYS if key in documents[0]), None)
        if key is None and len(documents) == 1:
            return cls(source, documents, None, {None: Saved.of(documents[0], source)}, {})
        results = cls(source, documents, key, {}, {})
        for number, document in enumerate(documents, 1):
            place = f"{source}, line {number}"
            require_format(document, place)
            with damage_in(place):
                results._add(document, place)
        return results

    def _add(self, document: Document, place: str) -> None:
        if self.key is None:
            raise Damage("it holds several results, but they name no group or file")
        check_shape(document, {self.key: str, "error?": str})
        if (name := document[self.key]) in self.fits or name in self.failures:
            raise Damage(f"the {self.key} '{name}' occurs twice")
        if "error" in document:
            self.failures[name] = document["error"]
            return
        saved = self.fits[name] = Saved.of(document, place)
        if bool(saved.options.by) != (self.key == "group"):
            raise Damage(f"spec.by does not go with '{self.key}'")
        if any(getattr(saved.options, key) != getattr(self.first.options, key) for key in _SHARED):
            raise Damage("it is a fit of another kind than the first")

    @property
    def first(self) -> Saved:
        """It speaks for all in how data is read."""
        if not self.fits:
            raise InputError(f"Every fit in {self.source} failed. The first: {next(iter(self.failures.values()))}")
        return next(iter(self.fits.values()))

    def single(self) -> "Results":
        """For work that takes one fit."""
        if len(self.documents) > 1:
            raise InputError(
                f"{self.source} holds {counted(len(self.documents), 'fit')}, one for each {self.key} "
                f"({listing([*self.fits, *self.failures], 6)}). Choose one with --pick."
            )
        return self._only(self.first)

    def _only(self, saved: Saved) -> "Results":
        document = {key: value for key, value in saved.document.items() if key != self.key}
        return Results(self.source, [document], None, {None: replace(saved, document=document)}, {})

    def pick(self, name: str) -> "Results":
        """One of the fits, which then applies to all rows."""
        if self.key is None:
            raise InputError(f"{self.source} holds a single fit, so there is nothing to pick. Remove --pick.")
        if name in self.failures:
            raise InputError(f"The fit of '{name}' failed: {self.failures[name]}")
        if name not in self.fits:
            raise InputError(f"{self.source} has no {self.key} '{name}'. {suggestion(name, self.fits)}")
        return self._only(self.fits[name])

    def name_of_file(self, path: str) -> str:
        """The fit of --each that a file belongs to: by its path as typed, else in full, else by its last part."""
        if path in self.fits:
            return path
        names = [*self.fits, *self.failures]
        for spelling in (os.path.abspath, os.path.basename):
            if len(alike := [name for name in names if spelling(name) == spelling(path)]) == 1:
                return str(alike[0])
        raise InputError(
            f"{self.source} has a fit for each of {listing(names, 6)}, but none for {path}. Choose one with --pick."
        )


def read_results(path: str) -> list[Any]:
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a result of emcli fit.") from None
    return loads(content, "standard input" if path == "-" else path)


def load_results(path: str, pick: str | None = None) -> Results:
    results = Results.of(read_results(path), "standard input" if path == "-" else path)
    return results if pick is None else results.pick(pick)
