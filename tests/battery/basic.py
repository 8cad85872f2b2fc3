"""Every family in a mixture and in an HMM, every covariance structure, and k-means. The oracles use scipy.stats."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from emcli.options import STRUCTURES
from tests.battery.case import Case

WEIGHTS = [0.65, 0.35]
TRANSITIONS = [[0.95, 0.05], [0.12, 0.88]]
LENGTH = 50


def distribution(column, c, trials=None):
    """One column in component c."""
    match column["family"]:
        case "gaussian":
            return stats.norm(column["means"][c], np.sqrt(column["variances"][c]))
        case "poisson":
            return stats.poisson(column["rates"][c])
        case "exponential":
            return stats.expon(scale=1 / column["rates"][c])
        case "gamma":
            return stats.gamma(column["shapes"][c], scale=1 / column["rates"][c])
        case "bernoulli":
            return stats.bernoulli(column["probabilities"][c])
        case "binomial":
            return stats.binom(trials, column["probabilities"][c])
        case "negative-binomial":
            size = 1 / column["dispersions"][c]
            return stats.nbinom(size, size / (size + column["means"][c]))


def joint_distribution(parameters, c, seen):
    """The columns `seen` of a gmm or a Student t, in component c."""
    mean = np.array(parameters["means"][c])[seen]
    if "scales" in parameters:
        scale = np.array(parameters["scales"][c])[np.ix_(seen, seen)]
        return stats.multivariate_t(mean, scale, parameters["degrees_of_freedom"][c])
    spread = (
        np.diag(parameters["variances"][c]) if "variances" in parameters else np.array(parameters["covariances"][c])
    )
    return stats.multivariate_normal(mean, spread[np.ix_(seen, seen)])


def log_densities(parameters, frame):
    """(k, rows), with missing cells summed out."""
    k = len(parameters.get("weights") or parameters["start"])
    total = np.zeros((k, len(frame)))
    if "means" in parameters:
        values = frame.filter(regex=r"^x\d$").to_numpy()
        for seen in (pattern for pattern in np.unique(~np.isnan(values), axis=0) if pattern.any()):
            rows = (~np.isnan(values) == seen).all(1)
            total[:, rows] += [
                np.atleast_1d(joint_distribution(parameters, c, seen).logpdf(values[rows][:, seen])) for c in range(k)
            ]
        return total
    for name, column in parameters["columns"].items():
        seen = frame[name].notna().to_numpy()
        for c in range(k):
            if column["family"] == "categorical":
                chances = dict(zip(column["categories"], column["probabilities"][c], strict=True))
                total[c, seen] += np.log(frame[name][seen].map(chances).to_numpy(float))
            else:
                each = distribution(column, c, frame["trials"][seen] if "trials" in frame else None)
                total[c, seen] += (each.logpdf if hasattr(each.dist, "pdf") else each.logpmf)(frame[name][seen])
    return total


def emit(truth, components, rng, gaps):
    n, k = len(components), components.max() + 1
    columns = {}
    if "means" in truth:
        seen = np.ones(len(truth["means"][0]), bool)
        draws = np.array([joint_distribution(truth, c, seen).rvs(n, random_state=rng).reshape(n, -1) for c in range(k)])
        columns = {f"x{j}": values for j, values in enumerate(draws[components, np.arange(n)].T)}
    trials = rng.integers(5, 20, n)
    for name, column in truth.get("columns", {}).items():
        if column["family"] == "categorical":
            draws = [rng.choice(column["categories"], n, p=chances) for chances in column["probabilities"]]
        else:
            draws = [distribution(column, c, trials).rvs(n, random_state=rng) for c in range(k)]
        columns[name] = np.array(draws)[components, np.arange(n)]
    frame = pd.DataFrame(columns)
    frame = frame.mask(rng.random(frame.shape) < gaps)
    binomial = any(column["family"] == "binomial" for column in truth.get("columns", {}).values())
    return frame.assign(trials=trials) if binomial else frame


def simulate_mixture(truth, gaps, rng, n):
    return emit(truth, rng.choice(len(truth["weights"]), n, p=truth["weights"]), rng, gaps).dropna(how="all")


def mixture_oracle(parameters, frame):
    return logsumexp(log_densities(parameters, frame), b=np.array(parameters["weights"])[:, None], axis=0).sum()


def simulate_chain(truth, gaps, rng, n):
    states = np.zeros(n, int)
    for t in range(n):
        states[t] = rng.random() > (truth["transitions"][states[t - 1]][0] if t % LENGTH else 0.7)
    return emit(truth, states, rng, gaps).assign(sequence=np.arange(n) // LENGTH)


def chain_oracle(parameters, frame):
    densities, total = log_densities(parameters, frame).T, 0.0
    for rows in frame.groupby("sequence").indices.values():
        reach = np.array(parameters["start"])
        for line in densities[rows]:
            joint = reach * np.exp(line)
            total += np.log(joint.sum())
            reach = joint / joint.sum() @ parameters["transitions"]
    return total


def mixture(name, model, options, emissions, gaps=0.05, **more):
    truth = {"weights": WEIGHTS, **emissions}
    return Case(name, model, {"k": 2, **options}, partial(simulate_mixture, truth, gaps), mixture_oracle, truth, **more)


def chain(name, options, emissions, gaps=0.05, **more):
    truth = {"transitions": TRANSITIONS, **emissions}
    options = {"k": 2, "group": "sequence", **options}
    return Case(f"hmm-{name}", "hmm", options, partial(simulate_chain, truth, gaps), chain_oracle, truth, **more)


def structured(name):
    """Two components in three columns that use all the freedom of a structure."""
    volume, shape, orientation = name
    volumes = [1.0, 1.0 if volume == "E" else 2.0]
    shapes = {"I": [[1, 1, 1]] * 2, "E": [[3, 1, 1 / 3]] * 2, "V": [[3, 1, 1 / 3], [0.5, 4, 0.5]]}[shape]
    turns = [stats.special_ortho_group.rvs(3, random_state=seed) for seed in (1, 1 if orientation == "E" else 2)]
    variances = np.array(volumes)[:, None] * shapes
    means = {"means": [[0, 0, 0], [4, 3, -3]]}
    if orientation == "I":
        return means | {"variances": variances.tolist()}
    return means | {
        "covariances": [(turn * each @ turn.T).tolist() for turn, each in zip(turns, variances, strict=True)]
    }


def columns(family, **values):
    """Each keyword gives one column's values."""
    return {"columns": {name: {"family": family, **own} for name, own in values.items()}}


def labels(*probabilities):
    return {"categories": ["a", "b", "c"][: len(probabilities[0])], "probabilities": probabilities}


STUDENT = {"means": [[0, 0], [8, 6]], "scales": [[[1, 0.5], [0.5, 1]], [[2, 0], [0, 1]]], "degrees_of_freedom": [3, 4]}
FAMILIES = {
    "gaussian": columns("gaussian", u={"means": [0, 4], "variances": [1, 2]}, v={"means": [5, 2], "variances": [2, 1]}),
    "student": STUDENT,
    "poisson": columns("poisson", u={"rates": [2, 9]}, v={"rates": [5, 0.5]}),
    "exponential": columns("exponential", u={"rates": [0.2, 4]}, v={"rates": [3, 0.3]}),
    "gamma": columns("gamma", u={"shapes": [2, 12], "rates": [2, 1.5]}, v={"shapes": [8, 1], "rates": [1, 1]}),
    "negative-binomial": columns(
        "negative-binomial",
        u={"means": [3, 40], "dispersions": [0.5, 0.1]},
        v={"means": [20, 2], "dispersions": [0.2, 0.6]},
    ),
    "binomial": columns("binomial", u={"probabilities": [0.2, 0.7]}, v={"probabilities": [0.5, 0.9]}),
    "bernoulli": columns("bernoulli", **{name: {"probabilities": [0.15, 0.85]} for name in "uvwz"}),
    "categorical": columns(
        "categorical",
        u=labels([0.7, 0.2, 0.1], [0.1, 0.2, 0.7]),
        v=labels([0.9, 0.1], [0.2, 0.8]),
        w=labels([0.1, 0.8, 0.1], [0.6, 0.1, 0.3]),
    ),
}
MIXED = {
    "columns": {
        "u": FAMILIES["gaussian"]["columns"]["u"],
        "v": FAMILIES["poisson"]["columns"]["v"],
        "w": FAMILIES["categorical"]["columns"]["w"],
    }
}
INVARIANCES = {
    "gaussian": {"shifted": ("u",), "scaled": ("v",)},
    "student": {"shifted": ("x0",), "scaled": ("x1",), "tolerance": 0.3},
    "exponential": {"scaled": ("u",)},
    "gamma": {"scaled": ("u",)},
    "categorical": {"renamed": ("u",)},
}


def family_options(family):
    return {"family": family, **({"trials": "trials"} if family == "binomial" else {})}


def keeps_units(structure):
    return {
        "shifted": ("x0",),
        "scaled": ("x1",) if structure[1] != "I" and structure[2] in ("I", structure[1]) else (),
    }


def kmeans_oracle(parameters, frame):
    return np.nansum((frame.to_numpy()[:, None] - parameters["centers"]) ** 2, axis=2).min(1).sum()


BLOBS = {"weights": WEIGHTS, "means": [[0, 0], [7, 7]], "variances": [[1, 1], [1, 1]]}
MIXED_OPTIONS = {"families": {"u": "gaussian", "v": "poisson"}}
CASES = [
    mixture("gmm-complete", "gmm", {}, structured("VVV"), gaps=0, **keeps_units("VVV")),
    mixture("gmm-diag-complete", "gmm", {"covariance": "diag"}, structured("VVI"), gaps=0, **keeps_units("VVI")),
    *(
        mixture(f"gmm-{name}", "gmm", {"covariance": name}, structured(name), **keeps_units(name))
        for name in STRUCTURES
    ),
    *(
        mixture(name, "mixture", family_options(name), each, **INVARIANCES.get(name, {}))
        for name, each in FAMILIES.items()
    ),
    mixture("lca", "lca", {}, FAMILIES["categorical"], renamed=("u",)),
    mixture("lca-mixed", "lca", MIXED_OPTIONS, MIXED, shifted=("u",), renamed=("w",)),
    *(chain(name, {"covariance": name}, structured(name), **keeps_units(name)) for name in ("VVV", "VVI", "VEV")),
    *(
        chain(name, family_options(name), FAMILIES[name], **INVARIANCES.get(name, {}))
        for name in FAMILIES
        if name != "gaussian"
    ),
    chain("mixed", MIXED_OPTIONS, MIXED, shifted=("u",), renamed=("w",)),
    Case(
        "kmeans",
        "kmeans",
        {"k": 2},
        partial(simulate_mixture, BLOBS, 0.05),
        kmeans_oracle,
        {"centers": BLOBS["means"]},
        shifted=("x0",),
        skip={"start_is_not_the_truth": "k-means++ starts at the means of the two blobs."},
    ),
]
