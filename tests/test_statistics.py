"""G², bivariate residuals and the entropy figures."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import emcli
from tests.conftest import SAMPLES

GSS = SAMPLES / "gss82.csv"


def figures(model, data, **options):
    return emcli.fit(model, data, **options).to_dict()["fit"]


def flat(residuals):
    return {(a, b): value for a, others in residuals.items() for b, value in others.items()}


def answers(seed, n=300, missing=0.0):
    rng = np.random.default_rng(seed)
    lean = rng.integers(2, size=n)
    frame = pd.DataFrame(
        {name: rng.binomial(size, 0.3 + 0.4 * lean) for name, size in zip("abcd", (1, 2, 3, 1), strict=True)}
    )
    return frame.mask(rng.random(frame.shape) < missing)


def test_published_statistics_of_gss82(run):
    result = run("fit", "lca", GSS, "-k", "2..3", "--prior", 1, "--criterion", "aic").json
    fit = result["fit"]
    assert fit["df"] == 15
    assert fit["g_squared"] == pytest.approx(22.088, abs=5e-4)
    assert fit["bic"] == pytest.approx(5651.12, abs=5e-3)
    assert fit["relative_entropy"] == pytest.approx(0.644, abs=5e-4)
    assert fit["entropy_r2"] == pytest.approx(0.579, abs=5e-4)
    assert fit["classification_error"] == pytest.approx(0.1313, abs=5e-5)
    assert fit["bivariate_residuals"]["UNDERSTA"]["COOPERAT"] == pytest.approx(2.42, abs=5e-3)
    assert [entry["df"] for entry in result["selection"]] == [22, 15]
    assert not any("bivariate_residuals" in entry for entry in result["selection"])


def test_gss82_with_two_classes_and_without_the_prior():
    two = figures("lca", GSS, k=2, prior=1)
    assert two["bivariate_residuals"]["UNDERSTA"]["COOPERAT"] == pytest.approx(32.38, abs=5e-3)
    assert figures("lca", GSS, k=3)["g_squared"] == pytest.approx(21.892, abs=5e-4)


@given(st.integers(0, 1000))
def test_one_class_gives_the_tests_of_independence(seed):
    frame = answers(seed)[["b", "c"]]
    fit, table = figures("lca", frame, k=1), pd.crosstab(frame.b, frame.c)
    likelihood, pearson = chi2_contingency(table, lambda_="log-likelihood"), chi2_contingency(table)
    assert (fit["g_squared"], fit["df"]) == (pytest.approx(likelihood.statistic), likelihood.dof)
    assert fit["bivariate_residuals"]["b"]["c"] == pytest.approx(pearson.statistic / pearson.dof)


def test_missing_cells_against_enumeration():
    frame = answers(1, missing=0.15).dropna(how="all")
    fitted = emcli.fit("lca", frame, k=2, starts=10)
    fit, parameters = fitted.to_dict()["fit"], fitted.to_dict()["parameters"]
    chances = {name: np.array(column["probabilities"]) for name, column in parameters["columns"].items()}

    g_squared, free = 0.0, 0
    for _, rows in frame.groupby([frame[name].isna() for name in frame]):
        rows = rows.dropna(axis=1).astype(int)
        free += np.prod([chances[name].shape[1] for name in rows]) - 1
        for cell, count in rows.value_counts().items():
            joint = np.prod([chances[name][:, code] for name, code in zip(rows, cell, strict=True)], axis=0)
            g_squared += 2 * count * np.log(count / (len(rows) * joint @ parameters["weights"]))
    assert fit["g_squared"] == pytest.approx(g_squared)
    assert fit["df"] == min(free, len(frame)) - fit["n_parameters"]

    posteriors = fitted.predict(frame)[["p_0", "p_1"]].to_numpy()
    for a, b in combinations(frame, 2):
        sizes = posteriors[frame[[a, b]].notna().all(axis=1)].sum(0)
        expected = np.einsum("k,ka,kb->ab", sizes, chances[a], chances[b])
        pearson = ((pd.crosstab(frame[a], frame[b]).to_numpy() - expected) ** 2 / expected).sum()
        assert fit["bivariate_residuals"][a][b] == pytest.approx(pearson / np.prod(np.array(expected.shape) - 1))


def test_weights_and_files_change_nothing(tmp_path):
    frame = answers(2, missing=0.1)
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    frame[:100].to_csv(paths[0], index=False)
    frame[100:].to_csv(paths[1], index=False)
    plain = figures("lca", frame, k=1)
    counted = figures("lca", frame.value_counts(dropna=False).reset_index(), k=1, weight="count")
    for other in (counted, figures("lca", paths, k=1)):
        assert (other["g_squared"], other["df"]) == (pytest.approx(plain["g_squared"]), plain["df"])
        assert flat(other["bivariate_residuals"]) == pytest.approx(flat(plain["bivariate_residuals"]))


def test_bernoulli_columns_are_categories():
    frame = answers(3).clip(upper=1)
    coins, labels = figures("mixture", frame, k=1, family="bernoulli"), figures("lca", frame, k=1)
    assert (coins["g_squared"], coins["df"]) == (pytest.approx(labels["g_squared"]), labels["df"])
    assert flat(coins["bivariate_residuals"]) == pytest.approx(flat(labels["bivariate_residuals"]))


def test_a_negative_df_is_said(run):
    done = run("fit", "lca", GSS, "-k", 3, "--columns", "ACCURACY,UNDERSTA", "--starts", 2)
    assert done.json["fit"]["df"] == 3 - 8
    assert "not identified" in done.stderr


def test_wide_or_continuous_data_goes_without():
    wide = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 1200))).add_prefix("q")
    for fit in (figures("lca", wide, k=1), figures("gmm", SAMPLES / "faithful.csv", k=1)):
        assert not {"g_squared", "df", "bivariate_residuals"} & fit.keys()
