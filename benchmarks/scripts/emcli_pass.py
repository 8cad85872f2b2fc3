"""One pass of any emcli model. Arguments: model, data, a file of starting values or nothing, keywords as JSON."""

import json
import sys
from pathlib import Path

import emcli
from benchmarks.timing import report_pass

model, data, start, keywords = sys.argv[1:]
options = json.loads(keywords) | (json.loads(Path(start).read_text()) if start else {})


def fit(iterations):
    result = emcli.fit(model, data, accelerate=False, starts=1, tol=0, max_iter=iterations, **options).to_dict()
    return result["fit"]["iterations"], lambda: result["fit"].get("log_likelihood")


report_pass(fit, compiles=True)
