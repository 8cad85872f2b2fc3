"""Regressions of every scale, in mixtures and in HMMs.

The oracles work from a result's parameters in the user's units, with scipy.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

from tests.battery.case import Case

WEIGHTS = [0.65, 0.35]
TRANSITIONS = np.array([[0.95, 0.05], [0.12, 0.88]])
MEMBERSHIP = {"terms": ["intercept", "z"], "coefficients": [[0, 0], [-0.8, 1.0]]}
REPEATS = 6


def design(terms, frame):
    def line(term):
        name, _, category = term.partition("=")
        return np.ones(len(frame)) if term == "intercept" else frame[name] == category if category else frame[name]

    return np.array([line(term) for term in terms], float).reshape(len(terms), len(frame))


def codes_of(values, categories):
    texts = values.map(lambda value: f"{value:g}" if isinstance(value, float | int) else value)
    return texts.map({label: code for code, label in enumerate(categories)}).fillna(-1).to_numpy(int)


def categorical(log_chances, rng):
    """One draw for each line."""
    return (log_chances + rng.gumbel(size=log_chances.shape)).argmax(-1)


def class_chances(parameters, frame):
    """(k, rows), as logarithms."""
    if "membership" not in parameters:
        return np.log(parameters["weights"])[:, None] + np.zeros(len(frame))
    membership = parameters["membership"]
    return log_softmax(np.array(membership["coefficients"]) @ design(membership["terms"], frame), axis=0)


def with_gaps(frame, names, rng):
    return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < 0.06) for name in names})


def category_chances(parameters, frame):
    """(k, rows, categories), as logarithms."""
    lines = np.array(parameters["coefficients"]) @ design(parameters["terms"], frame)
    if "intercepts" in parameters:
        intercepts = np.array(parameters["intercepts"])
        lines = intercepts[..., None] + np.arange(intercepts.shape[1])[:, None] * lines[:, None]
    return log_softmax(lines, axis=1).swapaxes(1, 2)


def response_distribution(family, parameters, frame):
    """With parameters of the shape (k, rows)."""
    lines = np.array(parameters["coefficients"]) @ design(parameters["terms"], frame)
    if family == "gaussian":
        return stats.norm(lines, np.sqrt(parameters["variances"])[:, None])
    sizes = frame["size"].to_numpy() if "size" in frame else 1
    return stats.poisson(sizes * np.exp(lines)) if family == "poisson" else stats.binom(sizes, expit(lines))


def response_densities(family, parameters, frame):
    if family in ("multinomial", "ordinal"):
        codes = codes_of(frame["y"], parameters["categories"])
        logs = category_chances(parameters, frame)[:, np.arange(len(frame)), codes]
    else:
        distribution = response_distribution(family, parameters, frame)
        logs = (distribution.logpdf if family == "gaussian" else distribution.logpmf)(frame["y"].to_numpy(float))
    return np.where(frame["y"].isna(), 0, logs)


def regression_oracle(family, parameters, frame):
    logs, cases = response_densities(family, parameters, frame), frame
    if "case" in frame:
        logs = pd.DataFrame(logs.T).groupby(frame["case"].to_numpy(), sort=False).sum().to_numpy().T
        cases = frame.drop_duplicates("case")
    return logsumexp(logs + class_chances(parameters, cases), axis=0).sum()


def switching_oracle(family, parameters, frame):
    logs, total = response_densities(family, parameters, frame), 0
    for steps in frame.groupby("case").indices.values():
        chances = np.array(parameters["start"])
        for step in steps:
            joint = chances * np.exp(logs[:, step])
            total += np.log(joint.sum())
            chances = joint / joint.sum() @ parameters["transitions"]
    return total


def simulate_regression(family, truth, options, rng, n):
    length = 50 if "transitions" in truth else REPEATS if "group" in options else 1
    n -= n % length
    frame = pd.DataFrame({"x": rng.normal(size=n).round(3), "t": rng.choice(["a", "b"], n)})
    if length > 1:
        frame["case"] = np.arange(n) // length
    if "covariates" in options:
        frame["z"] = rng.normal(size=n // length).round(3).repeat(length)
    if "trials" in options or "exposure" in options:
        frame["size"] = rng.integers(5, 15, n)
    if "transitions" in truth:
        classes = np.zeros(n, int)
        for step in range(1, n):
            classes[step] = rng.random() < TRANSITIONS[classes[step - 1], 1]
    else:
        classes = categorical(class_chances(truth, frame).T, rng)[::length].repeat(length)
    if family in ("multinomial", "ordinal"):
        drawn = categorical(category_chances(truth, frame), rng)
    else:
        drawn = response_distribution(family, truth, frame).rvs(random_state=rng)
    return with_gaps(frame.assign(y=drawn[classes, np.arange(n)]), ["y"], rng)


def regression(name, family, truth, *, model="regression", n=4000, **options):
    terms = ["x", "t=b"] if family == "ordinal" else ["intercept", "x", "t=b"]
    sizes = {"membership": MEMBERSHIP} if "covariates" in options else {"weights": WEIGHTS}
    truth = {"terms": terms, **truth, **({"transitions": TRANSITIONS.tolist()} if model == "hmm" else sizes)}
    return Case(
        f"{model}-{name}",
        model,
        {"k": 2, "family": family, "response": "y", "predictors": ["x", "t"], **options},
        partial(simulate_regression, family, truth, options),
        partial(switching_oracle if model == "hmm" else regression_oracle, family),
        truth,
        tolerance=0.2,
        n=n,
        shifted=("x", *options.get("covariates", ())),
        scaled=("y",) if family == "gaussian" else (),
        renamed=("t", "y") if family == "multinomial" else ("t",),
    )


LINES = {"coefficients": [[1, 1.5, 0.5], [-1, -1, 0.5]]}
NORMAL = {**LINES, "variances": [0.5, 1.0]}
COUNTS = {"coefficients": [[0, 0.4, 0.3], [-1, -0.4, 0.3]]}
NOMINAL = {"coefficients": [[[0, 0, 0], [1, 1, 0], [-0.5, 0, 0.5]], [[0, 0, 0], [-1, -1, 0.5], [1, 0.5, 0]]]}
ORDERED = {"intercepts": [[0, 1, 1, 0.5], [0, 0, -0.5, -2]], "coefficients": [[0.8, 0.3], [-0.6, 0.3]]}


CASES = [
    regression("gaussian", "gaussian", NORMAL),
    regression("shared-grouped-covariates", "gaussian", NORMAL, shared=["t"], group="case", covariates=["z"], n=9000),
    regression("poisson", "poisson", COUNTS, exposure="size", shared=["t"]),
    regression("bernoulli", "bernoulli", LINES, group="case", n=12_000),
    regression("binomial", "binomial", LINES, trials="size"),
    regression("multinomial", "multinomial", NOMINAL, group="case", n=18_000),
    regression("ordinal", "ordinal", ORDERED, group="case", shared=["t"], n=12_000),
    regression("switching-gaussian", "gaussian", NORMAL, model="hmm", group="case"),
    regression("switching-poisson", "poisson", COUNTS, model="hmm", group="case", exposure="size"),
]
