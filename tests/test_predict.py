"""predict and score, against SciPy and hand calculation."""

import gzip
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import emcli
from emcli.applying.lines import Lines, in_input_order
from tests.conftest import CONFIGS, SAMPLES
from tests.saved_fits import FITS, data_path, fit_path

GMM, REGRESSION = fit_path("gmm"), fit_path("regression")


def table(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def gaussian_joint(parameters, values):
    parts = zip(parameters["weights"], parameters["means"], parameters["covariances"], strict=True)
    return np.array([np.log(w) + stats.multivariate_normal(mean, cov).logpdf(values) for w, mean, cov in parts]).T


def test_many_batches_keep_their_order_on_any_threads(run, tmp_path):
    fit = emcli.load(GMM)
    data = fit.sample(140_000).round(3)
    data[["waiting", "eruptions"]].to_parquet(tmp_path / "new.parquet")
    run("predict", GMM, "new.parquet", "--threads", 3, "-o", "out.csv")
    found, joint = pd.read_csv(tmp_path / "out.csv"), gaussian_joint(fit.parameters, data.to_numpy())
    assert list(found) == ["label", "p_0", "p_1"]
    np.testing.assert_allclose(found[["p_0", "p_1"]], np.exp(joint - logsumexp(joint, 1, keepdims=True)), atol=1e-9)
    assert (found["label"] == joint.argmax(1)).all()
    assert fit.score(data, threads=1) == fit.score(data, threads=3)
    assert fit.score(data) == {"log_likelihood": pytest.approx(logsumexp(joint, 1).sum()), "n": 140_000}


def test_kept_columns_stay_as_typed_and_give_way_to_the_new_ones(run):
    text = "id,label,eruptions,waiting\n007,NA,1.50,NA\n1.10,=A1,4,80\n"
    done = run("predict", GMM, "-", "--keep", "ID,label,eruptions,waiting", input=text)
    lines = [line.split(",")[:5] for line in done.stdout.splitlines()]
    assert lines[0] == ["id", "input_label", "eruptions", "waiting", "label"]
    assert [line[:4] for line in lines[1:]] == [["007", "NA", "1.50", "NA"], ["1.10", "'=A1", "4", "80"]]
    assert "input_label" in done.stderr


def test_a_missing_column_is_named_and_can_be_summed_out(run):
    assert "--ignore waiting" in run("predict", GMM, "-", input="eruptions\n3\n", exit=2).stderr
    found = run("score", GMM, "-", "--ignore", "waiting", input="eruptions\n3\n").json
    p = emcli.load(GMM).parameters
    densities = stats.norm(np.array(p["means"])[:, 0], np.sqrt(np.array(p["covariances"])[:, 0, 0])).pdf(3)
    assert found["log_likelihood"] == pytest.approx(np.log(densities @ p["weights"]))


def test_a_late_fault_leaves_no_output_and_an_input_is_never_overwritten(run, tmp_path):
    (tmp_path / "new.txt").write_text("walk shop\nwalk swim\n")
    error = run("predict", fit_path("hmm"), "new.txt", "-o", "out.csv", exit=2).stderr
    assert "'swim'" in error and "position 2" in error
    assert "overwrite" in run("predict", fit_path("hmm"), "new.txt", "-o", "new.txt", exit=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["new.txt"]


def test_the_name_of_the_output_is_not_a_lie(run, tmp_path):
    run("predict", GMM, data_path("gmm"), "-o", "out.csv.gz")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).startswith(b"label,p_0,p_1\n")
    assert ".csv" in run("predict", GMM, data_path("gmm"), "-o", "out.xlsx", exit=2).stderr


@pytest.mark.parametrize("method", ["predict", "score", "impute"])
@pytest.mark.filterwarnings("ignore::emcli.EmcliWarning")
def test_an_impossible_row_is_named(method):
    init = {"weights": [0.5, 0.5], "columns": {name: {"probabilities": [[1, 0], [0, 1]]} for name in "ab"}}
    fit = emcli.fit("lca", pd.DataFrame({"a": list("xy"), "b": list("xy")}), init=init, max_iter=0)
    with pytest.raises(emcli.InputError, match=r"row 2.*impossible"):
        getattr(fit, method)(pd.DataFrame({"a": list("xx"), "b": list("xy")}))


def test_interleaved_cases_come_back_in_the_order_of_the_input(run, tmp_path):
    data = pd.read_csv(data_path("regression")).assign(row=lambda frame: frame.index)
    shuffled = data.sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "new.csv", index=False)
    found = table(run("predict", REGRESSION, "new.csv", "--keep", "row").stdout)
    assert list(found)[:3] == ["person", "row", "label"]
    assert found["row"].tolist() == shuffled["row"].tolist()
    np.testing.assert_allclose(found["p_0"], emcli.load(REGRESSION).predict(data)["p_0"][shuffled["row"]], atol=1e-9)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_any_interleaving_is_undone(groups):
    numbers = [np.flatnonzero(np.array(groups) == group) + 1 for group in dict.fromkeys(groups)]
    runs = in_input_order(Lines({"n": each}, each) for each in numbers)
    assert np.concatenate([run.table["n"] for run in runs]).tolist() == list(range(1, len(groups) + 1))


def test_a_regression_predicts_without_its_response_but_not_without_a_predictor(run):
    text = "person,age,price,brand\na,40,3,premium\nb,40,,house\n"
    done, p = run("predict", REGRESSION, "-", input=text), emcli.load(REGRESSION).parameters
    chances = np.exp(np.array(p["membership"]["coefficients"]) @ [1, 40])
    expected = chances / chances.sum() @ np.array(p["coefficients"]) @ [1, 3, 1]
    assert table(done.stdout)["prediction"][0] == pytest.approx(expected)
    assert done.stdout.splitlines()[2].rstrip(",") == "b"
    assert "1 row cannot be used" in done.stderr
    assert "'rating'" in run("score", REGRESSION, "-", input=text, exit=2).stderr


def test_a_response_with_its_own_missing_marker_may_be_absent():
    data = pd.DataFrame({"x": [0, 1, 2, 3, 4], "y": [1, 3, 4, 8, -9]})
    fit = emcli.fit("regression", data, k=1, response="y", predictors="x", missing={"y": [-9]})
    line = np.polyval(np.polyfit(data["x"][:4], data["y"][:4], 1), data["x"])
    np.testing.assert_allclose(fit.predict(data[["x"]])["prediction"], line)
    assert fit.predict(data).equals(fit.predict(data.replace(-9, np.nan)))
    assert fit.score(data)["n"] == 4


def test_known_labels_hold_unless_they_are_ignored():
    data = pd.DataFrame({"x": [0, 1, 2, 3, 2.5, 4, 5, 6], "kind": list("aaaabbbb")})
    fit = emcli.fit("gmm", data, label="kind")
    assert fit.predict(data)["p_a"].tolist() == [1] * 4 + [0] * 4
    assert fit.predict(data, ignore="kind").equals(fit.predict(data[["x"]]))
    assert 0 < fit.predict(data[["x"]])["p_a"][3] < 1


def test_a_row_of_weight_zero_is_not_scored():
    data = pd.DataFrame({"a": list("xyz"), "w": [3, 1, 0]})
    found = emcli.fit("lca", data, k=1, weight="w").score(data)
    assert found == {"log_likelihood": pytest.approx(3 * np.log(0.75) + np.log(0.25)), "n": 4}


def test_the_textbook_path_as_lines_and_as_segments(run, tmp_path):
    run("fit", "hmm", SAMPLES / "weather.txt", "--spec", CONFIGS / "weather.yaml", "--max-iter", 0, "-o", "fit.json")
    text = "walk shop clean\nclean clean\n"
    found = table(run("predict", "fit.json", "-", input=text).stdout)
    assert list(found) == ["sequence", "position", "label", "p_Rainy", "p_Sunny"]
    assert found["label"].tolist() == ["Sunny"] + ["Rainy"] * 4
    bed = run("predict", "fit.json", "-", "--segments", input=text).stdout
    assert bed == "1\t0\t1\tSunny\n1\t1\t3\tRainy\n2\t0\t2\tRainy\n"


def test_segments_are_the_runs_of_the_path_however_long_the_sequence():
    fit = emcli.load(fit_path("hmm"))
    steps = fit.sample(150_000, length=150_000)
    segments, path = fit.predict(steps, segments=True), fit.predict(steps)["label"].to_numpy()
    assert (segments["label"].to_numpy().repeat(segments["end"] - segments["start"]) == path).all()
    assert len(segments) == 1 + (path[1:] != path[:-1]).sum()


@pytest.mark.parametrize("model", FITS)
def test_every_model_has_a_line_for_each_line_of_its_data(model):
    lines = data_path(model).read_text().splitlines()
    size = sum(len(line.split()) for line in lines) if model == "hmm" else len(lines) - (model not in ("plsa", "lda"))
    found = emcli.load(fit_path(model)).predict(data_path(model))
    assert len(found) == size and found["label"].notna().all()
    if model != "kmeans":
        np.testing.assert_allclose(found.filter(regex="^p_").sum(axis=1), 1)


def test_a_document_keeps_the_columns_of_its_row():
    data = pd.DataFrame({"year": [1990, 1991, 1992], "body": ["apple pear", "", "drum harp nan"]}, index=list("xyz"))
    found = emcli.load(fit_path("lda")).predict(data, text="body", keep="*")
    assert found[["year", "body"]].equals(data)
    assert list(found)[2:] == ["label", "p_0", "p_1"]
    assert found["label"]["x"] != found["label"]["z"]


@pytest.fixture
def sites(run, tmp_path):
    """One site has one component, one has two, and one has too few rows for any."""
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1, 60), rng.normal(np.repeat([0, 12], 30)), 5]
    data = pd.DataFrame({"site": ["one"] * 60 + ["two"] * 60 + ["tiny"], "x": x}).sample(frac=1, random_state=0)
    data.to_csv(tmp_path / "sites.csv", index=False)
    run("fit", "gmm", "sites.csv", "-k", "1..2", "--by", "site", "-o", "fits.jsonl", exit=3)
    lines = [json.loads(line) for line in (tmp_path / "fits.jsonl").read_text().splitlines()]
    kept = [line if line["group"] != "tiny" else {"format": 1, "group": "tiny", "error": "No."} for line in lines]
    (tmp_path / "fits.jsonl").write_text("".join(json.dumps(line) + "\n" for line in kept))
    return data.reset_index(drop=True), {line["group"]: line for line in lines}


def test_each_row_meets_the_fit_of_its_group(run, sites):
    data, fits = sites
    done = run("predict", "fits.jsonl", "sites.csv")
    found = table(done.stdout).set_index("site")
    assert found.index.tolist() == data["site"].tolist()
    joint = gaussian_joint(fits["two"]["parameters"], data["x"][data["site"] == "two"])
    np.testing.assert_allclose(found["p_1"]["two"], np.exp(joint[:, 1] - logsumexp(joint, 1)), atol=1e-9)
    assert found["p_1"]["one"].isna().all() and found.loc["tiny"].isna().all() and "'tiny'" in done.stderr
    scores = {
        line["group"]: line for line in map(json.loads, run("score", "fits.jsonl", "sites.csv").stdout.splitlines())
    }
    assert scores["two"]["log_likelihood"] == pytest.approx(fits["two"]["fit"]["log_likelihood"])
    assert scores["tiny"]["error"] == "No."
    assert "'three'" in run("predict", "fits.jsonl", "-", input="site,x\nthree,1\n", exit=2).stderr
    assert "--pick" in run("sample", "fits.jsonl", exit=2).stderr
    assert run("predict", "fits.jsonl", "-", "--pick", "one", input="x\n1\n").stdout == "label,p_0\n0,1\n"


def test_each_file_meets_its_own_fit(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for shift, path in enumerate(paths):
        pd.DataFrame({"x": np.arange(5.0) ** 2 * (shift + 1)}).to_csv(path, index=False)
    fits = emcli.fit("gmm", paths, k=1, each=True, threads=1)
    assert fits.score(paths[1]) == {
        str(paths[1]): {"log_likelihood": pytest.approx(fits[paths[1]].log_likelihood), "n": 5}
    }
    assert fits.predict(paths[::-1])["file"].tolist() == [str(paths[1])] * 5 + [str(paths[0])] * 5
    with pytest.raises(emcli.InputError, match="none for"):
        fits.score(data_path("gmm"))


def test_the_genome_has_the_segments_that_the_manual_shows(run):
    genome = SAMPLES / "lambda_phage.fasta"
    bed = run("predict", "-", genome, "--segments", input=run("fit", "hmm", genome, "-k", 2).stdout).stdout
    assert f"```text\n{bed}```" in (SAMPLES.parent / "docs" / "genome.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [("predict", "--keep", "id"), ("impute",)])
def test_files_that_differ_in_capitals_and_order_share_one_header(run, tmp_path, command):
    (tmp_path / "a.csv").write_text("id,eruptions,waiting\nx,2,50\n")
    (tmp_path / "b.csv").write_text("Waiting,eruptions,ID\n50,2,x\n")
    header, first, second = run(*command, fit_path("gmm"), "a.csv", "b.csv").stdout.splitlines()
    assert header.startswith("id,") and first == second


def test_applying_a_fit_loads_nothing_that_fits(run):
    done = run("predict", GMM, data_path("gmm"), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imports = set(done.stderr.split())
    assert "emcli.applying" in imports
    assert not imports & {"emcli.fitting", "emcli.engine", "emcli.analysis", "emcli.plots", "pandas"}


def test_the_ways_of_reading_that_come_from_the_fit_are_named(run, tmp_path):
    (tmp_path / "a.csv").write_text("1,5;2\n2,5;1\n4,5;7\n0,5;3\n")
    (tmp_path / "b.csv").write_text("1,5|2\n")
    run("fit", "gmm", "a.csv", "-k", 1, "--delimiter", ";", "--decimal", ",", "--no-header", "-o", "fit.json")
    done = run("score", "fit.json", "b.csv", "--delimiter", "|")
    assert done.stderr == "Reading b.csv as the fit's data was read: --decimal ',' --no-header\n"
    assert done.json["n"] == 1
