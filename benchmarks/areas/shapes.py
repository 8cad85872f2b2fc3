"""Defaults against defaults, on data of other shapes. The peer makes one start, and may stop far from an optimum."""

from dataclasses import replace

from benchmarks import tour
from benchmarks.bench import Bench, Comparison
from benchmarks.jobs import Job

PEERS = {"gmm": "scikit-learn", "kmeans": "scikit-learn", "lca": "StepMix", "hmm": "hmmlearn"}


def command(bench: Bench, job: Job) -> Comparison:
    files = job.data(bench), job.spec()
    measure = "inertia" if job.model == "kmeans" else "log_likelihood"
    ours = bench.fit(job.model, files[0], "--spec", files[1], value=lambda result: result["fit"][measure])
    return Comparison(ours, bench.peer("peer_defaults", "command", job.model, *files))


def call(bench: Bench, job: Job) -> Comparison:
    ours = replace(command(bench, job).ours, amount=tour.calls(bench, job, ())["fit"])
    return Comparison(ours, bench.inside("peer_defaults", "call", job.model, job.data(bench), job.spec()))
