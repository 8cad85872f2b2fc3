"""Factorisations of stacks of matrices. NumPy refuses a whole stack for one bad matrix; here that one becomes NaN,
so that a collapsed start does not take the others with it."""

import numpy as np

from emcli.data.batch import Array
from emcli.runtime.compiled import kernel

SINGULAR = 1e-12  # an eigenvalue of a correlation matrix
_NO_INVERSES = np.empty(0)
_factorise = kernel("emcli.families.cholesky_kernel", "factorise")


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(0, -2, -1)


def outer(a: Array, b: Array) -> Array:
    return a[..., :, None] * b[..., None, :]


def correlations(matrices: Array) -> Array:
    sds = np.sqrt(diagonal(matrices))
    return matrices / outer(sds, sds)


def eigen(matrices: Array) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors as columns."""
    if (finite := np.asarray(np.isfinite(matrices).all((-2, -1)))).all():
        return np.linalg.eigh(matrices)
    values, vectors = np.linalg.eigh(np.where(finite[..., None, None], matrices, 0))
    values[~finite] = np.nan
    return values, vectors


def compose(values: Array, vectors: Array) -> Array:
    matrices = (vectors * values[..., None, :]) @ vectors.mT
    return (matrices + matrices.mT) / 2


def cholesky(matrices: Array) -> Array:
    return _factors(matrices, _NO_INVERSES)[0]


def whiten(covariances: Array) -> tuple[Array, Array]:
    """The lower triangular W with W Σ Wᵀ = I, and log det Σ."""
    whiteners = np.zeros(covariances.shape)
    return whiteners, _factors(covariances, whiteners)[1]


def is_positive(matrices: Array) -> Array:
    """Which are positive definite."""
    return np.isfinite(_factors(matrices, _NO_INVERSES)[1])


def _factors(matrices: Array, inverses: Array) -> tuple[Array, Array]:
    factors, log_dets = np.zeros(shape := matrices.shape), np.zeros(shape[:-2])
    _factorise(shape[-1], matrices.ravel(), factors.ravel(), inverses.ravel(), log_dets.ravel())
    return factors, log_dets
