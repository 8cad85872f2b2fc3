"""What one more look at the data says about a fit."""

from functools import partial
from math import log
from typing import Any

import numpy as np

from emcli.analysis.contingency import goodness_of_fit, table_shape
from emcli.data.batch import Array
from emcli.data.dataset import Dataset
from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.domains import pseudo_likelihood
from emcli.params import Params, Stats, add
from emcli.protocol import Model


def diagnose(model: Model, params: Params, dataset: Dataset, figures: dict[str, Any]) -> dict[str, Any]:
    found = classification(model, params, dataset.rows, figures["bic"])
    if shape := table_shape(model, dataset):
        found |= goodness_of_fit(dataset, shape, figures["log_likelihood"], figures["n_parameters"])
    return found


def classification(model: Model, params: Params, data: Shards[Rows], bic: float) -> dict[str, float]:
    """Empty for a model without one set of components. With one component, nothing is uncertain."""
    sums = add(data.gather(partial(_uncertainty, model, params)))
    if not sums:
        return {}
    entropy, n, k = max(float(sums["entropy"]), 0.0), float(sums["sizes"].sum()), len(sums["sizes"])
    prior_entropy = _entropy(sums["sizes"][:, None] / n, np.ones(1))
    return {
        "icl": bic + 2 * entropy,
        "relative_entropy": 1 - entropy / (n * log(k)) if k > 1 else 1.0,
        "entropy_r2": 1 - entropy / n / prior_entropy if prior_entropy > 1e-12 else 1.0,
        "classification_error": float(sums["errors"]) / n,
    }


@np.errstate(all="ignore")
def _uncertainty(model: Model, params: Params, rows: Rows) -> Stats:
    return add(
        {
            "entropy": np.array(_entropy(each.posteriors, each.weights)),
            "errors": (1 - each.posteriors.max(0)) @ each.weights,
            "sizes": each.posteriors @ each.weights,
        }
        for each in model.infer(params, rows)
        if each.posteriors is not None and each.weights is not None
    )


def _entropy(distributions: Array, weights: Array) -> float:
    return -float(pseudo_likelihood((distributions * weights)[None], distributions[None])[0])
