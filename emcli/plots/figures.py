"""Which figures a fit has, which of them suits it best, and writing one to a file."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from emcli.api import FilePath, Fit, sources_of, warning
from emcli.applying.application import Application
from emcli.applying.arguments import Names, names_of
from emcli.data.batch import Source
from emcli.data.whole_file import whole_file
from emcli.errors import InputError, listing, suggestion
from emcli.plots import distributions, network, profiles, progress, regression, sequences
from emcli.plots.style import styled, supply_fonts
from emcli.plots.view import View
from emcli.result.saved import damage_in

_METADATA: dict[str, Any] = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Kind(NamedTuple):
    draw: Callable[[View], Figure]
    applies: Callable[[View], object]
    needs: str
    suits: Callable[[View], object] = lambda _: True  # whether it may be chosen without being asked for


def _has(*keys: str) -> Callable[[View], bool]:
    return lambda view: any(key in view.parameters for key in keys)


def _all_are(names: Callable[[View], list[str]]) -> Callable[[View], bool]:
    return lambda view: len(names(view)) == len(view.columns)


# By default, the first that applies and suits.
KINDS = {
    "words": Kind(profiles.words, _has("topics"), "a topic model"),
    "network": Kind(network.network, _has("nodes"), "a Bayesian network"),
    "loadings": Kind(profiles.loadings, _has("loadings"), "a dfactor fit"),
    "sequence": Kind(sequences.sequence, lambda view: _has("transitions")(view) and view.data, "an HMM and DATA"),
    "regression": Kind(regression.regression, lambda view: view.saved.options.response, "a fit with a response"),
    "scatter": Kind(
        distributions.scatter,
        distributions.with_ellipses,
        "two Gaussian, Student or k-means columns",
        _all_are(distributions.with_ellipses),
    ),
    "density": Kind(
        distributions.density, distributions.with_density, "a numeric column", lambda view: len(view.columns) == 1
    ),
    "profiles": Kind(profiles.profiles, _has("columns", "means", "centers"), "classes, clusters or states"),
    "transitions": Kind(sequences.transitions, _has("transitions"), "an HMM"),
    "trace": Kind(progress.trace, lambda _: True, "any fit"),
    "criteria": Kind(progress.criteria, lambda view: view.saved.document.get("selection"), "a fit of -k A..B"),
}


def plot(
    fit: Fit,
    data: Source = None,
    path: FilePath | None = None,
    *,
    kind: str | None = None,
    columns: Names = None,
    **reading: Any,
) -> Figure:
    """A matplotlib figure of a fit, over `data` if that is given. With a `path`, it is also written there."""
    if not isinstance(fit, Fit):
        raise InputError("plot takes one Fit. Of several, choose one by its name, as in fits['north'].")
    with warning() as monitor:
        application = Application.of(fit._results, reading, monitor)
        figure = draw(application, [] if data is None else sources_of(data), kind, columns)
        if path is not None:
            content = rendered(figure, image_format(path), application)
            with whole_file(path) as file:
                file.write(content)
        return figure


def image_format(path: FilePath) -> str:
    if (format := PurePath(path).suffix.lower()[1:]) not in _METADATA:
        raise InputError(f"The name {path} does not say which format to write. End it with .png, .svg or .pdf.")
    return format


def draw(application: Application, data: Sequence[Source], kind: str | None, columns: Names) -> Figure:
    view = View(application, data, names_of(columns, "--columns"))
    with _drawing(application):
        figure = _chosen(view, kind).draw(view)
        if lacking := supply_fonts(figure):
            application.monitor.warn(
                f"No installed font has {listing(lacking, 6)}, so boxes show. Install one, such as Noto Sans CJK."
            )
    return figure


def _chosen(view: View, name: str | None) -> Kind:
    if name is None:
        return next(kind for kind in KINDS.values() if kind.applies(view) and kind.suits(view))
    if name not in KINDS:
        raise InputError(f"There is no figure '{name}'. {suggestion(str(name), KINDS)}")
    if not KINDS[name].applies(view):
        others = [each for each, kind in KINDS.items() if kind.applies(view)]
        raise InputError(f"The figure '{name}' needs {KINDS[name].needs}. Here, choose --kind from {listing(others)}.")
    return KINDS[name]


def rendered(figure: Figure, format: str, application: Application) -> bytes:
    with _drawing(application):
        figure.savefig(content := BytesIO(), format=format, metadata=_METADATA[format])
    return content.getvalue()


@contextmanager
def _drawing(application: Application) -> Iterator[None]:
    with styled(), damage_in(application.results.source), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Missing glyphs are reported once, and with a remedy.
        yield
