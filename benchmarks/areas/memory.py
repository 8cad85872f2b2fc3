"""Peak resident size of whole commands on data that is large for its budget."""

from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.bench import EMCLI, Bench, Comparison, Measurement

ROWS, COLUMNS, K = 5_000_000, 10, 8
BASES, STATES = 100_000_000, 8
_ONE_ITERATION = ("--max-iter", 1, "--starts", 1)


@inputs.cached(".fasta")
def _chromosome(rng, bases: int) -> str:
    lines = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=(bases // 80, 81), dtype=np.uint8)]
    lines[:, -1] = ord("\n")
    return ">chromosome\n" + lines.tobytes().decode()


def _peak(bench: Bench, allowed: float, *arguments: object) -> Comparison:
    peak = bench.inside("peak_memory", EMCLI, *arguments).value
    return Comparison(Measurement(peak / 1e6, unit="MB"), Measurement(allowed / 1e6, unit="MB"))


def _saved(bench: Bench, model: str, data: Path, k: int) -> Path:
    path = inputs.scratch(f"memory-{model}.json")
    bench.emcli("fit", model, data, "-k", k, *_ONE_ITERATION, "-o", path)
    return path


def table(bench: Bench, command: str) -> Comparison:
    """`fit` has a budget of a fifth of the table. `predict` and `score` stream, and are held to the same."""
    data, budget = inputs.gaussians(bench.size(ROWS), COLUMNS, K), bench.size(ROWS) * COLUMNS * 8 // 5
    if command == "fit":
        return _peak(bench, budget + 300e6, "fit", "gmm", data, "-k", K, "--memory", f"{budget // 1024}K")
    return _peak(bench, budget + 300e6, command, _saved(bench, "gmm", inputs.gaussians(10_000, COLUMNS, K), K), data)


def chromosome(bench: Bench, command: str) -> Comparison:
    data = _chromosome(bench.size(BASES))
    if command == "fit":
        return _peak(bench, 1.5e9, "fit", "hmm", data, "-k", STATES, *_ONE_ITERATION)
    fit = _saved(bench, "hmm", _chromosome(80_000), STATES)
    return _peak(bench, 1.5e9, command, fit, data, *(["--segments"] if command == "predict" else []))
