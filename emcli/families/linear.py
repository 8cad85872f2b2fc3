"""What exponential families share: a log density is linear in some features of a row, and so are the statistics."""

from collections.abc import Sequence

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.protocol import Density, Tally
from emcli.runtime.compiled import kernel

_FEW = 10  # components of all the starts
_combine, _tally = (kernel("emcli.families.linear_kernel", name) for name in ("combine", "tally"))


def linear(key: str, natural: Array) -> Density:
    """`natural` is (starts, k, features) and a block (features, rows). The statistic `key` has the first shape."""
    flat = np.ascontiguousarray(natural).reshape(-1, natural.shape[-1])

    def density(features: Array) -> tuple[Array, Tally]:
        def tally(posteriors: Array) -> dict[str, Array]:
            return {key: _summed(posteriors.reshape(len(flat), -1), features).reshape(natural.shape)}

        return _combined(flat, features).reshape(*natural.shape[:2], -1), tally

    return density


def _combined(factors: Array, features: Array) -> Array:
    if len(factors) > _FEW:
        return factors @ features
    _combine(factors, np.ascontiguousarray(features), out := np.empty((len(factors), features.shape[1])))
    return out


def _summed(weights: Array, features: Array) -> Array:
    if len(weights) > _FEW:
        return weights @ features.T
    _tally(
        np.ascontiguousarray(weights), np.ascontiguousarray(features), out := np.zeros((len(weights), len(features)))
    )
    return out


def paired(key: str, first: Array, second: Array, base: float = 1.0) -> Density:
    """For blocks that hold two features for each column, and then one row for what no parameter touches."""
    return linear(key, side_by_side(first, second, base))


def side_by_side(first: Array, second: Array, last: float = 0.0) -> Array:
    return np.concatenate([first, second, np.full((*first.shape[:2], 1), last)], axis=-1)


def halves(statistic: Array) -> tuple[Array, Array]:
    """The two sums for each column, from a statistic of `paired`."""
    d = statistic.shape[-1] // 2
    return statistic[..., :d], statistic[..., d : 2 * d]


def filled(rows: Rows, names: Sequence[str], center: Array | float = 0.0) -> tuple[Array, Array]:
    """(columns, rows) less `center`, with 0 for a missing cell; and which cells are observed."""
    values = rows.matrix(names).astype(float, copy=False)
    if np.count_nonzero(center):
        values -= np.reshape(center, (-1, 1))
    observed = ~np.isnan(values)
    return (values if observed.all() else np.where(observed, values, 0)), observed


def gaps_as_zero(values: Array) -> Array:
    """Unlike np.nan_to_num, it neither copies complete data nor looks for infinities, which readers refuse."""
    return np.where(gaps, 0, values) if (gaps := np.isnan(values)).any() else values


def figures(schema: Schema, names: Sequence[str], figure: str) -> Array:
    return np.array([getattr(schema[name], figure) for name in names])


def standardised(values: Array) -> Array:
    """(features, rows) with mean 0 and variance 1, and 0 for a missing value."""
    observed, values = ~np.isnan(values), gaps_as_zero(values)
    counts = np.maximum(observed.sum(1, keepdims=True), 1)
    centred = values - values.sum(1, keepdims=True) / counts
    centred *= observed
    sds = np.sqrt(np.vecdot(centred, centred)[:, None] / counts)
    return centred / (sds + (sds == 0))


def expected(names: Sequence[str], means: Array, posteriors: Array) -> dict[str, Array]:
    """Each column's posterior mean, from the components' means (k, columns)."""
    return dict(zip(names, means.T @ posteriors, strict=True))


def for_each(values: Array, k: int) -> Array:
    """The same values in every component of one start."""
    return np.full((1, k, *values.shape), values, float)
