"""init, fixed, names, categories, labels, weights and priors."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import emcli
from emcli import InputError
from tests.conftest import SAMPLES

FAITHFUL = SAMPLES / "faithful.csv"


def fit(model, data, **options):
    return emcli.fit(model, data, **options).to_dict()


def test_no_iterations_evaluates_the_starting_values():
    init = {"weights": [0.3, 0.7], "means": [50, 80], "covariances": [30, 40]}
    result = fit("gmm", FAITHFUL, columns="waiting", init=init, max_iter=0)
    waiting = pd.read_csv(FAITHFUL)["waiting"]
    density = 0.3 * stats.norm(50, 30**0.5).pdf(waiting) + 0.7 * stats.norm(80, 40**0.5).pdf(waiting)
    assert result["fit"]["log_likelihood"] == pytest.approx(np.log(density).sum())
    assert result["parameters"]["weights"] == [0.3, 0.7]
    assert (result["fit"]["iterations"], result["fit"]["starts"]["run"]) == (0, 1)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_fixed_means_give_the_spread_around_them(covariance):
    result = fit("gmm", FAITHFUL, covariance=covariance, init={"means": [[3, 60]]}, fixed=["means"])
    residuals = pd.read_csv(FAITHFUL).to_numpy() - [3, 60]
    scatter = residuals.T @ residuals / 272
    spread = result["parameters"].get("covariances") or result["parameters"]["variances"]
    assert np.array(spread[0]) == pytest.approx(scatter if covariance == "full" else np.diag(scatter))
    assert result["fit"]["n_parameters"] == (3 if covariance == "full" else 2)


@pytest.mark.parametrize(("key", "value"), [("shapes", 5.0), ("rates", 2.0)])
def test_a_gamma_with_one_parameter_fixed(key, value):
    init = {"columns": {"eruptions": {key: [value]}}}
    result = fit("mixture", FAITHFUL, family="gamma", columns="eruptions", init=init, fixed=[key])
    held = {"f0": value} if key == "shapes" else {"fscale": 1 / value}
    shape, _, scale = stats.gamma.fit(pd.read_csv(FAITHFUL)["eruptions"], floc=0, **held)
    column = result["parameters"]["columns"]["eruptions"]
    assert (column["shapes"][0], column["rates"][0]) == pytest.approx((shape, 1 / scale), rel=1e-4)


def test_typed_zeros_stay_zero_and_do_not_count():
    rng = np.random.default_rng(0)
    steps = np.r_[rng.normal(0, 1, 100), rng.normal(4, 1, 100)]
    init = {"start": [1, 0], "transitions": [[0.9, 0.1], [0, 1]], "means": [1, 3]}
    result = fit("hmm", steps, init=init, prior=1)
    assert result["parameters"]["start"] == [1, 0]
    assert result["parameters"]["transitions"][1] == [0, 1]
    assert result["fit"]["n_parameters"] == 1 + 4


def test_an_earlier_fit_gives_the_start_and_the_model(tmp_path):
    first = emcli.fit("gmm", FAITHFUL, k=3, covariance="tied", columns="waiting,eruptions", max_iter=2)
    first.save(tmp_path / "fit.json")
    result = fit("gmm", FAITHFUL, init=tmp_path / "fit.json")
    assert result["fit"]["trace"][0] == pytest.approx(first.to_dict()["fit"]["log_likelihood"])
    assert (result["spec"]["k"], result["spec"]["covariance"], result["fit"]["starts"]["run"]) == (3, "tied", 1)


def test_more_starts_can_beat_the_given_one():
    init = {"weights": [0.5, 0.5], "means": [70, 70], "covariances": [180, 180]}
    alone, helped = (fit("gmm", FAITHFUL, columns="waiting", init=init, starts=starts)["fit"] for starts in (None, 5))
    assert helped["starts"]["run"] == 5
    assert helped["log_likelihood"] > alone["log_likelihood"] + 50


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"init": {"weights": [0.5, 0.6]}}, "weights must sum to 1"),
        ({"init": {"weigths": [0.5, 0.5]}}, "Did you mean 'weights'"),
        ({"k": 2, "init": {"means": [1, 2]}}, "must be 2 × 2 numbers"),
        ({"init": {"covariances": [[[1, 2], [2, 1]]]}}, "positive definite"),
        ({"covariance": "tied", "init": {"covariances": [np.eye(2), 2 * np.eye(2)]}}, "structure"),
        ({"k": 2, "fixed": ["weights"]}, "init gives no values"),
        ({"k": 2, "names": ["a", "b", "c"]}, "k is 2, but names give 3"),
        ({"k": 300}, "only 256 distinct rows"),
        ({"k": 2, "weight": "eruptions"}, "line 2.*--sampling-weight"),
    ],
)
def test_values_that_cannot_be_used_are_named(options, words):
    with pytest.raises(InputError, match=words):
        emcli.fit("gmm", FAITHFUL, **options)


def test_a_row_that_zeros_make_impossible_is_named():
    init = {"weights": [1], "columns": {"answer": {"probabilities": [[1, 0]]}}}
    with pytest.raises(InputError, match=r"row 3.*impossible"):
        emcli.fit("lca", pd.DataFrame({"answer": ["no", "no", "yes"]}), init=init)


def test_a_few_labels_name_and_order_the_components():
    frame = pd.read_csv(FAITHFUL).assign(kind=None)
    frame.loc[[0, 1], "kind"] = ["long", "brief"]
    fitted = emcli.fit("gmm", frame, k=2, label="kind")
    assert [round(mean[0]) for mean in fitted.to_dict()["parameters"]["means"]] == [2, 4]
    assert fitted.predict(frame.drop(columns="kind"))["label"][:3].tolist() == ["long", "brief", "long"]


def test_with_every_step_labelled_an_hmm_is_the_counts():
    frame = pd.DataFrame({"symbol": list("aababbba"), "state": list("xxyyxyyy")})
    parameters = fit("hmm", frame, label="state")["parameters"]
    assert parameters["start"] == [1, 0]
    assert np.array(parameters["transitions"]) == pytest.approx(np.array([[1 / 3, 2 / 3], [1 / 4, 3 / 4]]))
    assert np.array(parameters["columns"]["symbol"]["probabilities"]) == pytest.approx(
        np.array([[2 / 3, 1 / 3], [0.4, 0.6]])
    )


def test_sampling_weights_are_rescaled_to_the_rows():
    frame = pd.read_csv(FAITHFUL).assign(w=np.random.default_rng(0).uniform(100, 900, 272))
    result = fit("gmm", frame, k=1, columns="waiting", sampling_weight="w")
    mean = np.average(frame["waiting"], weights=frame["w"])
    sd = np.sqrt(np.average((frame["waiting"] - mean) ** 2, weights=frame["w"]))
    assert result["data"]["n"] == 272
    assert result["fit"]["log_likelihood"] == pytest.approx(
        stats.norm(mean, sd).logpdf(frame["waiting"]) @ frame["w"] / frame["w"].mean()
    )


def test_a_row_of_weight_zero_is_not_there():
    frame = pd.DataFrame({"answer": ["a", "b", "c"], "count": [3, 1, 0]})
    result = fit("lca", frame, k=1, weight="count")
    assert result["parameters"]["columns"]["answer"]["categories"] == ["a", "b"]
    assert result["fit"]["n_parameters"] == 1


def test_the_prior_adds_pseudo_cases_like_the_whole_data():
    frame = pd.DataFrame({"x": [1.0, 2, 4, 10, 14], "n": [0, 1, 2, 7, 5], "kind": list("aaabb")})
    options = {"families": {"x": "gaussian", "n": "poisson"}, "label": "kind", "prior": 4}
    parameters = fit("mixture", frame, **options)["parameters"]
    assert parameters["weights"] == pytest.approx([5 / 9, 4 / 9])
    assert parameters["columns"]["x"]["variances"][1] == pytest.approx((8 + 2 * frame["x"].var(ddof=0)) / (2 + 2))
    assert parameters["columns"]["n"]["rates"][1] == pytest.approx((12 + 2) / (2 + 2 / 3))


def test_too_many_classes_for_the_table_are_said_to_be_unidentified():
    assert "not identified" in " ".join(fit("lca", SAMPLES / "gss82.csv", k=3, columns="PURPOSE,ACCURACY")["warnings"])


def maximum(log_likelihood, start):
    return -optimize.minimize(lambda x: -log_likelihood(x), start, method="BFGS", options={"gtol": 1e-6}).fun


def test_student_t_matches_a_direct_maximisation():
    rng = np.random.default_rng(0)
    values = np.r_[rng.standard_t(3, 500), 6 + 2 * rng.standard_t(5, 300)]

    def log_likelihood(x):
        share, parts = 1 / (1 + np.exp(x[0])), stats.t.pdf(values[:, None], np.exp(x[1:3]), x[3:5], np.exp(x[5:]))
        return np.log(parts @ [share, 1 - share]).sum()

    best = maximum(log_likelihood, [0, 1, 1, 0, 6, 0, 0.7])
    assert fit("mixture", values, k=2, family="student")["fit"]["log_likelihood"] == pytest.approx(best, abs=1e-5)


def test_negative_binomial_matches_a_direct_maximisation():
    rng = np.random.default_rng(0)
    counts = np.r_[rng.negative_binomial(2, 0.4, 500), rng.negative_binomial(10, 0.25, 300)]

    def log_likelihood(x):
        share, sizes, means = 1 / (1 + np.exp(x[0])), np.exp(x[1:3]), np.exp(x[3:])
        return np.log(stats.nbinom.pmf(counts[:, None], sizes, sizes / (sizes + means)) @ [share, 1 - share]).sum()

    best = maximum(log_likelihood, [0, 1, 2, 1, 3.4])
    result = fit("mixture", counts, k=2, family="negative-binomial")
    assert result["fit"]["log_likelihood"] == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(("family", "limit"), [("student", "gaussian"), ("negative-binomial", "poisson")])
def test_without_overdispersion_they_reach_their_limits(family, limit):
    values = np.random.default_rng(0).binomial(12, 0.5, 2000) if limit == "poisson" else np.linspace(0, 1, 2000)
    ours, theirs = (fit("mixture", values, k=1, family=each)["fit"] for each in (family, limit))
    assert ours["status"] == "converged"
    assert ours["log_likelihood"] == pytest.approx(theirs["log_likelihood"], abs=1e-4)


@pytest.mark.parametrize(
    ("family", "value"),
    [("poisson", 2.5), ("negative-binomial", -1), ("gamma", 0), ("exponential", -3), ("bernoulli", 2), ("binomial", 2)],
)
def test_a_value_outside_the_support_is_named_with_its_line_and_column(family, value, tmp_path):
    (tmp_path / "data.csv").write_text(f"visits\n1\n1\n{value}\n1\n")
    with pytest.raises(InputError, match=f"line 4, column 'visits': {value} "):
        emcli.fit("mixture", tmp_path / "data.csv", k=1, family=family)
