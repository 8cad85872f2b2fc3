"""Covariates, ordinal items, direct effects and discrete factors. The oracle enumerates cells and answers."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_softmax, logsumexp

from tests.battery.case import Case
from tests.battery.linear import MEMBERSHIP, WEIGHTS, categorical, class_chances, codes_of, design, with_gaps


def item_logits(column, scores):
    """(components, categories). `scores` is (components, factors); classes have a dummy each."""
    if "effects" not in column:
        return np.log(column["probabilities"])
    lines = scores @ np.array(column["effects"])
    steps = np.arange(len(column["intercepts"]))
    return column["intercepts"] + (np.outer(lines, steps) if column["family"] == "ordinal" else lines)


def joint_table(parameters, scores):
    """The categorical columns, all their combinations, and the log chances (components, combinations)."""
    columns = {name: column for name, column in parameters["columns"].items() if "categories" in column}
    combinations = pd.DataFrame(
        product(*(range(len(c["categories"])) for c in columns.values())), columns=list(columns)
    )
    logits = sum(item_logits(column, scores)[:, combinations[name]] for name, column in columns.items())
    for first, partners in parameters.get("direct_effects", {}).items():
        for second, table in partners.items():
            logits = logits + np.array(table)[combinations[first], combinations[second]]
    return combinations, log_softmax(logits, axis=1)


def numeric_distributions(parameters, scores):
    for name, column in parameters["columns"].items():
        if "intercept" in column:
            line = (column["intercept"] + scores @ column["effects"])[:, None]
            gaussian = column["family"] == "gaussian"
            yield name, stats.norm(line, column["variance"] ** 0.5) if gaussian else stats.poisson(np.exp(line))


def components(parameters, frame):
    """The scores (components, factors), and the log chances (components, rows)."""
    if "factors" not in parameters:
        chances = class_chances(parameters, frame)
        return np.eye(len(chances)), chances
    names, own = list(parameters["factors"]), [factor["intercepts"] for factor in parameters["factors"].values()]
    scores = np.array(list(product(*(np.linspace(0, 1, len(each)) for each in own))))
    logits = np.array([sum(cell) for cell in product(*own)])
    for first, partners in parameters.get("associations", {}).items():
        for second, value in partners.items():
            logits += value * scores[:, names.index(first)] * scores[:, names.index(second)]
    logits = logits[:, None] + np.zeros(len(frame))
    if membership := parameters.get("membership"):
        logits += scores @ membership["coefficients"] @ design(membership["terms"], frame)
    return scores, log_softmax(logits, axis=0)


def items_oracle(parameters, frame):
    scores, total = components(parameters, frame)
    combinations, logs = joint_table(parameters, scores)
    fits = np.ones((len(combinations), len(frame)), bool)
    for name in combinations:
        codes = codes_of(frame[name], parameters["columns"][name]["categories"])
        fits &= (combinations[[name]].to_numpy() == codes) | (codes < 0)
    total = total + np.log(np.exp(logs) @ fits)
    for name, each in numeric_distributions(parameters, scores):
        total += np.nan_to_num((each.logpdf if hasattr(each.dist, "pdf") else each.logpmf)(frame[name].to_numpy()))
    return logsumexp(total, axis=0).sum()


def simulate_items(truth, rng, n):
    frame = pd.DataFrame({"z": rng.normal(size=n).round(3)} if "membership" in truth else {}, index=range(n))
    scores, chances = components(truth, frame)
    drawn = categorical(chances.T, rng)
    combinations, logs = joint_table(truth, scores)
    frame = frame.join(combinations.iloc[categorical(logs[drawn], rng)].reset_index(drop=True))
    for name, each in numeric_distributions(truth, scores):
        frame[name] = each.rvs((len(scores), n), random_state=rng)[drawn, np.arange(n)]
    return with_gaps(frame, truth["columns"], rng)


def item(family, intercepts, effects):
    return {
        "family": family,
        "categories": list("01234"[: len(intercepts)]),
        "intercepts": intercepts,
        "effects": effects,
    }


def plain(*chances):
    return {"family": "categorical", "categories": ["0", "1"], "probabilities": [[1 - p, p] for p in chances]}


def items(name, model, truth, *, n=6000, **options):
    families = {column: each["family"] for column, each in truth["columns"].items()}
    normal = tuple(column for column, family in families.items() if family == "gaussian")
    return Case(
        f"{model}-{name}",
        model,
        {"families": families, **options},
        partial(simulate_items, truth),
        items_oracle,
        truth,
        tolerance=0.25,
        n=n,
        shifted=tuple(options.get("covariates", ())),
        scaled=normal,
        renamed=tuple(column for column, family in families.items() if family == "categorical"),
    )


RATINGS = {
    "a": item("ordinal", [0, -0.5, -2], [0, 1.8]),
    "b": item("ordinal", [0, 0, -1, -2.5], [0, 1.2]),
    "c": item("ordinal", [0, 1, 1.2], [0, -1.5]),
    "d": plain(0.2, 0.8),
}
JOINED = {
    "columns": {
        "a": item("categorical", [0, -1, -1], [[0, 0, 0], [0, 1.5, 1]]),
        "b": item("ordinal", [0, -0.5, -1.5], [0, 1.2]),
        "c": item("categorical", [0, -1], [[0, 0], [0, 1.5]]),
        **{name: plain(0.15, 0.85) for name in "def"},
    },
    "direct_effects": {"a": {"b": [[0, 0, 0], [0, 0.8, 0], [0, 0, 1]]}, "c": {"b": [[0, 0, 0], [0, 0.7, -0.7]]}},
}
TWO_FACTORS = {
    "factors": {"F1": {"intercepts": [0, -0.5]}, "F2": {"intercepts": [0, -0.6]}},
    "columns": {
        "a": item("categorical", [0, -1, -1], [[0, 2, 1], [0, 0, 1.5]]),
        "b": item("ordinal", [0, -0.5, -2], [1.8, 0]),
        "u": {"family": "gaussian", "intercept": 1, "effects": [3, 0.5], "variance": 0.6},
        "v": {"family": "gaussian", "intercept": -1, "effects": [0, 2.5], "variance": 0.5},
        "w": {"family": "poisson", "intercept": 0.5, "effects": [0.8, 0.6]},
    },
}
CONFIRMATORY = {
    "factors": {"F1": {"intercepts": [0, 0.2, -0.5]}, "F2": {"intercepts": [0, -0.8]}},
    "associations": {"F1": {"F2": 1.0}},
    "membership": {"terms": ["z"], "coefficients": [[1.0], [-0.7]]},
    "columns": TWO_FACTORS["columns"]
    | {"u": {"family": "gaussian", "intercept": 1, "effects": [5, 0], "variance": 0.5}},
}

CASES = [
    items("ordinal-covariates", "lca", {"membership": MEMBERSHIP, "columns": RATINGS}, k=2, covariates=["z"]),
    items("direct-effects", "lca", {"weights": WEIGHTS, **JOINED}, k=2, direct_effects=[["a", "b"], ["c", "b"]]),
    items("every-scale", "dfactor", TWO_FACTORS, factors=2),
    items(
        "confirmatory", "dfactor", CONFIRMATORY, levels=[3, 2], correlated=True, covariates=["z"],
        zero_effects={"F1": ["v"], "F2": ["b", "u"]},
    ),
]  # fmt: skip
