"""A small and a large job for each model, and more in shapes that the other rows do not have."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.inputs import cached, draw, scratch, table


@cached(".csv")
def clusters(rng, rows: int, columns: int, k: int, spread: float, missing: float = 0.0) -> pd.DataFrame:
    """Of unequal sizes and widths, with centres that have this standard deviation."""
    labels = rng.choice(k, rows, p=rng.dirichlet(np.full(k, 5)))
    values = rng.normal(rng.normal(0, spread, (k, columns))[labels], rng.uniform(0.7, 1.3, (k, columns))[labels])
    return table(values).mask(rng.random(values.shape) < missing)


@cached(".csv")
def answers(rng, rows: int, items: int, categories: int, k: int, missing: float = 0.0) -> pd.DataFrame:
    profiles, labels = rng.dirichlet(np.ones(categories), (items, k)), rng.integers(k, size=rows)
    codes = table(np.array([draw(rng, item[labels]) for item in profiles]).T, "item")
    return ("c" + codes.astype(str)).mask(rng.random(codes.shape) < missing)


@cached(".csv")
def customers(rng, rows: int) -> pd.DataFrame:
    labels = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    columns = {
        "age": rng.normal(25 + 12 * labels, 6),
        "visits": rng.poisson(np.array([1, 6, 3, 12])[labels]),
        "spending": rng.gamma(3, np.array([5, 10, 40, 20])[labels]),
        "plan": np.array(["free", "basic", "plus"])[draw(rng, rng.dirichlet(np.ones(3), 4)[labels])],
    }
    return pd.DataFrame(columns).mask(rng.random((rows, 4)) < 0.05)


@cached(".csv")
def choices(rng, rows: int) -> pd.DataFrame:
    """Eight decisions by each person."""
    person, predictors = np.arange(rows) // 8, rng.normal(size=(rows, 4))
    slopes = rng.normal(0, 1.5, (3, 4))[rng.integers(3, size=rows)[person]]
    bought = rng.logistic((predictors * slopes).sum(axis=1)) > 0
    return table(predictors).assign(person=person, bought=bought.astype(int))


@cached(".csv")
def visits(rng, rows: int) -> pd.DataFrame:
    """Sequences of about ten steps among four states, with twelve symbols."""
    opens = rng.random(rows) < 0.1
    states = rng.integers(4, size=rows + 1)[(opens | (rng.random(rows) < 0.25)).cumsum()]
    pages = draw(rng, rng.dirichlet(np.full(12, 0.5), 4)[states])
    return pd.DataFrame({"visit": opens.cumsum(), "page": np.array(list("abcdefghijkl"))[pages]})


@cached(".txt")
def notes(rng, rows: int, k: int) -> str:
    """Documents of 40 words from 5,000."""
    words = np.array(["".join(letters) for letters in rng.choice(list("bcdfgklmnprstvz"), (5000, 6))])
    topics = draw(rng, rng.dirichlet(np.full(k, 0.1), rows).repeat(40, axis=0))
    tokens = np.empty(len(topics), int)
    for topic, chances in enumerate(rng.dirichlet(np.full(len(words), 0.02), k)):
        tokens[topics == topic] = rng.choice(len(words), np.count_nonzero(topics == topic), p=chances)
    return "".join(" ".join(line) + "\n" for line in words[tokens].reshape(rows, 40))


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    work: str
    model: str
    rows: int
    make: Callable[[int], Path]
    options: dict

    def data(self, bench: Bench) -> Path:
        return self.make(max(bench.size(self.rows), min(self.rows, 1000)))

    def spec(self) -> Path:
        path = scratch(f"{self.name}.yaml")
        path.write_text(json.dumps(self.options))
        return path


def _of(make: Callable[..., Path], *arguments: float) -> Callable[[int], Path]:
    return lambda rows: make(rows, *arguments)


_MIXED = {"families": {"age": "gaussian", "visits": "poisson", "spending": "gamma", "plan": "categorical"}}
_LOGIT = {"k": 3, "family": "bernoulli", "response": "bought", "predictors": "x0,x1,x2,x3", "group": "person"}
_LINKS = {"kind": [], "item0": ["kind"]} | {f"item{j}": ["kind", f"item{j - 1}"] for j in range(1, 8)}
_NETWORK = {"network": _LINKS, "hidden": {"kind": 3}}

# fmt: off
JOBS = [
    Job("gmm-small", "500 × 3, k = 3", "gmm", 500, _of(clusters, 3, 3, 3), {"k": 3}),
    Job("gmm-gaps", "200,000 × 12, 15% missing, k = 5", "gmm", 200_000, _of(clusters, 12, 5, 1.5, 0.15), {"k": 5}),
    Job("kmeans-small", "500 × 3, k = 3", "kmeans", 500, _of(clusters, 3, 3, 3), {"k": 3}),
    Job("kmeans-many", "100,000 × 16, k = 100", "kmeans", 100_000, _of(clusters, 16, 100, 2), {"k": 100}),
    Job("mixture-small", "500 rows of four families, no k", "mixture", 500, customers, _MIXED),
    Job("mixture-large", "200,000 such rows, k = 4", "mixture", 200_000, customers, _MIXED | {"k": 4}),
    Job("lca-small", "500 × 6, no k", "lca", 500, _of(answers, 6, 3, 3, 0.1), {}),
    Job("lca-categories", "100,000 × 10 of 100 categories, k = 5", "lca", 100_000, _of(answers, 10, 100, 5), {"k": 5}),
    Job("dfactor-small", "500 × 6, two factors", "dfactor", 500, _of(answers, 6, 3, 3, 0.1), {"factors": 2}),
    Job("dfactor-large", "100,000 × 15, three factors", "dfactor", 100_000, _of(answers, 15, 4, 6), {"factors": 3}),
    Job("regression-small", "logit, 100 cases of 8 rows, k = 3", "regression", 800, choices, _LOGIT),
    Job("regression-large", "25,000 such cases", "regression", 200_000, choices, _LOGIT),
    Job("hmm-small", "100 sequences of 10 steps, no k", "hmm", 1000, visits, {"group": "visit"}),
    Job("hmm-short", "50,000 sequences of 10 steps, k = 4", "hmm", 500_000, visits, {"group": "visit", "k": 4}),
    Job("bayesnet-small", "500 × 8, a hidden node", "bayesnet", 500, _of(answers, 8, 3, 3, 0.1), _NETWORK),
    Job("bayesnet-large", "200,000 such rows", "bayesnet", 200_000, _of(answers, 8, 3, 3, 0.1), _NETWORK),
    Job("plsa-small", "300 documents, k = 5", "plsa", 300, _of(notes, 5), {"k": 5}),
    Job("plsa-large", "50,000 documents, k = 30", "plsa", 50_000, _of(notes, 30), {"k": 30}),
    Job("lda-small", "300 documents, k = 5", "lda", 300, _of(notes, 5), {"k": 5}),
    Job("lda-large", "50,000 documents, k = 30", "lda", 50_000, _of(notes, 30), {"k": 30}),
]
MORE_JOBS = [
    Job("gmm-many", "100,000 × 4, k = 40", "gmm", 100_000, _of(clusters, 4, 40, 8), {"k": 40}),
    Job("gmm-wide", "10,000 × 200, k = 4", "gmm", 10_000, _of(clusters, 200, 4, 0.5), {"k": 4}),
    Job("gmm-diagonal", "5,000 × 1,000, diagonal, k = 10", "gmm", 5000, _of(clusters, 1000, 10, 0.3),
        {"k": 10, "covariance": "diag"}),
    Job("gmm-unknown", "100,000 × 6, no k", "gmm", 100_000, _of(clusters, 6, 4, 3), {}),
    Job("kmeans-wide", "20,000 × 500, k = 10", "kmeans", 20_000, _of(clusters, 500, 10, 0.25), {"k": 10}),
]
# fmt: on
