"""Gibbs sampling with tomotopy. Arguments: documents, k, alpha, eta, sweeps, a file for the topics."""

import json
import sys
from pathlib import Path

import tomotopy

from benchmarks.timing import report

data, k, alpha, eta, sweeps, output = sys.argv[1:]
model = tomotopy.LDAModel(k=int(k), alpha=float(alpha), eta=float(eta), seed=0)
model.optim_interval = 0  # Both tools fit the same model, with alpha as given.
for line in Path(data).read_text().splitlines():
    model.add_doc(line.split())
model.train(int(sweeps), workers=1)


def save():
    topics = [model.get_topic_word_dist(topic).tolist() for topic in range(model.k)]
    Path(output).write_text(json.dumps({"vocabulary": list(model.used_vocabs), "topics": topics}))


report(save)
