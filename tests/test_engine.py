"""Stopping, acceleration, the search and the choice of k."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emcli
from tests.conftest import SAMPLES


def fit(model, data, **options):
    return emcli.fit(model, data, **options).to_dict()


def overlapping(n=3000):
    rng = np.random.default_rng(3)
    return np.where(rng.random(n) < 0.75, rng.normal(0, 1, n), rng.normal(1.5, 1.1, n))


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        ("gmm", overlapping(), {"init": {"weights": [0.5, 0.5], "means": [-1, 1], "covariances": [1, 1]}}),
        (
            "mixture",
            SAMPLES / "death_notices.csv",
            {"family": "poisson", "weight": "days", "init": {"columns": {"deaths": {"rates": [1, 3]}}}},
        ),
    ],
)
def test_slow_fits_take_a_tenth_of_the_passes_and_reach_the_same_top(model, data, options):
    fast, plain = (fit(model, data, accelerate=accelerate, **options)["fit"] for accelerate in (True, False))
    assert fast["status"] == plain["status"] == "converged"
    assert 10 * fast["passes"] < plain["passes"]
    assert fast["log_likelihood"] == pytest.approx(plain["log_likelihood"], abs=1e-5)


@pytest.mark.parametrize("accelerate", [True, False])
def test_tolerance_bounds_the_gain_still_to_come(accelerate):
    options = {"init": {"weights": [0.5, 0.5], "means": [-1, 1], "covariances": [1, 1]}}
    top = fit("gmm", overlapping(), tol=1e-13, **options)["fit"]["log_likelihood"]
    stopped = fit("gmm", overlapping(), tol=1e-8, accelerate=accelerate, **options)["fit"]["log_likelihood"]
    assert top - stopped < 3 * 1e-8 * 3000


def test_a_probability_near_zero_that_should_grow_does():
    options = {"family": "poisson", "weight": "days"}
    init = {"weights": [1e-14, 1 - 1e-14], "columns": {"deaths": {"rates": [0.5, 2.1569]}}}
    result = fit("mixture", SAMPLES / "death_notices.csv", init=init, **options)
    assert result["fit"]["log_likelihood"] == pytest.approx(-1989.94586, abs=1e-4)


def test_many_clusters_are_all_found():
    rng = np.random.default_rng(0)
    centers = 8.0 * np.array([(a, b) for a in range(6) for b in range(6)])
    points = centers.repeat(25, axis=0) + rng.normal(size=(900, 2))
    for model, key, options in [("kmeans", "centers", {}), ("gmm", "means", {"covariance": "EII"})]:
        found = np.array(fit(model, points, k=36, **options)["parameters"][key])
        assert np.linalg.norm(centers[:, None] - found, axis=2).min(1).max() < 1


def test_a_sorted_large_file_is_sampled_from_end_to_end():
    rng = np.random.default_rng(0)
    sizes, means = [90_000, 49_000, 1000], [0, 6, 12]
    values = np.concatenate([rng.normal(mean, 1, size) for size, mean in zip(sizes, means, strict=True)])
    assert np.ravel(fit("gmm", values, k=3)["parameters"]["means"]) == pytest.approx(means, abs=0.1)


def test_without_k_it_grows_until_bic_has_twice_failed():
    result = fit("gmm", SAMPLES / "faithful.csv")
    assert [entry["k"] for entry in result["selection"]] == [1, 2, 3, 4]
    assert result["spec"]["k"] == 2
    assert result["fit"]["bic"] == min(entry["bic"] for entry in result["selection"])


def test_it_says_when_k_stopped_at_its_limit():
    values = (20 * 3.0 ** np.arange(14)).repeat(30) + np.random.default_rng(0).normal(size=420)
    result = fit("gmm", values, covariance="tied", starts=5)
    assert result["spec"]["k"] == len(result["selection"]) == 12
    assert "stopped growing at 12" in result["warnings"][0]


def test_every_pair_of_k_and_covariance_is_ranked():
    result = fit("gmm", SAMPLES / "iris.csv", k="1..3", covariance="all")
    assert len({(entry["k"], entry["covariance"]) for entry in result["selection"]}) == 42
    assert (result["spec"]["k"], result["spec"]["covariance"]) == (2, "VEV")


def test_when_every_start_is_unsound_the_result_says_so_and_still_loads(run, tmp_path):
    pd.DataFrame({"x": [1.0, 2.0, 3.0] * 20}).to_csv(tmp_path / "ties.csv", index=False)
    done = run("fit", "gmm", "ties.csv", "-k", 3, "-o", "fit.json", exit=3)
    assert "tied values of 'x'" in done.stderr
    assert json.loads((tmp_path / "fit.json").read_text())["fit"]["status"] == "degenerate"
    assert np.isfinite(run("score", "fit.json", "ties.csv").json["log_likelihood"])


def test_the_trace_file_has_every_iteration(run, tmp_path):
    result = run("fit", "gmm", SAMPLES / "faithful.csv", "-k", 2, "--trace", "trace.jsonl").json
    lines = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    assert [line["objective"] for line in lines] == result["fit"]["trace"]
    assert sum(lines[0]["expected_counts"]) == pytest.approx(272)
    assert sorted(lines[-1]["parameters"]["weights"]) == sorted(result["parameters"]["weights"])


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from(["full", "tied", "diag", "VEE", "EVE", "EEV"]))
def test_the_trace_never_falls_and_ends_at_the_saved_parameters(seed, k, covariance):
    rng = np.random.default_rng(seed)
    points = rng.standard_t(3, (60, 3)) * rng.lognormal(0, 2, 3)
    fitted = emcli.fit("gmm", points, k=k, covariance=covariance, starts=2, seed=seed, max_iter=60)
    trace = fitted.to_dict()["fit"]["trace"]
    assert (np.diff(trace) >= 0).all()
    if fitted.to_dict()["fit"]["status"] != "degenerate":
        assert fitted.score(points)["log_likelihood"] == pytest.approx(trace[-1], rel=1e-8)


@pytest.mark.parametrize(("model", "key"), [("gmm", "means"), ("kmeans", "centers")])
def test_a_distant_cluster_too_rare_for_the_first_sample_is_found(model, key):
    rng = np.random.default_rng(0)
    centers = np.array([[0, 0], [30, 0], [0, 30], [150, 150]])
    points = centers.repeat([70_000, 50_000, 30_000, 40], axis=0) + rng.normal(size=(150_040, 2))
    assert np.array(fit(model, points, k=4)["parameters"][key]) == pytest.approx(centers, abs=0.6)


def test_a_run_on_a_spike_ends_soon():
    points = np.r_[np.random.default_rng(0).normal(size=(300, 3)), [[9, 9, 9], [9.5, 8, 9.1], [8, 9.3, 9.7]]]
    result = fit(
        "gmm", points, init={"weights": [0.9, 0.1], "means": [[0] * 3, [9] * 3], "covariances": [np.eye(3)] * 2}
    )
    assert result["fit"]["status"] == "degenerate"
    assert result["fit"]["passes"] <= 101


@pytest.mark.parametrize(("model", "options"), [("kmeans", {}), ("gmm", {"covariance": "diag"})])
def test_clusters_that_show_only_across_many_columns_are_found(model, options):
    rng = np.random.default_rng(0)
    labels = rng.choice(8, 1500, p=rng.dirichlet(np.full(8, 5)))
    data = rng.normal(rng.normal(0, 0.5, (8, 300))[labels])
    found = emcli.fit(model, data, k=8, **options).predict(data)["label"]
    assert len(set(zip(labels, found, strict=True))) == len(set(found)) == 8


def test_classes_with_many_rare_categories_end_no_lower_than_a_climb_from_the_truth():
    rng = np.random.default_rng(1)
    profiles, labels = rng.dirichlet(np.ones(60), (6, 3)), rng.integers(3, size=3000)
    codes = (rng.random((6, 3000, 1)) > profiles.cumsum(-1)[:, labels]).sum(-1)
    data = pd.DataFrame({f"item{j}": [f"c{code}" for code in line] for j, line in enumerate(codes)})
    categories = [f"c{code}" for code in range(60)]
    truth = {name: {"categories": categories, "probabilities": profiles[j].tolist()} for j, name in enumerate(data)}
    climbed = emcli.fit("lca", data, k=3, init={"columns": truth})
    assert emcli.fit("lca", data, k=3).log_likelihood > climbed.log_likelihood - 0.01


def test_a_fit_is_a_start_for_another():
    first = emcli.fit("gmm", SAMPLES / "faithful.csv", k=2)
    again = emcli.fit("gmm", SAMPLES / "faithful.csv", init=first, max_iter=0)
    assert again.log_likelihood == pytest.approx(first.log_likelihood, abs=1e-9)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_components_that_are_copies_are_unsound_but_not_those_level_in_one_column(covariance):
    def warnings_of(means):
        spread = {"covariances": [np.eye(2).tolist()] * 2} if covariance == "full" else {"variances": [[1, 1]] * 2}
        init = {"weights": [0.5, 0.5], "means": means, **spread}
        return fit("gmm", data, covariance=covariance, init=init, max_iter=1, accelerate=False)["warnings"]

    half = np.random.default_rng(0).normal([0, 3], 1, (100, 2))
    data = np.vstack([half, half * [1, -1]])
    assert "copy of another" in str(warnings_of([[0, 0], [0, 0]]))
    assert not warnings_of([[0, 3], [0, -3]])
