"""A GaussianMixture for each group, in one process. Arguments: data, k, starts."""

import sys

import pandas as pd
from sklearn.mixture import GaussianMixture

from benchmarks.timing import report

data, k, starts = sys.argv[1:]
groups = [rows.to_numpy() for _, rows in pd.read_csv(data, index_col="group").groupby("group")]
models = [GaussianMixture(int(k), n_init=int(starts), random_state=0).fit(rows) for rows in groups]
report(lambda: sum(model.score(rows) * len(rows) for model, rows in zip(models, groups, strict=True)))
