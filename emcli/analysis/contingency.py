"""How well a model reproduces the contingency table of categorical data: as a whole, and pair by pair."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from emcli.data.batch import Array, Origin
from emcli.data.dataset import Dataset
from emcli.data.rows import Rows, present
from emcli.data.schema import Schema, having
from emcli.domains import ratio
from emcli.families.assemble import families_of
from emcli.params import Params, Stats, add
from emcli.protocol import Inference, Model

MOST_PATTERNS = 2_000_000
MOST_CATEGORIES = 300  # of all the columns, for residuals
_PAIRS_BUDGET = 5e8  # rough nanoseconds
_BLOCK = 4096  # rows


def table_shape(model: Model, dataset: Dataset) -> dict[str, int]:
    """Each column's number of values. Empty unless the model is one distribution over the cells of that table."""
    schema, options = dataset.schema, dataset.options
    if model.plan.outcomes == np.inf or dataset.counts["units"] != dataset.counts["rows"]:
        return {}
    families, trials = families_of(schema, options), options.trials if isinstance(options.trials, int) else 1
    shape = {
        name: len(schema[name].categories or ()) or (trials + 1 if families[name] == "binomial" else 2)
        for name in having(schema, "modelled")
    }
    return shape if math.isclose(math.prod(map(float, shape.values())), model.plan.outcomes) else {}


def _codes(rows: Rows, name: str) -> Array:
    """From 1, with 0 for a missing cell."""
    column = rows.columns[name]
    return (np.nan_to_num(column, nan=-1) if column.dtype.kind == "f" else column).astype(np.int64) + 1


def goodness_of_fit(dataset: Dataset, shape: Mapping[str, int], value: float, n_parameters: int) -> dict[str, float]:
    """G² and its df, from the log-likelihood `value`. Rows that lack the same columns form a table of their own."""
    parts, total = [], 0
    for part in dataset.rows.gather(partial(_patterns, shape)):
        parts.append(part)
        if (total := total + len(part[0])) > MOST_PATTERNS:
            return {}
    keys, gaps, cells, counts = map(np.concatenate, zip(*parts, strict=True))
    if len(parts) > 1:
        first, counts = _tally(keys, counts)
        gaps, cells = gaps[first], cells[first]
    first, sizes = _tally(gaps, counts)
    saturated = counts @ np.log(counts) - sizes @ np.log(sizes)
    free = min((cells[first] - 1).sum(), round(sizes.sum()))
    return {"g_squared": max(2 * float(saturated - value), 0.0), "df": int(free) - n_parameters}


def _patterns(shape: Mapping[str, int], rows: Rows) -> tuple[Array, Array, Array, Array]:
    """For each distinct row: a 64-bit fingerprint, one of its missing cells, the cells of its table, and its count."""
    keys, gaps = np.zeros((2, rows.size), np.int64)
    cells = np.full(rows.size, math.prod(map(float, shape.values())))
    rng, seen = np.random.default_rng(0), rows.observed(shape) & (rows.unit_weights > 0)
    for name, size in shape.items():
        codes, prints = _codes(rows, name), rng.integers(-(2**63), 2**63, size + 1)
        keys ^= prints[codes]
        if not codes.all():
            gaps[codes == 0] ^= prints[0]
            cells[codes == 0] /= size
    first, counts = _tally(keys[seen], rows.unit_weights[seen])
    return keys[seen][first], gaps[seen][first], np.rint(cells[seen][first]), counts


def _tally(keys: Array, weights: Array) -> tuple[Array, Array]:
    """A place where each distinct key stands, and its total weight."""
    distinct, which = np.unique(keys, return_inverse=True)
    places = np.empty(len(distinct), int)
    places[which] = np.arange(len(keys))
    return places, np.bincount(which, weights)


@np.errstate(all="ignore")
def bivariate_residuals(model: Model, params: Params, dataset: Dataset) -> dict[str, dict[str, float]]:
    """For each column, with each later one. A pair is judged on the rows that have both, and the model's table is
    that of the classes which those rows are in, so that classes which skip a question do not look like a misfit."""
    schema = dataset.schema
    shape = {name: size for name, size in table_shape(model, dataset).items() if size > 1 and schema[name].observed}
    sizes = np.array(list(shape.values()))
    if len(shape) < 2 or sizes.sum() > MOST_CATEGORIES or sizes.sum() ** 2 / 2 * model.plan.cost > _PAIRS_BUDGET:
        return {}
    owner = np.arange(len(sizes)).repeat(sizes)
    a, b = np.nonzero(owner[:, None] < owner)  # the cells of all the two-way tables
    pairs, pair = np.unique(owner[a] * len(sizes) + owner[b], return_inverse=True)
    first, second = np.divmod(pairs, len(sizes))

    counts = add(dataset.rows.gather(partial(_two_way_counts, model, params, shape)))
    joint = np.hstack(
        [np.exp(each.values) * _shares(each) for each in model.infer(params, _pairs(schema, shape, a, b))]
    )
    within = np.array([ratio(line, np.bincount(pair, line)[pair]) for line in joint])
    expected = (within * counts["classes"][:, owner[a], owner[b]]).sum(0)
    pearson = np.bincount(pair, ratio((counts["cells"][a, b] - expected) ** 2, expected))
    residuals = pearson / ((sizes[first] - 1) * (sizes[second] - 1))

    names, found = list(shape), dict[str, dict[str, float]]()
    for at in np.flatnonzero((np.bincount(pair, expected) > 0) & np.isfinite(residuals)):
        found.setdefault(names[first[at]], {})[names[second[at]]] = float(residuals[at])
    return found


def _shares(inference: Inference) -> Array:
    """(k, rows). A model without classes has one."""
    return np.ones((1, len(inference.values))) if inference.posteriors is None else inference.posteriors


@np.errstate(all="ignore")
def _two_way_counts(model: Model, params: Params, shape: Mapping[str, int], rows: Rows) -> Stats:
    """Every pair's table, as the blocks of one matrix over all the categories; and as (k, columns, columns), the
    expected rows of each class that have both columns."""
    total: Stats = {}
    for first in range(0, rows.size, _BLOCK):
        part = rows.take(slice(first, first + _BLOCK))
        marks = np.vstack([part.columns[name] == np.arange(size)[:, None] for name, size in shape.items()])
        # Single precision counts a block exactly, and twice as fast.
        marks = marks.astype(np.float32) if part.weights is None else marks * np.sqrt(part.weights)
        shares = np.hstack([_shares(each) for each in model.infer(params, part)]) * part.unit_weights
        seen = np.array([present(part.columns[name]) for name in shape], float)
        if seen.all():
            classes = np.multiply.outer(shares.sum(1), np.ones((len(seen), len(seen))))
        else:
            classes = np.array([(seen * line) @ seen.T for line in shares])
        total = add([total, {"cells": (marks @ marks.T).astype(float), "classes": classes}])
    return total


def _pairs(schema: Schema, shape: Mapping[str, int], a: Array, b: Array) -> Rows:
    """Rows that have only the categories a[i] and b[i], which are numbered through all the columns."""
    columns, first = {}, 0
    for name, column in schema.items():
        size = shape.get(name, 0)
        codes = np.full(len(a), -1, np.int32)
        for each in (a - first, b - first):
            np.copyto(codes, each, where=(each >= 0) & (each < size))
        columns[name], first = codes if column.categories else np.where(codes < 0, np.nan, codes), first + size
    return Rows(columns, len(a), Origin("a pair of columns", None))
