"""impute against conditional means, and samples that `fit` reads back."""

import numpy as np
import pandas as pd
import pytest

import emcli
from tests.conftest import SAMPLES
from tests.saved_fits import FITS, TOPICS, data_path, fit_path


def test_a_gap_gets_its_conditional_mean_and_all_else_stays_as_typed(run, tmp_path):
    fit = emcli.fit("gmm", data_path("gmm"), k=1)
    fit.save(tmp_path / "fit.json")
    text = 'country,waiting,eruptions,note\nNA,-99,2.50,"a, b"\n007,6e1,3.0,-99\n'
    lines = run("impute", "fit.json", "-", "--missing", "-99", input=text).stdout.splitlines()
    (mean,), (covariance,) = fit.parameters["means"], fit.parameters["covariances"]
    filled = lines[1].split(",")[1]
    assert float(filled) == pytest.approx(mean[1] + covariance[0][1] / covariance[0][0] * (2.5 - mean[0]))
    assert lines == text.replace("NA,-99", f"NA,{filled}").splitlines()


def test_a_frame_keeps_its_index_and_its_types():
    whole = pd.DataFrame({
        "word": ["a"] * 6 + ["b"] * 2,
        "level": pd.Categorical([1] * 6 + [2] * 2),
        "code": pd.array([7] * 6 + [8] * 2, "Int64"),
        "flag": pd.array([True] * 6 + [False] * 2, "boolean"),
        "number": [3.0] * 6 + [4.0] * 2,
    }, index=list("hgfedcba"))  # fmt: skip
    gappy = whole.mask(np.eye(8, 5, dtype=bool))
    before = gappy.copy()
    pd.testing.assert_frame_equal(emcli.fit("lca", gappy, k=1).impute(gappy), whole)
    pd.testing.assert_frame_equal(gappy, before)


def test_a_whole_column_takes_a_fractional_mean():
    data = pd.DataFrame({"x": pd.array([1, 2, None, 4], "Int64")})
    assert emcli.fit("gmm", data, k=1).impute(data)["x"].tolist() == pytest.approx([1, 2, 7 / 3, 4])


def test_interleaved_rows_are_filled_in_place():
    data = pd.read_csv(data_path("regression")).sample(frac=1, random_state=0)
    data.loc[[3, 40], "rating"], data.loc[40, "price"] = np.nan, np.nan
    fit = emcli.load(fit_path("regression"))
    with pytest.warns(emcli.EmcliWarning, match="1 row cannot be used"):
        filled, predicted = fit.impute(data), fit.predict(data)
    assert filled["rating"][3] == pytest.approx(predicted["prediction"][3])
    assert filled.drop(3).equals(data.drop(3))


def test_a_command_without_meaning_says_so_in_a_line(run):
    assert run("impute", fit_path("lda"), data_path("lda"), exit=2).stderr.count("\n") == 1
    assert run("sample", fit_path("kmeans"), "-n", 5, exit=2).stderr.count("\n") == 1


@pytest.mark.parametrize("model", ["gmm", "mixture", "lca", "hmm", "regression", "dfactor", "bayesnet"])
def test_a_refit_of_a_sample_finds_the_same_distribution(model):
    """By Wilks, twice the refit's gain over the true parameters is at most a chi-squared on their number."""
    fit = emcli.load(fit_path(model))
    data = fit.sample(3000, data_path(model) if model == "regression" else None, seed=1)
    spec = {key: value for key, value in fit.spec.items() if key not in ("weight", "prior", "standard_errors")}
    if model == "hmm":
        data = [steps.tolist() for _, steps in data.groupby("sequence")["symbol"]]
    refit, free = emcli.fit(model, data, spec=spec, starts=10), fit.statistics["n_parameters"]
    assert refit.n == 3000
    assert -1e-6 < 2 * (refit.log_likelihood - fit.score(data)["log_likelihood"]) < free + 5 * (2 * free) ** 0.5


@pytest.mark.parametrize("model", ["plsa", "lda"])
def test_simulated_documents_give_back_the_planted_topics(run, tmp_path, model):
    run("sample", fit_path(model), "-n", 200, "--length", 20, "-o", "corpus.txt")
    assert [len(line.split()) for line in (tmp_path / "corpus.txt").read_text().splitlines()] == [20] * 200
    found = emcli.fit(model, tmp_path / "corpus.txt", **FITS[model][2]).parameters["top_words"]
    assert {frozenset(words[:6]) for words in found} == {frozenset(topic.split()) for topic in TOPICS}


def test_the_seed_alone_decides():
    fit = emcli.load(fit_path("gmm"))
    first = fit.sample(70_000, seed=3, threads=1)
    assert first.equals(fit.sample(70_000, seed=3, threads=2))
    assert not first.equals(fit.sample(70_000, seed=4)) and not first.duplicated().any()


def test_symbols_are_written_as_text_and_bases_as_fasta(run, tmp_path):
    lines = run("sample", fit_path("hmm"), "-n", 25, "--length", 10).stdout.splitlines()
    assert [len(line.split()) for line in lines] == [10, 10, 5]
    assert "--group sequence" in run("sample", fit_path("hmm"), "-n", 99, "-o", "steps.csv").stderr
    emcli.fit("hmm", SAMPLES / "lambda_phage.fasta", k=1).save(tmp_path / "dna.json")
    fasta = run("sample", "dna.json", "-n", 200).stdout
    assert fasta.startswith(">") and run("score", "dna.json", "-", input=fasta).json["n"] == 200


def test_predictors_come_from_the_data():
    fit, data = emcli.load(fit_path("regression")), pd.read_csv(data_path("regression"))
    given = ["price", "brand", "age"]
    assert fit.sample(data=data.drop(columns="rating"))[["person", *given]].equals(data[["person", *given]])
    assert fit.sample(7, data)["person"].nunique() == 7
    with pytest.raises(emcli.InputError, match="Name a DATA"):
        fit.sample(5)


def test_a_design_is_followed_by_its_frequencies():
    data = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 2, 3, 5.0], "w": [10, 20, 3, 7]})
    fit = emcli.fit("regression", data, k=1, response="y", predictors="x", weight="w")
    assert fit.sample(400, data)["x"].value_counts().to_dict() == {0: 300, 1: 100}


@pytest.mark.parametrize("arguments", [{"n": 0}, {"n": 2.5}, {"n": 1e30}, {"seed": -1}, {"length": 5}])
def test_a_bad_size_is_refused(arguments):
    with pytest.raises(emcli.InputError, match=f"-{next(iter(arguments))} "):
        emcli.load(fit_path("gmm")).sample(**arguments)
