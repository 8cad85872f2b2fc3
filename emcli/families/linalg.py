"""Factorisations of stacks of matrices. NumPy refuses a whole stack for one bad matrix; here that one becomes NaN,
so that a collapsed start does not take the others with it."""

import numpy as np

from emcli.data.batch import Array
from emcli.runtime.compiled import kernel

SINGULAR = 1e-12  # an eigenvalue of a correlation matrix
_factorise = kernel("emcli.families.cholesky_kernel", "factorise")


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
    return _factors(matrices, invert=False)[0].reshape(matrices.shape)


def whiten(covariances: Array) -> tuple[Array, Array]:
    """The lower triangular W with W Σ Wᵀ = I, and log det Σ."""
    whitener = _factors(covariances, invert=True)[1].reshape(covariances.shape)
    return whitener, -2 * np.log(diagonal(whitener)).sum(-1)


def _factors(matrices: Array, invert: bool) -> tuple[Array, Array]:
    stack = np.ascontiguousarray(matrices).reshape(-1, *matrices.shape[-2:])
    factors, inverses = np.zeros(stack.shape), np.zeros((len(stack) * invert, *stack.shape[1:]))
    _factorise(stack, factors, inverses)
    return factors, inverses
