"""hmmlearn's scaling mode on DNA, until it reaches a log-likelihood. Arguments: FASTA, k, the log-likelihood."""

import sys
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from benchmarks.timing import climb

data, k, target = sys.argv[1:]
bases = "".join(Path(data).read_text().splitlines()[1:])
steps = np.array(["ACGT".index(base) for base in bases])[:, None]


def rounds(seed):
    model = CategoricalHMM(int(k), implementation="scaling", n_iter=20, tol=-np.inf, random_state=seed)
    while True:
        yield model.fit(steps).monitor_.history[-1]
        model.init_params = ""


climb(rounds, float(target))
