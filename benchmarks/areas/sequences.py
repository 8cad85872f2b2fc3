"""Hidden Markov models."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import SAMPLES, Bench, Comparison


def pass_inputs(bench: Bench, k: int, family: str) -> tuple[Path, Path]:
    return inputs.sequence(bench.size(100_000), k, family), inputs.sequence_start(k, family)


def one_pass(bench: Bench, k: int, family: str) -> Comparison:
    files = pass_inputs(bench, k, family)
    return Comparison(bench.our_pass("hmm", *files), bench.inside("hmmlearn_fixed", "pass", *files))


def decode(bench: Bench, task: str) -> Comparison:
    files = inputs.sequence(bench.size(1_000_000), 4, "gaussian"), inputs.sequence_start(4, "gaussian")
    return Comparison(bench.inside("emcli_decode", task, *files), bench.inside("hmmlearn_fixed", task, *files))


def phage(bench: Bench) -> Comparison:
    data = SAMPLES / "lambda_phage.fasta"
    ours = bench.fit("hmm", data, "-k", 2)
    return Comparison(ours, bench.peer("hmmlearn_optimum", data, 2, ours.value))
