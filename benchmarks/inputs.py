"""Seeded inputs, made once and kept in the user's cache folder."""

import hashlib
import json
import os
import re
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "emcli-benchmarks")
SYMBOLS = list("abcdefgh")


def scratch(name: str) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE / name


def _write(content: pd.DataFrame | dict | str, path: Path) -> None:
    if path.suffix == ".parquet":
        content.to_parquet(path, row_group_size=25_000)
    elif path.suffix == ".csv":
        content.round(5).to_csv(path, index=False)
    else:
        path.write_text(json.dumps(content) if path.suffix == ".json" else content, encoding="utf-8")


def cached(default_suffix: str):
    """Turn `make(rng, *arguments)` into a function from the arguments to a file with what it made."""

    def decorate(make):
        source = Path(make.__code__.co_filename)

        @wraps(make)
        def file(*arguments, suffix: str = default_suffix) -> Path:
            contents = [each.read_bytes() if isinstance(each, Path) else each for each in (source, *arguments)]
            path = scratch(f"{make.__name__}-{hashlib.sha256(repr(contents).encode()).hexdigest()[:12]}{suffix}")
            if not path.exists():
                unfinished = path.with_stem(f"{path.stem}-{os.getpid()}")
                _write(make(np.random.default_rng(0), *arguments), unfinished)
                unfinished.replace(path)
            return path

        return file

    return decorate


def table(values: np.ndarray, prefix: str = "x") -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix(prefix)


def draw(rng, probabilities: np.ndarray) -> np.ndarray:
    """One category from each distribution along the last axis."""
    uniform = rng.random((*probabilities.shape[:-1], 1))
    return (uniform > probabilities.cumsum(axis=-1)[..., :-1]).sum(axis=-1)


def _centres(columns: int, k: int) -> np.ndarray:
    """About six standard deviations apart, whatever the number of columns."""
    return np.random.default_rng(1).normal(0, (18 / columns) ** 0.5, (k, columns))


@cached(".parquet")
def gaussians(rng, rows: int, columns: int, k: int, missing: float = 0.0) -> pd.DataFrame:
    labels = rng.choice(k, rows, p=rng.dirichlet(np.full(k, 20)))
    values = rng.normal(size=(rows, columns))
    for label, centre in enumerate(_centres(columns, k)):
        shape = np.eye(columns) + rng.normal(0, 0.4 / columns**0.5, (columns, columns))
        values[labels == label] = centre + values[labels == label] @ shape
    return table(values).mask(rng.random(values.shape) < missing)


@cached(".json")
def gaussian_start(rng, columns: int, k: int) -> dict:
    means = _centres(columns, k) + rng.normal(0, 2 / columns**0.5, (k, columns))
    covariances = [np.eye(columns).tolist()] * k
    return {"k": k, "init": {"weights": [1 / k] * k, "means": means.tolist(), "covariances": covariances}}


@cached(".csv")
def overlapping(rng, rows: int) -> pd.DataFrame:
    """Three components whose centres are about one and a half standard deviations apart."""
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    centres, scales = np.array([[0, 0], [1.5, 0], [0.5, 1.5]]), np.array([[1, 1], [0.8, 1.2], [1.2, 0.8]])
    return table(rng.normal(centres[labels], scales[labels]))


@cached(".csv")
def groups(rng, count: int, rows: int) -> pd.DataFrame:
    """In each group, two components of its own."""
    group = np.repeat(np.arange(count), rows)
    centres = rng.normal(size=(count, 2, 2)) + np.array([[0, 0], [3, 3]])
    return table(rng.normal(centres[group, rng.integers(2, size=len(group))])).assign(group=group)


@cached(".csv")
def survey(rng, rows: int, items: int, k: int) -> pd.DataFrame:
    """Answers of 1, 2 or 3."""
    profiles = rng.dirichlet(np.full(3, 3), (k, items))
    return table(1 + draw(rng, profiles[rng.integers(k, size=rows)]), "item")


@cached(".csv")
def regressions(rng, rows: int, family: str) -> pd.DataFrame:
    """Three classes, each with its own line in three predictors."""
    labels, predictors = rng.choice(3, rows, p=[0.5, 0.3, 0.2]), rng.normal(size=(rows, 3))
    line = 1 + labels + (predictors * rng.normal(0, 0.4, (3, 3))[labels]).sum(axis=1)
    return table(predictors).assign(y=rng.normal(line, 0.4) if family == "gaussian" else rng.poisson(np.exp(line)))


@cached(".parquet")
def sequence(rng, steps: int, k: int, family: str) -> pd.DataFrame:
    """One sequence, whose state is drawn anew at about every tenth step."""
    states = rng.integers(k, size=steps + 1)[(rng.random(steps) < 0.1).cumsum()]
    if family == "gaussian":
        return pd.DataFrame({"x": rng.normal(2.0 * states)})
    emissions = rng.dirichlet(np.ones(len(SYMBOLS)), k)
    return pd.DataFrame({"symbol": np.array(SYMBOLS)[draw(rng, emissions[states])]})


@cached(".json")
def sequence_start(rng, k: int, family: str) -> dict:
    chain = {"start": [1 / k] * k, "transitions": (0.7 * np.eye(k) + 0.3 / k).tolist()}
    if family == "gaussian":
        means = rng.normal(2.0 * np.arange(k), 0.5)[:, None]
        return {"k": k, "init": chain | {"means": means.tolist(), "covariances": [[[2.0]]] * k}}
    symbol = {"probabilities": rng.dirichlet(np.full(len(SYMBOLS), 3), k).tolist()}
    return {"k": k, "categories": {"symbol": SYMBOLS}, "init": chain | {"columns": {"symbol": symbol}}}


@cached(".csv")
def network_rows(rng, network: Path, rows: int, missing: float) -> pd.DataFrame:
    import pyagrum

    net, codes = pyagrum.loadBN(str(network)), {}
    for node in net.topologicalOrder():
        cpt = net.cpt(node)
        name, *parents = cpt.names  # The array's axes are in the opposite order.
        chances = cpt.toarray()[tuple(codes[parent] for parent in reversed(parents))]
        codes[name] = draw(rng, np.broadcast_to(chances, (rows, chances.shape[-1])))
    states = pd.DataFrame({name: np.array(net.variable(name).labels())[codes[name]] for name in codes})
    return states.mask(rng.random(states.shape) < missing)


@cached(".txt")
def documents(rng, corpus: Path, first: int, last: int) -> str:
    """Some lines of a corpus as plain lower-case words, which every tool splits alike, in random order."""
    lines = corpus.read_text(encoding="utf-8").lower().splitlines()[first:last]
    bags = (re.findall(r"[a-z]{2,}", line) for line in lines)
    return "".join(" ".join(rng.permutation(bag)) + "\n" for bag in bags if bag)
