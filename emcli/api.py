"""The Python interface. The command line is a thin layer over the same functions."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Literal, overload

from emcli.applying.application import Application
from emcli.applying.arguments import Names
from emcli.applying.forms import sample_tables
from emcli.applying.frames import filled_frame, predictions_frame, typed_frame
from emcli.applying.impute import imputed
from emcli.applying.predict import Prediction
from emcli.applying.sample import Sampler
from emcli.applying.score import scores
from emcli.applying.segments import segment_tables
from emcli.data.batch import Source
from emcli.data.cells import category
from emcli.data.output import data_frame
from emcli.data.readers.files import format_by_name, is_path
from emcli.data.readers.frames import is_pandas
from emcli.data.schema import having
from emcli.data.whole_file import whole_file
from emcli.fitting.request import Spec, resolve
from emcli.monitor import Monitor
from emcli.result.file import Results, load_results
from emcli.result.saved import Document
from emcli.result.strict_json import dumps

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


class EmcliWarning(UserWarning):
    """What the command line would print as a warning."""


@overload
def fit(model: str, data: Source, *, by: str, spec: Spec = None, **options: Any) -> "Fits": ...
@overload
def fit(model: str, data: Source, *, each: Literal[True], spec: Spec = None, **options: Any) -> "Fits": ...
@overload
def fit(model: str, data: Source, *, spec: Spec = None, **options: Any) -> "Fit": ...
def fit(model: str, data: Source, *, spec: Spec = None, **options: Any) -> "Fit | Fits":
    """Fit a model to a path, a list of paths, a DataFrame or an array. The keywords are a spec's keys, and beat it."""
    if isinstance(options.get("init"), Fit):
        options["init"] = options["init"].parameters
    resolved = resolve(model, spec, options)
    sources = sources_of(data, each=resolved.each)
    with warning() as monitor:
        if resolved.by or resolved.each:
            from emcli.fitting.many import fit_many

            documents = [line.document for line in fit_many(sources, resolved, monitor)]
        else:
            from emcli.fitting.single import fit_sources

            documents = [json.loads(dumps(fit_sources(sources, resolved, monitor), one_line=True))]
    return _wrapped(Results.of(documents, "the result"))


def load(path: FilePath) -> "Fit | Fits":
    """What `emcli fit` or `save` wrote."""
    return _wrapped(load_results(os.fspath(path)))


def _wrapped(results: Results) -> "Fit | Fits":
    return Fits(results) if results.key else Fit(results)


def sources_of(data: Source, *, each: bool = False) -> Sequence[Source]:
    """A list is data, such as documents or sequences, unless it is of paths or there is a fit for `each` item."""
    if not (isinstance(data, list | tuple) and data):
        return [data]
    return data if each or (all(map(is_path, data)) and _names_a_file(data[0])) else [data]


def _names_a_file(path: FilePath) -> bool:
    return not isinstance(path, str) or os.path.isfile(path) or bool(" " not in path and format_by_name(path))  # noqa: PTH113


@contextmanager
def warning() -> Iterator[Monitor]:
    """A monitor whose warnings then reach the line that called the interface."""
    yield (monitor := Monitor())
    for text in monitor.warnings:
        warnings.warn(text, EmcliWarning, stacklevel=4)


class _Applicable:
    """Its methods take data as `fit` does, and keywords that say how to read a file."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def _sources(self, data: Source) -> Sequence[Source]:
        return sources_of(data, each=self._results.key == "file")

    def predict(
        self, data: Source, *, keep: Names = (), ignore: Names = (), segments: bool = False, **reading: Any
    ) -> "pd.DataFrame":
        """A line for each row, step or document, under a DataFrame's own index; or the `segments` of sequences."""
        with warning() as monitor:
            application = Application.of(self._results, reading, monitor, ignore)
            if segments:
                return data_frame(segment_tables(application, self._sources(data), keep))
            prediction = Prediction(application, keep)
            return predictions_frame(list(prediction.lines(self._sources(data))), data, prediction.copied)

    def impute(self, data: Source, **reading: Any) -> "pd.DataFrame":
        """A copy of the table with its missing cells filled in."""
        with warning() as monitor:
            application = Application.of(self._results, reading, monitor)
            if is_pandas(data):
                return filled_frame(data, imputed(application, [data], whole=False))
            return typed_frame(lines.table for lines in imputed(application, self._sources(data)))

    def save(self, path: FilePath) -> None:
        """Write the result file, whole or not at all."""
        with whole_file(path) as file:
            file.writelines(dumps(each, one_line=bool(self._results.key)) for each in self._results.documents)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and other processes get the result, from which they build the model again."""
        return _rebuilt, (self._results.documents, self._results.source)


def _rebuilt(documents: Sequence[Document], source: str) -> "Fit | Fits":
    return _wrapped(Results.of(documents, source))


class Fit(_Applicable):
    """A fitted model. Its attributes are copies of parts of the result."""

    def score(self, data: Source, *, ignore: Names = (), **reading: Any) -> dict[str, Any]:
        """log_likelihood and n; topic models give perplexity, and k-means inertia."""
        with warning() as monitor:
            application = Application.of(self._results, reading, monitor, ignore)
            return scores(application, self._sources(data))[None]

    def sample(
        self, n: int | None = None, data: Source = None, *, seed: int = 0, length: int | None = None, **reading: Any
    ) -> "pd.DataFrame":
        """Simulated data. `data` gives the predictors, where the model has any."""
        with warning() as monitor:
            application = Application.of(self._results, reading, monitor)
            sampler = Sampler.of(application, [] if data is None else self._sources(data), n, length, seed)
            return typed_frame(sample_tables(sampler))

    def to_dict(self) -> Document:
        """The result, as its JSON file has it."""
        return deepcopy(self._results.first.document)

    def _part(self, key: str) -> Any:
        return deepcopy(self._results.first.document.get(key))

    @property
    def model(self) -> str:
        return self._results.first.options.model

    @property
    def k(self) -> int | None:
        """None for a model that has no -k."""
        return next(iter(self._results.first.options.k or ()), None)

    @property
    def n(self) -> float:
        """The observations that it was fitted to."""
        return self._results.first.document["data"]["n"]

    @property
    def columns(self) -> list[str]:
        """Those that it models, in the order of the parameters."""
        return having(self._results.first.schema, "modelled")

    @property
    def spec(self) -> dict[str, Any]:
        """The options that repeat the fit."""
        return self._part("spec")

    @property
    def parameters(self) -> dict[str, Any]:
        return self._part("parameters")

    @property
    def standard_errors(self) -> dict[str, Any] | None:
        return self._part("standard_errors")

    @property
    def statistics(self) -> dict[str, Any]:
        """All that the result has under "fit"."""
        return self._part("fit")

    @property
    def status(self) -> str:
        """converged, max_iter or degenerate."""
        return self.statistics["status"]

    @property
    def log_likelihood(self) -> float | None:
        return self.statistics.get("log_likelihood")

    @property
    def bic(self) -> float | None:
        return self.statistics.get("bic")

    @property
    def selection(self) -> "pd.DataFrame | None":
        """The candidates, where several were compared."""
        import pandas as pd

        return pd.json_normalize(candidates) if (candidates := self._part("selection")) else None

    @property
    def warnings(self) -> list[str]:
        return self._part("warnings")

    def __repr__(self) -> str:
        statistics, measure = self.statistics, self._results.first.model.plan.measure
        figures = [f"{key}={statistics[key]:.3f}" for key in (measure, "bic") if key in statistics]
        facts = [*([f"k={self.k}"] if self.k else []), f"n={self.n}", *figures, self.status]
        return f"<emcli.Fit {self.model}: {', '.join(facts)}>"


class Fits(_Applicable, Mapping[str, Fit]):
    """The fits of `by` or `each`, under the names of their groups or files. Its methods give each row its own fit."""

    def __getitem__(self, name: object) -> Fit:
        key = str(name) if str(name) in self._results.fits else category(str(name))
        if key not in self._results.fits:
            raise KeyError(f"the fit of '{key}' failed: {self.failures[key]}" if key in self.failures else name)
        return Fit(self._results.pick(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self._results.fits)

    def __len__(self) -> int:
        return len(self._results.fits)

    @property
    def failures(self) -> dict[str, str]:
        """Why, for each group or file that has no fit."""
        return dict(self._results.failures)

    def score(self, data: Source, *, ignore: Names = (), **reading: Any) -> dict[str, dict[str, Any]]:
        """As a Fit's, for each group or file that the data has."""
        with warning() as monitor:
            return scores(Application.of(self._results, reading, monitor, ignore), self._sources(data))

    def __repr__(self) -> str:
        return f"<emcli.Fits: {len(self)} fitted, {len(self.failures)} failed, one for each {self._results.key}>"
