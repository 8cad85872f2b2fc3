"""scikit-learn's GaussianMixture, until it reaches a log-likelihood. Arguments: data, k, the log-likelihood."""

import sys

import pandas as pd
from sklearn.mixture import GaussianMixture

from benchmarks.timing import climb

data, k, target = sys.argv[1:]
rows = pd.read_csv(data).to_numpy()


def rounds(seed):
    model = GaussianMixture(int(k), tol=0, max_iter=100, warm_start=True, random_state=seed)
    while True:
        yield model.fit(rows).lower_bound_ * len(rows)


climb(rounds, float(target))
