"""One pass of scikit-learn's Kullback-Leibler factorisation, which is pLSA. Arguments: documents, k."""

import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import non_negative_factorization
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.timing import report_pass

data, k = sys.argv[1:]
counts = CountVectorizer(analyzer=str.split, dtype=float).fit_transform(Path(data).read_text().splitlines())


def log_likelihood(shares, topics):
    cells = counts.tocoo()
    expected = np.einsum("ik,ki->i", shares[cells.row], topics[:, cells.col])
    return cells.data @ np.log(expected / (shares @ topics.sum(axis=1))[cells.row])


def fit(iterations):
    shares, topics, made = non_negative_factorization(
        counts,
        n_components=int(k),
        init="random",
        solver="mu",
        beta_loss="kullback-leibler",
        tol=0,
        max_iter=iterations,
        random_state=0,
    )
    return made, lambda: log_likelihood(shares, topics)


report_pass(fit)
