import json
import os
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from emcli import EmcliError, InputError
from emcli.data import partition
from emcli.fitting.many import fit_many
from emcli.fitting.request import resolve
from emcli.fitting.single import fit_sources
from emcli.monitor import Monitor
from emcli.runtime import processes
from emcli.runtime.processes import map_forked


def many(model, *sources, **options):
    return [line.document for line in fit_many(sources, resolve(model, None, options), Monitor())]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def sites(tmp_path):
    """Three groups whose rows are mixed, the first to appear being the last by name."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"site": ["z", "01", "1"] * 40, "x": rng.normal(6 * rng.integers(2, size=120)).round(3)})
    table.to_csv(tmp_path / "sites.csv", index=False)
    return table


def test_each_group_gets_the_fit_of_its_own_rows(run, sites):
    found = lines(run("fit", "gmm", "sites.csv", "-k", 2, "--by", "site", "--starts", 3, "--threads", 2).stdout)
    assert [line["group"] for line in found] == ["z", "01", "1"]
    for line in found:
        rows = sites.loc[sites.site == line["group"], ["x"]]
        alone = fit_sources([rows], resolve("gmm", None, {"k": 2, "starts": 3}), Monitor())
        assert (line["parameters"], line["fit"]) == (alone["parameters"], alone["fit"])


def test_workers_threads_and_disk_change_nothing(sites, monkeypatch):
    options = {"k": 2, "by": "site", "starts": 3}
    expected = many("gmm", sites, threads=1, **options)
    assert many("gmm", sites, threads=7, **options) == expected
    assert many("gmm", sites, threads=2, memory=100, **options) == expected
    monkeypatch.setattr(processes, "_may_fork", lambda: False)
    assert many("gmm", sites, threads=2, **options) == expected


@pytest.mark.parametrize("rows_in_a_batch", [5, 1000])
def test_a_group_may_span_files(sites, monkeypatch, rows_in_a_batch):
    monkeypatch.setattr(partition, "batch_rows", lambda _: rows_in_a_batch)
    for line in many("gmm", sites[:50], sites[50:], k=1, by="SITE", threads=1):
        x = sites.x[sites.site == line["group"]]
        assert line["fit"]["log_likelihood"] == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std(ddof=0)).sum())


def test_a_group_that_fails_spoils_no_other(run, sites, tmp_path):
    sites.loc[1, "site"] = "lone [/s]"
    sites.to_csv(tmp_path / "sites.csv", index=False)
    done = run("fit", "gmm", "sites.csv", "-k", 2, "--by", "site", "--starts", 2, "-o", "fits.jsonl", exit=3)
    found = lines((tmp_path / "fits.jsonl").read_text())
    assert ["error" in line for line in found] == [False, True, False, False]
    assert list(found[1]) == ["format", "model", "group", "error"]
    assert "lone [/s]" in done.stderr and "3 fitted, 1 failed" in done.stderr


def test_each_group_starts_from_its_own_earlier_fit(sites, tmp_path):
    earlier = many("gmm", sites, k=1, by="site", threads=1)
    (tmp_path / "fits.jsonl").write_text("\n".join(map(json.dumps, reversed(earlier))))
    again = many("gmm", sites, by="site", init=tmp_path / "fits.jsonl", max_iter=0, threads=1)
    assert [line["parameters"] for line in again] == [line["parameters"] for line in earlier]


def test_documents_are_fitted_by_group():
    table = pd.DataFrame({"g": list("abab"), "text": ["cat cat dog", "fish", "dog cat", "fish dog"]})
    found = many("plsa", table, k=1, by="g", text="text", min_count=1, max_share=1, threads=1)
    topics = [dict(zip(line["parameters"]["vocabulary"], *line["parameters"]["topics"], strict=True)) for line in found]
    assert topics[0] == pytest.approx({"cat": 0.6, "dog": 0.4, "fish": 0}, abs=0.02)
    assert topics[1] == pytest.approx({"cat": 0, "dog": 1 / 3, "fish": 2 / 3}, abs=0.02)


def test_columns_and_categories_are_chosen_once():
    table = pd.DataFrame({"g": list("aaabbb"), "id": range(6), "answer": ["no", "no", "no", "no", "yes", "yes"]})
    first, second = many("lca", table, k=1, by="g", threads=1)
    assert first["parameters"]["columns"]["answer"]["categories"] == ["no", "yes"]
    assert first["parameters"]["columns"]["answer"]["probabilities"] == [[1, 0]]
    assert second["fit"]["log_likelihood"] == pytest.approx(np.log(1 / 3) + 2 * np.log(2 / 3))
    assert "'id' is left out" in first["warnings"][0] and first["warnings"] == second["warnings"]


def test_sequences_stay_whole_within_a_group():
    table = pd.DataFrame({"g": list("ab" * 6), "trial": [1] * 6 + [2] * 6, "s": list("xyxyyxxxyxyy")})
    by_trial = many("hmm", table, k=1, by="g", group="trial", threads=1)
    assert [(line["data"]["units"], line["data"]["rows"]) for line in by_trial] == [(2, 6), (2, 6)]
    assert [line["data"]["units"] for line in many("hmm", table[["g", "s"]], k=1, by="g", threads=1)] == [1, 1]


def test_each_file_stands_alone(run, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n6\n")
    (tmp_path / "b.csv").write_text("y\n1\n2\nca. 3\n")
    (tmp_path / "c.csv").write_text("z\n10\n30\n")
    names = ["c.csv", "b.csv", "absent.csv", "a.csv"]
    found = lines(run("fit", "gmm", *names, "-k", 1, "--each", "--threads", 2, exit=3).stdout)
    assert [line["file"] for line in found] == names
    assert [found[0]["parameters"]["means"], found[3]["parameters"]["means"]] == [[[20]], [[3]]]
    assert "line 4" in found[1]["error"] and "Cannot read" in found[2]["error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "site", "each": True}, "not both"),
        ({"by": "site", "trace": "trace.jsonl"}, "one fit"),
        ({"by": "site", "cluster": "local"}, "Remove --cluster"),
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": "site", "missing": "z"}, "row 1: the --by column 'site' is missing"),
    ],
)
def test_refusals(sites, options, words):
    with pytest.raises(InputError, match=words):
        many("gmm", sites, k=1, **options)


def test_the_forked_map_keeps_the_order_of_results_and_errors():
    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(map_forked(lambda number: 60 // (4 - number), range(50), 3))
    assert found == [15, 20, 30, 60]


@pytest.mark.skipif(not processes._may_fork(), reason="Workers are threads here.")
def test_workers_end_with_the_map_and_a_death_is_noticed():
    with closing(map_forked(lambda _: os.getpid(), range(10**9), 2)) as results:
        worker = next(results)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    with pytest.raises(EmcliError, match="worker was killed"):
        list(map_forked(lambda _: os._exit(9), range(4), 2))
