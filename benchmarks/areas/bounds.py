"""A pass against the least that this machine could take for its multiply-adds, or to read its data once."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks import inputs
from benchmarks.areas import mixtures, sequences, topics
from benchmarks.bench import Bench, Comparison, Measurement

ROWS = 100_000


def rates(bench: Bench) -> tuple[float, float]:
    """GFLOP/s and GB/s."""
    return bench.inside("machine_rates").value


def _against(bench: Bench, ours: Measurement, rows: int, multiply_adds: float, size: float) -> Comparison:
    """The last two are for one row, and `size` is in bytes."""
    flops, bandwidth = rates(bench)
    least = rows * max(2 * multiply_adds / flops, size / bandwidth) / 1e9
    return Comparison(replace(ours, value=None), Measurement(least))


def gmm(bench: Bench, rows: int, d: int, k: int) -> Comparison:
    ours = bench.our_pass("gmm", *mixtures.pass_inputs(bench, rows, d, k))
    return _against(bench, ours, bench.size(rows), k * (d + 1) * (d + 2), 8 * d)


def diagonal(bench: Bench) -> Comparison:
    data = mixtures.pass_inputs(bench, 20_000, 100, 10)[0]
    return _against(bench, bench.our_pass("gmm", data, k=10, covariance="diag"), bench.size(20_000), 4 * 10 * 100, 800)


def kmeans(bench: Bench) -> Comparison:
    ours = bench.our_pass("kmeans", mixtures.pass_inputs(bench, ROWS)[0], k=40)
    return _against(bench, ours, bench.size(ROWS), (40 + 1) * 10, 80)


def lca(bench: Bench) -> Comparison:
    ours = bench.our_pass("lca", inputs.survey(bench.size(ROWS), 20, 4), k=4)
    return _against(bench, ours, bench.size(ROWS), 2 * 4 * 20, 20)


def regression(bench: Bench) -> Comparison:
    ours = bench.our_pass("regression", inputs.regressions(bench.size(ROWS), "gaussian"), k=3, response="y")
    return _against(bench, ours, bench.size(ROWS), 3 * (4 + 5 * 6 / 2), 32)


def hmm(bench: Bench, k: int) -> Comparison:
    ours = bench.our_pass("hmm", *sequences.pass_inputs(bench, k, "categorical"))
    return _against(bench, ours, bench.size(ROWS), 3 * k * k, 1)


def plsa(bench: Bench) -> Comparison:
    data, _ = topics.split(bench)
    ours, lines = bench.our_pass("plsa", data, k=topics.K, **topics.EVERY_WORD), data.read_text().splitlines()
    return _against(bench, ours, sum(len(set(line.split())) for line in lines), 3 * topics.K, 12)


BOUNDS: list[tuple[str, str, Callable[[Bench], Comparison]]] = [
    ("gmm-2", "100,000 × 2, k = 4", lambda bench: gmm(bench, ROWS, 2, 4)),
    ("gmm-10", "100,000 × 10, k = 8", lambda bench: gmm(bench, ROWS, 10, 8)),
    ("gmm-32", "50,000 × 32, k = 16", lambda bench: gmm(bench, 50_000, 32, 16)),
    ("gmm-100", "20,000 × 100, k = 10", lambda bench: gmm(bench, 20_000, 100, 10)),
    ("diagonal", "20,000 × 100, k = 10", diagonal),
    ("kmeans", "100,000 × 10, k = 40", kmeans),
    ("lca", "100,000 × 20, k = 4", lca),
    ("regression", "100,000 rows, 4 terms, k = 3", regression),
    ("hmm-2", "100,000 steps, 2 states", lambda bench: hmm(bench, 2)),
    ("hmm-32", "100,000 steps, 32 states", lambda bench: hmm(bench, 32)),
    ("plsa", "20 topics", plsa),
]
