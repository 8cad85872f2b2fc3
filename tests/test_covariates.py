"""Covariates, ordinal items and direct effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import emcli
from emcli.errors import InputError
from tests.battery.items import JOINED, items_oracle, simulate_items
from tests.battery.linear import WEIGHTS
from tests.conftest import CONFIGS, SAMPLES

GSS = SAMPLES / "gss82.csv"
JOBS = pd.read_csv(SAMPLES / "job_survey.csv")


def test_known_classes_make_membership_a_multinomial_logit():
    frame = JOBS.assign(known=JOBS.pay // 2, shift=np.where(JOBS.team > 3, "day", "night"))
    ours = emcli.fit("gmm", frame, k=3, columns=["respect"], label="known", covariates=["age", "shift"]).parameters
    theirs = sm.MNLogit(frame.known, np.c_[np.ones(800), frame.age, frame["shift"] == "night"]).fit(disp=0)
    assert ours["membership"]["terms"] == ["intercept", "age", "shift=night"]
    assert ours["membership"]["coefficients"] == pytest.approx(np.r_[np.zeros((1, 3)), theirs.params.T], abs=1e-5)
    assert ours["weights"] == pytest.approx(np.bincount(frame.known) / 800)


def test_one_class_has_no_use_for_covariates():
    plain, ours = (
        emcli.fit("lca", JOBS, k=1, **role).to_dict()["fit"] for role in ({"exclude": "age"}, {"covariates": "age"})
    )
    assert (ours["log_likelihood"], ours["n_parameters"]) == pytest.approx((plain["log_likelihood"], 24))


def test_a_covariate_that_gives_the_class_away_is_separation():
    frame = pd.read_csv(SAMPLES / "iris.csv").assign(first=[1] * 50 + [0] * 100)
    result = emcli.fit("gmm", frame, k=2, covariates=["first"], starts=10).to_dict()
    assert result["fit"]["status"] == "converged"
    assert result["parameters"]["weights"] == pytest.approx([2 / 3, 1 / 3])
    assert "Separation in class membership (intercept, first)" in result["warnings"][0]


def test_ordinal_items_of_two_categories_are_nominal():
    nominal, ordinal = (
        emcli.fit("lca", SAMPLES / "carcinoma.csv", k=3, prior=1, family=family, starts=30).to_dict()
        for family in ("categorical", "ordinal")
    )
    assert ordinal["fit"]["n_parameters"] == nominal["fit"]["n_parameters"]
    assert ordinal["fit"]["log_posterior"] == pytest.approx(nominal["fit"]["log_posterior"], abs=1e-6)
    ours, theirs = (each["parameters"]["columns"]["A"]["probabilities"] for each in (ordinal, nominal))
    assert ours == pytest.approx(np.array(theirs), abs=1e-4)


def test_the_direct_effect_on_gss82(run):
    fit = run("fit", "lca", GSS, "--spec", CONFIGS / "gss82_direct_effect.yaml").json["fit"]
    assert fit["log_likelihood"] == pytest.approx(-2749.8821, abs=1e-4)
    assert fit["n_parameters"] == 15


def test_imputing_and_sampling_keep_a_direct_effect():
    frame = simulate_items({"weights": WEIGHTS, **JOINED}, np.random.default_rng(0), 1500)
    options = {"k": 2, "direct_effects": [["a", "b"], ["c", "b"]], "families": {"b": "ordinal"}, "starts": 5}
    model = emcli.fit("lca", frame, **options)
    gaps = frame.dropna().drop_duplicates().head(15).assign(b=np.nan).reset_index(drop=True)
    likeliest = [
        np.argmax([items_oracle(model.parameters, gaps[i : i + 1].assign(b=b)) for b in range(3)]) for i in range(15)
    ]
    assert list(model.impute(gaps).b.astype(float)) == likeliest
    again = emcli.fit("lca", model.sample(n=40_000), **options).parameters["direct_effects"]["a"]["b"]
    assert again == pytest.approx(np.array(model.parameters["direct_effects"]["a"]["b"]), abs=0.15)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([["pay"]], "not a pair"),
        ([["pay", "pay"]], "twice"),
        ([["pay", "team"], ["team", "pay"]], "twice"),
        ([["pay", "age"]], "'age' is gaussian"),
        ([["pay", "tam"]], "no column 'tam'"),
        ([["pay", name] for name in JOBS.columns[2:]], "15,625 combinations"),
    ],
)
def test_bad_direct_effects_are_named(pairs, message):
    with pytest.raises(InputError, match=message):
        emcli.fit("lca", JOBS, k=2, families={"age": "gaussian"}, direct_effects=pairs)
