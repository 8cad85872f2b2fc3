"""One pass of scikit-learn's GaussianMixture. Arguments: data, starting values."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

from benchmarks.timing import report_pass

data, start = sys.argv[1:]
rows = pd.read_parquet(data).to_numpy()
init = json.loads(Path(start).read_text())["init"]


def fit(iterations):
    model = GaussianMixture(
        len(init["weights"]),
        tol=0,
        reg_covar=0,
        max_iter=iterations,
        weights_init=init["weights"],
        means_init=init["means"],
        precisions_init=np.linalg.inv(init["covariances"]),
    ).fit(rows)
    return model.n_iter_, lambda: model.score(rows) * len(rows)


report_pass(fit)
