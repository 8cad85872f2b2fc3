"""Kernels, and their cache."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import emcli
from emcli.families.ellipsoids import Ellipsoids, Points, Residuals
from emcli.families.softmax import normalize
from tests.conftest import SAMPLES


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 70), st.sampled_from([1, 30, 1e4]))
def test_posteriors_equal_scipys(seed, k, rows, spread):
    rng = np.random.default_rng(seed)
    joint, prior, weights = spread * rng.normal(size=(2, k, rows)), rng.normal(size=(2, k, 1)), rng.random(rows)
    posteriors = joint.copy()
    totals = normalize(posteriors, prior, weights)
    assert totals == pytest.approx(special.logsumexp(joint + prior, axis=1), rel=1e-13, abs=1e-13)
    assert posteriors == pytest.approx(special.softmax(joint + prior, axis=1) * weights, rel=1e-10, abs=1e-125)


def test_a_collapsed_start_is_not_a_number_and_spares_the_others():
    joint = np.zeros((2, 2, 20))
    joint[0, 1] = np.nan
    totals = normalize(joint, np.zeros((2, 2, 1)), np.ones(20))
    assert np.isnan(totals[0]).all()
    assert totals[1] == pytest.approx(np.log(2))


@given(st.integers(0, 2**32), st.integers(1, 14), st.integers(1, 300), st.sampled_from([0, 0.3]), st.booleans())
def test_the_gaussian_pass_equals_the_textbook_formulas(seed, d, rows, gaps, sparse):
    rng = np.random.default_rng(seed)
    values, observed = rng.normal(size=(d, rows)), rng.random((d, rows)) >= gaps
    means, roots = rng.normal(size=(1, 2, d)), rng.normal(size=(1, 2, d, d + 3))
    weights = rng.random((1, 2, rows)) * (rng.random((1, 2, rows)) < (0.3 if sparse else 1))
    ellipsoids = Ellipsoids(means, roots @ roots.mT)
    residuals = Residuals(ellipsoids, Points.of(values * observed, observed))
    densities = residuals.below(ellipsoids.peaks) + residuals.lift
    moments = residuals.moments(weights, weights)

    mean, covariance, expected = means[0, 1], (roots @ roots.mT)[0, 1], np.zeros((d, d + 1))
    for row, seen in enumerate(observed.T):
        slopes = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
        residual = slopes @ (values[seen, row] - mean[seen])
        expected += (
            weights[0, 1, row] * np.c_[residual, np.outer(residual, residual) + covariance - slopes @ covariance[seen]]
        )
        if seen.any() and row % 20 == 0:
            density = stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(values[seen, row])
            assert densities[0, 1, row] == pytest.approx(density)
    assert moments[0, 1, 1:] == pytest.approx(expected, abs=1e-8)


def test_cached_kernels_need_no_numba_and_damaged_ones_are_compiled_again(run, tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPROFILEIMPORTTIME": "1"}

    def fit():
        return run("fit", "kmeans", SAMPLES / "iris.csv", "-k", 3, env=environment)

    cold, warm = fit(), fit()
    assert " numba\n" in cold.stderr
    assert (cold.stderr.count("Compiling for"), warm.stderr.count("Compiling for")) == (1, 0)
    assert not any(f" {module}\n" in warm.stderr for module in ("numba", "pandas", "scipy", "pydantic"))
    for cached in (tmp_path / "cache" / "emcli").iterdir():
        cached.write_bytes(cached.read_bytes()[:-9])
    assert fit().json == warm.json == cold.json


@pytest.mark.parametrize("predictors", [1, 5, 30])
def test_a_step_of_a_regression_is_weighted_least_squares(predictors):
    rng = np.random.default_rng(predictors)
    design, lines = np.c_[np.ones(1031), rng.normal(size=(1031, predictors))], rng.normal(size=(2, predictors + 1))
    y = (design * lines[rng.integers(2, size=1031)]).sum(1) + rng.normal(size=1031)
    init = {"weights": [0.4, 0.6], "coefficients": lines.tolist(), "variances": [2, 3]}
    table = pd.DataFrame(design[:, 1:]).add_prefix("x").assign(y=y)
    found = emcli.fit("regression", table, response="y", init=init, max_iter=1, accelerate=False).parameters
    joint = np.log([[0.4], [0.6]]) + stats.norm.logpdf(y, lines @ design.T, np.sqrt([[2], [3]]))
    for c, shares in enumerate(special.softmax(joint, axis=0)):
        line = np.linalg.lstsq(design * shares[:, None] ** 0.5, y * shares**0.5)[0]
        assert found["coefficients"][c] == pytest.approx(line, abs=1e-7)
        assert found["variances"][c] == pytest.approx(np.average((y - design @ line) ** 2, weights=shares))
