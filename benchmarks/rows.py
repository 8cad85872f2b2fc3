"""The table of benchmarks. A ratio is the peer's time over ours, so "within 5 times" is written 1/5."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.areas import bounds, classes, memory, mixtures, networks, scale, sequences, shapes, topics
from benchmarks.bench import Bench, Comparison
from benchmarks.jobs import JOBS, MORE_JOBS


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    peer: str
    must: str
    aim: str
    measure: Callable[[Bench], Comparison]
    needs: tuple[str, ...] | None = None  # packages, where the peer's name is not that of one

    @property
    def packages(self) -> tuple[str, ...]:
        return (self.peer,) if self.needs is None else self.needs


def matches(name: str, words: list[str]) -> bool:
    return not words or any(set(word.lower().split("-")) <= set(name.split("-")) for word in words)


_WITH_PEERS = ("gmm-small", "kmeans-small", "kmeans-many", "lca-categories", "hmm-short")

# fmt: off
ROWS = [
    *(
        Row(f"gmm-pass-{columns}", f"pass, {rows:,} × {columns}, k = {k}", "scikit-learn", must, aim,
            partial(mixtures.one_pass, rows=rows, columns=columns, k=k))
        for rows, columns, k, must, aim in [
            (100_000, 2, 4, "20", "40"),
            (100_000, 10, 8, "8", "20"),
            (50_000, 32, 16, "3", "6"),
            (20_000, 100, 10, "2", "4"),
        ]
    ),
    Row("gmm-pass-missing", "pass, 100,000 × 10, 10% missing", "emcli, complete data", "1/5", "",
        mixtures.missing_cells, needs=()),
    Row("gmm-large", "command, 1M × 10 CSV, k = 8", "scikit-learn", "4", "8",
        partial(mixtures.large, threads=1)),
    Row("gmm-large-cores", "the same, two threads each", "scikit-learn", "4", "8", partial(mixtures.large, threads=2)),
    Row("gmm-memory", "peak memory, 1M × 10 CSV, k = 8", "3 × data + 300 MB", "1", "", mixtures.peak_memory, needs=()),
    Row("gmm-faithful-sklearn", "command, Old Faithful", "scikit-learn", "2.5", "",
        partial(mixtures.faithful, script="sklearn_gmm")),
    Row("gmm-faithful-mclust", "command, Old Faithful", "mclust", "", "1",
        partial(mixtures.faithful, script="mclust_fit.R")),
    Row("gmm-optimum", "to the optimum, 100,000 overlapping rows", "scikit-learn", "30", "200", mixtures.optimum),
    Row("gmm-structures", "command, iris, 14 structures, k = 1..9", "mclust", "1/15", "1/3", mixtures.structures),
    Row("gmm-predict", "command, predict 1M × 10 to CSV", "scikit-learn", "3", "", mixtures.predict),
    Row("gmm-groups", "command, 1,000 groups, ten starts each", "scikit-learn", "3", "10",
        partial(mixtures.many_groups, threads=1)),
    Row("gmm-groups-cores", "the same, emcli on two cores", "scikit-learn", "3", "10",
        partial(mixtures.many_groups, threads=2)),
    Row("kmeans", "to the same inertia, 1M × 10 CSV, k = 8", "scikit-learn", "1.5", "3", mixtures.kmeans),

    *(
        Row(f"hmm-pass-{family}-{k}", f"pass, 100,000 steps, {k} states", "hmmlearn", must, aim,
            partial(sequences.one_pass, k=k, family=family))
        for family in ("categorical", "gaussian")
        for k, must, aim in [(2, "4", "10"), (4, "4", "10"), (8, "4", "10"), (32, "3", "6")]
    ),
    Row("hmm-optimum", "to the optimum, lambda phage", "hmmlearn", "5", "20", sequences.phage),
    Row("hmm-viterbi", "path, 1M steps, 4 states", "hmmlearn", "2", "", partial(sequences.decode, task="path")),
    Row("hmm-viterbi-posteriors", "path and posteriors, 1M steps, 4 states", "hmmlearn", "", "",
        partial(sequences.decode, task="posteriors")),

    *(
        Row(f"lca-{peer.lower()}", "command, 100,000 × 20, ten starts", peer, "10", "50",
            partial(classes.lca, script=script))
        for peer, script in [("poLCA", "polca.R"), ("StepMix", "stepmix_lca")]
    ),
    Row("lca-bootstrap", "command, gss82, 200 replicates", "StepMix", "10", "", classes.bootstrap),
    *(
        Row(f"regression-{family}", "command, 100,000 rows, k = 3", "flexmix", "10", "50",
            partial(classes.regression, family=family))
        for family in ("gaussian", "poisson")
    ),

    Row("bayesnet-pass", "pass, 1,000 rows, 20% missing", "pyAgrum", "100", "500", networks.one_pass),
    Row("bayesnet-tenfold", "pass, 100,000 rows", "emcli, 10,000 rows", "1/11", "",
        networks.tenfold, needs=("pyAgrum",)),

    Row("plsa-pass", "pass, 20 topics", "scikit-learn", "6", "12", topics.plsa_pass),
    Row("lda", "to the perplexity of 1,000 sweeps, 20 topics", "tomotopy", "5", "15", topics.lda),

    *(
        Row(f"shape-{job.name}-{measure.__name__}", f"{measure.__name__}, {job.work}", shapes.PEERS[job.model], "", "",
            partial(measure, job=job))
        for job in sorted([*(job for job in JOBS if job.name in _WITH_PEERS), *MORE_JOBS], key=lambda job: job.model)
        for measure in (shapes.command, shapes.call)
    ),

    *(Row(f"bound-{name}", f"pass, {work}", "this machine at best", "", "", measure, needs=())
      for name, work, measure in bounds.BOUNDS),

    Row("scale-tenfold", "gmm pass, 1M × 10", "emcli, 100,000 rows", "1/11", "", scale.tenfold, needs=()),
    Row("scale-threads", "gmm pass, 1M × 10, two threads", "emcli, one thread", "1.5", "1.9", scale.threads, needs=()),
    Row("scale-disk", "gmm pass, 1M × 10, from disk", "emcli, in memory", "2/3", "", scale.disk, needs=()),
    Row("scale-cluster", "gmm pass, 400,000 × 32, two workers", "emcli, one worker", "1.5", "",
        scale.workers, needs=("distributed",)),

    *(Row(f"memory-table-{command}", f"peak memory, {command}, 5M × 10 Parquet", "a fifth of the data + 300 MB",
          "1", "", partial(memory.table, command=command), needs=()) for command in ("fit", "predict", "score")),
    *(Row(f"memory-chromosome-{command}", f"peak memory, {command}, 100M bases, 8 states", "1.5 GB", "1", "",
          partial(memory.chromosome, command=command), needs=()) for command in ("fit", "predict", "score")),
]
# fmt: on
