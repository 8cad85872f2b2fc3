"""Discrete factors."""

import io

import numpy as np
import pandas as pd
import pytest

import emcli
from emcli.errors import InputError
from tests.conftest import CONFIGS, SAMPLES

GSS = SAMPLES / "gss82.csv"
JOBS = pd.read_csv(SAMPLES / "job_survey.csv").drop(columns="age")


@pytest.mark.parametrize(
    ("model", "options"),
    [("lca", {"prior": 1}), ("lca", {"family": "ordinal"}), ("mixture", {"family": "poisson", "prior": 2})],
)
def test_one_binary_factor_is_two_classes(model, options):
    data = pd.read_csv(SAMPLES / "visits.csv")[["visits"]] if model == "mixture" else JOBS
    classes = emcli.fit(model, data, k=2, starts=20, **options).to_dict()["fit"]
    factor = emcli.fit("dfactor", data, starts=20, **options).to_dict()["fit"]
    assert factor["log_likelihood"] == pytest.approx(classes["log_likelihood"], abs=1e-4)
    assert factor["n_parameters"] == classes["n_parameters"]


def test_a_gaussian_factor_is_a_mixture_with_common_variances():
    classes = emcli.fit("gmm", SAMPLES / "faithful.csv", k=2, covariance="EEI", starts=10).to_dict()["fit"]
    factor = emcli.fit("dfactor", SAMPLES / "faithful.csv", family="gaussian", starts=10).to_dict()["fit"]
    assert (factor["log_likelihood"], factor["n_parameters"]) == pytest.approx((classes["log_likelihood"], 7))


def test_the_order_does_not_depend_on_the_seed():
    fits = [
        emcli.fit("dfactor", GSS, factors=2, correlated=True, prior=1, seed=s, starts=20).parameters for s in range(4)
    ]
    loadings = np.array([list(fit["loadings"].values()) for fit in fits])
    assert abs(loadings - loadings[0]).max() < 1e-3
    assert (loadings[0, :, 0] ** 2).sum() > (loadings[0, :, 1] ** 2).sum()


@pytest.mark.parametrize("family", ["ordinal", "gaussian", "poisson"])
def test_the_loading_on_one_factor_is_the_correlation_with_it(family):
    """With the factor known, the model's moments are those of the data, but for a Poisson's variance."""
    known = (JOBS.pay > 3) * 1
    loading = emcli.fit(
        "dfactor", JOBS.assign(known=known), columns=["benefits"], family=family, label="known", starts=2
    )
    means = JOBS.benefits.groupby(known).transform("mean")
    variance = means.var(ddof=0) + means.mean() if family == "poisson" else JOBS.benefits.var(ddof=0)
    assert loading.parameters["loadings"]["benefits"] == pytest.approx(
        [(means.var(ddof=0) / variance) ** 0.5], abs=1e-5
    )


def test_a_confirmatory_model_and_its_factor_scores(run):
    done = run("fit", "dfactor", SAMPLES / "job_survey.csv", "--spec", CONFIGS / "job_survey.yaml", "--starts", 10)
    parameters = done.json["parameters"]
    assert done.json["fit"]["n_parameters"] == 3 + 6 * (4 + 1)
    assert parameters["columns"]["team"]["effects"][0] == parameters["loadings"]["team"][0] == 0
    assert parameters["loadings"]["team"][1] > 0.5
    scored = pd.read_csv(io.StringIO(run("predict", "-", SAMPLES / "job_survey.csv", input=done.stdout).stdout))
    assert scored.score_Rewards.to_numpy() == pytest.approx((scored.p_2 + scored.p_3).to_numpy())
    assert scored.score_People.mean() == pytest.approx(parameters["factors"]["People"]["sizes"][1], abs=1e-5)
    assert (scored.level_People == (scored.score_People > 0.5)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": 10**9}, "more than 1,024 cells"),
        ({"factors": 3, "levels": 11}, "more than 1,024 cells"),
        ({"factors": 3, "levels": [2, 3]}, "--levels has 2 entries"),
        ({"factors": 3, "names": ["a", "b"]}, "names has 2 entries"),
        ({"family": "gamma"}, "no gamma columns"),
        ({"zero_effects": {"F2": ["pay"]}}, "no factor 'F2'"),
        ({"zero_effects": {"F1": ["pai"]}}, "no column 'pai'"),
        ({"zero_effects": {"F1": list(JOBS.columns)}}, "no column to act on"),
        ({"label": "pay"}, "5 labels"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        emcli.fit("dfactor", JOBS, **options)
