"""The Python interface, which the command line uses too."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from emcli.applying import Application
from emcli.data.batch import Source
from emcli.data.output import data_frame, whole_file
from emcli.fitting import fit_sources
from emcli.initial import read_results
from emcli.monitor import Monitor
from emcli.options import Options, convert
from emcli.result import Document, Saved, dumps

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


def fit(model: str, data: Source, *, spec: FilePath | Mapping[str, Any] | None = None, **options: Any) -> "Fit":
    """Fit a model to a path, a list of paths, a DataFrame or an array. The keywords are a spec's keys, and beat it."""
    return Fit(Saved.of(fit_sources(sources_of(data), resolve(model, spec, options), Monitor()), "the fit"))


def load(path: FilePath) -> "Fit":
    """A fit that `emcli fit` or `Fit.save` wrote."""
    return Fit(Saved.of(read_results(os.fspath(path))[0], os.fspath(path)))


def resolve(model: str, spec: FilePath | Mapping[str, Any] | None, given: Mapping[str, Any]) -> Options:
    if spec is None or isinstance(spec, Mapping):
        from_spec = convert(model, spec or {}, "spec")
    else:
        from emcli.spec import read_spec

        from_spec = convert(model, read_spec(spec), os.fspath(spec))
    return Options(model, **from_spec | convert(model, given))


def sources_of(data: Source) -> Sequence[Source]:
    """A list is several files only if they all exist; otherwise it is data."""
    paths = isinstance(data, list | tuple) and data and all(isinstance(each, str | os.PathLike) for each in data)
    return data if paths and os.path.exists(data[0]) else [data]  # noqa: PTH110


class Fit:
    """A fitted model. Its methods take data as `fit` does, and keywords that say how to read a file."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved

    def to_dict(self) -> Document:
        """The result, as its JSON file has it."""
        return self._saved.document

    def save(self, path: FilePath) -> None:
        with whole_file(path) as file:
            file.write(dumps(self._saved.document))

    def applied(self, reading: Mapping[str, Any], monitor: Monitor | None = None) -> Application:
        options = self._saved.options
        return Application(self._saved, replace(options, **convert(options.model, reading)), monitor or Monitor())

    def predict(self, data: Source, *, keep: Sequence[str] = (), **reading: Any) -> "pd.DataFrame":
        return data_frame(self.applied(reading).predict(sources_of(data), keep))

    def score(self, data: Source, **reading: Any) -> dict[str, Any]:
        return self.applied(reading).score(sources_of(data))

    def sample(self, n: int, *, seed: int = 0) -> "pd.DataFrame":
        return data_frame(self.applied({}).sample(n, seed))
