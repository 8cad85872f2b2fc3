"""Published examples, with their published values."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest

import emcli
from tests.conftest import CONFIGS, SAMPLES

TEXTBOOK = ["--no-accelerate", "--tol", "0", "--max-iter"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([*TEXTBOOK, 1], [0.713012, 0.581339]), ([*TEXTBOOK, 10], [0.796744, 0.519659]), ([], [0.796789, 0.519583])],
)
def test_two_coins(run, flags, expected):
    result = run("fit", "mixture", SAMPLES / "coins.csv", "--spec", CONFIGS / "coins.yaml", *flags).json
    assert result["parameters"]["columns"]["tosses"]["probabilities"] == pytest.approx(expected, abs=6e-7)
    assert result["parameters"]["weights"] == [0.5, 0.5]
    assert result["fit"]["n_parameters"] == 2


def test_coins_as_heads_and_tails(tmp_path):
    tosses = pd.read_csv(SAMPLES / "coins.csv").map("TH".__getitem__)
    fit = emcli.fit("mixture", tosses, spec=CONFIGS / "coins.yaml").to_dict()
    assert fit["parameters"]["columns"]["tosses"]["probabilities"] == pytest.approx([0.796789, 0.519583], abs=6e-7)


def test_alice_and_bob(run, tmp_path):
    (tmp_path / "days.txt").write_text("walk shop clean\n")
    run("fit", "hmm", "days.txt", "--spec", CONFIGS / "weather.yaml", "--max-iter", 0, "-o", "fit.json")
    assert np.exp(run("score", "fit.json", "days.txt").json["log_likelihood"]) == pytest.approx(0.033612, abs=1e-9)
    table = pd.read_csv(io.StringIO(run("predict", "fit.json", "days.txt").stdout))
    assert list(table) == ["sequence", "position", "label", "p_Rainy", "p_Sunny"]
    assert table["label"].tolist() == ["Sunny", "Rainy", "Rainy"]

    start, moves, emit = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]
    rainy = np.zeros(3)
    for a, b, c in itertools.product(range(2), repeat=3):
        chance = start[a] * emit[a][0] * moves[a][b] * emit[b][1] * moves[b][c] * emit[c][2]
        rainy += chance * (np.array([a, b, c]) == 0)
    assert table["p_Rainy"].to_numpy() == pytest.approx(rainy / 0.033612)


def test_heights_with_one_component_are_the_sample_moments():
    heights = pd.read_csv(SAMPLES / "heights.csv")["height"]
    result = emcli.fit("gmm", SAMPLES / "heights.csv", k=1).to_dict()
    assert result["parameters"]["means"][0][0] == pytest.approx(heights.mean(), rel=1e-14)
    assert result["parameters"]["covariances"][0][0][0] == pytest.approx(heights.var(ddof=0), rel=1e-12)


def test_heights_with_every_row_labelled_are_each_groups_moments():
    frame = pd.read_csv(SAMPLES / "heights.csv")
    frame["sex"] = np.where(frame["height"] + np.random.default_rng(0).normal(0, 5, 200) > 170, "man", "woman")
    parameters = emcli.fit("gmm", frame, label="sex").to_dict()["parameters"]
    groups = frame.groupby("sex")["height"]
    assert np.ravel(parameters["means"]) == pytest.approx(groups.mean().to_numpy())
    assert np.ravel(parameters["covariances"]) == pytest.approx(groups.var(ddof=0).to_numpy())
    assert parameters["weights"] == pytest.approx(groups.size().to_numpy() / 200)


IRIS = {
    "EII": (-401.80218, 15), "VII": (-384.3141, 17), "EEI": (-361.42552, 18), "VEI": (-339.46873, 20),
    "EVI": (-338.78885, 24), "VVI": (-306.86046, 26), "EEE": (-256.35404, 24), "VEE": (-237.56016, 26),
    "EVE": (-233.3326, 30), "VVE": (-214.05321, 32), "VEV": (-186.07328, 38), "EVV": (-205.53588, 42),
    "VVV": (-180.18548, 44),
}  # fmt: skip
BEST_OPTIMA = [
    ("gmm", "faithful.csv", {"k": 2}, -1130.26396, 11),
    ("gmm", "faithful.csv", {"k": 3}, -1114.43987, 17),
    ("gmm", "faithful.csv", {"k": 3, "covariance": "tied"}, -1126.31593, 11),
    *(("gmm", "iris.csv", {"k": 3, "covariance": name}, *values) for name, values in IRIS.items()),
    ("mixture", "faithful.csv", {"k": 2, "columns": "eruptions", "family": "gamma"}, -276.83357, 5),
    ("mixture", "death_notices.csv", {"k": 2, "family": "poisson", "weight": "days"}, -1989.94586, 3),
    ("lca", "carcinoma.csv", {"k": 4}, -289.28585, 31),
    ("lca", "carcinoma.csv", {"k": 3, "prior": 1}, -294.9346, 23),
    ("lca", "gss82.csv", {"k": 3}, -2754.5454, 20),
    ("lca", "gss82.csv", {"k": 4}, -2746.62081, 27),
    ("hmm", "lambda_phage.fasta", {"k": 2}, -66678.07128, 9),
]


@pytest.mark.parametrize(("model", "file", "options", "log_likelihood", "n_parameters"), BEST_OPTIMA)
def test_defaults_find_the_best_known_optimum(model, file, options, log_likelihood, n_parameters):
    fit = emcli.fit(model, SAMPLES / file, **options).to_dict()["fit"]
    assert (fit["status"], fit["n_parameters"]) == ("converged", n_parameters)
    assert fit["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-3)


def test_log_posterior_of_gss82():
    fit = emcli.fit("lca", SAMPLES / "gss82.csv", k=3, prior=1).to_dict()["fit"]
    assert (fit["log_likelihood"], fit["log_posterior"]) == pytest.approx((-2754.6435, -2759.5067), abs=2e-4)


def test_kmeans_on_iris():
    result = emcli.fit("kmeans", SAMPLES / "iris.csv", k=3).to_dict()
    assert result["fit"]["inertia"] == pytest.approx(78.85144, abs=1e-5)
    assert result["parameters"]["sizes"] == [62, 50, 38]
