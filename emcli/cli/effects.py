"""The tables of linear predictors: factors and their loadings, covariates, and effects on and between columns."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any

from emcli.cli.estimates import Estimates, Line, square_roots, tabulate
from emcli.cli.table import Table


def factors(fit: Estimates) -> Iterator[Table]:
    lines = (
        Line.of_shares([name, str(level)], size)
        for name in fit.causes
        for level, size in enumerate(fit.at("factors", name, "sizes")[:, None])
    )
    yield tabulate("Factors", ["factor", "level", "size"], lines)
    if fit.parameters.get("associations"):
        correlations = fit.at("correlations")[..., None]
        pairs = combinations(enumerate(fit.causes), 2)
        lines = (Line([a, b], correlations[i, j], decimals=3) for (i, a), (j, b) in pairs)
        yield tabulate("Correlations", ["factor", "with", "correlation"], lines)


def loadings(fit: Estimates) -> Iterator[Table]:
    lines = (Line([name], fit.at("loadings", name), decimals=3) for name in fit.parameters["loadings"])
    yield tabulate("Loadings", ["", *fit.causes], lines)


def membership(fit: Estimates) -> Iterator[Table]:
    title, names, coefficients = "Effects of the covariates", fit.causes, fit.at("membership", "coefficients")
    if "factors" not in fit.parameters:
        title, names, coefficients = f"Membership: log odds against class {names[0]}", names[1:], coefficients[1:]
    if coefficients.size:
        terms = zip(fit.parameters["membership"]["terms"], coefficients.T, strict=True)
        yield tabulate(title, ["", *names], (Line([term], each) for term, each in terms))


def on_columns(fit: Estimates) -> Iterator[Table]:
    columns = {name: column for name, column in fit.parameters["columns"].items() if "effects" in column}
    if columns and not fit.brief:
        yield tabulate("Effects", ["", "", *fit.causes], (line for name in columns for line in _effects(fit, name)))
        lines = (line for name, column in columns.items() for line in _constants(fit, name, column))
        yield tabulate("Intercepts", ["", "", "estimate"], lines)


def _effects(fit: Estimates, name: str) -> Iterator[Line]:
    """A nominal column has some for each category but its first."""
    if (effects := fit.at("columns", name, "effects")).ndim == 1:
        yield Line([name, ""], effects)
    else:
        categories = fit.parameters["columns"][name]["categories"]
        yield from (Line([name, category], each) for category, each in zip(categories[1:], effects.T[1:], strict=True))


def _constants(fit: Estimates, name: str, column: Mapping[str, Any]) -> Iterator[Line]:
    if "intercepts" in column:
        intercepts = zip(column["categories"][1:], fit.at("columns", name, "intercepts")[1:, None], strict=True)
        yield from (Line([name, category], each) for category, each in intercepts)
    if "intercept" in column:
        yield Line([name, ""], fit.at("columns", name, "intercept")[None])
    if "variance" in column:
        yield Line([name, "residual sd"], square_roots(fit.at("columns", name, "variance")[None]))


def direct(fit: Estimates) -> Iterator[Table]:
    columns = fit.parameters["columns"]
    for a, others in fit.parameters["direct_effects"].items():
        for b in others:
            cells = product(columns[a]["categories"][1:], columns[b]["categories"][1:])
            effects = fit.at("direct_effects", a, b)[1:, 1:].reshape(-1, 1)
            lines = (Line(cell, effect) for cell, effect in zip(cells, effects, strict=True))
            yield tabulate(f"Direct effect of {a} and {b}", [a, b, "log odds ratio"], lines)
