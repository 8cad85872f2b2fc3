"""Latent classes with StepMix. Arguments: answers coded from 1, k, starts, tolerance per row."""

import sys

import pandas as pd
from stepmix.stepmix import StepMix

from benchmarks.timing import report

data, k, starts, tolerance = sys.argv[1:]
answers = pd.read_csv(data).to_numpy() - 1
model = StepMix(
    int(k), measurement="categorical", n_init=int(starts), abs_tol=float(tolerance), random_state=0, progress_bar=0
).fit(answers)
report(lambda: model.score(answers) * len(answers))
