import itertools
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from emcli import InputError
from emcli.analysis.bootstrap import Experiment
from emcli.data.readers import documents
from emcli.engine.problem import Problem
from emcli.fitting import checkpoint, journal, many, snapshots
from emcli.fitting.request import resolve
from emcli.fitting.single import fit_sources
from emcli.monitor import Monitor
from tests.conftest import SAMPLES

FAITHFUL, NOTES = SAMPLES / "faithful.csv", SAMPLES / "notes.txt"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A checkpoint that keeps even the cheapest pass."""
    monkeypatch.setattr(journal, "_SECONDS_FOR_A_RECORD", -1.0)
    monkeypatch.setattr(snapshots, "_SHORTEST_WAIT", 0.0)
    monkeypatch.setattr(snapshots, "_SHARE_OF_TIME", np.inf)
    return tmp_path / "progress"


@pytest.fixture
def fit(monkeypatch):
    """Gives the result and the number of passes that were computed, or is interrupted after `stop` of them."""
    expect = Problem.expect

    def counting(model, data, stop=None, **options):
        passes = itertools.count()

        def counted(problem, params):
            if next(passes) == stop:
                raise KeyboardInterrupt
            return expect(problem, params)

        monkeypatch.setattr(Problem, "expect", counted)
        return fit_sources([data], resolve(model, None, {"starts": 3} | options), Monitor()), next(passes)

    return counting


def stopped(fit, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        fit(*arguments, **options)


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        ("gmm", "faithful.csv", {"k": "1..2", "covariance": "full,tied"}),
        ("lca", "carcinoma.csv", {"k": 2}),
        ("hmm", "faithful.csv", {"k": 2}),
        ("kmeans", "iris.csv", {"k": 5}),
        ("plsa", "notes.txt", {"k": 3, "tol": 1e-4}),
        ("lda", "notes.txt", {"k": "3..4", "learn_alpha": True, "tol": 1e-3, "starts": 2}),
    ],
)
def test_a_stopped_fit_goes_on_to_the_very_same_result(fit, path, model, data, options):
    expected, passes = fit(model, SAMPLES / data, **options)
    for _ in range(2):
        stopped(fit, model, SAMPLES / data, stop=passes // 3, checkpoint=path, **options)
    found, computed = fit(model, SAMPLES / data, checkpoint=path, threads=1, **options)
    assert found == expected and not path.exists()
    assert computed == passes - 2 * (passes // 3)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-7], lambda b: b[:9], lambda b: b + bytes(50), lambda b: b[:900] + b"?" * 9 + b[909:]]
)
def test_a_damaged_record_is_computed_again(fit, path, damage):
    stopped(fit, "gmm", FAITHFUL, k=2, stop=6, checkpoint=path)
    path.write_bytes(damage(path.read_bytes()))
    assert fit("gmm", FAITHFUL, k=2, checkpoint=path)[0] == fit("gmm", FAITHFUL, k=2)[0]


def test_other_data_other_options_and_other_files_are_refused_and_kept(fit, path):
    stopped(fit, "gmm", FAITHFUL, k=2, stop=2, checkpoint=path)
    kept, changed = path.read_bytes(), pd.read_csv(FAITHFUL)
    changed.loc[100, "waiting"] += 1
    with pytest.raises(InputError, match="other data"):
        fit("gmm", changed, k=2, checkpoint=path)
    with pytest.raises(InputError, match="other options"):
        fit("gmm", FAITHFUL, k=2, seed=1, checkpoint=path)
    assert path.read_bytes() == kept
    path.write_text("my thesis")
    with pytest.raises(InputError, match="is no checkpoint"):
        fit("gmm", FAITHFUL, k=2, checkpoint=path)
    assert path.read_text() == "my thesis"


def test_a_topic_model_goes_on_from_any_stage_and_from_disk(fit, path, monkeypatch):
    monkeypatch.setattr(documents, "BATCH_BYTES", 2000)
    options = {"k": 4, "starts": 1, "max_iter": 5}
    expected, passes = fit("lda", NOTES, **options)
    for stop in (passes - 7, passes - 6, passes - 1):  # in the warm-up, at its end, and in the last climb
        stopped(fit, "lda", NOTES, stop=stop, checkpoint=path, **options)
        assert fit("lda", NOTES, checkpoint=path, memory=1, **options) == (expected, passes - stop)


def test_a_topic_models_checkpoint_grows_by_no_more_than_its_trace(fit, path):
    options, sizes = {"k": 4, "starts": 1, "tol": 0, "max_iter": 100, "checkpoint": path}, []
    for _ in range(2):
        stopped(fit, "plsa", NOTES, stop=40, **options)
        sizes.append(path.stat().st_size)
    assert 0 < sizes[1] - sizes[0] < 40 * 50


@pytest.mark.parametrize("kept", [0.1, 0.9])
def test_a_damaged_snapshot_is_passed_over(fit, path, kept):
    stopped(fit, "lda", NOTES, k=4, stop=6, checkpoint=path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert fit("lda", NOTES, k=4, checkpoint=path) == fit("lda", NOTES, k=4)


def test_finished_replicates_of_a_bootstrap_are_kept(fit, path, monkeypatch):
    options, replicate, begun = {"k": "1..2", "bootstrap": 4, "threads": 1}, Experiment.replicate, []
    expected, _ = fit("lca", SAMPLES / "carcinoma.csv", **options)

    def interrupted(experiment, number):
        begun.append(number)
        if len(begun) == 3:
            raise KeyboardInterrupt
        return replicate(experiment, number)

    monkeypatch.setattr(Experiment, "replicate", interrupted)
    stopped(fit, "lca", SAMPLES / "carcinoma.csv", checkpoint=path, **options)
    assert fit("lca", SAMPLES / "carcinoma.csv", checkpoint=path, **options)[0] == expected
    assert begun == [0, 1, 2, 2, 3]


def test_a_refused_fit_leaves_no_checkpoint(fit, path):
    with pytest.raises(InputError, match="distinct"):
        fit("gmm", FAITHFUL, k=500, checkpoint=path)
    assert not path.exists()


def test_a_full_checkpoint_stops_growing_and_the_fit_goes_on(fit, path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MOST_BYTES", 2000)
    stopped(fit, "gmm", FAITHFUL, k=2, stop=6, checkpoint=path)
    assert path.stat().st_size <= 2000
    found, _ = fit("gmm", FAITHFUL, k=2, checkpoint=path)
    assert "keeps no progress" in found["warnings"][0]
    assert found["fit"]["log_likelihood"] == pytest.approx(-1130.26396)


@pytest.mark.parametrize("mode", [{"by": "g"}, {"each": True}])
def test_finished_groups_and_files_are_not_fitted_again(path, tmp_path, monkeypatch, mode):
    files = [tmp_path / f"{number}.csv" for number in range(4)]
    for number, file in enumerate(files):
        file.write_text(f"g,x\nn{number},1\nn{number},{5 + number}\n")
    options = resolve("gmm", None, {"k": 1, "threads": 1, "checkpoint": path} | mode)
    expected = list(many.fit_many(files, options, Monitor()))
    assert list(itertools.islice(many.fit_many(files, options, Monitor()), 3)) == expected[:3]
    with pytest.raises(InputError, match="other data"):
        next(many.fit_many(files[1:], options, Monitor()))
    fitted, fit_one = [], many._fit
    monkeypatch.setattr(many, "_fit", lambda *arguments: fitted.append(arguments[-1]) or fit_one(*arguments))
    assert list(many.fit_many(files, options, Monitor())) == expected
    assert fitted == [3] and not path.exists()


def test_the_command_goes_on_after_sigkill(run, tmp_path):
    np.savetxt(tmp_path / "x.txt", np.random.default_rng(0).normal(size=(40_000, 2)), "%.4f")
    words = "fit gmm x.txt -k 8 --starts 1 --tol 0 --max-iter 150 --no-accelerate -q"
    command, progress = [*words.split(), "--checkpoint", "progress", "-o", "fit.json"], tmp_path / "progress"
    with subprocess.Popen([sys.executable, "-m", "emcli", *command], cwd=tmp_path) as process:
        while process.poll() is None and not progress.exists():
            time.sleep(0.005)
        time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert {file.name for file in tmp_path.iterdir()} == {"x.txt", "progress"}
    run(*command)
    assert (tmp_path / "fit.json").read_text() == run(*words.split()).stdout and not progress.exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_goes_on_with_topics_after_a_signal(run, tmp_path, stop):
    words = ["fit", "lda", str(NOTES), "-k4", "--starts=1", "--tol=0", "--max-iter=1000", "-q"]
    command, progress = [*words, "--checkpoint", "progress", "-o", "fit.json"], tmp_path / "progress"
    with subprocess.Popen([sys.executable, "-m", "emcli", *command], cwd=tmp_path) as process:
        while process.poll() is None and not (progress.exists() and progress.stat().st_size > 1000):
            time.sleep(0.002)
        process.send_signal(stop)
    assert progress.stat().st_size > 1000
    run(*command)
    assert (tmp_path / "fit.json").read_text() == run(*words).stdout
    assert [file.name for file in tmp_path.iterdir()] == ["fit.json"]
