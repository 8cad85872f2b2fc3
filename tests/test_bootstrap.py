"""The bootstrap likelihood-ratio test."""

import numpy as np
import pandas as pd
import pytest

import emcli
from emcli.analysis import bootstrap
from tests.conftest import SAMPLES

GSS = SAMPLES / "gss82.csv"


def outcome(result):
    return {entry["k"]: entry.get("bootstrap") for entry in result["selection"]}


def test_gss82_needs_a_third_class_on_any_number_of_threads(run):
    one, two = (run("fit", "lca", GSS, "-k", "2..3", "--bootstrap", 19, "--threads", count) for count in (1, 2))
    assert outcome(one.json) == outcome(two.json)
    assert outcome(one.json)[2] is None
    test = outcome(one.json)[3]
    assert test["statistic"] == pytest.approx(2 * (2783.268 - 2754.545), abs=0.01)
    assert (test["p_value"], test["replicates"], test["failed"]) == (1 / 20, 19, 0)
    assert 7 < test["critical_value"] < 25  # Seven more parameters, on a boundary.
    assert "2 against 3" in one.stderr


def test_p_is_not_small_when_one_component_is_enough():
    rng = np.random.default_rng(0)
    options = {"k": "1..2", "family": "poisson", "bootstrap": 19, "starts": 2, "threads": 1}
    fits = (emcli.fit("mixture", rng.poisson(4.0, 150), seed=seed, **options) for seed in range(8))
    p_values = [outcome(fit.to_dict())[2]["p_value"] for fit in fits]
    assert 0.3 < np.mean(p_values) < 0.9
    assert sum(p <= 0.05 for p in p_values) <= 1


@pytest.fixture
def replicates(monkeypatch):
    """Each simulated data set, with the real one."""
    seen, simulated = [], bootstrap.simulated

    def watch(model, params, template, rng):
        seen.append((template, simulated(model, params, template, rng)))
        return seen[-1][1]

    monkeypatch.setattr(bootstrap, "simulated", watch)
    return seen


def test_replicates_keep_gaps_and_spell_out_frequencies(replicates):
    frame = pd.read_csv(GSS)
    frame.loc[::5, "PURPOSE"] = None
    counted = frame.value_counts(dropna=False).reset_index()
    emcli.fit("lca", counted, k="1..2", weight="count", bootstrap=2, starts=2, threads=1)
    (_, first), (_, second) = replicates
    assert (first.size, first.weights) == (1202, None)
    assert (first.columns["PURPOSE"] < 0).sum() == frame.PURPOSE.isna().sum()
    assert (first.columns["ACCURACY"] != second.columns["ACCURACY"]).any()


def test_replicates_keep_predictors_sequences_and_sampling_weights(replicates):
    rng, lengths = np.random.default_rng(1), [30, 50, 40]
    frame = pd.DataFrame({"id": np.repeat(list("abc"), lengths), "w": np.repeat([1.0, 2.0, 1.5], lengths)})
    frame["x"] = rng.normal(size=120)
    frame["y"] = frame.x + rng.normal(size=120)
    options = {"group": "id", "response": "y", "predictors": ["x"], "sampling_weight": "w"}
    emcli.fit("hmm", frame, k="1..2", bootstrap=1, starts=12, threads=1, **options)
    _, rows = replicates[0]
    assert np.diff(rows.offsets).tolist() == lengths
    assert np.array_equal(rows.columns["x"], frame.x)
    assert (rows.weights / rows.weights[0]).tolist() == pytest.approx([1, 2, 1.5])
    assert not np.isin(rows.columns["y"], frame.y).any()


@pytest.mark.parametrize(
    ("arguments", "words"), [(("-k", 3), "-k 2..3"), (("-k", "2..3", "--label", "ACCURACY"), "--label")]
)
def test_what_cannot_be_tested_is_refused(run, arguments, words):
    assert words in run("fit", "lca", GSS, "--bootstrap", 5, *arguments, exit=2).stderr
