"""Regressions against statsmodels and direct maximisation, and their hard inputs through the command."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

import emcli
from emcli.errors import InputError
from tests.battery.linear import categorical, regression_oracle
from tests.conftest import CONFIGS, SAMPLES

COFFEE = SAMPLES / "coffee.csv"


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 300
    x, t, size = rng.normal(3, 2, n).round(2), rng.choice(["a", "b", "c"], n), rng.integers(1, 9, n)
    line = -1 + 0.3 * x + 0.5 * (t == "b")
    responses = {
        "gaussian": rng.normal(line),
        "poisson": rng.poisson(size * np.exp(line)),
        "bernoulli": rng.binomial(1, expit(line)),
        "binomial": rng.binomial(size, expit(line)),
        "graded": categorical(np.outer(line, [0, 1, 2]), rng),
    }
    return pd.DataFrame({"x": x, "t": t, "size": size, **responses})


def matrix(frame):
    return np.column_stack([np.ones(len(frame)), frame.x, frame.t == "b", frame.t == "c"])


def fit(frame, response, **options):
    return emcli.fit(
        "regression", frame, **{"k": 1, "response": response, "predictors": ["x", "t"], **options}
    ).to_dict()


def table(finished):
    return pd.read_csv(io.StringIO(finished.stdout))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "bernoulli", "binomial"])
def test_one_class_is_a_glm(frame, family):
    y, x = frame[family].to_numpy(), matrix(frame)
    options, model = {
        "gaussian": ({}, sm.OLS(y, x)),
        "poisson": ({"exposure": "size"}, sm.GLM(abs(y), x, sm.families.Poisson(), exposure=frame["size"].to_numpy())),
        "bernoulli": ({}, sm.GLM(y, x, sm.families.Binomial())),
        "binomial": ({"trials": "size"}, sm.GLM(np.c_[y, frame["size"] - y], x, sm.families.Binomial())),
    }[family]
    ours, theirs = fit(frame, family, **options), model.fit()
    assert ours["spec"]["family"] == family
    assert ours["parameters"]["terms"] == ["intercept", "x", "t=b", "t=c"]
    assert ours["parameters"]["coefficients"][0] == pytest.approx(theirs.params, abs=1e-6)
    assert ours["fit"]["log_likelihood"] == pytest.approx(theirs.llf, abs=1e-7)
    assert ours["fit"]["n_parameters"] == 4 + (family == "gaussian")
    assert not ours["warnings"]


def test_one_class_is_a_multinomial_logit(frame):
    ours, theirs = fit(frame, "graded", family="multinomial"), sm.MNLogit(frame.graded, matrix(frame)).fit(disp=0)
    assert ours["parameters"]["coefficients"][0] == pytest.approx(np.r_[np.zeros((1, 4)), theirs.params.T], abs=1e-6)
    assert ours["fit"]["log_likelihood"] == pytest.approx(theirs.llf, abs=1e-7)
    assert ours["fit"]["n_parameters"] == 8


@pytest.mark.parametrize("held", [None, [0, -1, -1.5]])
def test_one_ordinal_class_equals_a_direct_maximisation(frame, held):
    start = {"init": {"intercepts": [held]}, "fixed": ["intercepts"]} if held else {}
    ours, data = fit(frame, "graded", family="ordinal", **start), frame[["x", "t"]].assign(y=frame.graded)

    def loss(free):
        values = {"coefficients": [free[:3]], "intercepts": [held or [0, *free[3:]]]}
        return -regression_oracle("ordinal", ours["parameters"] | values, data)

    best = minimize(loss, np.zeros(3 if held else 5))
    assert ours["fit"]["log_likelihood"] == pytest.approx(-best.fun, abs=1e-6)
    assert ours["fit"]["n_parameters"] == len(best.x)


def test_labelled_classes_with_a_shared_term_are_one_glm(frame):
    ours = fit(frame, "poisson", k=3, predictors=["size"], shared=["x"], label="t", family="poisson")
    dummies = pd.get_dummies(frame.t).to_numpy(float)
    x = np.column_stack([dummies, dummies * frame[["size"]].to_numpy(), frame.x])
    theirs = sm.GLM(frame.poisson.to_numpy(), x, sm.families.Poisson()).fit().params
    assert ours["parameters"]["coefficients"] == pytest.approx(
        np.c_[theirs[:3], theirs[3:6], [theirs[6]] * 3], abs=1e-6
    )
    assert ours["fit"]["n_parameters"] == 2 + 7


@pytest.mark.parametrize("family", ["gaussian", "poisson", "bernoulli"])
def test_without_predictors_it_is_a_mixture_with_the_same_prior(frame, family):
    frame = frame.assign(t=frame.t == "b")
    ours = fit(frame, family, k=2, predictors=[], family=family, prior=4, label="t", starts=1)
    plain = emcli.fit("mixture", frame, k=2, columns=[family], family=family, prior=4, label="t", starts=1).to_dict()
    assert ours["fit"]["log_likelihood"] == pytest.approx(plain["fit"]["log_likelihood"], abs=1e-4)


@settings(max_examples=10)
@given(st.sampled_from([0, 1.7e9]), st.integers(-30, 30), st.sampled_from(["gaussian", "poisson", "bernoulli"]))
def test_a_predictors_origin_and_unit_only_change_its_coefficient(frame, origin, power, family):
    unit = 10.0**power
    plain = fit(frame, family, family=family)
    moved = fit(frame.assign(x=(frame.x + origin) * unit), family, family=family)
    assert moved["fit"]["log_likelihood"] == pytest.approx(plain["fit"]["log_likelihood"], abs=1e-4)
    slopes = moved["parameters"]["coefficients"][0][1] * unit, plain["parameters"]["coefficients"][0][1]
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-5)


def test_an_exact_line_is_unsound(frame):
    assert fit(frame.assign(y=3 * frame.x - 1), "y")["fit"]["status"] == "degenerate"


def test_a_very_tight_line_is_sound():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = np.where(np.arange(400) < 250, rng.normal(1 - x), rng.normal(2 * x, 1e-7))
    ours = fit(pd.DataFrame({"x": x, "y": y}), "y", k=2, predictors=["x"])
    assert ours["fit"]["status"] == "converged"
    assert ours["parameters"]["variances"] == pytest.approx([1, 1e-14], rel=0.3, abs=0)


@pytest.mark.parametrize(("response", "family"), [("sign", "bernoulli"), ("third", "multinomial"), ("some", "poisson")])
def test_separation_is_finite_and_said(frame, response, family):
    frame = frame.assign(sign=frame.x > 3, third=np.digitize(frame.x, [2, 4]), some=frame.poisson * (frame.t != "c"))
    ours = fit(frame, response, family=family)
    assert ours["fit"]["status"] == "converged"
    assert np.isfinite(ours["parameters"]["coefficients"]).all()
    (warning,) = ours["warnings"]
    assert "Separation" in warning
    assert ("t=c" if family == "poisson" else "x") in warning.partition("(")[2].partition(")")[0]
    assert family == "poisson" or ours["fit"]["log_likelihood"] > -1e-4
    assert not fit(frame, response, family=family, prior=1)["warnings"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": ["x", "size", "sum", "gaussian"]}, "x, size, sum are collinear"),
        ({"predictors": ["t", "flag"]}, "t=b, flag are collinear"),
        ({"predictors": ["x", "one"]}, "one: constant"),
        ({"covariates": ["x", "size", "sum"]}, "Leave one out of --covariates"),
        ({"predictors": ["poisson"]}, "both --response and --predictors"),
        ({"shared": ["poisson"]}, "both --response and --predictors"),
        ({"response": None}, "--response"),
        ({"response": "one"}, "constant"),
        ({"family": "gamma"}, "no gamma response"),
        ({"family": "binomial"}, "--trials"),
        ({"family": "gaussian", "exposure": "size"}, "--exposure belongs to a count"),
        ({"predictors": ["t"], "exposure": "gaussian"}, "is negative"),
        ({"predictors": ["x"], "exposure": "flag"}, "no exposure"),
        ({"trials": "size"}, "more than the trials"),
        ({"response": "gaussian", "family": "poisson"}, "not a count"),
        ({"response": "t", "predictors": ["x"], "family": "ordinal"}, "order"),
        ({"group": "t", "predictors": ["size"], "covariates": ["x"]}, "'x' varies within '[abc]'"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    frame = frame.assign(sum=frame.x + 2 * frame["size"], flag=(frame.t == "b") * 1, one=1.1)
    with pytest.raises(InputError, match=message):
        fit(frame, **{"response": "poisson", **options})


def test_rows_without_a_predictor_are_counted_and_left_out(frame, run, tmp_path):
    frame.assign(x=frame.x.mask(frame.index < 7), t=frame.t.mask(frame.index == 7)).to_csv(
        tmp_path / "a.csv", index=False
    )
    done = run("fit", "regression", "a.csv", "-k", 1, "--response", "gaussian", "--predictors", "x,t")
    assert "8 rows cannot be used" in done.stderr
    assert done.json["data"]["n"] == 292
    assert done.json["fit"]["log_likelihood"] == pytest.approx(fit(frame[8:], "gaussian")["fit"]["log_likelihood"])
    predicted = table(run("predict", "-", "a.csv", input=done.stdout)).prediction
    assert list(predicted.isna()) == [True] * 8 + [False] * 292


def test_two_numbers_are_a_dichotomy_and_an_earlier_fit_starts_the_next(frame, run, tmp_path):
    frame[["x", "t"]].assign(y=frame.bernoulli + 1).to_csv(tmp_path / "a.csv", index=False)
    run("fit", "regression", "a.csv", "-k", 1, "--response", "y", "-o", "fit.json")
    again = run("fit", "regression", "a.csv", "--init", "fit.json", "--max-iter", 0).json
    assert again["parameters"]["success"] == "2"
    assert again["fit"]["log_likelihood"] == pytest.approx(fit(frame, "bernoulli")["fit"]["log_likelihood"])


def test_predictions_weigh_the_classes_and_need_no_response(run, tmp_path):
    done = run("fit", "regression", COFFEE, "--spec", CONFIGS / "coffee.yaml", "--starts", 10)
    parameters, data = done.json["parameters"], pd.read_csv(COFFEE)
    assert done.json["data"]["n"] == 150
    lines = (
        np.c_[np.ones(900), data.price, data.brand == "premium", data.organic] @ np.array(parameters["coefficients"]).T
    )
    known = table(run("predict", "-", COFFEE, input=done.stdout))
    assert known[["prediction_0", "prediction_1"]].to_numpy() == pytest.approx(lines)
    assert known.prediction.to_numpy() == pytest.approx((lines * known[["p_0", "p_1"]].to_numpy()).sum(1))
    data.drop(columns="rating").to_csv(tmp_path / "new.csv", index=False)
    unknown = table(run("predict", "-", "new.csv", input=done.stdout))
    intercept, slope = parameters["membership"]["coefficients"][1]
    assert unknown.p_1.to_numpy() == pytest.approx(expit(intercept + slope * data.age.to_numpy()))


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("gaussian", {}),
        ("poisson", {"exposure": "size"}),
        ("binomial", {"trials": "size"}),
        ("graded", {"family": "multinomial"}),
        ("graded", {"family": "ordinal"}),
    ],
)
def test_samples_and_imputed_cells_follow_the_fit(frame, response, options):
    model = emcli.fit("regression", frame, k=1, response=response, predictors=["x", "t"], **options)
    again = fit(model.sample(data=pd.concat([frame] * 40, ignore_index=True)), response, **options)
    assert again["parameters"]["coefficients"] == pytest.approx(np.array(model.parameters["coefficients"]), abs=0.2)
    gaps = frame.assign(**{response: frame[response].mask(frame.index < 50)})
    filled, predicted = (
        each.to_numpy(float)[:50] for each in (model.impute(gaps)[response], model.predict(gaps).prediction)
    )
    assert filled == pytest.approx(predicted if response == "gaussian" else predicted.round())


def test_a_binary_response_can_have_three_classes_or_states(run):
    options = "-k", 3, "--response", "buy", "--predictors", "price", "--group", "person", "--starts", 3, "--prior", 1
    assert run("fit", "regression", COFFEE, *options).json["fit"]["n_parameters"] == 2 + 6
    assert run("fit", "hmm", COFFEE, *options).json["fit"]["n_parameters"] == 2 + 6 + 6


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_group_without_the_reference_category_takes_the_next(frame, tmp_path):
    rows = frame[["x", "t", "gaussian"]].assign(shop=np.where((frame.index % 2 == 0) & (frame["t"] != "a"), "v", "u"))
    emcli.fit("regression", rows, k=1, response="gaussian", by="shop", threads=1).save(tmp_path / "fits.jsonl")
    result = next(
        each for each in map(json.loads, (tmp_path / "fits.jsonl").read_text().splitlines()) if each["group"] == "v"
    )
    own = rows[rows["shop"] == "v"]
    a, slope, c = sm.OLS(own["gaussian"], np.c_[np.ones(len(own)), own["x"], own["t"] == "c"]).fit().params
    assert result["parameters"]["coefficients"][0] == pytest.approx([a, slope, 0, c])
    assert result["fit"]["n_parameters"] == 4
    assert "so t=b is the reference" in result["warnings"][0]


def test_each_category_of_a_predictor_gives_its_levels_to_the_right_classes():
    rng, n, categories = np.random.default_rng(0), 1600, 16
    x, codes, classes = rng.normal(size=n), rng.integers(categories, size=n), rng.integers(2, size=n)
    levels, slopes = rng.normal(0, 3, (2, categories)), np.array([0.3, -0.3])
    y = rng.normal(levels[classes, codes] + slopes[classes] * x, 0.5)
    rows = pd.DataFrame({"x": x, "t": [f"t{code:02}" for code in codes], "y": y})
    coefficients = np.c_[levels[:, 0], slopes, levels[:, 1:] - levels[:, :1]]
    truth = {"weights": [0.5, 0.5], "coefficients": coefficients, "variances": [0.25, 0.25]}
    found, best = (
        emcli.fit("regression", rows, k=2, response="y", **start).to_dict()["fit"]["log_likelihood"]
        for start in ({}, {"init": truth})
    )
    assert found > best - 0.01
