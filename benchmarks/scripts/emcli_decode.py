"""The Viterbi path and posteriors of a sequence in memory. Arguments: data, parameters."""

import json
import sys
from pathlib import Path

import pandas as pd

import emcli
from benchmarks.timing import report_call

data, start = sys.argv[1:]
table = pd.read_parquet(data)
fit = emcli.fit("hmm", table, max_iter=0, threads=1, **json.loads(Path(start).read_text()))
report_call(lambda: fit.predict(table), lambda: fit.to_dict()["fit"]["log_likelihood"], compiles=True)
