"""StepMix's bootstrap test of k against k + 1, one start a fit. Arguments: data, k, replicates, tolerance per row."""

import sys

import pandas as pd
from stepmix.bootstrap import blrt
from stepmix.stepmix import StepMix

from benchmarks.timing import report

data, k, replicates, tolerance = sys.argv[1:]
answers = pd.read_csv(data).apply(lambda column: pd.factorize(column)[0]).to_numpy()
smaller, larger = (
    StepMix(classes, measurement="categorical", abs_tol=float(tolerance), random_state=0, progress_bar=0)
    for classes in (int(k), int(k) + 1)
)
blrt(smaller, larger, answers, n_repetitions=int(replicates))
report(lambda: larger.score(answers) * len(answers))
