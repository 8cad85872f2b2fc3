"""A result in words and tables: briefly after a fit, and in full for `emcli show`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from emcli.cli.comparisons import bootstrap_tests, candidates, overview
from emcli.cli.estimates import Estimates
from emcli.cli.measures import FIGURES, LESSER, figure
from emcli.cli.parameters import parameter_tables
from emcli.cli.table import Paragraph, Table
from emcli.errors import counted
from emcli.result.file import Results
from emcli.result.saved import Document, damage_in

_ROWS, _COLUMNS, _TABLES = 24, 8, 5  # the most in a brief summary
_RESIDUALS, _LARGE_RESIDUAL = 20, 3.84
_ENDINGS = {"converged": "converged after", "max_iter": "stopped at the limit of", "degenerate": "degenerate after"}


def account(results: Results) -> Iterator[Paragraph]:
    """In full, with the warnings, for each fit of a file."""
    if len(results.fits) > 1:
        with damage_in(results.source):
            yield overview(results)
    for name, saved in results.fits.items():
        if results.key:
            yield f"== {results.key} {name} =="
        with damage_in(saved.source), np.errstate(all="ignore"):
            yield from describe(saved.document, brief=False)
            yield from (f"Warning: {text}" for text in saved.document.get("warnings", ()))
    yield from (f"== {results.key} {name} failed: {error}" for name, error in results.failures.items())


def describe(document: Document, brief: bool) -> list[Paragraph]:
    estimates = Estimates(document, brief)
    parameters = list(_parameters(estimates))
    legend = estimates.legend([each for each in parameters if isinstance(each, Table)])
    paragraphs: list[Paragraph] = [*candidates(document, brief), *bootstrap_tests(document), _headline(document)]
    paragraphs += [_figures(document, brief), *parameters, legend, *_residuals(document["fit"], brief)]
    return [each for each in paragraphs if each]


def _parameters(estimates: Estimates) -> Iterator[Paragraph]:
    tables, room = parameter_tables(estimates), 2 * _ROWS
    if not estimates.brief:
        yield from tables
        return
    for index, table in enumerate(tables):
        if index == _TABLES or room <= 0:
            yield "emcli show has more tables."
            return
        yield table.capped(_ROWS, _COLUMNS)
        room -= min(len(table.rows), _ROWS)


def _headline(document: Document) -> str:
    spec, fit = document["spec"], document["fit"]
    model = [document["model"], f"k = {spec['k']}" if "k" in spec else "", spec.get("covariance", "")]
    model.append(counted(spec["factors"], "factor") if "factors" in spec else "")
    starts = fit["starts"]
    failed = f", {starts['failed']:,} failed" if starts["failed"] else ""
    search = f"; {starts['at_best']:,} of {starts['run']:,} starts reached it{failed}" if starts["run"] > 1 else ""
    ending = f"{_ENDINGS[fit['status']]} {counted(fit['iterations'], 'iteration')}"
    return f"{', '.join(filter(None, model))}: {ending}{search}."


def _figures(document: Document, brief: bool) -> Table:
    fit = document["fit"]
    keys = [key for key in FIGURES if key in fit and (not brief or key not in LESSER)]
    rows = [[FIGURES[key][0], figure(key, fit[key])] for key in keys]
    unidentified = "With a negative df, the model is not identified." if fit.get("df", 0) < 0 else ""
    return Table("", [], [["n", f"{document['data']['n']:.0f}"], *rows], note=unidentified)


def _residuals(fit: Mapping[str, Any], brief: bool) -> Iterator[Paragraph]:
    residuals = fit.get("bivariate_residuals", {})
    pairs = [(value, a, b) for a, others in residuals.items() for b, value in others.items()]
    if not (pairs := sorted(pairs, key=lambda pair: -pair[0])):
        return
    if not brief:
        title = "Bivariate residuals" + f": the largest {_RESIDUALS} of {len(pairs):,}" * (len(pairs) > _RESIDUALS)
        rows = [[a, b, f"{value:.2f}"] for value, a, b in pairs[:_RESIDUALS]]
        yield Table(title, ["column", "with", "residual"], rows, stubs=2)
    elif pairs[0][0] > _LARGE_RESIDUAL:
        yield "The largest bivariate residual is {:.2f}, of {} with {}.".format(*pairs[0])
