"""Bayesian networks. The oracle enumerates every assignment of all the nodes."""

import itertools

import numpy as np
import pandas as pd

from tests.battery.case import Case


def node(states, parents, table):
    return {"states": states, "parents": parents, "table": table}


def agreement(nodes, frame):
    """Every assignment as a column of states, and its joint probability with each row (rows, assignments)."""
    grid = np.array(list(itertools.product(*(range(len(each["states"])) for each in nodes.values())))).T
    codes, joint = dict(zip(nodes, grid, strict=True)), np.ones((len(frame), grid.shape[1]))
    for name, each in nodes.items():
        joint *= np.array(each["table"])[tuple(codes[member] for member in (*each["parents"], name))]
        if name in frame:
            cells = frame[name].fillna("").to_numpy(str)[:, None]
            joint *= (cells == "") | (cells == np.array(each["states"])[codes[name]])
    return codes, joint


def log_likelihood(parameters, frame):
    return np.log(agreement(parameters["nodes"], frame)[1].sum(1)).sum()


def simulate(nodes, rng, n, hidden=(), gaps=0.0):
    """The nodes are listed parents first."""
    codes, frame = {}, {}
    for name, each in nodes.items():
        rows = np.array(each["table"])[tuple(codes[parent] for parent in each["parents"])]
        codes[name] = (rng.random((n, 1)) > rows.cumsum(-1)[..., :-1]).sum(-1)
        if name not in hidden:
            frame[name] = np.where(rng.random(n) < gaps, None, np.array(each["states"], object)[codes[name]])
    return pd.DataFrame(frame)


def structure(nodes):
    return {name: each["parents"] for name, each in nodes.items()}


LAWN = {
    "sky": node(["clear", "dull", "grey"], [], [0.5, 0.2, 0.3]),
    "hose": node(["no", "yes"], ["sky"], [[0.3, 0.7], [0.6, 0.4], [0.85, 0.15]]),
    "rain": node(["no", "yes"], ["sky"], [[0.85, 0.15], [0.5, 0.5], [0.25, 0.75]]),
    "wet": node(["no", "yes"], ["rain", "hose"], [[[0.9, 0.1], [0.25, 0.75]], [[0.3, 0.7], [0.1, 0.9]]]),
}
_SIGN = [[0.9, 0.1], [0.15, 0.85]]
TRAITS = {
    "first": node(["0", "1"], [], [0.65, 0.35]),
    "second": node(["0", "1"], ["first"], [[0.85, 0.15], [0.3, 0.7]]),
    **{name: node(["no", "yes"], ["first"], _SIGN) for name in "abc"},
    **{name: node(["no", "yes"], ["second"], _SIGN) for name in "def"},
}


def _case(name, nodes, hidden, gaps, renamed):
    options = {"network": structure(nodes), "hidden": dict.fromkeys(hidden, 2) or None}
    truth = {"nodes": {key: {"table": each["table"]} for key, each in nodes.items()}}
    return Case(
        name,
        "bayesnet",
        options,
        lambda rng, n: simulate(nodes, rng, n, hidden, gaps),
        log_likelihood,
        truth,
        tolerance=0.06,
        renamed=renamed,
    )


CASES = [
    _case("bayesnet-gaps", LAWN, (), 0.25, ("sky", "wet")),
    _case("bayesnet-hidden", TRAITS, ("first", "second"), 0.1, ("a", "f")),
]
