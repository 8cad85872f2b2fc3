"""Latent class analysis and regression."""

from benchmarks import inputs
from benchmarks.bench import SAMPLES, Bench, Comparison

# The gain per row at which the peers stop. Their defaults are tighter, and would only cost them time.
TOLERANCE = 1e-8


def lca(bench: Bench, script: str) -> Comparison:
    data, k, starts = inputs.survey(bench.size(100_000), 20, 4), 4, 10
    ours = bench.fit("lca", data, "-k", k, "--starts", starts)
    return Comparison.of_likelihoods(ours, bench.peer(script, data, k, starts, TOLERANCE, patience=10))


def bootstrap(bench: Bench) -> Comparison:
    def three_classes(result: dict) -> float:
        return next(entry["log_likelihood"] for entry in result["selection"] if entry["k"] == 3)

    data, replicates = SAMPLES / "gss82.csv", bench.size(200)
    ours = bench.fit("lca", data, "-k", "2..3", "--bootstrap", replicates, value=three_classes)
    return Comparison.of_likelihoods(
        ours, bench.peer("stepmix_bootstrap", data, 2, replicates, TOLERANCE, patience=3.6)
    )


def regression(bench: Bench, family: str) -> Comparison:
    data = inputs.regressions(bench.size(100_000), family)
    ours = bench.fit("regression", data, "-k", 3, "--family", family, "--response", "y", "--predictors", "x0,x1,x2")
    return Comparison.of_likelihoods(ours, bench.peer("flexmix.R", data, 3, family))
