"""Gaussian mixtures and k-means."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.bench import EMCLI, SAMPLES, Bench, Comparison, Measurement, log_likelihood

ROWS, COLUMNS, K = 1_000_000, 10, 8


def _large_csv(bench: Bench) -> Path:
    return inputs.gaussians(bench.size(ROWS), COLUMNS, K, suffix=".csv")


def pass_inputs(bench: Bench, rows: int, columns: int = COLUMNS, k: int = K) -> tuple[Path, Path]:
    """A table and starting values. However quick the run, each component gets more rows than columns."""
    return inputs.gaussians(max(bench.size(rows), 4 * columns * k), columns, k), inputs.gaussian_start(columns, k)


def one_pass(bench: Bench, rows: int, columns: int, k: int) -> Comparison:
    files = pass_inputs(bench, rows, columns, k)
    return Comparison(bench.our_pass("gmm", *files), bench.inside("sklearn_gmm_pass", *files))


def missing_cells(bench: Bench) -> Comparison:
    complete, start = pass_inputs(bench, 100_000)
    gaps = inputs.gaussians(bench.size(100_000), COLUMNS, K, 0.1)
    return Comparison(bench.our_pass("gmm", gaps, start), bench.our_pass("gmm", complete, start))


def large(bench: Bench, threads: int) -> Comparison:
    data, bench = _large_csv(bench), replace(bench, threads=threads)
    return Comparison.of_likelihoods(bench.fit("gmm", data, "-k", K), bench.peer("sklearn_gmm", data, K))


def peak_memory(bench: Bench) -> Comparison:
    peak = bench.inside("peak_memory", EMCLI, "fit", "gmm", _large_csv(bench), "-k", K, "--threads", 1).value
    allowed = 3 * bench.size(ROWS) * COLUMNS * 8 / 1e6 + 300
    return Comparison(Measurement(peak / 1e6, unit="MB"), Measurement(allowed, unit="MB"))


def faithful(bench: Bench, script: str) -> Comparison:
    data = SAMPLES / "faithful.csv"
    return Comparison.of_likelihoods(bench.fit("gmm", data, "-k", 2), bench.peer(script, data, 2))


def optimum(bench: Bench) -> Comparison:
    data = inputs.overlapping(bench.size(100_000))
    ours = bench.fit("gmm", data, "-k", 3)
    return Comparison(ours, bench.peer("sklearn_gmm_optimum", data, 3, ours.value, patience=1.5))


def structures(bench: Bench) -> Comparison:
    data, most = SAMPLES / "iris.csv", bench.size(9)
    ours = bench.fit("gmm", data, "--covariance", "all", "-k", f"1..{most}", value=lambda result: result)
    sound = {
        f"{entry['covariance']} {entry['k']}": entry["log_likelihood"]
        for entry in ours.value["selection"]
        if entry["status"] != "degenerate" and entry["log_likelihood"] is not None
    }
    theirs = bench.inside("mclust_cells.R", data, most).value
    gains = {cell: sound.get(cell, float("-inf")) - value for cell, value in theirs.items()}
    better = sum(gain > 0.01 for gain in gains.values())
    worse = [f"{cell} ({gain:.2f})" for cell, gain in gains.items() if gain < -0.01]
    note = (
        f"The values are of each tool's choice by BIC. Of the {len(gains)} cells where mclust's fit is sound, our "
        f"log-likelihood is higher in {better}, equal in {len(gains) - better - len(worse)} and lower in {len(worse)}"
    )
    note += f": {', '.join(worse)}." if worse else "."
    peer = bench.peer("mclust_sweep.R", data, most)
    return Comparison(replace(ours, value=log_likelihood(ours.value)), peer, note, bool(worse))


def kmeans(bench: Bench) -> Comparison:
    data = _large_csv(bench)
    ours = bench.fit("kmeans", data, "-k", K, value=lambda result: result["fit"]["inertia"])
    return Comparison(ours, bench.peer("sklearn_kmeans", data, K, ours.value))


def predict(bench: Bench) -> Comparison:
    data = _large_csv(bench)
    fit, our_file, their_file = map(inputs.scratch, ("fit.json", "ours.csv", "theirs.csv"))
    fit.write_text(bench.fit("gmm", data, "-k", K, value=json.dumps).value)
    ours = replace(bench.emcli("predict", fit, data, "-o", our_file), value=None)
    peer = bench.peer("sklearn_predict", fit, data, their_file)
    if peer.capped:
        return Comparison(ours, peer)
    our_labels, their_labels = (pd.read_csv(file, usecols=["label"])["label"] for file in (our_file, their_file))
    differing = (our_labels != their_labels).sum()
    return Comparison(ours, peer, f"{differing} labels differ." if differing else "", bool(differing))


def many_groups(bench: Bench, threads: int) -> Comparison:
    data = inputs.groups(bench.size(1000), 200)
    ours = replace(bench, threads=threads).emcli("fit", "gmm", data, "-k", 2, "--by", "group", "--starts", 10)
    total = sum(log_likelihood(json.loads(line)) for line in ours.value.splitlines())
    comparison = Comparison.of_likelihoods(replace(ours, value=total), _loop(bench, data))
    return replace(comparison, note="The loop runs on one thread, as two make it slower." if threads > 1 else "")


@cache
def _loop(bench: Bench, data: Path) -> Measurement:
    return bench.peer("sklearn_groups", data, 2, 10, patience=2)
