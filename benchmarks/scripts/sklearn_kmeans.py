"""scikit-learn's KMeans on seeds 0, 1, 2, …, to within a millionth of an inertia. Arguments: data, k, the inertia."""

import itertools
import sys

import pandas as pd
from sklearn.cluster import KMeans

from benchmarks.timing import report

data, k, target = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
rows = pd.read_csv(data).to_numpy()
inertias = []
for seed in itertools.count():
    model = KMeans(k, random_state=seed).fit(rows)
    if 1e-6 < model.inertia_ / target - 1 < 1e-4:  # Only a run that is nearly there pays for a tighter tolerance.
        model = KMeans(k, init=model.cluster_centers_, tol=0).fit(rows)
    inertias.append(model.inertia_)
    report(lambda: min(inertias))
    if model.inertia_ / target - 1 <= 1e-6:
        break
