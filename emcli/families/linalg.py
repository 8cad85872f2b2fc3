"""Factorisations of stacks of matrices. NumPy refuses a whole stack for one bad matrix; here that one becomes NaN,
so that a collapsed start does not take the others with it."""

import numpy as np

from emcli.data.batch import Array

SINGULAR = 1e-12  # an eigenvalue of a correlation matrix


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def outer(a: Array, b: Array) -> Array:
    return a[..., :, None] * b[..., None, :]


def correlations(matrices: Array) -> Array:
    sds = np.sqrt(diagonal(matrices))
    return matrices / outer(sds, sds)


def eigen(matrices: Array) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors as columns."""
    finite = np.asarray(np.isfinite(matrices).all((-2, -1)))
    values, vectors = np.linalg.eigh(np.where(finite[..., None, None], matrices, 0))
    values[~finite] = np.nan
    return values, vectors


def compose(values: Array, vectors: Array) -> Array:
    return symmetric((vectors * values[..., None, :]) @ vectors.mT)


def symmetric(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def cholesky(matrices: Array) -> Array:
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        good = (eigen(correlations(matrices))[0][..., 0] > SINGULAR / 10)[..., None, None]
        return np.where(good, np.linalg.cholesky(np.where(good, matrices, np.eye(matrices.shape[-1]))), np.nan)


def whiten(covariances: Array) -> tuple[Array, Array]:
    """The lower triangular W with W Σ Wᵀ = I, and log det Σ."""
    factor = cholesky(covariances)
    pivots, d = diagonal(factor), covariances.shape[-1]
    unit, whitener = factor / pivots[..., None], np.zeros(factor.shape)
    whitener[..., range(d), range(d)] = 1 / pivots
    for row in range(1, d):  # Forward substitution, in all the matrices at once.
        whitener[..., row, :row] = -(unit[..., row : row + 1, :row] @ whitener[..., :row, :row])[..., 0, :]
    return whitener, 2 * np.log(pivots).sum(-1)
