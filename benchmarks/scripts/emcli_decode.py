"""The Viterbi path of a sequence in memory, or its posteriors too. Arguments: task, data, parameters."""

import json
import sys
from pathlib import Path

import pandas as pd

import emcli
from benchmarks.timing import report_call

task, data, start = sys.argv[1:]
table = pd.read_parquet(data)
fit = emcli.fit("hmm", table, max_iter=0, threads=1, **json.loads(Path(start).read_text()))
report_call(
    lambda: fit.predict(table, segments=task == "path"), lambda: fit.to_dict()["fit"]["log_likelihood"], compiles=True
)
