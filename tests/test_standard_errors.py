"""Standard errors, against closed forms, other programs, a numerical Hessian and a simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from statsmodels.tools.numdiff import approx_hess

import emcli
from emcli import fields
from emcli.options import declarations
from tests.battery import all_cases
from tests.conftest import CONFIGS, SAMPLES

GSS = SAMPLES / "gss82.csv"
CASES = {case.name: case for case in all_cases() if "standard_errors" in declarations(case.model)}


def fit(model, data, **options):
    return emcli.fit(model, data, standard_errors=True, **options).to_dict()


def withheld(result):
    return result["fit"]["standard_errors"]["withheld"]


def test_one_gaussian_has_the_closed_form():
    frame = pd.read_csv(SAMPLES / "faithful.csv")
    result, spread, n = fit("gmm", frame, k=1), frame.cov(ddof=0).to_numpy(), len(frame)
    errors, variances = result["standard_errors"], spread.diagonal()
    assert np.allclose(errors["means"][0], np.sqrt(variances / n), rtol=1e-6)
    assert np.allclose(errors["covariances"][0], np.sqrt((spread**2 + np.outer(variances, variances)) / n), rtol=1e-6)
    assert errors["weights"] == [None]
    assert withheld(result) == {"fixed": [["weights", 0]]}


def test_one_class_has_the_closed_forms():
    rng, n = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {"count": rng.poisson(3, n), "word": rng.choice(list("abc"), n), "coin": rng.integers(2, size=n)}
    )
    result = fit("lca", frame, k=1, families={"count": "poisson", "coin": "bernoulli"})
    columns, errors = result["parameters"]["columns"], result["standard_errors"]["columns"]
    assert errors["count"]["rates"] == pytest.approx([np.sqrt(frame["count"].mean() / n)])
    for name in ("word", "coin"):
        shares = np.array(columns[name]["probabilities"])
        assert np.allclose(errors[name]["probabilities"], np.sqrt(shares * (1 - shares) / n), rtol=1e-6)


def test_a_tied_covariance_is_the_pooled_one():
    frame = pd.read_csv(SAMPLES / "iris.csv").assign(species=np.repeat(list("abc"), 50))
    result = fit("gmm", frame, label="species", covariance="tied")
    spread = np.array(result["parameters"]["covariances"][0])
    expected = np.sqrt((spread**2 + np.outer(spread.diagonal(), spread.diagonal())) / 150)
    assert np.allclose(result["standard_errors"]["covariances"], expected, rtol=1e-6)


def test_a_mixture_matches_a_numerical_hessian():
    x = pd.read_csv(SAMPLES / "faithful.csv").waiting.to_numpy(float)
    result = fit("gmm", x, k=2, starts=5)

    def vector(tree):
        return np.r_[tree["weights"][0], np.ravel(tree["means"]), np.ravel(tree["covariances"])]

    def log_likelihood(v):
        return np.log(norm.pdf(x[:, None], v[1:3], np.sqrt(v[3:])) @ [v[0], 1 - v[0]]).sum()

    expected = np.sqrt(np.linalg.inv(-approx_hess(vector(result["parameters"]), log_likelihood)).diagonal())
    assert np.allclose(vector(result["standard_errors"]), expected, rtol=1e-3)


def test_regressions_match_statsmodels():
    rng, n = np.random.default_rng(1), 300
    frame = pd.DataFrame({"x": rng.normal(50, 10, n), "w": rng.uniform(0.2, 3, n)})
    frame["y"] = rng.poisson(np.exp(frame.x / 40))
    design, options = sm.add_constant(frame.x), {"k": 1, "response": "y", "predictors": ["x"]}
    poisson = fit("regression", frame, family="poisson", **options)["standard_errors"]
    assert np.allclose(poisson["coefficients"][0], sm.GLM(frame.y, design, sm.families.Poisson()).fit().bse, rtol=1e-4)
    survey = fit("regression", frame, family="gaussian", sampling_weight="w", **options)
    assert survey["fit"]["standard_errors"]["kind"] == "sandwich"
    assert np.allclose(
        survey["standard_errors"]["coefficients"][0], sm.WLS(frame.y, design, frame.w).fit().HC0_se, rtol=1e-4
    )


def test_a_frequency_weight_equals_repeated_rows():
    frame = pd.read_csv(GSS)
    counted = fit("lca", frame.value_counts().reset_index(), k=2, weight="count", starts=10)
    expected = fit("lca", frame, k=2, starts=10)["standard_errors"]["weights"]
    assert counted["standard_errors"]["weights"] == pytest.approx(expected, rel=1e-4)


def test_a_very_tight_component_far_from_zero():
    rng = np.random.default_rng(2)
    groups = [1.7e9 + rng.normal(0, 1e6, 200), 1.8e9 + rng.normal(0, 2, 100)]
    errors = fit("gmm", np.concatenate(groups), k=2, starts=10)["standard_errors"]
    assert np.allclose(np.ravel(errors["means"]), [x.std() / np.sqrt(len(x)) for x in groups], rtol=1e-3)
    assert np.allclose(np.ravel(errors["covariances"]), [x.var() * np.sqrt(2 / len(x)) for x in groups], rtol=1e-3)


def test_a_spread_near_the_precision_of_its_values():
    x = 1.7e9 + np.random.default_rng(2).normal(0, 2e-3, 100)
    assert fit("gmm", x, k=1)["standard_errors"]["means"][0] == pytest.approx([x.std() / 10], rel=1e-3)


@pytest.mark.parametrize("unit", [1e-100, 1e99])
def test_extreme_units(unit):
    x = np.random.default_rng(2).normal(size=50)
    error = fit("gmm", x * unit, k=1)["standard_errors"]["covariances"][0][0][0]
    assert error / unit**2 == pytest.approx(x.var() * np.sqrt(2 / 50))


def test_intervals_cover_the_truth():
    rng, truth, covered = np.random.default_rng(3), np.array([0.65, 2.0, 7.0]), []
    init = {"weights": [0.65, 0.35], "columns": {"x": {"rates": [2, 7]}}}
    for _ in range(200):
        frame = pd.DataFrame({"x": rng.poisson(np.where(rng.random(500) < 0.65, 2, 7))})
        result = fit("mixture", frame, family="poisson", init=init)
        estimates, errors = (
            np.r_[result[key]["weights"][0], result[key]["columns"]["x"]["rates"]]
            for key in ("parameters", "standard_errors")
        )
        covered.append(abs(estimates - truth) < 1.96 * errors)
    assert np.allclose(np.mean(covered, axis=0), 0.95, atol=0.035)


def test_boundary_estimates_are_marked():
    result = fit("lca", GSS, k=3)
    assert withheld(result) == {
        "boundary": [
            ["columns", "UNDERSTA", "probabilities", 0, 0],
            ["columns", "UNDERSTA", "probabilities", 0, 1],
            ["columns", "COOPERAT", "probabilities", 0, 1],
        ]
    }
    cooperative, impatient, interested = result["standard_errors"]["columns"]["COOPERAT"]["probabilities"][0]
    assert impatient is None
    assert cooperative == pytest.approx(interested)


def test_fixed_estimates_are_marked():
    result = fit("mixture", SAMPLES / "coins.csv", spec=CONFIGS / "coins.yaml")
    assert withheld(result) == {"fixed": [["weights", 0], ["weights", 1]]}


def test_an_unidentified_model_gets_none(run):
    done = run("fit", "lca", GSS, "-k", 2, "--columns", "PURPOSE,ACCURACY", "--standard-errors", "--starts", 3)
    assert done.json["standard_errors"]["weights"] == [None, None]
    assert ["weights", 0] in withheld(done.json)["unidentified"]
    assert "does not determine" in done.stderr


def test_only_a_maximum_has_them(run):
    early = run("fit", "lca", GSS, "-k", 2, "--starts", 1, "--max-iter", 1, "--standard-errors")
    assert "standard_errors" not in early.json
    assert "not at a sound maximum" in early.stderr
    run("fit", "lca", GSS, "-k", 2, "--starts", 5, "-o", "fit.json")
    later = run("fit", "lca", GSS, "--init", "fit.json", "--max-iter", 0, "--standard-errors").json
    assert list(later).index("standard_errors") == list(later).index("parameters") + 1
    assert later["standard_errors"]["weights"][0] > 0


def test_a_large_model_is_refused_before_the_fit(run, tmp_path):
    pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("x").to_csv(
        tmp_path / "wide.csv", index=False
    )
    done = run("fit", "gmm", "wide.csv", "-k", 2, "--standard-errors", exit=2)
    assert "limited to 3,000 estimates, and this model has 3,782" in done.stderr
    assert "iteration" not in done.stderr


@pytest.mark.parametrize("name", CASES)
def test_every_model_has_them_in_the_shape_of_its_parameters(name):
    case = CASES[name]
    result = fit(case.model, case.simulate(np.random.default_rng(1), 600), **{"starts": 6, **case.options})
    parameters, errors = dict(fields.leaves(result["parameters"])), dict(fields.leaves(result["standard_errors"]))
    assert list(errors) == list(parameters)
    assert "unidentified" not in withheld(result)
    excused = {tuple(place) for places in withheld(result).values() for place in places}
    for path, value in parameters.items():
        if np.array(value).dtype.kind != "f" or not np.size(value):
            assert errors[path] == value
            continue
        each = np.array(errors[path], float)
        assert each.shape == np.shape(value)
        assert all((each[index] > 0) != ((*path, *index) in excused) for index in np.ndindex(each.shape))
