"""One pass of pyAgrum's EM. Arguments: data, a BIF file."""

import csv
import math
import sys
from pathlib import Path

import pyagrum

from benchmarks.timing import report_pass

data, network = sys.argv[1:]
pyagrum.setNumberOfThreads(1)
template = pyagrum.loadBN(network)


def log_likelihood(fitted):
    inference, total = pyagrum.LazyPropagation(fitted), 0.0
    for row in csv.DictReader(Path(data).read_text().splitlines()):
        inference.setEvidence({node: state for node, state in row.items() if state})
        total += math.log(inference.evidenceProbability())
    return total


def fit(iterations):
    pyagrum.initRandom(1)
    learner = pyagrum.BNLearner(data, template, [""])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(1e-6)  # Without one, it refuses parents' states that never occur together.
    learner.useEMWithDiffCriterion(1e-300)
    learner.EMsetMaxIter(iterations)
    fitted = learner.learnParameters(template.dag())
    return learner.EMnbrIterations(), lambda: log_likelihood(fitted)


report_pass(fit)
