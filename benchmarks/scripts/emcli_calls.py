"""The Python interface on data in memory. Arguments: model, data, spec, the commands beside fit as JSON."""

import json
import sys
import warnings
from io import BytesIO
from pathlib import Path

import pandas as pd

import emcli
from benchmarks.timing import report, seconds_of

model, path, spec, commands = sys.argv[1:]
warnings.simplefilter("ignore")
data = pd.read_csv(path) if path.endswith(".csv") else Path(path).read_text().splitlines()
options, fits = json.loads(Path(spec).read_text()), []
calls = {
    "fit": lambda: fits.append(emcli.fit(model, data, **options)),
    "predict": lambda: fits[0].predict(data),
    "score": lambda: fits[0].score(data),
    "impute": lambda: fits[0].impute(data),
    "sample": lambda: fits[0].sample(data=data) if model == "regression" else fits[0].sample(),
    "plot": lambda: emcli.plot(fits[0], data).savefig(BytesIO()),
}
times = {name: seconds_of(calls[name], compiles=True) for name in ["fit", *json.loads(commands)] if name in calls}
report(lambda: times)
