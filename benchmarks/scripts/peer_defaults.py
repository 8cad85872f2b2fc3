"""The usual library for a job, with its defaults. Arguments: "call" or "command", model, data, spec."""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.timing import report, report_call

timing, model, path, spec = sys.argv[1:]
table, options = pd.read_csv(path), json.loads(Path(spec).read_text())


def gmm():
    """Without k, it grows as emcli's does."""
    from sklearn.mixture import GaussianMixture

    fits, criteria = [], []
    for k in [options["k"]] if "k" in options else range(1, 13):
        fits.append(GaussianMixture(k, covariance_type=options.get("covariance", "full"), random_state=0).fit(table))
        criteria.append(0 if "k" in options else fits[-1].bic(table))
        if (best := criteria.index(min(criteria))) < len(fits) - 2:
            break
    return lambda: fits[best].score(table) * len(table)


def kmeans():
    from sklearn.cluster import KMeans

    fitted = KMeans(options["k"], random_state=0).fit(table)
    return lambda: fitted.inertia_


def lca():
    from stepmix.stepmix import StepMix

    codes = table.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    fitted = StepMix(options["k"], measurement="categorical", random_state=0, progress_bar=0).fit(codes)
    return lambda: fitted.score(codes) * len(codes)


def hmm():
    from hmmlearn.hmm import CategoricalHMM

    steps, lengths = pd.factorize(table.iloc[:, -1])[0][:, None], table.groupby(options["group"]).size().to_numpy()
    fitted = CategoricalHMM(options["k"], implementation="scaling", random_state=0).fit(steps, lengths)
    return lambda: fitted.score(steps, lengths)


fit, scorers = {"gmm": gmm, "kmeans": kmeans, "lca": lca, "hmm": hmm}[model], []
if timing == "call":
    report_call(lambda: scorers.append(fit()), lambda: scorers[0]())
else:
    report(fit())
