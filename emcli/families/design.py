"""Predictors or covariates as a design matrix: an intercept, numbers centred and scaled, and text as dummies."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from emcli.data.batch import Array, Batch
from emcli.data.encode import encode, unusable
from emcli.data.rows import Rows
from emcli.data.schema import Column, Schema, having
from emcli.data.shards import Shards
from emcli.errors import InputError, listing
from emcli.families.linalg import SINGULAR, correlations, eigen
from emcli.families.linear import gaps_as_zero
from emcli.families.predictor import require_few
from emcli.options import Options

_RUN = 8192  # rows whose dummies are held at once


class Design:
    """`terms`, `means`, `sds` and `sources` leave out the intercept. The first category is the reference."""

    def __init__(self, names: Sequence[str], schema: Schema) -> None:
        self.columns = {name: schema[name] for name in names}
        figures = [(name, *term) for name, column in self.columns.items() for term in _terms(name, column)]
        require_few(len(figures))
        self.sources, self.terms = [each[0] for each in figures], [each[1] for each in figures]
        self.means, self.sds = np.array([each[2:] for each in figures]).reshape(-1, 2).T
        self.idle = np.array([idle for column in self.columns.values() for idle in _idle(column)], bool)

    @property
    def with_intercept(self) -> list[str]:
        return ["intercept", *self.terms]

    def matrix(self, rows: Rows) -> Array:
        """(1 + terms, rows). A missing value stands at the mean."""
        lines = [np.ones((1, rows.size))]
        for name, column in self.columns.items():
            values = rows.columns[name]
            if column.categories is None:
                lines.append(gaps_as_zero((values - column.mean) / column.sd)[None])
            else:
                lines.append(_dummies(column, values))
        return np.vstack(lines)

    def held(self, options: Options) -> Array:
        """The terms whose coefficients are 0: the idle ones, unless the user gives values that any rows may meet."""
        return self.idle & (not isinstance(options.init, dict) and options.max_iter != 0)

    def cautions(self) -> list[str]:
        if not self.idle.any():
            return []
        caution = f"These rows give no estimate for {self.flagged(np.r_[False, self.idle])}."
        for name, column in self.columns.items():
            if column.categories and column.observed and not column.counts[0]:
                reference = column.categories[np.flatnonzero(column.counts)[0]]
                caution += f" They have no {name}={column.categories[0]}, so {name}={reference} is the reference."
        return [caution]

    def flagged(self, mask: Array) -> str:
        return listing(term for term, flag in zip(self.with_intercept, mask, strict=True) if flag)

    def pseudo_rows(self) -> tuple[Array, Array]:
        """Where the prior's cases stand, and their shares: one column at a time goes through its categories, or to
        one sd on either side, while the others stay at their means."""
        sources, parts, shares = np.array(["", *self.sources]), [], []
        for name, column in self.columns.items():
            count = len(column.categories or ())
            own = _dummies(column, np.arange(count)) if count else np.array([[-1.0, 1.0]])
            parts.append(np.zeros((len(sources), own.shape[1])))
            parts[-1][0], parts[-1][1:][sources[1:] == name] = 1, own
            shares.append(np.array(column.proportions if count else (0.5, 0.5)) / len(self.columns))
        return (np.hstack(parts), np.concatenate(shares)) if parts else (np.ones((1, 1)), np.ones(1))


def _terms(name: str, column: Column) -> list[tuple[str, float, float]]:
    if column.categories is None:
        return [(name, column.mean, column.sd)]
    return [(f"{name}={label}", mean, 1.0) for label, mean in zip(column.categories, _shares(column), strict=True)][1:]


def _idle(column: Column) -> Array:
    """Which of its terms the rows say nothing about. Columns are chosen once for all the groups of --by, so in one
    group a number can be constant and a category absent. If that is the reference, the next takes its place."""
    if column.categories is None:
        return np.array([column.observed > 0 and not column.gap])
    absent = (_shares(column) == 0) & (column.observed > 0)
    absent[absent.argmin()] = True
    return absent[1:]


def _shares(column: Column) -> Array:
    return np.array(column.proportions) if column.counts else np.zeros(len(column.categories or ()))


def _dummies(column: Column, codes: Array) -> Array:
    shares = _shares(column)
    return ((codes == np.arange(1, len(shares))[:, None]) - shares[1:, None]) * (codes >= 0)


def require_independent(batches: Shards[Batch], schema: Schema, options: Options) -> None:
    """Refuse predictors or covariates that are constant or collinear in the rows that can be used, by name."""
    for option, names in (("--predictors", options.predictors), ("--covariates", options.covariates)):
        if not names or options.max_iter == 0:
            continue
        design = Design(names, schema)
        runs = [run for runs in batches.gather(partial(_scatters, schema, design)) for run in runs]
        if not runs:
            return  # The data set says that no row can be used.
        counts, means, scatters = map(np.array, zip(*runs, strict=True))
        apart = means - means[0]
        apart -= counts @ apart / counts.sum()
        scatter = scatters.sum(0) + (apart.T * counts) @ apart
        constant = [term for term, spread in zip(design.terms, scatter.diagonal(), strict=True) if not spread > 0]
        if constant := constant + [name for name in names if name not in design.sources]:
            raise InputError(
                f"{listing(constant)}: constant in the rows that can be used, so there is no effect to estimate. "
                f"Leave the column out of {option}, or an unused category out of categories."
            )
        values, vectors = eigen(correlations(scatter))
        if values[0] < SINGULAR * values[-1]:
            terms = [term for term, part in zip(design.terms, vectors[:, 0], strict=True) if abs(part) > 1e-4]
            raise InputError(
                f"{listing(terms)} are collinear: one follows from the others, so their effects cannot be told "
                f"apart. Leave one out of {option}."
            )


def _scatters(schema: Schema, design: Design, batch: Batch) -> list[tuple[int, Array, Array]]:
    """For each run of usable rows: their number, the means of the terms, and the scatter around these."""
    rows = encode(schema, batch)
    usable, runs = np.flatnonzero(rows.observed(having(schema, "modelled")) & ~unusable(schema, rows)), []
    for first in range(0, len(usable), _RUN):
        terms = design.matrix(rows.lone(usable[first : first + _RUN]))[1:]
        centred = terms - terms[:, :1]  # so that a constant has no scatter at all
        shift = centred.mean(1, keepdims=True)
        centred -= shift
        runs.append((terms.shape[1], terms[:, 0] + shift[:, 0], centred @ centred.T))
    return runs
