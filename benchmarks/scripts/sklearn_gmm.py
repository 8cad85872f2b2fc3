"""pandas and scikit-learn's GaussianMixture with their defaults. Arguments: data, k."""

import sys

import pandas as pd
from sklearn.mixture import GaussianMixture

from benchmarks.timing import report

data, k = sys.argv[1:]
table = pd.read_csv(data)
model = GaussianMixture(int(k), random_state=0).fit(table)
report(lambda: model.score(table) * len(table))
