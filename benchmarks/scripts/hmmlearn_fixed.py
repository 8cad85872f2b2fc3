"""hmmlearn's scaling mode from given values. Arguments: "pass", "path" or "posteriors", data, the values."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from benchmarks.timing import report_call, report_pass

task, data, start = sys.argv[1:]
table, spec = pd.read_parquet(data), json.loads(Path(start).read_text())
init, categorical = spec["init"], "symbol" in table
steps = pd.Index(spec["categories"]["symbol"]).get_indexer(table["symbol"])[:, None] if categorical else table.values


def started(iterations=0):
    settings = {"implementation": "scaling", "init_params": "", "n_iter": iterations, "tol": -np.inf}
    if categorical:
        model = CategoricalHMM(spec["k"], **settings)
        model.emissionprob_ = np.array(init["columns"]["symbol"]["probabilities"])
    else:  # With one column, diagonal is the same model as full, and hmmlearn's faster way to it.
        model = GaussianHMM(spec["k"], covariance_type="diag", covars_prior=0, **settings)
        model.means_, model.covars_ = np.array(init["means"]), np.array(init["covariances"])[:, 0]
    model.startprob_, model.transmat_ = np.array(init["start"]), np.array(init["transitions"])
    return model


def fit(iterations):
    model = started(iterations).fit(steps)
    return model.monitor_.iter, lambda: model.score(steps)


def decode():
    model = started()
    return model.predict(steps), model.predict_proba(steps) if task == "posteriors" else None


if task == "pass":
    report_pass(fit)
else:
    report_call(decode, lambda: started().score(steps))
