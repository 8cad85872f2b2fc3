"""The likelihood of a continuous family is unbounded, and a wide search finds its spikes. This tells them apart.

There is no floor on a variance: a component of many distinct rows is sound, however tight it is.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from emcli.data.batch import Array
from emcli.data.schema import Column
from emcli.domains import ratio
from emcli.families.linalg import SINGULAR, diagonal, is_positive
from emcli.params import Stats
from emcli.protocol import Flaws

_FLAT = 0.02  # of the pooled variance
_SAME = 1e-4  # sds
_SLACK = 1e-3  # Expected sizes fall just short of whole numbers.
_TRACE = 1e-6  # of a row


def rows_of(mass: Array, stats: Stats) -> Array:
    """Each component's size, given its `mass` in some columns. Its rows may be observed in other columns only."""
    return np.maximum(mass.max(-1), stats.get("sizes", 0))


def unseen(mass: Array, stats: Stats) -> Array:
    """The columns of which a component has next to no share. There it would shrink onto its least unlikely row."""
    return mass <= _TRACE * np.minimum(rows_of(mass, stats), 1)[..., None]


def unseen_cautions(columns: Sequence[str], mass: Array, stats: Stats) -> list[str]:
    return [
        f"A component has no observed value of '{name}', so the data says nothing of its parameters there."
        for name, is_unseen in zip(columns, unseen(mass, stats)[0].any(0), strict=True)
        if is_unseen
    ]


def spikes(
    sizes: Array,
    spread: Array,
    columns: Mapping[str, Column],
    dimension: int | None = None,
    means: Array | None = None,
    known: Array | None = None,
) -> Flaws:
    """`spread` is variances (starts, k, d) or covariances (starts, k, d, d). A regression gives its number of
    coefficients as `dimension`. `known` marks the entries of a start's spread that are fixed, and so cannot shrink."""
    if known is not None and known.all():
        return [None] * len(sizes)
    exempt = np.asarray(known.all(0)) if known is not None and spread.ndim == 3 else np.zeros(len(columns), bool)
    k, full = sizes.shape[1], spread.ndim == 4
    d = dimension or len(columns)
    fewest = d + 1 if full or dimension else 2
    variances = diagonal(spread) if full else spread
    few = sizes < max(10, 2 * (d + 1), 4 * (dimension or 0) - 10)
    tests = [
        (sizes < fewest - _SLACK, f"has fewer than {fewest} rows, as when it takes an outlier for itself"),
        (few & _flat(sizes, spread, exempt) if few.any() else few, "is a narrow spike on a few rows"),
    ]
    narrowest = [each.gap * (0.5 if k > 1 and each.gap < each.high - each.low else 1e-6) for each in columns.values()]
    tied = ~((variances > np.square(narrowest)) | exempt)
    tests += [(tied[..., j], f"sits on tied values of '{name}'") for j, name in enumerate(columns)]
    if full:
        tests.append((~is_positive(spread * (1 - SINGULAR * np.eye(len(columns)))), "has a singular covariance"))
    if means is not None and k > 1 and _any_level(means[..., 0], variances[..., 0]):
        tests.append((_copies(means, variances), "is a copy of another"))
    failed = np.logical_or.reduce([test for test, _ in tests], axis=-1).T.tolist()
    return [f"a component {tests[row.index(True)][1]}" if any(row) else None for row in failed]


def _flat(sizes: Array, spread: Array, exempt: Array) -> Array:
    """Far narrower, in some direction, than the components are on average."""
    shares = ratio(sizes, sizes.sum(1, keepdims=True)).reshape(*sizes.shape, *[1] * (spread.ndim - 2))
    excess = spread - _FLAT * (shares * spread).sum(1, keepdims=True)
    return ~is_positive(excess) if spread.ndim == 4 else ((excess < 0) & ~exempt).any(-1)


def _any_level(means: Array, variances: Array) -> bool:
    """Whether, in this one column, two components may be copies. That is much quicker to rule out."""
    ordered = np.sort(means)
    return not (ordered[:, 1:] - ordered[:, :-1]).min() > _SAME * variances.max() ** 0.5


def _copies(means: Array, variances: Array) -> Array:
    """Equal components are a saddle, on which EM can stay for ever. Along any projection they are neighbours."""
    scaled = np.concatenate([means / np.sqrt(variances.min(1, keepdims=True)), np.log(variances)], axis=-1)
    order = np.argsort(scaled @ np.sqrt(np.arange(2, scaled.shape[-1] + 2)), axis=1)
    scaled = scaled[np.arange(len(order))[:, None], order]
    return abs(scaled - scaled[:, np.arange(-1, order.shape[1] - 1)]).max(-1) < _SAME
