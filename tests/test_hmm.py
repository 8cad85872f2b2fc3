"""The recursions against enumeration, and what is particular to sequences."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import emcli
from emcli.models.hmm import lattice, pieces


def every_path(start, transitions, log_densities):
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(log_densities))))
    with np.errstate(divide="ignore"):
        prior = np.log(start)[paths[:, 0]] + np.log(transitions)[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, prior + log_densities[np.arange(len(log_densities)), paths].sum(1)


@given(st.integers(0, 2**32), st.sampled_from([2, 3]), st.booleans(), st.sampled_from([1, 30]))
def test_likelihood_posteriors_path_and_one_step_equal_enumeration(seed, k, left_to_right, distance):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(k), k) * (np.tri(k).T if left_to_right else 1)
    transitions /= transitions.sum(1, keepdims=True)
    start, means = rng.dirichlet(np.ones(k)), distance * np.arange(k)
    steps = rng.choice(means, 6) + rng.normal(size=6)
    steps[rng.integers(6)] = np.nan
    paths, joint = every_path(start, transitions, np.nan_to_num(stats.norm.logpdf(steps[:, None], means)))
    chances = np.exp(joint - logsumexp(joint))

    init = {"start": start, "transitions": transitions, "means": means, "covariances": np.ones(k)}
    fitted = emcli.fit("hmm", steps, init=init, max_iter=0)
    assert fitted.to_dict()["fit"]["log_likelihood"] == pytest.approx(logsumexp(joint), rel=1e-10)
    table = fitted.predict(steps)
    assert joint[np.flatnonzero((paths == table["label"].to_numpy()).all(1))[0]] == pytest.approx(joint.max())
    assert table["p_0"].to_numpy() == pytest.approx(chances @ (paths == 0), abs=1e-10)

    stepped = emcli.fit("hmm", steps, init=init, fixed=["means", "covariances"], max_iter=1, accelerate=False)
    counts = np.zeros((k, k))
    np.add.at(counts, (paths[:, :-1], paths[:, 1:]), chances[:, None])
    visited = counts.sum(1) > 1e-6
    estimate = np.array(stepped.to_dict()["parameters"]["transitions"])
    assert estimate[visited] == pytest.approx(counts[visited] / counts[visited].sum(1, keepdims=True), abs=1e-6)
    assert estimate.sum(1) == pytest.approx(1)


@pytest.mark.parametrize("transitions", [[[0.9, 0.1], [0.2, 0.8]], [[0.999, 0.001], [0, 1]]])
def test_pieces_and_checkpoints_change_nothing(monkeypatch, transitions):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=5000) + 6 * (np.arange(5000) // 300 % 2), "run": np.arange(5000) // 2700}
    )
    init = {"start": [0.5, 0.5], "transitions": transitions, "means": [0, 5], "covariances": [1, 2]}

    def outcome():
        fitted = emcli.fit("hmm", frame, group="run", init=init, max_iter=2, accelerate=False)
        return fitted.to_dict()["fit"]["trace"], fitted.predict(frame)

    whole = outcome()
    monkeypatch.setattr(pieces, "PIECE", 1)
    monkeypatch.setattr(lattice, "KEPT", 1)
    monkeypatch.setattr("emcli.models.hmm.paths.KEPT", 1)
    cut = outcome()
    assert cut[0] == pytest.approx(whole[0], rel=1e-12)
    pd.testing.assert_frame_equal(cut[1], whole[1], atol=1e-10)


def test_with_equal_rows_it_is_a_mixture():
    values = np.random.default_rng(0).poisson([2, 9, 9], (200, 3)).ravel()
    mixture = emcli.fit("mixture", values, k=2, family="poisson").to_dict()
    weights, columns = mixture["parameters"]["weights"], mixture["parameters"]["columns"]
    init = {"start": weights, "transitions": [weights] * 2, "columns": columns}
    result = emcli.fit("hmm", values, family="poisson", init=init, max_iter=0).to_dict()
    assert result["fit"]["log_likelihood"] == pytest.approx(mixture["fit"]["log_likelihood"], rel=1e-12)


@pytest.mark.parametrize("k", [5, 11, 17])
def test_states_that_fill_no_whole_number_of_vectors(k):
    rng = np.random.default_rng(0)
    steps, codes = pd.DataFrame({"x": list("abca")}), [0, 1, 2, 0]
    start, transitions, emissions = (rng.dirichlet(np.ones(m), n) for m, n in ((k, None), (k, k), (3, k)))
    init = {"start": start, "transitions": transitions, "columns": {"x": {"probabilities": emissions}}}
    paths, joint = every_path(start, transitions, np.log(emissions.T[codes]))
    fitted = emcli.fit("hmm", steps, init=init, max_iter=0)
    assert fitted.to_dict()["fit"]["log_likelihood"] == pytest.approx(logsumexp(joint))
    assert fitted.predict(steps)["label"].tolist() == paths[joint.argmax()].tolist()
    chances = np.exp(joint - logsumexp(joint))
    assert fitted.predict(steps)[f"p_{k - 1}"].to_numpy() == pytest.approx(chances @ (paths == k - 1))
    counts = np.zeros((k, k))
    np.add.at(counts, (paths[:, :-1], paths[:, 1:]), chances[:, None])
    stepped = emcli.fit("hmm", steps, init=init, max_iter=1, accelerate=False).to_dict()["parameters"]
    assert stepped["transitions"] == pytest.approx(counts / counts.sum(1, keepdims=True))
    assert stepped["start"] == pytest.approx(np.bincount(paths[:, 0], chances))


def test_the_reading_is_printed(run, tmp_path):
    (tmp_path / "seq.txt").write_text("a b c a\nb b a d c\n")
    assert "2 sequences, 9 steps, 4 symbols" in run("fit", "hmm", "seq.txt", "-k", 1).stderr


def test_symbols_that_a_sample_lacks_do_not_spoil_its_optimum():
    rng = np.random.default_rng(0)
    symbols = np.where(np.arange(40_000) // 50 % 2, *rng.choice([["a", "b", "b"], ["a", "c", "c"]], 40_000, axis=1))
    symbols[rng.choice(40_000, 10, replace=False)] = list("qrstuvwxyz")
    result = emcli.fit("hmm", pd.DataFrame({"symbol": symbols}), k=2, starts=4).to_dict()
    assert result["fit"]["status"] == "converged"
    assert np.diag(result["parameters"]["transitions"]) == pytest.approx(0.98, abs=0.003)
