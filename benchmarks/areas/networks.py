"""Bayesian networks."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Measurement, Skipped


def _rows(bench: Bench, count: int) -> Path:
    if bench.network is None:
        raise Skipped("give --network, the alarm network as a BIF file")
    return inputs.network_rows(bench.network, max(bench.size(count), 100), 0.2)


def _our_pass(bench: Bench, data: Path) -> Measurement:
    return bench.our_pass("bayesnet", data, network=str(bench.network))


def one_pass(bench: Bench) -> Comparison:
    data = _rows(bench, 1000)
    return Comparison(_our_pass(bench, data), bench.inside("pyagrum_pass", data, bench.network))


def tenfold(bench: Bench) -> Comparison:
    return Comparison(_our_pass(bench, _rows(bench, 100_000)), _our_pass(bench, _rows(bench, 10_000)))
