"""A result in words and tables: briefly after a fit, and in full for `emcli show`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from emcli.cli.estimates import Estimates
from emcli.cli.parameters import parameter_tables
from emcli.cli.table import Paragraph, Table, measure
from emcli.errors import counted
from emcli.options import CRITERIA
from emcli.result.file import Results
from emcli.result.saved import Document, damage_in

_ROWS, _COLUMNS, _TABLES, _CANDIDATES = 24, 8, 5, 14  # the most in a brief summary
_RESIDUALS, _LARGE_RESIDUAL = 20, 3.84

# Each figure's name for people, and its decimals.
FIGURES = {
    "log_likelihood": ("log-likelihood", 4),
    "log_posterior": ("log-posterior", 4),
    "inertia": ("inertia", 4),
    "bound": ("bound", 4),
    "perplexity": ("perplexity", 2),
    "held_out_perplexity": ("held-out perplexity", 2),
    "mean_coherence": ("mean coherence", 3),
    "n_parameters": ("parameters", 0),
    **{key: (key.upper(), 2) for key in CRITERIA},
    "g_squared": ("G-squared", 3),
    "df": ("df", 0),
    "relative_entropy": ("relative entropy", 3),
    "entropy_r2": ("entropy R-squared", 3),
    "classification_error": ("classification error", 4),
}
_MEASURES = ("log_likelihood", "log_posterior", "inertia", "bound")
_LESSER = ("aic3", "sabic", "icl", "entropy_r2", "classification_error")
_ENDINGS = {"converged": "converged after", "max_iter": "stopped at the limit of", "degenerate": "degenerate after"}


def account(results: Results) -> Iterator[Paragraph]:
    """In full, with the warnings, for each fit of a file."""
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
    paragraphs: list[Paragraph] = [*_candidates(document, brief), *_tests(document), _headline(document)]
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


def _figure(key: str, value: float) -> str:
    decimals = FIGURES[key][1]
    return measure(value, decimals) if key in _MEASURES else f"{value:z.{decimals}f}"


def _figures(document: Document, brief: bool) -> Table:
    fit = document["fit"]
    keys = [key for key in FIGURES if key in fit and (not brief or key not in _LESSER)]
    rows = [[FIGURES[key][0], _figure(key, fit[key])] for key in keys]
    unidentified = "With a negative df, the model is not identified." if fit.get("df", 0) < 0 else ""
    return Table("", [], [["n", f"{document['data']['n']:.0f}"], *rows], note=unidentified)


def _candidates(document: Document, brief: bool) -> Iterator[Table]:
    if not (entries := document.get("selection")):
        return
    spec = document["spec"]
    stubs = ["k", "covariance"] if len({entry.get("covariance") for entry in entries}) > 1 else ["k"]
    criterion = spec.get("criterion") or next(key for key in ("perplexity", "bic") if key in entries[0])
    hidden = ("log_posterior", "entropy_r2", "classification_error") + ("g_squared", "df", "relative_entropy") * brief
    keys = [key for key in FIGURES if key not in hidden and all(key in entry for entry in entries)]
    sound = [entry for entry in entries if entry["status"] != "degenerate"]
    lowest = {key: min(entry[key] for entry in sound) for key in keys if sound and key in (*CRITERIA, criterion)}
    note = f"* lowest. Chosen by {'held-out ' * (criterion not in CRITERIA)}{FIGURES[criterion][0]}."
    if brief and len(entries) > _CANDIDATES:
        note += f" These are the best {_CANDIDATES} of {len(entries)}; emcli show has all."
        entries = sorted(entries, key=lambda entry: (entry["status"] == "degenerate", entry[criterion]))[:_CANDIDATES]
    rows = [[*(str(entry[key]) for key in stubs), *_candidate(entry, keys, lowest)] for entry in entries]
    statuses = {entry["status"] for entry in entries}
    note += " ! unsound, so never chosen." * ("degenerate" in statuses) + " ? not converged." * ("max_iter" in statuses)
    header = [*stubs, *(_SHORT.get(key, FIGURES[key][0]) for key in keys), "smallest", "at best"]
    yield Table("Candidates", header, rows, len(stubs), note)


_SHORT = {"log_likelihood": "LL", "n_parameters": "P", "relative_entropy": "entropy", "mean_coherence": "coherence"}


def _candidate(entry: Mapping[str, Any], keys: list[str], lowest: Mapping[str, float]) -> list[str]:
    cells = [measure(entry[key], 2) if key in _MEASURES else _figure(key, entry[key]) for key in keys]
    cells = [cell + "*" * (entry[key] == lowest.get(key)) for key, cell in zip(keys, cells, strict=True)]
    cells[0] += {"degenerate": "!", "max_iter": "?"}.get(entry["status"], "")
    return [*cells, f"{entry['smallest_class']:.1%}", "{at_best}/{run}".format_map(entry["starts"])]


def _tests(document: Document) -> Iterator[Table]:
    tested = [entry for entry in document.get("selection", ()) if "bootstrap" in entry]
    several = len({entry.get("covariance") for entry in tested}) > 1
    rows = [
        [
            f"{entry['k'] - 1} against {entry['k']}" + (f", {entry['covariance']}" if several else ""),
            *(f"{entry['bootstrap'][key]:.3f}" for key in ("statistic", "critical_value")),
            f"{entry['bootstrap']['p_value']:.{max(3, len(str(entry['bootstrap']['replicates'])))}f}",
            str(entry["bootstrap"]["replicates"]),
        ]
        for entry in tested
    ]
    if rows:
        header = ["k", "2 x gain in LL", "95% point", "p", "replicates"]
        yield Table("Bootstrap likelihood-ratio tests", header, rows, note="A small p speaks for the larger k.")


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
