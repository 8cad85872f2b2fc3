"""Options that meet: starting values, fixed parts, labels, gaps and extreme counts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emcli

CLASS = np.arange(60) // 30
X, Y = np.random.default_rng(0).normal(size=(2, 60)).round(3) + np.outer([4, -3], CLASS)


@pytest.fixture
def fit(run, tmp_path):
    """Fit a table of columns, with NaN for a gap, under a spec."""

    def command(model, columns, *flags, exit=0, **spec):
        rows = (",".join(map(str, row)).replace("nan", "NA") for row in zip(*columns.values(), strict=True))
        (tmp_path / "data.csv").write_text("\n".join([",".join(columns), *rows]) + "\n")
        (tmp_path / "spec.yaml").write_text(json.dumps(spec))
        return run("fit", model, "data.csv", "--spec", "spec.yaml", *flags, exit=exit)

    return command


@pytest.mark.parametrize("key", ["covariances", "variances"])
def test_known_variances_are_sound_on_ties_and_lone_rows(fit, key):
    init = {"means": [1, 5, 18], key: [0.1] * 3}
    result = fit("gmm", {"x": [1, 2, 2, 3, 6, 7, 7, 8, 20]}, init=init, fixed=[key]).json
    assert np.ravel(result["parameters"]["means"]) == pytest.approx([2, 7, 20])


def test_one_known_variance_leaves_the_other_columns_judged(fit):
    spec = {"init": {"columns": {"x": {"means": [1, 5], "variances": [0.1, 0.1]}}}, "fixed": ["variances"]}
    rounded = np.tile([1, 2, 3], 20) + 5 * CLASS
    assert fit("mixture", {"x": rounded, "y": Y}, **spec).json["fit"]["status"] == "converged"
    tied = 9 * CLASS + (np.arange(60) % 10 == 0)
    assert "tied values of 'y'" in fit("mixture", {"x": rounded, "y": tied}, exit=3, **spec).stderr


def test_known_covariances_need_no_more_rows_than_columns(fit):
    init = {"covariances": [np.eye(2).tolist()]}
    result = fit("gmm", {"x": [1, 2], "y": [5, 3]}, init=init, fixed=["covariances"]).json
    assert result["parameters"]["means"][0] == pytest.approx([1.5, 4])


def test_a_step_from_given_values_on_tiny_data_is_done(fit):
    x, init = np.array([1, 2, 4]), {"weights": [0.5, 0.5], "means": [1, 5], "variances": [1, 1]}
    result = fit("gmm", {"x": x}, "--max-iter", 1, "--no-accelerate", init=init).json
    densities = stats.norm.pdf(x, [[1], [5]])
    shares = densities / densities.sum(0)
    assert np.ravel(result["parameters"]["means"]) == pytest.approx(shares @ x / shares.sum(1))
    assert "fewer than 2 rows" in result["warnings"][0]


def test_collinear_columns_are_named_despite_gaps(fit):
    columns = {"x": np.where(np.arange(60) % 7, X, np.nan), "y": Y, "total": X + Y}
    assert "collinear" in fit("gmm", columns, k=1, exit=2).stderr


def test_a_relation_among_the_complete_rows_alone_is_not_collinearity(fit):
    columns = {"x": X, "y": np.where(CLASS, Y, 2 * X), "z": np.where(CLASS, np.nan, Y)}
    assert "collinear" not in fit("gmm", columns, "--max-iter", 2, k=1).stderr


def test_a_class_that_never_observes_a_column(fit):
    result = fit("mixture", {"x": X + 10 * CLASS, "y": np.where(CLASS, np.nan, Y)}, k=2).json
    parts = X[:30], X[30:], Y[:30]
    expected = 60 * np.log(0.5) + sum(stats.norm.logpdf(part, part.mean(), part.std()).sum() for part in parts)
    assert result["fit"]["log_likelihood"] == pytest.approx(expected)
    assert "no observed value of 'y'" in result["warnings"][0]


@pytest.mark.parametrize("family", ["gamma", "exponential"])
def test_a_class_that_never_observes_an_amount(fit, family):
    columns = {"x": X + 10 * CLASS, "y": np.where(CLASS, np.nan, abs(Y) + 0.1)}
    result = fit("mixture", columns, k=2, families={"y": family}).json
    assert result["parameters"]["weights"] == pytest.approx([0.5, 0.5])
    assert "no observed value of 'y'" in result["warnings"][0]


@pytest.mark.parametrize("model", ["gmm", "hmm", "kmeans"])
def test_labels_from_one_allow_their_own_k_in_a_range(fit, model):
    assert fit(model, {"x": X, "y": Y, "class": CLASS + 1}, label="class", k="2..3").json["spec"]["k"] == 2


@pytest.mark.parametrize("covariance", ["full", "spherical"])
def test_a_component_without_rows_is_reported(fit, covariance):
    result = fit("gmm", {"x": X, "y": Y, "class": CLASS}, label="class", k=3, covariance=covariance, exit=3).json
    assert result["parameters"]["weights"] == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("spec", [{"family": "negative-binomial"}, {"family": "binomial", "trials": 10**12}])
def test_huge_counts_are_told_apart(fit, spec):
    counts = np.random.default_rng(0).poisson(1e9 + 3e5 * CLASS)
    result = fit("mixture", {"count": counts}, k=2, starts=4, **spec).json
    poisson = stats.poisson.logpmf(counts, counts.reshape(2, 30).mean(1)[CLASS]).sum() + 60 * np.log(0.5)
    assert result["fit"]["log_likelihood"] == pytest.approx(poisson, abs=1)


def test_tosses_in_two_spellings_are_not_left_out(fit):
    columns = {"a": ["yes", "no", "no"], "b": ["yes", "Yes", "no"]}
    result = fit("mixture", columns, family="binomial", k=1).json
    assert result["spec"]["columns"] == ["a", "b"]
    assert result["parameters"]["columns"]["tosses"]["probabilities"] == pytest.approx([0.5])


def test_a_covariance_keeps_an_hmms_text_columns(fit):
    result = fit("hmm", {"x": X, "y": Y, "word": np.tile(["u", "v"], 30)}, covariance="diag", k=2).json
    assert result["parameters"]["columns"]["word"]["categories"] == ["u", "v"]
    assert np.shape(result["parameters"]["variances"]) == (2, 2)


def test_starting_values_imply_the_family(fit):
    table = {"columns": {"symbol": {"probabilities": [[0.2, 0.3, 0.5]]}}}
    result = fit("hmm", {"symbol": [1, 3, 2]}, init=table, max_iter=0).json
    assert result["fit"]["log_likelihood"] == pytest.approx(np.log(0.2 * 0.3 * 0.5))
    named = {"columns": {"visits": {"family": "poisson", "rates": [1]}}}
    result = fit("mixture", {"visits": [1, 3, 2]}, init=named).json
    assert result["parameters"]["columns"]["visits"]["rates"] == pytest.approx([2])


def test_an_earlier_fit_keeps_its_order_of_columns(fit):
    fit("kmeans", {"x": X, "y": Y}, "-o", "first.json", k=2)
    result = fit("kmeans", {"x": X, "y": Y}, "--init", "first.json", "--columns", "y,x", max_iter=0).json
    assert result["parameters"]["sizes"] == [30, 30]


@pytest.mark.parametrize(("first", "second"), [("full", "diag"), ("diag", "full")])
def test_an_earlier_fit_starts_another_covariance(fit, first, second):
    columns = {"x": X, "y": Y}
    fit("gmm", columns, "-o", "first.json", k=2, covariance=first)
    onward, fresh = (
        fit("gmm", columns, init="first.json", covariance=second),
        fit("gmm", columns, k=2, covariance=second),
    )
    assert onward.json["fit"]["log_likelihood"] == pytest.approx(fresh.json["fit"]["log_likelihood"])


@pytest.mark.parametrize(("options", "words"), [({"columns": "b,c"}, "other columns"), ({"k": 3}, "with k = 2")])
def test_an_earlier_fit_of_another_shape_is_refused(tmp_path, options, words):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    emcli.fit("kmeans", frame, k=2, columns="a,b").save(tmp_path / "fit.json")
    with pytest.raises(emcli.InputError, match=words):
        emcli.fit("kmeans", frame, init=tmp_path / "fit.json", **options)


def test_given_values_can_be_evaluated_on_one_row():
    init = {"weights": [1], "means": [[0, 0]], "covariances": [np.eye(2)]}
    result = emcli.fit("gmm", [[1.0, 2.0]], init=init, max_iter=0).to_dict()
    assert result["fit"]["log_likelihood"] == pytest.approx(-np.log(2 * np.pi) - 2.5)
